"""Dispatch to the encoder of each output format."""

from collections.abc import Sequence
from typing import Protocol

from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.parameters import Effort, Format
from imgquant.runtime.arrays import UInt8Array
lazy from imgquant.image.animation import EncodedFrame, SubFrame

lazy from .gif import encoder as gif
lazy from .png import apng_encoder as apng
lazy from .png import encoder as png
lazy from .webp import encoder as webp


class AnimationWriter(Protocol):
    def encode_frame(self, subframe: SubFrame) -> EncodedFrame:
        """Encode one subframe. Thread-safe, and independent of the order of calls."""

    def build_file(self, frames: Sequence[EncodedFrame], metadata: Metadata) -> bytes:
        """Mux `frames`, in display order, and `metadata` into a file."""


def encode_indexed(image: IndexedImage, format: Format, metadata: Metadata, effort: Effort) -> bytes:
    match format:
        case "png":
            return png.encode_indexed(image, metadata, effort)
        case "gif":
            return gif.encode_indexed(image, metadata, effort)
        case "webp":
            return webp.encode_indexed(image, metadata, effort)


def create_animation_writer(
    format: Format, size: tuple[int, int], play_count: int, palette: UInt8Array | None, effort: Effort
) -> AnimationWriter:
    """Return a writer with the global `palette` (n, 4). Every APNG frame uses it; None selects RGBA frames."""
    match format:
        case "png":
            return apng.ApngWriter(size, play_count, palette, effort)
        case "gif":
            return gif.GifWriter(size, play_count, palette)
        case "webp":
            return webp.WebpWriter(size, play_count, effort)
