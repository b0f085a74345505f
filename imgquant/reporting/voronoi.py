"""Two-dimensional Voronoi regions, clipped to a bounding box."""

import numpy as np

from imgquant.runtime.arrays import Float64Array

_PADDING_FRACTION = 0.05


def get_padded_bounds(points: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the minimum and maximum corners of the bounding box of `points` (n, 2), with padding."""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(high > low, (high - low) * _PADDING_FRACTION, 1)
    return low - padding, high + padding


def compute_voronoi_regions(
    centers: Float64Array, low: Float64Array, high: Float64Array, scales: Float64Array
) -> list[Float64Array]:
    """Return the vertices (m, 2) of the region of each of `centers` (k, 2) within the box from `low` to `high`.

    Distances are measured after dividing the coordinates by `scales` (2,).
    """
    polygons = []
    scaled_centers = centers / scales
    for center in scaled_centers:
        polygon = np.array([low, (high[0], low[1]), high, (low[0], high[1])]) / scales
        distances = np.hypot(*(scaled_centers - center).T)
        for index in np.argsort(distances):
            # The bisectors of this center and all farther ones lie outside the polygon.
            if distances[index] > 2 * np.hypot(*(polygon - center).T).max(initial=0):
                break
            neighbor = scaled_centers[index]
            polygon = _clip_polygon(polygon, (center + neighbor) / 2, neighbor - center)
        polygons.append(polygon * scales)
    return polygons


def _clip_polygon(polygon: Float64Array, line_point: Float64Array, outward_normal: Float64Array) -> Float64Array:
    """Clip `polygon` (m, 2) to a half-plane, by the Sutherland-Hodgman algorithm."""
    signed_distances = (polygon - line_point) @ outward_normal
    if (signed_distances <= 0).all():
        return polygon
    vertices = []
    for end in range(len(polygon)):
        start = end - 1
        if signed_distances[start] * signed_distances[end] < 0:
            fraction = signed_distances[start] / (signed_distances[start] - signed_distances[end])
            vertices.append(polygon[start] + fraction * (polygon[end] - polygon[start]))
        if signed_distances[end] <= 0:
            vertices.append(polygon[end])
    return np.reshape(vertices, (-1, 2))
