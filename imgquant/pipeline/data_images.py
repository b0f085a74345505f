"""Detection of images whose samples encode data, which quantization corrupts however good the result looks."""

from enum import StrEnum
from itertools import permutations

import numpy as np

from imgquant.image.packed import view_channels
from imgquant.palette.histogram import find_unique_colors
from imgquant.runtime.arrays import Float32Array, Int64Array, UInt32Array

# Pixels sampled along each axis: a quarter of the image, within these bounds. More finds smaller features, slower.
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 2048, 32768
_MAX_COLOR_SAMPLE_SIZE = 1024

# Bounds on absolute second differences, in 8-bit levels. A carry gives 1 or 2 in the high byte. In the low byte it
# gives about 256, and uniform noise exceeds _MIN_WRAP at 3 of 4 pixels.
_MAX_CARRY, _MIN_WRAP, _MAX_SMOOTH = 2, 64, 16
_MIN_CARRY_COUNT = 8  # fewer would match by chance in icons

# Length error allowed per unit of angular spread. Higher accepts more filtered normal maps, and then skies.
_OBJECT_SPACE_TOLERANCE, _TANGENT_SPACE_TOLERANCE = 0.1, 0.7
_MAX_LENGTH_ERROR = 0.13
_MIN_VECTOR_COUNT = 32

_MIN_RUN_LENGTH = 3  # 2 would match photos and screenshots upscaled by pixel doubling
_MAX_GRADIENT_STEP = 3  # in 8-bit levels, between adjacent bands of a gradient


class DataKind(StrEnum):
    """Each value is a noun phrase for messages."""

    PACKED_INTEGERS = "a height or depth map (integers packed into several channels)"
    UNIT_VECTORS = "a normal map (unit vectors)"
    LABELS = "a label map (only flat regions)"


def classify_data_image(pixels: UInt32Array, max_colors: int) -> DataKind | None:
    """Return the kind of data in `pixels` (height, width), or None for photos and graphics.

    Also None for at most `max_colors` colors, which a palette stores exactly.
    """
    if pixels.size <= max_colors:
        return None
    sample_size = min(max(pixels.size // 4, _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE)
    scan = np.concatenate([_sample_rows(pixels, sample_size), _sample_rows(pixels.T, sample_size)])
    run_starts = np.flatnonzero(scan[1:] != scan[:-1]) + 1
    if not len(run_starts):
        return None
    run_colors = scan[run_starts]
    # Sequential IDs are packed integers too, so labels are tested first. Only a matching sample costs a full pass.
    if _has_hard_edged_runs(run_colors[:-1], np.diff(run_starts)) and _has_only_region_colors(pixels):
        kind = DataKind.LABELS
    elif _has_packed_integers(scan):
        kind = DataKind.PACKED_INTEGERS
    elif _has_unit_vectors(run_colors) and not _is_linear_gradient(pixels):
        kind = DataKind.UNIT_VECTORS
    else:
        return None
    return None if find_unique_colors(pixels, max_colors) else kind


def _sample_rows(pixels: UInt32Array, sample_size: int) -> UInt32Array:
    """Concatenate rows of `pixels`, up to `sample_size` pixels in all."""
    height, width = pixels.shape
    row_count = min(max(sample_size // width, 1), height)
    indices = (2 * np.arange(row_count) + 1) * height // (2 * row_count)
    rows = pixels[indices, :sample_size]
    # Reversing alternate rows joins them at nearby pixels, so that the joins are not edges.
    rows[1::2] = rows[1::2, ::-1]
    return rows.ravel()


def _has_packed_integers(scan: UInt32Array) -> bool:
    """Whether one channel wraps around at most pixels where another, smooth channel steps by one level.

    On steep slopes the low byte wraps between all pixels and resembles uniform noise, which matches too. Second
    differences cancel the slope itself. In photos and graphics, a small step in one channel is small in all.
    """
    channels = view_channels(scan).T.astype(np.int16, order="C")
    curvature = np.diff(channels, 2)
    magnitude = np.abs(curvature)
    is_curved = magnitude > 0
    is_carry, is_wrap = is_curved & (magnitude <= _MAX_CARRY), magnitude >= _MIN_WRAP
    carry_counts = [np.count_nonzero(row) for row in is_carry]
    for high, low in permutations(range(4), 2):
        matches = is_carry[high] & is_wrap[low]
        match_count = np.count_nonzero(matches)
        if match_count < max(_MIN_CARRY_COUNT, 0.5 * carry_counts[high]):
            continue
        # Rules out noise in both channels.
        is_smooth = np.mean(magnitude[high, is_curved[high]] <= _MAX_SMOOTH) >= 0.25
        # A carry moves the bytes in opposite directions, and noise in either. An edge moves them in the same one.
        is_opposed = np.mean(curvature[high, matches] * curvature[low, matches] < 0) >= 0.4
        # Rules out an edge between two colors that happen to differ like a carry.
        spans_byte = np.ptp(channels[low]) >= 192 and np.count_nonzero(np.bincount(channels[low])) >= 4
        if is_smooth and is_opposed and spans_byte:
            return True
    return False


def _has_unit_vectors(colors: UInt32Array) -> bool:
    """Whether the distinct `colors`, decoded as vectors, cover an area of the unit sphere.

    A sky or a tinted background can lie near the sphere too, but along a curve: the length error is therefore
    compared with the spread in two directions.
    """
    colors = _find_unique(colors[:: len(colors) // _MAX_COLOR_SAMPLE_SIZE + 1] & 0xFFFFFF)
    if len(colors) < _MIN_VECTOR_COUNT:
        return False
    x, y, z = vectors = view_channels(colors).T[:3].astype(np.float32, order="C") / np.float32(127.5) - np.float32(1)
    squared_radius = x * x + y * y
    # Tangent-space normals average to +Z.
    is_centered = np.hypot(x.mean(), y.mean()) <= 0.25 * np.sqrt(squared_radius.mean())
    if is_centered and np.mean(z == z[len(z) // 2]) >= 0.99 and np.mean(squared_radius <= 1.02) >= 0.99:
        # A two-channel map leaves blue constant, and z implicit. In a gradient, x and y are collinear.
        return _measure_spread(vectors)[1] >= 0.01
    # Blue stores z in -1..1, or in 0..1 in some tangent-space maps.
    tolerance = _TANGENT_SPACE_TOLERANCE if is_centered and z.mean() > 0 else _OBJECT_SPACE_TOLERANCE
    for depth in (z, (z + 1) / 2):
        errors = np.abs(np.sqrt(squared_radius + depth * depth) - 1)
        # The 80th percentile ignores colors blended with a background, and so must the spread.
        error = np.sort(errors)[len(errors) * 4 // 5]
        if error <= _MAX_LENGTH_ERROR and error <= tolerance * _measure_spread(vectors[:, errors <= error])[1]:
            return True
    return False


def _measure_spread(vectors: Float32Array) -> list[float]:
    """Return the standard deviations of `vectors` (3, count) along their principal axes, in descending order."""
    centered = vectors - vectors.mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(centered @ centered.T / vectors.shape[1])
    return [float(np.sqrt(abs(variance))) for variance in variances[::-1]]


def _is_linear_gradient(pixels: UInt32Array) -> bool:
    """Whether every row and column is linear, up to rounding. A red-green gradient has a normal map's colors."""
    height, width = pixels.shape
    grid = view_channels(pixels[:: height // 32 + 1, :: width // 32 + 1]).astype(np.int16)
    return all(np.abs(np.diff(grid, 2, axis)).max(initial=0) <= 2 for axis in (0, 1))


def _has_hard_edged_runs(run_colors: UInt32Array, run_lengths: Int64Array) -> bool:
    """Whether long runs outnumber runs of anti-aliasing colors, and many end in a larger step than a gradient's."""
    is_long = run_lengths >= _MIN_RUN_LENGTH
    long_count = np.count_nonzero(is_long)
    if long_count <= max(len(run_colors) // 3, 1):
        return False
    # Outlines and ragged boundaries make short runs too, but in colors that also have long ones.
    long_colors, short_colors = _find_unique(run_colors[is_long]), np.sort(run_colors[~is_long])
    matches = np.searchsorted(short_colors, long_colors, "right") - np.searchsorted(short_colors, long_colors)
    if len(short_colors) - matches.sum() >= long_count:
        return False
    steps = np.abs(np.diff(view_channels(run_colors).T.astype(np.int16, order="C"))).max(axis=0)
    return bool(np.mean(steps > _MAX_GRADIENT_STEP) >= 0.3)


def _has_only_region_colors(pixels: UInt32Array) -> bool:
    """Whether nearly every color fills a 2x2 block somewhere, which the colors of anti-aliased edges do not."""
    equals_left = pixels[:, 1:] == pixels[:, :-1]
    equals_above = pixels[1:] == pixels[:-1]
    is_block = equals_left[1:] & equals_left[:-1] & equals_above[:, 1:]
    # Only the first pixel of each horizontal run is sorted.
    is_block[:, 1:] &= ~is_block[:, :-1]
    colors = _find_unique(np.concatenate([pixels[:, 0], pixels[:, 1:][~equals_left]]))
    return len(_find_unique(pixels[1:, 1:][is_block])) >= 0.8 * len(colors)


def _find_unique(colors: UInt32Array) -> UInt32Array:
    """Return np.unique(`colors`), without its import of numpy.ma."""
    colors = np.sort(colors)
    return np.concatenate([colors[:1], colors[1:][colors[1:] != colors[:-1]]])
