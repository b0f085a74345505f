"""Rectangles of a canvas."""

from imgquant.runtime.arrays import BoolArray, UInt32Array

from .animation import Rect

EMPTY_RECT: Rect = (slice(0, 0), slice(0, 0))
ONE_PIXEL_RECT: Rect = (slice(0, 1), slice(0, 1))  # for unchanged frames: no format allows an empty frame


def get_full_rect(size: tuple[int, int]) -> Rect:
    """Return the rectangle that covers a canvas of `size` (width, height)."""
    return slice(0, size[1]), slice(0, size[0])


def is_empty_rect(rect: Rect) -> bool:
    return any(span.stop <= span.start for span in rect)


def make_clipped_rect(size: tuple[int, int], left: int, top: int, width: int, height: int) -> Rect:
    """Return the rectangle clipped to a canvas of `size` (width, height)."""
    rect = slice(top, min(top + height, size[1])), slice(left, min(left + width, size[0]))
    return EMPTY_RECT if is_empty_rect(rect) else rect


def get_xywh(rect: Rect) -> tuple[int, int, int, int]:
    """Return (left, top, width, height)."""
    rows, columns = rect
    return columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start


def union_rects(first: Rect, second: Rect) -> Rect:
    """Return the smallest rectangle that contains `first` and `second`."""
    if is_empty_rect(first) or is_empty_rect(second):
        return second if is_empty_rect(first) else first
    rows, columns = (
        slice(min(first_span.start, second_span.start), max(first_span.stop, second_span.stop))
        for first_span, second_span in zip(first, second, strict=True)
    )
    return rows, columns


def find_dirty_rect(previous: UInt32Array, current: UInt32Array, window: Rect) -> Rect:
    """Return the bounding box of the pixels in `window` that differ between the canvases `previous` and `current`."""
    return translate_rect(get_bbox(previous[window] != current[window]), window)


def get_bbox(mask: BoolArray) -> Rect:
    """Return the bounding box of the true elements of `mask` (height, width)."""
    rows = mask.any(axis=1).nonzero()[0]
    if not rows.size:
        return EMPTY_RECT
    columns = mask[rows[0] : rows[-1] + 1].any(axis=0).nonzero()[0]
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def translate_rect(rect: Rect, window: Rect) -> Rect:
    """Convert `rect` from coordinates relative to `window` to canvas coordinates."""
    rows, columns = (
        slice(span.start + window_span.start, span.stop + window_span.start)
        for span, window_span in zip(rect, window, strict=True)
    )
    return EMPTY_RECT if is_empty_rect(rect) else (rows, columns)


def clip_to_window(rect: Rect, window: Rect) -> Rect:
    """Return the intersection of `rect` and `window`, in coordinates relative to `window`."""
    rows, columns = (
        slice(max(span.start - window_span.start, 0), min(span.stop, window_span.stop) - window_span.start)
        for span, window_span in zip(rect, window, strict=True)
    )
    return EMPTY_RECT if is_empty_rect((rows, columns)) else (rows, columns)


def align_rect(rect: Rect, alignment: int) -> Rect:
    """Extend `rect` up and left so that its origin is a multiple of `alignment`."""
    rows, columns = (slice(span.start - span.start % alignment, span.stop) for span in rect)
    return rows, columns
