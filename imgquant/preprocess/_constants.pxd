# Compile-time constants of the lookahead kernel. lookahead.py checks and allocates its arguments to match.

cdef enum:
    MAX_CANVASES = 16
    TILE_SIZE_LOG2 = 2
    TILE_SIZE = 1 << TILE_SIZE_LOG2

    # A row is processed in blocks of this many pixels. A block in which no pixel changed is skipped.
    BLOCK_PIXELS = 32
    PADDED_BLOCK_PIXELS = BLOCK_PIXELS + TILE_SIZE  # fits the zeros that complete a partial tile

    # Offsets of the planes in a block's planar RGB buffer.
    RED_OFFSET = 0
    GREEN_OFFSET = BLOCK_PIXELS
    BLUE_OFFSET = 2 * BLOCK_PIXELS
    RGB_BLOCK_SIZE = 3 * BLOCK_PIXELS

    # Makes a difference of 8-bit samples positive, so that a cast to int rounds it down.
    ROUNDING_BIAS = 256
