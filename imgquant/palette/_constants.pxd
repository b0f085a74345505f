# Compile-time constants of the palette kernels. histogram.py and importance.py allocate arrays to match.

cdef enum:
    TILE_SIZE_LOG2 = 2
    TILE_SIZE = 1 << TILE_SIZE_LOG2

# Histogram
cdef enum:
    # The exact colors use a separate hash table that is small enough to stay in cache.
    EXACT_SLOT_COUNT = 4096
    HASH_SHIFT = 40  # selects the top 24 bits of the 64-bit multiplicative hash
    KEY_SHIFT = 32  # A slot stores key << KEY_SHIFT | bin_index + 1, or 0 if it is free.

    # Columns of the per-bin sums. The first four are weighted.
    SUM_RED = 0
    SUM_GREEN = 1
    SUM_BLUE = 2
    SUM_ALPHA = 3
    SUM_WEIGHT = 4
    SUM_PIXEL_COUNT = 5
    SUM_REPEAT_COUNT = 6

    # Lengths of the runs of equal values that each loop detects with one memcmp and processes in one step.
    ASSIGN_RUN_LENGTH = 16
    ACCUMULATE_RUN_LENGTH = 8
    MARK_RUN_LENGTH = 32
    SKIP_RUN_LENGTH = 17
    COMPOSITE_BLOCK_PIXELS = 8  # pixels composited between two tests for a run of the skipped index

# Tile statistics
cdef enum:
    # Integer approximations of the luma coefficients, which sum to LUMA_SCALE.
    RED_LUMA_WEIGHT = 2
    GREEN_LUMA_WEIGHT = 5
    BLUE_LUMA_WEIGHT = 1
    LUMA_SCALE = RED_LUMA_WEIGHT + GREEN_LUMA_WEIGHT + BLUE_LUMA_WEIGHT
    BACKGROUND_GRAY = 128

    CHUNK_WIDTH = 256  # pixel columns per pass over the stack buffers
    CHUNK_TILE_COUNT = CHUNK_WIDTH >> TILE_SIZE_LOG2
    PADDED_CHUNK_WIDTH = CHUNK_WIDTH + TILE_SIZE  # fits the columns that complete a partial tile
