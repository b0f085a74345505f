"""Assignment of output paths to inputs, and rejection of inputs whose outputs conflict."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from imgquant.errors import ImgquantError
from imgquant.formats.registry import NOTEBOOK_SUFFIX, read_output_suffix
from imgquant.options import Options
from imgquant.pipeline.report import Report, Status, build_unwritable_report

from .config import LayeredConfig
from .discovery import STDIO_PATH, InputFile
from .paths import canonicalize_path

_DEFAULT_OUTPUT_NAME = re.compile(r"(.*)-k(?:\d{1,3}|auto)(?:(\.9)?\.(?:png|gif|webp)|(\.ipynb))", re.DOTALL)


class OutputOptions(NamedTuple):
    """At most one of `output`, `out_dir` and `in_place` is set."""

    output: str | None = None
    out_dir: str | None = None
    in_place: bool = False
    force: bool = False
    skip_existing: bool = False
    preserve: bool = False
    dry_run: bool = False


class Task(NamedTuple):
    source: str
    destination: str
    overwrites_source: bool
    options: Options


def plan_tasks(
    inputs: Sequence[InputFile], output_options: OutputOptions, layered_config: LayeredConfig
) -> list[Task | Report]:
    """Return, in the order of `inputs`, a Task or a Report with the reason for skipping or failing."""
    stems = {_get_stem(input_file.path) for input_file in inputs if not input_file.unsupported_format}
    canonical_sources = [_get_canonical_path(input_file.path) for input_file in inputs]
    sources = set(canonical_sources)
    options = [layered_config.resolve_options(input_file.path) for input_file in inputs]
    if output_options.in_place and any(item.pad and item.resize_sizes for item in options):
        raise ImgquantError("pad with resize would shrink a file again on each run; use -o or --out-dir")
    suffixes = [
        ".png" if output_options.in_place else _get_output_suffix(input_file.path, file_options)
        for input_file, file_options in zip(inputs, options, strict=True)
    ]
    index_by_destination: dict[str, int] = {}

    def plan_task(index: int) -> Task | Report:
        input_file, source = inputs[index], canonical_sources[index]

        def make_report(status: Status, message: str) -> Report:
            return Report(status, input=input_file.path, message=message)

        if input_file.is_excluded:
            return make_report("skipped", "excluded")
        if input_file.unsupported_format:
            return build_unwritable_report(input_file.unsupported_format, input_file.path)
        if input_file.error_message:
            return make_report("failed", input_file.error_message)
        output_name_match = _DEFAULT_OUTPUT_NAME.fullmatch(os.path.abspath(input_file.path))
        if output_name_match and "".join(output_name_match.groups("")) in stems:
            return make_report("skipped", "the default output of another input; pass it separately to compress it")
        destination = _get_destination(input_file, output_options, options[index], suffixes[index])
        if destination == STDIO_PATH:
            return Task(input_file.path, destination, False, options[index])
        canonical_destination = _get_canonical_path(destination)
        first_index = index_by_destination.setdefault(canonical_destination, index)
        if first_index != index and canonical_sources[first_index] == source:
            return make_report("skipped", f"the same file as {inputs[first_index].path}")
        if first_index != index:
            return make_report(
                "failed", f"output {destination} collides with that of {inputs[first_index].path}; rename one input"
            )
        # If the destination is the source, its existence does not imply that it was compressed.
        if output_options.skip_existing and canonical_destination != source and os.path.exists(destination):
            return Report("skipped", input=input_file.path, output=destination, message="the output exists")
        if (
            canonical_destination != source
            and canonical_destination in sources
            and not _DEFAULT_OUTPUT_NAME.fullmatch(destination)
        ):
            return make_report(
                "failed", f"output {destination} would overwrite another input; choose another --out-dir"
            )
        if canonical_destination == source:
            return Task(
                input_file.path,
                destination,
                True,
                layered_config.resolve_options(input_file.path, overwrites_source=True),
            )
        return Task(input_file.path, destination, False, options[index])

    # Of a.jpg and a.png, the input whose suffix is unchanged has priority for the output a.png.
    order = sorted(range(len(inputs)), key=lambda index: not inputs[index].path.endswith(suffixes[index]))
    planned = {index: plan_task(index) for index in order}
    return [planned[index] for index in range(len(inputs))]


def _get_stem(path: str) -> str:
    """A notebook keeps its suffix, so that it is not taken for the source of an image, or the reverse."""
    path = os.path.abspath(path)
    return path if path.endswith(NOTEBOOK_SUFFIX) else os.path.splitext(path)[0]


def _get_canonical_path(path: str) -> str:
    return path if path == STDIO_PATH else canonicalize_path(path)


def _get_output_suffix(path: str, options: Options) -> str:
    # A pipe can be read only once.
    if os.path.isfile(path):
        with suppress(OSError, MemoryError):
            return read_output_suffix(path, options.format)
    return f".{options.format or 'png'}"


def _get_destination(input_file: InputFile, output_options: OutputOptions, options: Options, suffix: str) -> str:
    if output_options.output is not None:
        return output_options.output
    if output_options.in_place or input_file.path == STDIO_PATH:
        return input_file.path
    if output_options.out_dir is not None:
        stem, input_suffix = os.path.splitext(input_file.relative_path)
        return os.path.join(output_options.out_dir, stem + (input_suffix if input_suffix.lower() == suffix else suffix))
    stem = os.path.splitext(input_file.path)[0]
    # Android identifies a nine-patch image by the suffix .9.png.
    if input_file.path.lower().endswith(".9.png"):
        stem, suffix = stem.removesuffix(".9"), f".9{suffix}"
    return f"{stem}-k{'auto' if options.k == 'auto' else options.max_colors}{suffix}"
