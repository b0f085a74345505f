"""Downscaling in linear light with premultiplied alpha.

Pillow resamples one axis at a time, always along whole rows or whole columns. Its weights then depend on nothing
but the two sizes, so a region is bit-identical to the same region of a full resize. Passing `box` would break that.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial

import numpy as np
from PIL import Image

from imgquant.image.animation import Animation, Frame, Rect
from imgquant.image.color.xyb import SRGB_TO_LINEAR
from imgquant.image.packed import view_channels
from imgquant.image.rect import EMPTY_RECT, find_dirty_rect, get_full_rect, is_empty_rect
from imgquant.runtime.arrays import Float32Array, UInt8Array, UInt32Array
from imgquant.runtime.parallel import parallel_map, split_range

# The sharpest of Pillow's smooth filters with no negative weights. In linear light, those of Lanczos
# and bicubic cause dark ringing around bright regions. Its support is one output pixel on each side.
_FILTER = Image.Resampling.HAMMING
_STRIP_PIXEL_COUNT = 260_000  # Smaller strips stay in cache, but Pillow recomputes its filter weights for each strip.
_MAX_LINEAR_LEVEL = 65_535  # At this resolution, the sRGB values 0 and 1 are 20 linear levels apart.
_ALPHA_CHANNEL = 3


def fit_size_to_bounds(size: tuple[int, int], max_width: int | None, max_height: int | None) -> tuple[int, int]:
    """Return `size` (width, height) scaled down to fit the bounds, preserving its aspect ratio."""
    width, height = size
    scale = min(Fraction(max_width or width, width), Fraction(max_height or height, height), Fraction(1))
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize_pixels(pixels: UInt32Array, size: tuple[int, int]) -> UInt32Array:
    """Downscale `pixels` to `size` (width, height), which must not exceed the input in either dimension."""
    if size == pixels.shape[::-1]:
        return pixels
    resized = np.empty(size[::-1], np.uint32)
    _resample_rect(pixels, resized, get_full_rect(size))
    return resized


def resize_animation(animation: Animation, size: tuple[int, int]) -> Animation:
    """Downscale `animation` to `size` (width, height), resampling only the changed part of each frame."""

    def iter_resized_frames() -> Iterator[Frame]:
        resized = np.zeros(size[::-1], np.uint32)
        previous = None
        for pixels, duration, declared_rect in animation.iter_frames():
            # Comparing costs far less than resampling, and the dirty rectangle of a video frame is the full canvas.
            dirty_rect = declared_rect if previous is None else find_dirty_rect(previous, pixels, declared_rect)
            previous = pixels
            if is_empty_rect(dirty_rect):
                yield Frame(resized, duration, EMPTY_RECT)
                continue
            rows, columns = map(_get_affected_span, dirty_rect, pixels.shape, resized.shape, strict=True)
            resized = resized.copy()
            _resample_rect(pixels, resized, (rows, columns))
            yield Frame(resized, duration, (rows, columns))

    return animation if size == animation.size else animation._replace(size=size, iter_frames=iter_resized_frames)


def _get_affected_span(source_span: slice, source_length: int, target_length: int) -> slice:
    """Return the output span, along one axis, that depends on `source_span`."""
    return slice(
        max(0, source_span.start * target_length // source_length - 1),
        min(target_length, -(-source_span.stop * target_length // source_length) + 1),
    )


def _get_source_span(target_span: slice, source_length: int, target_length: int) -> slice:
    """Return the input span, along one axis, that contributes to `target_span`."""
    return slice(
        max(0, (target_span.start - 1) * source_length // target_length),
        min(source_length, -(-(target_span.stop + 1) * source_length // target_length)),
    )


def _resample_rect(pixels: UInt32Array, resized: UInt32Array, rect: Rect) -> None:
    """Compute `resized[rect]`, one channel at a time to save memory."""
    (height, width), (new_height, new_width) = pixels.shape, resized.shape
    rows, columns = rect
    source_rows, source_columns = map(_get_source_span, rect, pixels.shape, resized.shape, strict=True)
    source, target = view_channels(pixels[source_rows, source_columns]), view_channels(resized[rect])
    is_opaque = pixels[source_rows, source_columns].min() >> 24 == 255
    intermediate = np.zeros((height, target.shape[1]), np.float32)
    resized_alpha = np.empty((0, 0) if is_opaque else target.shape[:2], np.float32)  # in 0..1, before rounding

    def resample_horizontally(channel: int, strip: slice) -> None:
        linear = np.zeros((strip.stop - strip.start, width), np.float32)
        linear[:, source_columns] = _premultiply_channel(source[strip], channel, is_opaque)
        intermediate[source_rows][strip] = _resize_plane(linear, (new_width, len(linear)))[:, columns]

    def resample_vertically(channel: int, strip: slice) -> None:
        linear = _resize_plane(intermediate[:, strip], (strip.stop - strip.start, new_height))[rows]
        if channel == _ALPHA_CHANNEL:
            resized_alpha[:, strip] = linear
            target[:, strip, channel] = np.rint(linear * 255)
            return
        if not is_opaque:
            is_visible = target[:, strip, _ALPHA_CHANNEL] > 0
            linear = np.divide(linear, resized_alpha[:, strip], out=np.zeros_like(linear), where=is_visible)
        linear_levels = (linear * _MAX_LINEAR_LEVEL + 0.5).astype(np.intp)
        target[:, strip, channel] = _get_linear_to_srgb_table().take(linear_levels, mode="clip")

    target[..., _ALPHA_CHANNEL] = 255
    for channel in (0, 1, 2) if is_opaque else (_ALPHA_CHANNEL, 0, 1, 2):
        parallel_map(partial(resample_horizontally, channel), split_range(len(source), _STRIP_PIXEL_COUNT // width))
        parallel_map(partial(resample_vertically, channel), split_range(target.shape[1], _STRIP_PIXEL_COUNT // height))


def _premultiply_channel(rgba: UInt8Array, channel: int, is_opaque: bool) -> Float32Array:
    """Return `channel` of `rgba` in 0..1. A color channel is linearized and multiplied by alpha."""
    if channel == _ALPHA_CHANNEL:
        return rgba[..., _ALPHA_CHANNEL].astype(np.float32) / np.float32(255)
    linear: Float32Array = SRGB_TO_LINEAR.take(rgba[..., channel], mode="wrap")
    return linear if is_opaque else linear * _premultiply_channel(rgba, _ALPHA_CHANNEL, is_opaque)


def _resize_plane(plane: Float32Array, size: tuple[int, int]) -> Float32Array:
    return np.asarray(Image.fromarray(np.ascontiguousarray(plane)).resize(size, _FILTER))


@cache
def _get_linear_to_srgb_table() -> UInt8Array:
    """Return the nearest 8-bit sRGB value for each linear level."""
    thresholds = (SRGB_TO_LINEAR[:-1] + SRGB_TO_LINEAR[1:]) / 2 * _MAX_LINEAR_LEVEL
    return np.searchsorted(thresholds, np.arange(_MAX_LINEAR_LEVEL + 1)).astype(np.uint8)
