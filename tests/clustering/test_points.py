import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pairwise_distances

from imgquant.clustering.points import WeightedPoints, argsort_z_order

SEEDS = st.integers(0, 99)


@given(st.integers(1, 300), st.integers(1, 9), st.integers(2, 20), SEEDS)
def test_assign_random_points_matches_naive_search(point_count, dimensions, k, seed):
    rng = np.random.default_rng(seed)
    points, centers = (rng.integers(0, 50, (count, dimensions)).astype(float) for count in (point_count, k))
    weights = rng.uniform(0.1, 3, point_count)
    state = WeightedPoints(points, weights).assign(centers)
    distances = pairwise_distances(points, centers, metric="sqeuclidean")
    nearest, second_nearest = np.sort(distances, axis=1).T[:2]
    assert np.array_equal(state.labels, distances.argmin(axis=1))
    assert np.allclose(state.cluster_errors, np.bincount(state.labels, weights * nearest, k))
    assert np.allclose(state.removal_costs, np.bincount(state.labels, weights * (second_nearest - nearest), k))
    for cluster in set(state.labels):
        members = state.labels == cluster
        assert np.allclose(state.means[cluster], np.average(points[members], axis=0, weights=weights[members]))
        assert members[state.sampled_members[cluster]] or state.cluster_errors[cluster] == 0


@given(st.integers(1, 3000), st.integers(1, 4), st.integers(1, 600), st.sampled_from([3, 40, 10**6]), SEEDS)
def test_assign_with_pruning_matches_full_search(point_count, dimensions, k, level_count, seed):
    """A small `level_count` produces ties, and a large one produces rounding errors."""
    rng = np.random.default_rng(seed)
    points, centers = (rng.integers(0, level_count, (count, dimensions)) / 7 for count in (point_count, k))
    order = argsort_z_order(points)
    assert sorted(order) == list(range(point_count))
    full, pruned = (WeightedPoints(points[order], z_ordered=z_ordered).assign(centers) for z_ordered in (False, True))
    assert all(map(np.array_equal, full, pruned, strict=True))


def test_assign_in_parallel_chunks_matches_naive_search():
    points = np.random.default_rng(0).integers(0, 50, (60_000, 8)).astype(float)
    state = WeightedPoints(points).assign(points[:40])
    assert np.array_equal(state.labels, pairwise_distances(points, points[:40], metric="sqeuclidean").argmin(axis=1))
    assert np.allclose(state.means[7], points[state.labels == 7].mean(axis=0))
    assert np.array_equal(state.labels[state.sampled_members], np.arange(40))


def test_z_order_uniform_points_gives_compact_blocks():
    points = np.random.default_rng(0).uniform(size=(6400, 3))
    assert np.ptp(points[argsort_z_order(points)].reshape(100, 64, 3), axis=1).mean() < 0.4
