"""Kernel: the sum of squared errors of RGBA pixels, with RGB premultiplied by alpha."""

import cython
from cython import Py_ssize_t, bint, double, int, longlong, uchar, uint
from cython.cimports.imgquant.metrics._constants import INDEXED_BLOCK_PIXELS, MAX_BLOCK_PIXELS
from cython.cimports.libc.string import memcmp

PixelPointer = cython.typedef(cython.pointer[cython.const[uint]])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_block_sse(source: PixelPointer, result: PixelPointer, pixel_count: Py_ssize_t) -> double:
    """Return the squared error of `pixel_count` pixels, which must not exceed MAX_BLOCK_PIXELS."""
    source_samples, result_samples = cython.cast(cython.p_uchar, source), cython.cast(cython.p_uchar, result)
    common_bits: uint = 0xFFFFFFFF
    opaque_sse: int = 0
    scaled_sse: longlong = 0  # of differences that are multiplied by 255
    difference: int
    channel: int
    i: Py_ssize_t
    for i in range(pixel_count):
        common_bits &= source[i] & result[i]
    if common_bits >> 24 == 255:
        for i in range(4 * pixel_count):
            difference = source_samples[i] - result_samples[i]
            opaque_sse += difference * difference
        return opaque_sse
    for i in range(pixel_count):
        source_alpha, result_alpha = source_samples[4 * i + 3], result_samples[4 * i + 3]
        for channel in range(3):
            difference = source_samples[4 * i + channel] * source_alpha - result_samples[4 * i + channel] * result_alpha
            scaled_sse += cython.cast(longlong, difference) * difference
        difference = 255 * (source_alpha - result_alpha)
        scaled_sse += cython.cast(longlong, difference) * difference
    return scaled_sse / (255.0 * 255.0)


def compute_sse(source: cython.const[uint][::1], result: cython.const[uint][::1]) -> double:
    sse: double = 0
    start: Py_ssize_t = 0
    with cython.nogil:
        while start < source.shape[0]:
            pixel_count: Py_ssize_t = min(source.shape[0] - start, MAX_BLOCK_PIXELS)
            sse += _compute_block_sse(cython.address(source[start]), cython.address(result[start]), pixel_count)
            start += MAX_BLOCK_PIXELS
    return sse


def compute_indexed_sse(
    source: cython.const[uint][::1], indices: cython.const[uchar][::1], palette: cython.const[uint][::1]
) -> double:
    result_block = cython.declare(uint[INDEXED_BLOCK_PIXELS])
    sse: double = 0
    start: Py_ssize_t = 0
    i: Py_ssize_t
    with cython.nogil:
        while start < source.shape[0]:
            pixel_count: Py_ssize_t = min(source.shape[0] - start, INDEXED_BLOCK_PIXELS)
            source_block, index_block = cython.address(source[start]), cython.address(indices[start])
            is_exact_run: bint = (
                pixel_count == INDEXED_BLOCK_PIXELS
                and source_block[0] == palette[index_block[0]]
                and memcmp(index_block, index_block + 1, INDEXED_BLOCK_PIXELS - 1) == 0
                and memcmp(source_block, source_block + 1, cython.sizeof(uint) * (INDEXED_BLOCK_PIXELS - 1)) == 0
            )
            if not is_exact_run:
                for i in range(pixel_count):
                    result_block[i] = palette[index_block[i]]
                sse += _compute_block_sse(source_block, result_block, pixel_count)
            start += INDEXED_BLOCK_PIXELS
    return sse
