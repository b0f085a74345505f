import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from imgquant.clustering.divisive_init import init_divisive
from imgquant.clustering.points import WeightedPoints


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 40))
def test_init_divisive_few_unique_points_returns_each_once(seed, dimensions, point_count):
    rng = np.random.default_rng(seed)
    unique_points = np.unique(rng.integers(0, 50, (point_count, dimensions)), axis=0).astype(float)
    points = WeightedPoints(unique_points.repeat(3, axis=0), rng.uniform(0.1, 5, 3 * len(unique_points)))
    centers = init_divisive(points, unique_points[:1], 256)
    np.testing.assert_array_equal(centers[0], unique_points[0])
    np.testing.assert_array_equal(np.unique(centers, axis=0), unique_points)
    assert len(centers) == len(unique_points)
    assert len(init_divisive(points, unique_points[:1], 3)) == min(3, len(unique_points))
