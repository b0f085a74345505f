"""Reduction of alpha to one bit, for GIF."""

import numpy as np

from imgquant.image.packed import MIN_OPAQUE, view_channels
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.parallel import split_range

_CHUNK_PIXEL_COUNT = 100_000  # Larger chunks increase peak memory.


def binarize_alpha(pixels: UInt32Array, matte: int | None) -> UInt32Array:
    """Composite semi-transparent pixels over `matte`, or threshold alpha at 128 if `matte` is None."""
    if pixels.min() >= MIN_OPAQUE:
        return pixels
    shape, pixels = pixels.shape, pixels.ravel()
    binarized = np.empty_like(pixels)
    for chunk in split_range(len(pixels), _CHUNK_PIXEL_COUNT):
        rgba = view_channels(pixels[chunk]).astype(np.uint16)
        alpha = rgba[..., 3:]
        is_visible = alpha[..., 0] >= (128 if matte is None else 1)
        if matte is not None:
            rgba = (rgba * alpha + view_channels(np.array(matte, np.uint32)) * (255 - alpha) + 127) // 255
        view_channels(binarized[chunk])[:] = rgba
        binarized[chunk] = (binarized[chunk] | MIN_OPAQUE) * is_visible
    return binarized.reshape(shape)
