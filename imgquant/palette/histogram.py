"""Weighted color histograms, which reduce an image to a bounded number of bins for k-means."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from imgquant.image.color.spaces import pack_rgba, unpack_rgba
from imgquant.parameters import MAX_COLORS
from imgquant.runtime.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int64Array,
    UInt8Array,
    UInt16Array,
    UInt32Array,
)
from imgquant.runtime.bounds import check_indices, check_range, check_shape
from imgquant.runtime.parallel import parallel_map, split_range_evenly

from . import _histogram
from .importance import TILE_SIZE, get_tile_grid_shape, get_uniform_analysis

MAX_BIN_COUNT = 65_535  # Bin indices are uint16.
_SAMPLE_PIXEL_COUNT = 40_000  # A larger sample predicts the bin count better, but takes longer to bin.
_MERGED_BIN_COUNT = 30_000  # More bins preserve more color detail, but make k-means slower.
_MAX_MERGED_FLAT_COLORS = 256
# One thread bins one chunk. Each chunk allocates hash tables, so smaller or more chunks would be slower.
_CHUNK_PIXEL_COUNT, _MAX_CHUNK_COUNT = 750_000, 16
# These constants must match _constants.pxd. A lookup of an exact color terminates only if a slot is free.
_EXACT_SLOT_COUNT = 4096
_SUM_WEIGHT, _SUM_PIXEL_COUNT, _SUM_REPEAT_COUNT, _SUM_COLUMN_COUNT = range(4, 8)  # after the weighted RGBA sums
_NO_COLORS = np.empty(0, np.uint32)


class Histogram(NamedTuple):
    colors: Float64Array  # (n, 4) mean RGBA per bin; no bin mixes transparent, semi-transparent and opaque pixels
    weights: Float64Array  # (n,) perceptual weight of the error in each bin
    pixel_counts: Float64Array  # (n,) number of pixels in each bin
    repeat_counts: Float64Array  # (n,) number of pixels equal to their left or upper neighbor
    flat_bin_count: int  # number of leading bins that hold one exact color, which must not be dithered

    @property
    def channel_count(self) -> int:
        return 3 if self.colors[:, 3].min() > 254.5 else 4

    @property
    def repeat_fractions(self) -> Float64Array:
        return self.repeat_counts / np.maximum(self.pixel_counts, 1)

    def select_bins(self, mask: BoolArray) -> Histogram:
        flat_count = int(np.count_nonzero(mask[: self.flat_bin_count]))
        return Histogram(
            self.colors[mask], self.weights[mask], self.pixel_counts[mask], self.repeat_counts[mask], flat_count
        )

    def reorder_bins(self, order: Int64Array) -> Histogram:
        """Return the bins permuted by `order`. `flat_bin_count` becomes 0, because flat bins must come first."""
        return Histogram(
            self.colors.take(order, axis=0), self.weights[order], self.pixel_counts[order], self.repeat_counts[order], 0
        )


def find_unique_colors(pixels: UInt32Array, max_count: int) -> tuple[UInt32Array, UInt16Array] | None:
    """Return the unique colors and each pixel's index into them, or None if there are more than `max_count`."""
    return _assign_bins(pixels, _NO_COLORS, 0, max_count)


def count_unique_colors(pixels: UInt32Array) -> int:
    if result := find_unique_colors(pixels, MAX_COLORS):
        return len(result[0])
    colors = np.sort(pixels, axis=None)
    return 1 + int(np.count_nonzero(colors[1:] != colors[:-1]))


def look_up_indices(bin_indices: UInt16Array, labels: UInt8Array) -> UInt8Array:
    """Return `labels[bin_indices]`, where `labels` holds the palette index of each bin."""
    check_indices("bin_indices", bin_indices, len(labels))
    indices = np.empty(bin_indices.shape, np.uint8)
    if bin_indices.size:
        _histogram.look_up_indices(bin_indices.ravel(), labels, indices.ravel())
    return indices


def composite_indices(canvas: UInt32Array, indices: UInt8Array, palette: UInt32Array, skip_index: int | None) -> None:
    """Write `palette[indices]` to `canvas`, except at `skip_index`. Both 2D arrays may have padded rows."""
    check_shape("canvas", canvas, indices.shape)
    check_range("the palette length", len(palette), 1)
    check_indices("indices", indices, len(palette))
    if indices.size and indices.shape[1] > 1:
        for array in (canvas, indices):
            check_range("the column stride", array.strides[1], array.itemsize, array.itemsize)
    _histogram.composite_indices(canvas, indices, palette, -1 if skip_index is None else skip_index)


def find_used_entries(indices: UInt8Array, palette_size: int) -> BoolArray:
    """Return a mask (palette_size,) of the palette entries that occur in `indices`."""
    check_indices("indices", indices, palette_size)
    is_used = np.zeros(palette_size, np.uint8)
    if indices.size:
        _histogram.mark_used_entries(indices.ravel(), is_used)
    return is_used.view(bool)


def build_histogram(
    pixels: UInt32Array, importance_map: Float32Array, flat_colors: UInt32Array, target_bin_count: int
) -> tuple[Histogram, UInt16Array]:
    """Return a histogram of about `target_bin_count` bins and the bin index of each pixel (height, width)."""
    bin_count, bin_indices = _assign_bins_adaptively(pixels, flat_colors, target_bin_count)
    return _accumulate_histogram(pixels, importance_map, flat_colors, bin_indices, bin_count), bin_indices


def reweight_histogram(
    histogram: Histogram, pixels: UInt32Array, bin_indices: UInt16Array, importance_map: Float32Array
) -> Histogram:
    """Return the bins of `histogram`, built from `pixels` with `bin_indices`, under another `importance_map`."""
    check_shape("bin_indices", bin_indices, pixels.shape)
    check_indices("bin_indices", bin_indices, len(histogram.weights))
    flat_colors = pack_rgba(histogram.colors[: histogram.flat_bin_count])
    return _accumulate_histogram(pixels, importance_map, flat_colors, bin_indices, len(histogram.weights))


def _accumulate_histogram(
    pixels: UInt32Array,
    importance_map: Float32Array,
    flat_colors: UInt32Array,
    bin_indices: UInt16Array,
    bin_count: int,
) -> Histogram:
    check_shape("importance_map", importance_map, get_tile_grid_shape(pixels))

    def accumulate_rows(tile_rows: slice) -> Float64Array:
        rows = slice(tile_rows.start * TILE_SIZE, tile_rows.stop * TILE_SIZE)
        sums = np.zeros((bin_count, _SUM_COLUMN_COUNT))
        _histogram.accumulate_bins(pixels[rows], bin_indices[rows], importance_map[tile_rows], len(flat_colors), sums)
        return sums

    return _build_from_sums(
        reduce(np.add, parallel_map(accumulate_rows, _split_into_chunks(len(importance_map), pixels.size))), flat_colors
    )


def build_unweighted_histogram(pixels: UInt32Array, target_bin_count: int) -> Histogram:
    """Return a histogram in which every pixel has weight 1."""
    return build_histogram(pixels, *get_uniform_analysis(pixels), target_bin_count)[0]


def merge_histograms(histograms: Sequence[Histogram]) -> Histogram:
    """Rebin `histograms` into one. The flat colors with the highest pixel counts keep their exact bins."""
    colors = np.concatenate([histogram.colors for histogram in histograms])
    weights = np.concatenate([histogram.weights for histogram in histograms])
    pixel_counts = np.concatenate([histogram.pixel_counts for histogram in histograms])
    repeat_counts = np.concatenate([histogram.repeat_counts for histogram in histograms])
    is_flat = np.concatenate(
        [np.arange(len(histogram.pixel_counts)) < histogram.flat_bin_count for histogram in histograms]
    )
    pixels = pack_rgba(colors)
    flat_colors, flat_color_indices = np.unique(pixels[is_flat], return_inverse=True)
    flat_pixel_counts = np.bincount(flat_color_indices, pixel_counts[is_flat])
    flat_colors = flat_colors[np.argsort(-flat_pixel_counts, kind="stable")[:_MAX_MERGED_FLAT_COLORS]]
    bin_count, bin_indices = _assign_bins_adaptively(pixels, flat_colors, _MERGED_BIN_COUNT)
    columns = [*(colors.T * weights), weights, pixel_counts, repeat_counts]
    sums = np.column_stack([np.bincount(bin_indices, column, bin_count) for column in columns])
    return _build_from_sums(sums, flat_colors)


def _build_from_sums(sums: Float64Array, flat_colors: UInt32Array) -> Histogram:
    weights, pixel_counts, repeat_counts = (
        sums[:, column].copy() for column in (_SUM_WEIGHT, _SUM_PIXEL_COUNT, _SUM_REPEAT_COUNT)
    )
    colors = sums[:, :4] / np.maximum(weights[:, np.newaxis], 1e-30)  # The bin of a flat color can be empty.
    colors[: len(flat_colors)] = unpack_rgba(flat_colors)
    return Histogram(colors, weights, pixel_counts, repeat_counts, len(flat_colors))


def _assign_bins_adaptively(
    pixels: UInt32Array, flat_colors: UInt32Array, target_bin_count: int
) -> tuple[int, UInt16Array]:
    """Return the bin count and each pixel's bin index, dropping only as many low bits as `target_bin_count` needs."""
    # An odd stride avoids sampling the same columns of an image with a power-of-two width.
    sample = pixels.ravel()[:: pixels.size // max(_SAMPLE_PIXEL_COUNT, 8 * target_bin_count) | 1].copy()
    dropped_bits = 0
    while _assign_bins(sample, flat_colors, dropped_bits, target_bin_count) is None:
        dropped_bits += 1
    # The sample misses rare colors, but seldom more than five times the number that it contains.
    while (result := _assign_bins(pixels, flat_colors, dropped_bits, min(MAX_BIN_COUNT, 6 * target_bin_count))) is None:
        dropped_bits += 1
    return len(result[0]), result[1]


def _assign_bins(
    pixels: UInt32Array, exact_colors: UInt32Array, dropped_bits: int, max_count: int
) -> tuple[UInt32Array, UInt16Array] | None:
    """Return the first pixel of each bin and the bin index of each pixel, or None above `max_count` bins.

    `dropped_bits` low bits are ignored in total, taken in turn from blue, red, and green together with alpha.
    """
    check_range("the pixel count", pixels.size, 1)
    check_range("max_count", max_count, 0, MAX_BIN_COUNT)
    check_range("the exact color count", len(exact_colors), 0, min(max_count, _EXACT_SLOT_COUNT - 1))
    red_mask, green_mask, blue_mask = (0xFF << (dropped_bits + offset) // 3 & 0xFF for offset in (1, 0, 2))
    color_mask = red_mask | green_mask << 8 | blue_mask << 16
    alpha_keys = np.arange(256, dtype=np.uint8)
    alpha_keys[1:255] = np.maximum(alpha_keys[1:255] & green_mask, 1)

    def assign_chunk(chunk_pixels: UInt32Array, chunk_bins: UInt16Array) -> UInt32Array:
        """Fill `chunk_bins` and return the first pixel of each bin; `max_count` + 1 results indicate overflow."""
        hash_tables = np.zeros(_EXACT_SLOT_COUNT + (2 << min(max_count, len(chunk_pixels)).bit_length()), np.uint64)
        first_pixels = np.empty(max_count + 1, np.uint32)
        bin_count = _histogram.assign_bins(
            chunk_pixels, exact_colors, color_mask, alpha_keys, hash_tables, chunk_bins, first_pixels
        )
        return first_pixels[:bin_count]

    raveled_pixels, bin_indices = pixels.ravel(), np.empty(pixels.size, np.uint16)
    chunks = _split_into_chunks(pixels.size, pixels.size)
    chunk_results = parallel_map(lambda chunk: assign_chunk(raveled_pixels[chunk], bin_indices[chunk]), chunks)
    first_pixels = max(chunk_results, key=len)
    if len(chunk_results) > 1 and len(first_pixels) <= max_count:
        # Binning the first pixels of all chunks gives the same bin indices as a single pass over the image.
        bin_offsets = list(accumulate(map(len, chunk_results), initial=0))
        global_bins = np.zeros(bin_offsets[-1], np.uint16)
        first_pixels = assign_chunk(np.concatenate(chunk_results), global_bins)
        parallel_map(
            lambda index: _histogram.renumber_bins(bin_indices[chunks[index]], global_bins[bin_offsets[index] :]),
            range(1, len(chunk_results)),
        )
    return (first_pixels, bin_indices.reshape(pixels.shape)) if len(first_pixels) <= max_count else None


def _split_into_chunks(length: int, pixel_count: int) -> list[slice]:
    return split_range_evenly(length, min(_MAX_CHUNK_COUNT, pixel_count / _CHUNK_PIXEL_COUNT))
