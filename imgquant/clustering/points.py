"""Weighted points in the kernels' memory layout, and their assignment to the nearest centers."""

from typing import NamedTuple

import numpy as np

from imgquant.runtime.arrays import Float32Array, Float64Array, Int32Array, Int64Array, argsort_high_bits
from imgquant.runtime.bounds import check_range, check_shape
from imgquant.runtime.parallel import parallel_map, split_range

from . import _lloyd

# These must match _constants.pxd.
BLOCK_SIZE = 64
MAX_KERNEL_DIMENSIONS = 4
_MAX_PRUNED_CENTERS = 512
_WEIGHT, _ERROR, _REMOVAL_COST, _SAMPLE_KEY, _SUMS = range(5)

_MIN_PRUNED_CENTERS = 12  # With fewer centers, bounding box pruning costs more time than it saves.
# Coordinate comparisons per parallel chunk, about 1 ms. For smaller chunks, thread dispatch outweighs the gain.
_COMPARISONS_PER_CHUNK = 24_000_000
_ACCUMULATION_COST = 64  # `accumulate_clusters` takes about as long as comparing this many additional centers
_Z_ORDER_BITS = 7  # per coordinate; the interleaved bits of four coordinates must fit in 31


class Assignment(NamedTuple):
    """The partition of n points by k centers in d dimensions."""

    centers: Float64Array  # (k, d)
    labels: Int32Array  # (n,) index of the nearest center
    distances: Float32Array  # (n,) squared distance to the nearest center
    weights: Float64Array  # (k,) total weight of the members
    means: Float64Array  # (k, d) weighted mean of the members, or the center if the cluster is empty
    cluster_errors: Float64Array  # (k,) weighted sum of squared distances
    removal_costs: Float64Array  # (k,) increase of the total error if only this center is removed
    sampled_members: Int64Array  # (k,) index of a random member, sampled by its weighted error

    @property
    def total_error(self) -> float:
        return float(self.cluster_errors.sum())


def argsort_z_order(coordinates: Float64Array) -> Int64Array:
    """Return the indices that sort `coordinates` (n, d), with d <= 4, along a Z-order (Morton) curve."""
    planar = np.ascontiguousarray(coordinates.T)
    planar = planar - planar.min(axis=1, keepdims=True)
    quantized = (planar * (((1 << _Z_ORDER_BITS) - 1) / (planar.max() or 1))).astype(np.intp)
    shifts = np.arange(_Z_ORDER_BITS)
    dilated = ((np.arange(1 << _Z_ORDER_BITS)[:, np.newaxis] >> shifts & 1) << shifts * len(planar)).sum(axis=1)
    keys = np.zeros(len(coordinates), np.int64)
    for axis, values in enumerate(quantized):
        keys |= (dilated << 32 + axis).take(values)
    return argsort_high_bits(keys.view(np.uint64))


class WeightedPoints:
    """`coordinates` (n, d) and `weights` (n,), with a float32 copy in planar blocks of `BLOCK_SIZE` points.

    Pass `z_ordered` if the points are sorted by `argsort_z_order`. Each block then has a small bounding box,
    which lets the search skip most centers.
    """

    def __init__(
        self, coordinates: Float64Array | Float32Array, weights: Float64Array | None = None, *, z_ordered: bool = False
    ) -> None:
        self.count, self.dimensions = coordinates.shape
        self.coordinates = coordinates
        self.weights = np.ones(self.count) if weights is None else np.ascontiguousarray(weights, np.float64)
        check_range("the dimension count", self.dimensions, 1)
        check_shape("weights", self.weights, (self.count,))
        full_count, remainder = divmod(self.count, BLOCK_SIZE)
        self._blocks = np.zeros((full_count + (remainder > 0), self.dimensions, BLOCK_SIZE), np.float32)
        point_view = self._blocks.transpose(0, 2, 1)
        point_view[:full_count] = coordinates[: full_count * BLOCK_SIZE].reshape(-1, BLOCK_SIZE, self.dimensions)
        point_view[full_count:, :remainder] = coordinates[full_count * BLOCK_SIZE :]
        self._boxes = None
        if z_ordered and self.dimensions <= MAX_KERNEL_DIMENSIONS:
            self._boxes = np.stack([self._blocks.min(axis=2), self._blocks.max(axis=2)], axis=2)

    def find_nearest(self, centers: Float64Array) -> tuple[Int32Array, Float32Array]:
        """Return the `labels` and `distances` of `assign(centers)` without computing the per-cluster sums."""
        labels = np.empty(len(self._blocks) * BLOCK_SIZE, np.int32)
        distances, second_distances = np.empty((2, len(labels)), np.float32)
        self._search_blocks(slice(None), np.ascontiguousarray(centers, np.float32), labels, distances, second_distances)
        return labels[: self.count], distances[: self.count]

    def _search_blocks(
        self,
        chunk: slice,
        centers: Float32Array,
        labels: Int32Array,
        distances: Float32Array,
        second_distances: Float32Array,
    ) -> None:
        check_range("the center count", len(centers), 1)
        check_shape("the array of centers", centers, (len(centers), self.dimensions))
        blocks = self._blocks[chunk]
        if self._boxes is not None and _MIN_PRUNED_CENTERS <= len(centers) <= _MAX_PRUNED_CENTERS:
            _lloyd.assign_points_pruned(blocks, self._boxes[chunk], centers, labels, distances, second_distances)
        else:
            _lloyd.assign_points(blocks, centers, labels, distances, second_distances)

    def assign(self, centers: Float64Array, seed: int = 0) -> Assignment:
        """Assign each point to the nearest of `centers` (k, d), the lowest index on a tie.

        `seed` determines `Assignment.sampled_members`.
        """
        k = len(centers)
        float32_centers = np.ascontiguousarray(centers, np.float32)
        labels = np.empty(len(self._blocks) * BLOCK_SIZE, np.int32)
        distances, second_distances = np.empty((2, len(labels)), np.float32)

        def assign_chunk(chunk: slice) -> tuple[Float64Array, Int64Array]:
            rows = slice(chunk.start * BLOCK_SIZE, chunk.stop * BLOCK_SIZE)
            outputs = labels[rows], distances[rows], second_distances[rows]
            totals, members = np.zeros((k, _SUMS + self.dimensions)), np.zeros(k, np.int64)
            self._search_blocks(chunk, float32_centers, *outputs)
            chunk_seed = (seed + rows.start) & 0xFFFFFFFF
            _lloyd.accumulate_clusters(self._blocks[chunk], self.weights[rows], *outputs, chunk_seed, totals, members)
            return totals, members + rows.start

        comparisons_per_block = BLOCK_SIZE * (k + _ACCUMULATION_COST) * self.dimensions
        chunks = split_range(len(self._blocks), _COMPARISONS_PER_CHUNK // comparisons_per_block)
        (totals, members), *other_results = parallel_map(assign_chunk, chunks)
        for chunk_totals, chunk_members in other_results:
            members = np.where(chunk_totals[:, _SAMPLE_KEY] > totals[:, _SAMPLE_KEY], chunk_members, members)
            sample_keys = np.maximum(totals[:, _SAMPLE_KEY], chunk_totals[:, _SAMPLE_KEY])
            totals += chunk_totals
            totals[:, _SAMPLE_KEY] = sample_keys
        weights = totals[:, _WEIGHT, np.newaxis]
        return Assignment(
            centers=centers,
            labels=labels[: self.count],
            distances=distances[: self.count],
            weights=totals[:, _WEIGHT],
            means=np.divide(totals[:, _SUMS:], weights, out=centers.copy(), where=weights > 0),
            cluster_errors=totals[:, _ERROR],
            removal_costs=totals[:, _REMOVAL_COST],
            sampled_members=members,
        )
