"""The WebP encoder stores indexed images losslessly."""

import struct

import numpy as np
from helpers import SAMPLE_DIRECTORY, make_noise, open_image
from hypothesis import given
from hypothesis import strategies as st

import imgquant
from imgquant import IndexedImage
from imgquant.formats.webp import encoder as webp
from imgquant.image.metadata import Metadata

EFFORTS = ["fast", "normal", "max"]


def assert_round_trip(indices, effort="normal", palette=None):
    palette = make_noise(256, 1, 4)[: int(indices.max()) + 1, 0] if palette is None else palette
    image = IndexedImage(palette, np.ascontiguousarray(indices, np.uint8))
    data = webp.encode_indexed(image, Metadata(), effort)
    assert np.array_equal(np.array(open_image(data)), image.to_array())


def make_gray_palette(color_count=256):
    return np.array([[level, level, level, 255] for level in range(color_count)], np.uint8)


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.sampled_from([1, 2, 3, 4, 5, 16, 17, 256]),
    st.sampled_from([0, 0.01, 0.3, 1]),
    st.sampled_from(EFFORTS),
    st.integers(0, 999),
)
def test_encode_indexed_random_image_round_trips(height, width, color_count, noise_fraction, effort, seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((height, width))
    pattern = rows // rng.integers(1, 9) * rng.integers(4) + columns // rng.integers(1, 9) * rng.integers(4)
    indices = np.where(rng.random(rows.shape) < noise_fraction, rng.integers(0, 256, rows.shape), pattern) % color_count
    assert_round_trip(
        indices, effort, make_gray_palette(color_count) if seed % 2 else make_noise(color_count, 1, 4, seed)[:, 0]
    )


def test_encode_indexed_with_metadata_sets_vp8x_flags():
    image = imgquant.quantize(open_image((SAMPLE_DIRECTORY / "icon.png").read_bytes()))
    data = webp.encode_indexed(image, Metadata(icc_profile=b"odd", exif=b"II*\0x", xmp=b"<x/>"), "fast")
    decoded = open_image(data)
    assert (decoded.info["icc_profile"], decoded.info["exif"], decoded.info["xmp"]) == (b"odd", b"II*\0x", b"<x/>")
    assert np.array_equal(np.array(decoded), image.to_array())
    assert struct.unpack_from("<I4s4sIB", data, 4) == (len(data) - 8, b"WEBP", b"VP8X", 10, 0x3C)
