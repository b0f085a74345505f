"""Updating the PNG ancillary chunks that depend on the orientation or the size of the image."""

import math
import re
import struct
from collections.abc import Callable

from imgquant.image.metadata import Chunk, Metadata
from imgquant.preprocess.orientation import reset_exif_orientation, reset_xmp_orientation, swaps_axes

from .png_text import (
    TEXT_CHUNK_TYPES,
    XMP_KEYWORD,
    decode_raw_profile,
    encode_raw_profile,
    get_keyword,
    get_text,
    replace_text,
)

_OFFSET = struct.Struct(">iiB")  # oFFs: x, y and unit
_PIXEL_UNIT = 0  # of oFFs; an offset in micrometers does not depend on the pixel size
_MAX_OFFSET = 2**31 - 1
_EXIF_PREFIX = b"Exif\0\0"


def reorient_chunks(metadata: Metadata, orientation: int) -> Metadata:
    """Return `metadata` for pixels to which the EXIF `orientation` has been applied."""
    metadata = _map_chunks(metadata, _reset_orientation)
    return _map_chunks(metadata, _swap_axes) if swaps_axes(orientation) else metadata


def scale_chunks(metadata: Metadata, x_scale: float, y_scale: float) -> Metadata:
    """Return `metadata` for an image whose width and height have been multiplied by `x_scale` and `y_scale`."""

    def scale_chunk(chunk: Chunk) -> Chunk:
        if pixel_size := _parse_pixel_size(chunk):
            width, height = float(pixel_size[0]) / x_scale, float(pixel_size[1]) / y_scale
            return Chunk(chunk.type, b"%c%.12g\0%.12g" % (chunk.data[0], width, height))
        if (offset := _parse_offset(chunk)) and offset[2] == _PIXEL_UNIT:
            x, y = (
                max(-_MAX_OFFSET, min(round(value), _MAX_OFFSET))
                for value in (offset[0] * x_scale, offset[1] * y_scale)
            )
            return Chunk(chunk.type, _OFFSET.pack(x, y, _PIXEL_UNIT))
        return chunk

    return _map_chunks(metadata, scale_chunk)


def _map_chunks(metadata: Metadata, transform: Callable[[Chunk], Chunk]) -> Metadata:
    return metadata._replace(
        text_chunks=tuple(map(transform, metadata.text_chunks)),
        geometry_chunks=tuple(map(transform, metadata.geometry_chunks)),
        private_chunks=tuple(map(transform, metadata.private_chunks)),
        post_idat_chunks=tuple(map(transform, metadata.post_idat_chunks)),
    )


def _reset_orientation(chunk: Chunk) -> Chunk:
    if chunk.type == b"orNT":
        return Chunk(chunk.type, b"\1")
    if chunk.type not in TEXT_CHUNK_TYPES:
        return chunk
    keyword = get_keyword(chunk).lower()
    if keyword == XMP_KEYWORD.lower():
        return replace_text(chunk, reset_xmp_orientation(get_text(chunk)))
    if keyword in (b"raw profile type exif", b"raw profile type app1", b"raw profile type xmp"):
        text = get_text(chunk)
        profile = decode_raw_profile(text)
        payload = profile.removeprefix(_EXIF_PREFIX)
        reset_payload = reset_exif_orientation if payload.startswith((b"II", b"MM")) else reset_xmp_orientation
        updated = profile.removesuffix(payload) + reset_payload(payload)
        return chunk if updated == profile else replace_text(chunk, encode_raw_profile(text.split()[0], updated))
    # Outside these namespaces, only an EXIF code is an orientation: "landscape" is the user's text.
    if re.fullmatch(rb"(exif|tiff|ifd0)[:.](\w+\.)?orientation", keyword) or (
        re.fullmatch(rb"([\w-]+:)?orientation", keyword) and re.fullmatch(rb"\s*[2-8]\s*", get_text(chunk))
    ):
        return replace_text(chunk, b"1")
    return chunk


def _swap_axes(chunk: Chunk) -> Chunk:
    if pixel_size := _parse_pixel_size(chunk):
        return Chunk(chunk.type, b"%c%b\0%b" % (chunk.data[0], pixel_size[1], pixel_size[0]))
    if offset := _parse_offset(chunk):
        return Chunk(chunk.type, _OFFSET.pack(offset[1], offset[0], offset[2]))
    return chunk


def _parse_pixel_size(chunk: Chunk) -> tuple[bytes, bytes] | None:
    """Return the pixel width and height of a valid sCAL chunk, as ASCII numbers."""
    if chunk.type != b"sCAL":
        return None
    width, _, height = bytes(chunk.data[1:]).rstrip(b"\0").partition(b"\0")
    try:
        return (width, height) if all(0 < float(dimension) < math.inf for dimension in (width, height)) else None
    except ValueError:
        return None


def _parse_offset(chunk: Chunk) -> tuple[int, int, int] | None:
    return _OFFSET.unpack(chunk.data) if chunk.type == b"oFFs" and len(chunk.data) == _OFFSET.size else None
