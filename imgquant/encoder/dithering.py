"""When classic dithering replaces the rate-distortion search, for stills and for animation frames."""

import numpy as np

from imgquant.image.color.spaces import PALETTE_SPACE, RgbSpace
from imgquant.mapping.distortion import RemapInput
from imgquant.palette.generation import find_nearest_entries
from imgquant.palette.histogram import MAX_BIN_COUNT, Histogram, find_unique_colors
from imgquant.runtime.arrays import Int32Array, UInt8Array, UInt32Array
from imgquant.runtime.parallel import parallel_map, split_range
lazy from imgquant.dither.classic import dither_floyd_steinberg, dither_ordered

from .config import EncoderConfig

# A flat color farther than this from every entry of a user palette is dithered. It is about 13 gray levels
# near white: more would merge a chart's pale bars into the background, and less would strew an off-white one with dots.
MAX_FLAT_DISTANCE = 46.0
# A user palette is sparse from this RMS error a channel, in 8-bit levels. Below it, the rate-distortion search shifts a
# region's mean by under about 3 levels, in far fewer bytes.
_MIN_SPARSE_ERROR = 12.0


def needs_classic_dither(histogram: Histogram, config: EncoderConfig, lambda_scale: float) -> bool:
    """A `lambda_scale` above 1 asks to trade error for bytes, which only the rate-distortion search can do."""
    if config.is_dither_ordered:
        return True
    if config.user_palette is None or not config.dither or lambda_scale > 1:
        return False
    _, squared_errors = find_nearest_entries(histogram.colors, config.user_palette, RgbSpace())
    # Flat colors near an entry stay exact, and must not dilute the error of the rest.
    pixel_counts = histogram.pixel_counts * (_find_locked_entries(histogram, config.user_palette) < 0)
    return bool((squared_errors * pixel_counts).sum() > 3 * _MIN_SPARSE_ERROR**2 * pixel_counts.sum())


def dither_classically(
    remap_input: RemapInput,
    histogram: Histogram,
    palette: UInt32Array,
    config: EncoderConfig,
    origin: tuple[int, int] = (0, 0),
) -> UInt8Array:
    """Return the indices of `remap_input`, whose first pixel is at the (row, column) `origin` of the canvas."""
    pixels, bin_indices, locked_entries = (
        remap_input.pixels,
        remap_input.bin_indices,
        _find_locked_entries(histogram, palette),
    )
    if not config.is_dither_ordered:
        return dither_floyd_steinberg(pixels, bin_indices, histogram.colors, locked_entries, palette, config.dither)
    indices = np.empty(pixels.shape, np.uint8)

    def dither_block(block: tuple[slice, slice]) -> None:
        unique = find_unique_colors(pixels[block], MAX_BIN_COUNT)
        assert unique is not None  # A block has at most MAX_BIN_COUNT pixels.
        dithered = dither_ordered(*unique, palette, (origin[0] + block[0].start, origin[1] + block[1].start))
        locked = locked_entries[bin_indices[block]]
        indices[block] = np.where(locked < 0, dithered, locked)

    height, width = pixels.shape
    row_ranges, column_ranges = split_range(height, MAX_BIN_COUNT // width), split_range(width, MAX_BIN_COUNT)
    parallel_map(dither_block, [(rows, columns) for rows in row_ranges for columns in column_ranges])
    return indices


def _find_locked_entries(histogram: Histogram, palette: UInt32Array) -> Int32Array:
    """Return the entry of each flat bin that is near one, and -1 for every other bin."""
    entries, squared_distances = find_nearest_entries(histogram.colors, palette, PALETTE_SPACE)
    is_locked = (np.arange(len(entries)) < histogram.flat_bin_count) & (squared_distances <= MAX_FLAT_DISTANCE**2)
    return np.where(is_locked, entries, np.int32(-1)).astype(np.int32)
