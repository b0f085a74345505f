"""Quantization of one still image, from pixels to a palette and indices, at any palette size and lambda scale."""

import math
from typing import NamedTuple

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.dithering import MAX_FLAT_DISTANCE, dither_classically, needs_classic_dither
from imgquant.encoder.palette import (
    apply_transparent_color,
    select_exact_palette,
    select_palette,
    set_transparent_color,
)
from imgquant.encoder.presets import TRIAL_SEARCH
from imgquant.encoder.rd_model import (
    MIN_LAMBDA,
)
from imgquant.encoder.remap import remap_image
from imgquant.encoder.trial import RemapPlan
from imgquant.image.color.spaces import PALETTE_SPACE, pack_rgba, unpack_rgba
from imgquant.image.indexed import IndexedImage, permute_indices
from imgquant.image.packed import is_in, view_channels
from imgquant.mapping.distortion import RemapInput, RemapParams
from imgquant.mapping.palette_refinement import refine_palette
from imgquant.palette.generation import SMALL_PALETTE_SIZE, find_nearest_entries, get_required_colors, remap_nearest
from imgquant.palette.histogram import (
    Histogram,
    build_histogram,
    find_unique_colors,
    find_used_entries,
    look_up_indices,
)
from imgquant.palette.importance import analyze_tiles, get_uniform_analysis
from imgquant.runtime.arrays import UInt8Array, UInt32Array

from .graphics import MAX_MSE_RATIO, GraphicsPlanner, has_flat_regions, is_icon
from .local_limits import WeightedImage
from .photo import limit_photo_artifacts, plan_photo
lazy from .graphics_search import plan_by_search

# Above a lambda scale of 1, lines and patches in graphics keep the default's lambda, up to this scale. The score hardly
# notices an erased grid line. A higher limit would leave rate control no way to reach a small size.
_MAX_LINE_PROTECTION = 64.0
# A bin forms lines if this fraction of its pixels repeat a neighbor. Shorter runs are mostly anti-aliasing.
_MIN_LINE_REPEAT_FRACTION, _MIN_LINE_PIXELS = 0.7, 20


class _ImageAnalysis(NamedTuple):
    flat_colors: UInt32Array
    image: WeightedImage


class Quantizer:
    """Caches the latest analysis and plan, so that rate control pays for them once for each palette size."""

    def __init__(self, pixels: UInt32Array, config: EncoderConfig) -> None:
        self.pixels, self.config = pixels, config
        self._cached_analysis: tuple[int, _ImageAnalysis] | None = None  # with its max_colors
        self._cached_plans: dict[tuple[int, bool], RemapPlan] = {}  # by max_colors and reduce_palette

    @property
    def min_colors(self) -> int:
        return get_required_colors(self.get_histogram(self.config.max_colors), self.config.fixed_colors)[1]

    def get_histogram(self, max_colors: int) -> Histogram:
        return self.get_weighted_image(max_colors).histogram

    def get_weighted_image(self, max_colors: int) -> WeightedImage:
        return self._get_analysis(max_colors).image

    def index_exactly(self, max_colors: int) -> IndexedImage | None:
        """Return None if the image has more than `max_colors` colors, or one that the user's palette lacks."""
        if (unique := find_unique_colors(self.pixels, max_colors)) is None:
            return None
        colors, color_indices = unique
        if (palette := select_exact_palette(colors, self.config, max_colors)) is None:
            return None
        entries = (colors[:, np.newaxis] == set_transparent_color(palette, 0)).argmax(axis=1)
        return self._build_image(palette, look_up_indices(color_indices, entries.astype(np.uint8)))

    def quantize(self, max_colors: int, lambda_scale: float) -> IndexedImage:
        config, (histogram, remap_input) = self.config, self.get_weighted_image(max_colors)
        if config.nearest_only:
            palette = select_palette(histogram, config, max_colors)
            return self._build_image(palette, remap_nearest(self.pixels, palette))
        if needs_classic_dither(histogram, config, lambda_scale):
            palette = select_palette(histogram, config, max_colors)
            return self._build_image(palette, dither_classically(remap_input, histogram, palette, config))
        params, search, indices = self._get_plan(max_colors, reduce_palette=lambda_scale >= 1)
        if indices is not None and lambda_scale == 1:
            return self._build_image(params.palette, indices.copy())
        params = self._refine_palette(_scale_lambda(params, histogram, lambda_scale), histogram)
        return self._build_image(params.palette, remap_image(params, search, config).indices)

    def measure_line_error(self, max_colors: int) -> float:
        """Return the largest distance from a color that forms lines to the default palette of this size."""
        histogram = self.get_histogram(max_colors)
        is_line = (histogram.repeat_fractions > _MIN_LINE_REPEAT_FRACTION) & (
            histogram.pixel_counts >= _MIN_LINE_PIXELS
        )
        if not (is_line.any() and has_flat_regions(histogram)):
            return 0
        palette = self._get_plan(max_colors, reduce_palette=True).params.palette
        return math.sqrt(find_nearest_entries(histogram.colors[is_line], palette, PALETTE_SPACE)[1].max())

    def _get_plan(self, max_colors: int, *, reduce_palette: bool) -> RemapPlan:
        analysis, key = self._get_analysis(max_colors), (max_colors, reduce_palette)
        if key not in self._cached_plans:
            self._cached_plans[key] = self._build_plan(analysis.image, max_colors, reduce_palette=reduce_palette)
        return self._cached_plans[key]

    def _build_plan(self, image: WeightedImage, max_colors: int, *, reduce_palette: bool) -> RemapPlan:
        """Plan for graphics if a palette can come near the target score, and otherwise for a photo.

        The likelier kind is tried first, so that most images need only one palette.
        """
        config, histogram = self.config, image.histogram
        if config.user_palette is not None:
            return plan_photo(image, config, max_colors)[0]
        planner = GraphicsPlanner(image, config, max_colors)
        # A small palette seldom suffices for graphics, and its precise k-means is slow to run twice.
        if max_colors > SMALL_PALETTE_SIZE and (is_icon(histogram) or has_flat_regions(histogram)):
            if plan := self._plan_graphics(planner, reduce_palette):
                return plan
            plan, _ = plan_photo(image, config, max_colors)
            is_checked = reduce_palette and config.preset.measure_trials and not is_icon(histogram)
            return limit_photo_artifacts(plan, image, config, max_colors) if is_checked else plan
        plan, palette_error = plan_photo(image, config, max_colors)
        if planner.can_reach_target(palette_error):
            return self._plan_graphics(planner, reduce_palette) or plan
        return plan

    def _plan_graphics(self, planner: GraphicsPlanner, reduce_palette: bool) -> RemapPlan | None:
        candidate, preset = planner.predict_candidate(reduce_palette=reduce_palette), self.config.preset
        if candidate.mse_ratio > MAX_MSE_RATIO:
            return None
        if not (reduce_palette and preset.measure_trials):
            return RemapPlan(candidate.params, planner.search)
        return plan_by_search(planner, candidate) if preset.search_graphics else planner.plan_by_prediction(candidate)

    def _refine_palette(self, params: RemapParams, histogram: Histogram) -> RemapParams:
        config = self.config
        if not config.preset.refine_palette or config.user_palette is not None or params.input.is_graphics:
            return params
        if histogram.channel_count == 4:  # With transparency, refinement costs more quality than it saves bytes.
            return params
        flat_colors = pack_rgba(histogram.colors[: histogram.flat_bin_count])
        fixed_colors = np.concatenate([flat_colors, config.fixed_colors, np.zeros(1, np.uint32)])
        residual_sums = remap_image(params, TRIAL_SEARCH, config, collect_residuals=True).residual_sums
        palette = refine_palette(params, residual_sums, fixed_colors)
        bin_entries, _ = find_nearest_entries(histogram.colors, palette, PALETTE_SPACE)
        return params._replace(palette=palette, bin_entries=bin_entries)

    def _get_analysis(self, max_colors: int) -> _ImageAnalysis:
        """The flat colors depend on `max_colors`, and rate control must get the same result as an explicit `-k`."""
        config, cached = self.config, self._cached_analysis
        if cached and (cached[0] == max_colors or config.nearest_only):
            return cached[1]
        importance_map, flat_colors = (
            get_uniform_analysis(self.pixels) if config.nearest_only else analyze_tiles(self.pixels, max_colors)
        )
        if not config.nearest_only:
            flat_colors = self._select_locked_colors(flat_colors)
        if cached and np.array_equal(flat_colors, cached[1].flat_colors):
            analysis = cached[1]
        else:
            # Free the previous bin indices before allocating new ones.
            cached = self._cached_analysis = None
            self._cached_plans.clear()
            bin_count = config.preset.nearest_only_bin_count if config.nearest_only else config.preset.bin_count
            histogram, bin_indices = build_histogram(self.pixels, importance_map, flat_colors, bin_count)
            remap_input = RemapInput(
                pixels=self.pixels,
                importance_map=importance_map,
                bin_indices=bin_indices,
                bin_pixel_counts=histogram.pixel_counts,
                flat_bin_count=histogram.flat_bin_count,
                has_alpha=histogram.channel_count == 4,
            )
            analysis = _ImageAnalysis(flat_colors, WeightedImage(histogram, remap_input))
        self._cached_analysis = max_colors, analysis
        return analysis

    def _select_locked_colors(self, flat_colors: UInt32Array) -> UInt32Array:
        """Return the colors whose pixels take their nearest entry without dithering: flat colors and fixed colors."""
        config = self.config
        if config.user_palette is not None and len(flat_colors) and config.dither:
            _, squared_distances = find_nearest_entries(unpack_rgba(flat_colors), config.user_palette, PALETTE_SPACE)
            flat_colors = flat_colors[squared_distances <= MAX_FLAT_DISTANCE**2]
        present = [color for color in config.fixed_colors if color not in flat_colors and (self.pixels == color).any()]
        return np.append(flat_colors, np.array(present, np.uint32))

    def _build_image(self, palette: UInt32Array, indices: UInt8Array) -> IndexedImage:
        """Drop unused entries and sort the rest, rewriting `indices` in place. A user palette stays as it is."""
        if self.config.user_palette is not None:
            return IndexedImage(view_channels(palette), indices)
        used = np.flatnonzero(is_in(palette, self.config.fixed_colors) | find_used_entries(indices, len(palette)))
        order = used[np.argsort(palette[used], kind="stable")]
        # Each PNG row starts with the filter byte 0. If a plain left margin has index 0, runs continue across rows.
        margin_counts = np.bincount(indices[:, 0])
        if 2 * margin_counts.max() > len(indices):
            order = np.append(margin_counts.argmax(), order[order != margin_counts.argmax()])
        if order.tolist() != list(range(len(palette))):
            new_indices = np.zeros(len(palette), np.uint8)
            new_indices[order] = np.arange(len(order))
            permute_indices(indices, new_indices)
        image = IndexedImage(view_channels(palette[order]), indices)
        return apply_transparent_color(image, self.config.transparent_color)


def _scale_lambda(params: RemapParams, histogram: Histogram, lambda_scale: float) -> RemapParams:
    params = params._replace(rd_lambda=max(MIN_LAMBDA, lambda_scale * params.rd_lambda))
    if lambda_scale <= 1 or not params.input.is_graphics:
        return params
    line_fractions = np.square(np.square(np.minimum(histogram.repeat_fractions / _MIN_LINE_REPEAT_FRACTION, 1)))
    factors = 1 + (min(lambda_scale, _MAX_LINE_PROTECTION) - 1) * line_fractions
    return params._replace(
        input=params.input._replace(bin_weights=(params.input.bin_weights * factors).astype(np.float32))
    )
