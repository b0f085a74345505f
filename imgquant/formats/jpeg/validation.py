"""Checks that a JPEG's scans contain every block that its frame header declares (ITU-T T.81).

libjpeg fills missing blocks with gray and only warns, and Pillow discards the warning.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imgquant.errors import ImgquantError
from imgquant.runtime.arrays import UInt16Array, UInt64Array

from . import _scans

_SOF0, _SOF1, _SOF2, _DHT, _EOI, _SOS, _DRI = 0xC0, 0xC1, 0xC2, 0xC4, 0xD9, 0xDA, 0xDD
_SEGMENT_MARKER, _RESTART_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]"), re.compile(rb"\xff[\xd0-\xd7]")
_BLOCK_SIZE, _LAST_COEFFICIENT = 8, 63
_AC_TABLE_CLASS = 0x10
_MAX_CODE_LENGTH = 16
_TABLE_SIZE = 1 << _MAX_CODE_LENGTH
_PADDING_BYTES = 1024  # The kernel checks its offset only after each block.
# Some cameras leave a few bytes after the last block. More than this means that the blocks were misread.
_MAX_TRAILING_BYTES = 16


class _FrameHeader(NamedTuple):
    width: int
    height: int
    is_progressive: bool
    sampling: dict[int, tuple[int, int]]  # by component ID, the horizontal and vertical sampling factors


def check_scans(data: bytes) -> None:
    """Raise ImgquantError if a scan is incomplete.

    Arithmetic coding and Motion JPEG frames, which have no Huffman tables, are accepted unchecked.
    """
    tables: dict[int, UInt16Array] = {}
    nonzero_masks: dict[int, UInt64Array] = {}  # by component ID and block, the coefficients that earlier scans set
    header, restart_interval = _FrameHeader(0, 0, False, {}), 0
    for marker, payload, entropy_data in _iter_segments(data):
        if marker == _DHT:
            tables |= _parse_huffman_tables(payload)
        elif marker == _DRI:
            restart_interval = int.from_bytes(payload)
        elif marker in (_SOF0, _SOF1, _SOF2):
            height, width = struct.unpack_from(">HH", payload, 1)
            sampling = {
                component: divmod(factors, 16) for component, factors, _ in struct.iter_unpack("3B", payload[6:])
            }
            header = _FrameHeader(width, height, marker == _SOF2, sampling)
        elif marker == _SOS:
            if not (header.sampling and tables):
                return
            _check_scan(payload, entropy_data, header, tables, restart_interval, nonzero_masks)
    if len(nonzero_masks) < len(header.sampling):
        raise _make_damage_error()


def _check_scan(
    payload: bytes,
    entropy_data: bytes,
    header: _FrameHeader,
    tables: dict[int, UInt16Array],
    restart_interval: int,
    nonzero_masks: dict[int, UInt64Array],
) -> None:
    """Check the scan whose SOS segment is `payload`, and add its components to `nonzero_masks`."""
    first_index, last_index, approximation = payload[-3:] if header.is_progressive else (0, _LAST_COEFFICIENT, 0)
    components, selectors = payload[1:-3:2], payload[2:-3:2]
    factors = [header.sampling[component] for component, _ in zip(components, selectors, strict=True)]
    max_horizontal, max_vertical = map(max, zip(*header.sampling.values(), strict=True))
    # In a scan of one component, an MCU is one block.
    is_interleaved = len(components) > 1
    horizontal, vertical = (1, 1) if is_interleaved else factors[0]
    column_count = -(-header.width * horizontal // (_BLOCK_SIZE * max_horizontal))
    mcu_count = column_count * -(-header.height * vertical // (_BLOCK_SIZE * max_vertical))
    if not mcu_count:  # A dimension or sampling factor is 0, and the kernel would divide by it.
        raise _make_damage_error()
    for component in components:
        nonzero_masks.setdefault(component, np.zeros(1, np.uint64))
        if first_index and len(nonzero_masks[component]) < mcu_count:
            nonzero_masks[component] = np.zeros(mcu_count, np.uint64)
    block_counts = [columns * rows if is_interleaved else 1 for columns, rows in factors]
    empty_table = np.zeros(_TABLE_SIZE, np.uint16)
    table_ids = [(selector >> 4, _AC_TABLE_CLASS | selector & 15) for selector in selectors]
    intervals = [part.rstrip(b"\xff").replace(b"\xff\0", b"\xff") for part in _RESTART_MARKER.split(entropy_data)]
    if len(intervals) > 1 and not intervals[-1]:
        intervals.pop()
    used_byte_count = _scans.measure_scan(
        stream=b"".join(intervals) + bytes(_PADDING_BYTES),
        interval_ends=np.cumsum([len(interval) for interval in intervals], dtype=np.int64),
        tables=np.array([[tables.get(table_id, empty_table) for table_id in pair] for pair in table_ids]),
        block_components=np.repeat(np.arange(len(components), dtype=np.int32), block_counts),
        nonzero_masks=nonzero_masks[components[0]],
        first_index=first_index,
        last_index=last_index,
        is_refinement=bool(approximation >> 4),
        is_progressive=header.is_progressive,
        mcu_count=mcu_count,
        restart_interval=restart_interval or mcu_count,
    )
    if used_byte_count < 0 or len(intervals[-1][used_byte_count:].rstrip(b"\0\xff")) > _MAX_TRAILING_BYTES:
        raise _make_damage_error()


def _make_damage_error() -> ImgquantError:
    return ImgquantError("the JPEG is damaged (part of the image data is missing); fetch or export it again")


def _iter_segments(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield each segment's marker code, its payload, and the entropy-coded data that follows it."""
    match = _SEGMENT_MARKER.search(data)
    while match and (marker := match[0][1]) != _EOI:
        start = match.end()
        end = start + max(2, int.from_bytes(data[start : start + 2]))
        match = _SEGMENT_MARKER.search(data, end)
        yield marker, data[start + 2 : end], data[end : match.start() if match else None]


def _parse_huffman_tables(payload: bytes) -> dict[int, UInt16Array]:
    """Return the lookup tables of a DHT segment, keyed by `class << 4 | destination`.

    A table maps the next 16 bits to `code length << 8 | symbol`, or to 0 if they start no code.
    """
    tables = {}
    symbols_offset = 1 + _MAX_CODE_LENGTH
    while payload:
        lengths = np.repeat(np.arange(1, _MAX_CODE_LENGTH + 1), list(payload[1:symbols_offset]))
        symbols = np.frombuffer(payload, np.uint8, len(lengths), symbols_offset)
        entries = np.repeat(lengths << 8 | symbols, _TABLE_SIZE >> lengths)[:_TABLE_SIZE]
        tables[payload[0]] = np.pad(entries, (0, _TABLE_SIZE - len(entries))).astype(np.uint16)
        payload = payload[symbols_offset + len(lengths) :]
    return tables
