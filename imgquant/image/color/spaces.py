"""Color spaces in which Euclidean distance measures distortion."""

from typing import Protocol

import numpy as np

from imgquant.image.packed import view_channels, view_packed
from imgquant.runtime.arrays import Float32Array, Float64Array, UInt32Array

from . import xyb

_BACKGROUND_GRAY = 128


class ColorSpace(Protocol):
    def from_rgba(self, rgba: Float64Array) -> Float64Array:
        """Return the coordinates (n, 4) of `rgba` (n, 4) in 0..255. The last coordinate represents alpha."""

    def to_rgba(self, coordinates: Float64Array) -> Float64Array:
        """Return the RGBA values (n, 4) of `coordinates` (n, 4), clipped to 0..255 and not rounded."""


class RgbSpace:
    """The space whose coordinates are the sRGB and alpha values."""

    def from_rgba(self, rgba: Float64Array) -> Float64Array:
        return rgba

    def to_rgba(self, coordinates: Float64Array) -> Float64Array:
        return coordinates.clip(0, 255)


class PerceptualSpace:
    """The space whose coordinates are XYB of the color composited over mid-gray, and alpha, each with a gain.

    Distance approximates the mean of the errors over a dark and a light background.
    """

    def __init__(self, gains: xyb.AxisGains, alpha_gain: float) -> None:
        self.gains, self.alpha_gain = gains, alpha_gain

    def to_planar(self, pixels: UInt32Array) -> Float32Array:
        """Return the color coordinates (3, n) of n packed `pixels`, without the alpha coordinate."""
        return xyb.from_linear(xyb.linearize(pixels, _BACKGROUND_GRAY, round_to_8bit=False), self.gains)

    def from_rgba(self, rgba: Float64Array) -> Float64Array:
        return np.column_stack([self.to_planar(pack_rgba(rgba)).T, rgba[:, 3] * self.alpha_gain])

    def to_rgba(self, coordinates: Float64Array) -> Float64Array:
        alpha = (coordinates[:, 3:] / self.alpha_gain).clip(0, 255)
        opacity = np.maximum(alpha.round(), 1) / 255
        straight_rgb = (xyb.to_srgb(coordinates[:, :3], self.gains) - _BACKGROUND_GRAY * (1 - opacity)) / opacity
        return np.column_stack([straight_rgb.clip(0, 255), alpha])


# One 8-bit gray level is about 4 units, and each axis spans less than the remap kernels' limit of 1,024 units.
REMAP_SPACE = PerceptualSpace((1200, 9250, 830), alpha_gain=2.2)
# Chroma has a higher gain in palette generation, because dithering can approximate a missing luma but not a
# missing hue. Using the gains of REMAP_SPACE costs 4% more bytes at equal scores.
PALETTE_SPACE = PerceptualSpace((1200, 14_300, 1200), alpha_gain=1.9)
# Graphics get too little dithering to offset a chroma error, which is visible across whole lines of text.
# The higher B and alpha gains save 1% of the bytes.
GRAPHICS_SPACE = PerceptualSpace((1200, 14_300, 2000), alpha_gain=2.4)


def pack_rgba(rgba: Float64Array) -> UInt32Array:
    """Round `rgba` (n, 4) to packed pixels (n,). A color with alpha 0 becomes 0."""
    pixels = view_packed(np.ascontiguousarray(rgba.round(), np.uint8))
    pixels[pixels >> 24 == 0] = 0
    return pixels


def unpack_rgba(pixels: UInt32Array) -> Float64Array:
    """Return the RGBA values (n, 4) of packed `pixels` (n,)."""
    return view_channels(pixels).astype(np.float64)
