"""Sparse user palettes and ordered dithering."""

import io

import numpy as np
import pytest
from helpers import load_sample
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import imgquant

BLACK_WHITE = ["000000", "ffffff"]
THREE_COLORS = [*BLACK_WHITE, "ff0000"]
SEVEN_COLORS = [*THREE_COLORS, "00ff00", "0000ff", "ffff00", "ff8000"]
every_method = pytest.mark.parametrize("dither", [1, "ordered"])


@every_method
@settings(max_examples=20)
@given(color=st.tuples(*[st.integers(30, 225)] * 3))
def test_quantize_flat_color_in_gamut_keeps_mean(dither, color):
    palette = [*SEVEN_COLORS, "00ffff", "ff00ff"]
    output = imgquant.quantize(np.full((64, 64, 3), color, np.uint8), palette=palette, dither=dither).to_array()
    assert np.abs(output.mean(axis=(0, 1)) - color).max() <= 6


@pytest.mark.parametrize("palette", [THREE_COLORS, SEVEN_COLORS])
@pytest.mark.parametrize("loss", [None, 0])
def test_quantize_photo_with_sparse_palette_has_no_color_cast(palette, loss):
    source, wall = load_sample("astronaut.png")[:200], np.s_[20:80, 300:340]
    output = imgquant.quantize(source, palette=palette, loss=loss).to_array()
    assert np.abs(output[wall].mean(axis=(0, 1)) - source[wall].mean(axis=(0, 1))).max() <= 6


@every_method
def test_quantize_gray_levels_in_black_and_white_stay_in_order(dither):
    levels = np.array([*range(16, 239, 8), 239], np.uint8)
    output = imgquant.quantize(levels.repeat(48)[np.newaxis].repeat(48, 0), palette=BLACK_WHITE, dither=dither)
    means = output.to_array().reshape(48, len(levels), -1).mean(axis=(0, 2))
    assert np.abs(means - levels).max() <= 4
    assert (np.diff(means) > 0).all()


def test_quantize_color_outside_gamut_keeps_luma_and_does_not_bleed():
    source = np.full((64, 128, 3), 128, np.uint8)
    source[:, :64] = 0, 200, 0
    output = imgquant.quantize(source, palette=BLACK_WHITE).to_array()
    assert output[:, :64].mean() == pytest.approx(0.587 * 200, abs=4)
    assert output[:, 64:68].mean() == pytest.approx(128, abs=8)


@every_method
def test_quantize_with_alpha_keeps_transparent_and_opaque_pixels(dither):
    source = load_sample("icon.png", "RGBA")
    alpha = imgquant.quantize(source, palette=[*SEVEN_COLORS, "00000000"], dither=dither).to_array()[..., 3]
    assert (alpha[source[..., 3] == 0] == 0).all()
    assert (alpha[source[..., 3] == 255] == 255).all()


def test_quantize_ordered_local_change_leaves_other_pixels_unchanged():
    before = load_sample()
    after = before.copy()
    after[40:60, 50:70] = 200, 30, 30
    first, second = (
        imgquant.quantize(pixels, palette=SEVEN_COLORS, dither="ordered").indices for pixels in (before, after)
    )
    first[40:60, 50:70] = second[40:60, 50:70]
    assert np.array_equal(first, second)


def test_animate_ordered_restores_pattern_behind_moving_shape():
    frames = np.full((12, 40, 90, 3), 100, np.uint8)
    for index in range(1, 11):
        frames[index, 11:20, 7 * index : 7 * index + 9] = 255
    data = imgquant.animate(frames, palette=BLACK_WHITE, dither="ordered", format="gif").data
    first, *_, last = (np.array(frame.convert("L")) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(data))))
    assert first.mean() == pytest.approx(100, abs=4)
    assert np.array_equal(first, last)
