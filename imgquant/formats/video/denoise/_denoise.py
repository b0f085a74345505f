"""Kernel: finds the blocks of a video frame whose change exceeds codec noise."""

import cython
from cython import Py_ssize_t, bint, int, p_int, uchar
from cython.cimports.imgquant.formats.video.denoise._constants import (
    BLOCK_SIZE,
    CONTRAST_DIVISOR,
    FLAT_MAD_TOLERANCE,
    FLAT_TOLERANCE,
    MAD_CONTRAST_DIVISOR,
    MAX_TOLERANCE,
    MEAN_TOLERANCE,
    RESIDUE_TOLERANCE,
    TILE_SIZE,
)
from cython.cimports.libc.string import memcmp, memset

ConstBytePointer = cython.typedef(cython.pointer[cython.const[uchar]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _measure_contrast(block: ConstBytePointer, stride: Py_ssize_t, width: int, height: int) -> int:
    """Return the largest range of one RGB channel in `block`."""
    contrast: int = 0
    channel: int
    x: int
    y: int
    for channel in range(3):
        low: int = 255
        high: int = 0
        for y in range(height):
            for x in range(width):
                value: int = block[y * stride + 4 * x + channel]
                low, high = min(low, value), max(high, value)
        contrast = max(contrast, high - low)
    return contrast


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_block_changed(
    retained: ConstBytePointer, current: ConstBytePointer, stride: Py_ssize_t, width: int, height: int, sums: p_int
) -> bint:
    """Compare two RGBA blocks. If they differ only by noise, add the signed difference of each channel to `sums`."""
    block_sums = cython.declare(int[3], [0, 0, 0])
    max_difference: int = 0
    absolute_sum: int = 0
    channel: int
    x: int
    y: int
    for y in range(height):
        before, after = retained + y * stride, current + y * stride
        if memcmp(before, after, 4 * width) == 0:
            continue
        for x in range(width):
            if before[4 * x + 3] != after[4 * x + 3]:
                return True
            for channel in range(3):
                difference: int = after[4 * x + channel] - before[4 * x + channel]
                block_sums[channel] += difference
                magnitude: int = max(difference, -difference)
                max_difference, absolute_sum = max(max_difference, magnitude), absolute_sum + magnitude
        if max_difference > MAX_TOLERANCE:
            return True
    if max_difference > FLAT_MAD_TOLERANCE:
        # The lower contrast applies, so that a mark that appears or disappears does not mask itself.
        contrast: int = min(
            _measure_contrast(retained, stride, width, height), _measure_contrast(current, stride, width, height)
        )
        if max_difference > FLAT_TOLERANCE + contrast // CONTRAST_DIVISOR:
            return True
        if absolute_sum > 3 * width * height * (FLAT_MAD_TOLERANCE + contrast // MAD_CONTRAST_DIVISOR):
            return True
    for channel in range(3):
        sums[channel] += block_sums[channel]
    return False


def mark_changed_blocks(
    retained: cython.const[uchar][:, :, ::1], current: cython.const[uchar][:, :, ::1], is_changed: uchar[:, ::1]
):
    sums = cython.declare(int[3])
    height: int = current.shape[0]
    width: int = current.shape[1]
    tile_row: int
    tile_column: int
    row: int
    column: int
    with cython.nogil:
        for tile_row in range((height + TILE_SIZE - 1) // TILE_SIZE):
            top: int = tile_row * TILE_SIZE
            bottom: int = min(top + TILE_SIZE, height)
            for tile_column in range((width + TILE_SIZE - 1) // TILE_SIZE):
                left: int = tile_column * TILE_SIZE
                right: int = min(left + TILE_SIZE, width)
                first_row, row_stop = top // BLOCK_SIZE, (bottom + BLOCK_SIZE - 1) // BLOCK_SIZE
                first_column, column_stop = left // BLOCK_SIZE, (right + BLOCK_SIZE - 1) // BLOCK_SIZE
                memset(sums, 0, cython.sizeof(sums))
                for row in range(first_row, row_stop):
                    for column in range(first_column, column_stop):
                        y: int = row * BLOCK_SIZE
                        x: int = column * BLOCK_SIZE
                        is_changed[row, column] = _is_block_changed(
                            cython.address(retained[y, x, 0]),
                            cython.address(current[y, x, 0]),
                            4 * width,
                            min(BLOCK_SIZE, width - x),
                            min(BLOCK_SIZE, height - y),
                            sums,
                        )
                max_sum: int = max(sums[0], -sums[0], sums[1], -sums[1], sums[2], -sums[2])
                is_tile_changed: bint = max_sum > MEAN_TOLERANCE * (bottom - top) * (right - left)
                if max_sum and not is_tile_changed:
                    # The flat area must include a margin, or the residue may be the ringing of an adjacent edge.
                    x, y = max(left - BLOCK_SIZE, 0), max(top - BLOCK_SIZE, 0)
                    outer_width: int = min(right + BLOCK_SIZE, width) - x
                    outer_height: int = min(bottom + BLOCK_SIZE, height) - y
                    before, after = cython.address(retained[top, left, 0]), cython.address(current[y, x, 0])
                    is_tile_changed = (
                        _measure_contrast(after, 4 * width, outer_width, outer_height) == 0
                        and _measure_contrast(before, 4 * width, right - left, bottom - top) > RESIDUE_TOLERANCE
                    )
                if is_tile_changed:
                    for row in range(first_row, row_stop):
                        memset(cython.address(is_changed[row, first_column]), True, column_stop - first_column)
