"""An invalid size or index raises before a kernel runs, and no exception ends a stream silently."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import encode_with_pillow, load_sample

from imgquant.clustering import fit
from imgquant.clustering.divisive_init import init_divisive
from imgquant.clustering.points import WeightedPoints
from imgquant.clustering.search import KMeansLimits
from imgquant.errors import ImgquantError
from imgquant.formats.deflate.encoder import ParseParams, deflate_rows
from imgquant.formats.jpeg.validation import check_scans
from imgquant.image.animation import Frame
from imgquant.image.color import xyb
from imgquant.image.indexed import IndexedImage
from imgquant.lzw.codec import encode_lzw, remap_lzw
from imgquant.mapping.distortion import LARGE_PALETTE_DIFFUSION, BeamParams, RemapInput, RemapParams
from imgquant.mapping.lz77 import PNG_RATE_PARAMS, SearchParams, remap_lz77
from imgquant.metrics.mse import compute_sse
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.palette.histogram import (
    build_histogram,
    composite_indices,
    find_unique_colors,
    find_used_entries,
    look_up_indices,
)
from imgquant.parameters import ClusteringOptions
from imgquant.preprocess.lookahead import analyze_lookahead
from imgquant.runtime.bounds import KernelArgumentError
from imgquant.runtime.parallel import limit_threads, parallel_imap

PALETTE = np.array([0xFF000000, 0xFFFFFFFF], np.uint32)
INDICES = np.eye(8, dtype=np.uint8)
PIXELS, BIN_INDICES = PALETTE[INDICES], INDICES.astype(np.uint16)
IMPORTANCE_MAP = np.ones((2, 2), np.float32)
REMAP_INPUT = RemapInput(PIXELS, IMPORTANCE_MAP, BIN_INDICES, np.array([56.0, 8.0]), 0, False)
PARAMS = RemapParams(REMAP_INPUT, PALETTE, np.array([0, 1], np.uint8), 1, LARGE_PALETTE_DIFFUSION, 1)
BEAM, BANDS, FULL_RECT = BeamParams(16, 8), [slice(0, 8)], np.s_[0:8, 0:8]
FRAME = Frame(PIXELS, Fraction(1), FULL_RECT)
POINTS = WeightedPoints(np.eye(3))


def run_lz77(params=PARAMS, bands=BANDS, candidate_count=32, bucket_size=4):
    return remap_lz77(params, PNG_RATE_PARAMS, SearchParams(candidate_count, bucket_size, BEAM), bands)


def run_lzw(params=PARAMS, bands=BANDS, beam_width=16):
    return remap_lzw(params, BeamParams(beam_width, 8), bands)


def replace_input(**fields):
    return PARAMS._replace(input=REMAP_INPUT._replace(**fields))


@pytest.mark.parametrize("remap", [run_lz77, run_lzw])
def test_remap_valid_params_returns_indices(remap):
    assert np.array_equal(remap().indices, INDICES)


@pytest.mark.parametrize("remap", [run_lz77, run_lzw])
@pytest.mark.parametrize(
    ("message", "params", "bands"),
    [
        ("palette length is 257", PARAMS._replace(palette=np.arange(257, dtype=np.uint32)), BANDS),
        ("palette length is 0", PARAMS._replace(palette=PALETTE[:0]), BANDS),
        ("transparent_index is 2", PARAMS._replace(transparent_index=2), BANDS),
        ("transparent_index is -1", PARAMS._replace(transparent_index=-1), BANDS),
        ("maximum of bin_entries", PARAMS._replace(bin_entries=np.array([0, 2], np.uint8)), BANDS),
        ("maximum of bin_indices", replace_input(bin_indices=BIN_INDICES + 1), BANDS),
        ("bin_indices has shape", replace_input(bin_indices=BIN_INDICES[:4]), BANDS),
        ("row count of importance_map", replace_input(importance_map=IMPORTANCE_MAP[:1]), BANDS),
        ("column count of importance_map", replace_input(importance_map=np.ones((2, 1), np.float32)), BANDS),
        ("bin_weights", replace_input(bin_weights=np.ones(1, np.float32)), BANDS),
        ("band.stop is 9", PARAMS, [slice(0, 9)]),
        ("band.start is -1", PARAMS, [slice(-1, 8)]),
    ],
)
def test_remap_invalid_params_raises(remap, message, params, bands):
    with pytest.raises(KernelArgumentError, match=message):
        remap(params, bands)


INVALID_CALLS = {
    "candidate_count is 520": lambda: run_lz77(candidate_count=520),
    "candidate_count is 8": lambda: run_lz77(candidate_count=8),
    "bucket_size is 0": lambda: run_lz77(bucket_size=0),
    "beam_width is 127": lambda: run_lzw(beam_width=127),
    "code_size is 9": lambda: encode_lzw(INDICES, 9, BANDS),
    "maximum of indices is 4": lambda: encode_lzw(INDICES * 4, 2, BANDS),
    "smallest band": lambda: encode_lzw(INDICES, 2, []),
    "all bands": lambda: encode_lzw(INDICES, 2, BANDS * 2),
    "center count is 0": lambda: POINTS.assign(np.empty((0, 3))),
    "centers has shape": lambda: POINTS.find_nearest(np.zeros((2, 4))),
    "weights has shape .4": lambda: WeightedPoints(np.eye(3), np.ones(4)),
    "dimension count is 5": lambda: init_divisive(WeightedPoints(np.eye(5)), np.empty((0, 5)), 2),
    "frame count is 17": lambda: analyze_lookahead(PIXELS, [FRAME] * 17, FULL_RECT),
    "frame.pixels has shape": lambda: analyze_lookahead(PIXELS, [FRAME, FRAME._replace(pixels=PIXELS[:4])], FULL_RECT),
    "top of rect is -4": lambda: analyze_lookahead(PIXELS, [FRAME], np.s_[-4:8, 0:8]),
    "background_gray is 256": lambda: xyb.linearize(PIXELS, 256, round_to_8bit=True),
    "linear has shape": lambda: xyb.from_linear(np.zeros((2, 4), np.float32), (1, 1, 1)),
    "maximum of bin_indices": lambda: look_up_indices(BIN_INDICES, np.zeros(1, np.uint8)),
    "canvas has shape": lambda: composite_indices(PIXELS[:4].copy(), INDICES, PALETTE, None),
    "maximum of indices is 2": lambda: composite_indices(PIXELS.copy(), INDICES * 2, PALETTE, None),
    "column stride": lambda: composite_indices(PIXELS.copy()[:, ::-1], INDICES, PALETTE, None),
    "maximum of indices is 1": lambda: find_used_entries(INDICES, 1),
    "importance_map has shape": lambda: build_histogram(PIXELS, IMPORTANCE_MAP[:1], PALETTE, 100),
    "exact color count is 2": lambda: build_histogram(PIXELS, IMPORTANCE_MAP, PALETTE, 1),
    "exact color count is 4096": lambda: build_histogram(
        PIXELS, IMPORTANCE_MAP, np.arange(4096, dtype=np.uint32), 5000
    ),
    "max_count is 65536": lambda: find_unique_colors(PIXELS, 65_536),
    "flattened result": lambda: compute_sse(PIXELS, PIXELS[:4]),
    "result.indices": lambda: compute_sse(PIXELS, IndexedImage(np.zeros((1, 4), np.uint8), INDICES)),
    "result has shape": lambda: compute_ssimulacra2(PIXELS, PIXELS[:4]),
    "byte count of rows": lambda: deflate_rows(INDICES[:0], ParseParams(16, 0, 0, 1)),
    "passes is 0": lambda: deflate_rows(INDICES, ParseParams(16, 0, 0, 0)),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_kernel_wrapper_invalid_argument_raises(message):
    with pytest.raises(KernelArgumentError, match=message):
        INVALID_CALLS[message]()


def test_check_scans_zero_height_raises():
    data = bytearray(encode_with_pillow(load_sample(), "JPEG"))
    height_offset = data.index(b"\xff\xc0") + 5
    data[height_offset : height_offset + 2] = bytes(2)
    with pytest.raises(ImgquantError, match="damaged"):
        check_scans(bytes(data))


@pytest.mark.parametrize("thread_count", [1, 3])
def test_parallel_imap_stop_iteration_from_callee_raises(thread_count):
    def process_item(item):
        if item == 2:
            raise StopIteration
        return item

    with limit_threads(thread_count), pytest.raises(RuntimeError, match="StopIteration"):
        list(parallel_imap(process_item, range(5)))


def test_fit_stop_iteration_in_restart_raises(monkeypatch):
    states = iter([POINTS.assign(np.eye(3))])
    monkeypatch.setattr(fit, "run_method", lambda *_: next(states))
    with pytest.raises(RuntimeError, match="StopIteration"):
        fit.fit_centers(
            POINTS, 3, ClusteringOptions(init="random", restarts=2), KMeansLimits(1, 0, 0), np.empty((0, 3))
        )
