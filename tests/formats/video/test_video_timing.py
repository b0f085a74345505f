import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest
from animation_builders import assert_frames_close, decode_frames
from video_builders import (
    VIDEO_FORMATS,
    decode_video,
    encode_video,
    make_gray_frames,
    make_pan_frames,
    make_pan_video,
    remux_videos,
)

from imgquant.errors import ImgquantError
from imgquant.formats.video.animation_decoder import decode_animation
from imgquant.formats.video.containers import is_video
from imgquant.preprocess.timing import limit_frame_rate


@cache
def make_open_gop_video(container="mp4"):
    """Return 60 frames with a keyframe every 12, whose leading B-frames refer to the previous GOP."""
    options = {"x264-params": "open-gop=1:keyint=12:scenecut=0:bframes=3:b-adapt=0"}
    return encode_video(make_pan_frames(60), container, options=options)


@pytest.mark.parametrize("format_name", VIDEO_FORMATS)
def test_decode_constant_rate_returns_every_frame_on_time(format_name):
    data = encode_video(make_gray_frames(30), *VIDEO_FORMATS[format_name])
    assert is_video(data)
    animation = decode_animation(data)
    canvases, durations = decode_frames(animation)
    assert animation[:3] == ((48, 32), 30, 0)
    np.testing.assert_allclose([canvas[..., :3].mean() for canvas in canvases], 8 * np.arange(30), atol=3)
    np.testing.assert_allclose(np.cumsum(np.array(durations, float)), np.arange(1, 31) / 30, atol=0.0011)
    assert all((canvas[..., 3] == 255).all() for canvas in canvases)


@pytest.mark.parametrize("format_name", ["mp4", "mov", "mkv", "webm", "avi"])
@pytest.mark.parametrize("ticks", [[1, 7, 2, 150, 3, 1, 1, 4], [2, 2, 2, 2, 2, 300], [50]], ids=str)
def test_decode_variable_rate_preserves_durations(format_name, ticks):
    if format_name == "avi":
        ticks = [*ticks, 1]  # AVI cannot store the last frame's duration.
    data = encode_video(make_gray_frames(len(ticks)), *VIDEO_FORMATS[format_name], ticks=ticks, rate=100)
    assert decode_video(data)[1] == [Fraction(tick, 100) for tick in ticks]


def test_decode_avi_with_reordered_frames_returns_all_in_order():
    expected = decode_video(make_open_gop_video())
    assert_frames_close(decode_video(make_open_gop_video("avi")), expected)
    assert len(expected[0]) == 60


def test_decode_with_fps_equals_limit_frame_rate():
    animation = decode_animation(make_pan_video("mp4"), denoise=False)
    expected = decode_frames(animation._replace(iter_frames=lambda: limit_frame_rate(animation.iter_frames(), 12)))
    assert_frames_close(decode_video(make_pan_video("mp4"), 12, denoise=False), expected)
    assert len(expected[0]) == 8


def test_decode_edit_list_omits_trimmed_frames():
    data = encode_video(make_gray_frames(30))
    canvases, durations = decode_video(data)
    trimmed = decode_animation(remux_videos("mp4", data, start_frame=-10))
    assert trimmed.frame_count == 20
    assert_frames_close(decode_frames(trimmed), (canvases[10:], durations[10:]))


@pytest.mark.parametrize("start_frame", [15, 150])
@pytest.mark.parametrize(
    ("container", "options"),
    [("mp4", {}), ("mp4", {"movflags": "frag_keyframe+empty_moov+delay_moov+frag_discont"}), ("matroska", {})],
)
def test_decode_nonzero_start_time_does_not_extend_duration(container, options, start_frame):
    data = remux_videos(container, make_open_gop_video(), start_frame=start_frame, container_options=options)
    assert sum(decode_video(data)[1]) == pytest.approx(2, abs=0.002)
    assert decode_animation(data, interval=(Fraction(1), None)).frame_count == 30


@pytest.mark.parametrize(("container", "start_frame"), [("mp4", -18), ("mp4", 0), ("matroska", 0)])
def test_decode_cut_in_open_gop_returns_decodable_frames(container, start_frame):
    data = remux_videos(container, make_open_gop_video(), start_frame=start_frame, skipped_keyframes=1)
    with av.open(io.BytesIO(data)) as file:
        expected_count = len(list(file.decode()))
    canvases, _ = decode_video(data, denoise=False)
    assert len(canvases) == expected_count >= 42
    np.testing.assert_array_equal(canvases, decode_video(make_open_gop_video(), denoise=False)[0][-expected_count:])


@pytest.mark.parametrize("format_name", VIDEO_FORMATS)
def test_decode_interval_clips_first_and_last_frame(format_name):
    data = encode_video(make_gray_frames(30), *VIDEO_FORMATS[format_name], rate=10, gop_size=8)
    animation = decode_animation(data, interval=(Fraction("1.23"), Fraction("1.75")))
    canvases, durations = decode_frames(animation)
    assert durations == [Fraction(7, 100), *[Fraction(1, 10)] * 4, Fraction(5, 100)]
    assert animation.frame_count == 6
    np.testing.assert_array_equal(canvases, decode_video(data)[0][12:18])


@pytest.mark.parametrize("first_index", [0, 11, 12, 13, 23, 24, 59])
def test_decode_interval_in_open_gop_equals_full_decode(first_index):
    canvases, durations = decode_video(make_open_gop_video(), denoise=False)
    actual = decode_video(make_open_gop_video(), None, (Fraction(first_index, 30), None), denoise=False)
    assert_frames_close(actual, (canvases[first_index:], durations[first_index:]))


def test_decode_interval_does_not_decode_earlier_gops():
    data = make_open_gop_video()
    offset = data.index(b"mdat") + 1500
    data = data[:offset] + bytes(600) + data[offset + 600 :]
    with pytest.raises(ImgquantError, match="damaged"):
        decode_video(data)
    assert len(decode_video(data, None, (Fraction(1), Fraction(2)))[0]) == 30


@pytest.mark.parametrize("interval", [(2, None), (5, 6), (1, 3)])
def test_decode_interval_outside_video_reports_duration(interval):
    with pytest.raises(ImgquantError, match="lasts 2 s"):
        decode_animation(make_open_gop_video(), interval=interval)
