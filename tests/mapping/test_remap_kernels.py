"""The remap kernels and palette refinement, compared with naive oracles."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import load_sample
from PIL import Image

from imgquant.image.color.spaces import REMAP_SPACE, pack_rgba, unpack_rgba
from imgquant.lzw.codec import remap_lzw
from imgquant.mapping.distortion import LARGE_PALETTE_DIFFUSION, BeamParams, RemapInput, RemapParams
from imgquant.mapping.lz77 import PNG_RATE_PARAMS, SearchParams, remap_lz77
from imgquant.mapping.palette_refinement import refine_palette

SIZE = 64
BANDS, BEAM = [slice(0, SIZE)], BeamParams(16, 8)
PIXELS = np.array(Image.fromarray(load_sample()).convert("RGBA").resize((SIZE, SIZE))).view(np.uint32)[..., 0]


@pytest.fixture(params=["lz77", "lzw"])
def remap(request):
    if request.param == "lzw":
        return lambda params: remap_lzw(params, BEAM, BANDS, collect_residuals=True)
    return lambda params: remap_lz77(params, PNG_RATE_PARAMS, SearchParams(32, 4, BEAM), BANDS, collect_residuals=True)


def compute_distances(palette):
    """Return the Euclidean distance from each pixel to each entry, (pixel count, k)."""
    pixels, entries = (REMAP_SPACE.from_rgba(unpack_rgba(colors))[:, :3] for colors in (PIXELS.ravel(), palette))
    return np.linalg.norm(pixels[:, np.newaxis] - entries, axis=2)


def compute_errors(palette, indices):
    return compute_distances(palette)[np.arange(PIXELS.size), indices.ravel()]


def build_params(color_count, rd_lambda, flat_bin_count=0):
    """Return undithered parameters with a random palette and one histogram bin per pixel."""
    palette = np.sort(np.random.default_rng(0).choice(np.unique(PIXELS), color_count, replace=False))
    bin_indices = np.arange(PIXELS.size, dtype=np.uint16).reshape(PIXELS.shape)
    importance_map = np.ones((SIZE // 4, SIZE // 4), np.float32)
    remap_input = RemapInput(PIXELS, importance_map, bin_indices, np.ones(PIXELS.size), flat_bin_count, False)
    nearest = compute_distances(palette).argmin(axis=1).astype(np.uint8)
    return RemapParams(remap_input, palette, nearest, rd_lambda, LARGE_PALETTE_DIFFUSION, 0)


@pytest.mark.parametrize("color_count", [2, 4, 16, 64])
def test_remap_lambda_near_zero_selects_nearest_entry(remap, color_count):
    params = build_params(color_count, 1e-3)
    excess = compute_errors(params.palette, remap(params).indices) - compute_distances(params.palette).min(axis=1)
    # The kernels round entries to integer coordinates, which moves each by at most sqrt(3) / 2.
    assert excess.max() <= np.sqrt(3)


@pytest.mark.parametrize("color_count", [16, 64])
def test_remap_locked_pixels_keep_bin_entry(remap, color_count):
    locked_count = PIXELS.size // 2
    params = build_params(color_count, 5000, locked_count)
    is_changed = remap(params).indices.ravel() != params.bin_entries
    assert not is_changed[:locked_count].any()
    assert is_changed[locked_count:].any()


def test_remap_higher_lambda_deflates_smaller(remap):
    sizes = [len(zlib.compress(remap(build_params(64, rd_lambda)).indices)) for rd_lambda in (1, 100, 5000)]
    assert sizes[0] > sizes[1] > sizes[2]


def test_remap_transparent_index_keeps_only_matching_reference(remap):
    params = build_params(15, 1)
    reference = PIXELS.copy()
    reference[SIZE // 2 :] = pack_rgba(np.array([[255.0, 0, 255, 255]]))[0]
    canvas = SimpleNamespace(get_reconstructed_rows=reference.__getitem__, composite_rows=lambda *_: None)
    palette = np.append(params.palette, np.uint32(0))
    is_kept = remap(params._replace(palette=palette, reference_canvas=canvas, transparent_index=15)).indices == 15
    assert is_kept[: SIZE // 2].mean() > 0.95
    assert not is_kept[SIZE // 2 :].any()


def test_refine_palette_lowers_error_and_keeps_fixed_colors(remap):
    params = build_params(16, 1)
    refined = refine_palette(params, remap(params).residual_sums, params.palette[:1])
    before, after = (np.square(compute_distances(palette).min(axis=1)).sum() for palette in (params.palette, refined))
    assert after < 0.9 * before
    assert params.palette[0] in refined
