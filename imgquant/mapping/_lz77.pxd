from imgquant.mapping._distortion cimport AXIS_COUNT, BLOCK_WIDTH, DistortionModel, float32
from imgquant.mapping._rate_model cimport LITERAL_COUNT, RateModel

# Also readable from Python, as attributes of the compiled module.
cpdef enum:
    MAX_CANDIDATES = 512
    FIXED_CANDIDATE_COUNT = 8  # the first candidates, whose distances do not come from the hash table
    GROUP_SIZE = 4  # ints per 128-bit load; `bucket_size` is a multiple of this
    HASH_BITS = 13
    BUCKET_COUNT = 1 << HASH_BITS
    HASH_LENGTH = 4  # pixels per hash key
    HASH_BATCH_SIZE = 64  # positions hashed per loop
    # Position of the first row. The history starts with a run of BLOCK_WIDTH pixels for each byte value.
    FIRST_POSITION = LITERAL_COUNT * BLOCK_WIDTH

cdef enum:
    # The fixed candidates: pixels in the rows above, then the last matches in this block's columns, then runs.
    ABOVE_CANDIDATE_COUNT = 4
    FIRST_COLUMN_CANDIDATE = ABOVE_CANDIDATE_COUNT
    FIRST_RUN_CANDIDATE = FIRST_COLUMN_CANDIDATE + 2
    CANDIDATE_COUNT_MASK = -8  # rounds down to a multiple of 8, so that the compiler omits scalar remainder loops

    HALF_BLOCK = BLOCK_WIDTH // 2  # equals GROUP_SIZE
    SECOND_HALF_OFFSET = HALF_BLOCK * MAX_CANDIDATES  # in `candidate_blocks`
    COLUMN_STRIDE = MAX_CANDIDATES + 16  # in `columns`; the padding avoids cache set conflicts
    FIRST_ALPHA_COLUMN = BLOCK_WIDTH

    # A rank is the bit pattern of a cost with an index in the low bits, so that one integer minimum finds both.
    CANDIDATE_MASK = MAX_CANDIDATES - 1
    MAX_RANK = 0x7FFFFFFF
    COST_MASK = MAX_RANK - CANDIDATE_MASK
    SIGN_SHIFT = 31  # of an int
    FLOAT_MANTISSA_BITS = 23
    FLOAT_EXPONENT_BIAS = 127

    # Bit offsets of the quantized features in a hash key. The mean luma is in the low bits.
    SLOPE_KEY_SHIFT = 10
    X_KEY_SHIFT = 18
    B_KEY_SHIFT = 25
    KEY_VECTOR_SIZE = 16  # keys are computed in multiples of this, one 512-bit vector
    OFFSET_FRACTION_BITS = 8  # of the fixed-point spacing between hash lookups

    MIN_MATCH_BYTES = 3
    CHARGED_MATCH_BYTES = 10  # the rate of further bytes in a match is negligible
    COMMIT_INTERVAL = 64  # uncommitted pixels that trigger a commit
    COMMIT_LAG = 16  # pixels that a commit leaves undecided; before these, the paths have nearly always merged
    RATE_UPDATE_INTERVAL = 8192  # pixels
    LITERAL_SAMPLE_STEP = 5  # without candidates, the rate model counts one pixel in this many


# Constants that an enum cannot represent.
cdef extern from *:
    """
    #define DISABLED_COST 1e20f
    #define SLOPE_KEY_OFFSET 4096.5f
    """
    const float32 DISABLED_COST  # forces a candidate to start a new match at the next byte; below INFINITE_COST
    const float32 SLOPE_KEY_OFFSET  # makes the slope positive, and centers slope 0 in its quantization interval


# Initialized from Lz77SearchConfig in lz77.py, which documents the fields.
cdef struct SearchStruct:
    int pack_shift, bucket_size, window_size
    bint diffuses_chroma
    float32 mean_scale, slope_scale, chroma_scale, eviction_threshold, length_bits, neighbor_discount, run_bits


cdef class Lz77Search(DistortionModel):
    cdef SearchStruct config
    cdef RateModel rate_model
    cdef int candidate_count, repeat_candidate_count
    cdef int stride  # positions per row
    cdef int row_start  # position of the first pixel of the current row
    cdef int committed_end  # column before which the indices of the current row are final
    cdef int hashed_end  # column before which the current row is in the hash table
    cdef int pixels_since_rate_update

    # The match candidates. A positive distance is in pixels, and a negative one encodes a run as -1 - byte.
    # Costs are relative to the cost of the best path one byte earlier.
    cdef int[MAX_CANDIDATES] distances, proposed_distances
    cdef int[MAX_CANDIDATES] match_starts  # the column at which the current match began
    cdef float32[MAX_CANDIDATES] costs, match_start_costs
    cdef float32[MAX_CANDIDATES] errors_y, errors_x, errors_b  # the error to diffuse to the next pixel
    # The pixels that the candidates produce in the current block.
    cdef int[BLOCK_WIDTH * MAX_CANDIDATES] candidate_blocks  # by half block, candidate and pixel
    cdef int[2 * BLOCK_WIDTH * COLUMN_STRIDE] columns  # by pixel and candidate: packed colors, then alphas

    cdef float32 best_cost  # of the best path, relative to the best path one byte earlier
    cdef float32[AXIS_COUNT] best_error  # the error that the best path diffuses to the next pixel

    # Back pointers: the last symbol of the best path that ends at each column. A literal is a run of one byte.
    cdef int* symbol_starts
    cdef int* symbol_distances

    cdef int* repeat_distances  # by column, to the previous occurrence of the next HASH_LENGTH nearest indices
    cdef int[BUCKET_COUNT] repeat_positions  # the latest position, by hash of HASH_LENGTH nearest indices
    cdef int* last_distances  # by column, the distance of the latest committed match

    # The history: the committed output, by position.
    cdef unsigned char* indices
    cdef int* colors
    cdef int* alphas
    cdef int* buckets  # the hash table: BUCKET_COUNT ring buffers of `bucket_size` positions
    cdef unsigned char[BUCKET_COUNT] bucket_heads  # the insertion count of each ring buffer, modulo 256

    cdef void _search_row(self) noexcept nogil
    cdef inline void _find_repeats(self) noexcept nogil
    cdef inline void _refresh_candidates(self, int x) noexcept nogil
    cdef inline void _propose_matches(self, Py_ssize_t first_candidate, int position, int* bucket) noexcept nogil
    cdef inline void _load_columns(self, int* history, int first_column) noexcept nogil
    cdef inline void _extend_paths(
        self, int start, int stop, int pack_shift, bint has_alpha, bint diffuse_horizontally, bint diffuse_chroma
    ) noexcept nogil
    cdef inline void _commit_path(self, int end, int limit) noexcept nogil
    cdef inline void _prune_at_flat_run(self, int start, int end) noexcept nogil
    cdef inline void _fill_flat_run(self, int start, int end) noexcept nogil
    cdef inline void _store_history_colors(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    cdef inline int _get_bucket_index(
        self, float32 left_y, float32 right_y, float32 sum_x, float32 sum_b
    ) noexcept nogil
    cdef inline void _insert_hashes(self) noexcept nogil
