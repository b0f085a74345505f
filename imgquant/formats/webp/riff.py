"""WebP's RIFF container."""

from collections.abc import Iterable

from imgquant.image.metadata import Chunk

ICC_FLAG, ALPHA_FLAG, EXIF_FLAG, XMP_FLAG, ANIMATION_FLAG = 0x20, 0x10, 0x08, 0x04, 0x02  # bits of the VP8X flags byte
FLAGS_OFFSET = 20  # file offset of the VP8X flags byte
FRAME_HEADER_LENGTH = 16  # the bytes of an ANMF chunk that precede its subchunks


def is_animated(data: bytes) -> bool:
    return (
        data[:4] + data[8:16] == b"RIFFWEBPVP8X"
        and len(data) > FLAGS_OFFSET
        and bool(data[FLAGS_OFFSET] & ANIMATION_FLAG)
    )


def parse_chunks(data: bytes) -> tuple[list[Chunk], memoryview]:
    """Return the chunks of a WebP file and the bytes that follow its RIFF container."""
    view, offset, end = memoryview(data), 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    chunks = []
    while offset + 8 <= end:
        size = int.from_bytes(data[offset + 4 : offset + 8], "little")
        chunks.append(Chunk(data[offset : offset + 4], view[offset + 8 : min(end, offset + 8 + size)]))
        offset += 8 + size + size % 2
    return chunks, view[end:]


def serialize_chunks(chunks: Iterable[Chunk]) -> bytes:
    parts: list[bytes | memoryview] = []
    for chunk_type, chunk_data in chunks:
        parts += [chunk_type, len(chunk_data).to_bytes(4, "little"), chunk_data, bytes(len(chunk_data) % 2)]
    return b"".join(parts)


def build_webp_file(chunks: Iterable[Chunk]) -> bytes:
    return serialize_chunks([Chunk(b"RIFF", b"WEBP" + serialize_chunks(chunks))])
