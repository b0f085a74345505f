"""Seeded properties of compressed animations, checked by decoding with Pillow.

IMGQUANT_ANIMATION_SEEDS=N runs N generated animations instead of the default sample.
"""

import io
import os
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from animation_builders import (
    build_gif,
    build_gif_graphic_control,
    build_gif_image,
    build_gif_loop_extension,
    decode_animation_with_pillow,
)
from helpers import count_colors, load_sample, make_noise, zero_transparent_pixels
from PIL import Image

import imgquant
from imgquant.encoder.animation import analysis
from imgquant.runtime.parallel import limit_threads

FORMATS = ("gif", "png", "webp")
FORMAT_PAIRS = list(product(FORMATS, repeat=2))
SEED_COUNT = int(os.environ.get("IMGQUANT_ANIMATION_SEEDS", "57"))
REGRESSION_SEEDS = [1064]  # an orange spot over pink, where leaving the pixels unchanged costs fewer bits
SATURATED_COLORS = [(255, 120, 0), (0, 200, 40), (230, 0, 200), (20, 60, 255), (240, 20, 20), (0, 220, 230)]
OPTION_SETS = [
    {},
    {},
    {"effort": "fast"},
    {"effort": "max"},
    {"k": 256},
    {"k": 255},
    {"k": 64},
    {"k": 4},
    {"loss": 0},
    {"loss": 20},
    {"dither": 0},
    {"plain": True},
    {"lossless": True},
    {"palette": ["00000000", "000000", "ffffff", "e07040", "2040c0"]},
    {"palette": ["00000000", *(f"{level:02x}{level * 7 % 256:02x}80" for level in range(255))]},
    {"keep_colors": ["ff00ff", "010203"]},
    {"keep_colors": ["00000000", "ff00ff"]},
    {"resize": 23},
    {"k": 16, "effort": "fast"},
]
# These options leave enough palette entries for every hue, and do not trade visible error for rate.
FULL_QUALITY_OPTIONS = {"effort", "keep_colors", "dither"}


class Clip(NamedTuple):
    frames: np.ndarray  # (count, height, width, 4)
    durations: list[int]  # in milliseconds
    play_count: int = 0


def add_alpha(rgb):
    return np.dstack([rgb, np.full(rgb.shape[:2], 255)]).astype(np.uint8)


def generate_scene(rng, height, width):
    """Return an opaque RGBA image: flat, a gray ramp, a photo or noise."""
    kind = rng.integers(4)
    if kind == 0:
        return add_alpha(np.full((height, width, 3), rng.integers(256)))
    if kind == 1:
        return add_alpha(np.broadcast_to(np.linspace(20, 240, width)[:, np.newaxis], (height, width, 3)))
    if kind == 2:
        top, left = rng.integers(128 - height), rng.integers(128 - width)
        return add_alpha(load_sample()[top : top + height, left : left + width, rng.permutation(3)])
    return add_alpha(make_noise(height, width, 3, rng.integers(2**32)))


def generate_clip(rng):
    """Return a Clip, and a bool mask (count, height, width) of its spots: saturated rectangles of up to 3x3 pixels."""
    height, width = rng.integers(6, 56), rng.integers(24, 72)
    canvas, spot_mask = generate_scene(rng, height, width), np.zeros((height, width), bool)
    corner_size = rng.choice([0, 3])
    events = ["spot", "spot", "patch", "scene", "fade"]
    events += [[], [], ["erase"], ["erase", "semi-transparent"]][rng.integers(4)]
    frames, spot_masks = [], []
    for _ in range(rng.integers(2, 14)):
        for rows in (slice(corner_size), slice(height - corner_size, None)):
            canvas[rows, :corner_size] = canvas[rows, width - corner_size :] = 0
        if not frames or (canvas != frames[-1]).any():
            frames.append(canvas.copy())
            spot_masks.append(spot_mask & (canvas[..., 3] == 255))
        event = rng.choice(events)
        top, left = rng.integers(height), rng.integers(width)
        row_count, column_count = rng.integers(1, 4 if event == "spot" else 40, 2)
        region = np.s_[:, :] if event in ("scene", "fade") else np.s_[top : top + row_count, left : left + column_count]
        spot_mask[region] = event == "spot"
        if event == "spot":
            canvas[region] = (*rng.choice(SATURATED_COLORS), 255)
        elif event == "fade":
            canvas[..., :3] = canvas[..., :3] * 0.97
        elif event == "erase":
            canvas[region] = 0
        else:
            canvas[region] = generate_scene(rng, height, width)[region]
            if event == "semi-transparent":
                canvas[region][..., 3] = rng.integers(1, 255, canvas[region].shape[1])
    if len(frames) == 1:
        return generate_clip(rng)
    durations = (10 * rng.integers(2, 40, len(frames))).tolist()
    return Clip(np.array(frames), durations, int(rng.choice([0, 1, 3]))), np.array(spot_masks)


def encode_clip(clip, format):
    """Return the encoded file and its RGBA frames, which for GIF are reduced to 255 colors and 1-bit alpha."""
    if format != "gif":
        first_frame, *later_frames = map(Image.fromarray, clip.frames)
        output, options = io.BytesIO(), {"lossless": True, "method": 0, "quality": 0, "compress_level": 1}
        first_frame.save(
            output,
            format,
            save_all=True,
            append_images=later_frames,
            duration=clip.durations,
            loop=clip.play_count,
            **options,
        )
        return output.getvalue(), clip.frames
    blocks, frames = [build_gif_loop_extension(max(clip.play_count - 1, 0))] * (clip.play_count != 1), []
    for frame, duration in zip(clip.frames, clip.durations, strict=True):
        indexed = Image.fromarray(frame[..., :3]).quantize(255, Image.Quantize.MAXCOVERAGE)
        palette = np.resize(np.uint8(indexed.getpalette()), (256, 3))
        indices = np.where(frame[..., 3] < 128, 255, indexed)
        blocks += [build_gif_graphic_control(duration // 10, 2, 255), build_gif_image(indices, color_table=palette)]
        frames.append(zero_transparent_pixels(np.dstack([palette[indices], 255 * (indices != 255)]).astype(np.uint8)))
    return build_gif(clip.frames.shape[2:0:-1], (), *blocks), np.array(frames)


def decode_aligned_frames(data, clip):
    """Return the canvas that `data` displays during each frame of `clip`. Asserts equal timing and play count."""
    frames, durations, play_count = decode_animation_with_pillow(data)
    ends, expected_ends = np.cumsum(durations), np.cumsum(clip.durations)
    assert ends[-1] == expected_ends[-1]
    assert set(ends) <= set(expected_ends)
    assert play_count == clip.play_count
    return zero_transparent_pixels(np.array(frames)[np.searchsorted(ends, expected_ends)]).astype(int)


def compute_mse(expected, actual, durations):
    """Return the duration-weighted MSE over premultiplied RGB, and over alpha if `expected` has transparency."""
    errors = expected[..., :3] * (expected[..., 3:] / 255) - actual[..., :3] * (actual[..., 3:] / 255)
    sums = np.square(errors).sum(axis=3) + np.square(expected[..., 3] - actual[..., 3])
    return np.average(sums.mean(axis=(1, 2)), weights=durations) / (3 + (expected[..., 3].min() < 255))


def compute_chroma(pixels):
    """Return complex numbers whose angle is the hue of RGBA `pixels` (n, 4), and whose magnitude is 0 for gray."""
    return pixels[:, :3] @ np.exp(2j * np.pi * np.arange(3) / 3)


def set_window_frames(monkeypatch, frame_count):
    """End the initial analysis window after `frame_count` small frames."""
    monkeypatch.setattr(analysis, "_MAX_INITIAL_PIXELS", frame_count * analysis._MIN_FRAME_PIXELS - 1)


@pytest.mark.parametrize("seed", sorted({*range(SEED_COUNT), *REGRESSION_SEEDS}))
def test_compress_generated_animation_matches_source(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    input_format, output_format = FORMAT_PAIRS[seed % len(FORMAT_PAIRS)]
    options = OPTION_SETS[seed % len(OPTION_SETS)]
    set_window_frames(monkeypatch, rng.choice([1, 2, 4, 100]))
    clip, spot_mask = generate_clip(rng)
    source, expected = encode_clip(clip, input_format)
    if "resize" in options:
        expected = decode_aligned_frames(imgquant.compress(source, format="png", lossless=True, **options).data, clip)
    expected = zero_transparent_pixels(expected).astype(int)
    alphas = expected[..., 3]
    if output_format == "gif":
        alphas = 255 * (alphas >= 128)

    def compress(thread_count):
        with limit_threads(thread_count):
            return imgquant.compress(source, format=output_format, **options)

    try:
        data, report = compress(1)
    except imgquant.ImgquantError:
        exceeds_gif = (alphas != expected[..., 3]).any() or max(map(count_colors, expected)) > 255
        if options.get("lossless") and output_format == "gif" and exceeds_gif:
            return
        raise
    assert compress(3).data == data

    actual = decode_aligned_frames(data, clip)
    assert report.duration == pytest.approx(sum(clip.durations) / 1000)
    assert report.mse == pytest.approx(compute_mse(expected, actual, clip.durations))
    is_binary = (alphas == 0) | (alphas == 255)
    np.testing.assert_array_equal(actual[..., 3][is_binary], alphas[is_binary])
    is_static = (expected[1:] == expected[:-1]).all(axis=3)
    np.testing.assert_array_equal(actual[1:][is_static], actual[:-1][is_static])
    if options.get("lossless"):
        np.testing.assert_array_equal(actual, expected)
    if options.get("k", 256) < 256 and report.status != "kept":
        assert count_colors(actual) <= options["k"]
    if "palette" in options:
        entries = {tuple(bytes.fromhex(color.ljust(8, "f"))) for color in options["palette"]}
        assert set(map(tuple, actual.reshape(-1, 4).tolist())) <= entries
    if options.keys() <= FULL_QUALITY_OPTIONS:
        errors = np.abs(actual - expected)[..., :3] * (actual[..., 3:] == 255)
        # The mean error reaches 26 on noise, which masks it. Displaying a different noise frame would give 85.
        assert errors.mean(axis=(1, 2, 3)).max() < 32
        # If noise uses up the palette, a spot can lose saturation, but its hue stays within 30 degrees.
        expected_chroma, actual_chroma = compute_chroma(expected[spot_mask]), compute_chroma(actual[spot_mask])
        assert (np.abs(actual_chroma) > np.abs(expected_chroma) / 2).all()
        assert (np.abs(np.angle(actual_chroma / expected_chroma, deg=True)) < 30).all()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("options", [{}, {"keep_colors": ["ff00ff"]}, {"loss": 0}], ids=str)
def test_compress_colorful_frame_with_transparent_corners_keeps_every_frame(format, options, monkeypatch):
    set_window_frames(monkeypatch, 2)
    frames = np.full((6, 48, 64, 4), 255, np.uint8)
    frames[:, :3, :3] = 0
    frames[1:, 4, 4, :3] = 0
    for index in (2, 3, 4):
        frames[index, 8:, 8:, :3] = make_noise(40, 56, 3, index)
    clip = Clip(frames, [100] * 6)
    actual = decode_aligned_frames(imgquant.compress(encode_clip(clip, "webp")[0], format=format, **options).data, clip)
    np.testing.assert_array_equal(actual[..., 3], frames[..., 3])
    assert np.abs(actual - frames).mean(axis=(1, 2, 3)).max() < 12


def build_late_spot_clip(background, frame_count, spot_size):
    """Return a Clip and its spot mask. One pixel blinks until the last frames, each of which adds a saturated spot."""
    frames = np.repeat(add_alpha(background)[np.newaxis], frame_count, axis=0)
    frames[::2, 0, 0, :3], frames[1::2, 0, 0, :3] = 0, 255
    frames[-len(SATURATED_COLORS) :, 0, 0] = frames[-len(SATURATED_COLORS) - 1, 0, 0]
    spot_mask = np.zeros(frames.shape[:3], bool)
    for index, color in enumerate(SATURATED_COLORS):
        region = np.s_[index - len(SATURATED_COLORS) :, 20 : 20 + spot_size, 8 + 9 * index : 8 + 9 * index + spot_size]
        frames[region], spot_mask[region] = (*color, 255), True
    return Clip(frames, [50] * frame_count), spot_mask


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("effort", "spot_size"), [("fast", 1), ("normal", 1), ("normal", 5), ("max", 1)])
@pytest.mark.parametrize(("background", "window_frames"), [("gray", 2), ("photo", 2), ("photo", 100)])
def test_compress_late_spot_preserves_color(format, effort, spot_size, background, window_frames, monkeypatch):
    set_window_frames(monkeypatch, window_frames)
    pixels = load_sample()[:64, 32:112]
    clip, spot_mask = build_late_spot_clip(pixels[..., [1, 1, 1]] if background == "gray" else pixels, 10, spot_size)
    source, _ = encode_clip(clip, "png")
    actual = decode_aligned_frames(imgquant.compress(source, format=format, effort=effort).data, clip)
    assert np.abs(actual - clip.frames)[spot_mask].max() <= 25


@pytest.mark.parametrize("format", FORMATS)
def test_compress_spot_after_default_window_preserves_color(format):
    frame_count = analysis._MAX_INITIAL_PIXELS // analysis._MIN_FRAME_PIXELS + 10
    clip, spot_mask = build_late_spot_clip(load_sample()[:32, :64, [1, 1, 1]], frame_count, 1)
    actual = decode_aligned_frames(imgquant.compress(encode_clip(clip, "png")[0], format=format).data, clip)
    assert np.abs(actual - clip.frames)[spot_mask].max() <= 25
