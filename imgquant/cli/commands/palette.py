"""`imgquant palette`."""

import sys
from typing import Any

import click

from imgquant.cli import common
from imgquant.errors import ImgquantError
from imgquant.options import Options
from imgquant.parameters import MAX_COLORS
from imgquant.parsing import format_hex_color
lazy from imgquant.batch.atomic_write import write_atomically
lazy from imgquant.batch.discovery import expand_wildcards, find_inputs
lazy from imgquant.batch.executors import open_executor
lazy from imgquant.batch.shared_palette import build_shared_histogram
lazy from imgquant.formats.palette_files import PALETTE_SUFFIXES, encode_palette_file
lazy from imgquant.palette.generation import get_palette_fractions
lazy from imgquant.pipeline.palette import generate_palette_from_options
lazy from imgquant.reporting.plots import render_palette_plot


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=common.PATH_TYPE, metavar="INPUT...")
@click.option("-k", "--colors", "k", type=click.IntRange(1, MAX_COLORS), default=8, help="Palette size (default 8).")
@click.option("-o", "--output", type=common.PATH_TYPE, help="Also write a .gpl, .hex, .json or .png palette.")
@common.force_option
@click.option("--keep-color", "keep_colors", multiple=True, metavar="HEX", help="Fix a palette color; repeatable.")
@click.option("--plain", is_flag=True, help="Cluster by RGB distance, with equal pixel weights.")
@common.effort_option
@common.plot_option
@common.json_option
@common.max_pixels_option
@common.seed_option
def palette(
    inputs: tuple[str, ...], output: str | None, force: bool, plot: str | None, as_json: bool, **settings: Any
) -> int:
    """Print the main colors of images and directories, with their fractions of the pixels.

    \b
    Examples:
      imgquant palette photo.png -k 8
      imgquant palette sprites/ -k 32 -o game.gpl
    """
    suffix = output and common.check_suffix(output, PALETTE_SUFFIXES, "-o")
    with common.convert_to_usage_error():
        options = Options(**settings)
    input_files = find_inputs(expand_wildcards(inputs))
    paths = [input_file.path for input_file in input_files if not input_file.unsupported_format]
    common.check_not_input(output, paths, "-o")
    plot_format = common.get_plot_format(plot, paths)
    with open_executor(len(paths)) as workers:
        histogram, errors = build_shared_histogram(paths, options, workers)
    for index, error in errors.items():
        common.print_error(f"{paths[index]}: {error}")
    if histogram is None:
        if errors:
            return 1
        raise ImgquantError("no images found")
    colors, fractions = get_palette_fractions(
        histogram, generate_palette_from_options(histogram, options), options.plain
    )

    if output and suffix:
        write_atomically(output, encode_palette_file(colors, fractions, suffix), replace=force)
    if plot:
        write_atomically(plot, render_palette_plot(histogram, colors, plot_format), replace=force)
    if as_json:
        sys.stdout.write(encode_palette_file(colors, fractions, ".json").decode())
    else:
        for color, fraction in zip(colors, fractions, strict=True):
            red, green, blue, _ = color.to_bytes(4, "little")
            swatch = click.style("      ", bg=(red, green, blue)) + " " if sys.stdout.isatty() else ""
            click.echo(f"{swatch}{format_hex_color(color):<9} {fraction:6.1%}")
    return int(bool(errors))
