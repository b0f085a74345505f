import io
import os
from contextlib import suppress

import av
import numpy as np
import pytest
from animation_builders import assert_frames_close, decode_frames, make_mutation_strategy
from helpers import encode_with_pillow
from hypothesis import given
from hypothesis import strategies as st
from video_builders import TEST_CARD, VIDEO_FORMATS, decode_video, make_pan_video

from imgquant import errors
from imgquant.errors import ImgquantError
from imgquant.formats.video.animation_decoder import decode_animation
from imgquant.formats.video.containers import is_video


@pytest.mark.parametrize("format_name", ["mp4", "webm", "avi"])
def test_decode_any_core_count_returns_same_frames(format_name, monkeypatch):
    results = []
    for core_count in (1, 7):
        monkeypatch.setattr(os, "process_cpu_count", lambda count=core_count: count)
        results.append(decode_video(make_pan_video(format_name)))
    assert_frames_close(*results)


@pytest.mark.parametrize("format_name", VIDEO_FORMATS)
def test_decode_truncated_file_raises(format_name):
    data = make_pan_video(format_name)
    for length in range(20, len(data), len(data) // 23):
        with pytest.raises(ImgquantError, match="damaged"):
            decode_animation(data[:length])


@pytest.mark.parametrize("core_count", [1, 4])
@pytest.mark.parametrize("format_name", ["mp4", "mov", "mkv", "avi"])  # Inside a VP9 frame, any bytes are valid.
def test_decode_zeroed_range_raises(format_name, core_count, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: core_count)
    data = bytearray(make_pan_video(format_name))
    offset = len(data) * 2 // 3
    data[offset - 300 : offset + 300] = bytes(600)
    with pytest.raises(ImgquantError, match="damaged"):
        decode_video(bytes(data))


@pytest.mark.parametrize("format_name", ["mp4", "mkv", "avi"])
def test_decode_trailing_data_is_ignored(format_name):
    assert len(decode_video(make_pan_video(format_name) + b"proprietary camera data")[0]) == 20


def test_decode_audio_only_file_raises():
    output = io.BytesIO()
    with av.open(output, "w", "matroska") as file:
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        file.mux(file.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))
    with pytest.raises(ImgquantError, match="no video"):
        decode_animation(output.getvalue())


def test_is_video_playlist_or_still_image_is_false(working_directory):
    (working_directory / "real.mp4").write_bytes(make_pan_video("mp4"))
    playlists = [b"ffconcat version 1.0\nfile real.mp4\n", b"#EXTM3U\n#EXTINF:1,\nreal.mp4\n#EXT-X-ENDLIST\n"]
    stills = [encode_with_pillow(TEST_CARD, format) for format in ("AVIF", "WEBP")]
    for data in [*playlists, *stills, b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", b"real.mp4", b"The free text", b""]:
        assert not is_video(data)
        with pytest.raises(ImgquantError, match="not an MP4"):
            decode_animation(data)


def test_decode_without_pyav_names_extra(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(ImgquantError, match=r"\[video\]"):
        decode_animation(make_pan_video("mp4"))


@given(st.sampled_from(["mp4", "webm", "avi"]).flatmap(lambda name: make_mutation_strategy(make_pan_video(name))))
def test_decode_mutated_file_succeeds_or_raises_imgquant_error(data):
    with suppress(ImgquantError):
        animation = decode_animation(data)
        if animation.size[0] * animation.size[1] < 1e5 and not animation.notes:  # Tone mapping takes seconds to start.
            assert min(decode_frames(animation)[1]) > 0
