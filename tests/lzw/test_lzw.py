import numpy as np
import pytest
from helpers import load_sample, open_image
from hypothesis import given, settings
from hypothesis import strategies as st

import imgquant
from imgquant.lzw import codec


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 256), st.integers(1, 300), st.integers(1, 120), st.integers(1, 40))
def test_encode_lzw_random_indices_round_trip_through_pillow(seed, color_count, width, height, run_length):
    random = np.random.default_rng(seed)
    indices = (
        random.integers(0, color_count, width * height, np.uint8)
        .repeat(run_length)[: width * height]
        .reshape(height, width)
    )
    palette = np.column_stack([np.arange(color_count), np.full((color_count, 3), 255)]).astype(np.uint8)
    image = open_image(imgquant.IndexedImage(palette, indices).encode("gif"))
    np.testing.assert_array_equal(np.array(image.convert("RGB"))[..., 0], indices)


@pytest.mark.parametrize("band_pixels", [7, 300, 5000])
def test_encode_gif_several_bands_round_trips_through_pillow(band_pixels, monkeypatch):
    monkeypatch.setattr(codec, "_BAND_PIXELS", band_pixels)
    image = imgquant.quantize(load_sample(), 16, format="gif")
    np.testing.assert_array_equal(np.array(open_image(image.encode()).convert("RGB")), image.to_array())


def test_remap_lzw_photo_gives_smaller_gif_than_remap_lz77():
    for_gif, for_png = (imgquant.quantize(load_sample("coffee.png"), format=format) for format in ("gif", "png"))
    assert len(for_gif.encode("gif")) < 0.85 * len(for_png.encode("gif"))


@pytest.mark.parametrize("band_count", [1, 2, 8])
def test_encode_lzw_each_band_starts_with_clear_code(band_count):
    # Bands this short keep every code 9 bits wide.
    clear_code, end_code = 256, 257
    indices = np.full((band_count, 6), 5, np.uint8)
    data = codec.encode_lzw(indices, 8, [slice(row, row + 1) for row in range(band_count)])
    codes = [int.from_bytes(data, "little") >> offset & 511 for offset in range(0, 8 * len(data) - 8, 9)]
    assert codes == [clear_code, 5, 258, 259] * band_count + [end_code]
