"""Strip-wise PNG decoding, with thresholds lowered so that small files span many strips."""

import struct
import zlib

import numpy as np
import pytest
from helpers import build_png_chunk, decode_with_pypng
from hypothesis import given
from hypothesis import strategies as st

import imgquant
from imgquant.formats.png import decoder
from imgquant.formats.reading import read_image

CHANNEL_COUNTS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
LAYOUTS = [(0, 1), (0, 4), (0, 8), (0, 16), (2, 8), (2, 16), (3, 2), (3, 8), (4, 8), (4, 16), (6, 8), (6, 16)]
ADAM7_PASSES = ["16462646", "77777777", "56565656", "77777777", "36463646", "77777777", "56565656", "77777777"]


def make_random_png(width, height, color_type, depth, interlaced, seed=0, corrupt_stream=lambda stream: stream):
    """Return a PNG of random scanlines. Any bytes after a valid filter type form a valid scanline."""
    rng, rows = np.random.default_rng(seed), b""
    for adam7_pass in "1234567" if interlaced else [None]:
        for y in range(height):
            if pixel_count := sum(adam7_pass in (None, ADAM7_PASSES[y % 8][x % 8]) for x in range(width)):
                row_bytes = (pixel_count * depth * CHANNEL_COUNTS[color_type] + 7) // 8
                rows += bytes([rng.integers(5)]) + rng.bytes(row_bytes)
    stream = corrupt_stream(zlib.compress(rows))
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            build_png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, interlaced)),
            build_png_chunk(b"PLTE", rng.bytes(3 << depth)) if color_type == 3 else b"",
            *(build_png_chunk(b"IDAT", stream[offset : offset + 100]) for offset in range(0, len(stream), 100)),
            build_png_chunk(b"IEND", b""),
        ]
    )


def read_in_strips(data, strip_pixels, streamed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "_STRIP_PIXELS", strip_pixels)
        if streamed:
            patch.setattr(decoder, "_BUFFER_BASE_BYTES", -(10**9))
        return read_image(data, 10**6).image.pixels[..., None].view(np.uint8)


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.integers(1, 20), st.integers(1, 20), st.booleans(), st.integers(1, 60), st.booleans(), st.integers(0, 99))
def test_decode_png_in_strips_matches_pypng(layout, width, height, interlaced, strip_pixels, streamed, seed):
    data = make_random_png(width, height, *layout, interlaced, seed)
    assert np.array_equal(read_in_strips(data, strip_pixels, streamed), decode_with_pypng(data))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "corrupt_stream",
    [
        lambda stream: stream[:-50],
        lambda stream: zlib.compress(zlib.decompress(stream)[:-1]) + b"and more",
        lambda stream: zlib.compress(zlib.decompress(stream)[:-61] + b"\5" + bytes(60)),
    ],
)
def test_decode_png_corrupt_last_strip_raises(corrupt_stream, streamed):
    with pytest.raises(imgquant.ImgquantError, match="export it again"):
        read_in_strips(make_random_png(20, 20, 2, 8, False, corrupt_stream=corrupt_stream), 20, streamed)
