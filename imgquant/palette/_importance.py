"""Kernel: luma statistics and flatness of each 4x4 tile."""

import cython
from cython import Py_ssize_t, int, uchar, uint
from cython.cimports.imgquant.palette._constants import (
    BACKGROUND_GRAY,
    BLUE_LUMA_WEIGHT,
    CHUNK_TILE_COUNT,
    CHUNK_WIDTH,
    GREEN_LUMA_WEIGHT,
    LUMA_SCALE,
    PADDED_CHUNK_WIDTH,
    RED_LUMA_WEIGHT,
    TILE_SIZE,
)

float32 = cython.typedef(cython.float)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_luma(pixel: uint) -> int:
    """Return the 8-bit luma of `pixel` composited over BACKGROUND_GRAY, multiplied by LUMA_SCALE * 255."""
    alpha: int = pixel >> 24
    red: int = pixel & 255
    green: int = (pixel >> 8) & 255
    blue: int = (pixel >> 16) & 255
    luma: int = RED_LUMA_WEIGHT * red + GREEN_LUMA_WEIGHT * green + BLUE_LUMA_WEIGHT * blue
    return luma * alpha + LUMA_SCALE * BACKGROUND_GRAY * (255 - alpha)


def measure_tiles(
    pixels: cython.const[uint][:, ::1], mean: float32[:, ::1], mean_square: float32[:, ::1], is_flat: uchar[:, ::1]
):
    # Per pixel column of a chunk: the luma sums of a tile's upper and lower two rows, and the bits that differ.
    upper_sums = cython.declare(int[PADDED_CHUNK_WIDTH])
    lower_sums = cython.declare(int[PADDED_CHUNK_WIDTH])
    differing_bits = cython.declare(uint[PADDED_CHUNK_WIDTH])
    height: Py_ssize_t = pixels.shape[0]
    width: Py_ssize_t = pixels.shape[1]
    quadrant_scale: float32 = 1 / (4 * LUMA_SCALE * 255 * 255.0)  # converts a sum of four lumas to a mean in 0..1
    quarter: float32 = 0.25
    tile_row: Py_ssize_t
    chunk_index: Py_ssize_t
    i: Py_ssize_t
    x: Py_ssize_t
    with cython.nogil:
        for tile_row in range(mean.shape[0]):
            for chunk_index in range((width + CHUNK_WIDTH - 1) // CHUNK_WIDTH):
                top: Py_ssize_t = TILE_SIZE * tile_row
                left: Py_ssize_t = CHUNK_WIDTH * chunk_index
                column_count: Py_ssize_t = min(width - left, CHUNK_WIDTH)
                tile_count: Py_ssize_t = (column_count + TILE_SIZE - 1) // TILE_SIZE
                # A partial tile repeats its last row and column.
                row_0 = cython.address(pixels[top, left])
                row_1 = cython.address(pixels[min(top + 1, height - 1), left])
                row_2 = cython.address(pixels[min(top + 2, height - 1), left])
                row_3 = cython.address(pixels[min(top + 3, height - 1), left])
                for x in range(column_count):
                    upper_sums[x] = _compute_luma(row_0[x]) + _compute_luma(row_1[x])
                    lower_sums[x] = _compute_luma(row_2[x]) + _compute_luma(row_3[x])
                    differing_bits[x] = (row_0[x] ^ row_1[x]) | (row_0[x] ^ row_2[x]) | (row_0[x] ^ row_3[x])
                for x in range(column_count - 1):
                    differing_bits[x] |= (row_0[x] ^ row_0[x + 1]) if x & (TILE_SIZE - 1) != TILE_SIZE - 1 else 0
                for x in range(column_count, column_count + TILE_SIZE - 1):
                    upper_sums[x], lower_sums[x] = upper_sums[column_count - 1], lower_sums[column_count - 1]
                    differing_bits[x] = 0

                mean_row = cython.address(mean[tile_row, CHUNK_TILE_COUNT * chunk_index])
                mean_square_row = cython.address(mean_square[tile_row, CHUNK_TILE_COUNT * chunk_index])
                is_flat_row = cython.address(is_flat[tile_row, CHUNK_TILE_COUNT * chunk_index])
                for i in range(tile_count):
                    x = TILE_SIZE * i
                    top_left: float32 = (upper_sums[x] + upper_sums[x + 1]) * quadrant_scale
                    top_right: float32 = (upper_sums[x + 2] + upper_sums[x + 3]) * quadrant_scale
                    bottom_left: float32 = (lower_sums[x] + lower_sums[x + 1]) * quadrant_scale
                    bottom_right: float32 = (lower_sums[x + 2] + lower_sums[x + 3]) * quadrant_scale
                    mean_row[i] = (top_left + top_right + bottom_left + bottom_right) * quarter
                    mean_square_row[i] = (
                        top_left * top_left
                        + top_right * top_right
                        + bottom_left * bottom_left
                        + bottom_right * bottom_right
                    ) * quarter
                for i in range(tile_count):
                    x = TILE_SIZE * i
                    is_flat_row[i] = (
                        differing_bits[x] | differing_bits[x + 1] | differing_bits[x + 2] | differing_bits[x + 3]
                    ) == 0
