cimport cython

# Also readable from Python, as attributes of the compiled module.
cpdef enum:
    MAX_CODE_SIZE = 8  # the largest value of GIF's "LZW minimum code size", the bits per index
    MAX_CODE_WIDTH = 12  # bits

cdef enum:
    BYTE_BITS = 8
    ROOT_COUNT = 1 << MAX_CODE_SIZE  # strings of one index
    CODE_COUNT = 1 << MAX_CODE_WIDTH
    CONTROL_CODE_COUNT = 2  # the clear code and the end-of-information code
    MAX_NODE_COUNT = CODE_COUNT - CONTROL_CODE_COUNT
    NO_STRING = -1


# One string of the dictionary, which is a trie. A link of 0 means none, since a root is never a child.
cdef struct Node:
    unsigned short first_child, next_sibling
    unsigned short parent
    unsigned char index  # the last palette index of the string


@cython.final
cdef class LzwEncoder:
    # A string is identified by its node number, which does not depend on `code_size`. The roots come first.
    cdef Node[CODE_COUNT] nodes
    cdef unsigned short[ROOT_COUNT * ROOT_COUNT] root_children  # by root and index; a root's child list can be long
    cdef int node_count
    cdef int current_string  # the input that is read but not yet coded, or NO_STRING
    cdef int clear_count  # dictionary resets so far

    cdef int code_size, code_width
    cdef object buffer  # owns the array that `output` refers to
    cdef unsigned char* output  # NULL to discard the codes
    cdef Py_ssize_t byte_count
    cdef unsigned long long bit_buffer
    cdef int bit_count

    cdef int find_child(self, int string, int index) noexcept nogil
    cdef void encode_indices(self, const unsigned char* indices, Py_ssize_t index_count) noexcept nogil
    cdef inline void _end_string(self, int string, int next_index) noexcept nogil
    cdef inline void _write_string(self, int string) noexcept nogil
    cdef inline void _write_code(self, int code) noexcept nogil
    cdef inline void _reset_dictionary(self) noexcept nogil
