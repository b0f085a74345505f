# Compile-time constants of deflate (RFC 1951), shared by the kernels of this package.

cdef enum:
    MIN_MATCH_LENGTH = 3
    MAX_MATCH_LENGTH = 258
    WINDOW_BYTES = 32768

    # One array holds both alphabets: literal/length symbols, then distance symbols from FIRST_DISTANCE_SYMBOL on.
    END_OF_BLOCK = 256
    FIRST_DISTANCE_SYMBOL = 288
    SYMBOL_COUNT = 320

    # `match_symbols[length]` and `match_symbols[DISTANCE_OFFSET + distance]` are the symbols of a match.
    DISTANCE_OFFSET = 259

    # A token is a literal byte, or `length << LENGTH_SHIFT | distance`.
    LENGTH_SHIFT = 16
    DISTANCE_MASK = 0xFFFF

    MAX_CODE_LENGTH = 15
    MAX_NODE_COUNT = 576  # of a Huffman tree over the literal/length alphabet
    LEAF_SYMBOL_BITS = 9  # A leaf's sort key is `count << LEAF_SYMBOL_BITS | symbol`.

    BLOCK_HEADER_BITS = 3  # BFINAL and BTYPE
    FIXED_BLOCK = 1
    DYNAMIC_BLOCK = 2

    # The ranges of HLIT, HDIST and HCLEN.
    MIN_LITERAL_CODES = 257
    MAX_LITERAL_CODES = 286
    MAX_DISTANCE_CODES = 30
    MIN_PRECODE_SYMBOLS = 4
    PRECODE_SYMBOL_COUNT = 19

    # The precode is the Huffman code of the run-length coded code lengths (RFC 1951, section 3.2.7).
    MAX_PRECODE_LENGTH = 7
    REPEAT_PREVIOUS = 16
    REPEAT_ZERO_SHORT = 17
    REPEAT_ZERO_LONG = 18
    MIN_RUN = 3
    MAX_REPEAT_RUN = 6
    MIN_LONG_ZERO_RUN = 11
    MAX_LONG_ZERO_RUN = 138

    # The parser's costs are fixed-point bits. Logarithms and block costs have a finer unit.
    COST_PER_BIT = 16
    LOG2_ONE = 1024
    LOG2_TO_COST_SHIFT = 6
    UNREACHED_BYTE = 0x7F  # A cost that is filled with this byte is at least UNREACHED_COST.
    UNREACHED_COST = 0x7F000000
    END_OF_CHAIN = 65535  # a hash chain link that leads outside the window
    BLOCK_RING_SIZE = 256
