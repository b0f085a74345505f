"""Floyd-Steinberg and ordered dithering in sRGB. A dithered region averages to its source color.

The rate-distortion search diffuses only part of each error, which is invisible between close entries. Between the few
distant entries of a display's palette, it would leave a color cast, and clip the ends of a gray ramp.
"""

import numpy as np

from imgquant.image.color.spaces import unpack_rgba
from imgquant.parameters import MAX_COLORS
from imgquant.runtime.arrays import Float32Array, Float64Array, Int32Array, UInt8Array, UInt16Array, UInt32Array
from imgquant.runtime.bounds import check_indices, check_range, check_shape

from . import _dither

# The square roots of the luma weights, so that a color outside the palette's gamut keeps its luma; and alpha.
_GAINS = np.array([0.547, 0.766, 0.338, 0.6], np.float32)
_MATRIX_SIZE = 8
_LEVEL_COUNT = _MATRIX_SIZE**2  # of a mixture
# A mixture misses a color inside the gamut by up to about this distance, so only a larger miss is gamut mapping.
_MIXTURE_TOLERANCE = 3.0
_MAX_ERROR = 200.0  # A lower limit biases mixtures of distant entries; a higher one lets error bleed across edges.


def dither_floyd_steinberg(
    pixels: UInt32Array,
    bin_indices: UInt16Array,
    bin_colors: Float64Array,
    locked_entries: Int32Array,
    palette: UInt32Array,
    strength: float,
) -> UInt8Array:
    """Return the indices. `locked_entries` holds the entry of each bin that must not be dithered, and otherwise -1."""
    check_shape("bin_indices", bin_indices, pixels.shape)
    check_shape("locked_entries", locked_entries, (len(bin_colors),))
    check_indices("bin_indices", bin_indices, len(bin_colors))
    check_range("the maximum of locked_entries", int(locked_entries.max()), -1, len(palette) - 1)
    # No mixture cancels the error of a color outside the gamut, so each bin is first moved to its nearest mixture.
    entries = _to_coordinates(unpack_rgba(palette))
    offsets = entries[_find_mixtures(bin_colors, palette)].mean(axis=1, dtype=np.float64) - _to_coordinates(bin_colors)
    lengths = np.sqrt(np.square(offsets).sum(axis=1, keepdims=True))
    offsets = (offsets * (1 - _MIXTURE_TOLERANCE / np.maximum(lengths, _MIXTURE_TOLERANCE))).astype(np.float32)
    errors, indices = np.zeros((2, pixels.shape[1] + 2, 4), np.float32), np.empty(pixels.shape, np.uint8)
    alphas = (palette >> 24).astype(np.uint8)
    _dither.diffuse_errors(
        pixels, bin_indices, offsets, locked_entries, _GAINS, entries, alphas, strength, _MAX_ERROR, errors, indices
    )
    return indices


def dither_ordered(
    colors: UInt32Array, color_indices: UInt16Array, palette: UInt32Array, origin: tuple[int, int]
) -> UInt8Array:
    """Return the indices of the image `colors[color_indices]`, whose first pixel is at the (row, column) `origin`.

    A Bayer matrix picks from each color's mixture, sorted by luma. So an index depends only on the pixel's color and
    position, and a region that does not change keeps its pattern.
    """
    by_luma = np.argsort((_to_coordinates(unpack_rgba(palette)) * _GAINS).sum(axis=1), kind="stable")
    mixtures = np.sort(_find_mixtures(unpack_rgba(colors), palette[by_luma]), axis=1)
    matrix = np.zeros((1, 1), np.uint8)
    while len(matrix) < _MATRIX_SIZE:
        matrix = np.block([[4 * matrix, 4 * matrix + 2], [4 * matrix + 3, 4 * matrix + 1]])
    rows, columns = (
        (start + np.arange(length)) % _MATRIX_SIZE for start, length in zip(origin, color_indices.shape, strict=True)
    )
    return np.asarray(by_luma.astype(np.uint8)[mixtures[color_indices, matrix[rows][:, columns]]])


def _find_mixtures(colors: Float64Array, palette: UInt32Array) -> UInt8Array:
    """Return (n, _LEVEL_COUNT) entry indices for RGBA `colors` (n, 4). Each corrects the error of the earlier ones."""
    check_range("the palette length", len(palette), 1, MAX_COLORS)
    mixtures, alphas = np.empty((len(colors), _LEVEL_COUNT), np.uint8), colors[:, 3].round().astype(np.uint8)
    entries, entry_alphas = _to_coordinates(unpack_rgba(palette)), (palette >> 24).astype(np.uint8)
    _dither.find_mixtures(_to_coordinates(colors), alphas, entries, entry_alphas, mixtures)
    return mixtures


def _to_coordinates(colors: Float64Array) -> Float32Array:
    premultiplied = np.column_stack([colors[:, :3] * (colors[:, 3:] / 255), colors[:, 3]])
    return np.ascontiguousarray(premultiplied * _GAINS, np.float32)
