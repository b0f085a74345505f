"""Decoding of PNG chunks to Pillow images, one strip of rows at a time.

Pillow's PNG plugin is not used: it is slow to import, inflates at a third of libdeflate's speed,
and silently fills missing rows with zeros. Pillow's decoder still reverses the filters.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import deflate
from PIL import Image

from imgquant.image.metadata import Chunk
from imgquant.runtime.parallel import split_range

from .chunks import make_corrupt_error
from .inflate import inflate_rows

_GRAY, _RGB, _PALETTE, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNEL_COUNTS = {_GRAY: 1, _RGB: 3, _PALETTE: 1, _GRAY_ALPHA: 2, _RGBA: 4}
# (color type, bit depth) -> Pillow's (mode, raw mode)
_MODES = {
    (_GRAY, 1): ("1", "1"), (_GRAY, 2): ("L", "L;2"), (_GRAY, 4): ("L", "L;4"), (_GRAY, 8): ("L", "L"),
    (_GRAY, 16): ("I;16", "I;16B"),
    (_RGB, 8): ("RGB", "RGB"), (_RGB, 16): ("RGB", "RGB;16B"),
    (_PALETTE, 1): ("P", "P;1"), (_PALETTE, 2): ("P", "P;2"), (_PALETTE, 4): ("P", "P;4"), (_PALETTE, 8): ("P", "P"),
    (_GRAY_ALPHA, 8): ("LA", "LA"), (_GRAY_ALPHA, 16): ("RGBA", "RGBA"),
    (_RGBA, 8): ("RGBA", "RGBA"), (_RGBA, 16): ("RGBA", "RGBA;16B"),
}  # fmt: skip
# (left, top, x_step, y_step) of each interlace pass
_ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
_STRIP_PIXELS = 400_000  # Smaller strips stay in cache, but each strip must reacquire the GIL.
# Memory budget for the compressed plus the inflated rows, in addition to the image's 4 bytes per pixel.
_BUFFER_BASE_BYTES, _BUFFER_BYTES_PER_PIXEL = 30_000_000, 7


class ImageStrip(NamedTuple):
    """The pixels of one `region` (rows, columns) of an image."""

    image: Image.Image  # in the file's mode, with any tRNS in its `info`
    region: tuple[slice, slice] = (slice(None), slice(None))
    low_bytes: Image.Image | None = None  # set if `image` holds only the high bytes of 16-bit samples
    alpha: Image.Image | None = None  # set if the file has alpha but the mode of `image` does not


def decode_png_strips(chunks: Sequence[Chunk]) -> Iterator[ImageStrip]:
    width, height, bit_depth, color_type, _, filter_method, interlaced = struct.unpack_from(">IIBBBBB", chunks[0].data)
    if (color_type, bit_depth) not in _MODES or filter_method:
        raise make_corrupt_error(
            f"invalid IHDR: color type {color_type}, bit depth {bit_depth}, filter method {filter_method}"
        )
    palette_chunks = {
        chunk_type: bytes(chunk_data) for chunk_type, chunk_data in reversed(chunks) if chunk_type in (b"PLTE", b"tRNS")
    }
    if color_type == _PALETTE and b"PLTE" not in palette_chunks:
        raise make_corrupt_error("an indexed image has no PLTE chunk")
    mode, raw_mode = _MODES[color_type, bit_depth]
    raw_modes = [raw_mode, f"{mode};16L"] if raw_mode.startswith(f"{mode};16") else [raw_mode]
    # Pillow cannot repack a row of 1, 2 or 4-bit samples, and such an image takes little memory.
    # Scaling 16-bit samples makes copies of four bytes each.
    max_strip_pixels = {8: _STRIP_PIXELS, 16: _STRIP_PIXELS // 4}.get(bit_depth, width * height)
    strips = list(_iter_strip_ranges(width, height, interlaced, max_strip_pixels))
    strip_lengths = [  # in bytes, including each row's filter type
        len(rows) * (1 + (len(columns) * bit_depth * _CHANNEL_COUNTS[color_type] + 7) // 8)
        for rows, columns, _ in strips
    ]
    payloads = [chunk_data for chunk_type, chunk_data in chunks if chunk_type == b"IDAT"]
    buffers = inflate_rows(payloads, strip_lengths, _BUFFER_BASE_BYTES + _BUFFER_BYTES_PER_PIXEL * width * height)

    images: list[Image.Image] = []
    for (rows, columns, is_continuation), buffer in zip(strips, buffers, strict=True):
        # Filters refer to the row above, so a strip starts with the last row of the previous strip.
        filtered = b"".join([b"\0", _pack_last_row(images, raw_mode), buffer]) if is_continuation else buffer
        stream = deflate.zlib_compress(filtered, 0)  # Pillow's decoder accepts only a zlib stream.
        top = rows.start - is_continuation * rows.step
        images = [Image.new(mode, (len(columns), len(rows) + is_continuation), None) for _ in raw_modes]
        for image, image_raw_mode in zip(images, raw_modes, strict=True):
            image.frombytes(stream, "zip", image_raw_mode)
        image, *low_bytes = images
        if (color_type, bit_depth) == (_GRAY_ALPHA, 16):
            # Each pixel's four bytes were decoded as four 8-bit channels.
            image, *low_bytes = (
                Image.merge("LA", [image.getchannel(channel), image.getchannel(channel + 2)]) for channel in (0, 1)
            )
        if color_type == _PALETTE:
            image.putpalette(palette_chunks[b"PLTE"])
        if b"tRNS" in palette_chunks and color_type < _GRAY_ALPHA:
            image.info["transparency"] = _parse_transparency(palette_chunks[b"tRNS"], color_type, bit_depth)
        region = slice(top, rows.stop, rows.step), slice(columns.start, None, columns.step)
        yield ImageStrip(image, region, next(iter(low_bytes), None))


def _iter_strip_ranges(
    width: int, height: int, interlaced: int, max_strip_pixels: int
) -> Iterator[tuple[range, range, bool]]:
    """Yield, in file order, each strip's rows and columns and whether it continues the previous strip's pass."""
    for left, top, x_step, y_step in _ADAM7 if interlaced else [(0, 0, 1, 1)]:
        if columns := range(left, width, x_step):
            rows = range(top, height, y_step)
            for strip in split_range(len(rows), max_strip_pixels // len(columns)):
                yield rows[strip], columns, strip.start > 0


def _pack_last_row(images: Sequence[Image.Image], raw_mode: str) -> bytearray:
    """Return the unfiltered bytes of the last row. `images` is one image, or a high-byte and a low-byte image."""
    rows = []
    for image in images:
        # Cropping would import decimal.
        row_image = Image.new(image.mode, (image.width, 1), None)
        row_image.paste(image, (0, 1 - image.height))
        rows.append(row_image.tobytes("raw", raw_mode if len(images) == 1 else image.mode))
    interleaved = bytearray(sum(map(len, rows)))
    for index, row in enumerate(rows):
        interleaved[index :: len(rows)] = row
    return interleaved


def _parse_transparency(chunk_data: bytes, color_type: int, bit_depth: int) -> object:
    """Return the palette's alpha values from tRNS, or its color key scaled like the decoded samples."""
    if color_type == _PALETTE:
        return chunk_data[:256]
    max_value = (1 << bit_depth) - 1
    color_key = [sample & max_value for sample in struct.unpack_from(f">{_CHANNEL_COUNTS[color_type]}H", chunk_data)]
    return tuple(color_key) if color_type == _RGB else color_key[0] * max(max_value, 255) // max_value
