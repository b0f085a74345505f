"""The elbow method: distortion as a function of K, and the K after which it decreases slowly."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from imgquant.parameters import check_number

from .dataset import Dataset
from .points import WeightedPoints
from .search import KMeansLimits, KMeansRun

# Each K starts from the solution for K - 1, so a short search is enough.
_LIMITS = KMeansLimits(steps_per_split=1, tolerance=2e-3, relocation_count=1)
# The curve is analyzed at least up to this K, whatever `max_k` is, so that the elbow depends only on the data.
# The lower value halves the time for inputs with many unique points.
_SEARCH_K, _LARGE_INPUT_SEARCH_K, _LARGE_INPUT_SIZE = 32, 20, 20_000

# The drop at K is log(error[K - 1] / error[K]). It is significant if it is this many times each of the next few drops.
# Data without clusters reaches a ratio of 1.7 (points on a line, at K=2).
_SIGNIFICANCE_RATIO = 2.5
_LOOKAHEAD_COUNT = 3
_MIN_DROP = 0.1  # Ratios between smaller drops are mostly noise.
# Splitting a true cluster can produce a significant drop of up to 0.8 by chance. A drop below _STRONG_DROP is
# therefore ignored if another is _DOMINANCE_RATIO times as large, or with under _MIN_CLUSTER_SIZE points per cluster.
_STRONG_DROP, _DOMINANCE_RATIO, _MIN_CLUSTER_SIZE = 1.0, 4, 10
_MIN_BEND_RANGE = 10  # the conventional range of an elbow plot


@dataclass(frozen=True, eq=False)
class Elbow:
    k: int
    clear: bool  # whether the drop at `k` is significant; otherwise `k` is the sharpest bend of the curve
    distortions: list[float]  # for K = 1, 2, ...; non-increasing
    exceeds_max_k: bool = False  # the elbow or bend is at a larger K than `max_k`, and `k` is `max_k`

    @property
    def verdict(self) -> str:
        if self.exceeds_max_k:
            return f"The curve bends beyond K={self.k}; raise --max-k."
        if self.clear:
            return f"The elbow is at K={self.k}."
        return f"There is no clear elbow; the curve bends most at K={self.k}."


def elbow(points: ArrayLike, max_k: int = 20, *, weights: ArrayLike | None = None, seed: int = 0) -> Elbow:
    """Cluster `points` (n, d) for each K up to `max_k` or the number of unique points, and locate the elbow."""
    check_number("max_k", max_k, 1, math.inf, integer=True)
    dataset = Dataset(points, weights)
    search_k = _SEARCH_K if dataset.points.count <= _LARGE_INPUT_SIZE else _LARGE_INPUT_SEARCH_K
    last_k = max(int(max_k), search_k)
    errors = _compute_errors(dataset.points, last_k + _LOOKAHEAD_COUNT, seed)
    # Zero error is trivial with one center per row. It is an elbow for a histogram, or for few, often repeated rows.
    max_exact_k = _SEARCH_K if weights is not None else min(_LARGE_INPUT_SEARCH_K, max(1, len(dataset.rows) // 2))
    if errors[-1] == 0 and len(errors) <= max_exact_k:
        significant_k: int | None = len(errors)
    else:
        # Repeated rows count once: a column of a few dozen integers has weak drops at the divisors of their count.
        point_count = dataset.points.count if weights is None else dataset.observation_count
        significant_k = _find_last_significant_drop(errors, last_k, point_count)
    # More observations support more clusters: a table of 400 rows uses K <= 10, and an image K <= 32.
    bend_range = min(search_k, max(_MIN_BEND_RANGE, int(math.sqrt(dataset.observation_count) / 2)))
    k = significant_k or _find_sharpest_bend(errors[:bend_range])
    return Elbow(
        k=min(k, int(max_k)),
        clear=significant_k is not None and k <= int(max_k),
        distortions=[dataset.denormalize_error(error) for error in errors[:max_k]],
        exceeds_max_k=k > int(max_k),
    )


def _compute_errors(points: WeightedPoints, last_k: int, seed: int) -> list[float]:
    """Return the sum of squared errors for K = 1 to `last_k`, or to the first K at which it is 0."""
    run = KMeansRun(points, _LIMITS, seed)
    state = run.initialize(np.empty((0, points.dimensions)))
    errors = [state.total_error]
    while len(errors) < last_k and state.total_error > 0:
        trial = run.relocate_centers(run.run_lloyd(run.split_clusters(state, len(errors) + 1)))
        if trial.total_error > state.total_error:
            # Adding a center without moving the others cannot increase the error.
            farthest_point = points.coordinates[np.argmax(state.distances)]
            trial = run.run_lloyd(run.assign(np.vstack([state.centers, farthest_point])))
        state = trial
        errors.append(state.total_error)
    return errors


def _find_last_significant_drop(errors: list[float], last_k: int, point_count: float) -> int | None:
    """Return the largest K with a significant drop, since groups of clusters produce such drops at smaller K."""
    drops = [math.log(previous / current) for previous, current in pairwise(errors) if current > 0]
    significant_drops = {}
    # With fewer than two points per cluster, the drops reflect only the spacing of individual points.
    for k in range(2, min(last_k, len(drops), int(point_count / 2)) + 1):
        drop, *next_drops = drops[k - 2 : k - 1 + _LOOKAHEAD_COUNT]
        min_drop = _MIN_DROP if k * _MIN_CLUSTER_SIZE <= point_count else _STRONG_DROP
        if drop > max(min_drop, _SIGNIFICANCE_RATIO * max(next_drops)):
            significant_drops[k] = drop
    threshold = min(_STRONG_DROP, max(significant_drops.values(), default=0) / _DOMINANCE_RATIO)
    return max((k for k, drop in significant_drops.items() if drop >= threshold), default=None)


def _find_sharpest_bend(errors: list[float]) -> int:
    """Return the K at which the RMS error is farthest below the chord between the ends of the curve."""
    curve = np.sqrt(errors)
    return int(np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)) + 1
