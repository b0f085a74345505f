# Compile-time constants of the JPEG scan kernel (ITU-T T.81).

cdef enum:
    LAST_COEFFICIENT = 63
    DC_TABLE = 0
    AC_TABLE = 1
    # A Huffman table maps the next LOOKUP_BITS bits to `code length << LENGTH_SHIFT | zero run << RUN_SHIFT | size`.
    LOOKUP_BITS = 16
    LENGTH_SHIFT = 8
    RUN_SHIFT = 4
    NIBBLE_MASK = 15
    ZRL_RUN = 15  # With size 0, this run codes 16 zeros; a shorter one starts an end-of-band run.
    INVALID = -1
