"""Visual quality of graphics under default options: flat regions, thin lines and gradients."""

import numpy as np
import pytest
from helpers import decode_with_pillow, encode_with_pillow, load_sample, make_noise, make_text_screenshot, run_cli_json
from PIL import Image, ImageDraw

import imgquant

LINE_COLORS = [(31, 119, 180), (255, 127, 14), (44, 160, 44), (214, 39, 40), (148, 103, 189), (140, 86, 75)]
BACKGROUND_COLOR, PANEL_COLOR = (255, 255, 255), (234, 234, 242)


def compress_to_rgb(pixels, k=None, **options):
    return decode_with_pillow(imgquant.compress(encode_with_pillow(pixels), k, format="png", **options).data)[..., :3]


def make_chart():
    """Return a 600x400 RGB chart of intersecting antialiased lines, 2 pixels wide."""
    supersampled = Image.new("RGB", (2400, 1600), BACKGROUND_COLOR)
    draw, x = ImageDraw.Draw(supersampled), np.arange(200, 2200, 20)
    draw.rectangle((160, 160, 2239, 1439), PANEL_COLOR)
    for index, color in enumerate(LINE_COLORS):
        y = 800 + 550 * np.sin(x / (170 + 60 * index) + index)
        draw.line(np.column_stack([x, y]).ravel().tolist(), color, 8)
    return np.array(supersampled.reduce(4))


def make_color_wheel(size):
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    hue, radius = np.arctan2(y, x) / (2 * np.pi) % 1, np.hypot(x, y)
    planes = hue * 255, np.where(radius < 0.95, radius / 0.95, 0) * 255, np.full_like(hue, 255)
    return np.array(Image.merge("HSV", [Image.fromarray(plane.astype(np.uint8)) for plane in planes]).convert("RGB"))


@pytest.mark.parametrize("effort", ["fast", "normal", "max"])
def test_compress_chart_preserves_flat_regions_and_line_colors(effort):
    pixels = make_chart()
    result = compress_to_rgb(pixels, effort=effort).astype(int)
    for flat in (BACKGROUND_COLOR, PANEL_COLOR):
        assert (result[(pixels == flat).all(axis=2)] == flat).all()
    for color in LINE_COLORS:
        errors = np.abs(result[(pixels == color).all(axis=2)] - color).max(axis=1)
        assert np.median(errors) <= 12
        assert np.percentile(errors, 99) <= 40


@pytest.mark.parametrize("make_image", [make_chart, make_text_screenshot])
def test_compress_graphics_with_lower_loss_increases_score_and_size(make_image):
    default, low_loss, zero_loss = (
        imgquant.compress(encode_with_pillow(make_image()), loss=loss, score=True).report for loss in (None, 0.1, 0)
    )
    assert 89 < default.score < low_loss.score <= zero_loss.score + 0.2
    assert default.output_bytes < low_loss.output_bytes <= zero_loss.output_bytes


def test_compress_color_wheel_scores_near_zero_loss():
    default, zero_loss = (
        imgquant.compress(encode_with_pillow(make_color_wheel(500)), 256, loss=loss, score=True).report.score
        for loss in (None, 0)
    )
    assert zero_loss >= default > max(68, zero_loss - 4)


def test_compress_color_wheel_has_no_horizontal_hue_streaks():
    pixels = make_color_wheel(500)
    errors = (compress_to_rgb(pixels, 256).astype(float) - pixels)[130:370, 130:370]
    hues = errors[..., 0] - errors[..., 2]
    horizontal, vertical = hues.reshape(240, -1, 8).mean(axis=2).std(), hues.reshape(-1, 8, 240).mean(axis=1).std()
    assert horizontal < 1.3 * vertical


def make_single_line_chart(swatch_count=0):
    """Return a 600x400 RGB chart with one antialiased curve, a caption and `swatch_count` flat patches."""
    supersampled = Image.new("RGB", (2400, 1600), BACKGROUND_COLOR)
    draw, x = ImageDraw.Draw(supersampled), np.arange(100, 2300, 10)
    draw.line(np.column_stack([x, 700 + 500 * np.sin(x / 150)]).ravel().tolist(), LINE_COLORS[0], 8)
    draw.text((100, 1300), "Monthly readings, 0123456789", "black", font_size=70)
    pixels = np.array(supersampled.resize((600, 400), Image.Resampling.LANCZOS))
    for index in range(swatch_count):
        pixels[370:390, 22 * index : 22 * index + 20] = 250 - 9 * index, 40 + 7 * index, 100 + 50 * (index % 3)
    return pixels


@pytest.mark.parametrize("effort", ["normal", "max"])
def test_compress_simple_chart_uses_4_bit_depth(effort):
    data, report = imgquant.compress(encode_with_pillow(make_single_line_chart()), effort=effort, score=True)
    assert report.psnr is not None
    assert (data[24], report.score >= 91.5) == (4, True)


@pytest.mark.parametrize("effort", ["fast", "normal", "max"])
def test_compress_chart_with_swatches_keeps_swatches_exact(effort):
    pixels = make_single_line_chart(swatch_count=24)
    assert np.array_equal(compress_to_rgb(pixels, effort=effort)[370:390], pixels[370:390])


@pytest.mark.parametrize("make_image", [make_chart, make_text_screenshot])
def test_compress_graphics_at_max_effort_scores_just_above_92(make_image):
    source = encode_with_pillow(make_image())
    default, low_loss = (imgquant.compress(source, effort="max", loss=loss, score=True).report for loss in (None, 0.5))
    assert 92 <= default.score < 93
    assert default.output_bytes < low_loss.output_bytes


@pytest.mark.parametrize("effort", ["normal", "max"])
def test_compress_graphics_with_explicit_loss_1_matches_default(effort):
    source = encode_with_pillow(make_single_line_chart())
    assert imgquant.compress(source, effort=effort, loss=1).data == imgquant.compress(source, effort=effort).data


def test_compress_below_min_quality_reduces_loss():
    report = imgquant.compress(encode_with_pillow(load_sample()), loss=30, min_quality=75, score=True).report
    assert report.score >= 75
    assert "encoded with less loss" in report.message


def test_compress_above_min_quality_is_unchanged():
    assert (
        imgquant.compress(encode_with_pillow(load_sample()), min_quality=60).data
        == imgquant.compress(encode_with_pillow(load_sample())).data
    )


def test_compress_unreachable_min_quality_falls_back_to_lossless():
    data, report = imgquant.compress(encode_with_pillow(load_sample(), compress_level=1), 4, min_quality=90)
    assert np.array_equal(decode_with_pillow(data)[..., :3], load_sample())
    assert "would score under 90" in report.message


@pytest.mark.parametrize(("flags", "exact"), [((), True), (("--min-quality", 0), False), (("-k", 256), False)])
def test_compress_in_place_low_score_requires_explicit_option(flags, exact, working_directory):
    pixels = (make_noise(40, 40) | make_noise(40, 40, seed=1) & 1).repeat(8, axis=0).repeat(8, axis=1)
    pixels ^= make_noise(320, 320, seed=2) & 1  # Exactly flat regions would make it a label map.
    (path := working_directory / "mosaic.png").write_bytes(encode_with_pillow(pixels, compress_level=0))
    (report,) = run_cli_json("compress", path, "--in-place", "--score", *flags)
    assert np.array_equal(decode_with_pillow(path.read_bytes())[..., :3], pixels) == exact
    assert (report["score"] >= 70) == exact


def test_compress_flat_grays_with_bilevel_palette_stay_distinct():
    grays = [0, 6, 60, 110, 150, 200, 249, 255]
    result = compress_to_rgb(np.array([grays], np.uint8).repeat(60, axis=0).repeat(60, axis=1), palette=["000", "fff"])
    means = [result[:, 60 * index : 60 * index + 60].mean() for index in range(len(grays))]
    assert means[:2] + means[-2:] == [0, 0, 255, 255]
    assert np.diff(means[1:-1]).min() > 10


@pytest.mark.parametrize("k", [32, 64, None])
@pytest.mark.parametrize("effort", ["fast", "normal", "max"])
@pytest.mark.parametrize("corner", [(0, 0), (101, 586), (203, 310), (386, 77)])
def test_compress_small_flat_patch_in_photo_is_exact(corner, effort, k):
    pixels, patch = load_sample("coffee.png").copy(), tuple(slice(offset, offset + 14) for offset in corner)
    pixels[patch] = (67, 108, 44)
    assert (compress_to_rgb(pixels, k, effort=effort)[patch] == (67, 108, 44)).all()
