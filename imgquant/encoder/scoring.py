"""SSIMULACRA2 of images as they are displayed, that is, converted to sRGB."""

from collections.abc import Callable
from contextlib import suppress

from imgquant.errors import ImgquantError
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.image.packed import view_channels, view_packed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.runtime.arrays import UInt32Array
lazy from imgquant.preprocess.color_conversion import get_srgb_converter


def get_display_converter(metadata: Metadata) -> Callable[[UInt32Array], UInt32Array]:
    """Return the conversion to sRGB of pixels with this `metadata`, or the identity if there is none."""
    converter = None
    if metadata.icc_profile or metadata.color_chunks:
        with suppress(ImgquantError):
            converter = get_srgb_converter(metadata)
    return converter or (lambda pixels: pixels)


class Scorer:
    """Scores any number of outputs against one source."""

    def __init__(self, source: UInt32Array, source_metadata: Metadata, output_metadata: Metadata) -> None:
        self._source = get_display_converter(source_metadata)(source)
        self._convert_output = get_display_converter(output_metadata)

    def compute_score(self, output: UInt32Array | IndexedImage) -> float:
        if isinstance(output, IndexedImage):
            palette = view_channels(self._convert_output(view_packed(output.palette)))
            return compute_ssimulacra2(self._source, output._replace(palette=palette))
        return compute_ssimulacra2(self._source, self._convert_output(output))
