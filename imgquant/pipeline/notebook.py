"""Compression of the images in a Jupyter notebook, each as if it were a file that is overwritten."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import NamedTuple

from imgquant.errors import ImgquantError, TargetUnreachableError, format_error
from imgquant.formats.decoding import read_pixel_count
from imgquant.formats.notebook import EmbeddedImage, decode_image, find_images, replace_images
from imgquant.options import LOSSY_OPTION_NAMES, Options
from imgquant.parameters import ClusteringOptions
from imgquant.runtime.parallel import parallel_imap
from imgquant.runtime.progress import set_progress_callback

from .compress import Compressed, compress_bytes
from .report import Report
from .verification import VerificationError

# The other options would change an image's format, dimensions or content, on which the notebook depends.
_APPLICABLE_OPTION_NAMES = frozenset({
    *LOSSY_OPTION_NAMES, *(field.name for field in fields(ClusteringOptions)),
    "effort", "dither", "plain", "keep_colors", "max_size", "score", "matte", "metadata", "max_pixels", "lossless",
    "hidden_color", "min_quality", "fps", "min_savings",
})  # fmt: skip
# Removed from each image's message: low savings, which the count of compressed images conveys, and the advice to
# write a copy, since a copy of a notebook follows the same rules.
_OMITTED_MESSAGE_PARTS = re.compile(r"^the result \(.*?(?:; |$)|(?:;|,? or) write a copy[^;]*")


class CompressedNotebook(NamedTuple):
    result: Compressed
    worst_image: tuple[bytes, bytes] | None  # the input and output of the changed image with the largest error


class _ImageResult(NamedTuple):
    location: EmbeddedImage
    input_data: bytes
    output_data: bytes
    report: Report


def compress_notebook(notebook: bytes, options: Options) -> CompressedNotebook:
    """Raise if `notebook` is invalid, or if an image misses a target or fails verification."""
    start_time = time.perf_counter()
    ignored_options = {
        field.name: field.default
        for field in fields(options)
        if field.name not in _APPLICABLE_OPTION_NAMES and getattr(options, field.name) != field.default
    }
    results = _compress_images(notebook, replace(options, **ignored_options))  # type: ignore[arg-type]
    changed = [result for result in results if result.output_data != result.input_data]
    output = replace_images(notebook, ((result.location, result.output_data) for result in changed))

    notes = [f"{len(changed):,} of {len(results):,} images compressed" if results else "no PNG or GIF images"]
    if ignored_options:
        flags = (f"--{name.replace('_', '-')}" for name in ignored_options)
        notes.append(f"ignored for a notebook: {', '.join(flags)}")
    if options.max_size is not None:
        notes.append("--max-size applies to each image")
    reports = [result.report for result in results]
    report = Report(
        "compressed" if changed else "kept",
        input_bytes=len(notebook),
        output_bytes=len(output),
        mse=max((report.mse or 0.0 for report in reports), default=0.0),
        psnr=min((report.psnr for report in reports if report.psnr is not None), default=None),
        score=min((report.score for report in reports if report.score is not None), default=None),
        seconds=time.perf_counter() - start_time,
        message="; ".join([*notes, *_group_messages(results)]),
    )
    worst = max(changed, key=lambda result: result.report.mse or 0, default=None)
    return CompressedNotebook(Compressed(output, report), worst and (worst.input_data, worst.output_data))


def iter_image_data(notebook: bytes) -> Iterator[bytes]:
    """Yield the file content of every image whose base64 is valid."""
    for location in find_images(notebook):
        with suppress(ImgquantError):
            yield decode_image(notebook, location)


def _compress_images(notebook: bytes, options: Options) -> list[_ImageResult]:
    results: list[_ImageResult] = []
    locations_by_data: dict[bytes, list[EmbeddedImage]] = defaultdict(list)
    for location in find_images(notebook):
        try:
            locations_by_data[decode_image(notebook, location)].append(location)
        except ImgquantError as error:
            results.append(_ImageResult(location, b"", b"", _build_error_report(error)))

    def compress_image(data: bytes) -> Compressed:
        try:
            with set_progress_callback(None):  # One bar cannot show the frames of concurrent animations.
                return compress_bytes(data, options, in_place=True)
        except (TargetUnreachableError, VerificationError) as error:
            raise ImgquantError(f"cell {locations_by_data[data][0].cell_number}: {error}") from error
        except ImgquantError as error:
            return Compressed(data, _build_error_report(error))

    max_pixel_count = max([1, *map(read_pixel_count, locations_by_data)])
    outputs = parallel_imap(compress_image, locations_by_data, max_pixel_count)
    for (data, locations), output in zip(locations_by_data.items(), outputs, strict=True):
        results += [_ImageResult(location, data, *output) for location in locations]
    return sorted(results, key=lambda result: result.location.start)


def _build_error_report(error: ImgquantError) -> Report:
    return Report("failed", message=f"image left unchanged: {format_error(error)}")


def _group_messages(results: Sequence[_ImageResult]) -> Iterator[str]:
    """Yield each distinct message once, after the numbers of its cells."""
    cells_by_message: dict[str, set[int]] = defaultdict(set)
    for result in results:
        if message := _OMITTED_MESSAGE_PARTS.sub("", result.report.message or ""):
            cells_by_message[message].add(result.location.cell_number)
    for message, cell_numbers in cells_by_message.items():
        yield f"cell{'s' * (len(cell_numbers) > 1)} {', '.join(map(str, sorted(cell_numbers)))}: {message}"
