"""Validation, deduplication and normalization of user-supplied points for the float32 kernels."""

import math

import numpy as np
from numpy.typing import ArrayLike

from imgquant.errors import ImgquantError
from imgquant.runtime.arrays import Float64Array, Int32Array, Int64Array, argsort_high_bits

from .points import WeightedPoints

_MAX_MAGNITUDE = 1e150  # Its square, summed over many points, does not overflow float64.
_MEDIAN_SAMPLE_SIZE = 1000
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio


class Dataset:
    """`rows` (n, d) is the input. `points` holds its unique rows of positive weight, centered and scaled to [-1, 1]."""

    def __init__(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.rows = convert_to_rows(points, "points")
        self.weights = np.ones(len(self.rows)) if weights is None else _convert_to_float64(weights, "weights")
        if self.weights.shape != (len(self.rows),):
            raise ImgquantError(f"weights must have shape ({len(self.rows)},), one per point, not {self.weights.shape}")
        if self.weights.min() < 0 or not self.weights.any():
            raise ImgquantError("weights must be non-negative and not all zero")
        self.observation_count = max(len(self.rows), float(self.weights.sum()))  # treats the weights as frequencies
        self.weights = self.weights / self.weights.max()

        unique_indices, self._inverse_indices = _find_unique_rows(self.rows)
        self._unique_rows = self.rows[unique_indices]
        self._unique_weights = np.bincount(self._inverse_indices, self.weights).astype(np.float64)
        self._weighted_mask = self._unique_weights > 0
        weighted_rows = self._unique_rows if self._weighted_mask.all() else self._unique_rows[self._weighted_mask]
        # With the median as the origin, a distant outlier does not reduce the precision of the other points.
        self._origin = np.median(weighted_rows[:: len(weighted_rows) // _MEDIAN_SAMPLE_SIZE + 1], axis=0)
        centered = weighted_rows - self._origin
        self._scale = math.ldexp(1, math.frexp(max(centered.max(), -centered.min()))[1])
        self.points = WeightedPoints(centered / self._scale, self._unique_weights[self._weighted_mask])

    def normalize(self, rows: Float64Array) -> Float64Array:
        """Convert `rows` (m, d) from input units to the units of `points`."""
        return (rows - self._origin) / self._scale

    def denormalize(self, centers: Float64Array) -> Float64Array:
        """Convert `centers` (k, d) from the units of `points` to input units."""
        return centers * self._scale + self._origin

    def denormalize_error(self, sse: float) -> float:
        """Convert a weighted sum of squared errors of `points` to a mean squared error in input units."""
        return sse / float(self._unique_weights.sum()) * self._scale**2

    def assign_labels(self, centers: Float64Array) -> tuple[Int32Array, float]:
        """Return the index of each row's nearest normalized center (n,), and the float64 distortion in input units."""
        all_points = self.points if self._weighted_mask.all() else WeightedPoints(self.normalize(self._unique_rows))
        labels = all_points.assign(centers).labels
        residuals = self._unique_rows - self.denormalize(centers)[labels]
        distortion = np.average(np.einsum("ij,ij->i", residuals, residuals), weights=self._unique_weights)
        return labels[self._inverse_indices], float(distortion)


def convert_to_rows(values: ArrayLike, name: str) -> Float64Array:
    """Return `values` as a finite, non-empty (n, d) array; shape (n,) becomes (n, 1). Errors refer to it as `name`."""
    rows = _convert_to_float64(values, name)
    if rows.ndim not in (1, 2) or not rows.size:
        raise ImgquantError(f"{name} must be a non-empty (n, d) array, not {rows.shape}")
    return rows.reshape(len(rows), -1)


def _convert_to_float64(values: ArrayLike, name: str) -> Float64Array:
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise ImgquantError(f"{name} must be an array of real numbers") from None
    if array.size and not -_MAX_MAGNITUDE < array.min() <= array.max() < _MAX_MAGNITUDE:
        if np.isfinite(array).all():
            raise ImgquantError(f"{name} must be under {_MAX_MAGNITUDE:g}, or their squares overflow; scale them down")
        raise ImgquantError(f"{name} must be finite; drop or fill the NaNs and infinities")
    return array


def _find_unique_rows(rows: Float64Array) -> tuple[Int64Array, Int64Array]:
    """Sort `rows` by a hash and merge equal neighbors. Return the indices and inverse indices, as `np.unique` does."""
    multipliers = np.arange(1, 2 * rows.shape[1], 2, dtype=np.uint64) * np.uint64(_HASH_MULTIPLIER)
    bits = rows.view(np.uint64)
    order = argsort_high_bits((bits ^ bits >> np.uint64(32)) @ (multipliers * multipliers * multipliers))
    run_start_mask = np.zeros(len(rows), bool)
    run_start_mask[0] = True
    for column in bits.take(order, axis=0).T:
        run_start_mask[1:] |= column[1:] != column[:-1]
    inverse_indices = np.empty(len(rows), np.int64)
    inverse_indices[order] = np.cumsum(run_start_mask) - 1
    return order[run_start_mask], inverse_indices
