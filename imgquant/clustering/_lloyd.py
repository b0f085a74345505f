"""Kernel: the assignment step of Lloyd's algorithm, and the per-cluster sums for its update step."""

import cython
from cython import double, int, longlong, uint
from cython.cimports.imgquant.clustering._constants import (
    BLOCK_SIZE,
    MAX_PRUNED_CENTERS,
    MAX_PRUNED_COORDINATES,
    TOTAL_ERROR,
    TOTAL_REMOVAL_COST,
    TOTAL_SAMPLE_KEY,
    TOTAL_SUMS,
    TOTAL_WEIGHT,
)
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.string import memcpy

_MAX_DISTANCE = cython.declare(cython.const[double], 3e38)  # just below the largest float32
# The first two 32-bit primes of xxHash, used as multipliers of an integer hash.
_HASH_PRIME_1 = cython.declare(cython.const[uint], 2654435761)
_HASH_PRIME_2 = cython.declare(cython.const[uint], 2246822519)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_candidates(
    box: cython.pointer[cython.const[cython.float]],
    planar_centers: cython.p_float,
    k: cython.Py_ssize_t,
    dimensions: int,
    candidates: cython.p_int,
) -> int:
    """Write the indices of the centers that can be nearest or second nearest to a point in `box`; return the count."""
    lower_bounds = cython.declare(cython.float[MAX_PRUNED_CENTERS])
    upper_bounds = cython.declare(cython.float[MAX_PRUNED_CENTERS])
    # Non-negative floats have the same order as their bit patterns, and integer minima vectorize.
    bits = cython.declare(int[MAX_PRUNED_CENTERS])
    zero: cython.float = 0
    smallest_upper: int = INT_MAX
    second_upper: int = INT_MAX
    candidate_count: int = 0
    i: cython.Py_ssize_t
    axis: cython.Py_ssize_t
    for i in range(k):
        lower_bounds[i] = upper_bounds[i] = 0
    # The operations round in the same order as in `_search_block`, so the bounds are exact in float32.
    for axis in range(dimensions):
        low: cython.float = box[2 * axis]
        high: cython.float = box[2 * axis + 1]
        for i in range(k):
            below: cython.float = low - planar_centers[axis * k + i]
            above: cython.float = planar_centers[axis * k + i] - high
            near_offset: cython.float = max(zero, below, above)
            far_offset: cython.float = min(below, above)
            lower_bounds[i] += near_offset * near_offset
            upper_bounds[i] += far_offset * far_offset
    memcpy(bits, upper_bounds, cython.sizeof(int) * k)
    for i in range(k):
        smallest_upper = min(smallest_upper, bits[i])
    for i in range(k):
        second_upper = min(second_upper, bits[i] | INT_MAX & -cython.cast(int, bits[i] == smallest_upper))
    memcpy(bits, lower_bounds, cython.sizeof(int) * k)
    for i in range(k):
        candidates[candidate_count] = i
        candidate_count += bits[i] <= second_upper
    return candidate_count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _search_block(
    block: cython.pointer[cython.const[cython.float]],
    centers: cython.pointer[cython.const[cython.float]],
    k: int,
    dimensions: int,
    labels: cython.p_int,
    distances: cython.p_float,
    second_distances: cython.p_float,
) -> cython.void:
    """Compare the points of `block` (dimensions, BLOCK_SIZE) with all `centers` (k, dimensions)."""
    best = cython.declare(cython.float[BLOCK_SIZE])
    second_best = cython.declare(cython.float[BLOCK_SIZE])
    best_label = cython.declare(int[BLOCK_SIZE])
    distance = cython.declare(cython.float[BLOCK_SIZE])
    i: cython.Py_ssize_t
    axis: cython.Py_ssize_t
    center_index: int
    offset: cython.float
    for i in range(BLOCK_SIZE):
        best[i] = _MAX_DISTANCE
        second_best[i] = _MAX_DISTANCE
        best_label[i] = 0
    for center_index in range(k):
        for i in range(BLOCK_SIZE):
            offset = block[i] - centers[0]
            distance[i] = offset * offset
        for axis in range(1, dimensions):
            for i in range(BLOCK_SIZE):
                offset = block[axis * BLOCK_SIZE + i] - centers[axis]
                distance[i] += offset * offset
        for i in range(BLOCK_SIZE):
            second_best[i] = min(second_best[i], max(best[i], distance[i]))
            # `center_index` only increases, so max() replaces a conditional store, whose branch would mispredict.
            best_label[i] = max(best_label[i], center_index & -cython.cast(int, distance[i] < best[i]))
            best[i] = min(best[i], distance[i])
        centers += dimensions
    for i in range(BLOCK_SIZE):
        labels[i] = best_label[i]
        distances[i] = best[i]
        second_distances[i] = second_best[i]


def assign_points(
    blocks: cython.const[cython.float][:, :, ::1],
    centers: cython.const[cython.float][:, ::1],
    labels: int[::1],
    distances: cython.float[::1],
    second_distances: cython.float[::1],
):
    k: int = centers.shape[0]
    dimensions: int = centers.shape[1]
    block_index: cython.Py_ssize_t
    start: cython.Py_ssize_t
    with cython.nogil:
        for block_index in range(blocks.shape[0]):
            start = block_index * BLOCK_SIZE
            block = cython.address(blocks[block_index, 0, 0])
            center_data = cython.address(centers[0, 0])
            block_labels = cython.address(labels[start])
            block_distances = cython.address(distances[start])
            block_seconds = cython.address(second_distances[start])
            # A constant dimension count lets the compiler keep RGB coordinates in registers.
            if dimensions == 3:
                _search_block(block, center_data, k, 3, block_labels, block_distances, block_seconds)
            else:
                _search_block(block, center_data, k, dimensions, block_labels, block_distances, block_seconds)


# Merged with `assign_points`, GCC spills the distances to the stack, and high-dimensional data takes 30% longer.
def assign_points_pruned(
    blocks: cython.const[cython.float][:, :, ::1],
    boxes: cython.const[cython.float][:, :, ::1],
    centers: cython.const[cython.float][:, ::1],
    labels: int[::1],
    distances: cython.float[::1],
    second_distances: cython.float[::1],
):
    k: int = centers.shape[0]
    dimensions: int = centers.shape[1]
    planar_centers = cython.declare(cython.float[MAX_PRUNED_COORDINATES])
    candidates = cython.declare(int[MAX_PRUNED_CENTERS])
    candidate_centers = cython.declare(cython.float[MAX_PRUNED_COORDINATES])
    block_index: cython.Py_ssize_t
    start: cython.Py_ssize_t
    i: cython.Py_ssize_t
    axis: cython.Py_ssize_t
    with cython.nogil:
        for axis in range(dimensions):
            for i in range(k):
                planar_centers[axis * k + i] = centers[i, axis]
        for block_index in range(blocks.shape[0]):
            box = cython.address(boxes[block_index, 0, 0])
            count: int = _find_candidates(box, planar_centers, k, dimensions, candidates)
            for axis in range(dimensions):
                for i in range(count):
                    candidate_centers[i * dimensions + axis] = planar_centers[axis * k + candidates[i]]
            start = block_index * BLOCK_SIZE
            block, block_labels = cython.address(blocks[block_index, 0, 0]), cython.address(labels[start])
            block_distances, block_seconds = cython.address(distances[start]), cython.address(second_distances[start])
            if dimensions == 3:
                _search_block(block, candidate_centers, count, 3, block_labels, block_distances, block_seconds)
            else:
                _search_block(block, candidate_centers, count, dimensions, block_labels, block_distances, block_seconds)
            for i in range(BLOCK_SIZE):
                block_labels[i] = candidates[block_labels[i]]


def accumulate_clusters(
    blocks: cython.const[cython.float][:, :, ::1],
    weights: cython.const[double][::1],
    labels: cython.const[int][::1],
    distances: cython.const[cython.float][::1],
    second_distances: cython.const[cython.float][::1],
    seed: uint,
    totals: double[:, ::1],
    sampled_members: longlong[::1],
):
    dimensions: cython.Py_ssize_t = blocks.shape[1]
    block_size: cython.Py_ssize_t = BLOCK_SIZE
    sample_keys = cython.declare(double[BLOCK_SIZE])
    block_index: cython.Py_ssize_t
    i: cython.Py_ssize_t
    axis: cython.Py_ssize_t
    with cython.nogil:
        for block_index in range((weights.shape[0] + block_size - 1) // block_size):
            start: cython.Py_ssize_t = block_size * block_index
            point_count: cython.Py_ssize_t = min(block_size, weights.shape[0] - start)
            block, block_weights = cython.address(blocks[block_index, 0, 0]), cython.address(weights[start])
            block_distances, block_seconds = cython.address(distances[start]), cython.address(second_distances[start])
            # Priority sampling: the member with the largest error / uniform is a sample weighted by its error.
            for i in range(point_count):
                hashed: uint = (seed + cython.cast(uint, start + i)) * _HASH_PRIME_1
                hashed = (hashed ^ hashed >> 15) * _HASH_PRIME_2
                sample_keys[i] = block_weights[i] * block_distances[i] / cython.cast(int, hashed >> 1 | 1)
            for i in range(point_count):
                label: int = labels[start + i]
                total = cython.address(totals[label, 0])
                weight: double = block_weights[i]
                total[TOTAL_WEIGHT] += weight
                total[TOTAL_ERROR] += weight * block_distances[i]
                total[TOTAL_REMOVAL_COST] += weight * (block_seconds[i] - block_distances[i])
                if sample_keys[i] > total[TOTAL_SAMPLE_KEY]:
                    total[TOTAL_SAMPLE_KEY] = sample_keys[i]
                    sampled_members[label] = start + i
                if dimensions == 3:
                    for axis in range(3):
                        total[TOTAL_SUMS + axis] += weight * block[block_size * axis + i]
                else:
                    for axis in range(dimensions):
                        total[TOTAL_SUMS + axis] += weight * block[block_size * axis + i]
