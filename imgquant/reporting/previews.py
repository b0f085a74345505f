"""The before and after previews, thumbnail and palette of one file in the HTML report."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from imgquant.encoder.animation.frame_source import FrameSource
from imgquant.encoder.frame_metrics import align_frames
from imgquant.encoder.scoring import get_display_converter
from imgquant.formats.reading import InputImage, iter_frames, read_image
from imgquant.formats.webp.encoder import WebpWriter
from imgquant.image.animation import EncodedFrame, Frame, Rect, SubFrame
from imgquant.image.metadata import Metadata
from imgquant.image.packed import MIN_OPAQUE, view_channels
from imgquant.image.rect import ONE_PIXEL_RECT, align_rect, clip_to_window, get_full_rect, get_xywh, is_empty_rect
from imgquant.options import Options
from imgquant.palette.histogram import find_unique_colors
from imgquant.parameters import MAX_COLORS
from imgquant.parsing import format_hex_color
from imgquant.pipeline.config import resolve_config
from imgquant.pipeline.inputs import decode_input, edit_input
from imgquant.preprocess.frames import map_frame_pixels
from imgquant.preprocess.resize import resize_pixels
from imgquant.runtime.arrays import Float32Array, Float64Array, UInt32Array

from .html import build_data_url
from .preview_budget import BYTES_PER_PIXEL
from .thumbnails import downscale_to_fit, encode_webp_data_url

_THUMBNAIL_SIDE = 48
_MAX_CROP_SIDE = 8192  # within the limits of WebP and of browsers' canvases
_ERROR_TILE_SIDE = 32  # Smaller tiles would select isolated pixels rather than visible regions.
_ERROR_FRAME_COUNT = 16  # Only the first frames select the crop, since the preview may end early.
# A full frame is stored once the partial ones add up to this many canvases. Higher values make seeking slower;
# lower ones make the page larger.
_KEYFRAME_AREA_FACTOR = 8


class Preview(NamedTuple):
    before: str  # data URL of a lossless WebP
    after: str  # for an animation, it has the same frame count and durations as `before`
    thumbnail: str  # data URL
    palette: list[str]  # hex colors; empty if there are more than MAX_COLORS
    rect: tuple[int, int, int, int]  # (left, top, width, height) of the previews within the output image
    is_cropped: bool
    is_truncated: bool  # the animation's last frames are omitted


def make_preview(
    original: InputImage | bytes,
    output_data: bytes,
    options: Options,
    pixel_limit: int,
    content_size: tuple[int, int] | None = None,
) -> Preview:
    """Re-encode both images in sRGB without metadata. Above `pixel_limit`, crop them: scaling would hide the errors."""
    original = decode_input(original, options) if isinstance(original, bytes) else original
    before = edit_input(original, options, resolve_config(options, original), content_size)
    after = read_image(output_data, options.max_pixels)
    after_pixels = get_display_converter(after.image.metadata)(after.image.pixels)
    size = after_pixels.shape[::-1]
    if before.animation:
        source = FrameSource(before, resolve_config(Options(fps=options.fps, format="webp")), size)
        first_pairs = islice(_iter_frame_pairs(source, after), _ERROR_FRAME_COUNT)
        crop = _select_crop(size, pixel_limit, ((old.pixels, new.pixels) for old, new in first_pairs))
        urls, is_truncated = _encode_animations(_iter_frame_pairs(source, after), crop, pixel_limit * BYTES_PER_PIXEL)
    else:
        before_pixels = get_display_converter(before.image.metadata)(resize_pixels(before.image.pixels, size))
        crop = _select_crop(size, pixel_limit, [(before_pixels, after_pixels)])
        urls, is_truncated = [encode_webp_data_url(pixels[crop]) for pixels in (before_pixels, after_pixels)], False
    stride = max(1, max(size) // (4 * _THUMBNAIL_SIDE))
    thumbnail = downscale_to_fit(after_pixels[::stride, ::stride], _THUMBNAIL_SIDE)
    unique_colors = find_unique_colors(after_pixels, MAX_COLORS)
    palette = sorted(unique_colors[0].tolist(), key=lambda color: sum(color.to_bytes(4))) if unique_colors else []
    return Preview(
        before=urls[0],
        after=urls[1],
        thumbnail=encode_webp_data_url(thumbnail, lossless=False),
        palette=list(map(format_hex_color, palette)),
        rect=get_xywh(crop),
        is_cropped=crop != get_full_rect(size),
        is_truncated=is_truncated,
    )


def _iter_frame_pairs(source: FrameSource, output: InputImage) -> Iterator[tuple[Frame, Frame]]:
    """Yield each frame of `source` with the frame of `output` that is displayed at the same time, both in sRGB."""

    def convert_to_srgb(frames: Iterator[Frame], metadata: Metadata) -> Iterator[Frame]:
        return (converted for _, converted in map_frame_pixels(frames, get_display_converter(metadata)))

    return align_frames(
        convert_to_srgb((frame for frame, _ in source.iter_frames()), source.metadata),
        convert_to_srgb(iter_frames(output), output.image.metadata),
    )


def _select_crop(size: tuple[int, ...], pixel_limit: int, pairs: Iterable[tuple[UInt32Array, UInt32Array]]) -> Rect:
    """Return a rectangle of at most `pixel_limit` pixels around the tile in which the `pairs` differ most."""
    width, height = size
    crop_width = min(width, max(math.isqrt(pixel_limit), pixel_limit // height), _MAX_CROP_SIDE)
    crop_height = min(height, pixel_limit // crop_width, _MAX_CROP_SIDE)
    center_y, center_x = height // 2, width // 2
    if (crop_width, crop_height) != size:
        errors = np.sum([_compute_tile_errors(*pair) for pair in pairs], axis=0)
        if errors.any():
            tile_indices = divmod(int(errors.argmax()), errors.shape[1])
            center_y, center_x = (index * _ERROR_TILE_SIDE + _ERROR_TILE_SIDE // 2 for index in tile_indices)
    top = max(0, min(center_y - crop_height // 2, height - crop_height))
    left = max(0, min(center_x - crop_width // 2, width - crop_width))
    return slice(top, top + crop_height), slice(left, left + crop_width)


def _compute_tile_errors(before: UInt32Array, after: UInt32Array) -> Float64Array:
    """Return the sum of squared differences of premultiplied RGBA in each tile, (tile rows, tile columns)."""

    def premultiply_alpha(pixels: UInt32Array) -> Float32Array:
        rgba = view_channels(pixels).astype(np.float32)
        if pixels.min() < MIN_OPAQUE:
            rgba[..., :3] *= rgba[..., 3:] / 255
        return rgba

    height, width = before.shape
    tile_rows = []
    for top in range(0, height, _ERROR_TILE_SIDE):
        rows = slice(top, top + _ERROR_TILE_SIDE)
        squares = np.square(premultiply_alpha(before[rows]) - premultiply_alpha(after[rows]))
        tile_rows.append(np.add.reduceat(squares.sum(axis=0).sum(axis=1), range(0, width, _ERROR_TILE_SIDE)))
    return np.array(tile_rows, np.float64)


def _encode_animations(pairs: Iterable[tuple[Frame, Frame]], crop: Rect, max_bytes: float) -> tuple[list[str], bool]:
    """Return the data URLs of both sides, and whether they reached `max_bytes` before the last pair.

    web/player.js relies on every frame replacing its rectangle, with no blending and no disposal.
    """
    _, _, width, height = get_xywh(crop)
    writer, full_rect = WebpWriter((width, height), 0, "fast"), get_full_rect((width, height))
    sides: tuple[list[EncodedFrame], ...] = [], []
    byte_count = pixels_since_keyframe = 0
    for pair in pairs:
        if is_truncated := byte_count > max_bytes:
            break
        if is_keyframe := pixels_since_keyframe > len(sides) * _KEYFRAME_AREA_FACTOR * width * height:
            pixels_since_keyframe = 0
        for frame, encoded_frames in zip(pair, sides, strict=True):
            dirty_rect = full_rect if is_keyframe else clip_to_window(frame.dirty_rect, crop)
            rect = ONE_PIXEL_RECT if is_empty_rect(dirty_rect) else align_rect(dirty_rect, 2)
            pixels = frame.pixels[crop][rect].copy()
            subframe = SubFrame(rect, frame.duration, pixels, blend_over=False, dispose_to_background=False)
            encoded_frames.append(writer.encode_frame(subframe))
            byte_count += len(encoded_frames[-1].data)
            pixels_since_keyframe += pixels.size
    return [build_data_url(writer.build_file(frames, Metadata()), "webp") for frames in sides], is_truncated
