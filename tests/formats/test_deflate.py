import zlib

import numpy as np
import pytest
from helpers import decode_with_pillow, encode_with_pillow, load_sample, make_noise
from hypothesis import given
from hypothesis import strategies as st

import imgquant
from imgquant.formats.deflate.encoder import ParseParams, deflate_rows
from imgquant.formats.png.encoder import encode_indexed_idat
from imgquant.image.indexed import pack_rows


def make_segment(kind, length, seed):
    """Return `length` bytes. The kinds cover fixed and dynamic blocks, and short and long codes and matches."""
    rng = np.random.default_rng(seed)
    if kind == "noise":
        return rng.bytes(length)
    if kind == "skewed":
        return rng.geometric(0.4, length).astype(np.uint8).tobytes()
    if kind == "runs":
        return rng.integers(0, 256, length, np.uint8).repeat(rng.integers(1, 400, length))[:length].tobytes()
    return np.resize(load_sample(), length).tobytes()


SEGMENTS = st.builds(
    make_segment,
    st.sampled_from(["noise", "skewed", "runs", "photo"]),
    st.one_of(st.integers(1, 300), st.integers(1, 80_000)),
    st.integers(0, 99),
)


@given(
    st.lists(SEGMENTS, min_size=1, max_size=4),
    st.integers(1, 40_000),
    st.builds(ParseParams, st.integers(0, 64), st.integers(-64, 64), st.integers(0, 258), st.integers(1, 2)),
)
def test_deflate_rows_any_input_round_trips_through_zlib(segments, width, params):
    data = np.frombuffer(b"".join(segments), np.uint8)
    width = min(width, len(data))
    rows = data[: len(data) // width * width].reshape(-1, width)
    inflater = zlib.decompressobj()
    stream = deflate_rows(rows, params)
    assert (inflater.decompress(stream), inflater.eof, inflater.unused_data) == (rows.tobytes(), True, b"")


def test_deflate_rows_fibonacci_counts_limits_codes_to_15_bits():
    counts = [round(1.62**rank) for rank in range(1, 26)]
    data = np.random.default_rng(0).permutation(np.arange(25, dtype=np.uint8).repeat(counts))
    assert zlib.decompress(deflate_rows(data.reshape(1, -1), ParseParams(0, 0, 0, 1))) == data.tobytes()


def test_deflate_rows_quantized_photo_is_smaller_than_zlib_level_9():
    rows = imgquant.quantize(load_sample()).indices
    assert len(deflate_rows(rows, ParseParams(8, -32, 0, 1))) < len(zlib.compress(rows.tobytes(), 9))


@pytest.mark.parametrize(("shape", "color_count"), [((701, 333), 200), ((3, 150_001), 3), ((2001, 2500), 2)])
def test_compress_png_with_several_segments_is_lossless(shape, color_count):
    gray = make_noise(*shape, 1)[..., 0] % color_count
    data = imgquant.compress(encode_with_pillow(gray, "BMP"), format="png").data
    assert np.array_equal(decode_with_pillow(data)[..., 0], gray)


def test_encode_indexed_idat_repeated_rows_is_smaller_than_unfiltered():
    blocks = (make_noise(12, 20, 1)[..., 0] // 2).repeat(40, axis=0).repeat(40, axis=1)
    blocks[:40], blocks[100:140, 400:] = 0, 0
    image = imgquant.quantize(np.dstack([blocks] * 3))
    data = imgquant.compress(
        encode_with_pillow(blocks, "BMP"), format="png", palette=image.palette[:, :3].tolist()
    ).data
    assert np.array_equal(decode_with_pillow(data)[..., 0], blocks)
    unfiltered = deflate_rows(pack_rows(image.indices, 8, prefix_bytes=1), ParseParams(128, 0, 258, 2))
    assert len(encode_indexed_idat(image.indices, 8, "normal")) < 0.8 * len(unfiltered)


def test_deflate_rows_overlapping_matches_is_smaller_than_zlib_level_9():
    """The input is glyphs separated by runs of zeros, which either adjacent match can cover."""
    rng = np.random.default_rng(0)
    glyphs = rng.integers(1, 200, (30, 5), np.uint8)
    data = b"".join(glyphs[rng.integers(30)].tobytes() + bytes(rng.integers(30, 60)) for _ in range(3000))
    stream = deflate_rows(np.frombuffer(data, np.uint8).reshape(1, -1), ParseParams(16, -32, 0, 1))
    assert len(stream) < 0.95 * len(zlib.compress(data, 9))
