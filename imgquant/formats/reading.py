"""Conversion of an image file, a Pillow image or an array to an RgbaImage."""

from collections.abc import Iterator
from typing import NamedTuple
lazy from fractions import Fraction

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.image.metadata import Metadata
from imgquant.image.packed import view_channels
from imgquant.image.rgba import DiscardedData, RgbaImage
from imgquant.preprocess.orientation import apply_orientation
from imgquant.preprocess.samples import fill_rgba, fill_samples
from imgquant.preprocess.transparent_rgb import zero_transparent_rgb
from imgquant.runtime.arrays import AnyArray
lazy from imgquant.formats.metadata.png_geometry import reorient_chunks
lazy from imgquant.image.animation import Animation, Frame
lazy from imgquant.image.rect import get_full_rect
lazy from imgquant.preprocess.color_conversion import convert_cmyk_to_srgb, convert_gray_to_srgb
lazy from imgquant.preprocess.frames import map_canvases

from .decoding import DecodedFile, decode_file
from .limits import check_pixel_limit, convert_decoder_errors, pillow_limit_disabled
lazy from .video.timeline import Interval

_CONVERTED_MODES = {"CMYK": "CMYK samples", "LAB": "Lab samples", "YCbCr": "YCbCr samples"}
GRAY_PROFILE = "a gray profile"


class InputImage(NamedTuple):
    data: bytes
    format: str  # lowercase
    metadata: Metadata  # as stored in the file, before orientation is applied
    image: RgbaImage  # for an animation, its first canvas
    # None unless there are several frames. Quoted, because NamedTuple would resolve the lazy import.
    animation: "Animation | None"  # noqa: UP037


def read_image(
    data: bytes,
    max_pixels: int,
    fps: Fraction | float | None = None,
    interval: Interval | None = None,
    *,
    denoise: bool = True,
) -> InputImage:
    """Decode `data` to upright RGBA. If `fps` is set, the video decoder may skip frames not needed at that rate.

    Only the video decoder applies `denoise`, and `interval` by seeking. Every other format is read whole.
    """
    decoded = decode_file(data, max_pixels, fps, interval, denoise=denoise)
    metadata, animation = decoded.metadata, decoded.animation
    with convert_decoder_errors():
        if animation:
            pixels = next(animation.iter_frames()).pixels
            discarded = DiscardedData(
                has_transparent_rgb_content=animation.has_transparent_rgb_content(),
                unsupported_samples=decoded.unsupported_samples,
            )
        else:
            pixels = np.empty(decoded.size[::-1], np.uint32)
            depth_reduction_sse, unsupported_samples = _assemble_strips(decoded, pixels)
            discarded = zero_transparent_rgb(pixels)._replace(
                depth_reduction_sse=depth_reduction_sse, unsupported_samples=unsupported_samples
            )
    profile = metadata.icc_profile or b""
    has_gray_profile = metadata.icc_color_space == b"GRAY"
    if has_gray_profile:
        metadata = metadata._replace(color_chunks=(), hint_chunks=())
        discarded = discarded._replace(unsupported_samples=discarded.unsupported_samples or GRAY_PROFILE)
    if metadata.icc_color_space != b"RGB " or discarded.unsupported_samples in _CONVERTED_MODES.values():
        metadata = metadata._replace(icc_profile=None)

    def normalize_canvas(canvas: AnyArray) -> AnyArray:
        return apply_orientation(convert_gray_to_srgb(canvas, profile) if has_gray_profile else canvas, metadata)[0]

    # An interval within one frame of a video still has a duration.
    if animation and animation.frame_count == 1 and not (interval and decoded.format == "video"):
        animation = None
    elif animation and (has_gray_profile or metadata.orientation != 1):
        animation = map_canvases(animation, normalize_canvas)
    if has_gray_profile:
        pixels = convert_gray_to_srgb(pixels, profile)
    image = RgbaImage(*_apply_orientation(pixels, metadata), discarded)
    return InputImage(data, decoded.format, decoded.metadata, image, animation)


def _apply_orientation(pixels: AnyArray, metadata: Metadata) -> tuple[AnyArray, Metadata]:
    """Apply the EXIF orientation to `pixels`, and update all the `metadata` that depends on it."""
    return apply_orientation(
        pixels, metadata if metadata.orientation == 1 else reorient_chunks(metadata, metadata.orientation)
    )


def scan_all_transparent_rgb(source: InputImage) -> InputImage:
    """Set `has_transparent_rgb_content` from all frames of an animation. `read_image` checks only the first."""
    animation, image = source.animation, source.image
    if not animation or source.format not in ("png", "webp"):
        return source
    has_content = any(animation.has_transparent_rgb_content() for _ in animation.iter_frames())
    return source._replace(
        image=image._replace(discarded=image.discarded._replace(has_transparent_rgb_content=has_content))
    )


def read_samples(source: InputImage) -> tuple[AnyArray, Metadata]:
    """Return a still image's upright uint8 or uint16 samples (height, width, 4), including RGB under alpha 0."""
    image = source.image
    if not image.discarded.has_any:
        return view_channels(image.pixels), image.metadata
    decoded = decode_file(source.data, image.pixels.size)
    pixels = np.empty(decoded.size[::-1], np.uint64 if image.discarded.depth_reduction_sse else np.uint32)
    _assemble_strips(decoded, pixels)
    metadata = source.metadata
    if not image.discarded.unsupported_samples:
        metadata = metadata._replace(icc_profile=image.metadata.icc_profile)
    pixels, metadata = _apply_orientation(pixels, metadata)
    return pixels[..., np.newaxis].view(f"<u{pixels.itemsize // 4}"), metadata


def _assemble_strips(decoded: DecodedFile, pixels: AnyArray) -> tuple[float, str | None]:
    """Consume `decoded.strips` into `pixels`. Return the depth reduction SSE and the converted sample type, if any."""
    depth_reduction_sse, unsupported_samples = 0.0, decoded.unsupported_samples
    cmyk_profile = decoded.metadata.icc_profile if decoded.metadata.icc_color_space == b"CMYK" else None
    for strip_image, region, low_bytes, alpha in decoded.strips:
        unsupported_samples = _CONVERTED_MODES.get(strip_image.mode, unsupported_samples)
        with pillow_limit_disabled:
            converted_image = convert_cmyk_to_srgb(strip_image, cmyk_profile) if cmyk_profile else strip_image
            depth_reduction_sse += fill_samples(pixels[region], converted_image, low_bytes)
        if alpha:
            view_channels(pixels)[..., 3] = np.asarray(alpha)
    return depth_reduction_sse, unsupported_samples


def convert_array_to_pillow(source: object, max_pixels: int) -> Image.Image:
    """Validate the dtype and shape of the array-like `source`, and wrap it in a Pillow image."""
    array = np.asarray(source)
    if array.dtype != np.uint8:
        raise ImgquantError(f"an image array must be uint8, not {array.dtype}; scale it to 0..255 first")
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise ImgquantError(
            f"an image array must have shape (height, width) or (height, width, 1 to 4), not {array.shape}"
        )
    check_pixel_limit((array.shape[1], array.shape[0]), max_pixels)
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def convert_to_rgba_image(source: Image.Image | AnyArray, max_pixels: int) -> RgbaImage:
    """Convert `source` to RGBA without applying its orientation or ICC profile."""
    if not isinstance(source, Image.Image):
        source = convert_array_to_pillow(source, max_pixels)
    check_pixel_limit(source.size, max_pixels)
    pixels = np.empty(source.size[::-1], np.uint32)
    with convert_decoder_errors():
        fill_rgba(pixels, source)
    return RgbaImage(pixels)


def iter_frames(source: InputImage) -> Iterator[Frame]:
    """Iterate over the frames of `source`. A still image yields one frame."""
    if source.animation:
        return source.animation.iter_frames()
    pixels = source.image.pixels
    return iter([Frame(pixels, Fraction(1), get_full_rect(pixels.shape[::-1]))])
