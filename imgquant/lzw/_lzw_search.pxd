from imgquant.lzw._lzw_encoder cimport LzwEncoder
from imgquant.mapping._distortion cimport CHANNEL_COUNT, MAX_COLORS, NEIGHBOR_COUNT, DistortionModel, float32

# Also readable from Python, as attributes of the compiled module.
cpdef enum:
    PATH_CAPACITY = 128  # a power of two
    # Pruning needs one element to detect an overfull beam, and one for the stores that it discards.
    MAX_BEAM_WIDTH = PATH_CAPACITY - 2

cdef enum:
    CANDIDATE_CAPACITY = 1024
    # From this candidate count on, no further path is extended. The remainder fits all children of one string,
    # the new strings, and one discarded store.
    CANDIDATE_LIMIT = CANDIDATE_CAPACITY - MAX_COLORS - NEIGHBOR_COUNT - 1
    BOUNDARY_CAPACITY = 64  # strings per commit; a power of two
    COMMIT_INTERVAL = 8  # pixels; a power of two
    MAX_VARIANTS = 2  # indices that a locked pixel can take: the nearest and the equivalent
    BEFORE_SEARCH = -1  # the `string_start` of a string that began before the paths were reset


# Constants that an enum cannot represent.
cdef extern from *:
    """
    #define EXCLUDED_COST 1e25f
    #define EXCLUDED_COORDINATE 1e9f
    #define MIN_MARGIN_STEP 1.5
    """
    # Both stop the search from selecting a transparent entry for an opaque pixel.
    const float32 EXCLUDED_COST
    const float32 EXCLUDED_COORDINATE
    const double MIN_MARGIN_STEP  # bits by which each pruning pass at least narrows the beam, so that it terminates


# Initialized from LzwSearchConfig in codec.py, which documents the fields.
cdef struct SearchStruct:
    int beam_width, commit_lag
    float32 slack_bits, equivalent_bits, code_bits, extend_threshold_bits


cdef struct Path:
    float32 cost
    float32 error_y, error_x, error_b  # the error to diffuse to the next pixel
    int string  # the dictionary node of the path's unfinished last string
    int string_start  # the column at which that string began


cdef class LzwSearch(DistortionModel):
    cdef SearchStruct config
    cdef LzwEncoder encoder
    cdef int committed_end  # column before which the encoder has read the current row

    cdef Path[PATH_CAPACITY] paths  # the beam; paths[0] has the lowest cost, and only it starts new strings
    cdef int path_count
    cdef Path[CANDIDATE_CAPACITY] candidates  # the paths extended by one pixel, before pruning

    cdef float32[MAX_COLORS * CHANNEL_COUNT] entry_coordinates  # Y, X, B and one unused element per entry
    # By index: equals `generation` if the dictionary contains the best path's string followed by that index.
    cdef unsigned int[MAX_COLORS] child_generations
    cdef unsigned int generation  # incremented per unlocked pixel, so that `child_generations` needs no clearing

    # Back pointers: the last string of the best path that ends at each column, and the start of that string.
    cdef int* end_strings
    cdef int* end_string_starts

    cdef void _search_row(self) noexcept nogil
    cdef inline void _search_span(self, int start, int end) noexcept nogil
    cdef inline void _reset_paths(self) noexcept nogil
    cdef inline int _extend_locked(self, int x) noexcept nogil
    cdef inline int _extend_unlocked(self, int x) noexcept nogil
    cdef inline void _select_paths(self, int candidate_count) noexcept nogil
    cdef inline bint _commit_path(self, int end, int limit) noexcept nogil
