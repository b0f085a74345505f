"""The combined histogram from which a shared palette is generated."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from imgquant.errors import ImgquantError
from imgquant.formats.registry import is_notebook
from imgquant.options import Options
from imgquant.palette.histogram import Histogram, merge_histograms
from imgquant.pipeline.inputs import decode_input
from imgquant.pipeline.palette import build_input_histogram
lazy from imgquant.pipeline.notebook import iter_image_data

from .executors import WorkerPool
from .scheduler import run_on_files

# Histograms merged at a time, always in input order, so that the sum does not depend on timing.
_MERGE_GROUP_SIZE = 64


def build_shared_histogram(
    paths: Sequence[str], options: Options, workers: WorkerPool
) -> tuple[Histogram | None, dict[int, ImgquantError]]:
    """Return the merged sRGB histogram of the readable files, and the errors keyed by index into `paths`."""
    merged: list[Histogram] = []
    errors: dict[int, ImgquantError] = {}

    def make_job(index: int) -> Callable[[bytes], Histogram]:
        return partial(_build_histogram, options)

    for start in range(0, len(paths), _MERGE_GROUP_SIZE):
        outcomes = dict(run_on_files(make_job, paths[start : start + _MERGE_GROUP_SIZE], workers))
        for index, outcome in sorted(outcomes.items()):
            if isinstance(outcome, ImgquantError):
                errors[start + index] = outcome
            else:
                merged.append(outcome)
        merged = [merge_histograms(merged)] if len(merged) > 1 else merged
    return (merged[0] if merged else None), errors


def _build_histogram(options: Options, data: bytes) -> Histogram:
    if not is_notebook(data, ""):
        return _build_image_histogram(options, data)
    histograms = []
    for image_data in iter_image_data(data):
        with suppress(ImgquantError):
            histograms.append(_build_image_histogram(options, image_data))
    if not histograms:
        raise ImgquantError("the notebook has no readable PNG or GIF image")
    return merge_histograms(histograms)


def _build_image_histogram(options: Options, data: bytes) -> Histogram:
    return build_input_histogram(decode_input(data, options), options)
