"""The public `kmeans` function."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from imgquant.errors import ImgquantError
from imgquant.parameters import ClusteringOptions, KMeansInit, KMeansMethod, check_number
from imgquant.runtime.arrays import Float64Array, Int32Array
from imgquant.runtime.parallel import split_range

from .dataset import Dataset, convert_to_rows
from .fit import fit_centers, refine_centers
from .points import Assignment, WeightedPoints
from .search import KMeansLimits

# Below this n * d * k, call overhead dominates an iteration, so a longer search costs little.
_SMALL_PROBLEM_SIZE = 1_000_000
_SMALL_PROBLEM_LIMITS = KMeansLimits(steps_per_split=3, tolerance=0, relocation_count=20)
_BASE_TOLERANCE = 2e-3  # divided by the square of the dimension count
# Large inputs are first clustered on a sample, which must be large enough to represent each cluster.
_MIN_SAMPLE_SIZE, _SAMPLES_PER_CENTER = 10_000, 100
_MAX_INIT_MAGNITUDE = 1e15  # in normalized units; larger coordinates would overflow float32 when squared
_PREDICT_CHUNK_SIZE = 250_000  # point-to-centroid distances held in memory at once


@dataclass(frozen=True, eq=False)
class Clustering:
    centroids: Float64Array  # (k, d); fewer rows if there are fewer than k distinct points
    labels: Int32Array  # (n,) index of each point's nearest centroid
    distortion: float  # weighted mean squared distance to the nearest centroid
    iterations: int  # length of the longest sequence of iterations, at most max_iter

    def predict(self, points: ArrayLike) -> Int32Array:
        """Return the index (m,) of the nearest centroid to each of `points` (m, d), the lowest on a tie."""
        rows, dimensions = convert_to_rows(points, "points"), self.centroids.shape[1]
        if rows.shape[1] != dimensions:
            raise ImgquantError(f"points must have shape (n, {dimensions}) like the centroids, not {np.shape(points)}")
        # The float32 kernel would lose the differences between centroids for points far from all of them.
        origin = np.median(self.centroids, axis=0)
        centers = self.centroids - origin
        half_norms = np.square(centers).sum(axis=1) / 2
        labels = np.empty(len(rows), np.int32)
        for chunk in split_range(len(rows), max(1, _PREDICT_CHUNK_SIZE // len(centers))):
            labels[chunk] = np.argmin(half_norms - (rows[chunk] - origin) @ centers.T, axis=1)
        return labels


def kmeans(
    points: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    seed: int = 0,
    init: KMeansInit | ArrayLike = "split",
    method: KMeansMethod = "kmeans",
    restarts: int = 1,
    max_iter: int = 300,
) -> Clustering:
    """Partition `points` (n, d), with optional `weights` (n,), into `k` clusters. The result is deterministic.

    `init` is the name of an initialization, or the initial centroids (k, d) in the units of `points`.
    """
    check_number("k", k, 1, math.inf, integer=True)
    init_name = cast(KMeansInit, init) if isinstance(init, str) else "split"
    options = ClusteringOptions(seed=seed, init=init_name, method=method, restarts=restarts, max_iter=max_iter)
    dataset = Dataset(points, weights)
    if isinstance(init, str):
        state, iteration_count = _fit_with_scaled_limits(dataset.points, min(int(k), dataset.points.count), options)
    else:
        state, iteration_count = refine_centers(dataset.points, _normalize_init(init, int(k), dataset), options)
    # Taking the means is one more Lloyd update, which would alter an online method's result or an exact step count.
    use_means = isinstance(init, str) and method not in ("lvq", "som")
    centers = (state.means if use_means else state.centers)[state.weights > 0]
    labels, distortion = dataset.assign_labels(centers)
    return Clustering(dataset.denormalize(centers), labels, distortion, iteration_count)


def _normalize_init(init: ArrayLike, k: int, dataset: Dataset) -> Float64Array:
    centers, expected_shape = convert_to_rows(init, "init"), (k, dataset.points.dimensions)
    if centers.shape != expected_shape:
        raise ImgquantError(f"init must have shape {expected_shape}, one row per centroid, not {np.shape(init)}")
    with np.errstate(over="ignore"):
        return dataset.normalize(centers).clip(-_MAX_INIT_MAGNITUDE, _MAX_INIT_MAGNITUDE)


def _fit_with_scaled_limits(points: WeightedPoints, k: int, options: ClusteringOptions) -> tuple[Assignment, int]:
    """Call `fit_centers` with iteration limits, and subsampling, chosen for the size of the problem."""
    fixed_centers = np.empty((0, points.dimensions))
    if points.count * points.dimensions * k < _SMALL_PROBLEM_SIZE:
        return fit_centers(points, k, options, _SMALL_PROBLEM_LIMITS, fixed_centers)
    # In higher dimensions more of the error is irreducible, so useful improvements are smaller fractions of it.
    tolerance = _BASE_TOLERANCE / min(points.dimensions, 20) ** 2
    limits = KMeansLimits(steps_per_split=2, tolerance=tolerance, relocation_count=4)
    sample_size = max(_MIN_SAMPLE_SIZE, _SAMPLES_PER_CENTER * k)
    if points.count < 2 * sample_size or not options.is_default:
        return fit_centers(points, k, options, limits, fixed_centers)
    sample_state, sample_iteration_count = fit_centers(
        _sample_points(points, sample_size), k, options, limits._replace(tolerance=1e-3), fixed_centers
    )
    # One relocation on the full data finds a small, distant cluster that the sample missed.
    state, iteration_count = fit_centers(
        points, k, options, limits._replace(relocation_count=1), fixed_centers, sample_state.centers
    )
    return state, max(sample_iteration_count, iteration_count)


def _sample_points(points: WeightedPoints, sample_size: int) -> WeightedPoints:
    """Take a systematic sample by weight. It is unbiased because `Dataset` orders its points by a hash."""
    cumulative_weights = np.cumsum(points.weights)
    counts = np.diff(np.floor(cumulative_weights * (sample_size / cumulative_weights[-1])), prepend=0)
    return WeightedPoints(points.coordinates[counts > 0], counts[counts > 0])
