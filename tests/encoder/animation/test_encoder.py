"""Animation encoding, checked on the decoded frames."""

import io
from fractions import Fraction
from itertools import accumulate, product

import numpy as np
import pytest
from animation_builders import (
    FrameSpec,
    build_apng_chunks,
    build_png,
    build_webp,
    composite_naively,
    decode_frames,
    make_random_frames,
)
from browser import chromium, decode_in_browser  # noqa: F401
from helpers import count_colors, load_sample, make_noise, make_text_screenshot, open_image
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageSequence

import imgquant
from imgquant.analysis.compare import compare_images
from imgquant.encoder.animation import analysis
from imgquant.formats.decoding import decode_file
from imgquant.formats.reading import read_image
from imgquant.image.packed import view_packed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.pipeline.compress import compress_bytes
from imgquant.preprocess import frame_cache
from imgquant.runtime.parallel import limit_threads

FORMATS = ("gif", "png", "webp")
MAX_PIXELS = 10**8
parametrize_format = pytest.mark.parametrize("format", FORMATS)


def encode_apng(frames, duration_ms=100, play_count=0):
    first, *remaining_frames = (Image.fromarray(np.asarray(frame, np.uint8)).convert("RGBA") for frame in frames)
    buffer = io.BytesIO()
    first.save(
        buffer,
        "PNG",
        save_all=True,
        append_images=remaining_frames,
        duration=duration_ms,
        loop=play_count,
        compress_level=1,
    )
    return buffer.getvalue()


def decode_animation(data):
    return decode_frames(decode_file(data, MAX_PIXELS).animation)


def align_frames(source, result):
    """Return the source frames and the result frames displayed at their midpoints, both int (frames, H, W, 4)."""
    (expected, source_durations), (actual, result_durations) = source, result
    midpoints = [
        end - duration / 2 for end, duration in zip(accumulate(source_durations), source_durations, strict=True)
    ]
    result_indices = np.searchsorted(list(accumulate(result_durations)), midpoints, "right")
    return np.array(expected, int), np.array(actual, int)[result_indices]


def compress_and_align(data, format, **options):
    return align_frames(
        decode_animation(data), decode_animation(imgquant.compress(data, format=format, **options).data)
    )


def score_frames(source_frames, result_frames):
    return [
        compute_ssimulacra2(view_packed(source), view_packed(result))
        for source, result in zip(source_frames, result_frames, strict=True)
    ]


def make_panning_frames(frame_count=6):
    return [load_sample()[8 : 8 + 96, 3 * index : 3 * index + 96] for index in range(frame_count)]


def make_ball_frames(frame_count=6, *, antialiased=False):
    """Return RGBA frames of a textured ball moving over a transparent background."""
    y, x = np.ogrid[:60, :100]
    edge_distances = (18 - np.hypot(x - 20 - 11 * index, y - 22 - 3 * index) for index in range(frame_count))
    alphas = ((distance * 60).clip(0, 255) if antialiased else 255 * (distance > 0) for distance in edge_distances)
    return [np.dstack([load_sample()[index : index + 60, :100], alpha]) for index, alpha in enumerate(alphas)]


def make_moving_text_frames(background, frame_count=4):
    """Return 330x100 RGB frames. Columns below 160 are static; in the rest, text moves over the flat `background`."""
    frames, faint_color = [], tuple(channel + 6 for channel in background)
    for index in range(frame_count):
        frame = Image.new("RGB", (330, 100), background)
        frame.paste(Image.fromarray(make_text_screenshot()[:, :100]))
        frame.paste(Image.fromarray(load_sample()[:60, :60]), (100, 0))
        ImageDraw.Draw(frame).text((170 + 13 * index, 20 + 14 * index), "Here", faint_color, font_size=20)
        ImageDraw.Draw(frame).text((290 - 11 * index, 10 + 9 * index), "X", "orange", font_size=24)
        frames.append(np.array(frame))
    return frames


@settings(max_examples=45)
@given(st.integers(0, 2**32), st.sampled_from(FORMATS), st.sampled_from([(255,), (0, 255), (0, 90, 255)]))
def test_compress_random_animation_preserves_alpha_and_duration(seed, format, alphas):
    size = 13, 9
    frame_specs = [FrameSpec(make_noise(9, 13, 4, seed) | np.uint8([0, 0, 0, 255 * (seed % 2 or len(alphas) == 1)]))]
    frame_specs[0].pixels[..., 3] = np.where(frame_specs[0].pixels[..., 3] > 127, 255, 0)
    frame_specs += make_random_frames(seed, size, alphas=alphas)
    data = build_png(build_apng_chunks(frame_specs))
    source = decode_animation(data)
    assert source[1] == composite_naively(size, frame_specs)[1]

    result = decode_animation(imgquant.compress(data, k=8, format=format).data)
    expected, actual = align_frames(source, result)
    assert sum(result[1]) == sum(source[1])
    assert (actual[..., 3][expected[..., 3] == 0] == 0).all()
    assert (actual[..., 3][expected[..., 3] == 255] == 255).all()
    assert count_colors(actual) <= 8
    unchanged = (expected[1:] == expected[:-1]).all(axis=-1)
    assert (actual[1:] == actual[:-1])[unchanged].all()

    if format != "gif" or len(alphas) < 3:
        np.testing.assert_array_equal(*compress_and_align(data, format, lossless=True))


@parametrize_format
@pytest.mark.parametrize(
    "frames",
    [
        make_panning_frames(),
        make_ball_frames(),
        make_ball_frames(antialiased=True),
        make_moving_text_frames((30, 32, 36)),
    ],
    ids=range(4),
)
def test_compress_animation_decodes_identically_in_chromium(chromium, format, frames):  # noqa: F811
    source = encode_apng(frames, [40, 130, 70, 1000, 20, 250][: len(frames)], play_count=3)
    data, report = imgquant.compress(source, format=format, k=256, score=True)
    browser_result, decoded = decode_in_browser(chromium, data), decode_animation(data)
    np.testing.assert_array_equal(browser_result.frames, decoded[0])
    assert browser_result.durations == decode_animation(source)[1]
    assert browser_result.play_count == 3
    assert (report.frames, report.duration) == (len(frames), pytest.approx(float(sum(browser_result.durations))))
    scores = score_frames(decode_animation(source)[0], browser_result.frames)
    assert report.score == pytest.approx(np.average(scores, weights=list(map(float, browser_result.durations))))
    mse, _, score = compare_images(read_image(source, MAX_PIXELS), read_image(data, MAX_PIXELS))
    assert (mse, score) == pytest.approx((report.mse, report.score))


@pytest.mark.parametrize("frames", [make_panning_frames(), make_ball_frames()], ids=["opaque", "transparent"])
def test_compress_gif_decodes_identically_in_pillow(frames):
    data = imgquant.compress(encode_apng(frames), format="gif").data
    pillow_frames = np.array([frame.convert("RGBA") for frame in ImageSequence.Iterator(open_image(data))])
    np.testing.assert_array_equal(pillow_frames * (pillow_frames[..., 3:] > 0), decode_animation(data)[0])


@pytest.mark.parametrize(("input_format", "output_format"), list(product(FORMATS, repeat=2)))
@pytest.mark.parametrize("play_count", [0, 1, 4])
def test_convert_lossless_between_formats_preserves_frames_and_timing(input_format, output_format, play_count):
    source = imgquant.compress(
        encode_apng(make_ball_frames(3), [30, 500, 80], play_count), format=input_format, k=16
    ).data
    result = imgquant.compress(source, format=output_format, lossless=True)
    assert result.format == output_format
    assert decode_file(result.data, MAX_PIXELS).animation.play_count == play_count
    assert decode_animation(result.data)[1] == [Fraction(3, 100), Fraction(1, 2), Fraction(2, 25)]
    np.testing.assert_array_equal(decode_animation(result.data)[0], decode_animation(source)[0])
    assert result.report.psnr is None
    assert imgquant.compress(source, k=4).format == input_format


@parametrize_format
@pytest.mark.parametrize("background", [(246, 246, 244), (30, 32, 36)])
@pytest.mark.parametrize("options", [{}, {"loss": 30}, {"k": 8}, {"quality": 40}, {"effort": "fast"}], ids=str)
def test_compress_moving_text_on_flat_background_leaves_no_ghosting(format, background, options):
    expected, actual = compress_and_align(encode_apng(make_moving_text_frames(background)), format, **options)
    assert count_colors(actual[(expected[..., :3] == background).all(axis=-1) & (np.arange(330) >= 160)]) == 1
    assert (actual[1:, :, :160] == actual[0, :, :160]).all()


@parametrize_format
def test_compress_slow_fade_tracks_mean_color(format):
    frames = [(load_sample()[:48, :64] * (1 - index / 150)).round() for index in range(100)]
    expected, actual = compress_and_align(encode_apng(frames), format)
    assert np.abs((expected - actual).mean(axis=(1, 2))).max() < 2.5


@parametrize_format
@pytest.mark.parametrize("has_late_transparency", [False, True])
def test_compress_late_scene_change_has_low_error(format, has_late_transparency, monkeypatch):
    monkeypatch.setattr(analysis, "_MAX_INITIAL_PIXELS", 30_000)
    tints = [(1, 0.2, 0.2, 1)] * 5 + [(0.1, 0.4, 1, 1)] * 2
    frames = [
        np.dstack([frame, np.full((96, 96), 255)]) * tint
        for frame, tint in zip(make_panning_frames(7), tints, strict=True)
    ]
    frames[-1][:20, :20] *= not has_late_transparency
    expected, actual = compress_and_align(encode_apng(frames), format)
    assert np.abs(expected - actual).mean(axis=(1, 2)).max() < 8


def test_compress_60_fps_to_gif_has_no_timing_drift():
    chunks = build_apng_chunks(
        [FrameSpec(np.full((2, 2, 4), (index, 0, 0, 255), np.uint8), delay=1) for index in range(120)]
    )
    source = build_png(
        (chunk_type, chunk_data[:22] + b"\0\x3c" + chunk_data[24:] if chunk_type == b"fcTL" else chunk_data)
        for chunk_type, chunk_data in chunks
    )
    data, report = imgquant.compress(source, format="gif", loss=0)
    canvases, durations = decode_animation(data)
    assert (sum(durations), min(durations)) == (2, Fraction(2, 100))
    assert f"dropped {120 - len(durations)} frames" in report.message
    assert report.psnr is not None
    for canvas, start in zip(canvases, accumulate([0, *durations[:-1]]), strict=True):
        assert abs(canvas[0, 0, 0] / 60 - start) <= 0.025
    apng_timestamps = accumulate(decode_animation(imgquant.compress(source, lossless=True).data)[1])
    assert list(apng_timestamps) == [round(Fraction(number, 60), 3) for number in range(1, 121)]


@parametrize_format
def test_compress_delay_above_format_limit_preserves_duration(format):
    white = np.zeros((4, 4, 4), np.uint8) + 255
    source = build_png(
        build_apng_chunks([*[FrameSpec(white, delay=60_000)] * 30, FrameSpec(white // 2 | np.uint8([0, 0, 0, 255]))])
    )
    canvases, durations = decode_animation(imgquant.compress(source, k=2, format=format).data)
    assert sum(durations[:-1]) == 18_000
    assert (np.array(canvases[:-1]) == 255).all()


@parametrize_format
def test_compress_flat_animation_within_k_is_exact(format):
    frames = [np.kron(make_noise(4, 6, 3, seed) // 128 * 200, np.ones((8, 8, 1))) for seed in range(5)]
    data, report = imgquant.compress(encode_apng(frames), k=8, format=format)
    np.testing.assert_array_equal(*align_frames(decode_animation(encode_apng(frames)), decode_animation(data)))
    assert (report.mse, report.psnr, report.colors) == (0, None, 8)
    assert report.original_bits == 5 * 32 * 48 * 24


@pytest.mark.parametrize("format", ["png", "webp"])
def test_compress_lossless_truecolor_animation_is_exact(format):
    for frames in (
        make_panning_frames(3),
        make_ball_frames(3, antialiased=True),
        make_moving_text_frames((9, 9, 9), 3),
    ):
        np.testing.assert_array_equal(*compress_and_align(encode_apng(frames), format, lossless=True))


def test_compress_lossless_gif_with_unsupported_pixels_raises():
    with pytest.raises(imgquant.ImgquantError, match="256 colors"):
        imgquant.compress(encode_apng(make_panning_frames(2)), format="gif", lossless=True)
    with pytest.raises(imgquant.ImgquantError, match="semi-transparent"):
        imgquant.compress(encode_apng([np.full((4, 4, 4), level) for level in (200, 100)]), format="gif", lossless=True)


@parametrize_format
def test_compress_animation_with_target_meets_target(format):
    source = encode_apng(make_panning_frames())
    data, report = imgquant.compress(source, format=format, quality=70)
    scores = score_frames(decode_animation(source)[0], decode_animation(data)[0])
    assert 70 <= report.score == pytest.approx(np.mean(scores))
    assert report.score < 73
    assert min(scores) >= 62
    assert 9000 < len(imgquant.compress(source, format=format, max_size="10kB").data) <= 10_000


@parametrize_format
@pytest.mark.parametrize("options", [{}, {"plain": True}], ids=str)
def test_compress_fixed_palette_uses_only_palette_colors(format, options):
    _, actual = compress_and_align(
        encode_apng(make_panning_frames(3)), format, palette=["000000", "ffffff", "e07040"], **options
    )
    assert set(map(tuple, actual.reshape(-1, 4).tolist())) == {(0, 0, 0, 255), (255,) * 4, (224, 112, 64, 255)}


@parametrize_format
def test_compress_full_fixed_palette_keeps_static_region_stable(format):
    frames = make_moving_text_frames((40, 40, 40), 3)
    _, actual = compress_and_align(encode_apng(frames), format, palette=[f"{gray:02x}" * 3 for gray in range(256)])
    assert (actual[..., 0] == actual[..., 2]).all()
    assert (actual[1:, :, :160] == actual[0, :, :160]).all()


def test_compress_resize_and_fps_preserve_duration():
    data, report = imgquant.compress(encode_apng(make_panning_frames(10), 40), format="gif", resize=48, fps=10)
    canvases, durations = decode_animation(data)
    assert canvases[0].shape == (48, 48, 4)
    assert durations == [Fraction(1, 10)] * 4
    assert (report.width, report.frames) == (48, 4)


@parametrize_format
@pytest.mark.parametrize("options", [{}, {"quality": 75}, {"k": 16}], ids=str)
def test_compress_in_place_twice_is_idempotent(format, options):
    source = encode_apng(make_panning_frames(4))
    if format != "png":
        source = imgquant.compress(source, format=format, loss=0).data
    first_output = compress_bytes(source, imgquant.Options(**options), in_place=True).data
    assert len(first_output) < len(source)
    assert compress_bytes(first_output, imgquant.Options(**options), in_place=True).data == first_output


@pytest.mark.parametrize("frame_index", [0, 2])
@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_compress_in_place_preserves_transparent_rgb(frame_index, format):
    frames = [np.dstack([frame, np.full((96, 96), 255, np.uint8)]) for frame in make_panning_frames(3)]
    frames[frame_index][:, 40:, 3] = 0
    frame_specs = list(map(FrameSpec, frames))
    source = build_png(build_apng_chunks(frame_specs)) if format == "PNG" else build_webp((96, 96), frame_specs)
    for options in ({}, {"lossless": True}):
        data, report = compress_bytes(source, imgquant.Options(**options), in_place=True)
        with open_image(data) as image:
            image.seek(frame_index)
            np.testing.assert_array_equal(image.convert("RGBA"), frames[frame_index])
    assert "--hidden-color drop" in compress_bytes(source, imgquant.Options(), in_place=True).report.message
    assert "dropped the RGB data in pixels with alpha 0" in imgquant.compress(source).report.message
    report = imgquant.compress(source, lossless=True, hidden_color="drop", format="png").report
    assert (report.mse, report.psnr is None) == (0, False)


def test_compress_in_place_indexed_apng_preserves_palette_and_indices():
    palette = [(9, 9, 9), (200, 0, 0), (9, 9, 9), (0, 0, 200), (1, 2, 3)]
    masks = [np.kron(make_noise(8, 8, 1, seed) % 4, np.ones((9, 9, 1), np.uint8)) for seed in range(3)]
    data, _ = compress_bytes(
        build_png(build_apng_chunks(list(map(FrameSpec, masks)), palette=palette)), imgquant.Options(), in_place=True
    )
    assert open_image(data).getpalette() == np.ravel(palette).tolist()
    np.testing.assert_array_equal(
        [np.array(frame) for frame in ImageSequence.Iterator(open_image(data))], np.array(masks)[..., 0]
    )


def test_compress_fixed_palette_without_transparent_entry_raises():
    with pytest.raises(imgquant.ImgquantError, match="00000000"):
        imgquant.compress(encode_apng(make_ball_frames(2)), palette=["000", "fff"])


def test_compress_max_size_output_is_independent_of_frame_cache_size(monkeypatch):
    source = encode_apng(make_moving_text_frames((9, 9, 9)))
    options = {"format": "gif", "resize": 200, "max_size": 3000}
    cached_output = imgquant.compress(source, **options).data
    monkeypatch.setattr(frame_cache, "_MAX_CACHE_BYTES", 3000)
    assert imgquant.compress(source, **options).data == cached_output


def test_compress_optimized_gif_does_not_grow():
    source = encode_apng(make_moving_text_frames((9, 9, 9)))
    optimized = imgquant.compress(source, format="gif", effort="max", loss=8).data
    assert len(imgquant.compress(optimized, effort="fast", loss=0).data) <= len(optimized)


@parametrize_format
def test_compress_output_is_independent_of_thread_count(format):
    source = encode_apng([np.tile(frame, (3, 2, 1)) for frame in make_panning_frames(8)])
    outputs = set()
    for thread_count in (1, 2, 7):
        with limit_threads(thread_count):
            outputs.add(imgquant.compress(source, format=format).data)
    assert len(outputs) == 1


def test_compress_corrupt_last_frame_raises():
    chunks = build_apng_chunks([FrameSpec(make_noise(8, 8, 4, seed)) for seed in range(30)])
    chunks[-2] = b"fdAT", chunks[-2][1][:-30]
    with pytest.raises(imgquant.ImgquantError, match="export it again"):
        imgquant.compress(build_png(chunks))
