"""Kernel: the persistence of each changed pixel, and its mean color over that period.

Persistence is the number of consecutive frames, starting with the current one, in which the pixel is static.
"""

import cython
from cython import Py_ssize_t, int, uint
from cython.cimports.imgquant.preprocess._constants import (
    BLOCK_PIXELS,
    BLUE_OFFSET,
    GREEN_OFFSET,
    MAX_CANVASES,
    PADDED_BLOCK_PIXELS,
    RED_OFFSET,
    RGB_BLOCK_SIZE,
    ROUNDING_BIAS,
    TILE_SIZE,
    TILE_SIZE_LOG2,
)
from cython.cimports.libc.string import memcmp, memcpy, memset

float32 = cython.typedef(cython.float)
PixelPointer = cython.typedef(cython.pointer[cython.const[uint]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _denoise_block(
    previous: PixelPointer,
    blocks: cython.pointer[PixelPointer],
    frame_count: int,
    max_static_difference: int,
    length: int,
    denoised: cython.p_uint,
    persistence: cython.p_int,
) -> cython.void:
    """Fill `denoised` and `persistence` for `length` pixels. `blocks` points to those pixels in each frame.

    A pixel that equals `previous` has persistence 0.
    """
    difference_sums = cython.declare(int[RGB_BLOCK_SIZE])  # of the differences from the current frame
    is_static = cython.declare(int[BLOCK_PIXELS])  # 0 or 1, so its negation is a bit mask
    current: PixelPointer = blocks[0]
    frame_index: int
    i: int
    for i in range(length):
        persistence[i] = is_static[i] = current[i] != previous[i]
        difference_sums[RED_OFFSET + i] = difference_sums[GREEN_OFFSET + i] = difference_sums[BLUE_OFFSET + i] = 0
    for frame_index in range(1, frame_count):
        future: PixelPointer = blocks[frame_index]
        is_any_static: int = 0
        for i in range(length):
            red_difference: int = (future[i] & 255) - (current[i] & 255)
            green_difference: int = (future[i] >> 8 & 255) - (current[i] >> 8 & 255)
            blue_difference: int = (future[i] >> 16 & 255) - (current[i] >> 16 & 255)
            distance: int = abs(red_difference) + abs(green_difference) + abs(blue_difference)
            is_static[i] &= (distance <= max_static_difference) & ((future[i] ^ current[i]) >> 24 == 0)
            difference_sums[RED_OFFSET + i] += red_difference & -is_static[i]
            difference_sums[GREEN_OFFSET + i] += green_difference & -is_static[i]
            difference_sums[BLUE_OFFSET + i] += blue_difference & -is_static[i]
            persistence[i] += is_static[i]
            is_any_static |= is_static[i]
        if not is_any_static:
            break
    rounding_offset: float32 = ROUNDING_BIAS + 0.5
    for i in range(length):
        scale: float32 = cython.cast(float32, 1) / max(persistence[i], 1)
        red_difference = cython.cast(int, difference_sums[RED_OFFSET + i] * scale + rounding_offset) - ROUNDING_BIAS
        green_difference = cython.cast(int, difference_sums[GREEN_OFFSET + i] * scale + rounding_offset) - ROUNDING_BIAS
        blue_difference = cython.cast(int, difference_sums[BLUE_OFFSET + i] * scale + rounding_offset) - ROUNDING_BIAS
        # Multiplication, because shifting a negative int is undefined in C.
        denoised[i] = current[i] + red_difference + green_difference * (1 << 8) + blue_difference * (1 << 16)


def analyze_rect(
    previous: cython.const[uint][:, ::1],
    canvases: list,
    top: Py_ssize_t,
    left: Py_ssize_t,
    max_static_difference: int,
    persistence_weights: cython.const[float32][::1],
    changed_pixels: uint[:, ::1],
    denoised_pixels: uint[:, ::1],
    tile_sums: float32[:, :, ::1],
):
    rect_origins = cython.declare(PixelPointer[MAX_CANVASES])
    blocks = cython.declare(PixelPointer[MAX_CANVASES])
    persistence = cython.declare(int[PADDED_BLOCK_PIXELS])
    canvas: cython.const[uint][:, ::1]
    frame_count: int = len(canvases)
    width: Py_ssize_t = changed_pixels.shape[1]
    block_index: Py_ssize_t
    y: Py_ssize_t
    i: int
    for i in range(frame_count):
        canvas = canvases[i]
        rect_origins[i] = cython.address(canvas[top, left])
    with cython.nogil:
        weights = cython.address(persistence_weights[0])
        for y in range(changed_pixels.shape[0]):
            for block_index in range((width + BLOCK_PIXELS - 1) // BLOCK_PIXELS):
                x: Py_ssize_t = block_index * BLOCK_PIXELS
                length: int = min(width - x, BLOCK_PIXELS)
                offset: Py_ssize_t = y * previous.shape[1] + x
                previous_block, current_block = cython.address(previous[top + y, left + x]), rect_origins[0] + offset
                changed, denoised = cython.address(changed_pixels[y, x]), cython.address(denoised_pixels[y, x])
                if memcmp(previous_block, current_block, cython.sizeof(uint) * length) == 0:
                    memcpy(denoised, current_block, cython.sizeof(uint) * length)
                    memset(changed, 0, cython.sizeof(uint) * length)
                    continue
                for i in range(frame_count):
                    blocks[i] = rect_origins[i] + offset
                _denoise_block(
                    previous_block, blocks, frame_count, max_static_difference, length, denoised, persistence
                )
                for i in range(length):
                    changed[i] = current_block[i] & -(persistence[i] != 0)
                persistence[length] = persistence[length + 1] = persistence[length + 2] = 0
                weight_sums = cython.address(tile_sums[0, y >> TILE_SIZE_LOG2, x >> TILE_SIZE_LOG2])
                changed_counts = cython.address(tile_sums[1, y >> TILE_SIZE_LOG2, x >> TILE_SIZE_LOG2])
                for i in range((length + TILE_SIZE - 1) >> TILE_SIZE_LOG2):
                    first, second = persistence[TILE_SIZE * i], persistence[TILE_SIZE * i + 1]
                    third, fourth = persistence[TILE_SIZE * i + 2], persistence[TILE_SIZE * i + 3]
                    weight_sums[i] += (weights[first] + weights[second]) + (weights[third] + weights[fourth])
                    changed_counts[i] += min(first, 1) + min(second, 1) + min(third, 1) + min(fourth, 1)
