"""Kernel: near-optimal LZ77 parsing and block splitting of rows of palette indices.

The shortest-path search is adapted to images in three ways. Matches are looked up at the end of the current run,
so a flat area costs one expansion instead of one per byte. A position is skipped if a later one is reached as
cheaply. Where two matches overlap, as in the gap between two letters, only their cheapest boundary is tried.

_constants.pxd defines the token format and the cost units.
"""

import cython
from cython import Py_ssize_t, bint, int, longlong, p_int, p_uint, p_ushort, uchar, uint, ulonglong, ushort
from cython.cimports.imgquant.formats.deflate._constants import (
    BLOCK_RING_SIZE,
    COST_PER_BIT,
    DISTANCE_MASK,
    DISTANCE_OFFSET,
    END_OF_CHAIN,
    FIRST_DISTANCE_SYMBOL,
    LENGTH_SHIFT,
    LOG2_ONE,
    LOG2_TO_COST_SHIFT,
    MAX_MATCH_LENGTH,
    MIN_MATCH_LENGTH,
    SYMBOL_COUNT,
    UNREACHED_BYTE,
    UNREACHED_COST,
    WINDOW_BYTES,
)
from cython.cimports.libc.string import memcmp, memcpy, memset

ConstBytePointer = cython.typedef(cython.pointer[cython.const[uchar]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_match_length(first: ConstBytePointer, second: ConstBytePointer, max_length: int) -> int:
    """Return the length of the common prefix, up to `max_length`. Reads up to 8 bytes past `max_length`."""
    first_word: ulonglong = 0
    second_word: ulonglong = 0
    byte_ones: ulonglong = 0x0101010101010101
    length: int = 0
    while length < max_length:
        memcpy(cython.address(first_word), first + length, 8)
        memcpy(cython.address(second_word), second + length, 8)
        if first_word != second_word:
            # Count the whole bytes below the lowest differing bit.
            equal_bits: ulonglong = ((first_word ^ second_word) - 1) & ~(first_word ^ second_word)
            length += (equal_bits >> 7 & byte_ones) * byte_ones >> 56
            break
        length += 8
    return min(length, max_length)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _approximate_log2(value: cython.float) -> int:
    """Return LOG2_ONE * log2(`value`) plus a constant, to within 8: the float's bits, with a quadratic correction."""
    bits: int = 0
    memcpy(cython.address(bits), cython.address(value), 4)
    mantissa: int = bits >> 13 & LOG2_ONE - 1
    return (bits >> 13) + (mantissa * (LOG2_ONE - mantissa) * 355 >> 20)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_word(word: uint) -> uint:
    """Return Knuth's multiplicative hash of `word`, in 16 bits."""
    return word * cython.cast(uint, 2654435761) >> 16


def find_block_starts(
    cumulative_counts: cython.const[int][:, ::1],
    max_groups: int,
    header_bits: int,
    symbol_header_bits: cython.float,
    starts: int[::1],
):
    best_costs = cython.declare(longlong[BLOCK_RING_SIZE])  # a ring buffer by block end, in 1 / LOG2_ONE bits
    symbol_header_cost: int = cython.cast(int, LOG2_ONE * symbol_header_bits)
    start: Py_ssize_t
    stop: Py_ssize_t
    i: Py_ssize_t
    with cython.nogil:
        best_costs[0] = 0
        for stop in range(1, cumulative_counts.shape[0]):
            best_costs[stop % BLOCK_RING_SIZE] = cython.cast(longlong, 1) << 62
            for start in range(max(0, stop - max_groups), stop):
                before, after = cython.address(cumulative_counts[start, 0]), cython.address(cumulative_counts[stop, 0])
                token_count: int = 0
                match_count: int = 0
                for i in range(FIRST_DISTANCE_SYMBOL):
                    token_count += after[i] - before[i]
                for i in range(FIRST_DISTANCE_SYMBOL, SYMBOL_COUNT):
                    match_count += after[i] - before[i]
                log_token_count: int = _approximate_log2(token_count)
                log_match_count: int = _approximate_log2(match_count)
                cost: longlong = best_costs[start % BLOCK_RING_SIZE] + LOG2_ONE * header_bits
                for i in range(SYMBOL_COUNT):
                    count: uint = after[i] - before[i]
                    log_total: int = log_token_count if i < FIRST_DISTANCE_SYMBOL else log_match_count
                    symbol_cost: uint = max(log_total - _approximate_log2(after[i] - before[i]), LOG2_ONE)
                    cost += cython.cast(ulonglong, count) * symbol_cost + (symbol_header_cost if count else 0)
                if cost < best_costs[stop % BLOCK_RING_SIZE]:
                    best_costs[stop % BLOCK_RING_SIZE], starts[stop] = cost, start


@cython.final
@cython.cclass
class Parser:
    buffers: tuple  # keeps the arrays behind the pointers alive
    data: ConstBytePointer
    end: int
    stride: int
    chain_depth: int
    skip_threshold: int
    max_length_reduction: int
    match_symbols: cython.pointer[cython.const[ushort]]
    extra_bits: ConstBytePointer  # by symbol
    # Hash chains by position, set at the last byte of each run: the distance to the previous occurrence of the
    # next two bytes (three after a run of length 1), and of the next four.
    short_chain: p_ushort
    long_chain: p_ushort
    path_costs: p_int  # by position, the cost of the cheapest path to it
    path_tokens: p_uint  # by position, the last token of that path
    last_reached: int  # `path_costs` is initialized up to this position
    symbol_counts: cython.float[SYMBOL_COUNT]
    symbol_costs: int[SYMBOL_COUNT]
    length_costs: int[DISTANCE_OFFSET]  # by match length

    def __init__(
        self,
        data: cython.const[uchar][::1],
        end: int,
        stride: int,
        chain_depth: int,
        skip_threshold: int,
        max_length_reduction: int,
        match_symbols: cython.const[ushort][::1],
        extra_bits: cython.const[uchar][::1],
        chains: ushort[:, ::1],
        path_costs: int[::1],
        path_tokens: uint[::1],
    ):
        self.buffers = (data, match_symbols, extra_bits, chains, path_costs, path_tokens)
        self.data, self.end, self.stride = cython.address(data[0]), end, stride
        self.chain_depth, self.skip_threshold = chain_depth, skip_threshold
        self.max_length_reduction = max_length_reduction
        self.match_symbols, self.extra_bits = cython.address(match_symbols[0]), cython.address(extra_bits[0])
        self.short_chain, self.long_chain = cython.address(chains[0, 0]), cython.address(chains[1, 0])
        self.path_costs, self.path_tokens = cython.address(path_costs[0]), cython.address(path_tokens[0])

    def build_hash_chains(self, heads: int[:, ::1]):
        run_count: int = 0
        position: int = 0
        word: uint = 0
        with cython.nogil:
            while position < self.end:
                # A match needs three bytes, of which a run supplies the first two.
                is_run: bint = self.data[position] == self.data[position + 1]
                if is_run:
                    current = self.data + position
                    position += _get_match_length(current, current + 1, self.end - 1 - position)
                memcpy(cython.address(word), self.data + position, 4)
                short_head = cython.address(heads[0, _hash_word(word << (16 if is_run else 8))])
                long_head = cython.address(heads[1, _hash_word(word)])
                # A head stores position + 1, so that 0 means an empty chain.
                head: int = position + 1
                self.short_chain[position] = min(head - short_head[0], END_OF_CHAIN) if short_head[0] else END_OF_CHAIN
                self.long_chain[position] = min(head - long_head[0], END_OF_CHAIN) if long_head[0] else END_OF_CHAIN
                short_head[0] = long_head[0] = head
                position, run_count = position + 1, run_count + 1
        # Where most bytes start a run, as in a photo, a deep search takes longer and gains less.
        self.chain_depth -= cython.cast(longlong, self.chain_depth) * min(run_count, self.end * 3 // 4) // self.end

    def search_paths(self, start: int, max_expansions: int, update_interval: int, count_decay: cython.float) -> int:
        position: int = start
        counted_position: int = start
        expansion_count: int = 0
        min_later_cost: int
        i: Py_ssize_t
        with cython.nogil:
            costs = self.path_costs
            self._update_symbol_costs(count_decay)
            costs[start], self.path_tokens[start], self.last_reached = 0, 0, start
            while position < self.end and expansion_count < max_expansions:
                if costs[position] < UNREACHED_COST:
                    min_later_cost = UNREACHED_COST
                    for i in range(position + 1, self.last_reached + 1):
                        min_later_cost = min(min_later_cost, costs[i])
                    if costs[position] < min_later_cost + self.skip_threshold:
                        self._expand_position(position)
                        expansion_count += 1
                        if expansion_count % update_interval == 0:
                            self._count_path_symbols(counted_position, position)
                            self._update_symbol_costs(count_decay)
                            counted_position = position
                else:
                    # Skip unreached positions eight at a time.
                    while (
                        position + 8 < self.last_reached
                        and memcmp(costs + position, costs + position + 1, 8 * cython.sizeof(int)) == 0
                    ):
                        position += 8
                position += 1
            position = position if position == self.end else self.last_reached
            self._count_path_symbols(counted_position, position)
        return position

    def trace_tokens(self, start: int) -> int:
        position: int = self.end
        first_index: int = self.end + 1
        with cython.nogil:
            while position > start:
                token: uint = self.path_tokens[position]
                first_index -= 1
                self.path_tokens[first_index] = token
                position -= max(token >> LENGTH_SHIFT, 1)
        return first_index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax_edge(self, target: int, cost: int, token: uint) -> cython.void:
        if target > self.last_reached:
            byte_count: int = cython.sizeof(int) * (target - self.last_reached)
            memset(self.path_costs + self.last_reached + 1, UNREACHED_BYTE, byte_count)
            self.last_reached = target
        if cost < self.path_costs[target]:
            self.path_costs[target], self.path_tokens[target] = cost, token

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax_match(self, position: int, distance: int, length: int, min_length: int) -> cython.void:
        """Relax the edges of a match at `position`, for each length from `length` down to `min_length`."""
        cost: int = self.path_costs[position] + self.symbol_costs[self.match_symbols[DISTANCE_OFFSET + distance]]
        if length >= MIN_MATCH_LENGTH and self.path_tokens[position] >> LENGTH_SHIFT > MIN_MATCH_LENGTH:
            self._extend_match_backward(position, distance, length)
        min_length = max(min_length, MIN_MATCH_LENGTH, length - self.max_length_reduction)
        while length >= min_length:
            self._relax_edge(position + length, cost + self.length_costs[length], length << LENGTH_SHIFT | distance)
            length -= 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _extend_match_backward(self, position: int, distance: int, length: int) -> cython.void:
        """Move the boundary between the match at `position` and the previous one to minimize their length costs."""
        previous_token, costs, last_byte = self.path_tokens[position], self.length_costs, self.data + position - 1
        previous_length: int = previous_token >> LENGTH_SHIFT
        max_shift: int = min(previous_length - MIN_MATCH_LENGTH, MAX_MATCH_LENGTH - length, position - distance)
        best: int = (costs[previous_length] + costs[length]) << 8  # cost << 8 | shift
        shift: int
        for shift in range(1, max_shift + 1):
            if last_byte[0] != (last_byte - distance)[0]:
                break
            best = min(best, (costs[previous_length - shift] + costs[length + shift]) << 8 | shift)
            last_byte -= 1
        shift = best & 0xFF
        if shift:
            cost: int = self.path_costs[position] - costs[previous_length] + costs[previous_length - shift]
            self._relax_edge(position - shift, cost, previous_token - (shift << LENGTH_SHIFT))
            cost = self.path_costs[position - shift] + costs[length + shift]
            cost += self.symbol_costs[self.match_symbols[DISTANCE_OFFSET + distance]]
            self._relax_edge(position + length, cost, (length + shift) << LENGTH_SHIFT | distance)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expand_position(self, position: int) -> cython.void:
        """Relax the edges from `position`: its literal, its run, the previous row, and both hash chains' matches."""
        current = self.data + position
        max_length: int = min(MAX_MATCH_LENGTH, self.end - position)
        max_distance: int = min(position, WINDOW_BYTES)
        run_length: int = 1 + _get_match_length(current, current + 1, max_length - 1) if current[0] == current[1] else 1
        self._relax_edge(position + 1, self.path_costs[position] + self.symbol_costs[current[0]], current[0])
        best_length: int = MIN_MATCH_LENGTH - 1
        if position and (current - 1)[0] == current[0]:
            self._relax_match(position, 1, run_length, MIN_MATCH_LENGTH)
            best_length = max(best_length, run_length)
        if self.stride <= max_distance and current[-self.stride] == current[0]:
            length: int = _get_match_length(current, current - self.stride, max_length)
            self._relax_match(position, self.stride, length, MIN_MATCH_LENGTH)
        run_end: int = position + run_length - 1
        if self.data[run_end] == self.data[run_end + 1] and run_end + 1 < self.end:
            return  # The run exceeds `max_length`, so the chains have no entry at `run_end`.
        self._search_chain(self.short_chain + run_end, position, best_length, max_length, self.chain_depth >> 2)
        best_length = max(best_length, run_length + 2)
        self._search_chain(self.long_chain + run_end, position, best_length, max_length, self.chain_depth)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _search_chain(
        self, chain: p_ushort, position: int, best_length: int, max_length: int, depth: int
    ) -> cython.void:
        """Relax each match among `depth` entries of `chain` that exceeds `best_length` and all nearer matches."""
        current = self.data + position
        max_distance: int = min(position, WINDOW_BYTES)
        distance: int = chain[0]
        while depth and distance <= max_distance and best_length < max_length:
            if current[best_length] == current[best_length - distance]:
                length: int = _get_match_length(current, current - distance, max_length)
                if length > best_length:
                    self._relax_match(position, distance, length, best_length + 1)
                    best_length = length
            distance += chain[-distance]
            depth -= 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _count_path_symbols(self, start: int, position: int) -> cython.void:
        while position > start:
            token: uint = self.path_tokens[position]
            length: uint = token >> LENGTH_SHIFT
            if length:
                self.symbol_counts[self.match_symbols[length]] += 1
                self.symbol_counts[self.match_symbols[DISTANCE_OFFSET + (token & DISTANCE_MASK)]] += 1
            else:
                self.symbol_counts[token] += 1
            position -= max(length, 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _update_symbol_costs(self, count_decay: cython.float) -> cython.void:
        """Set each symbol's cost to its entropy within its alphabet, then multiply the counts by `count_decay`."""
        pseudocount: cython.float = 2  # With less, a symbol that is rare at first stays too costly to become common.
        totals = cython.declare(cython.float[2], [0, 0])  # of the literal/length and the distance alphabet
        i: int
        for i in range(SYMBOL_COUNT):
            totals[i >= FIRST_DISTANCE_SYMBOL] += self.symbol_counts[i] + pseudocount
        for i in range(SYMBOL_COUNT):
            log_total: int = _approximate_log2(totals[i >= FIRST_DISTANCE_SYMBOL])
            entropy: int = log_total - _approximate_log2(self.symbol_counts[i] + pseudocount)
            cost: int = (entropy + (1 << LOG2_TO_COST_SHIFT - 1)) >> LOG2_TO_COST_SHIFT
            self.symbol_costs[i] = max(cost, COST_PER_BIT) + COST_PER_BIT * self.extra_bits[i]
            self.symbol_counts[i] *= count_decay
        for i in range(MIN_MATCH_LENGTH, MAX_MATCH_LENGTH + 1):
            self.length_costs[i] = self.symbol_costs[self.match_symbols[i]]
