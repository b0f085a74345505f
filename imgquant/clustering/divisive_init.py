"""Divisive initialization: for large k in few dimensions, 10 times faster than splits with Lloyd iterations."""

import numpy as np

from imgquant.runtime.arrays import Float64Array
from imgquant.runtime.bounds import check_range

from . import _divisive_init
from .points import MAX_KERNEL_DIMENSIONS, WeightedPoints


def init_divisive(points: WeightedPoints, fixed_centers: Float64Array, k: int, target_sse: float = 0) -> Float64Array:
    """Return `fixed_centers` (f, d) followed by up to min(k - f, 256) new centers. Requires d <= 4.

    Fewer centers are added if the weighted sum of squared errors reaches `target_sse` first.
    """
    check_range("the dimension count", points.dimensions, 1, MAX_KERNEL_DIMENSIONS)
    included_mask = points.weights > 0
    if len(fixed_centers):
        included_mask &= points.find_nearest(fixed_centers)[1] > 0
    if k <= len(fixed_centers) or not included_mask.any():
        return fixed_centers
    rows = np.zeros((points.count, MAX_KERNEL_DIMENSIONS + 1))
    rows[:, : points.dimensions], rows[:, -1] = points.coordinates, points.weights
    centers = np.empty((k - len(fixed_centers), MAX_KERNEL_DIMENSIONS))
    center_count = _divisive_init.split_clusters(rows.compress(included_mask, axis=0), target_sse, centers)
    return np.concatenate([fixed_centers, centers[:center_count, : points.dimensions]])
