"""Local artifacts that a mean score hides: banding in gradients, and shifts of hue or saturation.

All maps have one value for each 4x4 tile, in 8-bit levels.
"""

from typing import NamedTuple

import numpy as np

from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_packed
from imgquant.runtime.arrays import BoolArray, Float32Array, UInt32Array
from imgquant.runtime.bounds import check_indices, check_shape
from imgquant.runtime.parallel import parallel_map, split_range

from . import _artifacts

# A tile is smooth if no pixel's luma is farther than this from its 5x5 mean. That admits a dithered gradient; a higher
# limit would admit sensor noise, which masks banding.
_MAX_ROUGHNESS = 1.3
_BACKGROUNDS = np.array([25, 230], np.float32)  # a dark and a light one, for an image with transparency
_BAND_TILES = 32_000  # measured by one thread
_BLOCK_TILES = 4  # Banding is averaged over windows of 2x2 blocks, which is 32x32 pixels.
_MIN_SMOOTH_FRACTION = 0.45  # of a window; in a less smooth one, edges mask banding


class LocalArtifacts(NamedTuple):
    banding: Float32Array  # RMS of the band-passed luma error over the smooth tiles of the worst enclosing window
    color_error: Float32Array  # the largest spread between the blurred errors of the three channels


def find_smooth_tiles(pixels: UInt32Array) -> BoolArray:
    """Return the tiles that are flat or part of a gradient."""
    roughness = np.zeros(_get_grid_shape(pixels), np.float32)
    parallel_map(lambda rows: _artifacts.measure_roughness(pixels, rows.start, roughness[rows]), _split_rows(roughness))
    return roughness < _MAX_ROUGHNESS


def measure_artifacts(pixels: UInt32Array, output: IndexedImage, smooth_tiles: BoolArray) -> LocalArtifacts:
    check_shape("indices", output.indices, pixels.shape)
    check_indices("indices", output.indices, len(output.palette))
    palette, backgrounds = view_packed(output.palette), _BACKGROUNDS[: 1 + output.has_alpha]
    color_error = np.zeros(_get_grid_shape(pixels), np.float32)
    means, mean_squares = np.zeros((2, len(backgrounds), *color_error.shape), np.float32)

    def measure_band(rows: slice) -> None:
        outputs = means[:, rows], mean_squares[:, rows], color_error[rows]
        _artifacts.measure_errors(pixels, output.indices, palette, backgrounds, rows.start, *outputs)

    def measure_energy(background: int) -> Float32Array:
        """Subtracting the low-pass error leaves out a uniform shift, which the eye cannot see."""
        low_pass = blur_tiles(blur_tiles(blur_tiles(blur_tiles(means[background]))))
        return _sum_windows((mean_squares[background] + low_pass * (low_pass - 2 * means[background])) * smooth_tiles)

    parallel_map(measure_band, _split_rows(color_error))
    energy = np.max(parallel_map(measure_energy, range(len(backgrounds))), axis=0)
    smooth_counts = _sum_windows(smooth_tiles.astype(np.float32))
    is_smooth = smooth_counts > _MIN_SMOOTH_FRACTION * (2 * _BLOCK_TILES) ** 2
    windows = np.sqrt(np.maximum(energy, 0) / np.maximum(smooth_counts, 1)) * is_smooth
    windows = np.maximum(windows[:-1], windows[1:])
    blocks = np.maximum(windows[:, :-1], windows[:, 1:])
    banding = blocks.repeat(_BLOCK_TILES, 0).repeat(_BLOCK_TILES, 1)[: len(color_error), : color_error.shape[1]]
    return LocalArtifacts(banding * smooth_tiles, color_error)


def blur_tiles(tiles: Float32Array) -> Float32Array:
    """Apply a 3x3 binomial filter, with edges clamped."""
    row_padded = np.concatenate([tiles[:1], tiles, tiles[-1:]])
    tiles = row_padded[:-2] + row_padded[2:] + 2 * tiles
    column_padded = np.concatenate([tiles[:, :1], tiles, tiles[:, -1:]], axis=1)
    return np.asarray((column_padded[:, :-2] + column_padded[:, 2:] + 2 * tiles) / np.float32(16), np.float32)


def _sum_windows(tiles: Float32Array) -> Float32Array:
    """Return the sums over 2x2 blocks, one for each corner of a block. The image is mirrored at its edges."""
    padding = [(_BLOCK_TILES, _BLOCK_TILES + -length % _BLOCK_TILES) for length in tiles.shape]
    tiles = np.pad(tiles, padding, "symmetric")
    rows = (tiles[0::4] + tiles[1::4]) + (tiles[2::4] + tiles[3::4])
    blocks = (rows[:, 0::4] + rows[:, 1::4]) + (rows[:, 2::4] + rows[:, 3::4])
    blocks = blocks[:-1] + blocks[1:]
    return np.asarray(blocks[:, :-1] + blocks[:, 1:], np.float32)


def _get_grid_shape(pixels: UInt32Array) -> tuple[int, int]:
    return -(-pixels.shape[0] // 4), -(-pixels.shape[1] // 4)


def _split_rows(tiles: Float32Array) -> list[slice]:
    return split_range(len(tiles), _BLOCK_TILES * max(1, _BAND_TILES // (_BLOCK_TILES * tiles.shape[1])))
