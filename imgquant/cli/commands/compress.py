"""`imgquant compress`."""

import sys
from dataclasses import replace
from typing import Any
lazy import hashlib

import click
from click.core import ParameterSource

from imgquant import __version__
from imgquant.batch.config import LayeredConfig
from imgquant.batch.discovery import STDIO_PATH, find_inputs
from imgquant.batch.planner import Task, plan_tasks
from imgquant.cli import common
from imgquant.cli.arguments import CompressArguments, parse_compress_arguments
from imgquant.cli.common import PATH_TYPE
from imgquant.cli.reporter import Reporter
from imgquant.parameters import MAX_COLORS, MAX_LOSS, Format, HiddenColorPolicy, MetadataPolicy
from imgquant.parsing import format_hex_color
from imgquant.pipeline.report import Report
lazy from imgquant.batch.atomic_write import check_replaceable, write_atomically
lazy from imgquant.batch.check import apply_check_threshold, skip_unwritable_format
lazy from imgquant.batch.executors import WorkerPool, open_executor
lazy from imgquant.batch.runner import BatchConfig, TaskResult, compress_files
lazy from imgquant.batch.shared_palette import build_shared_histogram
lazy from imgquant.pipeline.palette import generate_palette_from_options
lazy from imgquant.reporting.batch_page import render_batch_page
lazy from imgquant.reporting.preview_budget import compute_preview_pixel_limit


@click.command()
@click.argument("inputs", nargs=-1, type=PATH_TYPE, metavar="INPUT...")
@click.option("-k", "--colors", "k", type=common.CountOrAuto(MAX_COLORS), metavar="1..256|auto",
              help="Maximum palette size (default 256).")  # fmt: skip
@click.option(
    "-o", "--output", type=PATH_TYPE, help="Output path; - is stdout. Default: NAME-kK.png next to the input."
)
@click.option("--out-dir", type=PATH_TYPE, metavar="DIR", help="Write under DIR: same names and directory structure.")
@click.option("--in-place", is_flag=True, help="Replace each input, if the result saves --min-savings.")
@click.option("--check", is_flag=True, help="List the files that --in-place would change; exit 1 if any.")
@click.option("--min-savings", type=common.Percentage(),
              help="Threshold of --in-place and --check (default 10; 3 with --lossless).")  # fmt: skip
@common.force_option
@click.option("-q", "--quality", type=click.FloatRange(0, 100), metavar="Q", help="Smallest file that scores Q.")
@click.option("--max-size", type=common.ByteSize(), help="Upper limit on the size, such as 100kB.")
@click.option("--min-quality", type=click.FloatRange(0, 100), metavar="Q", help="Write nothing that scores below Q.")
@click.option("--lossless", is_flag=True, help="Recompress without changing any sample.")
@click.option("--resize", multiple=True, metavar="W|WxH|xH|auto",
              help="Scale down to fit; auto lets --max-size choose. Repeat it to combine both.")  # fmt: skip
@click.option("--fps", type=click.FloatRange(0, min_open=True), metavar="N", help="Maximum frame rate.")
@common.editing_options
@common.effort_option
@click.option("--loss", type=click.FloatRange(0, MAX_LOSS), metavar="X",
              help="Rate-distortion trade-off: 0 is off, 1 the default, higher gives smaller files.")  # fmt: skip
@click.option("--dither", type=common.DitherMode(), default=1.0, metavar="0..1|ordered",
              help="Strength of error diffusion (default 1), or a Bayer pattern.")  # fmt: skip
@click.option("--plain", is_flag=True, help="Standard k-means: RGB distance, nearest color, no dithering.")
@click.option("--palette", type=PATH_TYPE, metavar="FILE|HEX,HEX", help="Use exactly these colors.")
@click.option("--shared-palette", is_flag=True, help="Fit one palette to all inputs.")
@click.option("--keep-color", "keep_colors", multiple=True, metavar="HEX", help="Fix a palette color; repeatable.")
@common.make_choice_option(
    "--format", Format, None, "Output format (default: from -o, else png; an animation keeps its format)."
)
@click.option("--matte", metavar="HEX", help="Blend semi-transparent pixels with this color, as GIF requires.")
@common.make_choice_option(
    "--hidden-color", HiddenColorPolicy, None, "RGB data of transparent pixels (default: drop; keep with --in-place)."
)
@common.make_choice_option(
    "--metadata", MetadataPolicy, None, "safe drops EXIF and XMP (default; all with --in-place)."
)
@click.option("--preserve", is_flag=True, help="Copy each input's timestamps to its output.")
@click.option("--skip-existing", is_flag=True, help="Skip inputs whose output exists.")
@click.option(
    "--files-from", type=PATH_TYPE, metavar="FILE", help="Input paths, separated by newlines or NULs; - is stdin."
)
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Exclude paths by .gitignore pattern; repeatable.")
@click.option("--config", type=click.Path(readable=False), metavar="FILE", help="Read settings from this TOML file.")
@click.option("--no-config", is_flag=True, help="Ignore imgquant.toml and pyproject.toml.")
@click.option("--dry-run", is_flag=True, help="Compress without writing images.")
@click.option("--score", is_flag=True, help="Also measure SSIMULACRA2.")
@common.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print a summary for a pull request or a CI job.")
@click.option("--html", type=PATH_TYPE, metavar="FILE", help="Also write an HTML comparison report.")
@click.option("--quiet", is_flag=True, help="Print only errors.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Threads (default: one per core).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@common.max_pixels_option
@common.clustering_options
@click.version_option(__version__, prog_name="imgquant")
@click.pass_context
def compress(context: click.Context, /, inputs: tuple[str, ...], **values: Any) -> int:
    """Compress images, animations and directories to palette images, and report the bits and bytes saved.

    \b
    Examples:
      imgquant compress photo.png -k 16             writes photo-k16.png
      imgquant compress photo.png -q 80 -o web.png  smallest file that scores 80
      imgquant compress photo.png --max-size 100kB
      imgquant compress demo.mp4 -o demo.gif --resize 800 --fps 12 --max-size 5MB
      imgquant compress images/ --out-dir small/ --html report.html
      imgquant compress analysis.ipynb --in-place
      imgquant compress . --check --exclude raw/
      imgquant compress - < photo.png > small.png
    """
    # Only explicitly passed flags override the settings file.
    flags = {
        name: value for name, value in values.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    with common.convert_to_usage_error():
        arguments = parse_compress_arguments(inputs, flags, context.command)
    output_options = arguments.output_options._replace(
        output=common.normalize_stdout_path(arguments.output_options.output)
    )
    may_replace_page = output_options.force or (output_options.in_place and not arguments.check)
    if arguments.check:
        output_options = output_options._replace(in_place=True, dry_run=True)
    arguments = arguments._replace(output_options=output_options)
    input_files = list(find_inputs(arguments.input_paths, output_options.out_dir, arguments.exclusions))
    with common.convert_to_usage_error():
        planned = plan_tasks(input_files, output_options, arguments.layered_config)
    if output_options.output == STDIO_PATH and sys.stdout.isatty() and not output_options.dry_run:
        raise click.UsageError("refusing to write an image to the terminal; redirect it or use -o FILE")
    if not arguments.html:
        return _run_batch(planned, arguments, None)

    image_paths = [path for task in _filter_tasks(planned) for path in (task.source, task.destination)]
    common.check_not_input(arguments.html, [*arguments.input_paths, *image_paths], "--html")
    # The page stores a digest of the command, so that repeating the command may replace it without --force.
    command = (
        arguments.input_paths,
        output_options._replace(force=False),
        sorted(arguments.layered_config.flags.items()),
    )
    command_digest = hashlib.sha256(ascii(command).encode()).hexdigest()
    replace_page = check_replaceable(arguments.html, command_digest.encode(), replace=may_replace_page)
    page_results: list[TaskResult] = []
    exit_status = _run_batch(planned, arguments, page_results)
    entries = [(task_result.report, task_result.preview) for task_result in page_results]
    write_atomically(
        arguments.html, render_batch_page(entries, command_digest, dry_run=output_options.dry_run), replace=replace_page
    )
    return exit_status


def _run_batch(
    planned: list[Task | Report], arguments: CompressArguments, page_results: list[TaskResult] | None
) -> int:
    """Compress and print the reports, append results to `page_results` unless None, and return the exit status."""
    output_options = arguments.output_options
    text_style = "check" if arguments.check else "one" if len(planned) == 1 else "table"
    requested_styles = (style for style in common.REPORT_STYLES if getattr(arguments, f"as_{style}"))
    style = next(requested_styles, None if arguments.quiet else text_style)
    stream = sys.stderr if output_options.output == STDIO_PATH else sys.stdout
    with (
        open_executor(len(_filter_tasks(planned)), arguments.jobs, arguments.scheduler) as workers,
        Reporter(
            style, stream, len(planned), show_progress=not arguments.quiet, dry_run=output_options.dry_run
        ) as reporter,
    ):
        planned = _apply_shared_palette(planned, arguments.layered_config, workers)
        if arguments.check:
            planned = [skip_unwritable_format(item) for item in planned]
        task_count = len(_filter_tasks(planned))
        threads_per_task = arguments.jobs and max(1, arguments.jobs // max(1, task_count))
        batch = BatchConfig(
            output_options,
            threads_per_task,
            0 if page_results is None else compute_preview_pixel_limit(task.source for task in _filter_tasks(planned)),
            None if arguments.scheduler else reporter.progress_callback,
        )
        for task_result in compress_files(planned, batch, workers, sys.stdout.buffer):
            report = (
                apply_check_threshold(task_result.report, modified=task_result.modified)
                if arguments.check
                else task_result.report
            )
            # The Markdown summary announces a dry run once, in its heading.
            reporter.add_report(annotate_dry_run(report) if output_options.dry_run and style != "markdown" else report)
            if page_results is not None:
                page_results.append(task_result._replace(report=report))
    status_counts = reporter.totals.status_counts
    return int("failed" in status_counts or (arguments.check and "compressed" in status_counts))


def _filter_tasks(planned: list[Task | Report]) -> list[Task]:
    return [item for item in planned if isinstance(item, Task)]


def _apply_shared_palette(
    planned: list[Task | Report], layered_config: LayeredConfig, workers: WorkerPool
) -> list[Task | Report]:
    source_paths = [task.source for task in _filter_tasks(planned) if layered_config.uses_shared_palette(task.source)]
    if not source_paths:
        return planned
    if STDIO_PATH in source_paths:
        raise click.UsageError("--shared-palette reads each input twice; pass file paths instead of -")
    options = layered_config.resolve_options()
    # Unreadable files are reported later, when their tasks run.
    histogram, _ = build_shared_histogram(source_paths, options, workers)
    if histogram is None:
        return planned
    palette = list(map(format_hex_color, generate_palette_from_options(histogram, options)))
    return [
        item._replace(options=replace(item.options, k=None, keep_colors=(), palette=palette))
        if isinstance(item, Task) and layered_config.uses_shared_palette(item.source)
        else item
        for item in planned
    ]


def annotate_dry_run(report: Report) -> Report:
    if report.output is None:
        return report
    return report._replace(message="; ".join(filter(None, [report.message, "dry run, not written"])))
