"""Limits on the worst region of a still image, whatever its mean score.

A *boost* is a factor for each 4x4 tile on the importance map. It lowers the effective lambda there, and draws palette
entries to the tile's colors, so that bytes are spent only in the regions that need them.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from imgquant.image.indexed import IndexedImage
from imgquant.mapping.distortion import RemapInput
from imgquant.metrics.artifacts import blur_tiles, find_smooth_tiles, measure_artifacts
from imgquant.palette.histogram import Histogram, reweight_histogram
from imgquant.palette.importance import TILE_SIZE
from imgquant.runtime.arrays import BoolArray, Float32Array

# In 8-bit levels. Bands are visible at 1x from about 0.8, and a shift of hue from about 25. An image over a limit is
# corrected toward the lower target, so that one correction mostly suffices.
_MAX_BANDING, _TARGET_BANDING = 0.36, 0.3
_MAX_COLOR_ERROR, _TARGET_COLOR_ERROR = 24.0, 18.0


class WeightedImage(NamedTuple):
    """An image's histogram and remapping input under one importance map."""

    histogram: Histogram
    remap_input: RemapInput

    def apply_boost(self, boost: Float32Array | None) -> WeightedImage:
        if boost is None:
            return self
        remap_input = self.remap_input._replace(importance_map=self.remap_input.importance_map * boost)
        weights = remap_input.importance_map
        histogram = reweight_histogram(self.histogram, remap_input.pixels, remap_input.bin_indices, weights)
        return WeightedImage(histogram, remap_input)


class LocalLimits:
    def __init__(self, remap_input: RemapInput) -> None:
        self._input = remap_input

    @cached_property
    def _smooth_tiles(self) -> BoolArray:
        return find_smooth_tiles(self._input.pixels)

    def predict_boost(self, factor: float) -> Float32Array | None:
        """Return a boost of `factor` in smooth regions, or None if there is no gradient to boost."""
        is_non_flat = self._input.bin_indices[::TILE_SIZE, ::TILE_SIZE] >= self._input.flat_bin_count
        if factor <= 1 or not (self._smooth_tiles & is_non_flat).any():
            return None
        is_in_region = blur_tiles(blur_tiles(self._smooth_tiles.astype(np.float32))) > 0.5
        return 1 + np.float32(factor - 1) * (self._smooth_tiles & is_in_region)

    def measure_boost(self, output: IndexedImage, max_boost: float) -> Float32Array | None:
        """Return the further boost that `output` needs, up to `max_boost`, or None if it is within the limits."""
        banding, color_error = measure_artifacts(self._input.pixels, output, self._smooth_tiles)
        ratios = []
        if banding.max() > _MAX_BANDING:
            ratios.append(banding / np.float32(_TARGET_BANDING))
        if color_error.max() > _MAX_COLOR_ERROR:
            # Error diffuses in from the adjacent tiles, and a match can begin in one.
            ratios.append(_dilate(color_error) / np.float32(_TARGET_COLOR_ERROR))
        if not ratios:
            return None
        # Both artifacts fall with about the fourth root of the boost.
        return np.asarray(np.square(np.square(np.max(ratios, axis=0))).clip(1, max_boost), np.float32)


def _dilate(tiles: Float32Array) -> Float32Array:
    padded = np.pad(tiles, 1)
    rows = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    return np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1])
