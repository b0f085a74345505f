"""Packed RGBA: uint32 values with red in the low byte and alpha in the high byte."""

import numpy as np

from imgquant.runtime.arrays import BoolArray, UInt8Array, UInt32Array

MIN_OPAQUE = 0xFF000000  # the smallest packed value with alpha 255
MAX_TRANSPARENT = 0x00FFFFFF  # the largest packed value with alpha 0


def view_packed(rgba: UInt8Array) -> UInt32Array:
    """View (..., 4) RGBA bytes as (...) packed pixels."""
    return rgba.view("<u4")[..., 0]


def view_channels(pixels: UInt32Array) -> UInt8Array:
    """View (...) packed pixels as (..., 4) RGBA bytes."""
    return pixels[..., np.newaxis].view(np.uint8)


def sorted_unique(*arrays: UInt32Array) -> UInt32Array:
    """Return the sorted union of `arrays`. np.unique would import numpy.ma, adding 6 ms of start-up."""
    return np.array(sorted({value for array in arrays for value in array.tolist()}), np.uint32)


def is_in(values: UInt32Array, candidates: UInt32Array) -> BoolArray:
    """Return `np.isin(values, candidates)` for small arrays, without importing numpy.ma."""
    return np.asarray((values[:, np.newaxis] == candidates).any(axis=1))
