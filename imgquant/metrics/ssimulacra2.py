"""SSIMULACRA2, the perceptual metric by Jon Sneyers: 100 is identical, 70 high quality, 50 medium quality."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from imgquant.image.color import xyb
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_packed
from imgquant.runtime.arrays import Float32Array, Float64Array, UInt32Array
from imgquant.runtime.bounds import check_shape
from imgquant.runtime.parallel import parallel_map, split_range
lazy from imgquant.image.animation import Rect

from . import _ssim

# The metric's published weights by (scale, plane), for the means of dissimilarity, artifact and detail loss, and
# then for their 4-norms. Weights below 0.003 are set to 0: together they change a score by less than 0.02, and
# without them half of the planes are skipped.
_Y, _X, _B = range(3)
_WEIGHTS = {
    (0, _Y): (0, 0, 0, 7.46689, 0, 17.44583),
    (1, _Y): (0, 0, 0, 6.68368, 0, 1.02789),
    (2, _Y): (225.20515, 0, 0, 19.21324, 0, 0),
    (3, _Y): (176.39318, 0, 0, 24.43301, 0.28521, 0),
    (4, _Y): (0, 0, 0, 34.77906, 44.83563, 0),
    (1, _X): (0, 0, 0, 1.10417, 0, 0),
    (2, _X): (0, 0, 0, 1.84225, 11.44117, 0),
    (3, _X): (0, 0, 0, 1.87876, 10.94907, 0),
    (4, _X): (0, 0.96779, 0, 0, 0.99818, 0),
    (3, _B): (0, 0, 0, 8.82698, 23.19243, 0),
    (4, _B): (95.10805, 0.98640, 0.98344, 0, 171.26673, 0.98079),
}
_SCALE_COUNT = 5
_ERROR_MAP_COUNT = 3
# The metric scales and shifts each XYB plane to about 0..1.
_PLANE_GAINS = (1.0, 14.0, 1.0)
_PLANE_OFFSETS = (0.01 - xyb.BLACK_Y, 0.42, 0.55)
_BLUR_RADIUS, _BLUR_SIGMA = 5, 1.5  # in pixels; the radius must equal the kernel's BLUR_RADIUS
_GAUSSIAN = [math.exp(-distance * distance / (2 * _BLUR_SIGMA**2)) for distance in range(_BLUR_RADIUS + 1)]
_BLUR_TAPS = (np.array(_GAUSSIAN) / (2 * sum(_GAUSSIAN) - 1)).astype(np.float32)
_DARK_BACKGROUND, _LIGHT_BACKGROUND = 25, 230  # sRGB gray levels
# Smaller tiles take less memory, but a larger fraction of the time goes to their blur margins.
_TILE_PIXEL_COUNT, _TILE_WIDTH = 50_000, 384

type LinearRgbReader = Callable[[Rect], Float32Array]  # returns linear RGB (3, rows, columns) of a rectangle


def compute_ssimulacra2(source: UInt32Array, result: UInt32Array | IndexedImage) -> float:
    """Score two images of equal size. With alpha, return the lower of the scores over a dark and a light background.

    All scales are measured at any image size, so an icon is scored like a crop of a larger image.
    """
    check_shape("result", result.indices if isinstance(result, IndexedImage) else result, source.shape)
    result_colors = view_packed(result.palette) if isinstance(result, IndexedImage) else result
    is_opaque = min(source.min(), result_colors.min()) >> 24 == 255
    backgrounds = [_LIGHT_BACKGROUND] if is_opaque else [_DARK_BACKGROUND, _LIGHT_BACKGROUND]
    return _convert_error_to_score(max(_compute_weighted_error(source, result, gray) for gray in backgrounds))


def _convert_error_to_score(error: float) -> float:
    """Apply the metric's published calibration curve to the weighted `error`."""
    error *= 0.9562382616834844
    error *= 2.326765642916932 + error * (6.248496625763138e-05 * error - 0.020884521182843837)
    return 100 - 10 * math.pow(error, 0.6276336467831387)


def _compute_weighted_error(source: UInt32Array, result: UInt32Array | IndexedImage, background_gray: int) -> float:
    readers: list[LinearRgbReader] = [partial(_read_linearized, image, background_gray) for image in (source, result)]
    height, width = source.shape
    weighted_error = 0.0
    for scale in range(_SCALE_COUNT):
        plane_indices = [plane for plane in (_Y, _X, _B) if (scale, plane) in _WEIGHTS]
        next_height, next_width = (height + 1) // 2, (width + 1) // 2
        # A single row or column shrinks along one axis only, so storing its second scale would take twice the
        # memory per pixel. That scale is recomputed from the first instead.
        is_single_line = scale == 0 and min(height, width) == 1
        next_images = None if is_single_line else np.empty((2, 3, next_height, next_width), np.float32)
        norms = _measure_scale(readers, height, width, plane_indices, next_images) / (height * width)
        norms[:, _ERROR_MAP_COUNT:] = np.sqrt(np.sqrt(norms[:, _ERROR_MAP_COUNT:]))
        weighted_error += float((norms * [_WEIGHTS[scale, plane] for plane in plane_indices]).sum())
        if next_images is None:
            readers = [partial(_read_downsampled, reader) for reader in readers]
        else:
            readers = [partial(_read_planes, planes) for planes in next_images]
        height, width = next_height, next_width
    return weighted_error


def _read_linearized(image: UInt32Array | IndexedImage, background_gray: int, rect: Rect) -> Float32Array:
    pixels = view_packed(image.palette).take(image.indices[rect]) if isinstance(image, IndexedImage) else image[rect]
    return xyb.linearize(pixels, background_gray, round_to_8bit=True).reshape(3, *pixels.shape)


def _read_planes(planes: Float32Array, rect: Rect) -> Float32Array:
    return np.ascontiguousarray(planes[:, *rect])


def _read_downsampled(read_previous_scale: LinearRgbReader, rect: Rect) -> Float32Array:
    rows, columns = (slice(2 * span.start, 2 * span.stop) for span in rect)
    linear = read_previous_scale((rows, columns))
    downsampled = np.empty((3, (linear.shape[1] + 1) // 2, (linear.shape[2] + 1) // 2), np.float32)
    _ssim.downsample(linear, downsampled)
    return downsampled


def _measure_scale(
    readers: list[LinearRgbReader], height: int, width: int, plane_indices: list[int], next_images: Float32Array | None
) -> Float64Array:
    """Return the error sums (len(plane_indices), 6) between the source and the result that `readers` read.

    Unless `next_images` (2, 3, rows, columns) is None, fill it with both images at half the resolution.
    """

    def measure_tile(tile: Rect) -> Float64Array:
        (top, bottom), (left, right) = ((span.start, span.stop) for span in tile)
        padded_top, padded_left = max(0, top - _BLUR_RADIUS), max(0, left - _BLUR_RADIUS)
        padded_tile = np.s_[padded_top : bottom + _BLUR_RADIUS, padded_left : min(width, right + _BLUR_RADIUS)]
        interior = np.s_[top - padded_top : bottom - padded_top, left - padded_left : right - padded_left]
        # As in the ssimulacra2 Python package, the blur pads by reflection vertically and with zeros horizontally.
        row_indices = np.arange(top - _BLUR_RADIUS, bottom + _BLUR_RADIUS) % (2 * height)
        row_indices = np.minimum(row_indices, 2 * height - 1 - row_indices) - padded_top
        xyb_images = []
        for image_index, read_rect in enumerate(readers):
            linear = read_rect(padded_tile)
            if next_images is not None:
                next_tile = next_images[image_index, :, top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2]
                _ssim.downsample(linear[:, *interior], next_tile)
            xyb_images.append(xyb.from_linear(linear.reshape(3, -1), _PLANE_GAINS).reshape(linear.shape))
        source_xyb, result_xyb = xyb_images
        sums = np.zeros((len(plane_indices), 2 * _ERROR_MAP_COUNT))
        for plane, plane_sums in zip(plane_indices, sums, strict=True):
            _ssim.accumulate_errors(
                source_xyb[plane],
                result_xyb[plane],
                row_indices,
                left - padded_left,
                right - left,
                _PLANE_OFFSETS[plane],
                _BLUR_TAPS,
                plane_sums,
            )
        return sums

    # Tiles start on even rows and columns, so that each can be downsampled independently.
    tile_height = _TILE_PIXEL_COUNT // min(width, _TILE_WIDTH) & ~1
    tiles = list(product(split_range(height, tile_height), split_range(width, _TILE_WIDTH)))
    return np.asarray(np.sum(parallel_map(measure_tile, tiles), axis=0))
