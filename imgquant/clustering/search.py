"""The default k-means search: cluster splitting, accelerated Lloyd iterations and center relocation."""

from random import Random
from typing import NamedTuple

import numpy as np

from imgquant.runtime.arrays import Float64Array, Int64Array

from .points import Assignment, WeightedPoints

# An accelerated iteration uses over-relaxation and momentum. Compared with over-relaxation alone, the final error
# is 0.2% lower after 25% fewer iterations. With larger values, more iterations are rejected.
_OVER_RELAXATION = 1.5
_MOMENTUM = 0.85
# Fraction of the clusters split in each round. Splitting all is faster, but adds centers to low-error clusters.
_SPLIT_FRACTION = 0.5
# Distance of the two new centers from their parent, as a multiple of the cluster's RMS radius.
_SPLIT_OFFSET_FACTOR = 0.5


class KMeansLimits(NamedTuple):
    """Iteration limits and the convergence threshold."""

    steps_per_split: int  # Lloyd iterations after each round of splits
    tolerance: float  # Lloyd iterations stop when one reduces the error by less than this fraction
    relocation_count: int  # attempts to move the least useful centers to the highest-error clusters
    runs_per_restart: int = 1  # independent runs for each of `ClusteringOptions.restarts`
    max_steps: int = 300  # iterations in one call of `run_lloyd`


class KMeansRun:
    """One seeded k-means run over `points`. The first `fixed_count` centers never move."""

    def __init__(self, points: WeightedPoints, limits: KMeansLimits, seed: int, fixed_count: int = 0) -> None:
        self.points = points
        self.limits = limits
        self.fixed_count = fixed_count
        self.rng = Random(seed)
        self.iteration_count = 0  # maximum over the calls of `run_lloyd`

    def assign(self, centers: Float64Array) -> Assignment:
        return self.points.assign(centers, self.rng.getrandbits(32))

    def initialize(self, fixed_centers: Float64Array) -> Assignment:
        """Assign the points to `fixed_centers` (f, d), or to a single center at their mean if f is 0."""
        if len(fixed_centers):
            return self.assign(fixed_centers)
        return self.assign(self.assign(np.zeros((1, self.points.dimensions))).means)

    def split_clusters(self, state: Assignment, k: int, target_sse: float = 0) -> Assignment:
        """Split the highest-error clusters until there are `k`, or the total error is at most `target_sse`."""
        while len(state.centers) < k and state.total_error > target_sse:
            center_count = len(state.centers)
            split_count = min(k - center_count, max(1, int(center_count * _SPLIT_FRACTION)))
            state = self.run_lloyd(self.assign(self._split_centers(state, split_count)), self.limits.steps_per_split)
        return state

    def run_lloyd(self, state: Assignment, max_steps: int | None = None, *, unaccelerated: bool = False) -> Assignment:
        """Iterate until the improvement is within the tolerance, or for `max_steps`. The error never increases."""
        last_move: Float64Array | None = None
        accelerate = not unaccelerated
        for step in range(self.limits.max_steps if max_steps is None else min(max_steps, self.limits.max_steps)):
            self.iteration_count = max(self.iteration_count, step + 1)
            centers = state.means.copy()
            if accelerate:
                centers += (_OVER_RELAXATION - 1) * (state.means - state.centers)
                centers += 0 if last_move is None else _MOMENTUM * last_move
            centers[: self.fixed_count] = state.centers[: self.fixed_count]
            reseeded = self._reseed_empty_clusters(state, centers)
            next_state = self.assign(centers)
            improvement = state.total_error - next_state.total_error
            improved = improvement > (0 if reseeded else self.limits.tolerance * state.total_error)
            last_move = centers - state.centers if improved and not reseeded else None
            if improvement >= 0:
                state = next_state
            if not (improved or accelerate):
                break
            # An accelerated iteration can overshoot, so only an unaccelerated one establishes convergence.
            accelerate = improved and not unaccelerated
        return state

    def relocate_centers(self, state: Assignment) -> Assignment:
        """Escape local minima: split the highest-error clusters, then remove the centers of lowest removal cost."""
        k = len(state.centers)
        batch_size = max(1, k // 10)
        for _ in range(self.limits.relocation_count if k > max(1, self.fixed_count) else 0):
            if state.total_error == 0:
                break
            expanded = self.run_lloyd(self.assign(self._split_centers(state, batch_size)), 2)
            trial = self.run_lloyd(self.assign(self._remove_centers(expanded, len(expanded.centers) - k)))
            if trial.total_error < state.total_error * (1 - self.limits.tolerance):
                state = trial
            else:
                state = min(state, trial, key=lambda candidate: candidate.total_error)
                batch_size = max(1, batch_size * 2 // 3)
        return state

    def _select_worst_clusters(self, state: Assignment, max_count: int) -> Int64Array:
        # Up to 25% of jitter lets a retry select different clusters than the rejected attempt.
        jitter = np.frombuffer(self.rng.randbytes(len(state.cluster_errors)), np.uint8) / 1024 + 1
        indices = np.argsort(-state.cluster_errors * jitter, kind="stable")[:max_count]
        return indices[state.cluster_errors[indices] > 0]

    def _split_centers(self, state: Assignment, max_count: int) -> Float64Array:
        """Return the centers after splitting up to `max_count` clusters, each toward its sampled member."""
        parents = self._select_worst_clusters(state, max_count)
        members = state.sampled_members[parents]
        directions = self.points.coordinates[members] - state.centers[parents]
        radii = np.sqrt(state.cluster_errors[parents] / state.weights[parents])
        lengths = np.sqrt(state.distances[members].astype(np.float64))
        offsets = directions * np.minimum(1, _SPLIT_OFFSET_FACTOR * radii / lengths)[:, np.newaxis]
        centers = state.means.copy()
        centers[parents] = state.centers[parents] - offsets
        centers[: self.fixed_count] = state.centers[: self.fixed_count]
        return np.concatenate([centers, state.centers[parents] + offsets])

    def _remove_centers(self, state: Assignment, count: int) -> Float64Array:
        costs = state.removal_costs.copy()
        costs[: self.fixed_count] = np.inf
        keep_mask = np.ones(len(costs), bool)
        for _ in range(count):
            index = int(np.argmin(np.where(keep_mask, costs, np.inf)))
            keep_mask[index] = False
            # The removal cost of the nearest neighbor assumed that this center remains, so penalize it.
            distances = np.where(keep_mask, np.square(state.centers - state.centers[index]).sum(axis=1), np.inf)
            costs[np.argmin(distances)] += state.total_error
        return state.centers[keep_mask]

    def _reseed_empty_clusters(self, state: Assignment, centers: Float64Array) -> bool:
        """Move the `centers` of empty clusters, in place, to high-error points. Return whether any moved."""
        if state.weights[self.fixed_count :].all():
            return False
        empty_indices = self.fixed_count + np.flatnonzero(state.weights[self.fixed_count :] == 0)
        donors = self._select_worst_clusters(state, len(empty_indices))
        centers[empty_indices[: len(donors)]] = self.points.coordinates[state.sampled_members[donors]]
        return len(donors) > 0
