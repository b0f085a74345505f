"""Metadata extraction and uncompressed encoding of in-memory Pillow images."""

import io
import struct
from typing import TypeGuard

from PIL import Image, ImageFile

from imgquant.formats.limits import check_pixel_limit, convert_decoder_errors
from imgquant.formats.metadata.png import build_file_with_metadata
from imgquant.formats.metadata.read_only_formats import read_metadata
from imgquant.formats.png import chunks
from imgquant.image.metadata import Chunk, Metadata

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
_TIFF_MODES = ("CMYK", "LAB", "I;16L", "I", "F")
# Pillow's names for a PNG's color chunks, which it decodes to floats.
_COLOR_CHUNK_TYPES = {"gamma": b"gAMA", "chromaticity": b"cHRM"}
_PNG_FIXED_POINT_SCALE = 100_000
_TIFF_ORIENTATION_TAG = 274


def is_unloaded(image: Image.Image) -> TypeGuard[ImageFile.ImageFile]:
    """Return whether `image` still equals its file. Pillow loads before any edit, and then releases the file."""
    return isinstance(image, ImageFile.ImageFile) and image.fp is not None and image.tell() == 0


def has_multiple_frames(image: Image.Image) -> bool:
    with convert_decoder_errors():
        # The additional images of an MPO file are previews and depth maps.
        return image.format != "MPO" and bool(getattr(image, "is_animated", False))


def get_color_metadata(image: Image.Image) -> Metadata:
    """Return the ICC profile and color chunks of `image` if they remain valid after conversion to RGB."""
    metadata = _extract_metadata(image)
    if image.mode in ("CMYK", "LAB") or (metadata.icc_profile and metadata.icc_profile[16:20] != b"RGB "):
        return Metadata()
    return Metadata(metadata.icc_profile, metadata.color_chunks)


def encode_uncompressed(image: Image.Image, max_pixels: int) -> bytes:
    """Encode `image` as an uncompressed PNG or TIFF, so that it is decoded by the same rules as a file input."""
    check_pixel_limit(image.size, max_pixels)
    buffer = io.BytesIO()
    with convert_decoder_errors():
        image.load()
        metadata = _extract_metadata(image)
        if image.mode in _TIFF_MODES:
            # copy() drops the tags of a source TIFF, which Pillow would otherwise write to the output.
            image.copy().save(
                buffer,
                "TIFF",
                compression="raw",
                icc_profile=metadata.icc_profile,
                tiffinfo={_TIFF_ORIENTATION_TAG: metadata.orientation},
            )
            return buffer.getvalue()
        if image.mode not in _PNG_MODES:
            image = image.convert("LA" if image.mode == "La" else "RGBA")
        image.save(buffer, "PNG", compress_level=0, icc_profile=None)
    return build_file_with_metadata(
        [chunk for chunk in chunks.parse_chunks(buffer.getvalue())[:-1] if chunk.type in chunks.IMAGE_CHUNK_TYPES],
        metadata,
    )


def _extract_metadata(image: Image.Image) -> Metadata:
    with convert_decoder_errors():
        color_chunks = [Chunk(b"sRGB", bytes([image.info["srgb"]]))] if "srgb" in image.info else []
        for name, chunk_type in _COLOR_CHUNK_TYPES.items():
            if (value := image.info.get(name)) is not None:
                fields = value if isinstance(value, tuple) else (value,)
                fixed_point_fields = [round(_PNG_FIXED_POINT_SCALE * field) for field in fields]
                color_chunks.append(Chunk(chunk_type, struct.pack(f">{len(fields)}I", *fixed_point_fields)))
        metadata = read_metadata(image, b"")
    comments = tuple(text.encode() if isinstance(text, str) else text for text in metadata.comments)
    return metadata._replace(color_chunks=tuple(color_chunks), comments=comments)
