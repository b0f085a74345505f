import io
from fractions import Fraction

import av
import numpy as np
import png
import pytest
from animation_builders import decode_animation_with_pillow
from helpers import decode_with_pillow, encode_with_pillow, load_sample, make_noise
from PIL import Image

import imgquant
from imgquant.formats.video import animation_decoder
from imgquant.parsing import parse_time
from imgquant.reporting.text import format_full_report

GRAY_FRAMES = [Image.new("RGB", (16, 16), (40 * index,) * 3) for index in range(6)]
ANIMATION = encode_with_pillow(GRAY_FRAMES[0], "GIF", save_all=True, append_images=GRAY_FRAMES[1:], duration=200)
STILL = encode_with_pillow(load_sample())


def encode_video():
    buffer = io.BytesIO()
    with av.open(buffer, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 5)
        stream.codec_context.width = stream.codec_context.height = 16
        for frame in [*map(av.VideoFrame.from_image, GRAY_FRAMES), None]:
            container.mux(stream.encode(frame))
    return buffer.getvalue()


@pytest.mark.parametrize(("time", "expected"), [(0.1, "0.1"), ("90", "90"), ("1:02.5", "62.5"), ("1:00:03", "3603")])
def test_parse_time_valid_value_returns_seconds(time, expected):
    assert parse_time(time) == Fraction(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"start": -1}, {"start": "1:75"}, {"start": "1:5"}, {"end": float("nan")}, {"start": 2, "end": 2}, {"end": 0},
        {"crop": "10x10"}, {"crop": "0x1+0+0"}, {"pad": "10"}, {"background": "ff000080"}, {"speed": 0}, {"hold": -1},
        {"loop": 1.5}, {"resize": [10, "auto"]},
    ],
)  # fmt: skip
def test_options_invalid_edit_raises(options):
    with pytest.raises(imgquant.ImgquantError):
        imgquant.Options(**options)


@pytest.mark.parametrize("get_data", [lambda: ANIMATION, encode_video])
def test_time_edits_apply_in_documented_order(get_data):
    result = imgquant.compress(get_data(), start=0.3, end=0.9, speed=0.5, hold=1, loop=2)
    canvases, durations, play_count = decode_animation_with_pillow(result.data)
    assert [round(canvas[8, 8, 0] / 40) for canvas in canvases] == [1, 2, 3, 4]
    assert (list(durations), play_count) == ([200, 400, 400, 1200], 2)
    assert list(decode_animation_with_pillow(imgquant.compress(get_data(), speed=2, fps=5).data)[1]) == [200] * 3


@pytest.mark.parametrize("get_data", [lambda: ANIMATION, encode_video])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 1.2}, "lasts 1.2 s"),
        ({"end": 2}, "lasts 1.2 s"),
        ({"crop": "10x10+7+0"}, "which is 16x16"),
        ({"hold": 86_400}, "24 hours"),
        ({"pad": "6000x6000"}, "over the limit"),
    ],
)
def test_edit_outside_input_or_limits_raises(get_data, options, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.compress(get_data(), **options)


def test_crop_oriented_still_uses_displayed_coordinates():
    pixels, exif = make_noise(8, 12), Image.Exif()
    exif[274] = 6
    data = imgquant.compress(encode_with_pillow(pixels, "TIFF", exif=exif), crop="5x4+1+7", lossless=True).data
    assert np.array_equal(decode_with_pillow(data)[..., :3], np.rot90(pixels, -1)[7:11, 1:6])


def test_lossless_16_bit_input_is_cropped_exactly_and_never_padded():
    samples, buffer = np.random.default_rng(0).integers(0, 65536, (6, 8)), io.BytesIO()
    png.Writer(8, 6, greyscale=True, bitdepth=16).write(buffer, samples.tolist())
    cropped = imgquant.compress(buffer.getvalue(), crop="4x3+2+1", lossless=True).data
    assert np.array_equal(list(png.Reader(bytes=cropped).read()[2]), samples[1:4, 2:6])
    with pytest.raises(imgquant.ImgquantError, match="cannot keep 16-bit samples"):
        imgquant.compress(buffer.getvalue(), pad="10x10", lossless=True)
    assert "bits beyond 8" in imgquant.compress(buffer.getvalue(), pad="10x10").report.message


@pytest.mark.parametrize(
    ("options", "expected_box"),
    [
        ({"pad": "200x140"}, (36, 6, 164, 134)),
        ({"pad": "100x50"}, (25, 0, 75, 50)),
        ({"pad": "100x50", "resize": 20}, (40, 15, 60, 35)),
        ({"pad": "32x32", "crop": "128x64+0+0"}, (0, 8, 32, 24)),
    ],
)
def test_pad_centers_without_enlarging(options, expected_box):
    alpha = Image.fromarray(decode_with_pillow(imgquant.compress(STILL, k=8, **options).data)[..., 3])
    assert ("{}x{}".format(*alpha.size), alpha.getbbox()) == (options["pad"], expected_box)


def test_pad_with_resize_auto_keeps_canvas_size():
    data, report = imgquant.compress(STILL, pad="140x140", max_size=2500, resize="auto")
    alpha = Image.fromarray(decode_with_pillow(data)[..., 3])
    assert (alpha.size, len(data) <= 2500) == ((140, 140), True)
    assert alpha.getbbox()[0] > 6
    assert "scaled from 128x128" in report.message


def test_background_matches_pillow_composite():
    rgba = make_noise(10, 12, 4)
    rgba[0, :, 3] = 0
    data = imgquant.compress(encode_with_pillow(rgba), background="f80", pad="12x12", lossless=True).data
    expected = Image.new("RGBA", (12, 12), "#f80")
    expected.alpha_composite(Image.fromarray(rgba), (0, 1))
    assert np.abs(decode_with_pillow(data).astype(int) - np.array(expected)).max() <= 1


def test_quantize_applies_crop():
    pixels = make_noise(8, 8)
    assert np.array_equal(imgquant.quantize(pixels, crop="3x2+4+5").to_array(), pixels[5:7, 4:7])


def test_edited_input_is_written_even_if_larger():
    optimized = imgquant.compress(ANIMATION).data
    assert imgquant.compress(optimized, loop=1).report.status == "kept"
    result = imgquant.compress(optimized, loop=5)
    assert (result.report.status, decode_animation_with_pillow(result.data)[2]) == ("compressed", 5)


@pytest.mark.parametrize("options", [{}, {"loss": 0}, {"loss": 4}, {"k": 16, "format": "gif"}])
def test_max_size_above_result_does_not_change_it(options):
    expected = imgquant.compress(STILL, **options).data
    assert imgquant.compress(STILL, max_size=len(expected), **options).data == expected
    assert imgquant.compress(STILL, max_size="5MB", resize="auto", **options).data == expected


def test_resize_width_with_auto_is_an_upper_bound():
    assert imgquant.compress(STILL, resize=(64, "auto"), max_size="1MB").report.width == 64
    report = imgquant.compress(STILL, resize=(64, "auto"), max_size=600).report
    assert report.width < 64
    assert report.output_bytes <= 600


@pytest.mark.parametrize("get_data", [lambda: ANIMATION, encode_video])
def test_interval_within_one_frame_keeps_its_duration(get_data):
    report = imgquant.compress(get_data(), start=0.45, end=0.55, hold=1).report
    assert (report.frames, report.duration) == (1, 1.1)


def test_video_report_has_decoder_notes_and_no_growth_note(monkeypatch):
    decode_animation = animation_decoder.decode_animation
    monkeypatch.setattr(
        animation_decoder,
        "decode_animation",
        lambda *args, **kwargs: decode_animation(*args, **kwargs)._replace(notes=("note",)),
    )
    data = encode_video()
    report = imgquant.compress(data, pad="900x900", background="f80").report
    assert report.output_bytes > len(data)
    assert report.message == "note"
    assert "grew" not in format_full_report(report)
