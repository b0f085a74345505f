"""The importance map and histogram of one frame, which precede the choice of its palette."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import batched
from typing import NamedTuple

import numpy as np

from imgquant.image.animation import Frame, Rect
from imgquant.image.color.spaces import REMAP_SPACE
from imgquant.image.packed import MIN_OPAQUE, is_in
from imgquant.image.rect import EMPTY_RECT, get_full_rect
from imgquant.mapping.distortion import RemapInput
from imgquant.palette.histogram import Histogram, build_histogram, merge_histograms
from imgquant.palette.importance import TILE_SIZE, analyze_tiles, get_tile_grid_shape, get_uniform_analysis
from imgquant.preprocess.lookahead import LookaheadResult, analyze_lookahead
from imgquant.runtime.arrays import Float32Array, UInt32Array

from .frame_layout import FrameLayout, FrameWindow

_MARGIN_TILES = 4  # around a frame's rectangle, so that the flat colors behind a small change are detected
_MIN_BACKGROUND_FRACTION = 0.25  # of a frame's rectangle; a lower value would recheck the pixels of most frames
_MERGE_BATCH_SIZE = 64  # histograms in memory at once
_NOISE_SAMPLE_SIZE = 20_000  # pixels
_TRANSPARENT_HISTOGRAM = Histogram(np.zeros((1, 4)), np.ones(1), np.ones(1), np.ones(1), 1)


class FrameAnalysis(NamedTuple):
    """Holds only the frame's rectangle. Bin 0 has the pixels that are unchanged or transparent."""

    layout: FrameLayout
    duration: Fraction
    source_rect: Rect  # the dirty rectangle of the source frame
    source_pixels: UInt32Array  # inside `source_rect`
    remap_input: RemapInput
    histogram: Histogram
    temporal_weights: Float32Array  # by tile, as in LookaheadResult
    has_transparent_pixels: bool
    noise_mse: float = 0  # of a trial frame: the MSE between the denoised and the source pixels

    def get_changed_histogram(self) -> Histogram:
        """Return the non-empty bins other than bin 0."""
        pixel_counts = self.histogram.pixel_counts
        return self.histogram.select_bins((pixel_counts > 0) & (np.arange(len(pixel_counts)) > 0))


def analyze_frame(
    window: FrameWindow,
    max_colors: int,
    known_flat_colors: UInt32Array,
    bin_count: int,
    temporal_weights: Float32Array | None = None,
    *,
    has_exact_flat_colors: bool = True,
) -> FrameAnalysis:
    rect = window.layout.rect
    lookahead = analyze_lookahead(window.previous_canvas, window.lookahead_frames, rect)
    weights = lookahead.temporal_weights if temporal_weights is None else temporal_weights
    top_tiles, left_tiles = (min(_MARGIN_TILES, span.start // TILE_SIZE) for span in rect)
    padded_rect = tuple(
        slice(span.start - tile_count * TILE_SIZE, span.stop + _MARGIN_TILES * TILE_SIZE)
        for span, tile_count in zip(rect, (top_tiles, left_tiles), strict=True)
    )
    padded_pixels = np.ascontiguousarray(window.lookahead_frames[0].pixels[padded_rect])
    importance_map, flat_colors = analyze_tiles(padded_pixels, max_colors)
    weights = weights * importance_map[top_tiles:, left_tiles:][: len(weights), : weights.shape[1]]
    if has_exact_flat_colors and len(flat_colors):
        _mark_new_background(lookahead.changed_pixels, window.lookahead_frames[0].pixels[rect], flat_colors[0])
    flat_colors = np.append(known_flat_colors, flat_colors[~is_in(flat_colors, known_flat_colors)])
    return _build_analysis(window, lookahead, weights, flat_colors, bin_count)


def analyze_frame_unweighted(window: FrameWindow, bin_count: int) -> FrameAnalysis:
    """Analyze without importance weights or temporal denoising."""
    lookahead = analyze_lookahead(window.previous_canvas, window.lookahead_frames[:1], window.layout.rect)
    return _build_analysis(window, lookahead, *get_uniform_analysis(lookahead.changed_pixels), bin_count)


def build_trial_frame(
    frames: Sequence[FrameAnalysis], size: tuple[int, int], max_colors: int, bin_count: int
) -> FrameAnalysis:
    """Composite the denoised pixels of an animation's first `frames` into one full frame, for a trial encode."""
    canvas, empty_canvas, source_canvas = np.zeros((3, *size[::-1]), np.uint32)
    weights = np.ones(get_tile_grid_shape(canvas), np.float32)
    for frame in frames:
        canvas[frame.layout.disposed_rect], canvas[frame.layout.rect] = 0, frame.remap_input.pixels
        source_canvas[frame.source_rect] = frame.source_pixels
        top, left = (span.start // TILE_SIZE for span in frame.layout.rect)
        row_count, column_count = frame.temporal_weights.shape
        region = weights[top : top + row_count, left : left + column_count]
        np.copyto(region, frame.temporal_weights, where=frame.temporal_weights > 0)
    composite = Frame(canvas, Fraction(1), EMPTY_RECT)
    window = FrameWindow(
        FrameLayout(get_full_rect(size), True, EMPTY_RECT, False), composite, empty_canvas, [composite]
    )
    trial_frame = analyze_frame(window, max_colors, np.empty(0, np.uint32), bin_count, weights)

    sample = slice(None, None, canvas.size // _NOISE_SAMPLE_SIZE | 1)
    denoised, source = canvas.ravel()[sample], source_canvas.ravel()[sample]
    remap_input = trial_frame.remap_input
    non_flat = (remap_input.bin_indices.ravel()[sample] >= remap_input.flat_bin_count) & (source >= MIN_OPAQUE)
    if not non_flat.any():
        return trial_frame
    errors = REMAP_SPACE.to_planar(denoised[non_flat]) - REMAP_SPACE.to_planar(source[non_flat])
    return trial_frame._replace(noise_mse=float(np.square(errors, dtype=np.float64).sum() / non_flat.sum()))


def merge_frame_histograms(frames: Iterable[FrameAnalysis]) -> Histogram:
    """Return one histogram of every pixel that `frames` change."""
    merged: list[Histogram] = []
    items = ((frame.has_transparent_pixels, frame.get_changed_histogram()) for frame in frames)
    for batch in batched(items, _MERGE_BATCH_SIZE, strict=False):
        transparent = [_TRANSPARENT_HISTOGRAM] * any(has_transparent_pixels for has_transparent_pixels, _ in batch)
        merged = [merge_histograms([*transparent, *merged, *(histogram for _, histogram in batch)])]
    return merged[0]


def _mark_new_background(changed_pixels: UInt32Array, pixels: UInt32Array, color: np.uint32) -> None:
    """If much of the rectangle changes to the flat `color`, mark all its pixels of that color as changed, in place.

    In a fade, some pixels reach the final color before it is flat, and would otherwise keep their error as specks.
    """
    sample = changed_pixels[::TILE_SIZE, ::TILE_SIZE]
    if color and np.count_nonzero(sample == color) > _MIN_BACKGROUND_FRACTION * sample.size:
        changed_pixels[pixels == color] = color


def _build_analysis(
    window: FrameWindow,
    lookahead: LookaheadResult,
    importance_map: Float32Array,
    flat_colors: UInt32Array,
    bin_count: int,
) -> FrameAnalysis:
    flat_colors = np.append(np.uint32(0), flat_colors[flat_colors != 0])
    histogram, bin_indices = build_histogram(lookahead.changed_pixels, importance_map, flat_colors, bin_count)
    min_pixel, source_frame = lookahead.denoised_pixels.min(), window.source_frame
    remap_input = RemapInput(
        pixels=lookahead.denoised_pixels,
        importance_map=importance_map,
        bin_indices=bin_indices,
        bin_pixel_counts=histogram.pixel_counts,
        flat_bin_count=histogram.flat_bin_count,
        has_alpha=bool(min_pixel < MIN_OPAQUE),
    )
    return FrameAnalysis(
        layout=window.layout,
        duration=source_frame.duration,
        source_rect=source_frame.dirty_rect,
        source_pixels=source_frame.pixels[source_frame.dirty_rect].copy(),
        remap_input=remap_input,
        histogram=histogram,
        temporal_weights=lookahead.temporal_weights,
        has_transparent_pixels=bool(min_pixel == 0) or window.layout.dispose_to_background,
    )
