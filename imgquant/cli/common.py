"""Options, parameter types and validation shared by the commands."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_args

import click

from imgquant.errors import ImgquantError, format_error, require_extra
from imgquant.parameters import DEFAULT_MAX_PIXELS, Effort, KMeansInit, KMeansMethod
from imgquant.parsing import parse_byte_size
from imgquant.reporting.text import escape_control_characters
lazy from imgquant.analysis.cluster_input import ClusterInput, read_cluster_input
lazy from imgquant.batch.discovery import STDIO_PATH, read_input
lazy from imgquant.batch.paths import canonicalize_path

# Existence is checked when a file is processed, so that one missing file does not stop a batch.
PATH_TYPE = click.Path(readable=False, allow_dash=True)
REPORT_STYLES = ("json", "csv", "markdown")  # mutually exclusive flags, whose parameters are named as_STYLE


def combine_options[Command](*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


def make_choice_option[Command: Callable[..., Any]](
    name: str, values: object, default: str | None, description: str
) -> Callable[[Command], Command]:
    return click.option(name, type=click.Choice(get_args(values)), default=default, show_default=True, help=description)


force_option = click.option("-f", "--force", is_flag=True, help="Replace existing output files.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed_option = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed (default 0).")
plot_option = click.option("--plot", type=PATH_TYPE, metavar="FILE", help="Write a plot to a .png, .svg or .pdf file.")
effort_option = make_choice_option("--effort", Effort, "normal", "Trade-off between encoding time and file size.")
max_pixels_option = click.option(
    "--max-pixels", type=click.IntRange(1), default=DEFAULT_MAX_PIXELS, metavar="N",
    help="Reject larger images (default 250 million).",
)  # fmt: skip
clustering_options = combine_options(
    seed_option,
    make_choice_option(
        "--init", KMeansInit, "split", "Initial centers: divisive, k-means++, data points, or the bounding box."
    ),
    make_choice_option(
        "--method",
        KMeansMethod,
        "kmeans",
        "Lloyd's algorithm, simulated annealing, online learning, or a self-organizing map.",
    ),
    click.option("--restarts", type=click.IntRange(1), default=1, metavar="N", help="Keep the best of N runs."),
    click.option(
        "--max-iter", type=click.IntRange(1), default=300, metavar="N", help="Maximum iterations (default 300)."
    ),
)
editing_options = combine_options(
    click.option("--start", metavar="TIME", help="Drop everything before this time, in seconds or M:SS.s."),
    click.option("--end", metavar="TIME", help="Drop everything after this time."),
    click.option("--crop", metavar="WxH+X+Y", help="Keep this rectangle of the image as displayed."),
    click.option("--speed", type=float, metavar="FACTOR", help="Divide every frame duration by this factor."),
    click.option("--pad", metavar="WxH", help="Fit inside this size, and center on a canvas of exactly this size."),
    click.option("--background", metavar="HEX", help="Flatten all transparency onto this color."),
    click.option("--hold", type=float, metavar="SECONDS", help="Extend the last frame."),
    click.option("--loop", type=int, metavar="N", help="Number of plays; 0 is endless."),
)
table_options = combine_options(
    click.option("--columns", metavar="A,B", help="Table columns to use (default: all numeric ones)."),
    click.option("--scale/--no-scale", default=True, help="Standardize table columns (default: yes)."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Decimal separator, if it is ambiguous."),
    click.option("--header/--no-header", default=None, help="Whether a first row of numbers names the columns."),
    max_pixels_option,
)


class ByteSize(click.ParamType[int]):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_byte_size(value)
        except ImgquantError as error:
            self.fail(str(error))


class Percentage(click.ParamType[float]):
    name = "percent"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            if 0 <= (percent := float(str(value).strip().removesuffix("%"))) <= 100:
                return percent
        self.fail(f"{value!r} is not a percentage from 0 to 100; write it like 10 or 2.5%")


class DitherMode(click.ParamType[float | str]):
    name = "dither"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        if value == "ordered":
            return "ordered"
        with suppress(ValueError):
            if 0 <= float(value) <= 1:
                return float(value)
        self.fail(f"{value!r} is neither a number from 0 to 1 nor ordered")


class CountOrAuto(click.ParamType[int | str]):
    name = "count"

    def __init__(self, max_count: float = math.inf) -> None:
        self.max_count = max_count

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if value == "auto":
            return "auto"
        with suppress(ValueError):
            if 1 <= int(value) <= self.max_count:
                return int(value)
        upper_bound = "up" if self.max_count == math.inf else f"to {self.max_count}"
        self.fail(f"{value!r} is neither a number from 1 {upper_bound} nor auto")


def print_error(message: str) -> None:
    print(f"imgquant: {escape_control_characters(message)}", file=sys.stderr)


@contextmanager
def prefix_errors(path: str) -> Iterator[None]:
    """Re-raise ImgquantError and OSError as ImgquantError with `path` as a prefix."""
    try:
        yield
    except (ImgquantError, OSError) as error:
        raise ImgquantError(f"{path}: {format_error(error)}") from error


@contextmanager
def convert_to_usage_error() -> Iterator[None]:
    """Re-raise ImgquantError as click.UsageError, which exits with status 2."""
    try:
        yield
    except ImgquantError as error:
        raise click.UsageError(str(error)) from error


def check_mutually_exclusive(values_by_flag: dict[str, object]) -> None:
    names = [name for name, value in values_by_flag.items() if value]
    if len(names) > 1:
        raise ImgquantError(f"{' and '.join(names)} cannot be used together; choose one")


def check_suffix(path: str, allowed_suffixes: tuple[str, ...], option: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in allowed_suffixes:
        raise click.UsageError(f"{option} must end in one of {', '.join(allowed_suffixes)}")
    return suffix


def check_not_input(output: str | None, inputs: list[str], option: str) -> None:
    """Reject a report, plot or palette path `output` that is one of `inputs`, even with --force."""
    if output and canonicalize_path(output) in map(canonicalize_path, inputs):
        raise click.UsageError(f"{option} {output} is also an input or an image output; choose another path")


def normalize_stdout_path(output: str | None) -> str | None:
    """Return `-` if `output` is an alias of stdout, such as /dev/stdout, so that reports go to stderr."""
    if output == STDIO_PATH and sys.__stdout__ is None:
        raise ImgquantError("standard output is closed; use -o FILE")
    if output and output != os.devnull:
        with suppress(OSError):
            if os.path.samestat(os.stat(output), os.fstat(sys.stdout.fileno())):
                return STDIO_PATH
    return output


def get_plot_format(path: str | None, inputs: list[str]) -> str:
    """Validate the --plot `path` before clustering starts, and return its format, or "" if `path` is None."""
    if path is None:
        return ""
    check_not_input(path, inputs, "--plot")
    suffix = check_suffix(path, (".png", ".svg", ".pdf"), "--plot")
    require_extra("data", "matplotlib", "--plot")
    return suffix[1:]


def load_cluster_input(path: str, settings: dict[str, Any]) -> ClusterInput:
    """Read the image or table at `path`, removing the values of `table_options` from `settings`."""
    table_arguments = {name: settings.pop(name) for name in ("columns", "scale", "decimal", "header", "max_pixels")}
    with prefix_errors(path):
        cluster_input = read_cluster_input(read_input(path), **table_arguments)
    for note in cluster_input.notes:
        print_error(f"{path}: {note}")
    return cluster_input
