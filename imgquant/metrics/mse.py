"""Mean squared error and PSNR, with color error weighted by alpha."""

import math

from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_packed
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.bounds import check_indices, check_shape
from imgquant.runtime.parallel import parallel_map, split_range

from . import _difference

_CHUNK_PIXEL_COUNT = 1_000_000  # per thread task; smaller chunks balance better but add scheduling overhead
_ZERO_ERROR_PSNR = 100.0  # in decibels; replaces infinity, which JSON cannot represent


def compute_sse(source: UInt32Array, result: UInt32Array | IndexedImage) -> float:
    """Return the squared error summed over all pixels and channels of two images of equal size."""
    pixels, chunks = source.ravel(), split_range(source.size, _CHUNK_PIXEL_COUNT)
    if isinstance(result, IndexedImage):
        indices, palette = result.indices.ravel(), view_packed(result.palette)
        check_shape("the flattened result", indices, pixels.shape)
        check_indices("result.indices", indices, len(palette))
        return sum(
            parallel_map(lambda chunk: _difference.compute_indexed_sse(pixels[chunk], indices[chunk], palette), chunks)
        )
    result_pixels = result.ravel()
    check_shape("the flattened result", result_pixels, pixels.shape)
    return sum(parallel_map(lambda chunk: _difference.compute_sse(pixels[chunk], result_pixels[chunk]), chunks))


def compute_psnr(mse: float, *, lossless: bool) -> float | None:
    """Return PSNR in decibels, or None if `lossless`. `mse` can be 0 even though invisible samples changed."""
    if lossless:
        return None
    return 10 * math.log10(255**2 / mse) if mse else _ZERO_ERROR_PSNR
