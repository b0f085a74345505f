"""`imgquant animate`."""

import os
import sys
from contextlib import suppress
from dataclasses import fields
from typing import Any
lazy import hashlib

import click
from click.core import ParameterSource

from imgquant.batch.discovery import STDIO_PATH
from imgquant.batch.frame_paths import list_frame_paths, sort_naturally
from imgquant.batch.paths import canonicalize_path
from imgquant.cli import common
from imgquant.cli.arguments import get_option_overrides
from imgquant.cli.reporter import Reporter
from imgquant.errors import ImgquantError
from imgquant.options import Options
from imgquant.parameters import DEFAULT_FPS, DEFAULT_MAX_PIXELS, check_number
from imgquant.parsing import convert_to_fraction
from imgquant.runtime.progress import set_progress_callback
lazy from imgquant.batch.atomic_write import check_destination, check_replaceable, write_atomically
lazy from imgquant.formats.decoding import decode_file
lazy from imgquant.formats.frame_sequence import read_frame_files
lazy from imgquant.pipeline.compress import compress_frames
lazy from imgquant.reporting.batch_page import render_batch_page
lazy from imgquant.reporting.preview_budget import MAX_PREVIEW_PIXELS
lazy from imgquant.reporting.previews import make_preview
lazy from imgquant.runtime.parallel import limit_threads

from .compress import annotate_dry_run, compress

# The parameters of `compress` that `animate` shares. Frames keep no metadata and no RGB data under alpha 0.
_SHARED_PARAMETERS = {
    *(field.name for field in fields(Options)),
    *("force", "dry_run", "html", "quiet", "jobs"),
    *(f"as_{style}" for style in common.REPORT_STYLES),
} - {"fps", "min_savings", "hidden_color", "metadata"}


@click.command()
@click.argument("frames", nargs=-1, required=True, type=common.PATH_TYPE, metavar="FRAME...")
@click.option("-o", "--output", required=True, type=common.PATH_TYPE, help="A .gif, .png or .webp file; - is stdout.")
@click.option("--fps", "frame_rate", type=click.FloatRange(0.001, 1000), default=DEFAULT_FPS, metavar="N",
              help=f"Frames per second (default {DEFAULT_FPS}).")  # fmt: skip
@click.pass_context
def animate(context: click.Context, /, frames: tuple[str, ...], output: str, frame_rate: float, **values: Any) -> None:
    """Make a GIF, APNG or WebP from still images, or from a directory of them in natural order.

    \b
    Examples:
      imgquant animate frames/ -o demo.gif --fps 15
      imgquant animate before.png after.png -o change.webp --fps 1
      imgquant animate frames/ -o sticker.png --pad 320x320 --max-size 500kB
    """
    flags = {
        name: value for name, value in values.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    with common.convert_to_usage_error():
        check_number("fps", frame_rate, 0.001, 1000)  # FloatRange accepts NaN.
        common.check_mutually_exclusive({f"--{style}": values[f"as_{style}"] for style in common.REPORT_STYLES})
        options = Options(**get_option_overrides(flags | {"output": output}))
    if not output or os.path.isdir(output) or output.endswith(os.sep):
        raise click.UsageError("-o takes the path of a .gif, .png or .webp file")
    if STDIO_PATH in frames:
        raise click.UsageError("animate reads each frame several times; pass file paths instead of -")
    output, dry_run, page_path = common.normalize_stdout_path(output) or output, values["dry_run"], values["html"]
    if output == STDIO_PATH and sys.stdout.isatty() and not dry_run:
        raise click.UsageError("refusing to write an image to the terminal; redirect it or use -o FILE")
    paths = _exclude_previous_output(list_frame_paths(frames), output)
    common.check_not_input(page_path, [*paths, output], "--html")
    if page_path:
        command = paths, output, frame_rate, sorted(item for item in flags.items() if item[0] != "force")
        command_digest = hashlib.sha256(ascii(command).encode()).hexdigest()
        replace_page = check_replaceable(page_path, command_digest.encode(), replace=values["force"])

    style = next((style for style in common.REPORT_STYLES if values[f"as_{style}"]), None if values["quiet"] else "one")
    stream = sys.stderr if output == STDIO_PATH else sys.stdout
    with (
        Reporter(style, stream, 1, show_progress=not values["quiet"], dry_run=dry_run) as reporter,
        limit_threads(values["jobs"]),
        set_progress_callback(reporter.progress_callback),
    ):
        durations = [1 / convert_to_fraction(frame_rate)] * len(paths)
        source = read_frame_files(paths, durations, options.max_pixels, lossless=options.lossless)
        data, report = compress_frames(source, options)
        _write_output(output, data, force=values["force"], dry_run=dry_run)
        report = report._replace(
            input=frames[0] if len(frames) == 1 else f"{frames[0]} ... {frames[-1]}",
            output=output,
            input_bytes=sum(map(os.path.getsize, paths)),
            message="; ".join(filter(None, [report.message, _get_order_note(paths)])) or None,
        )
        if page_path:
            preview = make_preview(source, data, options, MAX_PREVIEW_PIXELS, report.content_size)
            page = render_batch_page([(report, preview)], command_digest, dry_run=dry_run)
            write_atomically(page_path, page, replace=replace_page)
        reporter.add_report(annotate_dry_run(report) if dry_run and style != "markdown" else report)


animate.params += [parameter for parameter in compress.params if parameter.name in _SHARED_PARAMETERS]


def _exclude_previous_output(paths: list[str], output: str) -> list[str]:
    """An animation at `output` is a previous result in the frames' directory. A still there is a frame."""
    canonical_output = canonicalize_path(output)
    frame_paths = [path for path in paths if canonicalize_path(path) != canonical_output]
    if len(frame_paths) < len(paths) and not (frame_paths and _is_animation(output)):
        raise click.UsageError(f"-o {output} is also a frame; choose another name")
    return frame_paths


def _is_animation(path: str) -> bool:
    with suppress(ImgquantError, OSError), open(path, "rb") as file:
        animation = decode_file(file.read(), DEFAULT_MAX_PIXELS).animation
        return animation is not None and animation.frame_count > 1
    return False


def _get_order_note(paths: list[str]) -> str | None:
    """A shell expands a wildcard in alphabetical order, which cannot be told from an intended order."""
    if paths == sorted(paths) != sort_naturally(paths):
        return "the frames were used in the order given, which is not numerical; pass their directory to sort them"
    return None


def _write_output(output: str, data: bytes, *, force: bool, dry_run: bool) -> None:
    if output == STDIO_PATH:
        if not dry_run:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    elif dry_run:
        check_destination(output, data, replace=force)
    else:
        write_atomically(output, data, replace=force)
