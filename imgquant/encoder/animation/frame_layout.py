"""The rectangle, blend mode and disposal of each output frame."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.animation import Frame, Rect
from imgquant.image.packed import MIN_OPAQUE
from imgquant.image.rect import (
    EMPTY_RECT,
    ONE_PIXEL_RECT,
    align_rect,
    get_bbox,
    get_full_rect,
    is_empty_rect,
    translate_rect,
    union_rects,
)
from imgquant.runtime.arrays import UInt32Array

from .frame_source import FrameSource


class FrameLayout(NamedTuple):
    rect: Rect  # the coded rectangle
    blend_over: bool  # no pixel becomes less opaque, so the frame can be composited over the canvas
    disposed_rect: Rect  # the region that the previous frame's disposal makes transparent
    dispose_to_background: bool


class FrameWindow(NamedTuple):
    layout: FrameLayout
    source_frame: Frame  # the reference for errors and scores
    previous_canvas: UInt32Array
    lookahead_frames: list[Frame]  # this frame and the next ones, with the output's alpha depth


def iter_frame_windows(source: FrameSource, lookahead_count: int) -> Iterator[FrameWindow]:
    """Yield each frame with its rectangle, blend mode, disposal and up to `lookahead_count` later frames."""
    capabilities = FORMAT_CAPABILITIES[source.config.format]
    previous_canvas, disposed_rect = np.zeros(source.size[::-1], np.uint32), EMPTY_RECT
    non_opaque_rect: Rect | None = None
    for window in _iter_sliding_windows(source.iter_frames(), 1 + max(1, lookahead_count)):
        source_frame, frame = window[0]
        rect = frame.dirty_rect
        if non_opaque_rect is None:
            rect, non_opaque_rect = get_full_rect(source.size), _find_non_opaque_dirty_rect(previous_canvas, frame)
        blend_over = is_empty_rect(non_opaque_rect)
        non_opaque_rect = _find_non_opaque_dirty_rect(frame.pixels, window[1][1]) if len(window) > 1 else EMPTY_RECT
        # GIF cannot make an opaque pixel transparent, so this frame must cover the next one's and use disposal 2.
        disposes = not (capabilities.supports_blend_source or is_empty_rect(non_opaque_rect))
        if not is_empty_rect(disposed_rect):
            rect = union_rects(rect, disposed_rect)
            rect = translate_rect(get_bbox(frame.pixels[rect] != 0), rect)
        rect = union_rects(rect, non_opaque_rect) if disposes else rect
        rect = ONE_PIXEL_RECT if is_empty_rect(rect) else align_rect(rect, capabilities.offset_alignment)
        layout = FrameLayout(rect, blend_over, disposed_rect, disposes)
        yield FrameWindow(layout, source_frame, previous_canvas, [later_frame for _, later_frame in window])
        previous_canvas, disposed_rect = frame.pixels, rect if disposes else EMPTY_RECT


def _find_non_opaque_dirty_rect(previous_canvas: UInt32Array, frame: Frame) -> Rect:
    """Return the bounding box of the pixels that change to a color that is not opaque."""
    pixels = frame.pixels[frame.dirty_rect]
    if not pixels.size or pixels.min() >= MIN_OPAQUE:
        return EMPTY_RECT
    mask = (pixels < MIN_OPAQUE) & (pixels != previous_canvas[frame.dirty_rect])
    return translate_rect(get_bbox(mask), frame.dirty_rect)


def _iter_sliding_windows[Item](items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    """Yield each item followed by the next `length - 1`, or by as many as remain."""
    window: deque[Item | None] = deque(repeat(None, length), length)
    for item in chain(items, repeat(None, length - 1)):
        window.append(item)
        if window[0] is not None:
            yield [member for member in window if member is not None]
