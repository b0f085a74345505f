# Compile-time constants of the metric kernels. ssimulacra2.py allocates arrays to match.

# Squared error
cdef enum:
    # The error of this many opaque pixels, at most 3 * 255 * 255 each, fits an int.
    MAX_BLOCK_PIXELS = 4096
    # Indices are expanded in blocks of this size. A block that is one color and has no error is skipped.
    INDEXED_BLOCK_PIXELS = 64

# SSIMULACRA2
cdef enum:
    BLUR_RADIUS = 5
    TAP_COUNT = 2 * BLUR_RADIUS + 1
    # A plane is processed in vertical strips of this width, so that all buffers stay in the L1 cache.
    STRIP_WIDTH = 128
    PADDED_STRIP_WIDTH = STRIP_WIDTH + 16  # fits BLUR_RADIUS on both sides, in whole 512-bit vectors

    # The per-pixel moments that are blurred.
    MOMENT_SOURCE = 0
    MOMENT_DIFFERENCE = 1  # result - source
    MOMENT_SQUARE_SUM = 2  # source ** 2 + result ** 2
    MOMENT_SQUARED_DIFFERENCE = 3
    MOMENT_COUNT = 4

    # The sums of the three error maps, then of their fourth powers.
    SUM_DISSIMILARITY = 0
    SUM_ARTIFACT = 1
    SUM_DETAIL_LOSS = 2
    SUM_DISSIMILARITY_POWER_4 = 3
    SUM_ARTIFACT_POWER_4 = 4
    SUM_DETAIL_LOSS_POWER_4 = 5
    SUM_COUNT = 6

    # The ring buffer stores each row twice, TAP_COUNT rows apart, so that the last TAP_COUNT rows are contiguous.
    RING_ROW_COUNT = 2 * TAP_COUNT
    NO_ROW = -2 * TAP_COUNT  # a row index that is outside the blur window of every row

    MOMENT_BUFFER_SIZE = MOMENT_COUNT * PADDED_STRIP_WIDTH
    RING_BUFFER_SIZE = MOMENT_COUNT * RING_ROW_COUNT * STRIP_WIDTH
    BLURRED_BUFFER_SIZE = MOMENT_COUNT * STRIP_WIDTH
    SUM_BUFFER_SIZE = SUM_COUNT * STRIP_WIDTH
