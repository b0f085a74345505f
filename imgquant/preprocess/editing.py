"""Trimming, retiming, cropping, padding and flattening. Each function on frames streams them."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from imgquant.errors import ImgquantError
from imgquant.image.animation import Frame, Rect
from imgquant.image.rect import clip_to_window, get_full_rect, is_empty_rect, translate_rect
from imgquant.runtime.arrays import UInt32Array

from .matte import binarize_alpha

_END_TOLERANCE = Fraction(5, 1000)  # Reports round a duration to 10 ms, and users copy it from there.


def check_interval(start: Fraction, end: Fraction | None, duration: Fraction) -> None:
    if start >= duration or (end is not None and end > duration + _END_TOLERANCE):
        name, seconds = ("start", start) if end is None or start >= duration else ("end", end)
        raise ImgquantError(
            f"{name}={float(seconds):g} s is outside the input, which lasts {round(float(duration), 3):g} s; "
            f"lower --{name}"
        )


def trim_frames(frames: Iterable[Frame], start: Fraction, end: Fraction | None) -> Iterator[Frame]:
    """Yield the part of each frame that is displayed from `start` to `end`, in seconds."""
    frame_end = Fraction(0)
    for frame in frames:
        frame_start, frame_end = frame_end, frame_end + frame.duration
        if frame_end <= start:
            continue
        dirty_rect = get_full_rect(frame.pixels.shape[::-1]) if frame_start <= start else frame.dirty_rect
        yield Frame(frame.pixels, min(frame_end, end or frame_end) - max(frame_start, start), dirty_rect)
        if end is not None and frame_end >= end:
            return


def retime_frames(frames: Iterable[Frame], speed: Fraction, hold: Fraction) -> Iterator[Frame]:
    """Divide every duration by `speed`, then add `hold` seconds to the last."""
    pending = None
    for frame in frames:
        if pending:
            yield pending
        pending = frame._replace(duration=frame.duration / speed)
    if pending:
        yield pending._replace(duration=pending.duration + hold)


def crop_frames(frames: Iterable[Frame], rect: Rect) -> Iterator[Frame]:
    pixels = None
    for frame in frames:
        dirty_rect = clip_to_window(frame.dirty_rect, rect)
        if pixels is None or not is_empty_rect(dirty_rect):
            pixels = frame.pixels[rect].copy()
        yield Frame(pixels, frame.duration, dirty_rect)


def pad_pixels(pixels: UInt32Array, canvas_size: tuple[int, int]) -> UInt32Array:
    """Center `pixels` on a transparent canvas of `canvas_size` (width, height)."""
    canvas = np.zeros(canvas_size[::-1], np.uint32)
    canvas[_get_centered_rect(pixels, canvas_size)] = pixels
    return canvas


def pad_frames(frames: Iterable[Frame], canvas_size: tuple[int, int]) -> Iterator[Frame]:
    for index, (pixels, duration, dirty_rect) in enumerate(frames):
        window = _get_centered_rect(pixels, canvas_size)
        canvas_rect = translate_rect(dirty_rect, window) if index else get_full_rect(canvas_size)
        yield Frame(pad_pixels(pixels, canvas_size), duration, canvas_rect)


def flatten_pixels(pixels: UInt32Array, background: int) -> UInt32Array:
    """Composite `pixels` over the opaque packed color `background`."""
    blended = binarize_alpha(pixels, background)
    return pixels if blended is pixels else np.where(blended == 0, np.uint32(background), blended)


def _get_centered_rect(pixels: UInt32Array, canvas_size: tuple[int, int]) -> Rect:
    height, width = pixels.shape
    left, top = (canvas_size[0] - width) // 2, (canvas_size[1] - height) // 2
    return slice(top, top + height), slice(left, left + width)
