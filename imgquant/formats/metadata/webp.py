"""Reading, writing and stripping WebP metadata. Browsers ignore a WebP's EXIF orientation."""

from collections.abc import Sequence

from imgquant.formats.webp import riff
from imgquant.image.metadata import Chunk, Metadata

from .png import MARKER_CHUNK_TYPE, read_raw_profile_exif

_RETAINED_CHUNK_TYPES = (b"VP8X", b"ICCP", b"ALPH", b"VP8 ", b"VP8L", b"ANIM", b"ANMF", MARKER_CHUNK_TYPE)
_C2PA_CHUNK_TYPE = b"C2PA"


def read_metadata(data: bytes) -> Metadata:
    chunks, trailer = riff.parse_chunks(data)
    data_by_type = dict(reversed(chunks))
    profile, marker, exif, xmp = (
        bytes(data_by_type.get(chunk_type, b"")) or None
        for chunk_type in (b"ICCP", MARKER_CHUNK_TYPE, b"EXIF", b"XMP ")
    )
    other_chunks = [
        Chunk(chunk_type, bytes(chunk_data))
        for chunk_type, chunk_data in chunks
        if chunk_type not in (*_RETAINED_CHUNK_TYPES, b"EXIF", b"XMP ", _C2PA_CHUNK_TYPE)
    ]
    unsafe_items = {
        "data after the image": bytes(trailer).strip(b"\0\t\n\r "),
        "a signature": _C2PA_CHUNK_TYPE in data_by_type,
    }
    return Metadata(
        icc_profile=profile if b"VP8X" in data_by_type and data[riff.FLAGS_OFFSET] & riff.ICC_FLAG else None,
        marker=marker,
        exif=exif and exif.removeprefix(b"Exif\0\0"),
        xmp=xmp,
        webp_chunks=tuple(other_chunks),
        unsafe_to_copy=tuple(description for description, is_present in unsafe_items.items() if is_present),
    )


def build_file_with_metadata(
    image_chunks: Sequence[Chunk], size: tuple[int, int], flags: int, metadata: Metadata
) -> bytes:
    """Serialize `image_chunks` with `metadata`. `flags` holds the VP8X alpha and animation bits."""
    exif = metadata.exif or read_raw_profile_exif(metadata)
    leading_chunks = [Chunk(b"ICCP", metadata.icc_profile)] if metadata.icc_profile else []
    trailing_chunks = [
        Chunk(chunk_type, chunk_data)
        for chunk_type, chunk_data in ((b"EXIF", exif), (b"XMP ", metadata.xmp), (MARKER_CHUNK_TYPE, metadata.marker))
        if chunk_data
    ]
    chunks = [*leading_chunks, *image_chunks, *trailing_chunks, *metadata.webp_chunks]
    if len(chunks) == 1:
        return riff.build_webp_file(chunks)
    flags |= (
        riff.ICC_FLAG * bool(metadata.icc_profile) | riff.EXIF_FLAG * bool(exif) | riff.XMP_FLAG * bool(metadata.xmp)
    )
    header = flags.to_bytes(4, "little") + b"".join((dimension - 1).to_bytes(3, "little") for dimension in size)
    return riff.build_webp_file([Chunk(b"VP8X", header), *chunks])


def strip_metadata(data: bytes) -> bytes:
    first_chunk, *other_chunks = (chunk for chunk in riff.parse_chunks(data)[0] if chunk.type in _RETAINED_CHUNK_TYPES)
    if first_chunk.type == b"VP8X":
        first_chunk = first_chunk._replace(
            data=bytes([first_chunk.data[0] & ~(riff.EXIF_FLAG | riff.XMP_FLAG)]) + first_chunk.data[1:]
        )
    return riff.build_webp_file([first_chunk, *other_chunks])
