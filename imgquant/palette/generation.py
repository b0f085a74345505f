"""Palette generation from the histogram of one or more images."""

from typing import NamedTuple

import numpy as np

from imgquant.clustering.divisive_init import init_divisive
from imgquant.clustering.fit import fit_centers
from imgquant.clustering.points import Assignment, WeightedPoints, argsort_z_order
from imgquant.clustering.search import KMeansLimits, KMeansRun
from imgquant.errors import ImgquantError
from imgquant.image.color.spaces import GRAPHICS_SPACE, PALETTE_SPACE, ColorSpace, RgbSpace, pack_rgba, unpack_rgba
from imgquant.image.packed import MIN_OPAQUE, is_in, sorted_unique
from imgquant.parameters import ClusteringOptions
from imgquant.runtime.arrays import Float64Array, UInt8Array, UInt32Array
from imgquant.runtime.parallel import parallel_map, split_range
lazy from imgquant.clustering.elbow import elbow

from .histogram import MAX_BIN_COUNT, Histogram, find_unique_colors, look_up_indices
from .importance import get_extra_fixed_color_count, get_min_fixed_color_fraction

ELBOW_BIN_COUNT = 6000
ELBOW_MAX_K = 32

# A bin's weight doubles when its squared error in the coarse palette is this multiple of the mean.
# Squared error understates the visibility of large errors; lower values spend more entries on outliers.
_OUTLIER_ERROR_RATIO = 9.0
# An accent is a color above both this multiple of the mean squared error and this distance from its center.
_ACCENT_ERROR_RATIO, _ACCENT_DISTANCE = 25.0, 120.0
# Accents that total this many pixels gain this fraction of the mean weight per entry, at any image size.
# That yields about one entry; more would degrade photos, whose outliers are not noticeable.
_ACCENT_PIXEL_COUNT = 25
_ACCENT_WEIGHT_FRACTION = 0.03
_REPEAT_GAIN = 10  # weight gain of repeated pixels; values from 4 to 25 give similar results
SMALL_PALETTE_SIZE = 32  # up to this size, each entry has a large effect and a precise search is cheap
_COARSE_SIZE_FRACTION = 0.67  # just over two thirds, so that one round of splitting reaches 256
_COARSE_ERROR_RATIO = 2.0  # target error of the coarse palette relative to the final palette
_MIN_REDUCED_SIZE = 16  # Smaller palettes save almost no bytes.
_MAX_FLAT_FRACTION = 1 / 2  # fraction of the entries available to flat regions
# Entries move away from the centroid by this value / k, because dithering cannot leave their convex hull.
_GAMUT_EXPANSION = 0.6
_MIN_OPAQUE_FRACTION = 0.1  # a cluster with a larger fraction of opaque weight gets an opaque entry


class PaletteParams(NamedTuple):
    max_colors: int
    user_fixed_colors: UInt32Array  # colors that must be palette entries
    nearest_only: bool  # use RGB distance without perceptual weighting
    is_dithered: bool
    clustering: ClusteringOptions
    kmeans_limits: KMeansLimits
    precise_kmeans_limits: KMeansLimits  # for `nearest_only` and small palettes
    target_mse: float = 0  # stop adding entries below this mean squared error outside flat regions
    is_graphics: bool = False  # measure error in GRAPHICS_SPACE, weighted by `apply_graphics_weights`


def get_palette_space(nearest_only: bool) -> ColorSpace:
    return RgbSpace() if nearest_only else PALETTE_SPACE


def apply_graphics_weights(histogram: Histogram) -> Histogram:
    """Reweight `histogram` for an image with little dithering, where all pixels of a color have the same error.

    That error is more visible in lines and regions than in isolated pixels, and in light colors. Rare colors get
    slightly more weight per pixel, because the worst region dominates perception. Together these save 4% of the bytes.
    """
    lightness = GRAPHICS_SPACE.from_rgba(histogram.colors)[:, 0] / GRAPHICS_SPACE.gains[0]
    frequency_factors = np.sqrt(np.sqrt(np.sqrt(np.maximum(histogram.pixel_counts, 1))))
    gains = (1 + _REPEAT_GAIN * histogram.repeat_fractions) * lightness / frequency_factors
    return histogram._replace(weights=histogram.weights * gains)


def get_required_colors(histogram: Histogram, fixed_colors: UInt32Array) -> tuple[UInt32Array, int]:
    """Return the mandatory entries and the minimum palette size, which includes an entry for opaque pixels."""
    alphas = histogram.colors[:, 3].round()
    if alphas.min() == 0 and 0 not in fixed_colors:
        fixed_colors = np.append(np.uint32(0), fixed_colors)
    return fixed_colors, max(
        1, len(fixed_colors) + bool(alphas.max() == 255 and not (fixed_colors >= MIN_OPAQUE).any())
    )


def find_elbow_palette_size(histogram: Histogram, fixed_colors: UInt32Array, seed: int) -> tuple[int, bool]:
    """Return the palette size at the elbow, and whether the elbow is significant."""
    result = elbow(
        histogram.colors[:, : histogram.channel_count], ELBOW_MAX_K, weights=histogram.pixel_counts, seed=seed
    )
    return max(result.k, get_required_colors(histogram, fixed_colors)[1]), result.clear


def generate_palette(histogram: Histogram, params: PaletteParams) -> UInt32Array:
    """Return at most `params.max_colors` distinct packed RGBA entries, sorted by value."""
    k, histogram = params.max_colors, apply_graphics_weights(histogram) if params.is_graphics else histogram
    fixed_colors, min_size = get_required_colors(histogram, params.user_fixed_colors)
    if k < min_size:
        raise ImgquantError(
            f"k={k} is too small for the transparent, opaque and fixed colors; use -k {min_size} or more"
        )
    free_weight = histogram.weights[histogram.flat_bin_count :].sum()
    if (
        not params.target_mse
        and len(histogram.pixel_counts) <= k
        and len(exact_palette := sorted_unique(fixed_colors, pack_rgba(histogram.colors))) <= k
    ):
        return exact_palette
    fixed_colors = np.append(
        fixed_colors, _select_flat_colors(histogram, fixed_colors, k, min(int(k * _MAX_FLAT_FRACTION), k - min_size))
    )

    space, channel_count = (
        GRAPHICS_SPACE if params.is_graphics else get_palette_space(params.nearest_only),
        histogram.channel_count,
    )
    limits = params.precise_kmeans_limits if params.nearest_only else params.kmeans_limits
    if k <= SMALL_PALETTE_SIZE and not params.nearest_only:
        limits = params.precise_kmeans_limits._replace(
            relocation_count=params.precise_kmeans_limits.relocation_count // 2,
            tolerance=4 * params.precise_kmeans_limits.tolerance,
        )
    coordinates = space.from_rgba(histogram.colors)
    if len(fixed_colors) and fixed_colors.min() < MIN_OPAQUE:
        channel_count = 4
    if k > SMALL_PALETTE_SIZE:
        order = argsort_z_order(coordinates[:, :channel_count])
        histogram, coordinates = histogram.reorder_bins(order), coordinates.take(order, axis=0)
    points = WeightedPoints(coordinates[:, :channel_count], histogram.weights, z_ordered=k > SMALL_PALETTE_SIZE)
    fixed_centers = (
        space.from_rgba(unpack_rgba(fixed_colors))[:, :channel_count]
        if len(fixed_colors)
        else np.empty((0, channel_count))
    )
    initial_centers = None
    if not params.nearest_only:
        initial_centers, k = _initialize_centers(
            points, histogram, fixed_centers, params, limits, params.target_mse * free_weight, min_size
        )
    assignment, _ = fit_centers(points, k, params.clustering, limits, fixed_centers, initial_centers)

    centers = np.tile(space.from_rgba(np.full((1, 4), 255.0)), (len(assignment.centers), 1))
    opaque_level = centers[0, 3]
    centers[:, :channel_count] = assignment.means
    if params.is_dithered and not (params.nearest_only or params.is_graphics):
        # The offset is limited to the RMS cluster radius, so clusters with zero error do not move.
        centroid = np.average(coordinates[:, :3], axis=0, weights=histogram.weights)
        radii = np.sqrt(assignment.cluster_errors / np.maximum(assignment.weights, 1e-9))[:, np.newaxis]
        centers[:, :3] += (_GAMUT_EXPANSION / k * (centers[:, :3] - centroid)).clip(-radii, radii)
    if channel_count == 4:
        centers[_find_opaque_clusters(histogram, points, assignment, fixed_colors), 3] = opaque_level
    palette = pack_rgba(space.to_rgba(centers))
    palette[: len(fixed_colors)] = fixed_colors
    return sorted_unique(palette)


def _initialize_centers(
    points: WeightedPoints,
    histogram: Histogram,
    fixed_centers: Float64Array,
    params: PaletteParams,
    limits: KMeansLimits,
    target_error: float,
    min_size: int,
) -> tuple[Float64Array, int]:
    """Return the initial centers and the palette size that `target_error` needs. Updates `points.weights`."""
    k, fixed_count = params.max_colors, len(fixed_centers)
    max_count = max(fixed_count + 1, int(k * _COARSE_SIZE_FRACTION)) if k > fixed_count else k
    # A search with center relocation converges better from centers produced by its cluster splitting.
    uses_splitting = limits.relocation_count and not params.is_graphics
    if uses_splitting:
        search = KMeansRun(points, limits, params.clustering.seed, fixed_count)
        coarse = search.split_clusters(search.initialize(fixed_centers), max_count, target_error * _COARSE_ERROR_RATIO)
    else:
        coarse = points.assign(init_divisive(points, fixed_centers, max_count, target_error * _COARSE_ERROR_RATIO))
    if params.target_mse and len(coarse.centers) < max_count:
        k = min(k, max(min_size + fixed_count, _MIN_REDUCED_SIZE, round(len(coarse.centers) / _COARSE_SIZE_FRACTION)))
    points.weights = _compute_accent_weights(histogram, coarse, k)
    if params.is_graphics:
        # A second pass reweights the colors that still have a large error, which saves 1 to 2% of the bytes.
        refined = points.assign(
            np.concatenate([fixed_centers, points.assign(init_divisive(points, fixed_centers, k)).means[fixed_count:]])
        )
        points.weights = (points.weights + _compute_accent_weights(histogram, refined, k)) / 2
    return coarse.centers if uses_splitting else init_divisive(points, fixed_centers, k), k


def _select_flat_colors(histogram: Histogram, fixed_colors: UInt32Array, k: int, max_count: int) -> UInt32Array:
    flat_colors = pack_rgba(histogram.colors[: histogram.flat_bin_count])
    areas = histogram.pixel_counts[: histogram.flat_bin_count]
    is_unfixed, is_large = (
        ~is_in(flat_colors, fixed_colors),
        areas >= histogram.pixel_counts.sum() * get_min_fixed_color_fraction(k),
    )
    selected = np.append(
        np.flatnonzero(is_unfixed & is_large), np.flatnonzero(is_unfixed & ~is_large)[: get_extra_fixed_color_count(k)]
    )
    if len(selected) > max_count:
        # Fixing an arbitrary subset of equally large regions would only increase the error of the others.
        selected = selected[:max_count][areas[selected[:max_count]] >= 2 * areas[selected[max_count]]]
    return flat_colors.take(selected)


def _compute_accent_weights(histogram: Histogram, coarse: Assignment, k: int) -> Float64Array:
    """Return bin weights (n,), increased for bins that have a large error in the `coarse` assignment."""
    error = (coarse.distances * histogram.weights).sum()
    if error == 0:
        return histogram.weights
    total_weight = histogram.weights[coarse.distances > 0].sum()
    error_ratios = coarse.distances.astype(np.float64) * (total_weight / error)
    weights: Float64Array = histogram.weights * (1 + error_ratios / _OUTLIER_ERROR_RATIO)
    is_accent = (error_ratios > _ACCENT_ERROR_RATIO) & (coarse.distances > _ACCENT_DISTANCE**2)
    if is_accent.any():
        priorities = np.sqrt(histogram.pixel_counts[is_accent]) * np.square(error_ratios[is_accent])
        area_factor = min(1, histogram.pixel_counts[is_accent].sum() / _ACCENT_PIXEL_COUNT)
        weights[is_accent] += priorities * (area_factor * _ACCENT_WEIGHT_FRACTION * total_weight / k / priorities.sum())
    return weights


def _find_opaque_clusters(
    histogram: Histogram, points: WeightedPoints, assignment: Assignment, fixed_colors: UInt32Array
) -> list[int]:
    """Return the clusters whose entries must be opaque, because opaque pixels map only to opaque entries."""
    opaque = histogram.colors[:, 3] > 254.5
    opaque_weights = np.bincount(assignment.labels, points.weights * opaque, len(assignment.centers))
    clusters = [
        int(cluster)
        for cluster in np.flatnonzero(opaque_weights > _MIN_OPAQUE_FRACTION * assignment.weights)
        if cluster >= len(fixed_colors)
    ]
    if opaque.any() and not clusters and not (fixed_colors >= MIN_OPAQUE).any():
        return [len(fixed_colors) + int(np.argmax(opaque_weights[len(fixed_colors) :]))]
    return clusters


def find_nearest_entries(
    rgba: Float64Array, palette: UInt32Array, space: ColorSpace
) -> tuple[UInt8Array, Float64Array]:
    """Return the nearest entry index and squared distance for `rgba` (n, 4), preserving alpha 0 and 255."""
    coordinates, entries = space.from_rgba(rgba), space.from_rgba(unpack_rgba(palette))
    alphas = rgba[:, 3].round()
    if alphas.min() == 255 and palette.min() >= MIN_OPAQUE:
        result, errors = WeightedPoints(coordinates[:, :3]).find_nearest(entries[:, :3])
        return result.astype(np.uint8), errors.astype(np.float64)
    labels, distances = np.empty(len(rgba), np.uint8), np.empty(len(rgba))
    for color_mask, entry_mask, description in (
        (alphas == 0, palette >> 24 == 0, "transparent color, such as 00000000,"),
        (alphas == 255, palette >= MIN_OPAQUE, "opaque color"),
        ((alphas > 0) & (alphas < 255), np.ones(len(palette), bool), "color"),
    ):
        if color_mask.any():
            if not entry_mask.any():
                raise ImgquantError(f"the palette has no {description} and the image needs one; add one to the palette")
            result, errors = WeightedPoints(coordinates[color_mask]).find_nearest(entries[entry_mask])
            labels[color_mask], distances[color_mask] = np.flatnonzero(entry_mask)[result], errors
    return labels, distances


def remap_nearest(pixels: UInt32Array, palette: UInt32Array) -> UInt8Array:
    """Return the nearest entry index per pixel by RGBA distance, with one search per unique color of a chunk."""
    flat_pixels, indices = pixels.ravel(), np.empty(pixels.size, np.uint8)

    def remap_chunk(chunk: slice) -> None:
        result = find_unique_colors(flat_pixels[chunk], MAX_BIN_COUNT)
        assert result is not None  # a chunk has at most MAX_BIN_COUNT pixels
        indices[chunk] = look_up_indices(
            result[1], find_nearest_entries(unpack_rgba(result[0]), palette, RgbSpace())[0]
        )

    parallel_map(remap_chunk, split_range(flat_pixels.size, MAX_BIN_COUNT))
    return indices.reshape(pixels.shape)


def get_palette_fractions(
    histogram: Histogram, palette: UInt32Array, nearest_only: bool
) -> tuple[list[int], list[float]]:
    """Return the entries and the fraction of pixels mapped to each, in descending order of fraction."""
    labels, _ = find_nearest_entries(histogram.colors, palette, get_palette_space(nearest_only))
    fractions = np.bincount(labels, histogram.pixel_counts, len(palette)) / histogram.pixel_counts.sum()
    order = np.argsort(-fractions, kind="stable")
    return palette[order].tolist(), fractions[order].tolist()
