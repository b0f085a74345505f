import numpy as np
import pytest

from imgquant.palette.histogram import build_histogram, find_unique_colors


def make_multi_chunk_pixels(color_count):
    """Return an image that spans several chunks, each containing a subset of the colors."""
    random = np.random.default_rng(0)
    color_indices = np.linspace(0, color_count, 1501 * 1203, endpoint=False).astype(int)
    color_indices[::2] += random.integers(0, 1 + color_count // 10, len(color_indices[::2]))
    colors = random.choice(1 << 24, color_count, replace=False).astype(np.uint32) | 0xFF000000
    return colors[color_indices % color_count].reshape(1501, 1203)


@pytest.mark.parametrize("color_count", [1, 256, 5000])
def test_find_unique_colors_multiple_chunks_reconstructs_pixels(color_count):
    pixels = make_multi_chunk_pixels(color_count)
    unique_colors, bin_indices = find_unique_colors(pixels, color_count)
    assert len(unique_colors) == color_count
    assert np.array_equal(unique_colors[bin_indices], pixels)
    assert find_unique_colors(pixels, color_count - 1) is None


def test_build_histogram_weighted_tiles_matches_bincount():
    pixels = make_multi_chunk_pixels(50_000)
    importance_map = np.random.default_rng(1).uniform(0.1, 1, (376, 301)).astype(np.float32)
    flat_colors = pixels[[-1, 0], [0, 0]]
    histogram, bin_indices = build_histogram(pixels, importance_map, flat_colors, 2000)
    weights = importance_map.repeat(4, 0).repeat(4, 1)[:1501, :1203].ravel().astype(float)
    assert np.array_equal(histogram.pixel_counts, np.bincount(bin_indices.ravel()))
    assert np.allclose(histogram.weights, np.bincount(bin_indices.ravel(), weights))
    expected_red = np.bincount(bin_indices.ravel(), weights * (pixels.ravel() & 255)) / histogram.weights
    assert np.allclose(histogram.colors[:, 0], expected_red)
    assert np.abs(expected_red[bin_indices] - (pixels & 255)).max() < 32
    for bin_index, flat_color in enumerate(flat_colors):
        assert np.array_equal(bin_indices == bin_index, pixels == flat_color)


def test_build_histogram_equal_left_or_upper_neighbor_counts_as_repeat():
    pixels = np.random.default_rng(0).integers(0, 4, (37, 50)).astype(np.uint32) * 60 | 0xFF000000
    pixels[10:20] = pixels[10, 0]
    is_repeat = np.zeros(pixels.shape, bool)
    is_repeat[:, 1:] |= pixels[:, 1:] == pixels[:, :-1]
    is_repeat[1:] |= pixels[1:] == pixels[:-1]
    histogram, bin_indices = build_histogram(pixels, np.ones((10, 13), np.float32), np.empty(0, np.uint32), 2000)
    assert histogram.repeat_counts.tolist() == np.bincount(bin_indices.ravel(), is_repeat.ravel()).tolist()
