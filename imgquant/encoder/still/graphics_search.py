"""Graphics at the highest effort: trial encodes choose the palette size, and then tune lambda."""

import math
from typing import NamedTuple

from imgquant.encoder.presets import TRIAL_SEARCH
from imgquant.encoder.rd_model import DEFAULT_TARGET_SCORE, get_correction
from imgquant.encoder.root_finding import find_root
from imgquant.encoder.trial import RemapPlan, TrialResult, run_trial
from imgquant.formats.writing import encode_indexed
from imgquant.image.metadata import Metadata
from imgquant.mapping.distortion import RemapParams
from imgquant.mapping.lz77 import SearchParams

from .graphics import MAX_BOOST, MAX_MSE_RATIO, MIN_ACCEPTED_SCORE, GraphicsPlanner, PaletteCandidate

_MSE_SCALE_STEP, _MAX_STEP_COUNT = 2.0, 4  # Each step removes about a third of the entries. Finer ones gain nothing.
_COARSE_TRIAL_COUNT, _COARSE_TOLERANCE = 3, 0.25  # for each palette, in points
_FINAL_TRIAL_COUNT, _FINAL_TOLERANCE = 4, 0.1
_FINAL_CORRECTION_COUNT = 2  # of local artifacts
# The fraction of the bytes that one point is taken to cost, above the target score and below it.
_SIZE_PER_SURPLUS_POINT, _SIZE_PER_MISSING_POINT = 0.025, 0.07
_FINAL_CANDIDATE_COUNT = 256  # Twice as many match candidates gain under 0.5% here.
_FINAL_LAMBDA_FACTOR = 1.2  # The wider search gives the same quality at this multiple of lambda.


class _RatedTrial(NamedTuple):
    predicted_size: float  # in bytes, at the target score
    trial: TrialResult


def plan_by_search(planner: GraphicsPlanner, candidate: PaletteCandidate) -> RemapPlan:
    candidate, _ = planner.correct_candidate(candidate)
    search = _PaletteSizeSearch(planner, candidate)
    if not search.try_mse_scales(_MSE_SCALE_STEP):
        search.try_mse_scales(1 / _MSE_SCALE_STEP)
    if params := planner.build_4bit_params(candidate.image, 2 * MAX_MSE_RATIO):
        search.try_palette(params)
    return search.tune_best()


class _PaletteSizeSearch:
    def __init__(self, planner: GraphicsPlanner, candidate: PaletteCandidate) -> None:
        self._planner, self._config, self._min_lambda = planner, planner.config, candidate.min_lambda
        self._initial = candidate
        self._tried_sizes = {len(candidate.params.palette)}
        self._best = self._rate_palette(candidate.params)

    def try_mse_scales(self, factor: float) -> bool:
        """Multiply the target MSE by `factor` while that shrinks the file. Return whether any step did."""
        initial = self._best
        for step_count in range(1, _MAX_STEP_COUNT + 1):
            candidate = self._planner.build_candidate(self._initial.image, self._initial.scale * factor**step_count)
            if not self.try_palette(candidate.params):
                break
        return self._best is not initial

    def try_palette(self, params: RemapParams) -> bool:
        """Return whether the palette of `params` is the best so far."""
        if len(params.palette) in self._tried_sizes:
            return False
        self._tried_sizes.add(len(params.palette))
        best = self._best
        rated = self._rate_palette(params._replace(rd_lambda=best.trial.params.rd_lambda))
        is_better = rated.predicted_size < best.predicted_size
        is_better &= rated.trial.score > min(best.trial.score, MIN_ACCEPTED_SCORE)
        if is_better and self._planner.limits.measure_boost(rated.trial.image, MAX_BOOST) is None:
            self._best = rated
        return self._best is rated

    def tune_best(self) -> RemapPlan:
        target, min_lambda = DEFAULT_TARGET_SCORE + _FINAL_TOLERANCE, _FINAL_LAMBDA_FACTOR * self._min_lambda
        params, score = self._best.trial.params, self._best.trial.score
        params = params._replace(rd_lambda=max(min_lambda, params.rd_lambda * _get_lambda_correction(score, target)))
        search = self._planner.search._replace(candidate_count=_FINAL_CANDIDATE_COUNT)
        trials = self._tune_lambda(params, search, min_lambda, target, _FINAL_TOLERANCE, _FINAL_TRIAL_COUNT)
        best = max(trials, key=lambda trial: (min(trial.score, DEFAULT_TARGET_SCORE), trial.params.rd_lambda))
        # The tuned lambda can be higher than the one that the boost was measured at.
        for _ in range(_FINAL_CORRECTION_COUNT):
            if (boost := self._planner.limits.measure_boost(best.image, MAX_BOOST)) is None:
                break
            remap_input = best.params.input._replace(importance_map=best.params.input.importance_map * boost)
            best = run_trial(best.params._replace(input=remap_input), search, self._config)
        return best.plan

    def _rate_palette(self, params: RemapParams) -> _RatedTrial:
        def rate_trial(trial: TrialResult) -> _RatedTrial:
            size = len(encode_indexed(trial.image, self._config.format, Metadata(), "normal"))
            missing_points = DEFAULT_TARGET_SCORE - trial.score
            slope = _SIZE_PER_MISSING_POINT if missing_points > 0 else _SIZE_PER_SURPLUS_POINT
            return _RatedTrial(size * math.exp(missing_points * slope), trial)

        trials = self._tune_lambda(
            params, TRIAL_SEARCH, self._min_lambda, DEFAULT_TARGET_SCORE, _COARSE_TOLERANCE, _COARSE_TRIAL_COUNT
        )
        return min([rate_trial(trial) for trial in trials], key=lambda rated: rated.predicted_size)

    def _tune_lambda(
        self,
        params: RemapParams,
        search: SearchParams,
        min_lambda: float,
        target: float,
        tolerance: float,
        max_trial_count: int,
    ) -> list[TrialResult]:
        """Return every trial of a search, from the lambda of `params`, for the `target` score."""
        trials = [run_trial(params, search, self._config)]
        start = math.log2(params.rd_lambda)

        def get_residual(log_lambda: float) -> float:
            if log_lambda != start:
                trials.append(run_trial(params._replace(rd_lambda=2**log_lambda), search, self._config))
            return trials[-1].score - target

        step = abs(math.log2(_get_lambda_correction(trials[0].score, target)))
        bounds = min(start, math.log2(min_lambda)), math.inf
        find_root(get_residual, start, bounds, step=step, tolerance=tolerance, max_evaluations=max_trial_count)
        return trials


def _get_lambda_correction(score: float, target: float) -> float:
    # The palette's part of the distortion is constant, so lambda has to change by more than the distortion does.
    return get_correction(score, target, max_correction=2, damping=1.5)
