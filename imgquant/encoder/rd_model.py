"""The default lambda of the cost `J = D + lambda * R`: the squared error that is accepted to save one bit.

It is the larger of two values. One follows the palette's own error, and decides for photos. The other is predicted to
reach DEFAULT_TARGET_SCORE, and decides for graphics, most animations and user palettes.
"""

import math
from typing import NamedTuple

from imgquant.mapping.distortion import (
    GRADIENT_DIFFUSION,
    LARGE_PALETTE_DIFFUSION,
    SMALL_PALETTE_DIFFUSION,
    VERTICAL_DIFFUSION,
    DiffusionParams,
)
from imgquant.palette.histogram import Histogram
from imgquant.runtime.arrays import Float64Array

from .presets import Preset

DEFAULT_TARGET_SCORE = 92.0
MIN_LAMBDA = 1e-3  # at a lambda scale of 0, where the rate only breaks ties
REFERENCE_PIXEL_COUNT = 400_000

# Fitted so that photos score about a point above pngquant at 256 colors.
# Doubling the coefficient takes about 20% off a photo's bytes and 3 points off its score.
_PALETTE_LAMBDA_COEFFICIENT, _PALETTE_MSE_EXPONENT, _PALETTE_MSE_OFFSET = 0.92, 0.8, 0.5
# A small image needs less error for the same score. A large one can take a little more; at twice this exponent,
# many photos of 3 MP fall under pngquant.
_SMALL_SIZE_EXPONENT, _LARGE_SIZE_EXPONENT = 0.2, 0.11
_PALETTE_ALPHA_FACTOR = 0.73  # An image with transparency has to look right on any background.
# The banding risk grows with MSE times smoothness cubed: negligible up to this value, and maximal from four times it.
_BANDING_THRESHOLD = 30
# On the right, below and low-pass luma diffusion. Matches run along rows, so in a photo's sky their errors line up as
# horizontal streaks unless more error moves along the row. It costs 2% of the bytes.
_PHOTO_LUMA_SHIFTS = 0.11, -0.06, -0.03

# The score model: log(lambda) at DEFAULT_TARGET_SCORE is linear in `ContentFeatures.get_model_terms`.
# benchmarks/fit_rd_model.py prints these coefficients.
SCORE_MODEL_COEFFICIENTS = (1.921, 0.012, -0.799, 0.001, 0.936, -0.346)
# The palette MSE over lambda, and its exponents of size, smoothness and repetition. It splits the distortion between
# the palette and the remapping for the smallest file; half or twice the ratio changes the bytes by about 1%.
_PALETTE_MSE_RATIO, _ALPHA_PALETTE_MSE_FACTOR, _PALETTE_MSE_EXPONENTS = 0.65, 1.59, (-0.2, -1.65, -1.8)
# 100 - score grows with this power of the distortion.
_SCORE_DROP_EXPONENT = 0.32
_MIN_CORRECTION = 0.2
# The score forgives much error in a small part of a flat image, but that part is what people look at.
_MIN_NON_FLAT_FRACTION = 0.05
REPEAT_GAIN = 3  # on the remapping weight of colors that form lines and patches in graphics: 2% of the bytes


class ContentFeatures(NamedTuple):
    """What the score model knows about an image. All but `size` and `has_alpha` describe its non-flat pixels."""

    size: float  # the pixel count over REFERENCE_PIXEL_COUNT
    non_flat_fraction: float
    smoothness: float  # the mean importance
    repetition: float  # the mean weight that REPEAT_GAIN gives, from 1 to 1 + REPEAT_GAIN
    has_alpha: bool

    def get_model_terms(self) -> tuple[float, ...]:
        return 1, *(math.log(feature) for feature in self[:4]), self.has_alpha

    def predict_lambda(self) -> float:
        """Return the lambda at which graphics with a palette of `predict_palette_mse` reach the target score."""
        log_lambda = math.sumprod(SCORE_MODEL_COEFFICIENTS, self.get_model_terms())
        return math.exp(round(log_lambda, 6))  # Rounding hides the last digits of the C library's logarithm.

    def predict_distortion_threshold(self) -> float:
        """Return that lambda as a distortion, for an encoder that weights pixels by importance alone."""
        return self.predict_lambda() / self.repetition / math.sqrt(self.smoothness)

    def predict_palette_mse(self) -> float:
        """Return the palette MSE that goes with the predicted lambda."""
        ratio = _PALETTE_MSE_RATIO * (_ALPHA_PALETTE_MSE_FACTOR if self.has_alpha else 1)
        for feature, exponent in zip(
            (self.size, self.smoothness, self.repetition), _PALETTE_MSE_EXPONENTS, strict=True
        ):
            ratio *= math.pow(feature, exponent)
        return ratio * self.predict_lambda()


def measure_content(histogram: Histogram) -> ContentFeatures:
    pixel_count, non_flat = float(histogram.pixel_counts.sum()), slice(histogram.flat_bin_count, None)
    # Adding 1 avoids dividing by zero for an image that is entirely flat.
    non_flat_count, weight = (
        1 + float(histogram.pixel_counts[non_flat].sum()),
        1 + float(histogram.weights[non_flat].sum()),
    )
    return ContentFeatures(
        size=pixel_count / REFERENCE_PIXEL_COUNT,
        non_flat_fraction=max(non_flat_count / pixel_count, _MIN_NON_FLAT_FRACTION),
        smoothness=weight / non_flat_count,
        repetition=1 + REPEAT_GAIN * float((histogram.weights * histogram.repeat_fractions)[non_flat].sum()) / weight,
        has_alpha=histogram.channel_count == 4,
    )


class PaletteError(NamedTuple):
    """The error of a palette on the non-flat pixels of an image."""

    mse: float  # weighted by importance
    smoothness: float  # the mean importance where that error lies, from 0 to about 1

    @property
    def banding_risk(self) -> float:
        """From 0 to 1."""
        return min(1, math.log2(max(1, self.mse * self.smoothness**3 / _BANDING_THRESHOLD)) / 2)


def measure_palette_error(histogram: Histogram, squared_errors: Float64Array) -> PaletteError:
    """`squared_errors` (n,) holds each bin's squared distance to its nearest entry."""
    non_flat = slice(histogram.flat_bin_count, None)
    weights = histogram.weights[non_flat]
    weighted_errors = squared_errors[non_flat] * weights
    if not weighted_errors.any():
        return PaletteError(0, 0)
    return PaletteError(
        float(weighted_errors.sum() / weights.sum()),
        float((weighted_errors * weights / histogram.pixel_counts[non_flat]).sum() / weighted_errors.sum()),
    )


def select_diffusion(
    color_count: int, banding_risk: float, preset: Preset, *, is_photo: bool = False
) -> DiffusionParams:
    if color_count <= 16:
        return SMALL_PALETTE_DIFFUSION
    if not preset.search_params.candidate_count:
        return VERTICAL_DIFFUSION
    diffusion = LARGE_PALETTE_DIFFUSION.interpolate(GRADIENT_DIFFUSION, banding_risk)
    if not is_photo:
        return diffusion
    right, below, low_pass = (
        (luma + shift, chroma) for (luma, chroma), shift in zip(diffusion[:3], _PHOTO_LUMA_SHIFTS, strict=True)
    )
    return diffusion._replace(right=right, below=below, low_pass=low_pass)


def compute_palette_lambda(histogram: Histogram, palette_mse: float) -> float:
    """Return the lambda whose error is about hidden by that of the palette."""
    size = float(histogram.pixel_counts.sum() / REFERENCE_PIXEL_COUNT)
    rd_lambda = _PALETTE_LAMBDA_COEFFICIENT * (palette_mse + _PALETTE_MSE_OFFSET) ** _PALETTE_MSE_EXPONENT
    rd_lambda *= size ** (_SMALL_SIZE_EXPONENT if size < 1 else _LARGE_SIZE_EXPONENT)
    return float(rd_lambda * (_PALETTE_ALPHA_FACTOR if histogram.channel_count == 4 else 1))


def get_correction(score: float, target_score: float, max_correction: float, damping: float = 1) -> float:
    """Return the factor on the distortion that is predicted to move a trial's `score` to `target_score`.

    It is bounded, since the score of a flat image can drop abruptly just beyond what was tried.
    """
    ratio = (100 - target_score) / max(100 - score, 4)
    return min(max(math.pow(ratio, damping / _SCORE_DROP_EXPONENT), _MIN_CORRECTION), max_correction)
