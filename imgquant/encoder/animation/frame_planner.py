"""The palette and lambda of each frame of an animation."""

import math
from typing import NamedTuple

import numpy as np

from imgquant.clustering.search import KMeansLimits
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.dithering import dither_classically, needs_classic_dither
from imgquant.encoder.palette import select_palette
from imgquant.encoder.presets import PRESETS, TRIAL_SEARCH
from imgquant.encoder.rd_model import (
    DEFAULT_TARGET_SCORE,
    MIN_LAMBDA,
    compute_palette_lambda,
    get_correction,
    measure_content,
    measure_palette_error,
    select_diffusion,
)
from imgquant.encoder.remap import remap_bands
from imgquant.image.color.spaces import PALETTE_SPACE, unpack_rgba
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_channels
from imgquant.mapping.distortion import LARGE_PALETTE_DIFFUSION, RemapParams
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.palette.generation import find_nearest_entries, remap_nearest
from imgquant.palette.histogram import Histogram, merge_histograms
from imgquant.palette.outliers import MAX_COLOR_ERROR, add_outlier_entries, compute_color_errors
from imgquant.parameters import MAX_COLORS
from imgquant.preprocess.lookahead import MAX_TEMPORAL_WEIGHT
from imgquant.runtime.arrays import Float64Array, Int64Array, UInt8Array, UInt32Array
from imgquant.runtime.parallel import parallel_map

from .analysis import SequenceAnalysis
from .frame_analysis import FrameAnalysis

# Of the distortion predicted for a still, since retained errors add to new ones; and a cap, past which it is a guess.
_THRESHOLD_FRACTION, _MAX_THRESHOLD = 0.6, 60.0
_PALETTE_DISTORTION_FRACTION = 0.55  # of the distortion threshold, which may be spent on a smaller palette
# A trial codes every pixel at once, and mostly scores a little under the animation. Repeated trials need less margin.
_SINGLE_TRIAL_TARGET, _REPEATED_TRIAL_TARGET = DEFAULT_TARGET_SCORE - 0.1, DEFAULT_TARGET_SCORE - 0.5
# A trial frame only stands for the animation, so its correction is damped.
_CORRECTION_DAMPING, _MAX_CORRECTION = 0.75, 1.7
# A damped correction leaves half of a larger shortfall, so one more trial follows, at the cost of two frames' time.
_MAX_UNCHECKED_SHORTFALL = 1.5
_MAX_REGENERATING_CORRECTION = 0.7  # After a stronger correction, the reduced palette is too small.
# On a still's lambda for its palette's error. Video then scores a little above gifski, and stickers like pngquant.
_PALETTE_LAMBDA_FACTOR, _ALPHA_LAMBDA_FACTOR = 1.55, 0.8
_FLAT_LAMBDA_GAIN = 0.25  # for frames that are entirely flat, and so stay exact
_NOISE_LAMBDA_FACTOR = 7.5  # for GIF, on the MSE of the source's noise; twice this costs noisy video 3 points
_BITS_PER_ENTRY = 24
_MIN_LOCAL_PALETTE_GAIN = 64 * _BITS_PER_ENTRY  # bits that a frame must be able to gain before k-means is run for it
# An outlier bin of fewer pixels than this calls for a local palette only if its squared error exceeds the second number
# for each entry, which is a distance of 80 for a full palette. Without that, video with a static background grows 5%.
_MIN_OUTLIER_PIXELS, _OUTLIER_ERROR_PER_ENTRY = 16, 25
# A frame that changes fewer pixels gets a lower lambda. Its header outweighs its indices, so keeping a pixel of
# another hue would save next to nothing.
_SMALL_CHANGE_PIXELS = 64


def append_transparent_entry(palette: UInt32Array) -> UInt32Array:
    """Add the entry by which a frame leaves a pixel unchanged, unless `palette` has it or is full."""
    return palette if 0 in palette or len(palette) == MAX_COLORS else np.append(palette, np.uint32(0))


def build_nearest_params(frame: FrameAnalysis, palette: UInt32Array) -> RemapParams:
    """Lock each pixel to its nearest entry. The search then chooses only between that and the transparent index."""
    remap_input = frame.remap_input
    transparent_index = _find_transparent_index(palette) if frame.layout.blend_over else None
    changed = remap_input.bin_indices != 0
    bin_indices = np.zeros_like(remap_input.bin_indices)
    if changed.any():
        bin_indices[changed] = remap_nearest(remap_input.pixels[changed], palette) + np.uint16(1)
    bin_entries = np.append(transparent_index or 0, np.arange(len(palette))).astype(np.uint8)
    remap_input = remap_input._replace(
        bin_indices=bin_indices, bin_pixel_counts=np.zeros(len(bin_entries)), flat_bin_count=len(bin_entries)
    )
    return RemapParams(remap_input, palette, bin_entries, 1, LARGE_PALETTE_DIFFUSION, 0, None, transparent_index)


class FramePlanner(NamedTuple):
    """`calibrate_planner` builds it."""

    config: EncoderConfig
    max_colors: int
    allow_local_palettes: bool
    reduce_palette: bool  # a palette gets only the entries that the target score needs
    mean_histogram: Histogram  # of the trial frames, with the weights that a still would have
    noise_mse: float
    distortion_threshold: float  # predicted to reach the target score
    uses_classic_dither: bool
    global_palette: UInt32Array = np.empty(0, np.uint32)

    @property
    def target_mse(self) -> float:
        return _PALETTE_DISTORTION_FRACTION * self.distortion_threshold if self.reduce_palette else 0

    def plan_frame(self, frame: FrameAnalysis, lambda_scale: float) -> RemapParams:
        if self.config.nearest_only:
            return build_nearest_params(frame, self.global_palette)
        if self.uses_classic_dither and (self.config.is_dither_ordered or lambda_scale <= 1):
            return build_nearest_params(self._dither_frame(frame), self.global_palette)
        histogram = frame.histogram.select_bins(np.arange(len(frame.histogram.pixel_counts)) > 0)
        palette, bin_entries, squared_errors = self._select_frame_palette(frame, histogram)
        # The stronger dithering that a still gets against banding would cost 40% here, for one point.
        diffusion = select_diffusion(len(palette) - 1, 0, self.config.preset)
        lambda_scale *= min(1, float(histogram.pixel_counts.sum()) / _SMALL_CHANGE_PIXELS)
        rd_lambda = max(
            MIN_LAMBDA, lambda_scale * diffusion.lambda_factor * self._get_lambda(histogram, squared_errors)
        )
        transparent_index = _find_transparent_index(palette)
        bin_entries = np.append(np.uint8(transparent_index or 0), bin_entries)
        params = RemapParams(frame.remap_input, palette, bin_entries, rd_lambda, diffusion, self.config.dither)
        if transparent_index is None or not frame.layout.blend_over:
            return params
        return params._replace(diffusion=diffusion.scale_for_inter_frame(), transparent_index=transparent_index)

    def generate_palette(self, histogram: Histogram, kmeans_limits: KMeansLimits) -> UInt32Array:
        """Put the transparent entry first and then the most used, so that small GIF frames need only short codes."""
        config = self.config
        # The transparent entry counts toward `max_colors` only if `histogram` has a transparent bin.
        max_colors = self.max_colors if histogram.colors[:, 3].min() == 0 else min(self.max_colors, MAX_COLORS - 1)
        palette = select_palette(histogram, config, max_colors, self.target_mse, kmeans_limits)
        if config.user_palette is not None:
            return append_transparent_entry(palette)
        if not config.nearest_only:
            palette = add_outlier_entries(histogram, palette, max_colors, config.fixed_colors)
        pixel_counts = np.bincount(_find_nearest(histogram, palette)[0], histogram.pixel_counts, len(palette))
        palette = palette[np.argsort(-pixel_counts, kind="stable")]
        return np.append(np.uint32(0), palette[palette != 0])

    def get_masked_lambda(self, palette_mse: float) -> float:
        """Return the lambda whose error is hidden by that of a full palette, or by the source's own noise."""
        pixel_counts = self.mean_histogram.pixel_counts
        flat_fraction = float(pixel_counts[: self.mean_histogram.flat_bin_count].sum() / pixel_counts.sum())
        full_palette_mse = max(0, palette_mse - 1.5 * self.target_mse)
        factor = _PALETTE_LAMBDA_FACTOR * (1 + _FLAT_LAMBDA_GAIN * flat_fraction)
        factor *= _ALPHA_LAMBDA_FACTOR if self.mean_histogram.channel_count == 4 else 1
        palette_lambda = factor * compute_palette_lambda(self.mean_histogram, full_palette_mse)
        # A wider search gains about half as much as for a still.
        return math.sqrt(self.config.preset.lambda_factor) * max(palette_lambda, _NOISE_LAMBDA_FACTOR * self.noise_mse)

    def score_trial_frame(self, frame: FrameAnalysis) -> float:
        params, pixels = self.plan_frame(frame, 1)._replace(transparent_index=None), frame.remap_input.pixels
        indices = remap_bands(params, self.config.format, TRIAL_SEARCH, [slice(0, len(pixels))]).indices
        return compute_ssimulacra2(pixels, IndexedImage(view_channels(params.palette), indices))

    def _dither_frame(self, frame: FrameAnalysis) -> FrameAnalysis:
        """Replace the changed pixels by their dithered entries."""
        palette, remap_input, histogram = self.global_palette, frame.remap_input, frame.histogram
        if 0 not in palette:  # Bin 0 must be locked to some entry, so that unchanged pixels diffuse no error.
            histogram = histogram._replace(colors=np.vstack([unpack_rgba(palette[:1]), histogram.colors[1:]]))
        origin = frame.layout.rect[0].start, frame.layout.rect[1].start
        indices = dither_classically(remap_input, histogram, palette, self.config, origin)
        pixels = np.where(remap_input.bin_indices == 0, remap_input.pixels, palette[indices])
        return frame._replace(remap_input=remap_input._replace(pixels=pixels))

    def _get_lambda(self, histogram: Histogram, squared_errors: Float64Array) -> float:
        masked_lambda = self.get_masked_lambda(measure_palette_error(histogram, squared_errors).mse)
        return max(masked_lambda, MAX_TEMPORAL_WEIGHT * self.distortion_threshold)

    def _select_frame_palette(
        self, frame: FrameAnalysis, histogram: Histogram
    ) -> tuple[UInt32Array, UInt8Array, Float64Array]:
        """Return the global or a local palette, with the nearest entry and the squared error of each bin.

        A local palette wins if it pays for its own bytes, removes an outlier, or makes a flat color exact. An inexact
        flat color would change with the palette wherever something moved across it.
        """
        entries, errors = _find_nearest(histogram, self.global_palette)
        if not self.allow_local_palettes:
            return self.global_palette, entries, errors
        outliers = _select_outliers(histogram, self.global_palette[entries], errors)
        flat_sse = _get_flat_sse(histogram, errors)
        if len(outliers) or flat_sse > 0 or self._may_repay_local_palette(histogram, errors):
            kmeans_limits = PRESETS[self.config.preset.frame_effort].kmeans_limits
            palette = self.generate_palette(frame.get_changed_histogram(), kmeans_limits)
            local_entries, local_errors = _find_nearest(histogram, palette)
            saved_bits = ((errors - local_errors) * histogram.weights).sum() / self._get_lambda(histogram, local_errors)
            if (
                saved_bits > _BITS_PER_ENTRY * len(palette)
                or flat_sse > _get_flat_sse(histogram, local_errors)
                or errors[outliers].max(initial=0) > local_errors[outliers].max(initial=0)
            ):
                return palette, local_entries, local_errors
        return self.global_palette, entries, errors

    def _may_repay_local_palette(self, histogram: Histogram, squared_errors: Float64Array) -> bool:
        if measure_palette_error(histogram, squared_errors).mse <= 2 * self.target_mse:
            return False
        max_saved_bits = (squared_errors * histogram.weights).sum() / self._get_lambda(histogram, squared_errors)
        return bool(max_saved_bits > _MIN_LOCAL_PALETTE_GAIN)


def calibrate_planner(
    sequence: SequenceAnalysis, config: EncoderConfig, max_colors: int, *, reduce_palette: bool
) -> FramePlanner:
    """Predict the distortion threshold, generate the global palette, and correct both by trial encodes."""
    preset, trial_frames = config.preset, sequence.trial_frames
    histogram = _average_histograms(trial_frames)
    has_non_flat_pixels = histogram.pixel_counts[histogram.flat_bin_count :].any()
    threshold = measure_content(histogram).predict_distortion_threshold() if has_non_flat_pixels else 0
    planner = FramePlanner(
        config=config,
        max_colors=max_colors,
        allow_local_palettes=not sequence.needs_global_palette,
        reduce_palette=reduce_palette and not (config.nearest_only or config.is_dither_ordered),
        mean_histogram=histogram,
        uses_classic_dither=needs_classic_dither(sequence.histogram, config, 1),
        noise_mse=float(np.mean([frame.noise_mse for frame in trial_frames])) if config.format == "gif" else 0,
        distortion_threshold=min(_THRESHOLD_FRACTION * threshold, _MAX_THRESHOLD),
    )
    kmeans_limits = preset.precise_kmeans_limits if sequence.needs_global_palette else preset.kmeans_limits
    planner = planner._replace(global_palette=planner.generate_palette(sequence.histogram, kmeans_limits))
    target_score = _REPEATED_TRIAL_TARGET if preset.trial_count > 1 else _SINGLE_TRIAL_TARGET
    trial_count = 0 if config.nearest_only or planner.uses_classic_dither else preset.trial_count
    for trial_number in range(1, trial_count + bool(trial_count) + 1):
        palette_mse = measure_palette_error(histogram, _find_nearest(histogram, planner.global_palette)[1]).mse
        if (
            planner.get_masked_lambda(palette_mse)
            > _MAX_CORRECTION * MAX_TEMPORAL_WEIGHT * planner.distortion_threshold
        ):
            break  # No correction would change lambda.
        score = float(np.mean(parallel_map(planner.score_trial_frame, trial_frames)))
        correction = get_correction(score, target_score, _MAX_CORRECTION, _CORRECTION_DAMPING)
        planner = planner._replace(distortion_threshold=planner.distortion_threshold * correction)
        if planner.reduce_palette and correction < _MAX_REGENERATING_CORRECTION:
            planner = planner._replace(global_palette=planner.generate_palette(sequence.histogram, kmeans_limits))
        if trial_number == trial_count and score > target_score - _MAX_UNCHECKED_SHORTFALL:
            break
    return planner


def _find_transparent_index(palette: UInt32Array) -> int | None:
    return next(iter(np.flatnonzero(palette == 0).tolist()), None)


def _find_nearest(histogram: Histogram, palette: UInt32Array) -> tuple[UInt8Array, Float64Array]:
    """Return each bin's nearest entry and squared distance. A frame that changes nothing has no bins."""
    if not len(histogram.pixel_counts):
        return np.empty(0, np.uint8), np.empty(0)
    return find_nearest_entries(histogram.colors, palette, PALETTE_SPACE)


def _select_outliers(histogram: Histogram, entries: UInt32Array, squared_errors: Float64Array) -> Int64Array:
    """Return the bins whose error against their `entries` calls for a local palette, which summed error would miss."""
    entry_count = min(int(np.count_nonzero(histogram.pixel_counts)), MAX_COLORS)
    is_distant = (squared_errors > _OUTLIER_ERROR_PER_ENTRY * entry_count) & (histogram.pixel_counts > 0)
    bins = np.flatnonzero(is_distant | (histogram.pixel_counts >= _MIN_OUTLIER_PIXELS))
    return bins[compute_color_errors(histogram.colors[bins], entries[bins]) > MAX_COLOR_ERROR]


def _get_flat_sse(histogram: Histogram, squared_errors: Float64Array) -> float:
    return float((squared_errors * histogram.pixel_counts)[: histogram.flat_bin_count].sum())


def _average_histograms(frames: list[FrameAnalysis]) -> Histogram:
    """Return the mean histogram of `frames`, with the weights that a still would have."""
    merged = merge_histograms([frame.histogram.select_bins(frame.histogram.pixel_counts > 0) for frame in frames])
    return merged._replace(
        weights=merged.weights / len(frames) / MAX_TEMPORAL_WEIGHT,
        pixel_counts=merged.pixel_counts / len(frames),
        repeat_counts=merged.repeat_counts / len(frames),
    )
