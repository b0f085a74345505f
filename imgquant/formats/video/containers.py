"""Detects video containers and checks that they are complete.

FFmpeg reads up to a truncation, or skips corrupt data, without reporting an error.
"""

from collections.abc import Callable
from typing import NamedTuple

# ISO base media brands of still images: AVIF, HEIC and Canon CR3.
_IMAGE_BRANDS = {b"avif", b"avis", b"heic", b"heix", b"hevc", b"hevx", b"mif1", b"msf1", b"crx "}
_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")  # An old MOV has no ftyp box.
_REQUIRED_BOX_TYPES = (b"moov", b"moof", b"mdat")
_EBML_ID, _SEGMENT_ID, _CLUSTER_ID = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # in an AVI that was written to a pipe


class VideoContainer(NamedTuple):
    demuxer: str  # FFmpeg's name
    is_complete: Callable[[bytes], bool]


def detect_container(data: bytes) -> VideoContainer | None:
    if data.startswith(_EBML_ID):
        return VideoContainer("matroska", _is_complete_matroska)
    if data[:4] == b"RIFF" and data[8:12] == b"AVI ":
        return VideoContainer("avi", _is_complete_avi)
    if data[4:8] in _FIRST_BOX_TYPES and b"\0" in data[:16]:  # Text, such as "The free", has no NUL.
        brands = {data[offset : offset + 4] for offset in range(8, min(256, int.from_bytes(data[:4])), 4)}
        return None if brands & _IMAGE_BRANDS else VideoContainer("mov", _is_complete_mp4)
    return None


def is_video(data: bytes) -> bool:
    return detect_container(data) is not None


def _is_complete_mp4(data: bytes) -> bool:
    """Check only the boxes that hold the video, since some cameras append data that is not a box."""
    offset, last_required_type = 0, b""
    while offset + 8 <= len(data):
        size, box_type = int.from_bytes(data[offset : offset + 4]), data[offset + 4 : offset + 8]
        if size == 1:
            size = int.from_bytes(data[offset + 8 : offset + 16])
        offset = offset + size if size else len(data)
        if box_type in _REQUIRED_BOX_TYPES:
            if offset > len(data):
                return False
            last_required_type = box_type
    return last_required_type != b"moof"  # A fragment header must be followed by its samples.


def _is_complete_avi(data: bytes) -> bool:
    offset = 0
    while data.startswith(b"RIFF", offset):
        size = int.from_bytes(data[offset + 4 : offset + 8], "little")
        if size == _UNKNOWN_RIFF_SIZE:
            return True
        offset += 8 + size
    return offset <= len(data)


def _is_complete_matroska(data: bytes) -> bool:
    """Check the element sizes down to each block. In a live recording, the segment and clusters have unknown sizes."""
    offset, end = 0, len(data)
    while offset < end:
        element_id = _read_vint(data, offset)
        size_field = _read_vint(data, offset + len(element_id))
        if not (0 < len(element_id) <= 4 and size_field):
            return False
        offset += len(element_id) + len(size_field)
        unknown_size = (1 << 7 * len(size_field)) - 1
        size = int.from_bytes(size_field) & unknown_size
        if element_id in (_SEGMENT_ID, _CLUSTER_ID) and size == unknown_size:
            continue
        if offset + size > end:
            return False
        if element_id == _SEGMENT_ID:
            end = offset + size
        elif element_id != _CLUSTER_ID:
            offset += size
    return offset == end


def _read_vint(data: bytes, offset: int) -> bytes:
    """Return the bytes of the EBML variable-size integer at `offset`, or b"" if there is none."""
    return data[offset : offset + 9 - data[offset].bit_length()] if offset < len(data) and data[offset] else b""
