"""Temporal denoising and error weighting from the frames that follow a frame."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from imgquant.image.animation import Frame, Rect
from imgquant.palette.importance import get_tile_grid_shape
from imgquant.runtime.arrays import Float32Array, UInt32Array
from imgquant.runtime.bounds import check_range, check_shape

from . import _lookahead

LOOKAHEAD_FRAME_COUNT = 8  # Each frame holds a canvas in memory, and a higher count does not reduce the file size.
# A pixel's weight is the square root of its persistence in frames. A higher or a lower exponent costs 4%.
MAX_TEMPORAL_WEIGHT = math.sqrt(1 + LOOKAHEAD_FRAME_COUNT)
_MAX_CANVASES = 16  # must equal the kernel's MAX_CANVASES
_MAX_STATIC_DIFFERENCE = 8  # summed over channels; three times this value smears slow motion


class LookaheadResult(NamedTuple):
    changed_pixels: UInt32Array  # (height, width) the pixels that differ from the previous canvas, and 0 elsewhere
    denoised_pixels: UInt32Array  # mean of each pixel while it is static, so that noise is not encoded
    temporal_weights: Float32Array  # per 4x4 tile: higher where an error persists longer, and 0 where nothing changes


def analyze_lookahead(previous: UInt32Array, frames: Sequence[Frame], rect: Rect) -> LookaheadResult:
    """Analyze `rect` of `frames[0]` against the `previous` canvas and the later `frames`."""
    check_range("the frame count", len(frames), 1, _MAX_CANVASES)
    for frame in frames:
        check_shape("frame.pixels", frame.pixels, previous.shape)
    top, left = (span.start for span in rect)
    check_range("the top of rect", top, 0)
    check_range("the left of rect", left, 0)
    changed_pixels, denoised_pixels = (np.empty(previous[rect].shape, np.uint32) for _ in range(2))
    tile_sums = np.zeros((2, *get_tile_grid_shape(changed_pixels)), np.float32)
    end_times = list(accumulate(float(frame.duration) for frame in frames))
    # Indexed by persistence in frames. The elapsed time is measured in units of the mean frame duration.
    persistence_weights = np.array(
        [math.sqrt(end_time * len(end_times) / end_times[-1]) for end_time in [0, *end_times]], np.float32
    )
    canvases = [np.ascontiguousarray(frame.pixels) for frame in frames]
    if changed_pixels.size:
        _lookahead.analyze_rect(
            np.ascontiguousarray(previous),
            canvases,
            top,
            left,
            _MAX_STATIC_DIFFERENCE,
            persistence_weights,
            changed_pixels,
            denoised_pixels,
            tile_sums,
        )
    weight_sums, changed_counts = tile_sums
    return LookaheadResult(changed_pixels, denoised_pixels, weight_sums / np.maximum(changed_counts, 1))
