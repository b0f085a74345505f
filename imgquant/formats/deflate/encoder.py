"""Compresses image rows to a zlib stream with a near-optimal LZ77 parse."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import deflate
import numpy as np

from imgquant.runtime.arrays import Int32Array, UInt8Array, UInt16Array, UInt32Array
from imgquant.runtime.bounds import check_range
from imgquant.runtime.parallel import parallel_map, split_range_evenly

from . import _huffman, _parse

_ZLIB_HEADER = b"\x78\xda"
# These equal the kernels' constants in _constants.pxd.
_MIN_MATCH_LENGTH, _MAX_MATCH_LENGTH, _WINDOW_BYTES = 3, 258, 32_768
_FIRST_DISTANCE_SYMBOL, _SYMBOL_COUNT, _DISTANCE_OFFSET = 288, 320, 259

_FIRST_LENGTH_SYMBOL, _MAX_LENGTH_SYMBOL = 257, 285
_HASH_BUCKET_COUNT = 65_536
_PADDING_BYTES = 16  # The parser reads whole words past the end of its input.
_SEGMENT_BYTES = 250_000  # parsed by one thread, which also reads the preceding window
# Blocks end only between groups of tokens. Twice as many groups take four times as long, and gain under 1%.
_GROUP_COUNT, _MIN_GROUP_SIZE, _MAX_GROUP_SIZE = 48, 256, 4096
_HEADER_BITS, _SYMBOL_HEADER_BITS = 200, 3.5  # the approximate cost of a block header, and of each symbol in it
# Symbol costs follow the recent tokens: after each interval of expanded positions, counts decay by this factor.
_UPDATE_INTERVAL, _COUNT_DECAY = 1024, 0.85
_WARMUP_EXPANSIONS, _WARMUP_UPDATE_INTERVAL = 1500, 256  # a short search that initializes the symbol costs


class ParseParams(NamedTuple):
    chain_depth: int  # hash chain entries tried at each position
    skip_threshold: int  # in 1/16 bit: a position is skipped if a later one is reached for this much less
    max_length_reduction: int  # each match is also tried up to this many bytes shorter
    pass_count: int  # each pass starts from the symbol costs of the previous one


class _Alphabet(NamedTuple):
    match_symbols: UInt16Array  # by match length, then from _DISTANCE_OFFSET on, by distance
    extra_bits: UInt8Array  # by symbol
    base_values: UInt16Array  # by symbol, its minimum length or distance


@cache
def _build_alphabet() -> _Alphabet:
    """Build the length and distance tables of RFC 1951, section 3.2.5."""
    extra_bits, base_values = np.zeros(_SYMBOL_COUNT, np.uint8), np.zeros(_SYMBOL_COUNT, np.uint16)
    match_symbols = np.zeros(_DISTANCE_OFFSET + _WINDOW_BYTES + 1, np.uint16)
    for first_symbol, symbol_count, base_value, symbols_per_bit, offset in (
        (_FIRST_LENGTH_SYMBOL, 28, _MIN_MATCH_LENGTH, 4, 0),
        (_FIRST_DISTANCE_SYMBOL, 30, 1, 2, _DISTANCE_OFFSET),
    ):
        for index in range(symbol_count):
            symbol, bit_count = first_symbol + index, max(0, index // symbols_per_bit - 1)
            extra_bits[symbol], base_values[symbol] = bit_count, base_value
            match_symbols[offset + base_value : offset + base_value + (1 << bit_count)] = symbol
            base_value += 1 << bit_count
    match_symbols[_MAX_MATCH_LENGTH], base_values[_MAX_LENGTH_SYMBOL] = _MAX_LENGTH_SYMBOL, _MAX_MATCH_LENGTH
    return _Alphabet(match_symbols, extra_bits, base_values)


def deflate_rows(rows: UInt8Array, params: ParseParams) -> bytes:
    """Return the zlib stream of `rows`, which is (height, bytes per row)."""
    check_range("the byte count of rows", rows.size, 1)
    check_range("depth", params.chain_depth, 0)
    check_range("passes", params.pass_count, 1)  # The warm-up alone leaves the end of `path_tokens` uninitialized.
    data = rows.ravel()
    segments = split_range_evenly(len(data), len(data) / _SEGMENT_BYTES)
    tokens = np.concatenate(
        parallel_map(lambda segment: _parse_segment(data, segment, rows.shape[1], params), segments)
    )
    # No block exceeds its size under the fixed code: at most 31 bits per token and 11 per input byte.
    # The margin holds a dynamic header that is written and then discarded.
    output = np.empty(min(4 * len(tokens), 2 * len(data)) + 1024, np.uint8)
    writer = _huffman.BlockWriter(*_build_alphabet(), output)
    group_size = min(max(len(tokens) // _GROUP_COUNT, _MIN_GROUP_SIZE), _MAX_GROUP_SIZE)
    group_count = -(-len(tokens) // group_size)
    cumulative_counts = np.zeros((group_count + 1, _SYMBOL_COUNT), np.int32)
    writer.count_symbols(tokens, group_size, cumulative_counts[1:])
    np.cumsum(cumulative_counts, axis=0, out=cumulative_counts)
    for start, stop in pairwise(_find_block_boundaries(cumulative_counts)):
        counts = cumulative_counts[stop] - cumulative_counts[start]
        writer.write_block(tokens[start * group_size : stop * group_size], counts, stop == group_count)
    return b"".join([_ZLIB_HEADER, output[: (writer.bit_count + 7) // 8].data, deflate.adler32(data.data).to_bytes(4)])


def _parse_segment(data: UInt8Array, segment: slice, stride: int, params: ParseParams) -> UInt32Array:
    """Return the tokens of `data[segment]`. Matches may refer to the window before `segment`."""
    windowed = data[max(0, segment.start - _WINDOW_BYTES) : segment.stop]
    start, end = min(segment.start, _WINDOW_BYTES), len(windowed)
    alphabet, path_tokens = _build_alphabet(), np.empty(end + 1, np.uint32)
    parser = _parse.Parser(
        np.concatenate([windowed, np.zeros(_PADDING_BYTES, np.uint8)]),
        end,
        stride,
        params.chain_depth,
        params.skip_threshold,
        params.max_length_reduction,
        alphabet.match_symbols,
        alphabet.extra_bits,
        chains=np.empty((2, end), np.uint16),
        path_costs=np.empty(end + 1, np.int32),
        path_tokens=path_tokens,
    )
    parser.build_hash_chains(np.zeros((2, _HASH_BUCKET_COUNT), np.int32))
    parser.search_paths(start, _WARMUP_EXPANSIONS, _WARMUP_UPDATE_INTERVAL, _COUNT_DECAY)
    for _ in range(params.pass_count):
        parser.search_paths(start, end, _UPDATE_INTERVAL, _COUNT_DECAY)
    return path_tokens[parser.trace_tokens(start) :].copy()


def _find_block_boundaries(cumulative_counts: Int32Array) -> list[int]:
    """Return the block boundaries as ascending token group indices, including 0 and the group count."""
    starts, boundaries = np.empty(len(cumulative_counts), np.int32), [len(cumulative_counts) - 1]
    _parse.find_block_starts(cumulative_counts, _GROUP_COUNT + 1, _HEADER_BITS, _SYMBOL_HEADER_BITS, starts)
    while boundaries[-1]:
        boundaries.append(int(starts[boundaries[-1]]))
    return boundaries[::-1]
