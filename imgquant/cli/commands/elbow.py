"""`imgquant elbow`."""

from typing import Any

import click

from imgquant.cli import common
from imgquant.reporting.text import format_json_line
lazy from imgquant.batch.atomic_write import write_atomically
lazy from imgquant.reporting.plots import render_elbow_plot

_BAR_WIDTH = 40


@click.command()
@click.argument("source", type=common.PATH_TYPE, metavar="INPUT")
@click.option("--max-k", type=click.IntRange(1, 256), help="Maximum K (default 32 for an image, 15 for a table).")
@common.plot_option
@common.force_option
@common.json_option
@common.table_options
@common.seed_option
def elbow(
    source: str, max_k: int | None, plot: str | None, force: bool, as_json: bool, seed: int, **settings: Any
) -> None:
    """Show distortion against K for an image or a table, and mark the elbow.

    \b
    Examples:
      imgquant elbow photo.png
      imgquant elbow cars.csv --columns hp,mpg --plot elbow.png
    """
    plot_format = common.get_plot_format(plot, [source])
    result = common.load_cluster_input(source, settings).find_elbow(max_k, seed)
    if plot:
        write_atomically(plot, render_elbow_plot(result, plot_format), replace=force)
    curve = list(enumerate(result.distortions, 1))
    if as_json:
        points = [{"k": k, "distortion": distortion} for k, distortion in curve]
        print(format_json_line({"k": result.k, "clear": result.clear, "message": result.verdict, "curve": points}))
        return
    print("  K    distortion")
    for k, distortion in curve:
        bar = "#" * round(_BAR_WIDTH * distortion / (result.distortions[0] or 1))
        is_marked = k == result.k and not result.exceeds_max_k
        annotation = "" if not is_marked else " <- elbow" if result.clear else " <- sharpest bend"
        print(f"{k:3} {distortion:13.6g}  {bar}{annotation}".rstrip())
    print(result.verdict)
