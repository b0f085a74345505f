import numpy as np
import pytest

from imgquant.reporting.voronoi import compute_voronoi_regions


def test_voronoi_regions_random_centers_tile_box_by_nearest_center():
    centers, scales = np.random.default_rng(0).uniform(0, 1, (9, 2)), np.array([1, 3])
    total_area = 0
    for index, polygon in enumerate(compute_voronoi_regions(centers, np.zeros(2), np.ones(2), scales)):
        distances = np.square((polygon[:, None] - centers) / scales).sum(axis=2)
        assert np.allclose(distances[:, index], distances.min(axis=1))
        x, y = polygon.T
        total_area += abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert total_area == pytest.approx(1)
