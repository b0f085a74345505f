"""Opening and checking an image file, and running its decoder.

Decoding a still image does not import numpy, so the CLI can decode while numpy loads.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain, islice
from operator import call
from typing import IO, NamedTuple
lazy from fractions import Fraction

from PIL import Image
lazy from PIL.AvifImagePlugin import AvifImageFile

from imgquant.errors import ImgquantError, require_extra
from imgquant.formats.png.decoder import ImageStrip, decode_png_strips
from imgquant.image.metadata import Metadata
from imgquant.runtime.parallel import parallel_map
lazy from imgquant.formats.jpeg.validation import check_scans
lazy from imgquant.image.animation import Animation

from .limits import (
    check_canvas_size,
    check_duration,
    check_pixel_limit,
    check_total_pixels,
    convert_decoder_errors,
    pillow_limit_disabled,
)
from .metadata import png as png_metadata
from .png import chunks
from .registry import describe_unwritable_format, detect_format, detect_unsupported_format
from .webp import riff
lazy from .gif import animation_decoder as gif
lazy from .gif import blocks
lazy from .metadata import gif as gif_metadata
lazy from .metadata import read_only_formats as read_only_metadata
lazy from .metadata import webp as webp_metadata
lazy from .png import animation_decoder as apng
lazy from .tiff import TiffReader
lazy from .video import animation_decoder as video
lazy from .video.timeline import Interval
lazy from .webp import animation_decoder as webp

_PILLOW_PLUGINS = {"jpeg": "Jpeg", "webp": "WebP", "bmp": "Bmp"}
_HDR_TRANSFER_FUNCTIONS = {16: "PQ", 18: "HLG"}  # by TransferCharacteristics code of ITU-T H.273
_PNG_BIT_DEPTH_OFFSET = 24  # from the start of the file; it follows IHDR's width and height
_PREFETCH_STRIP_COUNT = 8  # PNG strips decoded while numpy loads. The others are decoded on demand, to bound memory.


class DecodedFile(NamedTuple):
    """Holds either `strips` or `animation`. Both decode lazily, so iterating can still raise for corrupt data."""

    format: str  # lowercase
    size: tuple[int, int]
    metadata: Metadata
    strips: Iterator[ImageStrip] = iter(())
    animation: "Animation | None" = None  # noqa: UP037  # NamedTuple would resolve the lazy import
    unsupported_samples: str | None = None  # describes samples that the decoder cannot return losslessly


def decode_file(
    data: bytes,
    max_pixels: int,
    fps: Fraction | float | None = None,
    interval: Interval | None = None,
    *,
    denoise: bool = True,
) -> DecodedFile:
    """Check `data` against the limits, and start decoding it. Raise for a corrupt, unsupported or HDR file."""
    with convert_decoder_errors():
        decoded = _decode_by_format(data, max_pixels, fps, interval, denoise=denoise)
    profile_match = re.search(rb"cicp\0\0\0\0(..)", decoded.metadata.icc_profile or b"", re.DOTALL)
    cicp_codes = decoded.metadata.get_color_chunk(b"cICP") or (profile_match and profile_match[1])
    if cicp_codes and cicp_codes[1] in _HDR_TRANSFER_FUNCTIONS:
        raise ImgquantError(f"HDR ({_HDR_TRANSFER_FUNCTIONS[cicp_codes[1]]}) is not supported; export it as SDR first")
    return decoded


def read_pixel_count(data: bytes) -> int:
    """Return width * height from the file header, or 0 if the header cannot be read."""
    try:
        with convert_decoder_errors():
            format = detect_format(data)
            if format == "png":
                width, height = _read_png_size(data)
            elif format == "gif":
                width, height = struct.unpack_from("<2H", data, 6)
            elif format == "tiff":
                width, height = TiffReader(data).size
            else:
                width, height = _open_with_pillow(data, _create_reader(data)).size
    except ImgquantError, MemoryError:
        return 0
    return width * height


def _decode_by_format(
    data: bytes, max_pixels: int, fps: Fraction | float | None, interval: Interval | None, *, denoise: bool
) -> DecodedFile:
    format = detect_format(data)
    if format == "png":
        return _decode_png(data, max_pixels)
    if format == "gif":
        gif_file = blocks.parse_gif(data)
        return _build_decoded_animation(
            "gif", gif.decode_animation(gif_file), gif_metadata.read_metadata(gif_file), max_pixels
        )
    if format == "tiff":
        tiff = TiffReader(data)
        check_pixel_limit(tiff.size, max_pixels)
        with pillow_limit_disabled:
            size, metadata, strips = tiff.decode()
        return DecodedFile("tiff", size, metadata, _drain_strips(strips))
    if format == "webp" and riff.is_animated(data):
        return _build_decoded_animation(
            "webp", webp.decode_animation(data), webp_metadata.read_metadata(data), max_pixels
        )
    if format == "video":
        return _build_decoded_animation(
            "video", video.decode_animation(data, fps, interval, denoise=denoise), video.read_metadata(data), max_pixels
        )
    return _decode_through_pillow(data, max_pixels)


def _build_decoded_animation(format: str, animation: Animation, metadata: Metadata, max_pixels: int) -> DecodedFile:
    check_pixel_limit(animation.size, max_pixels)
    check_total_pixels(animation.size, animation.frame_count, max_pixels)
    if animation.frame_count > 1 and format != "video":  # The video decoder checks its own frame size and duration.
        check_canvas_size(animation.size, max_pixels)
        assert animation.duration is not None
        check_duration(animation.duration)
    return DecodedFile(format, animation.size, metadata, animation=animation)


def _read_png_size(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"CgBI":
        raise ImgquantError(
            "Apple's CgBI variant of PNG is not supported; convert it with: xcrun pngcrush -revert-iphone-optimizations"
        )
    if data[12:16] != b"IHDR" or len(data) < _PNG_BIT_DEPTH_OFFSET:
        raise chunks.make_corrupt_error("it does not start with a complete IHDR chunk")
    width, height = struct.unpack_from(">II", data, 16)
    return width, height


def _decode_png(data: bytes, max_pixels: int) -> DecodedFile:
    check_pixel_limit(_read_png_size(data), max_pixels)
    png_chunks, trailer = chunks.parse_chunks_with_trailer(data)
    metadata = png_metadata.read_metadata(png_chunks, trailer)
    if chunks.is_animated(png_chunks):
        decoded = _build_decoded_animation("png", apng.decode_animation(png_chunks), metadata, max_pixels)
        return decoded._replace(unsupported_samples="16-bit frames" if data[_PNG_BIT_DEPTH_OFFSET] == 16 else None)
    strips = decode_png_strips(png_chunks)
    prefetched_strips = list(islice(strips, _PREFETCH_STRIP_COUNT))
    return DecodedFile("png", _read_png_size(data), metadata, chain(_drain_strips(prefetched_strips), strips))


def _decode_through_pillow(data: bytes, max_pixels: int) -> DecodedFile:
    with _create_reader(data) as file, pillow_limit_disabled:
        image = _open_with_pillow(data, file)
        check_pixel_limit(image.size, max_pixels)
        # The additional images in an MPO (a phone camera's JPEG) are previews and depth maps.
        format_name = "jpeg" if image.format == "MPO" else str(image.format).lower()
        if format_name != "jpeg" and getattr(image, "is_animated", False):
            description = "a HEIC with several images" if format_name == "heif" else f"animated {image.format}"
            raise ImgquantError(f"{description} is not supported; export one frame, or a GIF, APNG or WebP")
        metadata = (
            webp_metadata.read_metadata(data)
            if format_name == "webp"
            else read_only_metadata.read_metadata(image, data)
        )
        parallel_map(call, [image.load, lambda: check_scans(data)] if format_name == "jpeg" else [image.load])
    # The pixi box of an AVIF or HEIC holds the channel count, and then the bit depth of each channel.
    has_high_bit_depth = data[4:8] == b"ftyp" and re.search(rb"pixi\0{4}[\1\3][\x09-\x10]", data[:65536])
    return DecodedFile(
        format_name,
        image.size,
        metadata,
        _drain_strips([ImageStrip(image)]),
        unsupported_samples="samples of more than 8 bits" if has_high_bit_depth else None,
    )


def _drain_strips(strips: list[ImageStrip]) -> Iterator[ImageStrip]:
    """Yield and remove the items of `strips`, so that each strip can be freed once it is consumed."""
    while strips:
        yield strips.pop(0)


def _create_reader(data: bytes) -> IO[bytes]:
    # Pillow gets the length of an unwrapped BytesIO from `getbuffer`, which copies the whole file.
    return io.BufferedReader(io.BytesIO(data))


def _open_with_pillow(data: bytes, file: IO[bytes]) -> Image.Image:
    if not data:
        raise ImgquantError("the file is empty")
    decoder = _load_pillow_decoder(data)
    if decoder is None:
        if unsupported_format := detect_unsupported_format(data):
            raise ImgquantError(describe_unwritable_format(unsupported_format))
        raise ImgquantError("not a PNG, JPEG, WebP, AVIF, GIF, TIFF, BMP or HEIC image; convert it to one first")
    with pillow_limit_disabled:
        return decoder(file, "")


def _load_pillow_decoder(data: bytes) -> Callable[[IO[bytes], str], Image.Image] | None:
    """Import only the Pillow plugin for the format of `data`, so that no other decoder parses the input."""
    format = detect_format(data)
    if format == "avif":
        return AvifImageFile
    if format == "heic":
        require_extra("heic", "pillow_heif", "reading HEIC")
        heic_decoder: type[Image.Image] = import_module("pillow_heif").HeifImageFile
        return heic_decoder
    if format in _PILLOW_PLUGINS:
        import_module(f"PIL.{_PILLOW_PLUGINS[format]}ImagePlugin")
        return Image.OPEN[format.upper()][0]
    return None
