"""Conversion of an image's colors or a table's rows to points for clustering."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imgquant.clustering.elbow import Elbow, elbow
from imgquant.clustering.kmeans import Clustering, kmeans
from imgquant.errors import ImgquantError, require_extra
from imgquant.formats.reading import read_image
from imgquant.formats.registry import has_image_signature
from imgquant.image.indexed import IndexedImage
from imgquant.image.rgba import RgbaImage
from imgquant.metrics.mse import compute_sse
from imgquant.palette.generation import ELBOW_BIN_COUNT, ELBOW_MAX_K
from imgquant.palette.histogram import Histogram, build_unweighted_histogram
from imgquant.preprocess.color_conversion import convert_to_srgb
from imgquant.runtime.arrays import Float64Array
lazy from imgquant.analysis.tables.reader import Table, read_table

_TABLE_MAX_K = 15


@dataclass(frozen=True, eq=False)
class ClusterInput:
    column_names: list[str]
    values: Float64Array  # (n, d) in the units of the input
    notes: list[str]  # messages about excluded rows and columns
    weights: Float64Array | None = None  # (n,) pixel counts of an image's histogram bins
    is_standardized: bool = False
    within_bin_distortion: float = 0  # mean squared distance from a pixel to the mean of its histogram bin
    table: Table | None = None
    image: RgbaImage | None = None

    @property
    def column_scales(self) -> Float64Array:
        """The divisors (d,) applied to `values` before clustering: standard deviations if standardized, else 1."""
        if not self.is_standardized:
            return np.ones(len(self.column_names))
        # Squares of values near 1e200 would overflow. Division by a power of two is exact.
        magnitudes = np.ldexp(0.5, np.frexp(np.abs(self.values).max(axis=0))[1])
        normalized = self.values / magnitudes
        return np.where(np.ptp(normalized, axis=0) > 0, normalized.std(axis=0), 1) * magnitudes

    def find_elbow(self, max_k: int | None, seed: int) -> Elbow:
        max_k = max_k or (_TABLE_MAX_K if self.table else ELBOW_MAX_K)
        result = elbow(self.values / self.column_scales, max_k, weights=self.weights, seed=seed)
        return replace(result, distortions=[value + self.within_bin_distortion for value in result.distortions])

    def run_kmeans(self, k: int, **options: Any) -> Clustering:
        """Return centroids in the units of the input, sorted so that the labels do not depend on the seed."""
        clustering = kmeans(self.values / self.column_scales, k, weights=self.weights, **options)
        order = np.lexsort(clustering.centroids.T[::-1])
        return Clustering(
            clustering.centroids[order] * self.column_scales,
            np.argsort(order).astype(np.int32)[clustering.labels],
            clustering.distortion + self.within_bin_distortion,
            clustering.iterations,
        )

    def get_cluster_sizes(self, clustering: Clustering) -> list[int]:
        sizes = np.bincount(clustering.labels, self.weights, len(clustering.centroids))
        return [round(size) for size in sizes.tolist()]

    def select_first_two_columns(self) -> ClusterInput:
        return replace(self, column_names=self.column_names[:2], values=self.values[:, :2])


def read_cluster_input(
    data: bytes,
    *,
    columns: str | None,
    scale: bool,
    decimal: str | None,
    header: bool | None,
    max_pixels: int,
) -> ClusterInput:
    if has_image_signature(data):
        if columns:
            raise ImgquantError("--columns applies only to tables, and the input is an image")
        source = read_image(data, max_pixels)
        if source.animation:
            raise ImgquantError("the input is animated; export one frame, or list its colors with imgquant palette")
        image = convert_to_srgb(source.image)
        histogram = build_unweighted_histogram(image.pixels, ELBOW_BIN_COUNT)
        distortion = _compute_within_bin_distortion(image, histogram)
        return replace(convert_histogram_to_input(histogram), image=image, within_bin_distortion=distortion)
    require_extra("data", "pandas", "reading a table")
    table = read_table(data, columns, decimal, header)
    return ClusterInput(table.column_names, table.values, table.notes, is_standardized=scale, table=table)


def convert_histogram_to_input(histogram: Histogram) -> ClusterInput:
    channel_names = ["red", "green", "blue", "alpha"][: histogram.channel_count]
    return ClusterInput(channel_names, histogram.colors[:, : histogram.channel_count], [], histogram.pixel_counts)


def _compute_within_bin_distortion(image: RgbaImage, histogram: Histogram) -> float:
    """Subtract the mean square of the bin means from that of the pixels (the law of total variance)."""
    zero_image = IndexedImage(np.zeros((1, 4), np.uint8), np.zeros(image.pixels.shape, np.uint8))
    pixel_mean_square = compute_sse(image.pixels, zero_image) / image.pixels.size
    bin_mean_square = np.average(np.square(histogram.colors).sum(axis=1), weights=histogram.pixel_counts)
    return round(max(0, pixel_mean_square - float(bin_mean_square)), 6)
