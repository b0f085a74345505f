"""One palette for many inputs, as the `palette` command and `--shared-palette` need it."""

from imgquant.encoder.palette import select_palette, select_palette_size
from imgquant.encoder.preprocess import get_output_size, preprocess_image
from imgquant.encoder.still.quantizer import Quantizer
from imgquant.formats.reading import InputImage
from imgquant.options import Options
from imgquant.palette.histogram import Histogram
from imgquant.preprocess.color_conversion import convert_to_srgb
from imgquant.runtime.arrays import UInt32Array
lazy from imgquant.encoder.animation.analysis import iter_frame_analyses
lazy from imgquant.encoder.animation.frame_analysis import merge_frame_histograms
lazy from imgquant.encoder.animation.frame_source import FrameSource

from .config import resolve_config
from .inputs import edit_input


def build_input_histogram(original: InputImage, options: Options) -> Histogram:
    """Return the sRGB histogram of `original`, over all its frames, after the preprocessing that `options` ask for."""
    config = resolve_config(options, original)
    source = edit_input(original, options, config)
    size = get_output_size(source.image, config)
    if source.animation:
        frames = FrameSource(source, config, size, force_srgb=True)
        return merge_frame_histograms(iter_frame_analyses(frames, config.max_colors))
    pixels = preprocess_image(convert_to_srgb(source.image), config, size).image.pixels
    return Quantizer(pixels, config).get_histogram(config.max_colors)


def generate_palette_from_options(histogram: Histogram, options: Options) -> UInt32Array:
    config = resolve_config(options)
    return select_palette(histogram, config, select_palette_size(config, lambda: histogram)[0])
