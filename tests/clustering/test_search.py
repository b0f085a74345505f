import numpy as np
from helpers import make_blobs
from sklearn.cluster import KMeans

from imgquant.clustering.points import WeightedPoints
from imgquant.clustering.search import KMeansLimits, KMeansRun

LIMITS = KMeansLimits(steps_per_split=1, tolerance=0, relocation_count=0)


def test_run_lloyd_unaccelerated_matches_scikit_learn():
    points = np.random.default_rng(1).normal(size=(500, 4))
    run = KMeansRun(WeightedPoints(points), LIMITS, seed=0)
    state = run.run_lloyd(run.assign(points[:6]), unaccelerated=True)
    expected = KMeans(6, init=points[:6], n_init=1, tol=0).fit(points)
    assert np.allclose(state.centers, expected.cluster_centers_, atol=1e-5)


def test_run_lloyd_empty_clusters_are_reseeded():
    run = KMeansRun(WeightedPoints(make_blobs(3)), LIMITS, seed=0)
    state = run.run_lloyd(run.assign(np.array([[0.0, 0], [1e4, 0], [0, 1e4]])))
    assert state.weights.tolist() == [60, 60, 60]
