"""Rate-distortion remapping for the LZ77-based formats, PNG and lossless WebP."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from imgquant.image.indexed import get_bit_depth
from imgquant.runtime.arrays import Float32Array
from imgquant.runtime.bounds import check_range

from . import _lz77, _rate_model
from .distortion import BeamParams, RemapParams, RemapResult, check_remap_params, run_remap_kernel

if TYPE_CHECKING:
    from ._distortion import DistortionModel, ModelArguments

# Quantization steps of the mean luma, luma slope and mean chroma in a hash key, in units of sqrt(rd_lambda).
# Smaller steps find matches with less distortion, but fewer of them.
_MEAN_STEP, _SLOPE_STEP, _CHROMA_STEP = 1.4, 5.1, 6.7
_MIN_HASH_LAMBDA = 0.5  # bounds the quantization steps from below
# A candidate is replaced once its cost exceeds that of the best path by this fraction of its match start cost.
_EVICTION_THRESHOLD = 0.55
# Omitting horizontal chroma diffusion saves a sixth of the candidates' time. It is never omitted above this
# coefficient, where gradients would show hatching artifacts, nor above this candidate count, where speed matters less.
_MAX_OMITTED_CHROMA_COEFFICIENT, _MAX_FAST_CANDIDATES = 0.25, 32
# Scales the vertical luma diffusion when horizontal chroma diffusion is omitted, or errors would form streaks.
_FAST_BELOW_FACTOR = 0.88
_MAX_REPEAT_CANDIDATES = 8  # one per pixel of a block; they save 1% of the bytes of graphics
_PRIOR_LITERAL_COUNT = 2000  # the weight of the histogram in the initial rate model, in literals
_MAX_BUCKET_SIZE, _MAX_POSITION = 256, 2**31 - 1  # the kernel's bucket heads are uint8, and its positions int32


class RateParams(NamedTuple):
    """The parameters of a format's rate model."""

    literal_scale: float  # multiplies the code length of a literal; above 1, as a match also helps later matches
    match_bits: float  # the rate of a length code
    length_bits: float  # the rate of each of the first CHARGED_MATCH_BYTES bytes of a match
    window_size: int  # the maximum distance, in bytes
    neighbor_discount: float  # bits subtracted for a match with the adjacent pixels of the rows above
    run_bits: float = 14  # the rate of coding a flat run separately, which a match that spans the run saves


PNG_RATE_PARAMS = RateParams(
    literal_scale=1.1, match_bits=2.2, length_bits=0.6, window_size=32_768, neighbor_discount=0
)
WEBP_RATE_PARAMS = RateParams(
    literal_scale=1.35, match_bits=6.0, length_bits=0.4, window_size=1_000_000, neighbor_discount=3
)


class SearchParams(NamedTuple):
    candidate_count: int  # match candidates, a multiple of 8; each doubling saves about 2% of the bytes
    bucket_size: int  # positions per hash bucket; a power of two, at least _lz77.GROUP_SIZE
    lzw_beam: BeamParams  # replaces the other fields for GIF


class Lz77SearchConfig(NamedTuple):
    """The candidate counts and the fields of SearchStruct in _lz77.pxd."""

    window_size: int  # bytes
    neighbor_discount: float
    run_bits: float
    candidate_count: int
    bucket_size: int
    pack_shift: int  # log2 of the pixels per byte
    repeat_candidate_count: int  # candidates that try exact repeats instead of similar pixels
    diffuses_chroma: bool  # whether candidates diffuse chroma error horizontally
    mean_scale: float  # reciprocal quantization steps of the sums in a hash key
    slope_scale: float
    chroma_scale: float
    eviction_threshold: float
    length_bits: float  # per pixel


def remap_lz77(
    params: RemapParams,
    rate_params: RateParams,
    search_params: SearchParams,
    bands: list[slice],
    *,
    collect_residuals: bool = False,
) -> RemapResult:
    """Select the indices that minimize distortion + rd_lambda * rate. Matches do not cross the row ranges `bands`."""
    candidate_count, bucket_size = search_params.candidate_count, search_params.bucket_size
    check_remap_params(params)
    check_range("window_size", rate_params.window_size, 1, _rate_model.MAX_WINDOW_SIZE)
    check_range("bucket_size", bucket_size, _lz77.GROUP_SIZE, _MAX_BUCKET_SIZE)
    if candidate_count:
        # The kernel divides by the count of whole buckets that fit after the fixed candidates.
        check_range("candidate_count", candidate_count, _lz77.FIXED_CANDIDATE_COUNT + bucket_size, _lz77.MAX_CANDIDATES)
    pixels_per_byte = _rate_model.BITS_PER_BYTE // get_bit_depth(len(params.palette))
    pack_shift = pixels_per_byte.bit_length() - 1
    row_byte_count = -(-params.input.pixels.shape[1] // pixels_per_byte)
    stride = (row_byte_count + 1) * pixels_per_byte  # includes the filter byte
    byte_counts = _estimate_byte_counts(params, pixels_per_byte)
    step_unit = math.sqrt(max(params.rd_lambda, _MIN_HASH_LAMBDA))
    is_fast = not (pack_shift or params.has_alpha) and 0 < candidate_count <= _MAX_FAST_CANDIDATES
    diffuses_chroma = not is_fast or params.diffusion.right[1] > _MAX_OMITTED_CHROMA_COEFFICIENT
    if not diffuses_chroma:
        luma, chroma = params.diffusion.below
        params = params._replace(diffusion=params.diffusion._replace(below=(_FAST_BELOW_FACTOR * luma, chroma)))
    hashed_count = max(0, candidate_count - _lz77.FIXED_CANDIDATE_COUNT)
    config = Lz77SearchConfig(
        window_size=rate_params.window_size,
        neighbor_discount=rate_params.neighbor_discount,
        run_bits=rate_params.run_bits,
        candidate_count=candidate_count,
        bucket_size=bucket_size,
        pack_shift=pack_shift,
        repeat_candidate_count=min(_MAX_REPEAT_CANDIDATES, hashed_count // 2) if params.input.is_graphics else 0,
        diffuses_chroma=diffuses_chroma,
        mean_scale=1 / (_lz77.HASH_LENGTH * step_unit * _MEAN_STEP),
        slope_scale=1 / (_lz77.HASH_LENGTH // 2 * step_unit * _SLOPE_STEP),
        chroma_scale=1 / (_lz77.HASH_LENGTH * step_unit * _CHROMA_STEP),
        eviction_threshold=_EVICTION_THRESHOLD,
        length_bits=rate_params.length_bits / pixels_per_byte,
    )

    def create_kernel(model_arguments: ModelArguments, row_count: int) -> DistortionModel:
        # Without candidates the history holds one row. Hashing may read past the last row, by less than one batch.
        position_count = _lz77.FIRST_POSITION + stride * (row_count if candidate_count else 1) + _lz77.HASH_BATCH_SIZE
        check_range("the history length", position_count, 1, _MAX_POSITION)
        return _lz77.Lz77Search(
            model_arguments,
            config,
            _rate_model.RateModel(pack_shift, rate_params.literal_scale, rate_params.match_bits, byte_counts),
            indices=np.zeros(position_count, np.uint8),
            history=np.empty((1 + params.has_alpha, position_count), np.int32),
            buckets=np.zeros(_lz77.BUCKET_COUNT * bucket_size, np.int32),
        )

    return run_remap_kernel(params, create_kernel, bands, collect_residuals=collect_residuals)


def _estimate_byte_counts(params: RemapParams, pixels_per_byte: int) -> Float32Array:
    """Return the initial literal counts of the rate model, (LITERAL_COUNT,). They are 0 if `pixels_per_byte` > 1."""
    unlocked_bins = slice(params.input.flat_bin_count, None)
    pixel_counts = params.input.bin_pixel_counts[unlocked_bins] * (pixels_per_byte == 1)
    byte_counts = np.bincount(params.bin_entries[unlocked_bins], pixel_counts, _rate_model.LITERAL_COUNT)
    return np.asarray(byte_counts * (_PRIOR_LITERAL_COUNT / (byte_counts.sum() + 1)), np.float32)
