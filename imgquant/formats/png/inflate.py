"""Inflating a PNG's image data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
lazy import zlib

import deflate

from imgquant.errors import ImgquantError
from imgquant.runtime.parallel import split_range

from .chunks import make_corrupt_error

Buffer = bytes | bytearray | memoryview

_INPUT_BLOCK_BYTES = 65_536  # Small, because zlib copies its unconsumed input on every call.
_MAX_EXCESS_BYTES = 10_000_000  # Allowed in addition to the image's own size. Bounds the time spent on excess rows.
_MISSING_ROWS_MESSAGE = "the PNG is truncated (rows are missing); fetch or export it again"


def inflate_rows(payloads: Sequence[Buffer], lengths: Sequence[int], max_buffer_bytes: int) -> Iterator[Buffer]:
    """Inflate the concatenated `payloads` into consecutive buffers of `lengths` bytes.

    libdeflate is three times as fast as zlib, but only inflates whole streams. It is used where
    the stream and the rows together take at most `max_buffer_bytes` bytes.
    """
    rows = None
    if sum(map(len, payloads)) + sum(lengths) <= max_buffer_bytes:
        # On failure, fall back to zlib, which reports the cause of corruption and tolerates excess rows.
        with suppress(deflate.DeflateError):
            rows = memoryview(deflate.zlib_decompress(b"".join(payloads), sum(lengths)))
    if rows is None:
        return _inflate_incrementally(payloads, lengths)
    if len(rows) < sum(lengths):
        raise ImgquantError(_MISSING_ROWS_MESSAGE)
    return (rows[start:end] for start, end in pairwise(accumulate(lengths, initial=0)))


def _inflate_incrementally(payloads: Sequence[Buffer], lengths: Sequence[int]) -> Iterator[Buffer]:
    inflater = zlib.decompressobj()
    blocks = (payload[block] for payload in payloads for block in split_range(len(payload), _INPUT_BLOCK_BYTES))
    for length in lengths:
        rows = bytearray()
        while len(rows) < length:
            block = b"" if inflater.eof else inflater.unconsumed_tail or next(blocks, b"")
            output = inflater.decompress(block, length - len(rows))
            if not (block or output):
                raise ImgquantError(_MISSING_ROWS_MESSAGE)
            rows += output
        yield rows
    # The checksum comes after the last row, and after any excess rows.
    excess_bytes = 0
    while not inflater.eof and (block := inflater.unconsumed_tail or next(blocks, b"")):
        excess_bytes += len(inflater.decompress(block, _INPUT_BLOCK_BYTES))
        if excess_bytes > sum(lengths) + _MAX_EXCESS_BYTES:
            raise make_corrupt_error("IDAT holds more than twice the rows that IHDR declares")
