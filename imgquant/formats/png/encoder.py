"""Writing palette PNGs."""

import struct

import deflate
import numpy as np

from imgquant.formats.deflate.encoder import ParseParams, deflate_rows
from imgquant.formats.metadata.png import build_file_with_metadata
from imgquant.image.indexed import IndexedImage, get_bit_depth, pack_rows
from imgquant.image.metadata import Chunk, Metadata
from imgquant.parameters import Effort
from imgquant.runtime.arrays import UInt8Array

from .chunks import COLOR_TYPE_PALETTE

_FAST_LIBDEFLATE_LEVEL = 3
# `normal` is within 2 to 5% of zopfli's size in 1/300 of its time; `max` is within 1 to 2% in 1/40.
_PARSE_PARAMS = {"normal": ParseParams(16, -48, 0, 1), "max": ParseParams(256, 0, 258, 2)}
_FILTER_UP = 2  # the filter type that subtracts the row above
_MIN_REPEATED_ROW_FRACTION = 0.5  # of nonzero rows; below it, a second pass with the Up filter rarely saves bytes


def encode_indexed(image: IndexedImage, metadata: Metadata, effort: Effort) -> bytes:
    image_data = encode_indexed_idat(image.indices, get_bit_depth(len(image.palette)), effort)
    return build_file_with_metadata(
        [*build_header_chunks(image.indices.shape[::-1], image.palette), Chunk(b"IDAT", image_data)], metadata
    )


def build_ihdr(size: tuple[int, int], bit_depth: int, color_type: int) -> Chunk:
    return Chunk(b"IHDR", struct.pack(">IIBBBBB", *size, bit_depth, color_type, 0, 0, 0))


def build_header_chunks(size: tuple[int, int], palette: UInt8Array) -> list[Chunk]:
    """Return IHDR, PLTE and, if `palette` has transparency, tRNS."""
    alphas = palette[:, 3].tobytes().rstrip(b"\xff")
    return [
        build_ihdr(size, get_bit_depth(len(palette)), COLOR_TYPE_PALETTE),
        Chunk(b"PLTE", palette[:, :3].tobytes()),
        *([Chunk(b"tRNS", alphas)] if alphas else []),
    ]


def encode_indexed_idat(indices: UInt8Array, bit_depth: int, effort: Effort) -> bytes:
    # Rows use filter type 0 (None), because differences between palette indices are not meaningful.
    rows = pack_rows(indices, bit_depth, prefix_bytes=1)
    if effort == "fast":
        return bytes(deflate.zlib_compress(rows.ravel().data, _FAST_LIBDEFLATE_LEVEL))
    stream = deflate_rows(rows, _PARSE_PARAMS[effort])
    # Up turns a repeated row (heat maps, bar charts) into a zero run, which is cheaper than a match one row back.
    is_nonzero_row = rows[1:].max(axis=1) > 0
    is_repeated_row = is_nonzero_row & ~(rows[1:] != rows[:-1]).any(axis=1)
    if np.count_nonzero(is_repeated_row) <= _MIN_REPEATED_ROW_FRACTION * np.count_nonzero(is_nonzero_row):
        return stream
    rows[1:][is_repeated_row] = 0
    rows[1:, 0][is_repeated_row] = _FILTER_UP
    return min(stream, deflate_rows(rows, _PARSE_PARAMS[effort]), key=len)
