# A typedef, because Cython infers double for a variable that is assigned a plain C float.
ctypedef float float32

# Also readable from Python, as attributes of the compiled module.
cpdef enum:
    NEIGHBOR_COUNT = 16  # palette entries that the search evaluates per pixel: one 512-bit vector of float32
    TILE_SIZE = 4  # width and height in pixels of one element of the importance map
    RESIDUAL_COLUMN_COUNT = 4  # a row of `residual_sums` holds the Y, X and B sums and then the weight

cdef enum:
    MAX_COLORS = 256
    AXIS_COUNT = 3  # the color axes Y, X and B
    CHANNEL_COUNT = AXIS_COUNT + 1  # the color axes and then alpha
    ALPHA_SHIFT = 24  # of a packed RGBA pixel
    OPAQUE = 255

    # A packed color is an int that holds Y, X and B in COORDINATE_BITS bits each, with Y in the low bits.
    COORDINATE_BITS = 10
    COORDINATE_MASK = (1 << COORDINATE_BITS) - 1

    # A neighbor block holds one plane of NEIGHBOR_COUNT values per channel, at these offsets.
    NEIGHBOR_Y = 0
    NEIGHBOR_X = NEIGHBOR_COUNT
    NEIGHBOR_B = 2 * NEIGHBOR_COUNT
    NEIGHBOR_ALPHA = 3 * NEIGHBOR_COUNT
    NEIGHBOR_BLOCK_SIZE = CHANNEL_COUNT * NEIGHBOR_COUNT

    BLOCK_WIDTH = 8  # pixels; spans start at multiples of this, and overlap each adjacent flat run by one block
    BYTE_PADDING = 4  # pixels after a span that get weight 0, since they may only pad the last byte of the row
    ROW_PADDING = 32  # elements beyond the ends of a row buffer that vector loops may access
    HASH_PRODUCT_BITS = 32  # multiplicative hashing takes the high bits of a product of this width
    RGBA_HASH_BITS = 12


# Constants that an enum cannot represent.
cdef extern from *:
    """
    #define HASH_MULTIPLIER 2654435761u
    #define REPEAT_UINT16 0x0001000100010001ull
    #define LOCKED_WEIGHT 100.0f
    #define EXACT_ALPHA_WEIGHT 1e15f
    #define INFINITE_COST 1e30f
    """
    const unsigned int HASH_MULTIPLIER  # Knuth's prime near 2**32 divided by the golden ratio
    const unsigned long long REPEAT_UINT16  # multiplying by it repeats a uint16 four times
    const float32 LOCKED_WEIGHT  # makes the smallest color error of a locked pixel cost more than any symbol
    const float32 EXACT_ALPHA_WEIGHT  # outweighs any color error, so that alpha 0 and alpha 255 are preserved
    const float32 INFINITE_COST  # exceeds every other cost, but leaves headroom for sums in float32


# Initialized from DistortionConfig in distortion.py, which documents the fields.
cdef struct DistortionStruct:
    int width, flat_bin_count, entry_count, transparent_index, transparent_slot
    bint has_alpha
    float32 bits_per_error, alpha_weight, low_pass_decay, max_error, refinement_low_pass_weight
    float32[AXIS_COUNT] origin
    float32 alpha_coefficient, below_right_ratio, below_left_ratio
    float32[AXIS_COUNT] right_coefficients, below_coefficients, low_pass_coefficients


cdef class DistortionModel:
    cdef DistortionStruct distortion
    cdef list buffers  # owns the arrays that the pointer fields refer to

    # The palette.
    cdef int[MAX_COLORS] entry_colors  # packed colors
    cdef int[MAX_COLORS] entry_alphas
    cdef unsigned int[MAX_COLORS] entry_rgba
    cdef unsigned char[1 << RGBA_HASH_BITS] rgba_hash_table  # RGBA value to index; a collision overwrites
    cdef unsigned char[MAX_COLORS * NEIGHBOR_COUNT] neighbor_indices  # the nearest entries of each entry
    cdef float32[MAX_COLORS * NEIGHBOR_BLOCK_SIZE] neighbors  # the neighbor block of each entry
    cdef const unsigned char* bin_entries  # the nearest entry of each histogram bin
    cdef const float32* bin_weights  # NULL unless the image is graphics

    # The current row, indexed by column. The float32 rows are padded at both ends, the others at the right end.
    cdef float32* source[AXIS_COUNT]  # the input color
    cdef float32* target[AXIS_COUNT]  # the input color plus the error diffused from the rows above
    cdef float32* residual[AXIS_COUNT]  # the input color minus the selected color
    cdef float32* diffused_error[AXIS_COUNT]  # the error to diffuse to the next row
    cdef float32* low_pass_error[AXIS_COUNT]  # the residual, low-pass filtered over rows and columns
    cdef float32* alpha_target
    cdef float32* alpha_residual
    cdef float32* alpha_weight
    cdef float32* weight
    cdef float32* unlocked  # 1 - locked, as a factor
    cdef unsigned char* nearest_indices
    cdef unsigned char* locked  # 1 if the pixel must take its nearest or its equivalent index
    cdef unsigned char* equivalent_indices  # another index that decodes to the same color, or else the nearest index
    cdef int* reference_colors  # packed colors of the reference canvas, which `transparent_index` decodes to
    cdef int* reference_alphas  # OPAQUE where the reference canvas is opaque, else 0
    cdef int* nearest_colors  # packed colors of `nearest_indices`

    # The column ranges to search. Between two spans lies a flat run: locked pixels of one histogram bin.
    cdef int* span_starts
    cdef int* span_ends
    cdef int span_count

    # The result of `_search_row`.
    cdef unsigned char* selected_indices
    cdef int* selected_colors
    cdef int* selected_alphas

    cdef void* _allocate_bytes(self, Py_ssize_t byte_count) except NULL
    cdef float32* _allocate_float_row(self) except NULL
    cdef int* _allocate_int_row(self) except NULL
    cdef unsigned char* _allocate_byte_row(self) except NULL
    cdef void _search_row(self) noexcept nogil
    cdef void _find_spans(self, const unsigned short* bin_indices) noexcept nogil
    cdef void _look_up_nearest(self, Py_ssize_t start, Py_ssize_t end, const unsigned short* bin_indices) noexcept nogil
    cdef void _compute_weights(
        self, Py_ssize_t start, Py_ssize_t end, const float32* importance_row, const unsigned short* bin_indices
    ) noexcept nogil
    cdef void _compute_targets(
        self, Py_ssize_t start, Py_ssize_t end, const unsigned int* pixels, const float32* planes, Py_ssize_t plane_size
    ) noexcept nogil
    cdef void _load_reference(
        self, Py_ssize_t start, Py_ssize_t end, const unsigned int* pixels, const float32* planes, Py_ssize_t plane_size
    ) noexcept nogil
    cdef void _set_reference_neighbor(self, Py_ssize_t x, float32* neighbors) noexcept nogil
    cdef void _clear_error(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    cdef void _diffuse_error(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    cdef void _accumulate_residuals(self, Py_ssize_t start, Py_ssize_t end, double* residual_sums) noexcept nogil
