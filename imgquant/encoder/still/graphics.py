"""Palette size and lambda for graphics: charts, screenshots, icons, and any image whose palette can reach the target.

Most of such a file's bytes code its shapes, whatever their colors. So fewer entries and less dithering save more than a
higher lambda does, up to the point where the palette alone misses the target score.
"""

from typing import NamedTuple

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.palette import select_palette
from imgquant.encoder.presets import TRIAL_SEARCH, select_search_params
from imgquant.encoder.rd_model import (
    DEFAULT_TARGET_SCORE,
    REPEAT_GAIN,
    PaletteError,
    compute_palette_lambda,
    get_correction,
    measure_content,
    measure_palette_error,
    select_diffusion,
)
from imgquant.encoder.trial import RemapPlan, run_trial
from imgquant.image.color.spaces import GRAPHICS_SPACE, unpack_rgba
from imgquant.mapping.distortion import RemapParams
from imgquant.palette.generation import apply_graphics_weights, find_nearest_entries
from imgquant.palette.histogram import Histogram
from imgquant.palette.outliers import add_outlier_entries
from imgquant.parameters import MAX_COLORS

from .local_limits import LocalLimits, WeightedImage

_MIN_FLAT_FRACTION, _MAX_ICON_PIXELS = 0.1, 16_000
_DITHER_FACTOR = 0.6  # unless the palette causes banding; full dithering costs 3% of the bytes

# At this many times the target MSE, a palette is too small for the target score, and needs a photo's dithering.
MAX_MSE_RATIO = 3.5
# Short of the target score, it suffices to match other quantizers with a full palette: this fraction of a photo's
# lambda, for an MSE that falls with this power of the entry count.
_PALETTE_LAMBDA_FRACTION, _COLOR_COUNT_EXPONENT = 0.55, 1.5
_NEARLY_FULL_FRACTION = 0.9  # of `max_colors`; a palette this large has nothing left to gain from a correction

# Gradients tear into streaks above about this lambda, so they get a boost of up to the second number from the start.
# With less, most gradients need a second encode; with more, bytes go to ones that did not need them.
_MAX_GRADIENT_LAMBDA, _MAX_PREDICTED_BOOST = 8.0, 6.0
MAX_BOOST = 12.0  # from one trial

_MAX_4BIT_COLORS = 16  # Two pixels then share a byte, which takes up to 30% off a chart.
_UNLIMITED_MSE_SCALE = 1e9  # gives the smallest palette that reduction ever chooses, which has 16 entries
# A 4-bit palette is tried, at this lambda factor, where the predicted palette and the image are at most this large.
_4BIT_LAMBDA_FACTOR, _MAX_4BIT_TRIAL_COLORS, _MAX_4BIT_TRIAL_PIXELS = 1.2, 48, 1_000_000
# In 8-bit levels between channels. Lower values would take crossing lines for marks, and rule out most charts.
_MIN_SATURATED_RANGE, _MAX_HUE_ERROR = 100, 60

# Measuring a trial adds a third to the time, and each correction a whole encode. So the accepted scores span two
# points, and widen with each further trial.
MIN_ACCEPTED_SCORE, _MAX_ACCEPTED_SCORE = DEFAULT_TARGET_SCORE - 0.5, DEFAULT_TARGET_SCORE + 1.3
_MAX_TRIAL_COUNT, _SCORE_SLACK_PER_TRIAL = 3, 0.4
_CORRECTED_SCORE, _MAX_CORRECTION = DEFAULT_TARGET_SCORE + 0.3, 1.6


def is_icon(histogram: Histogram) -> bool:
    return bool(histogram.pixel_counts.sum() < _MAX_ICON_PIXELS)


def has_flat_regions(histogram: Histogram) -> bool:
    pixel_counts = histogram.pixel_counts
    return bool(pixel_counts[: histogram.flat_bin_count].sum() > _MIN_FLAT_FRACTION * pixel_counts.sum())


def _loses_saturated_color(histogram: Histogram, params: RemapParams) -> bool:
    """Return whether a saturated color, even of one pixel, takes an entry of another hue."""
    colors = histogram.colors[:, :3]
    errors = colors - unpack_rgba(params.palette[params.bin_entries])[:, :3]
    return bool(((np.ptp(colors, axis=1) > _MIN_SATURATED_RANGE) & (np.ptp(errors, axis=1) > _MAX_HUE_ERROR)).any())


class PaletteCandidate(NamedTuple):
    image: WeightedImage  # with the boost that the palette was generated for
    scale: float  # on the predicted palette MSE and lambda
    params: RemapParams
    mse_ratio: float  # the palette's MSE over the predicted MSE
    min_lambda: float  # a lower lambda would spend bytes on error that the palette's own error hides


class GraphicsPlanner:
    def __init__(self, image: WeightedImage, config: EncoderConfig, max_colors: int) -> None:
        histogram = image.histogram
        bin_weights = (1 + REPEAT_GAIN * histogram.repeat_fractions).astype(np.float32)
        self._image = WeightedImage(histogram, image.remap_input._replace(bin_weights=bin_weights))
        self.config, self._max_colors = config, max_colors
        self.search = select_search_params(config.preset, histogram, max_colors)
        self.limits = LocalLimits(image.remap_input)
        self.features = measure_content(histogram)
        self._weights = apply_graphics_weights(histogram).weights

    def can_reach_target(self, photo_palette_error: PaletteError) -> bool:
        """Estimate from a palette generated for a photo, whose error is about the same."""
        return photo_palette_error.mse <= MAX_MSE_RATIO * self.features.predict_palette_mse()

    def predict_candidate(self, *, reduce_palette: bool) -> PaletteCandidate:
        factor = min(self.features.predict_lambda() / _MAX_GRADIENT_LAMBDA, _MAX_PREDICTED_BOOST)
        boost = None if is_icon(self._image.histogram) else self.limits.predict_boost(factor)
        return self.build_candidate(self._image.apply_boost(boost), 1, mse_scale=1 if reduce_palette else 0)

    def build_candidate(
        self, image: WeightedImage, scale: float, *, mse_scale: float | None = None
    ) -> PaletteCandidate:
        """Multiply the predicted lambda by `scale`, and the predicted palette MSE by `mse_scale`, by default the same.

        The palette is reduced until it has that MSE, so not at all with an `mse_scale` of 0.
        """
        histogram, config, features = self._image.histogram, self.config, self.features
        mse_scale, non_flat = scale if mse_scale is None else mse_scale, slice(histogram.flat_bin_count, None)
        total_weight, target_mse = 1 + self._weights[non_flat].sum(), features.predict_palette_mse()
        # A boost must add entries, and not take them from the rest, so the allowed sum of errors stays the same.
        boosted_weights = (
            self._weights if image.histogram is histogram else apply_graphics_weights(image.histogram).weights
        )
        boosted_mse = mse_scale * target_mse * total_weight / (1 + boosted_weights[non_flat].sum())
        palette = select_palette(image.histogram, config, self._max_colors, boosted_mse, is_graphics=True)
        if mse_scale < _UNLIMITED_MSE_SCALE:
            palette = add_outlier_entries(histogram, palette, self._max_colors, config.fixed_colors)
        bin_entries, squared_errors = find_nearest_entries(histogram.colors, palette, GRAPHICS_SPACE)
        error = measure_palette_error(histogram, squared_errors)
        diffusion = select_diffusion(MAX_COLORS, error.banding_risk, config.preset)
        dither = config.dither * (_DITHER_FACTOR + (1 - _DITHER_FACTOR) * error.banding_risk if mse_scale else 1)
        full_palette_mse = error.mse * (len(palette) / self._max_colors) ** _COLOR_COUNT_EXPONENT
        min_lambda = _PALETTE_LAMBDA_FRACTION * diffusion.lambda_factor * features.repetition
        min_lambda *= compute_palette_lambda(histogram, full_palette_mse)
        rd_lambda = max(scale * features.predict_lambda(), min_lambda)
        params = RemapParams(image.remap_input, palette, bin_entries, rd_lambda, diffusion, dither)
        mse_ratio = float((squared_errors * self._weights).sum() / total_weight / target_mse)
        return PaletteCandidate(image, scale, params, mse_ratio, min_lambda)

    def build_4bit_params(self, image: WeightedImage, max_mse_ratio: float = MAX_MSE_RATIO) -> RemapParams | None:
        """Return None unless 16 entries hold the flat colors and stay within `max_mse_ratio`."""
        candidate = self.build_candidate(image, 1, mse_scale=_UNLIMITED_MSE_SCALE)
        is_usable = len(candidate.params.palette) <= _MAX_4BIT_COLORS and candidate.mse_ratio <= max_mse_ratio
        return candidate.params if is_usable and not _loses_saturated_color(image.histogram, candidate.params) else None

    def plan_by_prediction(self, candidate: PaletteCandidate) -> RemapPlan:
        """Check the predicted `candidate` against the target score and the local limits."""
        if not is_icon(candidate.image.histogram):
            return self._try_4bit_palette(candidate) or self.correct_candidate(candidate)[1]
        # Icons come by the thousand, so they get a single trial.
        return self.correct_candidate(candidate, max_trial_count=1)[1]

    def correct_candidate(
        self, candidate: PaletteCandidate, max_trial_count: int = _MAX_TRIAL_COUNT
    ) -> tuple[PaletteCandidate, RemapPlan]:
        """Correct the scale for the score, and boost the regions with artifacts, until a trial needs neither."""
        search = TRIAL_SEARCH if self.config.preset.search_graphics else self.search
        for trial_index in range(max_trial_count):
            image, scale, params, _, min_lambda = candidate
            trial = run_trial(params, search, self.config)
            boost = self.limits.measure_boost(trial.image, MAX_BOOST)
            can_improve = (
                params.rd_lambda > min_lambda or len(params.palette) < _NEARLY_FULL_FRACTION * self._max_colors
            )
            is_too_low = can_improve and trial.score < MIN_ACCEPTED_SCORE - _SCORE_SLACK_PER_TRIAL * trial_index
            if is_too_low or (trial.score > _MAX_ACCEPTED_SCORE and trial_index == 0):
                scale *= get_correction(trial.score, _CORRECTED_SCORE, _MAX_CORRECTION)
            elif boost is None:
                return candidate, trial.plan
            candidate = self.build_candidate(image.apply_boost(boost), scale)
        return candidate, RemapPlan(candidate.params, search)

    def _try_4bit_palette(self, candidate: PaletteCandidate) -> RemapPlan | None:
        is_nearly_4bit = _MAX_4BIT_COLORS < len(candidate.params.palette) <= _MAX_4BIT_TRIAL_COLORS
        if not is_nearly_4bit or candidate.params.input.pixels.size > _MAX_4BIT_TRIAL_PIXELS:
            return None
        if (params := self.build_4bit_params(candidate.image)) is None:
            return None
        trial = run_trial(params._replace(rd_lambda=_4BIT_LAMBDA_FACTOR * params.rd_lambda), self.search, self.config)
        is_accepted = trial.score >= MIN_ACCEPTED_SCORE and self.limits.measure_boost(trial.image, MAX_BOOST) is None
        return trial.plan if is_accepted else None
