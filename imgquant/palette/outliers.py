"""Palette entries for outliers: colors that are far from every entry, but too rare for k-means to give them one."""

import numpy as np

from imgquant.image.color.spaces import PALETTE_SPACE, pack_rgba, unpack_rgba
from imgquant.image.packed import MIN_OPAQUE, is_in, sorted_unique
from imgquant.runtime.arrays import Float64Array, UInt32Array

from .generation import find_nearest_entries
from .histogram import Histogram

# In 8-bit levels, as `compute_color_errors` measures. The mapper adds error of its own, and from about 25 a shift in
# hue is visible. A lower limit spends more entries on anti-aliased edges.
MAX_COLOR_ERROR = 20.0
# In a full palette, an outlier replaces an entry only from this distance in PALETTE_SPACE, a clearly distinct color.
# The distance rises by the step with each replacement: 16 of them cost a colorful sticker 2 points of score.
_MIN_REPLACING_DISTANCE, _REPLACING_DISTANCE_STEP = 80.0, 8.0
_MAX_SUBSTITUTE_ERROR = MAX_COLOR_ERROR / 2  # between a replaced entry and the entry that takes its pixels
# One entry in this many can be replaced. Each replacement adds error to colors that are far more frequent.
_ENTRIES_PER_REPLACEMENT = 16


def compute_color_errors(colors: Float64Array, entries: UInt32Array) -> Float64Array:
    """Return, for RGBA `colors` (n, 4), the range of the premultiplied channel errors and 0 against `entries`.

    This bounds both the error of each channel and the shift in hue, which is a difference between channel errors.
    """
    differences = np.ascontiguousarray((_premultiply_alpha(colors) - _premultiply_alpha(unpack_rgba(entries))).T)
    return np.asarray(differences.max(axis=0, initial=0) - differences.min(axis=0, initial=0))


def add_outlier_entries(histogram: Histogram, palette: UInt32Array, k: int, fixed_colors: UInt32Array) -> UInt32Array:
    """Return at most `k` entries, with one added for each bin over MAX_COLOR_ERROR while slots remain, farthest first.

    Entries in `fixed_colors` are never replaced.
    """
    indices, squared_distances = find_nearest_entries(histogram.colors, palette, PALETTE_SPACE)
    is_outlier = compute_color_errors(histogram.colors, palette[indices]) > MAX_COLOR_ERROR
    if not is_outlier.any():
        return palette
    colors, squared_distances = histogram.colors[is_outlier], squared_distances[is_outlier]
    coordinates = PALETTE_SPACE.from_rgba(colors)
    free_count, added = k - len(palette), list[np.uint32]()
    for count in range(free_count + k // _ENTRIES_PER_REPLACEMENT):
        farthest = squared_distances.argmax()
        min_distance = _MIN_REPLACING_DISTANCE + _REPLACING_DISTANCE_STEP * (count - free_count)
        if squared_distances[farthest] <= (0 if count < free_count else min_distance**2):
            break
        entry = pack_rgba(colors[[farthest]])
        added.append(entry[0])
        squared_distances = np.minimum(squared_distances, np.square(coordinates - coordinates[farthest]).sum(axis=1))
        squared_distances[compute_color_errors(colors, entry) <= MAX_COLOR_ERROR] = 0
    if not added:
        return palette
    if len(added) > free_count:
        flat_colors = pack_rgba(histogram.colors[: histogram.flat_bin_count])
        weights = np.bincount(indices, histogram.weights, len(palette))
        weights[is_in(palette, np.append(fixed_colors, flat_colors)) | (palette == 0)] = np.inf
        palette = _remove_redundant_entries(palette, weights, len(added) - free_count)
    return sorted_unique(palette, np.array(added[: k - len(palette)], np.uint32))


def _remove_redundant_entries(palette: UInt32Array, weights: Float64Array, max_count: int) -> UInt32Array:
    """Remove up to `max_count` entries that have a close substitute, in order of the weighted error that this adds."""
    distances = np.zeros((len(palette), len(palette)))
    for axis in PALETTE_SPACE.from_rgba(unpack_rgba(palette)).T:
        distances += np.square(axis - axis[:, np.newaxis])
    # Opaque pixels need opaque entries.
    distances[(palette >= MIN_OPAQUE)[:, np.newaxis] & (palette < MIN_OPAQUE)] = np.inf
    np.fill_diagonal(distances, np.inf)
    substitutes = distances.argmin(axis=1)
    is_close = compute_color_errors(unpack_rgba(palette), palette[substitutes]) <= _MAX_SUBSTITUTE_ERROR
    costs = (weights + 1e-9) * (distances.min(axis=1) + 1e-9)
    candidates = np.flatnonzero(is_close & np.isfinite(costs))
    removed, required = list[int](), set[int]()
    for index in candidates[np.argsort(costs[candidates], kind="stable")].tolist():
        if len(removed) < max_count and index not in required and substitutes[index] not in removed:
            removed.append(index)
            required.add(int(substitutes[index]))
    return np.delete(palette, removed)


def _premultiply_alpha(colors: Float64Array) -> Float64Array:
    premultiplied = colors * (colors[:, 3:] / 255)
    premultiplied[:, 3] = colors[:, 3]
    return premultiplied
