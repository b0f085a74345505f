"""Per-tile error visibility (the importance map) and detection of flat-region colors."""

from typing import NamedTuple

import numpy as np

from imgquant.image.packed import view_channels
from imgquant.metrics.artifacts import blur_tiles
from imgquant.runtime.arrays import BoolArray, Float32Array, UInt32Array
from imgquant.runtime.parallel import parallel_map, split_range

from . import _importance

TILE_SIZE = 4
_TILES_PER_BAND = 60_000
# The luma variance at which texture masks 30% of an error. Half this value gains 2% on photos, and twice
# this value 2% on graphics. Variance above the maximum indicates an edge or text, which masks no further.
_MASKING_VARIANCE, _MAX_VARIANCE = 7e-4, 8e-3
# Added to luma before weighting: XYB alone overestimates error in dark regions.
_LUMA_OFFSET = 0.25

_MAX_FLAT_COLORS = 256
# A flat color within this difference of two others of comparable area is a gradient step. Steps must remain
# eligible for dithering, or synthetic gradients would show banding.
_MAX_STEP_DIFFERENCE = 2
_STEP_AREA_RATIO = 8
_MAX_STEP_FRACTION = 0.1  # of the image area
# An image with this flat fraction is graphics, where every flat region is intentional. In a photo, a small region
# counts only if outlined: most differing neighbors exceed _EDGE_THRESHOLD in at least one channel.
_MIN_GRAPHICS_FRACTION = 0.2
_MIN_PHOTO_FRACTION = 0.002
_EDGE_THRESHOLD = 6  # At 3, flat JPEG blocks start to be classified as outlined.
# (row, column) offsets in tiles from the top-left tile of a 2x2 square.
_NEIGHBOR_OFFSETS = ((-1, -1), (-1, 3), (3, -1), (3, 3), (-1, 1), (3, 1), (1, -1), (1, 3))
_ENTRIES_PER_EXTRA_COLOR = 32


class TileAnalysis(NamedTuple):
    importance_map: Float32Array  # per 4x4 tile: about 1 in smooth, light regions and lower where error is masked
    flat_colors: UInt32Array  # colors of flat regions, in descending order of area


def analyze_tiles(pixels: UInt32Array, k: int) -> TileAnalysis:
    shape = get_tile_grid_shape(pixels)
    mean, mean_square, weights = (np.empty(shape, np.float32) for _ in range(3))
    is_flat = np.empty(shape, np.uint8)
    bands = split_range(shape[0], _TILES_PER_BAND // shape[1])

    def measure_band(band: slice) -> None:
        rows = pixels[band.start * TILE_SIZE : band.stop * TILE_SIZE]
        _importance.measure_tiles(rows, mean[band], mean_square[band], is_flat[band])

    def compute_band_weights(band: slice) -> None:
        padded_band = slice(max(0, band.start - 1), band.stop + 1)
        band_weights = _compute_masking_weights(mean[padded_band], mean_square[padded_band])
        weights[band] = band_weights[band.start - padded_band.start : band.stop - padded_band.start]

    parallel_map(measure_band, bands)
    parallel_map(compute_band_weights, bands)
    return TileAnalysis(weights, _find_flat_colors(pixels[::TILE_SIZE, ::TILE_SIZE], is_flat.view(bool), k))


def get_uniform_analysis(pixels: UInt32Array) -> TileAnalysis:
    """Return an analysis with importance 1 for every tile and no flat colors."""
    return TileAnalysis(np.ones(get_tile_grid_shape(pixels), np.float32), np.empty(0, np.uint32))


def get_tile_grid_shape(pixels: UInt32Array) -> tuple[int, int]:
    return -(-pixels.shape[0] // TILE_SIZE), -(-pixels.shape[1] // TILE_SIZE)


def _compute_masking_weights(mean: Float32Array, mean_square: Float32Array) -> Float32Array:
    tile_values = np.maximum(mean_square - mean * mean, 0)
    variance = np.minimum((tile_values + blur_tiles(tile_values)) / 2, _MAX_VARIANCE)
    # A square root, because numpy's other powers round differently on different CPUs.
    return np.asarray(np.sqrt((mean + _LUMA_OFFSET) * _MASKING_VARIANCE / (variance + _MASKING_VARIANCE)), np.float32)


def _find_flat_colors(corners: UInt32Array, is_flat: BoolArray, k: int) -> UInt32Array:
    # Require 2x2 flat tiles of one color, which excludes most coincidences and smooth JPEG blocks.
    corners = np.ascontiguousarray(corners)
    pairs = is_flat[:, :-1] & is_flat[:, 1:] & (corners[:, :-1] == corners[:, 1:])
    squares = pairs[:-1] & pairs[1:] & (corners[:-1, :-1] == corners[1:, :-1])
    colors, areas = np.unique(corners[:-1, :-1][squares], return_counts=True)
    largest = np.argsort(-areas, kind="stable")[:_MAX_FLAT_COLORS]
    colors, areas = colors[largest], areas[largest]
    is_similar = areas * _STEP_AREA_RATIO >= areas[:, np.newaxis]
    for channel in view_channels(colors).T.astype(np.int16):
        is_similar &= np.abs(channel - channel[:, np.newaxis]) <= _MAX_STEP_DIFFERENCE
    is_selected = (is_similar.sum(axis=1) <= 2) | (areas >= _MAX_STEP_FRACTION * is_flat.size)
    if areas[is_selected].sum() < _MIN_GRAPHICS_FRACTION * is_flat.size:
        small = np.flatnonzero(
            is_selected & (areas < is_flat.size * max(_MIN_PHOTO_FRACTION, get_min_fixed_color_fraction(k)))
        )
        is_selected[small] = False
        outlined = small[_detect_outlines(corners, squares, colors[small])]
        # Select only colors that get an entry: a region locked to another color contrasts with dithered neighbors.
        is_selected[
            outlined[
                : np.count_nonzero(areas[outlined] >= is_flat.size * get_min_fixed_color_fraction(k))
                + get_extra_fixed_color_count(k)
            ]
        ] = True
    return np.compress(is_selected | (colors == 0), colors)


def _detect_outlines(corners: UInt32Array, squares: BoolArray, colors: UInt32Array) -> BoolArray:
    """Return a mask of the `colors` whose regions end at an edge; flat regions of photos fade gradually."""
    if not len(colors):
        return np.zeros(0, bool)
    rows, columns = np.nonzero(squares & np.isin(corners[:-1, :-1], colors))
    tile_values, order = corners[rows, columns], np.argsort(colors)
    color_indices, votes = order[np.searchsorted(colors[order], tile_values)], np.zeros(len(colors))
    for row_offset, column_offset in _NEIGHBOR_OFFSETS:
        neighbors = corners[
            (rows + row_offset).clip(0, len(corners) - 1), (columns + column_offset).clip(0, corners.shape[1] - 1)
        ]
        differences = np.abs(view_channels(neighbors).astype(np.int16) - view_channels(tile_values)).max(axis=1)
        votes += np.bincount(
            color_indices, np.where(differences > _EDGE_THRESHOLD, 1, -np.sign(differences)), len(colors)
        )
    return votes > 0


def get_min_fixed_color_fraction(k: int) -> float:
    """Return the minimum fraction of the image that a flat region must cover to get one of `k` entries."""
    return 1 / (k * k)


def get_extra_fixed_color_count(k: int) -> int:
    """Return how many smaller flat regions also get one of `k` entries. More would visibly degrade other regions."""
    return k // _ENTRIES_PER_EXTRA_COLOR
