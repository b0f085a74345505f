"""Reading, writing and stripping PNG metadata."""

import struct
from collections.abc import Sequence

import deflate

from imgquant.formats.png import chunks
from imgquant.formats.png.chunks import COLOR_CHUNK_LENGTHS, DISPLAY_CHUNK_TYPES, IMAGE_CHUNK_TYPES
from imgquant.image.metadata import Chunk, Metadata
from imgquant.parameters import MetadataPolicy
from imgquant.preprocess.orientation import build_orientation_exif, read_exif_orientation

from .png_hints import HINT_CHUNK_TYPES, insert_hints, read_hints
from .png_text import (
    RAW_EXIF_KEYWORDS,
    TEXT_CHUNK_TYPES,
    XMP_KEYWORD,
    decode_raw_profile,
    get_keyword,
    get_text,
    inflate_stream,
    make_text_chunk,
)
from .privacy import is_private_key

MARKER_CHUNK_TYPE = b"iqNT"  # private, and not to be copied by an editor that changes the pixels
_RESOLUTION = struct.Struct(">IIB")  # pHYs: x, y and unit
_NINE_PATCH_TYPES = (b"npTc", b"npLb", b"npOl")
_GEOMETRY_TYPES = (b"sCAL", b"oFFs")
_IDAT_OFFSETS_TYPE = b"iDOT"  # byte offsets into the image data, in every macOS screenshot
_NON_PRIVATE_TYPES = (
    b"pHYs",
    b"mDCV",
    b"cLLI",
    MARKER_CHUNK_TYPE,
    *HINT_CHUNK_TYPES,
    *_NINE_PATCH_TYPES,
    *_GEOMETRY_TYPES,
)
# Marked as unsafe to copy, but valid for any visually equivalent image.
_COPYABLE_TYPES = (b"tIME", b"sCAL", b"sTER", b"orNT", b"mDCV", b"cLLI")
_SIGNATURE, _LAYERS, _GAIN_MAP = "a signature", "editor layers", "a gain map"
_UNSAFE_CHUNK_DESCRIPTIONS = {
    b"caBX": _SIGNATURE, b"dSIG": _SIGNATURE, b"gmAP": _GAIN_MAP, b"gdAT": _GAIN_MAP,
    **dict.fromkeys((b"mkBF", b"mkTS", b"mkBS", b"mkBT", b"prVW"), _LAYERS),
}  # fmt: skip


def read_metadata(png_chunks: Sequence[Chunk], trailer: memoryview) -> Metadata:
    """Parse ancillary chunks. Browsers render progressively, so only a display chunk's first pre-IDAT copy applies."""
    effective_chunks: dict[bytes, bytes] = {}
    groups: dict[str, list[Chunk]] = {"text": [], "private": [], "post_idat": [], "nine_patch": [], "geometry": []}
    unsafe_items = ["data after the image"] if bytes(trailer).strip(b"\0\t\n\r ") else []
    animation_chunk_types = [chunk_type for chunk_type, _ in png_chunks if chunk_type in (b"acTL", b"fcTL", b"IDAT")]
    if animation_chunk_types[:2] == [b"acTL", b"IDAT"]:
        unsafe_items.append("a hidden default image")
    exif = xmp = marker = None
    has_seen_idat = False
    for chunk_type, view in png_chunks:
        has_seen_idat |= chunk_type == b"IDAT"
        if chunk_type in (*IMAGE_CHUNK_TYPES, *HINT_CHUNK_TYPES, _IDAT_OFFSETS_TYPE):
            continue
        chunk = Chunk(chunk_type, chunk_data := bytes(view))
        if chunk_type == b"eXIf":
            exif = exif or chunk_data.removeprefix(b"Exif\0\0")
        if chunk_type == b"pHYs" or (chunk_type in DISPLAY_CHUNK_TYPES and not has_seen_idat):
            effective_chunks.setdefault(chunk_type, chunk_data)
        elif chunk_type in DISPLAY_CHUNK_TYPES:
            if chunk_type != b"eXIf":
                groups["post_idat"].append(chunk)
        elif chunk_type == MARKER_CHUNK_TYPE:
            marker = chunk_data
        elif chunk_type in _NINE_PATCH_TYPES:
            groups["nine_patch"].append(chunk)
        elif chunk_type in TEXT_CHUNK_TYPES and xmp is None and get_keyword(chunk) == XMP_KEYWORD:
            xmp = get_text(chunk)
        elif chunk_type in TEXT_CHUNK_TYPES:
            groups["private" if _is_private(chunk) else "text"].append(chunk)
        elif chunk_type in _GEOMETRY_TYPES and not has_seen_idat:
            groups["geometry"].append(chunk)
        elif chunk_type[3:].islower() or chunk_type in _COPYABLE_TYPES:  # A lowercase last letter is safe-to-copy.
            # An editor may move an unknown safe-to-copy chunk relative to PLTE, but not across IDAT.
            groups["post_idat" if has_seen_idat else "private"].append(chunk)
        else:
            unsafe_items.append(_UNSAFE_CHUNK_DESCRIPTIONS.get(chunk_type, f"the chunk {chunk_type.decode()}"))
    iccp_data, phys_data = effective_chunks.get(b"iCCP"), effective_chunks.get(b"pHYs", b"")
    return Metadata(
        icc_profile=iccp_data and inflate_stream(iccp_data.partition(b"\0")[2][1:]),
        color_chunks=tuple(
            Chunk(chunk_type, effective_chunks[chunk_type])
            for chunk_type, expected_length in COLOR_CHUNK_LENGTHS.items()
            if len(effective_chunks.get(chunk_type, b"")) == expected_length
        ),
        resolution=_RESOLUTION.unpack(phys_data) if len(phys_data) == _RESOLUTION.size else None,
        orientation=read_exif_orientation(exif) if b"eXIf" in effective_chunks else 1,
        nine_patch_chunks=tuple(groups["nine_patch"]),
        marker=marker,
        text_chunks=tuple(groups["text"]),
        geometry_chunks=tuple(groups["geometry"]),
        hint_chunks=read_hints(png_chunks),
        exif=exif,
        xmp=xmp,
        private_chunks=tuple(groups["private"]),
        post_idat_chunks=tuple(groups["post_idat"]),
        unsafe_to_copy=tuple(dict.fromkeys(unsafe_items)),
    )


def build_file_with_metadata(image_chunks: Sequence[Chunk], metadata: Metadata) -> bytes:
    """Serialize `image_chunks` (IHDR up to, but excluding, IEND) with `metadata`. The inverse of `read_metadata`."""
    pre_idat_chunks = [chunk for chunk in metadata.color_chunks if not (metadata.icc_profile and chunk.type == b"sRGB")]
    post_idat_chunks = list(metadata.post_idat_chunks)
    if metadata.icc_profile:
        pre_idat_chunks.append(Chunk(b"iCCP", b"ICC\0\0" + deflate.zlib_compress(metadata.icc_profile, 9)))
    if metadata.resolution:
        pre_idat_chunks.append(Chunk(b"pHYs", _RESOLUTION.pack(*metadata.resolution)))
    if exif := metadata.exif or (metadata.orientation != 1 and build_orientation_exif(metadata.orientation)):
        # Browsers ignore eXIf after IDAT, so an orientation that had no effect in the input is written there.
        is_orientation_effective = read_exif_orientation(exif) == metadata.orientation
        (pre_idat_chunks if is_orientation_effective else post_idat_chunks).append(Chunk(b"eXIf", exif))
    if metadata.xmp:
        pre_idat_chunks.append(Chunk(b"iTXt", XMP_KEYWORD + b"\0\0\0\0\0" + metadata.xmp))
    if metadata.marker:
        pre_idat_chunks.append(Chunk(MARKER_CHUNK_TYPE, metadata.marker))
    comments = [make_text_chunk(b"Comment", comment) for comment in metadata.comments]
    pre_idat_chunks += [
        *metadata.nine_patch_chunks,
        *metadata.geometry_chunks,
        *metadata.text_chunks,
        *comments,
        *metadata.private_chunks,
    ]
    image_chunks = insert_hints(image_chunks, metadata.hint_chunks)
    return b"".join(
        chunks.serialize_chunks(
            [image_chunks[0], *pre_idat_chunks, *image_chunks[1:], *post_idat_chunks, Chunk(b"IEND", b"")]
        )
    )


def strip_metadata(data: bytes, metadata: Metadata, policy: MetadataPolicy) -> bytes:
    (header, *other_chunks), trailer = chunks.parse_chunks_with_trailer(data)
    excluded_types = (*TEXT_CHUNK_TYPES, *_GEOMETRY_TYPES) if policy == "none" else ()
    retained_chunks = [chunk for chunk in other_chunks if not (_is_private(chunk) or chunk.type in excluded_types)]
    if len(retained_chunks) == len(other_chunks) and not trailer and data.endswith(chunks.TRAILER):
        return data
    orientation_chunks = (
        [Chunk(b"eXIf", build_orientation_exif(metadata.orientation))] if metadata.orientation != 1 else []
    )
    return b"".join(chunks.serialize_chunks([header, *orientation_chunks, *retained_chunks]))


def read_raw_profile_exif(metadata: Metadata) -> bytes | None:
    """Return the EXIF block from an ImageMagick raw profile text chunk, if there is one."""
    for chunk in metadata.private_chunks:
        is_exif = chunk.type in TEXT_CHUNK_TYPES and get_keyword(chunk) in RAW_EXIF_KEYWORDS
        if is_exif and (profile := decode_raw_profile(get_text(chunk))):
            return profile.removeprefix(b"Exif\0\0")
    return None


def _is_private(chunk: Chunk) -> bool:
    if chunk.type in TEXT_CHUNK_TYPES:
        return is_private_key(get_keyword(chunk))
    return chunk.type == b"eXIf" or chunk.type not in (*IMAGE_CHUNK_TYPES, *DISPLAY_CHUNK_TYPES, *_NON_PRIVATE_TYPES)
