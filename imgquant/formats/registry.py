"""File signatures, file name suffixes and output capabilities of every format. Imports neither numpy nor Pillow."""

import os
import re
from contextlib import suppress
from typing import Literal, NamedTuple
lazy import mimetypes

from imgquant.errors import ImgquantError
from imgquant.image.metadata import Metadata
from imgquant.parameters import Format

from .video.containers import is_video
from .webp import riff
lazy from .gif import blocks

type InputFormat = Literal["png", "gif", "webp", "jpeg", "tiff", "bmp", "avif", "heic", "video"]

SIGNATURE_BYTES = 4096  # A file prefix of this length is enough for `detect_format`.
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
GIF_SIGNATURES = (b"GIF87a", b"GIF89a")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_WEBP_FIRST_CHUNK_TYPES = (b"VP8 ", b"VP8L", b"VP8X")
_AVIF_BRANDS = (b"avif", b"avis")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"mif1", b"msf1")

# The suffixes that select a file when a directory is searched for images.
IMAGE_SUFFIXES = (
    ".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".gif", ".tif", ".tiff", ".bmp", ".heic",
    ".heif",
)  # fmt: skip
NOTEBOOK_SUFFIX = ".ipynb"
# Common in the same directories, but not readable. A search reports them as skipped.
UNSUPPORTED_FORMAT_BY_SUFFIX = {".svg": "svg", ".ico": "ico"}
# Image and video formats that `mimetypes` lacks.
_UNREGISTERED_SUFFIXES = (
    "jfif", "j2k", "psd", "xcf", "tga", "pcx", "qoi", "dds", "ktx", "ktx2", "exr", "hdr", "dng", "icns", "cur", "flv",
)  # fmt: skip


class FrameTimingLimits(NamedTuple):
    """Limits on a frame's duration. They are integers so that encoding a still image does not import `fractions`."""

    ticks_per_second: int
    min_duration_ms: int  # Browsers display a shorter frame for 100 ms.
    max_duration_seconds: int
    max_whole_seconds: int = 0  # An APNG delay is a fraction, so it can be longer if its denominator is 1.


class FormatCapabilities(NamedTuple):
    max_dimension: int
    supports_semitransparency: bool
    supports_icc_profile: bool
    supports_color_chunks: bool  # cICP, sRGB, gAMA and cHRM
    timing: FrameTimingLimits
    max_play_count: int  # The writers clamp a larger play count to this value.
    supports_blend_source: bool = True  # whether a frame can overwrite canvas pixels with transparent ones
    offset_alignment: int = 1  # A frame's x and y offsets must be multiples of this value.

    def supports_color_space(self, metadata: Metadata) -> bool:
        """Return whether the format can declare the color space that `metadata` describes."""
        return self.supports_color_chunks or bool(
            self.supports_icc_profile and metadata.icc_profile and not metadata.get_color_chunk(b"cICP")
        )


FORMAT_CAPABILITIES: dict[Format, FormatCapabilities] = {
    "png": FormatCapabilities(
        max_dimension=2**31 - 1,
        supports_semitransparency=True,
        supports_icc_profile=True,
        supports_color_chunks=True,
        timing=FrameTimingLimits(1000, min_duration_ms=11, max_duration_seconds=60, max_whole_seconds=65_535),
        max_play_count=2**32 - 1,
    ),
    "gif": FormatCapabilities(
        max_dimension=65_535,
        supports_semitransparency=False,
        supports_icc_profile=False,
        supports_color_chunks=False,
        timing=FrameTimingLimits(100, min_duration_ms=20, max_duration_seconds=654),
        max_play_count=65_536,  # The 16-bit field counts the repetitions after the first play.
        supports_blend_source=False,
    ),
    "webp": FormatCapabilities(
        max_dimension=16_383,
        supports_semitransparency=True,
        supports_icc_profile=True,
        supports_color_chunks=False,
        timing=FrameTimingLimits(1000, min_duration_ms=11, max_duration_seconds=16_000),
        max_play_count=65_535,
        offset_alignment=2,
    ),
}


def detect_format(data: bytes) -> InputFormat | None:
    """Identify a file by its signature. `data` is the file, or its first SIGNATURE_BYTES."""
    if data.startswith(PNG_SIGNATURE):
        return "png"
    if data.startswith(GIF_SIGNATURES):
        return "gif"
    if data.startswith(_TIFF_SIGNATURES):
        return "tiff"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP" and data[12:16] in _WEBP_FIRST_CHUNK_TYPES:
        return "webp"
    if is_video(data):
        return "video"
    if data[4:8] == b"ftyp":
        brands = data[8 : min(256, int.from_bytes(data[:4]))]
        if any(brand in brands for brand in _AVIF_BRANDS):
            return "avif"
        if any(brand in brands for brand in _HEIC_BRANDS):
            return "heic"
    if data.startswith(_JPEG_SIGNATURE):
        return "jpeg"
    # Every BMP has a NUL in its DIB header size. Text that starts with "BM" has none.
    return "bmp" if data.startswith(b"BM") and b"\0" in data[:16] else None


def detect_unsupported_format(data: bytes) -> Literal["svg", "ico"] | None:
    """Identify an SVG by its root element, or an ICO by its header."""
    if detect_format(data):
        return None
    if data.startswith(b"\0\0\1\0"):
        return "ico"
    svg_start = rb"(?s)(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE )?svg\b"
    return "svg" if re.match(svg_start, data[:SIGNATURE_BYTES]) else None


def describe_unwritable_format(format: str) -> str:
    """Return the message for an input that cannot be compressed in its own `format`."""
    if format == "video":
        return "--in-place would change the format from VIDEO; use --out-dir"
    example = {"jpeg": ", such as jpegoptim", "svg": ", such as svgo"}.get(format, "")
    return f"compressing {format.upper()} needs another tool{example}"


def is_notebook(data: bytes, name: str) -> bool:
    """Return whether the file `name`, which starts with `data`, is a JSON object or should have been one."""
    has_suffix = name.lower().endswith(NOTEBOOK_SUFFIX)
    return not detect_format(data) and (has_suffix or bool(re.match(rb'(?:\xef\xbb\xbf)?\s*\{\s*"', data)))


def detect_writable_format(data: bytes) -> Format | None:
    """Return the format of `data` if imgquant can write that format, otherwise None."""
    input_format = detect_format(data)
    return next((format for format in FORMAT_CAPABILITIES if format == input_format), None)


def has_image_signature(data: bytes) -> bool:
    """Return whether `data` is an image. Text that starts with a signature, such as "GIF89a", contains no NUL."""
    return b"\0" in data[:1024] and detect_format(data) not in (None, "video")


def get_default_output_format(data: bytes) -> Format:
    """Return the output format for input `data` when none is requested.

    The first SIGNATURE_BYTES of the file are enough, except for a GIF, whose frames must be counted.
    """
    match detect_format(data):
        case "gif":
            with suppress(ImgquantError):
                return "gif" if len(blocks.parse_gif(data).images) > 1 else "png"
        case "webp" if riff.is_animated(data):
            return "webp"
        case "video":
            return "gif"
    return "png"


def read_output_suffix(path: str, format: Format | None) -> str:
    """Return the output suffix for the file at `path` and the requested `format`, reading only the necessary bytes."""
    with open(path, "rb") as file:
        prefix = file.read(SIGNATURE_BYTES)
        if is_notebook(prefix, path):
            return NOTEBOOK_SUFFIX
        format = format or get_default_output_format(prefix + file.read() if detect_format(prefix) == "gif" else prefix)
        return f".{format}"


def get_format_from_suffix(path: str) -> str | None:
    """Return the file format that the suffix of `path` denotes, writable or not, or None for an unknown suffix."""
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix == "apng":
        return "png"
    is_known = suffix in FORMAT_CAPABILITIES or suffix in _UNREGISTERED_SUFFIXES or (suffix and _has_media_type(suffix))
    return suffix if is_known else None


def _has_media_type(suffix: str) -> bool:
    # An instance uses only Python's built-in types. The module-level functions add the system's, which vary.
    media_type, compression = mimetypes.MimeTypes().guess_file_type(f"name.{suffix}", strict=False)
    return bool(compression) or media_type not in (None, "application/octet-stream")
