"""Remapping pixels to palette indices, with the rate-distortion search that suits the output format."""

import numpy as np

from imgquant.image.bands import get_row_bands
from imgquant.mapping.distortion import RemapInput, RemapParams, RemapResult
from imgquant.mapping.lz77 import PNG_RATE_PARAMS, WEBP_RATE_PARAMS, SearchParams, remap_lz77
from imgquant.palette.importance import TILE_SIZE
from imgquant.parameters import Format
from imgquant.runtime.parallel import parallel_map, split_range
lazy from imgquant.lzw.codec import get_lzw_bands, remap_lzw

from .config import EncoderConfig
from .rd_model import MIN_LAMBDA

# The search needs over 100 bytes for each pixel of a row, so a wider image is remapped in vertical strips. At this
# width no match reaches the row above anyway, and no GIF is wider.
_MAX_STRIP_WIDTH = 65_536


def remap_bands(
    params: RemapParams, format: Format, search: SearchParams, bands: list[slice], *, collect_residuals: bool = False
) -> RemapResult:
    """Remap each band of rows independently, in parallel."""
    if format == "gif":
        return remap_lzw(params, search.lzw_beam, bands, collect_residuals=collect_residuals)
    if params.rd_lambda == MIN_LAMBDA:
        search = search._replace(candidate_count=0)
    rates = WEBP_RATE_PARAMS if format == "webp" else PNG_RATE_PARAMS
    return remap_lz77(params, rates, search, bands, collect_residuals=collect_residuals)


def remap_image(
    params: RemapParams, search: SearchParams, config: EncoderConfig, *, collect_residuals: bool = False
) -> RemapResult:
    """Remap a still image of any size."""
    height, width = params.input.pixels.shape
    shape = height, min(width, _MAX_STRIP_WIDTH)
    bands = get_lzw_bands(*shape) if config.format == "gif" else get_row_bands(*shape, config.effort, config.format)
    if width <= _MAX_STRIP_WIDTH:
        return remap_bands(params, config.format, search, bands, collect_residuals=collect_residuals)

    def remap_strip(columns: slice) -> RemapResult:
        strip_params = params._replace(input=_crop_columns(params.input, columns))
        return remap_bands(strip_params, config.format, search, bands, collect_residuals=collect_residuals)

    indices, residual_sums = zip(*parallel_map(remap_strip, split_range(width, _MAX_STRIP_WIDTH)), strict=True)
    return RemapResult(np.hstack(indices), np.sum(residual_sums, axis=0))


def _crop_columns(remap_input: RemapInput, columns: slice) -> RemapInput:
    tile_columns = slice(columns.start // TILE_SIZE, -(-columns.stop // TILE_SIZE))
    return remap_input._replace(
        pixels=remap_input.pixels[:, columns].copy(),
        importance_map=remap_input.importance_map[:, tile_columns].copy(),
        bin_indices=remap_input.bin_indices[:, columns].copy(),
    )
