"""The iterations of Lloyd's algorithm, projected to two dimensions for the page of `imgquant explore`."""

from collections.abc import Iterator

import numpy as np

from imgquant.analysis.cluster_input import ClusterInput
from imgquant.clustering.dataset import Dataset
from imgquant.clustering.methods import init_standard
from imgquant.clustering.points import Assignment
from imgquant.clustering.search import KMeansLimits, KMeansRun
from imgquant.errors import ImgquantError
from imgquant.runtime.arrays import Float64Array

from .text import escape_control_characters
from .voronoi import compute_voronoi_regions, get_padded_bounds

_MAX_PLOTTED_POINTS = 1500  # Additional points would only overlap. All points are still clustered.


def trace_lloyd_steps(cluster_input: ClusterInput, k_values: range, seed: int) -> dict[str, object]:
    """Return the plotted points and the iterations for each of `k_values`, with coordinates in the unit square.

    A table is plotted on its two columns. Colors are clustered on all channels and plotted on two principal axes.
    """
    values, scales, is_table = cluster_input.values, cluster_input.column_scales, cluster_input.table is not None
    if is_table and len(cluster_input.column_names) != 2:
        raise ImgquantError("explore needs two numeric columns; use elbow or cluster for one")
    projection = np.eye(2) if is_table else _compute_principal_axes(values, cluster_input.weights)
    low, high = get_padded_bounds(values @ projection)
    plotted_values = values[np.linspace(0, len(values) - 1, min(len(values), _MAX_PLOTTED_POINTS)).astype(int)]
    dataset, plotted_dataset = Dataset(values / scales, cluster_input.weights), Dataset(plotted_values / scales)

    def map_to_unit_square(points: Float64Array) -> object:
        return ((points - low) / (high - low)).round(4).tolist()

    def iter_iterations(k: int) -> Iterator[dict[str, object]]:
        labels = np.full(len(plotted_values), -1)
        for state in _iter_lloyd_states(dataset, k, seed):
            scaled_centers = dataset.denormalize(state.centers)
            centers = scaled_centers * scales
            previous_labels = labels
            labels, _ = plotted_dataset.assign_labels(plotted_dataset.normalize(scaled_centers))
            # Late iterations change few labels, so storing only the changes keeps the page small.
            changed_indices = np.flatnonzero(labels != previous_labels)
            regions = compute_voronoi_regions(centers, low, high, scales) if is_table else []
            yield {
                "centers": map_to_unit_square(centers @ projection),
                "colors": None if is_table else _format_css_colors(centers),
                "regions": list(map(map_to_unit_square, regions)),
                "label_changes": np.column_stack([changed_indices, labels[changed_indices]]).tolist(),
                "distortion": dataset.denormalize_error(state.total_error) + cluster_input.within_bin_distortion,
            }

    column_axes = [
        {"title": escape_control_characters(name), "range": [column.min(), column.max()]}
        for name, column in zip(cluster_input.column_names, values.T, strict=True)
    ]
    return {
        "points": map_to_unit_square(plotted_values @ projection),
        "colors": None if is_table else _format_css_colors(plotted_values),
        "axes": column_axes if is_table else [{"title": f"{rank} principal axis"} for rank in ("first", "second")],
        "runs": [list(iter_iterations(k)) for k in k_values],
    }


def _iter_lloyd_states(dataset: Dataset, k: int, seed: int) -> Iterator[Assignment]:
    """Yield each assignment until convergence. Random initialization is used because it shows the most movement."""
    run = KMeansRun(dataset.points, KMeansLimits(steps_per_split=1, tolerance=0, relocation_count=0), seed)
    centers = init_standard(run, k, np.empty((0, dataset.points.dimensions)), "random")
    # Rounding can make a point alternate between two clusters indefinitely, so stop at any repeated state.
    visited = set()
    while centers.tobytes() not in visited:
        visited.add(centers.tobytes())
        state = run.assign(centers)
        yield state
        centers = state.means


def _compute_principal_axes(colors: Float64Array, weights: Float64Array | None) -> Float64Array:
    """Return the first two principal axes (channels, 2) of `colors` (n, channels), oriented toward lighter colors."""
    _, eigenvectors = np.linalg.eigh(np.cov(colors, rowvar=False, aweights=weights, bias=True))
    axes = eigenvectors[:, [-1, -2]]
    return np.where(axes.sum(axis=0) < 0, -axes, axes)


def _format_css_colors(colors: Float64Array) -> list[str]:
    return [f"#{row.tobytes().hex()}" for row in colors[:, :3].round().clip(0, 255).astype(np.uint8, order="C")]
