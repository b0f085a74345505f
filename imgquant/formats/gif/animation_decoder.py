"""Decoding of GIF blocks to composited canvases.

Pillow's GIF plugin is not used, because it composites frames incorrectly. Pillow's LZW decoder is used.
"""

import struct
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.formats.compositor import Disposal, FrameControl, FrameRenderer, composite_animation
from imgquant.image.animation import Animation, Rect
from imgquant.image.packed import view_packed
from imgquant.image.rect import EMPTY_RECT, get_bbox, get_full_rect, make_clipped_rect
from imgquant.palette.histogram import composite_indices
from imgquant.runtime.arrays import UInt8Array, UInt32Array

from . import blocks
from .blocks import GifFile, ImageBlock, make_corrupt_error

# By disposal method. Early encoders wrote 4 instead of 3.
_DISPOSALS = {2: Disposal.BACKGROUND, 3: Disposal.PREVIOUS, 4: Disposal.PREVIOUS}
_VALID_CODE_SIZES = range(2, 12)  # A size above 8 violates the specification, but is decodable.
_MAX_PIXELS_PER_BYTE = 4096 * 8 // 12  # A 12-bit LZW code expands to at most 4096 pixels.
_MAX_FRAME_AREA_FACTOR = 4  # A frame may have this multiple of the canvas's pixel count.
_MIN_FRAME_PIXEL_LIMIT = 65_536  # A frame may have this many pixels, regardless of the canvas size.


class _GraphicControl(NamedTuple):
    delay: Fraction = Fraction(0)
    disposal: Disposal = Disposal.NONE
    transparent_index: int | None = None


def decode_animation(gif: GifFile) -> Animation:
    images = list(_iter_images_with_controls(gif))
    if not images:
        raise ImgquantError("the GIF contains no image; fetch or export it again")
    size = _get_canvas_size(gif.screen_size, images[0][0])
    for image_block, _ in images:
        _check_image_block(image_block, size)
    frame_controls = [
        FrameControl(make_clipped_rect(size, *image_block.xywh), control.delay, control.disposal)
        for image_block, control in images
    ]

    def create_renderers() -> Iterator[FrameRenderer]:
        for image_block, control in images:
            color_table = image_block.local_color_table or gif.global_color_table
            yield partial(_render_frame, image_block, color_table, control.transparent_index)

    return composite_animation(size, frame_controls, blocks.read_play_count(gif), create_renderers)


def _iter_images_with_controls(gif: GifFile) -> Iterator[tuple[ImageBlock, _GraphicControl]]:
    control = _GraphicControl()
    for block in gif.blocks:
        if isinstance(block, ImageBlock):
            yield block, control
            control = _GraphicControl()
        elif block.label == blocks.GRAPHIC_CONTROL_LABEL:
            if block.raw[2] != 4:
                raise make_corrupt_error(f"a graphic control extension has size {block.raw[2]} instead of 4")
            flags, delay, transparent_index = struct.unpack_from("<BHB", block.raw, 3)
            disposal = _DISPOSALS.get(flags >> 2 & 7, Disposal.NONE)
            control = _GraphicControl(Fraction(delay, 100), disposal, transparent_index if flags & 1 else None)


def _get_canvas_size(screen_size: tuple[int, int], first_image: ImageBlock) -> tuple[int, int]:
    """Return `screen_size` enlarged to contain `first_image`, as in Chromium. Some encoders write a size of 0."""
    left, top, width, height = first_image.xywh
    size = max(screen_size[0], left + width), max(screen_size[1], top + height)
    if 0 in size:
        raise ImgquantError("the image has no pixels")
    return size


def _check_image_block(image_block: ImageBlock, size: tuple[int, int]) -> None:
    _, _, width, height = image_block.xywh
    if width * height and image_block.image_data[0] not in _VALID_CODE_SIZES:
        raise make_corrupt_error(f"invalid LZW code size {image_block.image_data[0]}")
    if width * height > len(image_block.image_data) * _MAX_PIXELS_PER_BYTE:
        raise make_corrupt_error(f"the LZW data is too short for a {width}x{height} frame")
    # Pixels outside the canvas are decoded too, so bound their memory by the canvas size, which the caller limits.
    decoded_row_count = height if image_block.is_interlaced else min(height, size[1])
    if width * decoded_row_count > max(_MAX_FRAME_AREA_FACTOR * size[0] * size[1], _MIN_FRAME_PIXEL_LIMIT):
        raise make_corrupt_error(f"a {width}x{height} frame is too large for the {size[0]}x{size[1]} canvas")


def _render_frame(
    image_block: ImageBlock, color_table: bytes | memoryview, transparent_index: int | None, canvas: UInt32Array
) -> Rect:
    height, width = canvas.shape
    if not canvas.size:
        return EMPTY_RECT
    indices, palette = _decode_indices(image_block, height)[:height, :width], _build_palette(color_table)
    # Many screen recorders store every frame at the canvas size, with nearly all pixels transparent.
    modified_rect = (
        get_full_rect((width, height)) if transparent_index is None else get_bbox(indices != transparent_index)
    )
    composite_indices(canvas[modified_rect], indices[modified_rect], palette, transparent_index)
    return modified_rect


def _decode_indices(image_block: ImageBlock, visible_row_count: int) -> UInt8Array:
    _, _, width, height = image_block.xywh
    image = Image.new("L", (width, height if image_block.is_interlaced else visible_row_count), None)
    try:
        image.frombytes(image_block.image_data[1:], "gif", image_block.image_data[0], image_block.is_interlaced, -1)
    except ValueError:
        raise make_corrupt_error("the LZW data is incomplete or invalid") from None
    return np.asarray(image)


def _build_palette(color_table: bytes | memoryview) -> UInt32Array:
    """Return 256 packed RGBA colors. As in browsers, an index past the end of `color_table` is opaque black."""
    rgba = np.zeros((256, 4), np.uint8)
    rgba[: len(color_table) // 3, :3] = np.frombuffer(color_table, np.uint8).reshape(-1, 3)
    rgba[:, 3] = 255
    return view_packed(rgba)
