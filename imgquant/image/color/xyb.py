"""XYB, the color space of JPEG XL and SSIMULACRA2, derived from the cube roots of the three cone responses.

Planes are ordered Y, X, B - Y. Y ranges from `BLACK_Y` to about 1.
"""

import numpy as np

from imgquant.runtime.arrays import Float32Array, Float64Array, UInt32Array
from imgquant.runtime.bounds import check_range, check_shape

from . import _xyb

_OPSIN_BIAS = 0.0037930732552754493
_RGB_TO_LMS = np.array(
    [
        [0.30, 0.622, 0.078],
        [0.23, 0.692, 0.078],
        [0.24342268924547819, 0.20476744424496821, 0.55180986650955360],
    ]
)
_OPSIN_MATRIX = np.column_stack([_RGB_TO_LMS, np.full(3, _OPSIN_BIAS)]).astype(np.float32)
# The adjugate divided by the determinant. The last digits of LAPACK's inverse depend on the CPU.
_LMS_TO_RGB = np.cross(_RGB_TO_LMS[[1, 2, 0]], _RGB_TO_LMS[[2, 0, 1]]).T
_LMS_TO_RGB /= (_RGB_TO_LMS[0] * _LMS_TO_RGB[:, 0]).sum()
SRGB_TO_LINEAR = np.array(
    [
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in (np.arange(256) / 255).tolist()
    ],
    np.float32,
)
BLACK_Y: float = _OPSIN_BIAS ** (1 / 3)

AxisGains = tuple[float, float, float]  # multipliers of Y, X and B - Y


def linearize(pixels: UInt32Array, background_gray: int, *, round_to_8bit: bool) -> Float32Array:
    """Return linear RGB (3, n) of n packed `pixels` composited over the sRGB level `background_gray`.

    With `round_to_8bit`, the composite is rounded to 8-bit sRGB first, as on a display.
    """
    check_range("background_gray", background_gray, 0, len(SRGB_TO_LINEAR) - 1)
    planes = np.empty((3, pixels.size), np.float32)
    if pixels.size:
        _xyb.linearize(pixels.ravel(), background_gray, round_to_8bit, SRGB_TO_LINEAR, planes)
    return planes


def from_linear(linear: Float32Array, gains: AxisGains) -> Float32Array:
    """Return the XYB planes (3, n) of `linear` RGB (3, n), multiplied by `gains`."""
    gain_array = np.array(gains, np.float32)
    check_shape("gains", gain_array, (3,))
    check_shape("linear", linear, (3, linear.shape[-1]))
    planes = np.empty_like(linear)
    if linear.size:
        _xyb.convert_linear_to_xyb(linear, _OPSIN_MATRIX, gain_array, planes)
    return planes


def to_srgb(coordinates: Float64Array, gains: AxisGains) -> Float64Array:
    """Return unrounded sRGB (n, 3), clipped to 0..255, of XYB `coordinates` (n, 3) that include `gains`."""
    luma, x_chroma, b_chroma = (coordinates / gains).T
    cone_roots = np.stack([luma + x_chroma, luma - x_chroma, luma + b_chroma], axis=1)
    lms = cone_roots * cone_roots * cone_roots - _OPSIN_BIAS
    linear = (lms[:, np.newaxis, :] * _LMS_TO_RGB).sum(axis=2)
    return np.asarray(np.interp(linear, SRGB_TO_LINEAR, np.arange(256)))
