from imgquant.mapping._distortion cimport MAX_COLORS, NEIGHBOR_COUNT, float32

# Also readable from Python, as attributes of the compiled module.
cpdef enum:
    BITS_PER_BYTE = 8
    LITERAL_COUNT = 1 << BITS_PER_BYTE  # size of the literal alphabet
    DISTANCE_CODE_COUNT = 48  # deflate's distance codes, extended for WebP's larger window
    MAX_WINDOW_SIZE = 1 << (DISTANCE_CODE_COUNT // 2)  # bytes; there are two distance codes per power of two

cdef enum:
    DEFLATE_DISTANCE_CODE_COUNT = 30
    # The initial counts of the distance codes expect more matches beyond 256 bytes than within.
    SHORT_DISTANCE_CODE_COUNT = 16
    SHORT_DISTANCE_PRIOR = 4
    LONG_DISTANCE_PRIOR = 16

    PREFIX_TREE_SIZE = 2 * LITERAL_COUNT  # enough nodes for the deepest tree, that of 1-bit indices
    LITERAL_TABLE_SIZE = MAX_COLORS * NEIGHBOR_COUNT
    RATE_STEPS_PER_BIT = 16  # rates are rounded, so that the output does not depend on the C library's log2


cdef class RateModel:
    cdef int pack_shift  # log2 of the pixels per byte
    cdef float32 literal_scale, match_bits  # RateParams in lz77.py documents these

    # Exponentially decaying symbol counts of the committed output.
    cdef float32[LITERAL_COUNT] byte_counts
    cdef float32[DISTANCE_CODE_COUNT] distance_counts

    # Rates in bits.
    cdef float32[LITERAL_COUNT] byte_bits  # of a whole literal byte
    # Of one pixel of a literal, by context and neighbor slot. With one pixel per byte the context is the nearest
    # index. Otherwise it is the prefix tree node of the preceding pixels in the byte.
    cdef float32[LITERAL_TABLE_SIZE] literal_bits
    cdef float32[DISTANCE_CODE_COUNT] distance_bits  # of starting a match, by distance code

    cdef void update_rates(self, const unsigned char* neighbor_indices) noexcept nogil
