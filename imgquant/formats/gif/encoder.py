"""Encoding of still and animated GIFs."""

import struct
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from imgquant.errors import ImgquantError
from imgquant.formats.metadata.gif import build_metadata_blocks
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.animation import EncodedFrame, SubFrame
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.image.rect import get_full_rect, get_xywh
from imgquant.lzw.codec import encode_lzw, get_lzw_bands
from imgquant.parameters import Effort
from imgquant.runtime.arrays import UInt8Array

from . import blocks

_DISPOSE_NONE, _DISPOSE_BACKGROUND = 1, 2  # disposal methods
_COLOR_RESOLUTION_8_BITS = 0x70


def encode_indexed(image: IndexedImage, metadata: Metadata, effort: Effort) -> bytes:
    size = image.indices.shape[::-1]
    subframe = SubFrame(get_full_rect(size), Fraction(0), image, blend_over=False, dispose_to_background=False)
    frame = _encode_subframe(subframe, image.palette, get_lzw_bands(*image.indices.shape))
    return GifWriter(size, 1, image.palette).build_file([frame], metadata)


class GifWriter:
    def __init__(self, size: tuple[int, int], play_count: int, palette: UInt8Array | None) -> None:
        self.size, self.play_count, self.palette = size, play_count, palette

    def encode_frame(self, subframe: SubFrame) -> EncodedFrame:
        return _encode_subframe(subframe, self.palette, [slice(None)])

    def build_file(self, frames: Sequence[EncodedFrame], metadata: Metadata) -> bytes:
        needs_global_palette = any(frame.uses_global_palette for frame in frames)
        flags, color_table = _build_color_table(self.palette if needs_global_palette else None)
        header = b"GIF89a" + struct.pack("<2H3B", *self.size, flags | _COLOR_RESOLUTION_8_BITS, 0, 0)
        repeat_count = max(min(self.play_count, FORMAT_CAPABILITIES["gif"].max_play_count) - 1, 0)
        loop_data = b"\1" + repeat_count.to_bytes(2, "little")
        loop_extension = blocks.build_extension(blocks.APPLICATION_LABEL, blocks.LOOP_APPLICATION_IDS[0], loop_data)
        return b"".join(
            [
                header,
                color_table,
                b"" if self.play_count == 1 else loop_extension,
                *(frame.data for frame in frames),
                *build_metadata_blocks(metadata),
                blocks.TRAILER,
            ]
        )


def _encode_subframe(subframe: SubFrame, global_palette: UInt8Array | None, bands: list[slice]) -> EncodedFrame:
    assert isinstance(subframe.image, IndexedImage)
    palette, indices = subframe.image
    transparent_indices = np.flatnonzero(palette[:, 3] < 255).tolist()
    if len(transparent_indices) > 1 or palette[transparent_indices, 3].any():
        raise ImgquantError(
            "GIF supports one fully transparent color and no semitransparent colors; use another palette or format"
        )
    graphic_control = b""
    if transparent_indices or subframe.duration:
        disposal = _DISPOSE_BACKGROUND if subframe.dispose_to_background else _DISPOSE_NONE
        control_flags = disposal << 2 | bool(transparent_indices)
        delay_centiseconds = round(100 * subframe.duration)
        control_data = struct.pack("<BHB", control_flags, delay_centiseconds, *(transparent_indices or [0]))
        graphic_control = blocks.build_extension(blocks.GRAPHIC_CONTROL_LABEL, control_data)
    uses_global_palette = global_palette is not None and np.array_equal(palette, global_palette)
    flags, color_table = _build_color_table(None if uses_global_palette else palette)
    # Codes need only be as wide as the indices in use.
    code_size = max(2, max([int(indices.max()), *transparent_indices]).bit_length())
    image_data = blocks.build_sub_blocks(encode_lzw(indices, code_size, bands))
    descriptor = struct.pack("<c4HB", b",", *get_xywh(subframe.rect), flags)
    return EncodedFrame(
        b"".join([graphic_control, descriptor, color_table, bytes([code_size]), image_data, b"\0"]), uses_global_palette
    )


def _build_color_table(palette: UInt8Array | None) -> tuple[int, bytes]:
    """Return the descriptor's color table flags, and the RGB color table padded to a power of two entries."""
    if palette is None:
        return 0, b""
    index_bits = max(1, (len(palette) - 1).bit_length())
    return blocks.COLOR_TABLE_FLAG | index_bits - 1, palette[:, :3].tobytes().ljust(3 << index_bits, b"\0")
