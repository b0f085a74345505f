"""Kernel: the smoothness of the source and the local error of the output, for each 4x4 tile.

Both functions work on blocks of 64x16 pixels with a margin of 2, which makes 68x20 values in each scratch plane.
Coordinates outside the image are clamped to its edge.
"""

import cython
from cython import Py_ssize_t, int, uchar, uint
from cython.cimports.imgquant.metrics._artifacts import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    MARGIN,
    PLANE_HEIGHT,
    PLANE_SIZE,
    PLANE_WIDTH,
    float32,
)
from cython.cimports.libc.string import memcmp, memcpy


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _load_block(
    pixels: cython.const[uint][:, ::1], top: Py_ssize_t, left: Py_ssize_t, block: cython.p_uint
) -> cython.void:
    x: Py_ssize_t
    y: Py_ssize_t
    for y in range(PLANE_HEIGHT):
        row = cython.address(pixels[min(max(top + y - MARGIN, 0), pixels.shape[0] - 1), 0])
        if left and left + BLOCK_WIDTH + MARGIN <= pixels.shape[1]:
            memcpy(block + y * PLANE_WIDTH, row + left - MARGIN, 4 * PLANE_WIDTH)
        else:
            for x in range(PLANE_WIDTH):
                block[y * PLANE_WIDTH + x] = row[min(max(left + x - MARGIN, 0), pixels.shape[1] - 1)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _premultiply(pixel: uint, shift: int) -> int:
    return cython.cast(int, (pixel >> shift) & 255) * cython.cast(int, pixel >> 24)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _downsample(plane: cython.pointer[float32], outer: float32, middle: float32, inner: float32) -> cython.void:
    """Filter with 6 symmetric taps, in place. The result for rows 2y and columns 2x is at y * PLANE_WIDTH + x."""
    line = cython.declare(float32[68])
    x: Py_ssize_t
    y: Py_ssize_t
    for y in range(BLOCK_HEIGHT // 2):
        rows = plane + 2 * y * PLANE_WIDTH
        for x in range(PLANE_WIDTH):
            line[x] = (
                outer * (rows[x] + rows[5 * PLANE_WIDTH + x])
                + middle * (rows[PLANE_WIDTH + x] + rows[4 * PLANE_WIDTH + x])
                + inner * (rows[2 * PLANE_WIDTH + x] + rows[3 * PLANE_WIDTH + x])
            )
        for x in range(BLOCK_WIDTH // 2):
            plane[y * PLANE_WIDTH + x] = (
                outer * (line[2 * x] + line[2 * x + 5])
                + middle * (line[2 * x + 1] + line[2 * x + 4])
                + inner * (line[2 * x + 2] + line[2 * x + 3])
            )


def measure_roughness(pixels: cython.const[uint][:, ::1], first_tile_row: Py_ssize_t, roughness: float32[:, ::1]):
    block = cython.declare(uint[1360])
    luma = cython.declare(int[1360])
    column_sums = cython.declare(int[68])
    deviations = cython.declare(int[64])
    unit: float32 = 1 / (25 * 8 * 255.0)
    i: Py_ssize_t
    x: Py_ssize_t
    y: Py_ssize_t
    block_row: Py_ssize_t
    block_column: Py_ssize_t
    with cython.nogil:
        for block_row in range((roughness.shape[0] + 3) // 4):
            for block_column in range((roughness.shape[1] + 15) // 16):
                _load_block(pixels, 4 * first_tile_row + block_row * BLOCK_HEIGHT, block_column * BLOCK_WIDTH, block)
                if memcmp(block, cython.address(block[1]), 4 * (PLANE_SIZE - 1)) == 0:
                    continue
                for i in range(PLANE_SIZE):  # 8 * 255 times the luma over mid gray
                    luma[i] = 2 * _premultiply(block[i], 0) + 5 * _premultiply(block[i], 8) + _premultiply(block[i], 16)
                    luma[i] += 1024 * (255 - cython.cast(int, block[i] >> 24))
                for y in range(4 * min(4, roughness.shape[0] - 4 * block_row)):
                    rows = cython.address(luma[y * PLANE_WIDTH])
                    for x in range(PLANE_WIDTH):
                        column_sums[x] = rows[x] + rows[PLANE_WIDTH + x] + rows[2 * PLANE_WIDTH + x]
                        column_sums[x] += rows[3 * PLANE_WIDTH + x] + rows[4 * PLANE_WIDTH + x]
                    for x in range(BLOCK_WIDTH):
                        total: int = column_sums[x] + column_sums[x + 1] + column_sums[x + 2]
                        total += column_sums[x + 3] + column_sums[x + 4]
                        deviation: int = abs(25 * rows[MARGIN * PLANE_WIDTH + MARGIN + x] - total)
                        deviations[x] = max(deviations[x], deviation) if y & 3 else deviation
                    for x in range(min(16, roughness.shape[1] - 16 * block_column) if y & 3 == 3 else 0):
                        deviation = max(deviations[4 * x], deviations[4 * x + 1])
                        deviation = max(deviation, max(deviations[4 * x + 2], deviations[4 * x + 3]))
                        roughness[4 * block_row + y // 4, 16 * block_column + x] = deviation * unit


def measure_errors(
    pixels: cython.const[uint][:, ::1],
    indices: cython.const[uchar][:, ::1],
    palette: cython.const[uint][::1],
    backgrounds: cython.const[float32][::1],
    first_tile_row: Py_ssize_t,
    luma_means: float32[:, :, :],
    luma_mean_squares: float32[:, :, :],
    color_errors: float32[:, ::1],
):
    source = cython.declare(uint[1360])
    output = cython.declare(uint[1360])
    luma = cython.declare(float32[1360])
    alpha = cython.declare(float32[1360])
    red_minus_green = cython.declare(float32[1360])
    blue_minus_green = cython.declare(float32[1360])
    unit: float32 = 1 / 255.0
    red_weight: float32 = 0.299
    blue_weight: float32 = 0.114
    i: Py_ssize_t
    x: Py_ssize_t
    y: Py_ssize_t
    background: Py_ssize_t
    block_row: Py_ssize_t
    block_column: Py_ssize_t
    with cython.nogil:
        colors = cython.address(palette[0])
        for block_row in range((color_errors.shape[0] + 3) // 4):
            for block_column in range((color_errors.shape[1] + 15) // 16):
                top, left = 4 * first_tile_row + block_row * BLOCK_HEIGHT, block_column * BLOCK_WIDTH
                _load_block(pixels, top, left, source)
                for y in range(PLANE_HEIGHT):
                    row = cython.address(indices[min(max(top + y - MARGIN, 0), pixels.shape[0] - 1), 0])
                    if left and left + BLOCK_WIDTH + MARGIN <= pixels.shape[1]:
                        for x in range(PLANE_WIDTH):
                            output[y * PLANE_WIDTH + x] = colors[row[left - MARGIN + x]]
                    else:
                        for x in range(PLANE_WIDTH):
                            output[y * PLANE_WIDTH + x] = colors[
                                row[min(max(left + x - MARGIN, 0), pixels.shape[1] - 1)]
                            ]
                if memcmp(source, output, 4 * PLANE_SIZE) == 0:
                    continue
                for i in range(PLANE_SIZE):
                    green: float32 = (_premultiply(output[i], 8) - _premultiply(source[i], 8)) * unit
                    red_minus_green[i] = (_premultiply(output[i], 0) - _premultiply(source[i], 0)) * unit - green
                    blue_minus_green[i] = (_premultiply(output[i], 16) - _premultiply(source[i], 16)) * unit - green
                    luma[i] = green + red_weight * red_minus_green[i] + blue_weight * blue_minus_green[i]
                    alpha[i] = (cython.cast(int, output[i] >> 24) - cython.cast(int, source[i] >> 24)) * unit
                # Gaussians with standard deviations of 1 and 1.5 pixels.
                _downsample(luma, 0.018, 0.13, 0.352)
                _downsample(alpha, 0.018, 0.13, 0.352)
                _downsample(red_minus_green, 0.07, 0.168, 0.262)
                _downsample(blue_minus_green, 0.07, 0.168, 0.262)
                for y in range(4 * block_row, min(4 * block_row + 4, color_errors.shape[0])):
                    for x in range(16 * block_column, min(16 * block_column + 16, color_errors.shape[1])):
                        corner: Py_ssize_t = 2 * ((y & 3) * PLANE_WIDTH + (x & 15))
                        max_spread: float32 = 0
                        for i in range(4):
                            sample: Py_ssize_t = corner + (i >> 1) * PLANE_WIDTH + (i & 1)
                            red, blue = red_minus_green[sample], blue_minus_green[sample]
                            max_spread = max(max(max_spread, abs(red - blue)), max(abs(red), abs(blue)))
                        color_errors[y, x] = max_spread
                        for background in range(backgrounds.shape[0]):
                            total: float32 = 0
                            square_total: float32 = 0
                            for i in range(4):
                                sample = corner + (i >> 1) * PLANE_WIDTH + (i & 1)
                                error: float32 = luma[sample] - alpha[sample] * backgrounds[background]
                                total += error
                                square_total += error * error
                            luma_means[background, y, x] = total / 4
                            luma_mean_squares[background, y, x] = square_total / 4
