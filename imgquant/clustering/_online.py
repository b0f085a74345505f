"""Kernel: online competitive learning, which updates the centers after each point."""

import cython
from cython import Py_ssize_t, double, int, longlong


def train_centers(
    points: cython.const[double][:, ::1],
    order: cython.const[longlong][::1],
    learning_rates: cython.const[double][::1],
    fixed_count: int,
    centers: double[:, ::1],
    distances: double[::1],
):
    k: Py_ssize_t = centers.shape[1]
    radius: Py_ssize_t = learning_rates.shape[0] - 1
    step: Py_ssize_t
    axis: Py_ssize_t
    index: Py_ssize_t
    winner: Py_ssize_t
    coordinate: double
    with cython.nogil:
        for step in range(order.shape[0]):
            for index in range(k):
                distances[index] = 0
            for axis in range(points.shape[1]):
                coordinate = points[order[step], axis]
                for index in range(k):
                    distances[index] += (centers[axis, index] - coordinate) * (centers[axis, index] - coordinate)
            winner = 0
            for index in range(1, k):
                if distances[index] < distances[winner]:
                    winner = index
            for axis in range(points.shape[1]):
                coordinate = points[order[step], axis]
                for index in range(max(fixed_count, winner - radius), min(k, winner + radius + 1)):
                    rate: double = learning_rates[max(index - winner, winner - index)]
                    centers[axis, index] += rate * (coordinate - centers[axis, index])
