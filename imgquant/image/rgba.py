"""A decoded 8-bit RGBA image, and a summary of the data that decoding discarded."""

from typing import NamedTuple

from imgquant.runtime.arrays import UInt32Array

from .metadata import Metadata


class DiscardedData(NamedTuple):
    """Information in the file's samples that `RgbaImage.pixels` does not represent."""

    transparent_rgb_range: tuple[int, int] = (0, 0)  # minimum and maximum packed RGB at alpha 0
    has_transparent_rgb_content: bool = False  # the RGB data at alpha 0 is more than editing residue
    depth_reduction_sse: float = 0  # the squared error of scaling to 8 bits, over all samples
    unsupported_samples: str | None = None  # description of the sample type, if it could not be read exactly

    @property
    def has_any(self) -> bool:
        return self != DiscardedData()


class RgbaImage(NamedTuple):
    pixels: UInt32Array  # (height, width) RGBA, orientation applied; pixels with alpha 0 are 0
    metadata: Metadata = Metadata()
    discarded: DiscardedData = DiscardedData()

    @property
    def has_alpha(self) -> bool:
        return bool(self.pixels.min() >> 24 < 255)
