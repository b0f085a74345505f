"""Kernel: initial centers from repeated splits of the highest-error cluster along its principal axis."""

import cython
from cython import Py_ssize_t, double, int
from cython.cimports.imgquant.clustering._constants import (
    MAX_DIMENSIONS,
    MAX_DIVISIVE_CLUSTERS,
    ROW_SIZE,
    ROW_WEIGHT,
    SCATTER_MATRIX_SIZE,
)
from cython.cimports.libc.string import memcpy, memset

# The members are the rows in [start, stop). `error` is their weighted sum of squared distances to `mean`.
Cluster = cython.struct(
    start=Py_ssize_t, stop=Py_ssize_t, error=double, mean=double[MAX_DIMENSIONS], axis=double[MAX_DIMENSIONS]
)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_statistics(cluster: cython.pointer[Cluster], rows: cython.p_double) -> cython.void:
    """Set the error, mean and principal axis of `cluster`."""
    sums = cython.declare(double[MAX_DIMENSIONS])
    scatter = cython.declare(double[SCATTER_MATRIX_SIZE])
    next_axis = cython.declare(double[MAX_DIMENSIONS])
    # Offsets from the first member give identical points an error of exactly 0.
    origin = rows + ROW_SIZE * cluster.start
    total_weight: double = 0
    row: Py_ssize_t
    i: int
    j: int
    memset(sums, 0, cython.sizeof(sums))
    memset(scatter, 0, cython.sizeof(scatter))
    for row in range(cluster.start, cluster.stop):
        point = rows + ROW_SIZE * row
        total_weight += point[ROW_WEIGHT]
        for i in range(MAX_DIMENSIONS):
            weighted_offset: double = point[ROW_WEIGHT] * (point[i] - origin[i])
            sums[i] += weighted_offset
            for j in range(MAX_DIMENSIONS):
                scatter[MAX_DIMENSIONS * i + j] += weighted_offset * (point[j] - origin[j])
    widest_dimension: int = 0
    cluster.error = 0
    for i in range(MAX_DIMENSIONS):
        cluster.mean[i] = origin[i] + sums[i] / total_weight
        for j in range(MAX_DIMENSIONS):
            scatter[MAX_DIMENSIONS * i + j] -= sums[i] * sums[j] / total_weight
        diagonal: double = scatter[(MAX_DIMENSIONS + 1) * i]
        cluster.error += diagonal
        widest_dimension = i if diagonal > scatter[(MAX_DIMENSIONS + 1) * widest_dimension] else widest_dimension
    # Three power iterations approximate the principal axis well enough. Copying a row of the matrix is the first.
    memcpy(cluster.axis, cython.address(scatter[MAX_DIMENSIONS * widest_dimension]), cython.sizeof(next_axis))
    for _ in range(2):
        for i in range(MAX_DIMENSIONS):
            next_axis[i] = 0
            for j in range(MAX_DIMENSIONS):
                next_axis[i] += scatter[MAX_DIMENSIONS * i + j] * cluster.axis[j]
        memcpy(cluster.axis, next_axis, cython.sizeof(next_axis))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _partition_rows(cluster: cython.pointer[Cluster], rows: cython.p_double) -> Py_ssize_t:
    """Move the members with a negative projection on the axis to the front; return the index of the first other."""
    point = cython.declare(double[ROW_SIZE])
    split_index: Py_ssize_t = cluster.start
    row: Py_ssize_t
    i: int
    for row in range(cluster.start, cluster.stop):
        memcpy(point, rows + ROW_SIZE * row, cython.sizeof(point))
        projection: double = 0
        for i in range(MAX_DIMENSIONS):
            projection += (point[i] - cluster.mean[i]) * cluster.axis[i]
        for i in range(ROW_SIZE):
            rows[ROW_SIZE * row + i] = rows[ROW_SIZE * split_index + i]
        memcpy(rows + ROW_SIZE * split_index, point, cython.sizeof(point))
        split_index += projection < 0
    return split_index


def split_clusters(rows: double[:, ::1], target_sse: double, centers: double[:, ::1]) -> int:
    clusters = cython.declare(Cluster[MAX_DIVISIVE_CLUSTERS])
    max_count: int = MAX_DIVISIVE_CLUSTERS
    cluster_count: int = 1
    i: int
    with cython.nogil:
        row_data = cython.address(rows[0, 0])
        clusters[0].start, clusters[0].stop = 0, rows.shape[0]
        _compute_statistics(clusters, row_data)
        while cluster_count < min(centers.shape[0], max_count):
            worst_index: int = 0
            total_error: double = 0
            for i in range(cluster_count):
                worst_index = i if clusters[i].error > clusters[worst_index].error else worst_index
                total_error += clusters[i].error
            if total_error <= target_sse or clusters[worst_index].error <= 0:
                break
            parent, child = cython.address(clusters[worst_index]), cython.address(clusters[cluster_count])
            child.start, child.stop = _partition_rows(parent, row_data), parent.stop
            if parent.start < child.start < child.stop:
                parent.stop = child.start
                _compute_statistics(parent, row_data)
                _compute_statistics(child, row_data)
                cluster_count += 1
            else:
                parent.error = 0  # One side is empty, so exclude this cluster from further splits.
        for i in range(cluster_count):
            memcpy(cython.address(centers[i, 0]), clusters[i].mean, MAX_DIMENSIONS * cython.sizeof(double))
    return cluster_count
