"""`imgquant cluster`."""

from typing import Any

import click

from imgquant.cli import common
from imgquant.reporting.text import escape_control_characters, format_json_line
lazy from imgquant.batch.atomic_write import write_atomically
lazy from imgquant.reporting.plots import render_cluster_plot


@click.command()
@click.argument("source", type=common.PATH_TYPE, metavar="INPUT")
@click.option("-k", "--clusters", "k", type=common.CountOrAuto(), required=True, metavar="N|auto",
              help="Number of clusters; auto selects the elbow.")  # fmt: skip
@click.option("-o", "--output", type=common.PATH_TYPE, help="Write the table with a cluster column; - is stdout.")
@common.plot_option
@common.force_option
@common.json_option
@common.table_options
@common.clustering_options
def cluster(
    source: str, k: int | str, output: str | None, plot: str | None, force: bool, as_json: bool, **settings: Any
) -> None:
    """Cluster the rows of a table, or the colors of an image.

    \b
    Examples:
      imgquant cluster cars.csv -k auto
      imgquant cluster cars.csv -k 3 --columns hp,mpg --plot cars.png -o labeled.csv
    """
    plot_format = common.get_plot_format(plot, [source])
    output = common.normalize_stdout_path(output)
    cluster_input = common.load_cluster_input(source, settings)
    if output and cluster_input.table is None:
        raise click.UsageError("-o applies only to tables; for an image, use compress or palette")
    notes = list(cluster_input.notes)
    if isinstance(k, str):
        elbow = cluster_input.find_elbow(None, settings["seed"])
        k = elbow.k
        notes.append(elbow.verdict)
        common.print_error(f"{source}: {elbow.verdict}")
    clustering = cluster_input.run_kmeans(k, **settings)
    if len(clustering.centroids) < k:
        common.print_error(f"{source}: only {len(clustering.centroids)} distinct clusters were found")
    if output and cluster_input.table:
        rows = cluster_input.table.to_csv_with_labels(clustering.labels)
        if output == "-":
            click.echo(rows, nl=False)
        else:
            write_atomically(output, rows, replace=force, fsync=True)
    if plot:
        write_atomically(plot, render_cluster_plot(cluster_input, clustering, plot_format), replace=force)

    sizes, centroids = cluster_input.get_cluster_sizes(clustering), clustering.centroids.tolist()
    if as_json:
        summary = {"k": len(sizes), "columns": cluster_input.column_names, "centroids": centroids, "sizes": sizes}
        summary |= {
            "distortion": clustering.distortion,
            "iterations": clustering.iterations,
            "notes": notes,
        }
        click.echo(format_json_line(summary), err=output == "-")
        return
    cells = [["cluster", "size", *map(escape_control_characters, cluster_input.column_names)]]
    cells += [
        [str(index), f"{sizes[index]:,}", *(f"{value:.6g}" for value in row)] for index, row in enumerate(centroids)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths, strict=True)) for row in cells]
    units = " in standardized units" if cluster_input.is_standardized else ""
    lines.append(f"distortion {clustering.distortion:.6g}{units}, after {clustering.iterations} iterations")
    click.echo("\n".join(lines), err=output == "-")
