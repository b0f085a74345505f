"""Palette decisions that stills and animations share."""

from collections.abc import Callable

import numpy as np

from imgquant.clustering.search import KMeansLimits
from imgquant.errors import ImgquantError
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import MIN_OPAQUE, is_in, view_channels, view_packed
from imgquant.palette.generation import PaletteParams, find_elbow_palette_size, generate_palette
from imgquant.palette.histogram import Histogram
from imgquant.runtime.arrays import UInt32Array

from .config import EncoderConfig

_MIN_VISIBLE_ALPHA = 128  # From this alpha, a pixel may take an opaque entry of a user palette.


def select_palette_size(config: EncoderConfig, build_histogram: Callable[[], Histogram]) -> tuple[int, tuple[str, ...]]:
    """Return the maximum palette size, and a note for the report if the elbow method chose it."""
    if not config.use_elbow:
        return config.max_colors, ()
    size, is_significant = find_elbow_palette_size(build_histogram(), config.fixed_colors, config.clustering.seed)
    return size, (
        f"the elbow method chose k={size}" if is_significant else f"no clear elbow; the curve bends most at k={size}",
    )


def select_palette(
    histogram: Histogram,
    config: EncoderConfig,
    max_colors: int,
    target_mse: float = 0,
    kmeans_limits: KMeansLimits | None = None,
    *,
    is_graphics: bool = False,
) -> UInt32Array:
    """Return the user's palette, or generate one of at most `max_colors` entries that stops at `target_mse`."""
    if config.user_palette is not None:
        if histogram.colors[:, 3].min() < _MIN_VISIBLE_ALPHA and config.user_palette.min() >= MIN_OPAQUE:
            raise ImgquantError("the image has transparency but the palette is opaque; add 00000000 to the palette")
        return config.user_palette
    params = PaletteParams(
        max_colors=max_colors,
        user_fixed_colors=config.fixed_colors,
        nearest_only=config.nearest_only,
        is_dithered=config.dither > 0,
        clustering=config.clustering,
        kmeans_limits=kmeans_limits or config.preset.kmeans_limits,
        precise_kmeans_limits=config.preset.precise_kmeans_limits,
        target_mse=target_mse,
        is_graphics=is_graphics,
    )
    return generate_palette(histogram, params)


def select_exact_palette(colors: UInt32Array, config: EncoderConfig, max_colors: int) -> UInt32Array | None:
    """Return a palette that holds all the unique `colors`, or None if the user's palette lacks one."""
    if config.user_palette is not None:
        return config.user_palette if is_in(colors, set_transparent_color(config.user_palette, 0)).all() else None
    return np.append(colors, config.fixed_colors[~is_in(config.fixed_colors, colors)])[:max_colors]


def set_transparent_color(palette: UInt32Array, color: int) -> UInt32Array:
    """Return `palette` with each entry of alpha 0 replaced by the packed `color`."""
    return np.where(palette >> 24 == 0, np.uint32(color), palette)


def apply_transparent_color(image: IndexedImage, color: int) -> IndexedImage:
    """Return `image` with the packed `color` in its transparent entries. A `color` of 0 changes nothing."""
    if not color:
        return image
    return image._replace(palette=view_channels(set_transparent_color(view_packed(image.palette), color)))
