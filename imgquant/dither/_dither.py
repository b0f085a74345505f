"""Kernel: classic dithering, which preserves the mean color of a region and ignores the rate.

Colors are 4 floats: premultiplied RGB, and alpha, each with its own gain. classic.py describes the algorithms.
"""

import cython
from cython import Py_ssize_t, int, uchar, uint, ushort

float32 = cython.typedef(cython.float)
Color = cython.typedef(cython.pointer[cython.const[float32]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_squared_distance(first: Color, second: Color) -> float32:
    red: float32 = first[0] - second[0]
    green: float32 = first[1] - second[1]
    blue: float32 = first[2] - second[2]
    alpha: float32 = first[3] - second[3]
    return (red * red + green * green) + (blue * blue + alpha * alpha)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_allowed(alpha: int, entry_alpha: int) -> cython.bint:
    """Alpha 0 must stay 0, and alpha 255 must stay 255."""
    return alpha == entry_alpha or (alpha != 0 and alpha != 255)


def find_mixtures(
    colors: cython.const[float32][:, ::1],
    alphas: cython.const[uchar][::1],
    entries: cython.const[float32][:, ::1],
    entry_alphas: cython.const[uchar][::1],
    mixtures: uchar[:, ::1],
):
    # Only the 16 nearest entries take part, sorted by distance. The 17th slot receives the one that drops out.
    nearest = cython.declare(int[17])
    distances = cython.declare(float32[17])
    target = cython.declare(float32[4])
    row: Py_ssize_t
    entry: int
    step: Py_ssize_t
    i: int
    with cython.nogil:
        for row in range(colors.shape[0]):
            color = cython.address(colors[row, 0])
            count: int = 0
            nearest[0] = 0
            for entry in range(entries.shape[0]):
                if _is_allowed(alphas[row], entry_alphas[entry]):
                    distance: float32 = _get_squared_distance(color, cython.address(entries[entry, 0]))
                    i = count
                    while i and distances[i - 1] > distance:
                        nearest[i], distances[i] = nearest[i - 1], distances[i - 1]
                        i -= 1
                    nearest[i], distances[i], count = entry, distance, min(count + 1, 16)
            for i in range(4):
                target[i] = color[i]
            for step in range(mixtures.shape[1]):
                best: int = nearest[0]
                min_distance: float32 = 1e30
                for i in range(count):
                    distance = _get_squared_distance(target, cython.address(entries[nearest[i], 0]))
                    best, min_distance = nearest[i] if distance < min_distance else best, min(distance, min_distance)
                mixtures[row, step] = best
                for i in range(4):
                    target[i] += color[i] - entries[best, i]


def diffuse_errors(
    pixels: cython.const[uint][:, ::1],
    bin_indices: cython.const[ushort][:, ::1],
    bin_offsets: cython.const[float32][:, ::1],
    locked_entries: cython.const[int][::1],
    gains: cython.const[float32][::1],
    entries: cython.const[float32][:, ::1],
    entry_alphas: cython.const[uchar][::1],
    strength: float32,
    max_error: float32,
    errors: float32[:, :, ::1],
    indices: uchar[:, ::1],
):
    target = cython.declare(float32[4])
    width: Py_ssize_t = pixels.shape[1]
    unit: float32 = 1 / 255.0
    sixteenth: float32 = strength / 16
    y: Py_ssize_t
    step: Py_ssize_t
    entry: int
    axis: int
    with cython.nogil:
        for y in range(pixels.shape[0]):
            # Alternating the direction keeps the error from drifting to one side. Each error row has a margin of 1.
            direction: Py_ssize_t = -1 if y & 1 else 1
            current, below = cython.address(errors[y & 1, 1, 0]), cython.address(errors[~y & 1, 1, 0])
            for step in range(-4, 4 * width + 4):
                below[step] = 0
            for step in range(width):
                x: Py_ssize_t = width - 1 - step if y & 1 else step
                pixel, bin_index = pixels[y, x], bin_indices[y, x]
                best: int = locked_entries[bin_index]
                if best < 0:
                    alpha: int = pixel >> 24
                    for axis in range(4):
                        value: float32 = ((pixel >> (8 * axis)) & 255) * (alpha if axis < 3 else 255) * unit
                        error: float32 = min(max(current[4 * x + axis], -max_error), max_error)
                        target[axis] = value * gains[axis] + bin_offsets[bin_index, axis] + error
                    min_distance: float32 = 1e30
                    best = 0
                    for entry in range(entries.shape[0]):
                        distance: float32 = _get_squared_distance(target, cython.address(entries[entry, 0]))
                        if distance < min_distance and _is_allowed(alpha, entry_alphas[entry]):
                            best, min_distance = entry, distance
                    for axis in range(4):
                        error = (target[axis] - entries[best, axis]) * sixteenth
                        current[4 * (x + direction) + axis] += 7 * error
                        below[4 * (x - direction) + axis] += 3 * error
                        below[4 * x + axis] += 5 * error
                        below[4 * (x + direction) + axis] += error
                indices[y, x] = best
