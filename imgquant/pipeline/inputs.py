"""Decoding and editing of an input, as the options require."""

from imgquant.encoder.config import EncoderConfig
from imgquant.formats.reading import InputImage, read_image
from imgquant.options import Options
lazy from imgquant.parsing import convert_to_fraction

lazy from .editing import apply_edits


def decode_input(data: bytes, options: Options) -> InputImage:
    """Decode `data`. The video decoder seeks to `options.interval`, and skips the frames that `options.fps` drops."""
    source_fps = None
    if options.fps is not None:
        source_fps = convert_to_fraction(options.fps) / convert_to_fraction(options.speed or 1)
    return read_image(data, options.max_pixels, source_fps, options.interval, denoise=not options.lossless)


def edit_input(
    original: InputImage, options: Options, config: EncoderConfig, content_size: tuple[int, int] | None = None
) -> InputImage:
    """Call `apply_edits`, which is imported only if an editing option is set."""
    return apply_edits(original, options, config, content_size) if options.has_edits else original
