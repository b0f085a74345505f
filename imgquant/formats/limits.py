"""Input limits and error conversion shared by all decoders."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
lazy from fractions import Fraction

from PIL import Image

from imgquant.errors import ImgquantError, format_error
from imgquant.parameters import DEFAULT_MAX_PIXELS

MAX_DURATION_SECONDS = 24 * 3600  # Encoding time grows with duration, since a long delay is split into frames.
# An animation keeps many canvases in memory. This divisor allows 6K (6016x3384) at the default max_pixels.
_CANVAS_PIXELS_DIVISOR = 10
_TOTAL_PIXELS_FACTOR = 100  # An animation's frames may total this multiple of max_pixels.


@contextmanager
def convert_decoder_errors() -> Iterator[None]:
    """Convert exceptions to ImgquantError. Decoders raise many different exception types for corrupt data."""
    try:
        yield
    except ImgquantError, MemoryError:
        raise
    except Exception as error:
        raise ImgquantError(f"the image cannot be decoded ({format_error(error)}); fetch or export it again") from error


def check_pixel_limit(size: tuple[int, int], max_pixels: int) -> None:
    width, height = size
    if not width * height:
        raise ImgquantError("the image has no pixels")
    if width * height > max_pixels:
        raise ImgquantError(f"{width}x{height} is over the limit of {max_pixels:,} pixels; raise --max-pixels")


def check_canvas_size(size: tuple[int, int], max_pixels: int) -> None:
    """Limit an animation's canvas. A `max_pixels` below the default does not lower this limit."""
    width, height = size
    limit = max(max_pixels, DEFAULT_MAX_PIXELS) // _CANVAS_PIXELS_DIVISOR
    if width * height > limit:
        raise ImgquantError(
            f"the {width}x{height} canvas is over the limit of {limit:,} pixels for an animation; "
            f"raise --max-pixels to {width * height * _CANVAS_PIXELS_DIVISOR}"
        )


def check_total_pixels(size: tuple[int, int], frame_count: int, max_pixels: int) -> None:
    (width, height), max_total_pixels = size, _TOTAL_PIXELS_FACTOR * max_pixels
    if width * height * frame_count > max_total_pixels:
        raise ImgquantError(
            f"{frame_count:,} frames of {width}x{height} are over the limit of "
            f"{max_total_pixels:,} pixels; raise --max-pixels"
        )


def check_duration(seconds: Fraction) -> None:
    if seconds > MAX_DURATION_SECONDS:
        raise ImgquantError(
            f"a duration of {float(seconds):,.0f} s is over the limit of {MAX_DURATION_SECONDS:,} s (24 hours); "
            "trim the input or correct its timestamps"
        )


class _PillowLimitOverride:
    """Disables `Image.MAX_IMAGE_PIXELS` while a file is opened. `check_pixel_limit` replaces it, before decoding.

    Pillow's limit is process-wide, so it is restored as soon as the last thread exits the context.
    """

    def __init__(self) -> None:
        self.lock, self.entry_count = Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.entry_count:
                self.saved_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            self.entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.entry_count -= 1
            if not self.entry_count:
                Image.MAX_IMAGE_PIXELS = self.saved_limit


pillow_limit_disabled = _PillowLimitOverride()
