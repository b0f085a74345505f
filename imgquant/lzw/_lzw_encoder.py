"""Kernel: GIF's LZW encoder, which greedily codes the longest string in its dictionary.

The beam search runs it to track the dictionary, and the GIF writer to produce the code stream. _lzw_encoder.pxd
declares the constants, fields and methods.
"""

import cython
from cython import Py_ssize_t, int, uchar
from cython.cimports.imgquant.lzw._lzw_encoder import (
    BYTE_BITS,
    CONTROL_CODE_COUNT,
    MAX_CODE_WIDTH,
    MAX_NODE_COUNT,
    NO_STRING,
    ROOT_COUNT,
)


class LzwEncoder:
    def __init__(self, code_size: int, output: uchar[::1]):
        self.code_size, self.code_width, self.buffer = code_size, code_size + 1, output
        self.output = cython.address(output[0]) if output.shape[0] else cython.NULL
        self.current_string = NO_STRING
        self._reset_dictionary()

    def encode(self, indices: cython.const[uchar][::1]):
        with cython.nogil:
            if self.current_string != NO_STRING:
                self._write_string(self.current_string)
                self._reset_dictionary()
                self.current_string = NO_STRING
            self.encode_indices(cython.address(indices[0]), indices.shape[0])

    def finish(self) -> Py_ssize_t:
        end_of_information_code: int = (1 << self.code_size) + 1
        self._write_string(self.current_string)
        self._write_code(end_of_information_code)
        self.output[self.byte_count] = self.bit_buffer
        return self.byte_count + (self.bit_count > 0)

    def find_child(self, string: int, index: int) -> int:
        """Return the node of `string` followed by `index`, or 0 if the dictionary does not contain that string."""
        if string < ROOT_COUNT:
            return self.root_children[string * ROOT_COUNT + index]
        child: int = self.nodes[string].first_child
        while child and self.nodes[child].index != index:
            child = self.nodes[child].next_sibling
        return child

    def encode_indices(self, indices: cython.pointer[cython.const[uchar]], index_count: Py_ssize_t) -> cython.void:
        """Append `indices` to the input, without flushing the last string."""
        string: int = self.current_string
        i: Py_ssize_t
        for i in range(index_count):
            index: int = indices[i]
            child: int = self.find_child(string, index) if string != NO_STRING else 0
            if child == 0 and string != NO_STRING:
                self._end_string(string, index)
            string = child if child else index
        self.current_string = string

    def _end_string(self, string: int, next_index: int) -> cython.void:
        """Write the code of `string`, and add `string` followed by `next_index` to the dictionary."""
        self._write_string(string)
        # Resetting a full dictionary gives smaller files than continuing with a deferred clear code.
        if self.node_count == MAX_NODE_COUNT:
            self._reset_dictionary()
            return
        node, parent = cython.address(self.nodes[self.node_count]), cython.address(self.nodes[string])
        # The child that extends a run stays at the head of the list, where `find_child` tests it first.
        link = cython.address(parent.first_child)
        if parent.first_child and next_index != parent.index:
            link = cython.address(self.nodes[parent.first_child].next_sibling)
        node.first_child, node.next_sibling, node.parent, node.index = 0, link[0], string, next_index
        link[0] = self.node_count
        if string < ROOT_COUNT:
            self.root_children[string * ROOT_COUNT + next_index] = self.node_count
        self.node_count += 1

    def _write_string(self, string: int) -> cython.void:
        """Write the code of `string`, and increment `code_width` if the next dictionary entry needs another bit."""
        code_offset: int = (1 << self.code_size) + CONTROL_CODE_COUNT - ROOT_COUNT
        self._write_code(string if string < ROOT_COUNT else string + code_offset)
        self.code_width += self.code_width < MAX_CODE_WIDTH and self.node_count + code_offset >= 1 << self.code_width

    def _write_code(self, code: int) -> cython.void:
        if self.output != cython.NULL:
            self.bit_buffer |= cython.cast(cython.ulonglong, code) << self.bit_count
            self.bit_count += self.code_width
            while self.bit_count >= BYTE_BITS:
                self.output[self.byte_count] = self.bit_buffer
                self.byte_count += 1
                self.bit_buffer >>= BYTE_BITS
                self.bit_count -= BYTE_BITS

    def _reset_dictionary(self) -> cython.void:
        """Write a clear code, and remove all strings but the roots."""
        string: int
        clear_code: int = 1 << self.code_size
        self._write_code(clear_code)
        for string in range(ROOT_COUNT, self.node_count):
            # Masking avoids a branch. If the parent is not a root, this zeroes an element that must be 0 anyway.
            root: int = self.nodes[string].parent & (ROOT_COUNT - 1)
            self.root_children[root * ROOT_COUNT + self.nodes[string].index] = 0
        for string in range(ROOT_COUNT):
            self.nodes[string].first_child, self.nodes[string].index = 0, string
        self.node_count, self.code_width = ROOT_COUNT, self.code_size + 1
        self.clear_count += 1
