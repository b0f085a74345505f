"""Plots rendered with matplotlib and returned as encoded files."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from imgquant.analysis.cluster_input import ClusterInput, convert_histogram_to_input
from imgquant.clustering.elbow import Elbow
from imgquant.clustering.kmeans import Clustering
from imgquant.errors import ImgquantError
from imgquant.image.packed import view_channels
from imgquant.palette.histogram import Histogram
from imgquant.runtime.arrays import Float64Array, Int64Array

from .text import escape_control_characters
from .voronoi import compute_voronoi_regions, get_padded_bounds

_MAX_PLOTTED_POINTS = 5000  # Additional points would only overlap.
_MAX_PLOTTED_COLUMNS = 12
# Column names must not be parsed as mathtext. A fixed salt and no timestamp make the output reproducible.
matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "imgquant"})
_METADATA_WITHOUT_DATE: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render_elbow_plot(elbow: Elbow, format: str) -> bytes:
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(elbow.distortions) + 1), elbow.distortions, marker=".")
    axes.plot(elbow.k, elbow.distortions[elbow.k - 1], "o", markersize=14, fillstyle="none", color="tab:red")
    axes.set(xlabel="K", ylabel="distortion", title=elbow.verdict, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _encode_figure(figure, format)


def render_palette_plot(histogram: Histogram, palette: Sequence[int], format: str) -> bytes:
    centers = view_channels(np.array(palette, np.uint32))[:, : histogram.channel_count].astype(np.float64)
    return _render_color_plot(convert_histogram_to_input(histogram), centers, format)


def render_cluster_plot(cluster_input: ClusterInput, clustering: Clustering, format: str) -> bytes:
    if cluster_input.table is None:
        return _render_color_plot(cluster_input, clustering.centroids, format)
    k = len(clustering.centroids)
    colors = matplotlib.colormaps["tab10"](range(k)) if k <= 10 else matplotlib.colormaps["turbo"](np.linspace(0, 1, k))
    return _render_scatter_matrix(cluster_input, colors[clustering.labels], clustering.centroids, colors, format)


def _render_color_plot(cluster_input: ClusterInput, centers: Float64Array, format: str) -> bytes:
    point_colors, center_colors = ((values[:, :3] / 255).clip(0, 1) for values in (cluster_input.values, centers))
    return _render_scatter_matrix(cluster_input, point_colors, centers, center_colors, format)


def _render_scatter_matrix(
    cluster_input: ClusterInput,
    point_colors: Float64Array,
    centers: Float64Array,
    center_colors: Float64Array,
    format: str,
) -> bytes:
    """Plot each pair of columns. With one or two columns, also draw the Voronoi regions of `centers` (k, d)."""
    names, column_count = cluster_input.column_names, len(cluster_input.column_names)
    if column_count > _MAX_PLOTTED_COLUMNS:
        raise ImgquantError(
            f"--plot supports at most {_MAX_PLOTTED_COLUMNS} columns, not {column_count}; select fewer with --columns"
        )
    indices = _sample_point_indices(cluster_input)
    points, point_colors = cluster_input.values[indices], point_colors[indices]
    if column_count == 1:
        points, centers = np.pad(points, ((0, 0), (0, 1))), np.pad(centers, ((0, 0), (0, 1)))
        names = [*names, ""]

    def draw_panel(axes: Axes, x: int, y: int) -> None:
        axes.scatter(points[:, x], points[:, y], s=10, c=point_colors, linewidths=0, rasterized=len(points) > 1000)
        axes.scatter(centers[:, x], centers[:, y], s=130, c=center_colors, marker="^", edgecolors="black")
        axes.set(xlabel=escape_control_characters(names[x]), ylabel=escape_control_characters(names[y]))
        axes.label_outer()

    grid_size = max(1, column_count - 1)
    figure = Figure((max(7, 2.2 * grid_size), max(5.5, 2 * grid_size)), layout="constrained")
    grid = figure.subplots(grid_size, grid_size, sharex="col", sharey="row", squeeze=False)
    if grid_size == 1:
        low, high = get_padded_bounds(points)
        polygons = compute_voronoi_regions(centers, low, high, np.resize(cluster_input.column_scales, 2))
        for polygon, color in zip(polygons, center_colors, strict=True):
            grid[0, 0].fill(*polygon.T, facecolor=(*color[:3], 0.15), edgecolor="gray", linewidth=0.8)
        grid[0, 0].set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    for (row, column), axes in np.ndenumerate(grid):
        if column <= row:
            draw_panel(axes, column, row + 1)
        else:
            axes.remove()
    return _encode_figure(figure, format)


def _sample_point_indices(cluster_input: ClusterInput) -> Int64Array:
    point_count, weights = len(cluster_input.values), cluster_input.weights
    if point_count <= _MAX_PLOTTED_POINTS:
        return np.arange(point_count)
    probabilities = None if weights is None else weights / weights.sum()
    return np.random.default_rng(0).choice(point_count, _MAX_PLOTTED_POINTS, p=probabilities)


def _encode_figure(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=120, metadata=_METADATA_WITHOUT_DATE.get(format))
    return buffer.getvalue()
