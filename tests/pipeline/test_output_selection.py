"""Selection between the encoded result and the unchanged input."""

from types import SimpleNamespace

import numpy as np
import pytest
from animation_builders import FrameSpec, build_apng_chunks, build_png, build_webp
from helpers import (
    SMALL_PHOTO_PATH,
    decode_with_pillow,
    encode_with_pillow,
    load_sample,
    make_noise,
    open_image,
    zero_transparent_pixels,
)

import imgquant
from imgquant.pipeline.compress import compress_bytes
from imgquant.pipeline.output_selection import OutputPolicy, select_output


def compress_in_place(data, **options):
    return compress_bytes(data, imgquant.Options(metadata="all", **options), in_place=True)


def pad_png(data, savings_percent):
    """Append empty IDAT chunks, so that recompressing `data` saves about `savings_percent`."""
    chunk_count = round(len(data) * savings_percent / (100 - savings_percent) / 12)
    return data[:-12] + b"\0\0\0\0IDAT\x35\xaf\x06\x1e" * chunk_count + data[-12:]


@pytest.mark.parametrize(
    ("savings_percent", "options", "expected_status"),
    [
        (8, {}, "kept"),
        (12, {}, "compressed"),
        (8, {"min_savings": 5}, "compressed"),
        (12, {"min_savings": 15}, "kept"),
        (1, {"min_savings": 0}, "compressed"),
        (2, {"lossless": True}, "kept"),
        (4, {"lossless": True}, "compressed"),
    ],
)
def test_min_savings_threshold_selects_status(savings_percent, options, expected_status):
    data = pad_png(compress_in_place(SMALL_PHOTO_PATH.read_bytes()).data, savings_percent)
    output, report = compress_in_place(data, **options)
    assert (report.status, output == data) == (expected_status, expected_status == "kept")
    assert ("--min-savings" in (report.message or "")) == (expected_status == "kept")


@pytest.mark.parametrize(
    ("options", "expected_status"),
    [
        ({}, "kept"),
        ({"quality": 70}, "kept"),
        ({"max_size": "1MB"}, "kept"),
        ({"k": 200}, "compressed"),
        ({"k": "auto"}, "compressed"),
        ({"max_size": 20_000}, "compressed"),
        ({"resize": 120}, "compressed"),
        ({"palette": ["000", "fff"]}, "compressed"),
    ],
    ids=str,
)
def test_min_savings_with_unmet_constraint_does_not_apply(options, expected_status):
    assert compress_in_place(SMALL_PHOTO_PATH.read_bytes(), min_savings=100, **options).report.status == expected_status


def test_min_savings_for_copy_does_not_apply():
    assert imgquant.compress(SMALL_PHOTO_PATH, min_savings=100).report.status == "compressed"


def test_compress_gradient_with_transparent_rgb_is_not_both_larger_and_lossy():
    y, x = np.indices((160, 256))
    pixels = np.dstack([x, y, 255 - x, (2 * x - 100).clip(0, 255)]).astype(np.uint8)
    output = imgquant.compress(encode_with_pillow(pixels, optimize=True)).data
    assert np.array_equal(decode_with_pillow(output), zero_transparent_pixels(pixels))


@pytest.mark.parametrize("format", ["png", "webp"])
@pytest.mark.parametrize("blend_over", [False, True])
@pytest.mark.parametrize("options", [{}, {"hidden_color": "drop"}, {"hidden_color": "drop", "lossless": True}], ids=str)
def test_compress_copy_with_transparent_rgb_in_later_frame_drops_it(format, blend_over, options):
    y, x = np.indices((64, 128))
    first = np.dstack([2 * x, 4 * y, x + y, np.full_like(x, 255)]).astype(np.uint8)

    def compress_with_transparent_rgb(transparent_rgb):
        second = first[::-1].copy()
        second[8:16, 8:24, :3], second[8:16, 8:24, 3] = transparent_rgb, 0
        frames = [FrameSpec(first), FrameSpec(second, blend_over=blend_over)]
        data = build_webp((128, 64), frames) if format == "webp" else build_png(build_apng_chunks(frames))
        return imgquant.compress(data, **options).data

    assert compress_with_transparent_rgb(make_noise(8, 16, seed=1)) == compress_with_transparent_rgb(
        make_noise(8, 16, seed=2)
    )


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
@pytest.mark.parametrize("set_bits", [(255, 127, 255, 0), (192, 192, 192, 0)], ids=["few colors", "many colors"])
def test_keep_color_with_alpha_zero_preserves_rgb(format, set_bits):
    pixels = load_sample(mode="RGBA") | np.array(set_bits, np.uint8)
    pixels[:40] = 255, 0, 255, 0
    data = encode_with_pillow(pixels, compress_level=0)
    output = imgquant.compress(data, format=format, keep_colors=["ff00ff00"]).data
    assert (np.array(open_image(output).convert("RGBA"))[:40] == (255, 0, 255, 0)).all()


def test_keep_color_with_alpha_zero_in_animation_is_palette_entry():
    frames = [FrameSpec(load_sample(mode="RGBA")[top : top + 32, :32].copy()) for top in (0, 40)]
    for frame in frames:
        frame.pixels[:8] = 255, 0, 255, 0
    output = imgquant.compress(build_png(build_apng_chunks(frames)), 16, keep_colors=["ff00ff00"]).data
    assert (decode_with_pillow(output)[:8] == (255, 0, 255, 0)).all()


IN_PLACE = OutputPolicy(in_place=True, min_savings=10)
CONVERSION = {"has_output_format": False, "is_acceptable": False}


@pytest.mark.parametrize(
    ("input_properties", "result_size", "is_exact", "policy", "expected"),
    [
        ({}, 99, False, OutputPolicy(), "WRITE_RESULT"),
        ({}, 100, False, OutputPolicy(), "KEEP_INPUT"),
        ({}, 90, False, IN_PLACE, "WRITE_RESULT"),
        ({}, 91, False, IN_PLACE, "KEEP_INPUT"),
        ({"is_within_max_colors": False}, 91, False, IN_PLACE, "WRITE_RESULT"),
        ({"is_within_max_colors": False}, 100, False, IN_PLACE, "KEEP_INPUT"),
        ({"is_within_max_colors": False}, 120, False, OutputPolicy(), "WRITE_RESULT"),
        ({"is_within_max_colors": False}, 120, True, OutputPolicy(), "KEEP_INPUT"),
        ({"is_acceptable": False}, 99, False, IN_PLACE, "WRITE_RESULT"),
        ({"must_drop_transparent_rgb": True}, 99, False, IN_PLACE, "WRITE_RESULT"),
        ({"must_drop_transparent_rgb": True}, 120, False, OutputPolicy(), "ENCODE_LOSSLESS"),
        ({"must_drop_transparent_rgb": True}, 120, True, OutputPolicy(), "WRITE_RESULT"),
        ({"must_drop_transparent_rgb": True}, 120, False, OutputPolicy(has_target=True), "WRITE_RESULT"),
        (CONVERSION, 120, False, OutputPolicy(), "SKIP"),
        (CONVERSION, 120, False, OutputPolicy(allow_larger=True), "WRITE_RESULT"),
        (CONVERSION | {"is_transformed": True}, 120, False, OutputPolicy(), "WRITE_RESULT"),
    ],
)
def test_select_output_input_and_policy_determine_action(input_properties, result_size, is_exact, policy, expected):
    defaults = {
        "baseline_size": 100,
        "has_output_format": True,
        "is_transformed": False,
        "is_acceptable": True,
        "is_within_max_colors": True,
        "must_drop_transparent_rgb": False,
    }
    assert select_output(SimpleNamespace(**defaults | input_properties), result_size, is_exact, policy).name == expected
