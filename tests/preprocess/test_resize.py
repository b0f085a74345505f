from fractions import Fraction

import numpy as np
import pytest
from animation_builders import build_apng_chunks, build_png, decode_frames, make_random_frames
from helpers import make_noise, zero_transparent_pixels
from hypothesis import given
from hypothesis import strategies as st

from imgquant.formats.png import animation_decoder, chunks
from imgquant.image.animation import Animation, Frame
from imgquant.image.packed import view_channels, view_packed
from imgquant.image.rect import get_full_rect, is_empty_rect
from imgquant.preprocess.resize import fit_size_to_bounds, resize_animation, resize_pixels
from imgquant.runtime.parallel import limit_threads

# (source length, target length) along one axis
LENGTH_PAIRS = st.integers(1, 40).flatmap(lambda length: st.tuples(st.just(length), st.integers(1, length)))


def resize_rgba(rgba, size):
    return view_channels(resize_pixels(view_packed(rgba), size))


def compute_hamming_weights(source_length, target_length):
    """Return the resampling matrix (target_length, source_length)."""
    source_centers = (np.arange(source_length) + 0.5) * target_length / source_length
    distance = source_centers - (np.arange(target_length)[:, np.newaxis] + 0.5)
    weights = np.sinc(distance) * (0.54 + 0.46 * np.cos(np.pi * distance)) * (abs(distance) < 1)
    return weights / weights.sum(axis=1, keepdims=True)


def resize_with_matrices(rgba, size):
    """Return unrounded RGBA from a direct float64 implementation of the resize."""
    srgb, alpha = rgba[..., :3] / 255, rgba[..., 3:] / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    row_weights = compute_hamming_weights(rgba.shape[0], size[1])
    column_weights = compute_hamming_weights(rgba.shape[1], size[0])
    premultiplied = np.dstack([linear * alpha, alpha])
    resampled = np.einsum("ay,bx,yxc->abc", row_weights, column_weights, premultiplied, optimize=True)
    linear = (resampled[..., :3] / resampled[..., 3:].clip(1e-12)).clip(0)
    srgb = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return 255 * np.dstack([srgb, resampled[..., 3:]])


@pytest.mark.parametrize(
    ("bounds", "expected_size"),
    [
        ((800, None), (800, 450)),
        ((None, 540), (960, 540)),
        ((800, 100), (178, 100)),
        ((4000, 4000), (1920, 1080)),
        ((None, None), (1920, 1080)),
        ((1, None), (1, 1)),
    ],
)
def test_fit_size_to_bounds_any_bounds_keeps_aspect_ratio_without_upscaling(bounds, expected_size):
    assert fit_size_to_bounds((1920, 1080), *bounds) == expected_size


@given(LENGTH_PAIRS, LENGTH_PAIRS, st.sampled_from([(255,), (0, 255), (0, 1, 128, 255)]), st.integers(0, 1000))
def test_resize_pixels_random_image_matches_matrix_resize(widths, heights, alphas, seed):
    (source_width, source_height), target_size = zip(widths, heights, strict=True)
    rgba = make_noise(source_height, source_width, 4, seed)
    rgba[..., 3] = np.random.default_rng(seed).choice(alphas, rgba.shape[:2])
    rgba = zero_transparent_pixels(rgba)
    actual, expected = resize_rgba(rgba, target_size), resize_with_matrices(rgba, target_size)
    expected[actual[..., 3] == 0, :3] = 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.6)


def test_resize_pixels_multiple_strips_matches_matrix_resize_at_any_thread_count():
    rgba, size = make_noise(700, 900, 4) | 1, (500, 389)
    with limit_threads(1):
        single_threaded = resize_rgba(rgba, size)
    np.testing.assert_array_equal(resize_rgba(rgba, size), single_threaded)
    np.testing.assert_allclose(single_threaded, resize_with_matrices(rgba, size), rtol=0, atol=0.6)


def test_resize_pixels_uniform_color_preserves_value():
    for level in range(256):
        assert (resize_rgba(np.full((7, 11, 4), level, np.uint8), (4, 3)) == level).all()


def test_resize_pixels_black_and_white_averages_in_linear_light():
    rgba = np.array([[[0, 0, 0, 255], [255, 255, 255, 255]]], np.uint8)
    assert resize_rgba(rgba, (1, 1)).tolist() == [[[188, 188, 188, 255]]]


@given(LENGTH_PAIRS, LENGTH_PAIRS, st.sampled_from([(255,), (0, 90, 255)]), st.integers(0, 1000))
def test_resize_animation_random_frames_equals_resize_of_full_canvases(widths, heights, alphas, seed):
    source_size, target_size = zip(widths, heights, strict=True)
    frames = make_random_frames(seed, source_size, alphas=alphas)
    apng = build_png(build_apng_chunks(frames, default_image=make_noise(*source_size[::-1], 4)))
    animation = animation_decoder.decode_animation(chunks.parse_chunks(apng))
    canvases, durations = decode_frames(animation)
    resized_canvases, resized_durations = decode_frames(resize_animation(animation, target_size))
    np.testing.assert_array_equal(resized_canvases, [resize_rgba(canvas, target_size) for canvas in canvases])
    assert resized_durations == durations


def test_resize_animation_oversized_dirty_rects_shrinks_them_to_changed_pixels():
    original = view_packed(make_noise(100, 100, 4) | 1)
    modified = original.copy()
    modified[50, 50] = 0
    frames = [Frame(pixels, Fraction(1), get_full_rect((100, 100))) for pixels in (original, modified, modified)]
    animation = Animation((100, 100), 3, 0, frames.__iter__)
    _, changed_frame, duplicate_frame = resize_animation(animation, (50, 50)).iter_frames()
    assert changed_frame.pixels[changed_frame.dirty_rect].size <= 9
    assert is_empty_rect(duplicate_frame.dirty_rect)
