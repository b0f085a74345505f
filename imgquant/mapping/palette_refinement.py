"""Palette refinement from the residuals of a remap."""

import numpy as np

from imgquant.image.color.spaces import REMAP_SPACE, pack_rgba, unpack_rgba
from imgquant.image.packed import is_in, sorted_unique
from imgquant.runtime.arrays import Float64Array, UInt32Array

from .distortion import RemapParams

# Regularization: a prior of this many pixels with residual 0 damps the update of entries that few pixels selected.
_PRIOR_PIXEL_COUNT = 2


def refine_palette(params: RemapParams, residual_sums: Float64Array, fixed_colors: UInt32Array) -> UInt32Array:
    """Move each entry that is not in `fixed_colors` by its mean residual, and return the sorted, unique colors.

    `residual_sums` (k, 4) comes from the RemapResult of a remap with `params`.
    """
    coordinates = REMAP_SPACE.from_rgba(unpack_rgba(params.palette))
    residuals, weights = residual_sums[:, :-1], residual_sums[:, -1:]
    coordinates[:, :-1] += residuals / (weights + _PRIOR_PIXEL_COUNT / params.rd_lambda)
    refined_colors = pack_rgba(REMAP_SPACE.to_rgba(coordinates))
    return sorted_unique(np.where(is_in(params.palette, fixed_colors), params.palette, refined_colors))
