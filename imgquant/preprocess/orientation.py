"""Reading, applying and resetting the EXIF orientation."""

import re
import struct

from PIL import Image

from imgquant.image.metadata import Metadata
lazy from imgquant.runtime.arrays import AnyArray

_ORIENTATION_TAG = 0x0112
_FIELD_TYPE_SHORT = 3
_IFD_ENTRY_LENGTH, _IFD_VALUE_OFFSET = 12, 8  # in bytes
# Orientation -> (is_transposed, row_step, column_step). The steps apply after the transposition.
_TRANSFORMS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def apply_orientation(pixels: AnyArray, metadata: Metadata) -> tuple[AnyArray, Metadata]:
    """Rotate or flip `pixels`, and reset the orientation in `metadata` so that viewers do not apply it again."""
    if metadata.orientation == 1:
        return pixels, metadata
    is_transposed, row_step, column_step = _TRANSFORMS[metadata.orientation]
    if is_transposed and metadata.resolution:
        x_resolution, y_resolution, unit = metadata.resolution
        metadata = metadata._replace(resolution=(y_resolution, x_resolution, unit))
    xmp = metadata.xmp and reset_xmp_orientation(metadata.xmp)
    metadata = metadata._replace(orientation=1, exif=reset_exif_orientation(metadata.exif or b""), xmp=xmp)
    return (pixels.T if is_transposed else pixels)[::row_step, ::column_step].copy(), metadata


def swaps_axes(orientation: int) -> bool:
    return orientation in _TRANSFORMS and _TRANSFORMS[orientation][0]


def reset_exif_orientation(exif: bytes) -> bytes:
    return _parse_and_reset_orientation(exif)[1]


def reset_xmp_orientation(xmp: bytes) -> bytes:
    """Set the orientation to 1, as an attribute or as an element, under any namespace prefix."""
    return re.sub(rb"(:Orientation(?:\s*=\s*[\"']|(?:\s[^<>]*)?>)\s*)[2-8](?=\s*[\"'<])", rb"\g<1>1", xmp)


def read_exif_orientation(exif: bytes | None) -> int:
    return _parse_and_reset_orientation(exif)[0]


def build_orientation_exif(orientation: int) -> bytes:
    """Return an EXIF block that contains only `orientation`."""
    exif = Image.Exif()
    exif[_ORIENTATION_TAG] = orientation
    return exif.tobytes().removeprefix(b"Exif\0\0")


def _parse_and_reset_orientation(block: bytes | None) -> tuple[int, bytes]:
    """Return the orientation and a copy of the EXIF `block` with the orientation set to 1.

    The value is patched in place, because reserializing would invalidate the offsets in a maker note.
    """
    exif = block or b""
    byte_order = "<" if exif.startswith(b"II") else ">"
    try:
        (ifd_offset,) = struct.unpack_from(byte_order + "I", exif, 4)
        (entry_count,) = struct.unpack_from(byte_order + "H", exif, ifd_offset)
        for entry_index in range(entry_count):
            entry_offset = ifd_offset + 2 + _IFD_ENTRY_LENGTH * entry_index
            tag, field_type = struct.unpack_from(byte_order + "HH", exif, entry_offset)
            if tag == _ORIENTATION_TAG:
                value_offset = entry_offset + _IFD_VALUE_OFFSET
                value_format = struct.Struct(byte_order + ("H" if field_type == _FIELD_TYPE_SHORT else "I"))
                (orientation,) = value_format.unpack_from(exif, value_offset)
                patched_exif = exif[:value_offset] + value_format.pack(1) + exif[value_offset + value_format.size :]
                return orientation if orientation in _TRANSFORMS else 1, patched_exif
    except struct.error:
        pass  # Viewers apply no orientation if the EXIF data is corrupt.
    return 1, exif
