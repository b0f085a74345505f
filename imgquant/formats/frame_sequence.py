"""Assembly of still images, in files or in a spool, into an animation."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

from imgquant.errors import ImgquantError, format_error
from imgquant.image.animation import Animation, Frame, Rect
from imgquant.image.metadata import Chunk, Metadata
from imgquant.image.rect import get_full_rect
from imgquant.image.rgba import RgbaImage
from imgquant.preprocess.color_conversion import get_srgb_converter
from imgquant.runtime.parallel import parallel_imap
from imgquant.runtime.progress import report_progress

from .decoding import read_pixel_count
from .frame_spool import ImageSpool
from .limits import check_canvas_size, check_duration, check_total_pixels
from .reading import InputImage, read_image

type _ImageIterator = Callable[[], Iterator[tuple[RgbaImage, Rect]]]


@contextmanager
def prefix_frame_errors(label: str) -> Iterator[None]:
    """Re-raise ImgquantError and OSError as ImgquantError with `label`, a path or a frame number, as a prefix."""
    try:
        yield
    except (ImgquantError, OSError) as error:
        raise ImgquantError(f"{label}: {format_error(error)}") from error


def decode_frame(data: bytes, max_pixels: int, *, lossless: bool) -> RgbaImage:
    """Decode a still image to upright pixels, with no metadata but its color space."""
    source = read_image(data, max_pixels)
    if source.animation:
        raise ImgquantError("a frame must be a still image; use compress for an animation or a video")
    pixels, metadata, discarded = source.image
    if lossless and (discarded.depth_reduction_sse or discarded.unsupported_samples):
        sample_kind = discarded.unsupported_samples or "16-bit samples"
        raise ImgquantError(f"an animation cannot store {sample_kind} losslessly; remove --lossless")
    color_chunks = tuple(Chunk(chunk.type, bytes(chunk.data)) for chunk in metadata.color_chunks)
    return RgbaImage(pixels, Metadata(metadata.icc_profile, color_chunks), discarded)


def check_frame_size(image: RgbaImage, expected: RgbaImage) -> None:
    if image.pixels.shape != expected.pixels.shape:
        sizes = *image.pixels.shape[::-1], *expected.pixels.shape[::-1]
        raise ImgquantError("its size is {}x{}, but the first frame is {}x{}; use frames of one size".format(*sizes))


def check_sequence_limits(image: RgbaImage, frame_count: int, max_pixels: int) -> None:
    check_canvas_size(image.pixels.shape[::-1], max_pixels)
    check_total_pixels(image.pixels.shape[::-1], frame_count, max_pixels)


def read_frame_files(
    paths: Sequence[str], durations: Sequence[Fraction], max_pixels: int, *, lossless: bool
) -> InputImage:
    """Return an animation that decodes `paths` again on each pass. Errors name the file."""

    def read_frame(path: str, expected: RgbaImage | None) -> RgbaImage:
        with prefix_frame_errors(path):
            image = decode_frame(_read_regular_file(path), max_pixels, lossless=lossless)
            check_frame_size(image, expected or image)
        return image

    first = read_frame(paths[0], None)
    check_sequence_limits(first, len(paths), max_pixels)
    for path in paths[1:]:
        with prefix_frame_errors(path):
            pixel_count = read_pixel_count(_read_regular_file(path))
        if pixel_count != first.pixels.size:
            read_frame(path, first)  # Raises the specific error, before any encoding.

    def iter_images() -> Iterator[tuple[RgbaImage, Rect]]:
        full_rect = get_full_rect(first.pixels.shape[::-1])
        return parallel_imap(lambda path: (read_frame(path, first), full_rect), paths, first.pixels.size)

    return _build_input(first, iter_images, durations)


def read_spool(spool: ImageSpool, durations: Sequence[Fraction]) -> InputImage:
    return _build_input(next(spool.iter_images())[0], spool.iter_images, durations)


def _read_regular_file(path: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):
        raise ImgquantError("a frame must be a regular file, since it is read several times")
    return Path(path).read_bytes()


def _build_input(first: RgbaImage, iter_images: _ImageIterator, durations: Sequence[Fraction]) -> InputImage:
    """The animation keeps a color space that all the frames share. Otherwise each frame is converted to sRGB."""
    check_duration(duration := sum(durations, Fraction(0)))
    get_converter = lru_cache(4)(get_srgb_converter)
    keeps_color_space = get_converter(first.metadata) is not None and all(
        image.metadata == first.metadata for image, _ in iter_images()
    )

    def iter_frames() -> Iterator[Frame]:
        for (image, dirty_rect), seconds in zip(report_progress(iter_images(), len(durations)), durations, strict=True):
            convert = None if keeps_color_space else get_converter(image.metadata)
            yield Frame(convert(image.pixels) if convert else image.pixels, seconds, dirty_rect)

    metadata = first.metadata if keeps_color_space else Metadata()
    animation = Animation(first.pixels.shape[::-1], len(durations), 0, iter_frames, duration)
    return InputImage(b"", "frames", metadata, RgbaImage(next(iter_frames()).pixels, metadata), animation)
