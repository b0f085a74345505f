"""The standard initializations, and the alternatives to Lloyd's algorithm: annealing, LVQ and self-organizing maps."""

import math

import numpy as np

from imgquant.parameters import KMeansInit, KMeansMethod
from imgquant.runtime.arrays import Float64Array, Int64Array
from imgquant.runtime.bounds import check_indices, check_range, check_shape

from . import _online
from .points import Assignment
from .search import KMeansRun

# The initial annealing temperature as a fraction of the mean cluster error, and the final one as a fraction of that.
# Higher temperatures waste iterations on a random walk; lower ones behave like greedy swapping.
_INITIAL_TEMPERATURE_FRACTION, _COOLING_FRACTION = 0.1, 0.001
# The final learning rate determines the residual noise in the centers.
_INITIAL_LEARNING_RATE, _FINAL_LEARNING_RATE = 0.5, 0.005
_EPOCH_COUNT = 40
_SAMPLES_PER_CENTER = 50  # per epoch: 2,000 in total, four times the usual guideline for a self-organizing map
# Fraction of the epochs that also update the winner's neighbors. Later epochs update only the winner.
_ORDERING_FRACTION = 0.5


def run_method(
    run: KMeansRun, k: int, fixed_centers: Float64Array, init: KMeansInit, method: KMeansMethod
) -> Assignment:
    if init == "split":
        state = run.split_clusters(run.initialize(fixed_centers), k)
    else:
        state = run.assign(init_standard(run, k, fixed_centers, init))
    return improve_assignment(run, state, k, method)


def improve_assignment(run: KMeansRun, state: Assignment, k: int, method: KMeansMethod) -> Assignment:
    if method in ("lvq", "som"):
        return _run_online_learning(run, state.centers, k / 4 if method == "som" else 0)
    return _run_annealing(run, run.run_lloyd(state)) if method == "anneal" else run.run_lloyd(state)


def init_standard(run: KMeansRun, k: int, fixed_centers: Float64Array, init: KMeansInit) -> Float64Array:
    """Return `fixed_centers` (f, d) followed by up to k - f centers from "box", "random" or "k-means++" seeding."""
    points, new_count = run.points, k - len(fixed_centers)
    coordinates = np.asarray(points.coordinates, np.float64)
    if init == "box":
        low, high = coordinates.min(axis=0), coordinates.max(axis=0)
        centers = low + (high - low) * _sample_uniform(run, new_count * len(low)).reshape(new_count, len(low))
    elif init == "random":
        sample_keys = points.weights / (_sample_uniform(run, points.count) + 2**-33)
        centers = coordinates[np.argsort(-sample_keys, kind="stable")[:new_count]]
    else:
        centers = coordinates[_sample_kmeans_plus_plus(run, new_count, fixed_centers)]
    return np.concatenate([fixed_centers, centers])


def _sample_uniform(run: KMeansRun, count: int) -> Float64Array:
    return np.frombuffer(run.rng.randbytes(4 * count), "<u4").astype(np.float64) / 2**32


def _sample_indices(run: KMeansRun, weights: Float64Array, count: int) -> Int64Array:
    """Sample `count` indices with replacement, with probabilities proportional to `weights`."""
    cumulative = np.cumsum(weights)
    positions = _sample_uniform(run, count) * cumulative[-1]
    return np.asarray(np.searchsorted(cumulative[:-1], positions, side="right"), np.int64)


def _sample_kmeans_plus_plus(run: KMeansRun, max_count: int, fixed_centers: Float64Array) -> list[int]:
    """Sample point indices, each weighted by its squared distance to the nearest center selected so far."""
    points = run.points
    indices: list[int] = []
    distances = points.assign(fixed_centers).distances if len(fixed_centers) else None
    while len(indices) < max_count and (distances is None or distances.any()):
        indices.append(int(_sample_indices(run, points.weights * (1 if distances is None else distances), 1)[0]))
        new_distances = points.assign(points.coordinates[indices[-1:]].astype(np.float64)).distances
        distances = new_distances if distances is None else np.minimum(distances, new_distances)
    return indices


def _run_annealing(run: KMeansRun, state: Assignment) -> Assignment:
    """Repeatedly move a random center to a high-error point, and accept the result by the Metropolis criterion."""
    best_state, k, step_count = state, len(state.centers), run.limits.max_steps
    initial_temperature = _INITIAL_TEMPERATURE_FRACTION * state.total_error / k
    for step in range(step_count if k > run.fixed_count else 0):
        if best_state.total_error == 0:
            break
        centers = state.means.copy()
        centers[: run.fixed_count] = state.centers[: run.fixed_count]
        point_index = state.sampled_members[_sample_indices(run, state.cluster_errors, 1)[0]]
        centers[run.rng.randrange(run.fixed_count, k)] = run.points.coordinates[point_index]
        trial = run.run_lloyd(run.assign(centers), 3)
        temperature = initial_temperature * _COOLING_FRACTION ** (step / step_count)
        if trial.total_error - state.total_error < -temperature * math.log(1 - run.rng.random()):
            state = trial
            best_state = min(best_state, state, key=lambda candidate: candidate.total_error)
    return run.run_lloyd(best_state)


def _run_online_learning(run: KMeansRun, initial_centers: Float64Array, initial_radius: float) -> Assignment:
    """Train a one-dimensional self-organizing map. With an `initial_radius` of 0 this is LVQ."""
    points, k = run.points, len(initial_centers)
    coordinates = np.ascontiguousarray(points.coordinates, np.float64)
    check_range("the center count", k, 1)
    check_range("fixed_count", run.fixed_count, 0, k)
    check_shape("initial_centers", initial_centers, (k, points.dimensions))
    planar_centers = initial_centers.T.copy()
    epoch_count = min(_EPOCH_COUNT, run.limits.max_steps)
    for epoch in range(epoch_count):
        progress = epoch / epoch_count
        rate = _INITIAL_LEARNING_RATE * (_FINAL_LEARNING_RATE / _INITIAL_LEARNING_RATE) ** progress
        sigma = initial_radius * max(0, 1 - progress / _ORDERING_FRACTION) ** 3
        rates = [rate] + [rate * math.exp(-((offset / sigma) ** 2) / 2) for offset in range(1, int(3 * sigma) + 1)]
        order = _sample_indices(run, points.weights, _SAMPLES_PER_CENTER * max(k, 20))
        check_indices("order", order.view(np.uint64), points.count)
        _online.train_centers(coordinates, order, np.array(rates), run.fixed_count, planar_centers, np.empty(k))
    run.iteration_count = max(run.iteration_count, epoch_count)
    state = run.assign(planar_centers.T.copy())
    # Lloyd iterations run only to reseed empty clusters.
    return state if state.weights[run.fixed_count :].all() else run.run_lloyd(state, 2, unaccelerated=True)
