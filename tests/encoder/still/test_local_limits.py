"""The worst region of an image, which a mean score hides."""

import io

import numpy as np
import oxipng
import pytest
from artifact_metrics import measure_banding, measure_color_error
from helpers import SAMPLE_DIRECTORY, SMALL_PHOTO_PATH, decode_with_pillow, load_sample, make_text_screenshot
from PIL import Image
from scipy import ndimage

import imgquant


def make_gradient_fill():
    pixels = np.pad(make_text_screenshot(), ((0, 240), (0, 376), (0, 0)), constant_values=255)
    x = np.linspace(0, 1, 520)[:, np.newaxis]
    pixels[200:330, 40:560] = (1 - x) * np.array([225, 248, 230]) + x * np.array([112, 220, 140])
    return pixels


def make_window_shadow():
    window = np.tile(make_text_screenshot(), (2, 2, 1))
    pixels = np.zeros((480, 608, 4), np.uint8)
    pixels[95:415, 80:528, 3] = 150
    pixels[..., 3] = ndimage.gaussian_filter(pixels[..., 3].astype(float), 24).round()
    pixels[80:400, 80:528] = np.dstack([window, np.full(window.shape[:2], 255)])
    return pixels


@pytest.mark.parametrize("make_image", [make_gradient_fill, make_window_shadow])
@pytest.mark.parametrize("options", [{}, {"effort": "max"}, {"format": "webp"}], ids=str)
def test_compress_gradient_stays_within_local_limits(make_image, options):
    source = make_image()
    data, report = imgquant.compress(Image.fromarray(source), score=True, **options)
    assert report.psnr is not None
    assert report.score >= 91
    assert measure_banding(source, decode_with_pillow(data)) <= 0.45
    assert measure_color_error(source, decode_with_pillow(data)) <= 25


@pytest.mark.parametrize("effort", ["fast", "normal", "max"])
def test_quantize_single_saturated_pixels_keep_their_hue(effort):
    source = np.pad(make_text_screenshot(), ((0, 200), (0, 300), (0, 0)), constant_values=255)
    marks = np.array([(255, 140, 0), (0, 170, 170), (200, 0, 200), (0, 200, 0)], np.uint8)
    source[300, 50:450:100] = marks
    output = imgquant.quantize(source, effort=effort).to_array()
    assert np.abs(output[300, 50:450:100].astype(int) - marks).max() <= 40


def test_compress_photo_faded_to_transparent_keeps_opaque_colors():
    source = load_sample("coffee.png", "RGBA")
    source[..., 3] = np.linspace(255, 1, source.shape[1])
    data, report = imgquant.compress(Image.fromarray(source), score=True)
    assert report.score >= 62
    assert measure_color_error(source, decode_with_pillow(data)) <= 36


@pytest.mark.parametrize("quality", [70, 80])
def test_compress_chart_at_low_quality_keeps_grid_lines(quality):
    output = decode_with_pillow(imgquant.compress(SAMPLE_DIRECTORY / "chart.png", quality=quality).data)[..., :3]
    for axes in ((0, 1, 2), (1, 0, 2)):
        expected, actual = (pixels.transpose(axes).astype(int) for pixels in (load_sample("chart.png"), output))
        left, right = np.roll(expected, 2, 1), np.roll(expected, -2, 1)
        contrast = np.abs(expected - left).max(axis=2)
        is_straight = [
            (np.roll(plane, shift, 0) == plane).all(axis=2) for plane in (expected, left) for shift in (-4, 4)
        ]
        is_line = np.all(is_straight, axis=0) & (left == right).all(axis=2) & (contrast >= 6)
        assert is_line.sum() > 1000
        assert (np.abs(actual - np.roll(actual, 2, 1)).max(axis=2) >= contrast / 3)[is_line].all()


@pytest.mark.parametrize("k", [4, 8, 16, 32])
def test_compress_small_palette_is_not_both_larger_and_worse_than_plain(k):
    default, plain = (imgquant.compress(SMALL_PHOTO_PATH, k, plain=plain, score=True).report for plain in (False, True))
    assert default.output_bytes <= plain.output_bytes or default.score >= plain.score


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.85, 0.65)])
@pytest.mark.parametrize("k", [16, 64])
def test_compress_monochrome_photo_leaves_oxipng_little(tint, k):
    gray = ndimage.gaussian_filter(load_sample("astronaut.png", "L")[:256, :256].astype(float), 2)
    data = imgquant.compress(Image.fromarray((gray[..., np.newaxis] * tint).astype(np.uint8)), k).data
    assert Image.open(io.BytesIO(data)).mode == "P"
    assert len(oxipng.optimize_from_memory(data, level=2)) >= 0.97 * len(data)
