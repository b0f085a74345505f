"""Metadata of the read-only formats: JPEG, AVIF, HEIC, TIFF and BMP."""

import re
import struct
from contextlib import suppress

from PIL import Image

from imgquant.image.metadata import Chunk, Metadata
from imgquant.preprocess.orientation import read_exif_orientation

from .adobe_rgb import build_adobe_rgb_profile

# Codes of ITU-T H.273.
_SRGB_PRIMARIES, _UNSPECIFIED_PRIMARIES, _SRGB_TRANSFER = 1, 2, 13
_SRGB_LIKE_TRANSFERS = (1, 2, 6, _SRGB_TRANSFER)  # Browsers display BT.709, unspecified and BT.601 images as sRGB.
_HDR_TRANSFERS = (16, 18)
_INCHES_PER_METER = 1 / 0.0254
_EXIF_IFD, _COLOR_SPACE, _INTEROP_IFD, _INTEROP_INDEX = 0x8769, 0xA001, 0xA005, 1  # EXIF tags
_DIB_HEADER_OFFSET, _DIB_V4_LENGTH, _DIB_V5_LENGTH = 14, 108, 124
_CALIBRATED_RGB, _EMBEDDED_PROFILE = bytes(4), b"DEBM"  # values of a DIB header's color space type


def read_metadata(image: Image.Image, data: bytes) -> Metadata:
    exif, xmp, comment = (image.info.get(key) for key in ("exif", "xmp", "comment"))
    exif = exif and exif.removeprefix(b"Exif\0\0")
    metadata = Metadata(
        icc_profile=image.info.get("icc_profile"),
        resolution=convert_dpi_to_resolution(*image.info.get("dpi", (0, 0))),
        orientation=read_exif_orientation(exif),
        exif=exif,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        comments=(comment,) if comment else (),
    )
    if image.format == "BMP":
        return _add_bmp_color_space(metadata, data)
    if data[4:8] == b"ftyp":
        return metadata._replace(color_chunks=_read_cicp_chunks(data, bool(metadata.icc_profile)))
    if not metadata.icc_profile and exif and _declares_adobe_rgb(image):
        return metadata._replace(icc_profile=build_adobe_rgb_profile())
    return metadata


def convert_dpi_to_resolution(x_dpi: float, y_dpi: float) -> tuple[int, int, int] | None:
    """Return the pHYs fields (x and y in pixels per meter, unit 1), or None if a DPI value is out of range."""
    is_valid = 0 < x_dpi < 1e6 and 0 < y_dpi < 1e6
    return (round(x_dpi * _INCHES_PER_METER), round(y_dpi * _INCHES_PER_METER), 1) if is_valid else None


def _declares_adobe_rgb(image: Image.Image) -> bool:
    """Detect Adobe RGB by DCF's "option file" interoperability index, or by the nonstandard ColorSpace value 2."""
    with suppress(Exception):  # Damaged metadata does not make the image unreadable.
        exif = image.getexif()
        color_space = exif.get_ifd(_EXIF_IFD).get(_COLOR_SPACE)
        return bool(color_space == 2 or (color_space != 1 and exif.get_ifd(_INTEROP_IFD).get(_INTEROP_INDEX) == "R03"))
    return False


def _add_bmp_color_space(metadata: Metadata, data: bytes) -> Metadata:
    """Add the primaries or ICC profile of a version 4 or 5 DIB header, which Pillow does not report."""
    header = data[_DIB_HEADER_OFFSET : _DIB_HEADER_OFFSET + _DIB_V5_LENGTH]
    header = header[: int.from_bytes(header[:4], "little")]
    color_space_type = header[56:60]
    if len(header) == _DIB_V5_LENGTH and color_space_type == _EMBEDDED_PROFILE:
        offset, length = struct.unpack_from("<II", header, 112)
        return metadata._replace(icc_profile=data[_DIB_HEADER_OFFSET + offset :][:length])
    if len(header) >= _DIB_V4_LENGTH and color_space_type == _CALIBRATED_RGB:
        # The endpoints are XYZ of red, green and blue. Gamma is 16.16 fixed point; PNG's values are scaled by 1e5.
        *endpoints, gamma = struct.unpack_from("<10I", header, 60)
        chromaticities = [
            1e5 * endpoints[start + axis] / (sum(endpoints[start : start + 3]) or 1)
            for start in (0, 3, 6)
            for axis in (0, 1)
        ]
        if all(chromaticities) and gamma >= 1 << 15:
            primaries = Chunk(b"cHRM", struct.pack(">8I", 31270, 32900, *map(round, chromaticities)))
            return metadata._replace(color_chunks=(Chunk(b"gAMA", round(1e5 * 65536 / gamma).to_bytes(4)), primaries))
    return metadata


def _read_cicp_chunks(data: bytes, has_profile: bool) -> tuple[Chunk, ...]:
    """Return an AVIF's or HEIC's primaries and transfer function as a cICP chunk; Pillow does not report them."""
    # The first colr box belongs to the primary image; a later one may belong to a phone's HDR gain map.
    colr_match = re.search(rb"colr(?:nclx\0(.)\0(.)|prof|rICC)", data[:65536], re.DOTALL)
    if not (colr_match and colr_match[1]):
        return ()
    primaries, transfer = colr_match[1][0], colr_match[2][0]
    if primaries == _UNSPECIFIED_PRIMARIES:
        primaries = _SRGB_PRIMARIES
    if transfer in _SRGB_LIKE_TRANSFERS:
        transfer = _SRGB_TRANSFER
    if transfer not in _HDR_TRANSFERS and (has_profile or (primaries, transfer) == (_SRGB_PRIMARIES, _SRGB_TRANSFER)):
        return ()
    return (Chunk(b"cICP", bytes([primaries, transfer, 0, 1])),)
