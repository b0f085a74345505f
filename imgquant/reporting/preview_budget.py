"""Division of the HTML report's pixel budget among its images."""

from collections.abc import Iterable
from pathlib import Path

from imgquant.errors import ImgquantError
from imgquant.formats.decoding import decode_file, read_pixel_count
from imgquant.formats.png import chunks
from imgquant.formats.registry import detect_format, is_notebook
from imgquant.formats.webp import riff
from imgquant.parameters import DEFAULT_MAX_PIXELS

# The two previews of an image take about 2.5 bytes per pixel, so those of a page take at most about 50 MB.
BYTES_PER_PIXEL = 2.5
_MAX_PAGE_PIXELS = 20_000_000
MAX_PREVIEW_PIXELS = 4_000_000


def compute_preview_pixel_limit(paths: Iterable[str]) -> int:
    """Return the largest per-image pixel limit with which the previews of `paths` fit the page (max-min fairness)."""
    pixel_counts = sorted(map(_estimate_preview_pixels, paths))
    remaining_pixels = _MAX_PAGE_PIXELS
    for index, pixel_count in enumerate(pixel_counts):
        equal_share = remaining_pixels // (len(pixel_counts) - index)
        if pixel_count > equal_share:
            return max(1, min(equal_share, MAX_PREVIEW_PIXELS))
        remaining_pixels -= pixel_count
    return MAX_PREVIEW_PIXELS


def _estimate_preview_pixels(path: str) -> int:
    """Return the pixel count of all frames, capped at `MAX_PREVIEW_PIXELS`, without decoding any."""
    try:
        if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():  # A stream can be read only once.
            return MAX_PREVIEW_PIXELS
        data = Path(path).read_bytes()
        return min(_count_pixels(data), MAX_PREVIEW_PIXELS)
    except ImgquantError, OSError, ValueError, MemoryError:
        return 0  # The file's task reports the error, and it has no preview.


def _count_pixels(data: bytes) -> int:
    format = detect_format(data)
    if format == "video" or is_notebook(data, ""):
        return MAX_PREVIEW_PIXELS
    is_animated = (
        format == "gif"
        or (format == "png" and chunks.is_animated(chunks.parse_chunks_with_trailer(data)[0]))
        or (format == "webp" and riff.is_animated(data))
    )
    animation = decode_file(data, DEFAULT_MAX_PIXELS).animation if is_animated else None
    return read_pixel_count(data) * (animation.frame_count if animation else 1)
