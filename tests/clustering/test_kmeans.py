import numpy as np
import pytest
from helpers import load_sample, make_blobs
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances

import imgquant

METHODS = ["kmeans", "anneal", "lvq", "som"]


@pytest.mark.parametrize("k", [3, 16, 64])
def test_kmeans_photo_distortion_is_at_most_scikit_learns(k):
    points = load_sample().reshape(-1, 3).astype(float)
    max_distortion = KMeans(k, n_init=1, random_state=0).fit(points).inertia_ / len(points)
    assert imgquant.kmeans(points, k).distortion <= max_distortion * (1 + 1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "init", ["split", "k-means++", "random", "box", pytest.param(make_blobs(5, 3)[::60], id="array")]
)
def test_kmeans_every_init_and_method_is_consistent_and_deterministic(init, method):
    points = make_blobs(5, 3)
    result = imgquant.kmeans(points, 5, init=init, method=method, seed=3)
    distances = pairwise_distances(points, result.centroids, metric="sqeuclidean")
    assert result.centroids.shape == (5, 3)
    assert np.array_equal(result.labels, distances.argmin(axis=1))
    assert np.array_equal(result.labels, result.predict(points))
    assert set(result.labels) == set(range(5))
    assert result.distortion == pytest.approx(distances.min(axis=1).mean())
    assert result.distortion < points.var(axis=0).sum() / 3
    assert np.array_equal(result.centroids, imgquant.kmeans(points, 5, init=init, method=method, seed=3).centroids)


@pytest.mark.parametrize("max_iter", [1, 2, 300])
@pytest.mark.parametrize(("point_count", "dimensions", "k"), [(500, 4, 6), (5000, 2, 9)])
def test_kmeans_init_array_and_predict_match_scikit_learn(point_count, dimensions, k, max_iter):
    rng = np.random.default_rng(1)
    points, new_points = 100 + 7 * rng.normal(size=(2, point_count, dimensions))
    weights = rng.uniform(0.5, 2, point_count)
    result = imgquant.kmeans(points, k, init=points[:k].tolist(), weights=weights, max_iter=max_iter)
    expected = KMeans(k, init=points[:k], tol=0, max_iter=max_iter).fit(points, sample_weight=weights)
    np.testing.assert_allclose(result.centroids, expected.cluster_centers_, atol=1e-5)
    assert np.array_equal(result.labels, expected.labels_)
    assert result.distortion == pytest.approx(expected.inertia_ / weights.sum())
    assert np.array_equal(result.predict(new_points), expected.predict(new_points))


@pytest.mark.parametrize("coordinate", [0, 1e100])
def test_kmeans_init_array_of_identical_rows_reseeds_empty_clusters(coordinate):
    result = imgquant.kmeans(make_blobs(3), 3, init=np.full((3, 2), coordinate))
    assert np.bincount(result.labels).tolist() == [60, 60, 60]


def test_predict_large_offset_and_distant_points_gives_nearest_centroid():
    centroids = 1.7e12 + np.array([0, 1, 2])
    result = imgquant.kmeans(centroids, 3, init=centroids)
    assert result.predict(1.7e12 + np.array([0.4, 0.6, 1.6, 1e12, -1e12])).tolist() == [0, 1, 2, 2, 0]


def test_predict_many_points_matches_naive_search():
    result = imgquant.kmeans(make_blobs(12), 12)
    points = np.random.default_rng(0).uniform(0, 140, (50_000, 2))
    assert np.array_equal(result.predict(points), pairwise_distances(points, result.centroids).argmin(axis=1))


@pytest.mark.parametrize(
    ("points", "message"),
    [([[1, 2, 3]], r"shape \(n, 2\).*not \(1, 3\)"), ([1, 2], r"not \(2,\)"), ([[1, np.nan]], "finite"), ([], "empty")],
)
def test_predict_invalid_points_raises(points, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.kmeans([[0, 0], [1, 1]], 2).predict(points)


def test_kmeans_integer_weights_equal_repeated_points():
    points, counts = make_blobs(4), np.random.default_rng(0).integers(0, 4, 240)
    weighted = imgquant.kmeans(points, 4, weights=counts)
    assert weighted.distortion == pytest.approx(imgquant.kmeans(points.repeat(counts, 0), 4).distortion)
    assert len(weighted.labels) == 240


def test_kmeans_fewer_unique_points_than_k_returns_them():
    result = imgquant.kmeans([[1, 2], [1, 2], [5, 5]], 10)
    assert sorted(result.centroids.tolist()) == [[1, 2], [5, 5]]
    assert result.distortion == 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e12)])
def test_kmeans_scaled_or_translated_points_give_equivalent_distortion(scale, offset):
    expected = imgquant.kmeans(make_blobs(6), 6).distortion * scale**2
    assert imgquant.kmeans(make_blobs(6) * scale + offset, 6).distortion == pytest.approx(expected, rel=1e-3, abs=0)


def test_kmeans_annealing_and_restarts_escape_local_minimum():
    points = make_blobs(12)
    local_minimum = imgquant.kmeans(points, 12, init="random").distortion
    assert local_minimum > 10
    assert imgquant.kmeans(points, 12, init="random", method="anneal").distortion < 2.1
    assert imgquant.kmeans(points, 12, init="random", restarts=30).distortion < local_minimum


def test_kmeans_max_iter_limits_iterations():
    points = np.random.default_rng(0).normal(size=(2000, 2))
    assert imgquant.kmeans(points, 9, init="random", max_iter=3).iterations == 3
    assert imgquant.kmeans(points, 9, init="random").iterations > 10


def test_kmeans_som_on_line_gives_monotonic_centroids():
    steps = np.diff(imgquant.kmeans(np.linspace(0, 1, 500), 10, init="random", method="som").centroids[:, 0])
    assert (steps > 0).all() or (steps < 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": np.empty((0, 3))}, "points must be a non-empty"),
        ({"points": np.empty((3, 0))}, "points must be a non-empty"),
        ({"points": np.ones((2, 2, 2))}, r"not \(2, 2, 2\)"),
        ({"points": [[1, np.nan]]}, "points must be finite"),
        ({"points": [[np.inf]]}, "points must be finite"),
        ({"points": [[1e200]]}, "points must be under"),
        ({"points": [["a"]]}, "real numbers"),
        ({"points": [[1j]]}, "real numbers"),
        ({"points": [[1], [1, 2]]}, "real numbers"),
        ({"weights": [1]}, r"weights must have shape \(2,\)"),
        ({"weights": [0, 0]}, "not all zero"),
        ({"weights": [1, -1]}, "non-negative"),
        ({"k": 0}, "k must be .* not 0"),
        ({"k": 1.5}, "k must be .* not 1.5"),
        ({"init": "best"}, "init must be one of"),
        ({"init": None}, "init must be an array"),
        ({"init": [[1]]}, r"init must have shape \(2, 1\).* not \(1, 1\)"),
        ({"init": [[1, 2], [3, 4]]}, r"init must have shape \(2, 1\).* not \(2, 2\)"),
        ({"init": [[1], [np.nan]]}, "init must be finite"),
    ],
)
def test_kmeans_invalid_argument_raises_with_cause(arguments, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.kmeans(**{"points": [[1], [2]], "k": 2, **arguments})


def test_kmeans_any_memory_layout_gives_same_labels():
    points = make_blobs(3)
    read_only = points.copy()
    read_only.flags.writeable = False
    for variant in (read_only, np.asfortranarray(points), points.repeat(2, 1)[:, ::2], points.astype(">f8")):
        assert np.array_equal(imgquant.kmeans(variant, 3).labels, imgquant.kmeans(points, 3).labels)
