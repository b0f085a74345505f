"""Banding and local color error at full resolution, in SciPy. The tests use them as an oracle for the encoder."""

import numpy as np
from scipy import ndimage

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def composite(pixels, background):
    alpha = pixels[..., 3:] / 255 if pixels.shape[2] == 4 else 1
    return pixels[..., :3] * alpha + background * (1 - alpha)


def measure_banding(source, output, background=230):
    """Return the RMS of the band-passed luma error in the worst smooth 32x32 window, in 8-bit levels."""
    luma, output_luma = (composite(pixels.astype(float), background) @ LUMA_WEIGHTS for pixels in (source, output))
    is_rough = np.abs(luma - ndimage.gaussian_filter(luma, 2)) > 1.2
    is_smooth = ~ndimage.binary_dilation(is_rough, np.ones((3, 3)), iterations=4)
    fine, coarse = (ndimage.gaussian_filter(output_luma - luma, sigma) for sigma in (1, 6))
    energy, coverage = (ndimage.uniform_filter(plane * is_smooth, 32) for plane in ((fine - coarse) ** 2, 1.0))
    return float(np.sqrt((energy[coverage > 0.5] / coverage[coverage > 0.5]).max(initial=0)))


def measure_color_error(source, output):
    """Return the largest spread between the blurred errors of the three channels, in 8-bit levels."""
    error = composite(output.astype(float), 0) - composite(source.astype(float), 0)
    return float(np.ptp(ndimage.gaussian_filter(error, (1.5, 1.5, 0)), axis=2).max())
