from itertools import pairwise

import numpy as np
import pytest
from animation_builders import decode_animation_with_pillow, decode_frames
from helpers import load_sample
from PIL import Image, ImageDraw
from video_builders import decode_video, encode_video

import imgquant
from imgquant.formats.decoding import decode_file
from imgquant.formats.video.animation_decoder import decode_animation
from imgquant.image.rect import find_dirty_rect, get_full_rect, is_empty_rect


def draw_page(extra_text="", fill=20):
    image = Image.new("RGB", (204, 124), (246, 246, 246))
    draw = ImageDraw.Draw(image)
    for index, color in enumerate([(20, 20, 20), (30, 80, 200), (20, 20, 20)]):
        draw.text((6, 6 + 16 * index), f"line {index}: the quick brown fox jumps", color, font_size=12)
    draw.text((6, 96), extra_text, (fill,) * 3, font_size=14)
    return np.array(image)


def measure_errors(data):
    """Return the absolute differences between the denoised and the decoded frames."""
    return np.abs(np.array(decode_video(data)[0], int) - decode_video(data, denoise=False)[0])


@pytest.mark.parametrize(("container", "codec"), [("mp4", "libx264"), ("webm", "libvpx-vp9")])
def test_denoise_static_area_is_not_repainted_by_keyframes(container, codec):
    images = [draw_page("typing"[: index // 9]) for index in range(54)]
    data = encode_video(images, container, codec, gop_size=20, options={"crf": "23"})
    assert sum(not is_empty_rect(frame.dirty_rect) for frame in decode_animation(data, denoise=False).iter_frames()) > 8
    frames = list(decode_animation(data).iter_frames())
    assert [index for index, frame in enumerate(frames) if not is_empty_rect(frame.dirty_rect)] == [
        0,
        9,
        18,
        27,
        36,
        45,
    ]
    for previous, frame in pairwise(frames):
        assert frame.dirty_rect == find_dirty_rect(previous.pixels, frame.pixels, get_full_rect((204, 124)))
        np.testing.assert_array_equal(frame.pixels[:80], frames[0].pixels[:80])
    assert len(decode_frames(decode_file(imgquant.compress(data).data, 10**6).animation)[0]) == 6


@pytest.mark.parametrize("change", ["faint text", "one pixel", "caret beside text"])
def test_denoise_small_change_appears_and_disappears_immediately(change):
    page = draw_page()
    changed = draw_page("faint text", fill=236) if change == "faint text" else page.copy()
    if change == "one pixel":
        changed[100, 100] = 230
    elif change == "caret beside text":
        changed[6:20, 30] = 120
    assert not measure_errors(encode_video([page, changed, page], options={"qp": "0"})).any()


def test_denoise_slow_fade_tracks_input_and_ends_flat():
    page = draw_page()
    images = [np.uint8(page + (200.0 - page) * step / 100) for step in range(101)]
    data = encode_video(images, options={"qp": "0"})
    errors = measure_errors(data)
    assert errors[:, 70:].max() <= 2
    assert errors.max() <= 64
    assert np.ptp(decode_video(data)[0][-1][..., :3]) <= 4


def test_denoise_slow_pan_has_bounded_drift():
    photo = Image.fromarray(load_sample())
    images = [np.array(photo.resize((96, 96), box=(step / 10, 0, step / 10 + 96, 96))) for step in range(40)]
    errors = measure_errors(encode_video(images))
    assert errors.max() <= 64
    assert errors[..., :3].mean(axis=(1, 2, 3)).max() < 2.5


def test_compress_lossless_keeps_codec_noise():
    data = encode_video([draw_page("typing"[: index // 9]) for index in range(24)], "mp4", "libx264", gop_size=20)
    expected = decode_video(data, denoise=False)[0][-1]
    assert (decode_video(data)[0][-1] != expected).any()
    output = imgquant.compress(data, format="png", lossless=True).data
    np.testing.assert_array_equal(decode_animation_with_pillow(output)[0][-1], expected)
