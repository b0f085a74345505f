"""Parsing and serialization of PNG chunks."""

from collections.abc import Iterable

import deflate

from imgquant.errors import ImgquantError
from imgquant.formats.registry import PNG_SIGNATURE
from imgquant.image.metadata import Chunk

TRAILER = b"\0\0\0\0IEND\xaeB`\x82"
COLOR_TYPE_PALETTE, COLOR_TYPE_RGBA = 3, 6
COLOR_CHUNK_LENGTHS = {b"cICP": 4, b"sRGB": 1, b"gAMA": 4, b"cHRM": 32}
# IMAGE_CHUNK_TYPES define the pixels. DISPLAY_CHUNK_TYPES affect how a browser displays them.
IMAGE_CHUNK_TYPES = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND")
_FRAME_CHUNK_TYPES = (b"IDAT", b"fcTL", b"fdAT")
DISPLAY_CHUNK_TYPES = (b"iCCP", b"eXIf", *COLOR_CHUNK_LENGTHS)


def make_corrupt_error(cause: str) -> ImgquantError:
    return ImgquantError(f"the PNG is damaged ({cause}); fetch or export it again")


def parse_chunks(data: bytes) -> list[Chunk]:
    """Return the chunks through IEND. Unlike Pillow, this verifies the CRCs of the image data."""
    return parse_chunks_with_trailer(data)[0]


def parse_chunks_with_trailer(data: bytes) -> tuple[list[Chunk], memoryview]:
    """Return the chunks through IEND, and the bytes that follow IEND.

    After IDAT, the first bytes that are not a chunk end the list like IEND. The decoder detects missing rows or frames.
    """
    view, offset = memoryview(data), len(PNG_SIGNATURE)
    chunks: list[Chunk] = []
    has_image_data = False
    while not chunks or chunks[-1].type != b"IEND":
        end = offset + 8 + int.from_bytes(view[offset : offset + 4])
        chunk = Chunk(bytes(view[offset + 4 : offset + 8]), view[offset + 8 : end])
        is_complete = end <= len(data)
        if has_image_data and chunk.type not in _FRAME_CHUNK_TYPES and not (is_complete and chunk.type.isalpha()):
            trailer = view[len(data) if TRAILER.startswith(view[offset:]) else offset :]
            return [*chunks, Chunk(b"IEND", b"")], trailer
        if not is_complete:
            raise ImgquantError("the PNG is truncated; fetch or export it again")
        has_image_data |= chunk.type == b"IDAT"
        # The file may end inside the CRC. IEND has no data for its CRC to protect.
        is_crc_valid = deflate.crc32(view[offset + 4 : end]).to_bytes(4).startswith(view[end : end + 4])
        if chunk.type == b"IEND" and not (is_crc_valid or chunk.data):
            return [*chunks, chunk], view[end + 4 :]
        is_critical = not chunk.type[:1].islower()
        if not chunk.type.isalpha():
            raise make_corrupt_error(f"invalid chunk type at byte offset {offset + 4}")
        if not is_crc_valid and (is_critical or chunk.type in IMAGE_CHUNK_TYPES):
            raise make_corrupt_error(f"CRC mismatch in the {chunk.type.decode()} chunk")
        if is_critical and chunk.type not in IMAGE_CHUNK_TYPES:
            name = chunk.type.decode()
            raise ImgquantError(f"the PNG has the unknown critical chunk {name}; export it as a standard PNG")
        # Browsers ignore a display chunk with a bad CRC. Other chunks are kept: draw.io writes bad CRCs.
        if is_crc_valid or chunk.type not in DISPLAY_CHUNK_TYPES:
            chunks.append(chunk)
        offset = end + 4
    return chunks, view[offset:]


def is_animated(chunks: Iterable[Chunk]) -> bool:
    """Return whether acTL or fdAT is present, so that an APNG without acTL is not treated as a still image."""
    return any(chunk.type in (b"acTL", b"fdAT") for chunk in chunks)


def serialize_chunks(chunks: Iterable[Chunk]) -> list[bytes | memoryview]:
    """Return the buffers that concatenate to the PNG signature and `chunks`."""
    parts: list[bytes | memoryview] = [PNG_SIGNATURE]
    for chunk_type, chunk_data in chunks:
        checksum = deflate.crc32(chunk_data, deflate.crc32(chunk_type))
        parts += [len(chunk_data).to_bytes(4), chunk_type, chunk_data, checksum.to_bytes(4)]
    return parts
