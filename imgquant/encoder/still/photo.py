"""Palette and lambda for photos, and for any image whose palette cannot reach the target score."""

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.palette import select_palette
from imgquant.encoder.presets import select_search_params
from imgquant.encoder.rd_model import (
    PaletteError,
    compute_palette_lambda,
    measure_content,
    measure_palette_error,
    select_diffusion,
)
from imgquant.encoder.remap import remap_image
from imgquant.encoder.trial import RemapPlan
from imgquant.image.color.spaces import PALETTE_SPACE
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_channels
from imgquant.mapping.distortion import RemapParams
from imgquant.palette.generation import SMALL_PALETTE_SIZE, find_nearest_entries
from imgquant.palette.histogram import Histogram
from imgquant.palette.outliers import add_outlier_entries
from imgquant.runtime.arrays import UInt32Array

from .graphics import has_flat_regions
from .local_limits import LocalLimits, WeightedImage

_PALETTE_MSE_WEIGHT = 0.37  # of a palette's MSE against lambda, in their effect on the score
# A photo inside a screenshot has a whole palette to itself, and falls 2 points under pngquant at a photo's lambda.
_SCREENSHOT_LAMBDA_FACTOR = 0.8
# The palette is full, so a boost cannot add entries. A higher one doubles the bytes of a region for little gain.
_MAX_BOOST = 4.0


def plan_photo(image: WeightedImage, config: EncoderConfig, max_colors: int) -> tuple[RemapPlan, PaletteError]:
    histogram, preset = image.histogram, config.preset
    palette = _select_photo_palette(histogram, config, max_colors)
    bin_entries, squared_errors = find_nearest_entries(histogram.colors, palette, PALETTE_SPACE)
    error, features = measure_palette_error(histogram, squared_errors), measure_content(histogram)
    diffusion = select_diffusion(len(palette), error.banding_risk, preset, is_photo=True)
    # A wider search gains quality in photos, and hardly any in flat regions.
    factor = 1 + (preset.lambda_factor - 1) * features.non_flat_fraction
    factor *= _SCREENSHOT_LAMBDA_FACTOR if has_flat_regions(histogram) and not features.has_alpha else 1
    rd_lambda = max(
        factor * diffusion.lambda_factor * compute_palette_lambda(histogram, error.mse),
        features.predict_distortion_threshold() - _PALETTE_MSE_WEIGHT * error.mse,
    )
    params = RemapParams(image.remap_input, palette, bin_entries, rd_lambda, diffusion, config.dither)
    return RemapPlan(params, select_search_params(preset, histogram, max_colors)), error


def limit_photo_artifacts(plan: RemapPlan, image: WeightedImage, config: EncoderConfig, max_colors: int) -> RemapPlan:
    """Remap once, and return `plan` with its result, or a plan that is boosted where the result exceeds the limits."""
    params, search, _ = plan
    indices = remap_image(params, search, config).indices
    output = IndexedImage(view_channels(params.palette), indices)
    if (boost := LocalLimits(image.remap_input).measure_boost(output, _MAX_BOOST)) is None:
        return plan._replace(indices=indices)
    image = image.apply_boost(boost)
    palette = _select_photo_palette(image.histogram, config, max_colors)
    bin_entries, _ = find_nearest_entries(image.histogram.colors, palette, PALETTE_SPACE)
    return RemapPlan(params._replace(input=image.remap_input, palette=palette, bin_entries=bin_entries), search)


def _select_photo_palette(histogram: Histogram, config: EncoderConfig, max_colors: int) -> UInt32Array:
    palette = select_palette(histogram, config, max_colors)
    # Opaque pixels need opaque entries, which k-means neglects where most pixels are semi-transparent. And next to a
    # flat region, an outlier is a deliberate mark. In an opaque photo, it is seldom missed.
    has_visible_outliers = histogram.channel_count == 4 or histogram.flat_bin_count
    if has_visible_outliers and config.user_palette is None and max_colors > SMALL_PALETTE_SIZE:
        return add_outlier_entries(histogram, palette, max_colors, config.fixed_colors)
    return palette
