"""Resizing, color conversion and alpha binarization: from the decoded image to the one that is quantized."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from imgquant.errors import ImgquantError
from imgquant.formats.metadata.png_hints import drop_sample_hints
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.rgba import RgbaImage
from imgquant.parameters import Format
from imgquant.runtime.arrays import UInt32Array
lazy from imgquant.formats.metadata.png_geometry import scale_chunks
lazy from imgquant.preprocess.color_conversion import convert_to_srgb
lazy from imgquant.preprocess.matte import binarize_alpha
lazy from imgquant.preprocess.resize import fit_size_to_bounds, resize_pixels

from .config import EncoderConfig


class PreprocessedImage(NamedTuple):
    resized: RgbaImage  # the reference for the score
    converted: RgbaImage  # also in the output's color space; the reference for the MSE
    image: RgbaImage  # also with the output's alpha depth; the quantizer's input
    is_unchanged: bool  # `image` has the input's pixels


def get_output_size(image: RgbaImage, config: EncoderConfig) -> tuple[int, int]:
    height, width = image.pixels.shape
    return fit_size_to_bounds((width, height), *config.resize_bounds) if config.resize_bounds else (width, height)


def preprocess_image(source: RgbaImage, config: EncoderConfig, size: tuple[int, int]) -> PreprocessedImage:
    resized = resize_image(source, size)
    check_dimensions(resized.pixels.shape, config.format)
    # The colors of a user palette are sRGB.
    image = converted = convert_to_output_space(resized, config.format, force_srgb=config.user_palette is not None)
    binarize = get_alpha_binarizer(config)
    if binarize and image.has_alpha and ((binarized := binarize(image.pixels)) != image.pixels).any():
        image = image._replace(pixels=binarized)
    # bKGD and sPLT are in the input's color space, and bKGD must not add an entry to a user palette.
    if converted.pixels is not resized.pixels or config.user_palette is not None:
        image = image._replace(metadata=image.metadata._replace(hint_chunks=()))
    elif image.pixels is not source.pixels:
        image = image._replace(metadata=drop_sample_hints(image.metadata))
    return PreprocessedImage(resized, converted, image, image.pixels is source.pixels)


def check_dimensions(shape: tuple[int, ...], format: Format) -> None:
    if max(shape) > (limit := FORMAT_CAPABILITIES[format].max_dimension):
        raise ImgquantError(
            f"{shape[1]}x{shape[0]} exceeds the {format.upper()} limit of {limit:,} pixels a side; write a PNG instead"
        )


def convert_to_output_space(image: RgbaImage, format: Format, *, force_srgb: bool = False) -> RgbaImage:
    """Convert `image` to sRGB unless `format` can store its color space."""
    is_tagged = image.metadata.icc_profile or image.metadata.color_chunks
    if is_tagged and (force_srgb or not FORMAT_CAPABILITIES[format].supports_color_space(image.metadata)):
        return convert_to_srgb(image)
    return image


def get_alpha_binarizer(config: EncoderConfig) -> Callable[[UInt32Array], UInt32Array] | None:
    """Return the function that removes semi-transparency, or None if the output keeps it."""
    if config.matte is None and FORMAT_CAPABILITIES[config.format].supports_semitransparency:
        return None
    return partial(binarize_alpha, matte=config.matte)


def resize_image(image: RgbaImage, size: tuple[int, int]) -> RgbaImage:
    height, width = image.pixels.shape
    if size == (width, height):
        return image
    metadata, x_scale, y_scale = image.metadata, size[0] / width, size[1] / height
    # A lower density keeps the physical size in print and on a high-density screen. Unit 0 is only an aspect ratio.
    if metadata.resolution and metadata.resolution[2]:
        x_density, y_density, unit = metadata.resolution
        metadata = metadata._replace(resolution=(round(x_density * x_scale), round(y_density * x_scale), unit))
    return RgbaImage(resize_pixels(image.pixels, size), scale_chunks(metadata, x_scale, y_scale))
