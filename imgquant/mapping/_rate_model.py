"""Kernel: estimates the rates of literals and matches, in bits, from the symbol counts of the recent output.

_rate_model.pxd declares the constants, fields and methods.
"""

import cython
from cython import int, uchar
from cython.cimports.imgquant.mapping._distortion import NEIGHBOR_COUNT, float32
from cython.cimports.imgquant.mapping._rate_model import (
    BITS_PER_BYTE,
    DEFLATE_DISTANCE_CODE_COUNT,
    DISTANCE_CODE_COUNT,
    LITERAL_COUNT,
    LITERAL_TABLE_SIZE,
    LONG_DISTANCE_PRIOR,
    PREFIX_TREE_SIZE,
    RATE_STEPS_PER_BIT,
    SHORT_DISTANCE_CODE_COUNT,
    SHORT_DISTANCE_PRIOR,
)
from cython.cimports.libc.math import log2


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_symbol_bits(count: float32, total: float32) -> float32:
    """Return -log2(count / total), rounded to a multiple of 1 / RATE_STEPS_PER_BIT."""
    steps_per_bit: cython.double = RATE_STEPS_PER_BIT
    return cython.cast(int, steps_per_bit * log2(total / count) + 0.5) / steps_per_bit


class RateModel:
    def __init__(
        self, pack_shift: int, literal_scale: float32, match_bits: float32, byte_counts: cython.const[float32][::1]
    ):
        byte: int
        code: int
        self.pack_shift, self.literal_scale, self.match_bits = pack_shift, literal_scale, match_bits
        for byte in range(LITERAL_COUNT):
            self.byte_counts[byte] = byte_counts[byte]
        for code in range(DEFLATE_DISTANCE_CODE_COUNT):
            is_short: cython.bint = code < SHORT_DISTANCE_CODE_COUNT
            self.distance_counts[code] = SHORT_DISTANCE_PRIOR if is_short else LONG_DISTANCE_PRIOR

    def update_rates(self, neighbor_indices: cython.pointer[cython.const[uchar]]) -> cython.void:
        """Set the rates to the ideal code lengths for the current symbol counts, and then decay the counts."""
        # A prefix tree in heap order, with one level per pixel of a byte. A leaf holds the count of one byte value,
        # and an inner node the total count of the bytes with its prefix.
        tree = cython.declare(float32[PREFIX_TREE_SIZE])
        radix: int = 1 << (BITS_PER_BYTE >> self.pack_shift)
        first_leaf: int = (LITERAL_COUNT - 1) // (radix - 1)
        scale: float32 = self.literal_scale
        count_decay: float32 = 0.85  # per update; lower values adapt faster and give noisier rates
        # Additive smoothing gives an unused symbol a finite rate, so that the search can still select it.
        byte_pseudocount: cython.double = 1
        distance_pseudocount: cython.double = 0.5
        literal_total: float32 = 0
        match_total: float32 = 0
        byte: int
        code: int
        node: int
        i: int
        for byte in range(LITERAL_COUNT):
            tree[first_leaf + byte] = self.byte_counts[byte] + byte_pseudocount
            literal_total += tree[first_leaf + byte]
            self.byte_counts[byte] *= count_decay
        for code in range(DISTANCE_CODE_COUNT):
            match_total += self.distance_counts[code] + distance_pseudocount
        literal_base_bits: float32 = scale * _get_symbol_bits(literal_total, literal_total + match_total)
        match_base_bits: float32 = _get_symbol_bits(match_total, literal_total + match_total) + self.match_bits
        for code in range(DISTANCE_CODE_COUNT):
            code_bits: float32 = _get_symbol_bits(self.distance_counts[code] + distance_pseudocount, match_total)
            extra_bits: int = max(0, code // 2 - 1)  # RFC 1951, section 3.2.5
            self.distance_bits[code] = match_base_bits + code_bits + extra_bits
            self.distance_counts[code] *= count_decay
        for byte in range(LITERAL_COUNT):
            self.byte_bits[byte] = literal_base_bits + scale * _get_symbol_bits(tree[first_leaf + byte], literal_total)
        if self.pack_shift == 0:
            for i in range(LITERAL_TABLE_SIZE):
                self.literal_bits[i] = self.byte_bits[neighbor_indices[i]]
            return
        for node in range(first_leaf - 1, -1, -1):
            children = cython.address(tree[node * radix + 1])
            node_bits = cython.address(self.literal_bits[NEIGHBOR_COUNT * node])
            tree[node] = 0
            for i in range(radix):
                tree[node] += children[i]
            for i in range(NEIGHBOR_COUNT):
                node_bits[i] = scale * _get_symbol_bits(children[neighbor_indices[i]], tree[node])
        # Only the first pixel of a byte, whose context is the root, is charged the base rate.
        for i in range(NEIGHBOR_COUNT):
            self.literal_bits[i] += literal_base_bits
