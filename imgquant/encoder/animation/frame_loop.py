"""The frame loop: remaps and codes several frames in parallel, measures their error, and assembles the file."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from imgquant.encoder.base import EncodeResult
from imgquant.encoder.frame_metrics import ErrorAccumulator
from imgquant.encoder.palette import apply_transparent_color, set_transparent_color
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.formats.writing import AnimationWriter, create_animation_writer
from imgquant.image.animation import EncodedFrame, SubFrame
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import MIN_OPAQUE, view_channels
from imgquant.image.rect import ONE_PIXEL_RECT, align_rect, get_bbox, is_empty_rect, translate_rect, union_rects
from imgquant.palette.histogram import count_unique_colors
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.parallel import parallel_imap

from .canvas import FrameProgress, RemappedFrame
from .frame_analysis import FrameAnalysis
from .frame_source import FrameSource

_MAX_CROPPED_FRACTION = 0.5  # of a frame's rectangle; testing whether a crop is smaller costs a second encode

type FrameRemapper = Callable[[FrameAnalysis, FrameProgress], RemappedFrame]


class _FrameResult(NamedTuple):
    analysis: FrameAnalysis
    reconstructed: UInt32Array
    visible_color_count: int
    subframe: SubFrame
    encoded: EncodedFrame


class _FrameCollector:
    """Collects the coded frames, and merges one that changes no pixel into the duration of its predecessor."""

    def __init__(self, writer: AnimationWriter, max_duration_seconds: int) -> None:
        self._writer, self._max_duration_seconds = writer, max_duration_seconds
        self._frames: list[EncodedFrame] = []
        self._last_subframe: SubFrame | None = None
        self._last_duration = Fraction(0)  # including the merged frames

    def add_frame(self, subframe: SubFrame, encoded: EncodedFrame, *, changes_canvas: bool) -> None:
        previous, merged_duration = self._last_subframe, self._last_duration + subframe.duration
        # A disposal must happen at its own time, and over its own rectangle.
        is_required = not previous or changes_canvas or previous.dispose_to_background or subframe.dispose_to_background
        if not is_required and merged_duration <= self._max_duration_seconds:
            self._last_duration = merged_duration
            return
        self.flush_frames().append(encoded)
        self._last_subframe, self._last_duration = subframe, subframe.duration

    def flush_frames(self) -> list[EncodedFrame]:
        """Return the frames so far, after coding the last one again if its duration has grown."""
        if self._last_subframe and self._last_subframe.duration != self._last_duration:
            self._last_subframe = self._last_subframe._replace(duration=self._last_duration)
            self._frames[-1] = self._writer.encode_frame(self._last_subframe)
        return self._frames


def encode_frames(
    source: FrameSource,
    analyses: Iterable[FrameAnalysis],
    remap: FrameRemapper,
    global_palette: UInt32Array | None,
    *,
    is_exact: bool,
) -> EncodeResult:
    config, size, metadata = source.config, source.size, source.metadata
    if global_palette is not None and config.transparent_color:
        global_palette = set_transparent_color(global_palette, config.transparent_color)
    writer_palette = None if global_palette is None else view_channels(global_palette)
    writer = create_animation_writer(config.format, size, source.animation.play_count, writer_palette, config.effort)
    # The worker threads share the first canvas. The others belong to this thread, which runs behind them.
    shared_canvas, source_canvas, output_canvas = np.zeros((3, *size[::-1]), np.uint32)

    def iter_tasks() -> Iterator[tuple[FrameAnalysis, FrameProgress]]:
        progress = None
        for analysis in analyses:
            yield analysis, (progress := FrameProgress(shared_canvas, analysis.layout, progress))

    def encode_frame(task: tuple[FrameAnalysis, FrameProgress]) -> _FrameResult:
        analysis, progress = task
        with progress.finish_on_exit():
            image, transparent_index, reconstructed = remap(analysis, progress)
        layout = analysis.layout
        if isinstance(image, IndexedImage):
            image = apply_transparent_color(image, config.transparent_color)
            color_count = int(np.count_nonzero(image.palette[:, 3]))
        else:
            color_count = count_unique_colors(reconstructed) - (not reconstructed.all())
        blend_over = transparent_index is not None
        candidates = [SubFrame(layout.rect, analysis.duration, image, blend_over, layout.dispose_to_background)]
        if transparent_index is not None and not (progress.is_first or layout.dispose_to_background):
            alignment = FORMAT_CAPABILITIES[config.format].offset_alignment
            candidates += _crop_to_changes(candidates[0], transparent_index, alignment)
        pairs = [(candidate, writer.encode_frame(candidate)) for candidate in candidates]
        return _FrameResult(analysis, reconstructed, color_count, *min(pairs, key=lambda pair: len(pair[1].data)))

    errors, max_color_count, min_pixel = ErrorAccumulator(size), 0, MIN_OPAQUE
    collector = _FrameCollector(writer, FORMAT_CAPABILITIES[config.format].timing.max_duration_seconds)
    results = parallel_imap(encode_frame, iter_tasks(), shared_canvas.size)
    for analysis, reconstructed, color_count, subframe, encoded in results:
        layout = analysis.layout
        changes_canvas = not np.array_equal(output_canvas[layout.rect], reconstructed)
        source_canvas[analysis.source_rect], output_canvas[layout.disposed_rect] = analysis.source_pixels, 0
        output_canvas[layout.rect] = reconstructed
        if not errors.frame_errors:
            metadata = config.build_metadata(metadata, None if is_exact else lambda: output_canvas)
        dirty_rect = union_rects(union_rects(analysis.source_rect, layout.rect), layout.disposed_rect)
        errors.add_frame(source_canvas, output_canvas, dirty_rect, analysis.duration)
        collector.add_frame(subframe, encoded, changes_canvas=changes_canvas)
        max_color_count = max(max_color_count, color_count)
        min_pixel = int(analysis.source_pixels.min(initial=min_pixel))
    frames = collector.flush_frames()
    return EncodeResult(
        writer.build_file(frames, metadata),
        size,
        color_count=min(max_color_count + (min_pixel == 0), max(max_color_count, config.max_colors)),
        has_alpha=min_pixel < MIN_OPAQUE,
        sse=errors.mean_sse,
        is_exact=is_exact,
        is_lossless=is_exact and not errors.mean_sse and source.preserves_input(),
        notes=source.get_notes(),
        frame_count=len(frames),
        duration=float(errors.duration),
        frame_errors=tuple(errors.frame_errors),
    )


def _crop_to_changes(frame: SubFrame, transparent_index: int, alignment: int) -> list[SubFrame]:
    """Return a cropped alternative if remapping left most of the rectangle unchanged, as when only noise changed."""
    if not isinstance(image := frame.image, IndexedImage):
        return []
    bbox = get_bbox(image.indices != transparent_index)
    rect = ONE_PIXEL_RECT if is_empty_rect(bbox) else align_rect(bbox, alignment)
    if image.indices[rect].size > _MAX_CROPPED_FRACTION * image.indices.size:
        return []
    cropped = image._replace(indices=image.indices[rect].copy())
    return [frame._replace(rect=translate_rect(rect, frame.rect), image=cropped)]
