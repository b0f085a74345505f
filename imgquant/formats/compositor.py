"""Compositing of an animation's subframes into full canvases, as browsers do it."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from imgquant.image.animation import Animation, Frame, Rect
from imgquant.image.rect import EMPTY_RECT, get_full_rect, translate_rect, union_rects
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.progress import report_progress

# In every format, browsers replace a delay below the minimum with the fallback.
_MIN_DELAY_SECONDS, _FALLBACK_DELAY_SECONDS = Fraction(11, 1000), Fraction(1, 10)
# If a consumer retains more frames than this, each new frame is a full copy. A larger pool is slower to search.
_MAX_POOLED_CANVASES = 64

# Renders a frame into the (height, width) canvas view of its rect. May return the sub-rectangle that it modified.
type FrameRenderer = Callable[[UInt32Array], Rect | None]


class Disposal(Enum):
    """How a frame's rect is reset before the next frame is rendered."""

    NONE = auto()
    BACKGROUND = auto()
    PREVIOUS = auto()


class FrameControl(NamedTuple):
    rect: Rect  # within the canvas
    delay: Fraction  # in seconds, as stored in the file
    disposal: Disposal

    @property
    def duration(self) -> Fraction:
        return _FALLBACK_DELAY_SECONDS if self.delay < _MIN_DELAY_SECONDS else self.delay


@dataclass(eq=False)
class _Canvas:
    buffer: UInt32Array
    # A weak reference to the yielded array, alive while a consumer holds that array or a view of it.
    view_reference: Callable[[], UInt32Array | None]
    stale_rect: Rect  # bounds the pixels that differ from the newest canvas


def composite_animation(
    size: tuple[int, int],
    controls: Sequence[FrameControl],
    play_count: int,
    create_renderers: Callable[[], Iterable[FrameRenderer]],
) -> Animation:
    duration = sum((control.duration for control in controls), Fraction(0))
    return Animation(
        size, len(controls), play_count, lambda: _composite_frames(size, controls, create_renderers()), duration
    )


def _composite_frames(
    size: tuple[int, int], controls: Sequence[FrameControl], renderers: Iterable[FrameRenderer]
) -> Iterator[Frame]:
    pool: deque[_Canvas] = deque(maxlen=_MAX_POOLED_CANVASES)
    disposal_rect = rendered_rect = EMPTY_RECT  # Outside `rendered_rect`, every canvas so far is 0.
    disposal_pixels: UInt32Array | int = 0
    for index, (control, render) in enumerate(report_progress(zip(controls, renderers, strict=True), len(controls))):
        pixels = _acquire_canvas(pool, size, rendered_rect)
        pixels[disposal_rect] = disposal_pixels
        disposal_pixels = pixels[control.rect].copy() if control.disposal is Disposal.PREVIOUS else 0
        modified_rect = render(pixels[control.rect])
        dirty_rect = union_rects(
            disposal_rect, translate_rect(modified_rect, control.rect) if modified_rect else control.rect
        )
        rendered_rect = union_rects(rendered_rect, dirty_rect)
        disposal_rect = EMPTY_RECT if control.disposal is Disposal.NONE else control.rect
        for canvas in pool:
            canvas.stale_rect = union_rects(canvas.stale_rect, dirty_rect)
        pool[-1].stale_rect = EMPTY_RECT
        yield Frame(pixels, control.duration, dirty_rect if index else get_full_rect(size))


def _acquire_canvas(pool: deque[_Canvas], size: tuple[int, int], rendered_rect: Rect) -> UInt32Array:
    """Return a copy of the newest canvas. If `pool` has an unreferenced buffer, only its stale rect is copied."""
    reusable = next((canvas for canvas in reversed(pool) if canvas.view_reference() is None), None)
    # Pages of np.zeros that are never written take no physical memory.
    buffer, stale_rect = (
        (reusable.buffer, reusable.stale_rect) if reusable else (np.zeros(size[::-1], np.uint32), rendered_rect)
    )
    if pool:
        buffer[stale_rect] = pool[-1].buffer[stale_rect]
    if reusable:
        pool.remove(reusable)
    # Wrapping a memoryview makes this array the base of its views, so that they keep the weak reference alive.
    pixels = np.asarray(buffer.data)
    pool.append(_Canvas(buffer, weakref.ref(pixels), EMPTY_RECT))
    return pixels
