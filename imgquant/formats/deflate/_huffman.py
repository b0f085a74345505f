"""Kernel: writes LZ77 tokens as deflate's Huffman-coded blocks (RFC 1951). _constants.pxd defines the token format."""

import cython
from cython import Py_ssize_t, bint, int, longlong, p_int, p_uchar, uchar, uint, ulonglong, ushort
from cython.cimports.imgquant.formats.deflate._constants import (
    BLOCK_HEADER_BITS,
    DISTANCE_MASK,
    DISTANCE_OFFSET,
    DYNAMIC_BLOCK,
    END_OF_BLOCK,
    FIRST_DISTANCE_SYMBOL,
    FIXED_BLOCK,
    LEAF_SYMBOL_BITS,
    LENGTH_SHIFT,
    MAX_CODE_LENGTH,
    MAX_DISTANCE_CODES,
    MAX_LITERAL_CODES,
    MAX_LONG_ZERO_RUN,
    MAX_NODE_COUNT,
    MAX_PRECODE_LENGTH,
    MAX_REPEAT_RUN,
    MIN_LITERAL_CODES,
    MIN_LONG_ZERO_RUN,
    MIN_PRECODE_SYMBOLS,
    MIN_RUN,
    PRECODE_SYMBOL_COUNT,
    REPEAT_PREVIOUS,
    REPEAT_ZERO_LONG,
    REPEAT_ZERO_SHORT,
    SYMBOL_COUNT,
)
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy, memset

ConstIntPointer = cython.typedef(cython.pointer[cython.const[int]])
ConstVoidPointer = cython.typedef(cython.pointer[cython.const[cython.void]])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_leaves(first: ConstVoidPointer, second: ConstVoidPointer) -> int:
    return 1 if cython.cast(cython.p_longlong, first)[0] > cython.cast(cython.p_longlong, second)[0] else -1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_code_lengths(counts: ConstIntPointer, symbol_count: int, max_length: int, lengths: p_uchar) -> cython.void:
    """Write the Huffman code lengths for `counts` to `lengths`.

    While a code exceeds `max_length`, the tree is rebuilt with twice the minimum leaf weight.
    """
    leaves = cython.declare(longlong[FIRST_DISTANCE_SYMBOL])
    weights = cython.declare(longlong[MAX_NODE_COUNT])
    parents = cython.declare(int[MAX_NODE_COUNT])
    leaf_count: int = 0
    i: int
    node: int
    for i in range(symbol_count):
        # A complete code needs two symbols, so unused ones are added if necessary.
        if counts[i] or symbol_count - i <= 2 - leaf_count:
            leaves[leaf_count] = cython.cast(longlong, counts[i]) << LEAF_SYMBOL_BITS | i
            leaf_count += 1
    qsort(leaves, leaf_count, cython.sizeof(longlong), _compare_leaves)
    memset(lengths, 0, symbol_count)
    root: int = 2 * leaf_count - 2
    min_weight: longlong = 1
    max_depth: int = max_length + 1
    while max_depth > max_length:
        for i in range(leaf_count):
            weights[i] = max(leaves[i] >> LEAF_SYMBOL_BITS, min_weight)
        next_leaf: int = 0
        next_inner: int = leaf_count
        for node in range(leaf_count, root + 1):
            weights[node] = 0
            for _ in range(2):
                is_leaf: bint = next_leaf < leaf_count and (
                    next_inner == node or weights[next_leaf] <= weights[next_inner]
                )
                child: int = next_leaf if is_leaf else next_inner
                next_leaf, next_inner = next_leaf + is_leaf, next_inner + 1 - is_leaf
                weights[node] += weights[child]
                parents[child] = node
        depths: p_int = parents  # A node's depth overwrites its parent index, from the root down.
        depths[root] = max_depth = 0
        for node in range(root - 1, -1, -1):
            depths[node] = depths[parents[node]] + 1
            max_depth = max(max_depth, depths[node])
        min_weight *= 2
    for i in range(leaf_count):
        lengths[leaves[i] & (1 << LEAF_SYMBOL_BITS) - 1] = parents[i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _assign_codes(lengths: p_uchar, symbol_count: int, codes: p_int) -> cython.void:
    """Write the canonical codes for `lengths` to `codes`, bit-reversed as the stream stores them."""
    code: int = 0
    length: int
    symbol: int
    for length in range(1, MAX_CODE_LENGTH + 1):
        for symbol in range(symbol_count):
            if lengths[symbol] == length:
                codes[symbol] = code
                bit: int = 1 << length - 1
                while code & bit:
                    code ^= bit
                    bit >>= 1
                code |= bit


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_fixed_code_length(symbol: int) -> int:
    """Return the length of `symbol` in the fixed Huffman codes (RFC 1951, section 3.2.6)."""
    if symbol >= FIRST_DISTANCE_SYMBOL:
        return 5
    return 8 if symbol < 144 else 9 if symbol < 256 else 7 if symbol < 280 else 8


@cython.final
@cython.cclass
class BlockWriter:
    buffers: tuple  # keeps the arrays behind the pointers alive
    match_symbols: cython.pointer[cython.const[ushort]]
    extra_bits: cython.pointer[cython.const[uchar]]
    base_values: cython.pointer[cython.const[ushort]]
    output: p_uchar
    bit_count = cython.declare(longlong, visibility="readonly")
    code_lengths: uchar[SYMBOL_COUNT]  # of the current block

    def __init__(
        self,
        match_symbols: cython.const[ushort][::1],
        extra_bits: cython.const[uchar][::1],
        base_values: cython.const[ushort][::1],
        output: uchar[::1],
    ):
        self.buffers = (match_symbols, extra_bits, base_values, output)
        self.match_symbols, self.extra_bits = cython.address(match_symbols[0]), cython.address(extra_bits[0])
        self.base_values, self.output = cython.address(base_values[0]), cython.address(output[0])

    def count_symbols(self, tokens: cython.const[uint][::1], group_size: int, counts: int[:, ::1]):
        i: Py_ssize_t
        with cython.nogil:
            for i in range(tokens.shape[0]):
                token: uint = tokens[i]
                length: uint = token >> LENGTH_SHIFT
                group_counts = cython.address(counts[i // group_size, 0])
                group_counts[self.match_symbols[length] if length else token] += 1
                group_counts[self.match_symbols[DISTANCE_OFFSET + (token & DISTANCE_MASK)]] += length != 0

    def write_block(self, tokens: cython.const[uint][::1], counts: cython.const[int][::1], is_final: bint):
        codes = cython.declare(int[SYMBOL_COUNT])
        i: Py_ssize_t
        with cython.nogil:
            self._write_header(cython.address(counts[0]), is_final)
            _assign_codes(self.code_lengths, FIRST_DISTANCE_SYMBOL, codes)
            _assign_codes(
                self.code_lengths + FIRST_DISTANCE_SYMBOL,
                SYMBOL_COUNT - FIRST_DISTANCE_SYMBOL,
                codes + FIRST_DISTANCE_SYMBOL,
            )
            for i in range(tokens.shape[0]):
                token: uint = tokens[i]
                length: uint = token >> LENGTH_SHIFT
                if length:
                    distance: uint = token & DISTANCE_MASK
                    self._write_value(codes, self.match_symbols[length], length)
                    self._write_value(codes, self.match_symbols[DISTANCE_OFFSET + distance], distance)
                else:
                    self._write_bits(codes[token], self.code_lengths[token])
            self._write_bits(codes[END_OF_BLOCK], self.code_lengths[END_OF_BLOCK])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _write_bits(self, value: ulonglong, bit_count: int) -> cython.void:
        """Append the `bit_count` bits of `value`. This stores 8 bytes, whatever `bit_count` is."""
        destination: p_uchar = self.output + (self.bit_count >> 3)
        word: ulonglong = destination[0] & (1 << (self.bit_count & 7)) - 1 | value << (self.bit_count & 7)
        memcpy(destination, cython.address(word), 8)
        self.bit_count += bit_count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _write_value(self, codes: p_int, symbol: int, value: int) -> cython.void:
        """Append a match length or distance: the code of `symbol`, then the extra bits of `value`."""
        extra: ulonglong = value - self.base_values[symbol]
        code_length: int = self.code_lengths[symbol]
        self._write_bits(codes[symbol] | extra << code_length, code_length + self.extra_bits[symbol])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _write_header(self, symbol_counts: ConstIntPointer, is_final: bint) -> cython.void:
        """Set `code_lengths` to the cheaper of the dynamic and fixed codes, and write the block header."""
        counts = cython.declare(int[SYMBOL_COUNT])
        fixed_lengths = cython.declare(uchar[SYMBOL_COUNT])
        block_start: longlong = self.bit_count
        dynamic_bits: longlong = 0
        fixed_bits: longlong = 0
        i: int
        memcpy(counts, symbol_counts, cython.sizeof(counts))
        counts[END_OF_BLOCK] = 1
        memset(self.code_lengths, 0, SYMBOL_COUNT)
        _compute_code_lengths(counts, MAX_LITERAL_CODES, MAX_CODE_LENGTH, self.code_lengths)
        _compute_code_lengths(
            counts + FIRST_DISTANCE_SYMBOL,
            MAX_DISTANCE_CODES,
            MAX_CODE_LENGTH,
            self.code_lengths + FIRST_DISTANCE_SYMBOL,
        )
        for i in range(SYMBOL_COUNT):
            fixed_lengths[i] = _get_fixed_code_length(i)
            dynamic_bits += cython.cast(longlong, counts[i]) * self.code_lengths[i]
            fixed_bits += cython.cast(longlong, counts[i]) * fixed_lengths[i]
        self._write_bits(DYNAMIC_BLOCK << 1 | is_final, BLOCK_HEADER_BITS)
        self._write_code_lengths()
        if self.bit_count + dynamic_bits > block_start + BLOCK_HEADER_BITS + fixed_bits:
            self.bit_count = block_start
            self._write_bits(FIXED_BLOCK << 1 | is_final, BLOCK_HEADER_BITS)
            memcpy(self.code_lengths, fixed_lengths, SYMBOL_COUNT)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _write_code_lengths(self) -> cython.void:
        """Write `code_lengths`, run-length coded with the precode (RFC 1951, section 3.2.7)."""
        precode_order: p_uchar = b"\x10\x11\x12\x00\x08\x07\x09\x06\x0a\x05\x0b\x04\x0c\x03\x0d\x02\x0e\x01\x0f"
        lengths = cython.declare(uchar[SYMBOL_COUNT])  # of both codes, without their trailing zeros
        runs = cython.declare(int[SYMBOL_COUNT])  # extra bits << 8 | precode symbol
        precode_counts = cython.declare(int[PRECODE_SYMBOL_COUNT])
        precode_lengths = cython.declare(uchar[PRECODE_SYMBOL_COUNT])
        precode = cython.declare(int[PRECODE_SYMBOL_COUNT])
        literal_count: int = MAX_LITERAL_CODES
        distance_count: int = MAX_DISTANCE_CODES
        precode_count: int = PRECODE_SYMBOL_COUNT
        run_count: int = 0
        i: int = 0
        while literal_count > MIN_LITERAL_CODES and not self.code_lengths[literal_count - 1]:
            literal_count -= 1
        while not self.code_lengths[FIRST_DISTANCE_SYMBOL + distance_count - 1]:
            distance_count -= 1
        length_count: int = literal_count + distance_count
        memcpy(lengths, self.code_lengths, literal_count)
        memcpy(lengths + literal_count, self.code_lengths + FIRST_DISTANCE_SYMBOL, distance_count)
        memset(precode_counts, 0, cython.sizeof(precode_counts))
        while i < length_count:
            run: int = 1
            while i + run < length_count and lengths[i + run] == lengths[i] and run < MAX_LONG_ZERO_RUN:
                run += 1
            if run >= MIN_LONG_ZERO_RUN and lengths[i] == 0:
                runs[run_count] = (run - MIN_LONG_ZERO_RUN) << 8 | REPEAT_ZERO_LONG
            elif run >= MIN_RUN and lengths[i] == 0:
                runs[run_count] = (run - MIN_RUN) << 8 | REPEAT_ZERO_SHORT
            elif run >= MIN_RUN and i and lengths[i - 1] == lengths[i]:
                run = min(run, MAX_REPEAT_RUN)
                runs[run_count] = (run - MIN_RUN) << 8 | REPEAT_PREVIOUS
            else:
                runs[run_count], run = lengths[i], 1
            precode_counts[runs[run_count] & 0xFF] += 1
            i, run_count = i + run, run_count + 1
        _compute_code_lengths(precode_counts, PRECODE_SYMBOL_COUNT, MAX_PRECODE_LENGTH, precode_lengths)
        _assign_codes(precode_lengths, PRECODE_SYMBOL_COUNT, precode)
        while precode_count > MIN_PRECODE_SYMBOLS and not precode_lengths[precode_order[precode_count - 1]]:
            precode_count -= 1
        self._write_bits(literal_count - MIN_LITERAL_CODES, 5)  # HLIT
        self._write_bits(distance_count - 1, 5)  # HDIST
        self._write_bits(precode_count - MIN_PRECODE_SYMBOLS, 4)  # HCLEN
        for i in range(precode_count):
            self._write_bits(precode_lengths[precode_order[i]], 3)
        for i in range(run_count):
            symbol: int = runs[i] & 0xFF
            self._write_bits(precode[symbol], precode_lengths[symbol])
            if symbol >= REPEAT_PREVIOUS:
                self._write_bits(
                    runs[i] >> 8, 2 if symbol == REPEAT_PREVIOUS else 3 if symbol == REPEAT_ZERO_SHORT else 7
                )
