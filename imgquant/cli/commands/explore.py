"""`imgquant explore`."""

import os
from typing import Any

import click

from imgquant.cli import common
lazy from imgquant.batch.atomic_write import write_atomically
lazy from imgquant.reporting.explore_page import render_explore_page


@click.command()
@click.argument("source", type=common.PATH_TYPE, metavar="INPUT")
@click.option("-o", "--output", type=common.PATH_TYPE, required=True, help="Path of the HTML page.")
@click.option("--max-k", type=click.IntRange(1, 256), help="Maximum K (default 32 for an image, 15 for a table).")
@common.force_option
@common.table_options
@common.seed_option
def explore(source: str, output: str, max_k: int | None, force: bool, seed: int, **settings: Any) -> None:
    """Write a self-contained HTML page that animates k-means for a selectable K.

    \b
    Examples:
      imgquant explore photo.png -o photo.html
      imgquant explore cars.csv --columns hp,mpg -o cars.html
    """
    common.check_not_input(output, [source], "-o")
    cluster_input = common.load_cluster_input(source, settings)
    if cluster_input.table and len(cluster_input.column_names) > 2:
        cluster_input = cluster_input.select_first_two_columns()
        common.print_error(f"{source}: showing {' and '.join(cluster_input.column_names)}; choose two with --columns")
    with common.prefix_errors(source):
        page = render_explore_page(os.path.basename(source), cluster_input, max_k, seed)
    write_atomically(output, page, replace=force)
