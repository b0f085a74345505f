"""The first pass over an animation: its global histogram and its trial frames."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from imgquant.encoder.presets import PRESETS
from imgquant.palette.histogram import Histogram
from imgquant.palette.importance import analyze_tiles
from imgquant.parameters import MAX_COLORS
from imgquant.preprocess.lookahead import LOOKAHEAD_FRAME_COUNT
from imgquant.runtime.parallel import parallel_imap, parallel_map

from .frame_analysis import (
    FrameAnalysis,
    analyze_frame,
    analyze_frame_unweighted,
    build_trial_frame,
    merge_frame_histograms,
)
from .frame_layout import iter_frame_windows
from .frame_source import FrameSource

# The initial frames are analyzed before any is remapped, and cached at 10 bytes a pixel. More of them would give a
# global palette that more of the later frames can use. A frame counts as at least the second number of pixels.
_MAX_INITIAL_PIXELS, _MIN_FRAME_PIXELS = 6_000_000, 20_000
# Positions of the trial frames among the initial frames. A large canvas gets one, which costs a point of accuracy.
_TRIAL_POSITIONS, _LARGE_CANVAS_TRIAL_POSITIONS, _LARGE_CANVAS_PIXELS = (0.3, 0.8), (0.7,), 300_000


class SequenceAnalysis(NamedTuple):
    iter_frames: Callable[[], Iterator[FrameAnalysis]]
    initial_pixel_count: int
    needs_global_palette: bool  # no frame may have a local palette
    histogram: Histogram  # for the global palette: of all frames if they need it, and otherwise of the initial ones
    trial_frames: list[FrameAnalysis]


def analyze_sequence(source: FrameSource, max_colors: int, *, force_global_palette: bool = False) -> SequenceAnalysis:
    config = source.config
    cache = _InitialFrameCache(partial(iter_frame_analyses, source, max_colors))
    initial_frames = cache.initial_frames
    needs_global_palette = (
        force_global_palette
        or config.format == "png"
        or config.nearest_only
        or config.is_dither_ordered
        or config.use_elbow
        or config.user_palette is not None
        or config.max_colors < MAX_COLORS
        # Such a frame codes unchanged pixels again, and they must keep their color.
        or not all(frame.layout.blend_over for frame in initial_frames)
    )
    histogram = merge_frame_histograms(cache.iter_frames() if needs_global_palette else initial_frames)

    def build_trial_frame_at(position: float) -> FrameAnalysis:
        frames = initial_frames[: 1 + int(position * len(initial_frames))]
        return build_trial_frame(frames, source.size, max_colors, config.preset.bin_count)

    is_large = source.first_canvas.size > _LARGE_CANVAS_PIXELS and config.preset.trial_count == 1
    trial_frames = parallel_map(build_trial_frame_at, _LARGE_CANVAS_TRIAL_POSITIONS if is_large else _TRIAL_POSITIONS)
    return SequenceAnalysis(cache.iter_frames, cache.pixel_count, needs_global_palette, histogram, trial_frames)


def iter_frame_analyses(source: FrameSource, max_colors: int) -> Iterator[FrameAnalysis]:
    config, preset = source.config, source.config.preset
    if config.nearest_only:
        return iter_unweighted_analyses(source, preset.nearest_only_bin_count)
    analyze = partial(
        analyze_frame,
        max_colors=max_colors,
        known_flat_colors=analyze_tiles(source.first_canvas, max_colors).flat_colors,
        bin_count=(PRESETS[preset.frame_effort] if config.format == "gif" else preset).bin_count,
        has_exact_flat_colors=config.user_palette is None,
    )
    return parallel_imap(analyze, iter_frame_windows(source, LOOKAHEAD_FRAME_COUNT), source.first_canvas.size)


def iter_unweighted_analyses(source: FrameSource, bin_count: int) -> Iterator[FrameAnalysis]:
    analyze = partial(analyze_frame_unweighted, bin_count=bin_count)
    return parallel_imap(analyze, iter_frame_windows(source, 0), source.first_canvas.size)


class _InitialFrameCache:
    """Reads the initial frames at once. Every pass yields the same frames; the first one resumes that read."""

    def __init__(self, start_pass: Callable[[], Iterator[FrameAnalysis]]) -> None:
        self._start_pass, self.initial_frames, self.pixel_count = start_pass, list[FrameAnalysis](), 0
        self._suspended_pass: Iterator[FrameAnalysis] | None = start_pass()
        for frame in self._suspended_pass:
            self.initial_frames.append(frame)
            self.pixel_count += max(frame.remap_input.pixels.size, _MIN_FRAME_PIXELS)
            if self.pixel_count > _MAX_INITIAL_PIXELS:
                break

    def iter_frames(self) -> Iterator[FrameAnalysis]:
        if self.pixel_count <= _MAX_INITIAL_PIXELS:
            return iter(self.initial_frames)
        remaining_frames, self._suspended_pass = self._suspended_pass, None
        return chain(self.initial_frames, remaining_frames) if remaining_frames else self._start_pass()
