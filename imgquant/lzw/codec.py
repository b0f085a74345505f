"""Rate-distortion remapping and LZW encoding for GIF."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from imgquant.mapping.distortion import BeamParams, RemapParams, RemapResult, check_remap_params, run_remap_kernel
from imgquant.runtime.arrays import UInt8Array
from imgquant.runtime.bounds import check_indices, check_range
from imgquant.runtime.parallel import split_range_evenly

from . import _lzw_encoder, _lzw_search

if TYPE_CHECKING:
    from imgquant.mapping._distortion import DistortionModel, ModelArguments

# Smaller bands give more parallelism and larger files, since each band starts with an empty dictionary.
_BAND_PIXELS = 400_000
_MIN_CODE_SIZE = 2  # the smallest LZW minimum code size that GIF allows
# Bounds on the output size. At worst each pixel takes a 12-bit code, and each full dictionary adds a clear code.
_MAX_BYTES_PER_PIXEL, _MAX_BYTES_PER_BAND, _MAX_TRAILER_BYTES = 1.6, 4, 8


class LzwSearchConfig(NamedTuple):
    """The fields of SearchStruct in _lzw_search.pxd. BeamParams documents the first two."""

    beam_width: int
    extend_threshold_bits: float
    code_bits: float = _lzw_encoder.MAX_CODE_WIDTH  # the rate of starting a new string
    commit_lag: int = 12  # pixels that a commit leaves undecided; at 4 files are 2% larger, and at 30 no smaller
    slack_bits: float = 7  # how much more an extended path may cost than the best new string; at 2 files are 3% larger
    equivalent_bits: float = 0.3  # penalty on the equivalent index of a locked pixel, which duplicates strings


def get_lzw_bands(height: int, width: int) -> list[slice]:
    """Return the row ranges of a still image. The search and the encoder both reset the dictionary at each one."""
    return split_range_evenly(height, height * width / _BAND_PIXELS)


def remap_lzw(
    params: RemapParams, beam: BeamParams, bands: list[slice], *, collect_residuals: bool = False
) -> RemapResult:
    """Select the indices that minimize distortion + rd_lambda * rate for `encode_lzw` with the same `bands`."""
    check_remap_params(params)
    check_range("beam_width", beam.beam_width, 1, _lzw_search.MAX_BEAM_WIDTH)
    config = LzwSearchConfig(beam.beam_width, beam.extend_threshold_bits)

    def create_kernel(model_arguments: ModelArguments, row_count: int) -> DistortionModel:
        encoder = _lzw_encoder.LzwEncoder(_lzw_encoder.MAX_CODE_SIZE, np.empty(0, np.uint8))
        return _lzw_search.LzwSearch(model_arguments, config, encoder)

    return run_remap_kernel(params, create_kernel, bands, collect_residuals=collect_residuals)


def encode_lzw(indices: UInt8Array, code_size: int, bands: list[slice]) -> bytes:
    """Return the LZW code stream of `indices` (height, width), with a clear code before each row range in `bands`."""
    check_range("code_size", code_size, _MIN_CODE_SIZE, _lzw_encoder.MAX_CODE_SIZE)
    check_indices("indices", indices, 1 << code_size)
    band_sizes = [indices[band].size for band in bands]
    check_range("the pixel count of the smallest band", min(band_sizes, default=0), 1)
    check_range("the pixel count of all bands", sum(band_sizes), indices.size, indices.size)
    capacity = int(_MAX_BYTES_PER_PIXEL * indices.size) + _MAX_BYTES_PER_BAND * len(bands) + _MAX_TRAILER_BYTES
    output = np.empty(capacity, np.uint8)
    encoder = _lzw_encoder.LzwEncoder(code_size, output)
    for band in bands:
        encoder.encode(indices[band].ravel())
    return output[: encoder.finish()].tobytes()
