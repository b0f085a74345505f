"""Downscaling of images, and their encoding as data URLs for HTML pages."""

import io

import numpy as np
from PIL import Image

from imgquant.image.packed import view_channels, view_packed
from imgquant.runtime.arrays import UInt32Array

from .html import build_data_url


def downscale_to_fit(
    pixels: UInt32Array, max_side: int, resampling: Image.Resampling = Image.Resampling.HAMMING
) -> UInt32Array:
    """Scale packed RGBA `pixels` (height, width) so that both sides are between 1 and `max_side` pixels."""
    # Pillow's `Image.thumbnail` can reduce a very thin image to zero rows.
    height, width = pixels.shape
    scale = min(1, max_side / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    rgba = np.array(_convert_to_pillow(pixels).resize(size, resampling))
    rgba[rgba[..., 3] == 0] = 0
    return view_packed(rgba)


def encode_webp_data_url(pixels: UInt32Array, *, lossless: bool = True) -> str:
    buffer = io.BytesIO()
    _convert_to_pillow(pixels).save(buffer, "WEBP", lossless=lossless, method=1, quality=0 if lossless else 70)
    return build_data_url(buffer.getvalue(), "webp")


def _convert_to_pillow(pixels: UInt32Array) -> Image.Image:
    return Image.fromarray(view_channels(np.ascontiguousarray(pixels)))
