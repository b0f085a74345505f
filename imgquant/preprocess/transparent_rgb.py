"""Detection and removal of RGB data in pixels with alpha 0."""

import numpy as np
from PIL import Image

from imgquant.image.packed import MAX_TRANSPARENT
from imgquant.image.rgba import DiscardedData
from imgquant.runtime.arrays import UInt32Array

from .samples import fill_samples

_BLACK, _WHITE = 0x000000, 0xFFFFFF  # the packed RGB values that editors use as filler
# Scaling leaves sparse RGB residue along the alpha boundary, while padding covers all of it. RGB data counts
# as content from this many pixels per boundary edge; more would lose thin padding, and fewer would keep
# ordinary icons from being quantized in place.
_MIN_PIXELS_PER_EDGE = 0.4
_MIN_THRESHOLD, _MAX_THRESHOLD = 16, 1000  # bounds of the threshold in pixels, for any boundary length


def zero_transparent_rgb(pixels: UInt32Array) -> DiscardedData:
    """Set every pixel with alpha 0 to 0 in place, and return a summary of the discarded RGB data."""
    if pixels.min() > MAX_TRANSPARENT:
        return DiscardedData()
    is_transparent = pixels <= MAX_TRANSPARENT
    rgb_values = pixels[is_transparent]
    min_rgb, max_rgb = int(rgb_values.min()), int(rgb_values.max())
    if max_rgb:
        pixels[is_transparent] = 0
    if min_rgb == max_rgb:
        return DiscardedData((min_rgb, max_rgb))
    filler_count = max(np.count_nonzero(rgb_values == _BLACK), np.count_nonzero(rgb_values == _WHITE))
    edge_count = np.count_nonzero(is_transparent[1:] != is_transparent[:-1])
    edge_count += np.count_nonzero(is_transparent[:, 1:] != is_transparent[:, :-1])
    threshold = min(max(_MIN_THRESHOLD, _MIN_PIXELS_PER_EDGE * edge_count), _MAX_THRESHOLD)
    has_content = bool(len(rgb_values) - filler_count >= threshold)
    return DiscardedData((min_rgb, max_rgb), has_content)


class TransparentRgbTracker:
    """Tracks whether any frame decoded so far had RGB content in pixels with alpha 0."""

    def __init__(self) -> None:
        self.has_content = False

    def fill_pixels(self, pixels: UInt32Array, image: Image.Image, low_bytes: Image.Image | None = None) -> None:
        fill_samples(pixels, image, low_bytes)
        self.has_content |= zero_transparent_rgb(pixels).has_transparent_rgb_content
