"""Animations over the duration or canvas limit are rejected before any frame is decoded."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from animation_builders import (
    FrameSpec,
    build_apng_chunks,
    build_gif,
    build_gif_graphic_control,
    build_gif_image,
    build_png,
    build_webp,
    decode_frames,
)
from helpers import make_noise

import imgquant
from imgquant.formats.decoding import decode_file
from imgquant.formats.video import animation_decoder as video
from imgquant.formats.video.timeline import Timeline
from imgquant.parameters import DEFAULT_MAX_PIXELS

PIXELS = [make_noise(2, 2, 4, seed) | np.uint8([0, 0, 0, 255]) for seed in range(2)]


def make_animation(format, size=(2, 2), frame_count=2, delay=5):
    """Return an animation with `delay` in centiseconds. Unless `size` is (2, 2), an APNG's IDAT is undecodable."""
    frame_specs = [FrameSpec(PIXELS[index % 2], delay=delay) for index in range(frame_count)]
    if format == "webp":
        return build_webp(size, frame_specs)
    if format == "gif":
        frames = (build_gif_graphic_control(delay) + build_gif_image([[index % 2]]) for index in range(frame_count))
        return build_gif(size, [(0, 0, 0), (255, 255, 255)], *frames)
    (_, header), *chunks = build_apng_chunks(frame_specs, default_image=PIXELS[0])
    return build_png([(b"IHDR", struct.pack(">II", *size) + header[8:]), *chunks])


def make_video(container, durations):
    """Return a video with one frame for each of `durations`, which are in seconds."""
    output = io.BytesIO()
    with av.open(output, "w", container) as file:
        stream = file.add_stream("mjpeg", 1, width=16, height=16, pix_fmt="yuvj420p")
        for index, duration in enumerate(durations):
            frame = av.VideoFrame.from_ndarray(make_noise(16, 16, seed=index), "rgb24")
            frame.pts = sum(durations[:index])
            (packet,) = stream.encode(frame)
            packet.duration = duration
            file.mux(packet)
    return output.getvalue()


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_decode_duration_over_24_hours_is_rejected(format):
    data_at_limit = make_animation(format, frame_count=144, delay=60_000)
    assert decode_file(data_at_limit, DEFAULT_MAX_PIXELS).animation.duration == 86_400
    with pytest.raises(imgquant.ImgquantError, match="87,000 s is over the limit of 86,400 s"):
        decode_file(make_animation(format, frame_count=145, delay=60_000), DEFAULT_MAX_PIXELS)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("durations", [[1, 100_000, 1], [1, 1, 100_000]])
def test_decode_video_over_24_hours_is_rejected(container, durations):
    with pytest.raises(imgquant.ImgquantError, match="24 hours"):
        decode_file(make_video(container, durations), DEFAULT_MAX_PIXELS)


def test_decode_video_with_understated_duration_is_rejected():
    data = make_video("matroska", [1, 100_000, 1])
    offset = data.index(b"\x44\x89\x88") + 3  # the segment's Duration element
    with pytest.raises(imgquant.ImgquantError, match="24 hours"):
        decode_file(data[:offset] + struct.pack(">d", 3000) + data[offset + 8 :], DEFAULT_MAX_PIXELS)


def test_iter_frames_video_over_24_hours_raises(monkeypatch):
    monkeypatch.setattr(video, "plan_timeline", lambda *_: Timeline(0, 3, Fraction(0), None, Fraction(3)))
    animation = video.decode_animation(make_video("matroska", [1, 100_000, 1]))
    with pytest.raises(imgquant.ImgquantError, match="24 hours"):
        list(animation.iter_frames())


@pytest.mark.parametrize(("format", "delay"), [("gif", 65_535), ("webp", 1_677_721)])
def test_compress_long_delay_to_apng_is_split_across_two_frames(format, delay):
    output = imgquant.compress(make_animation(format, delay=delay), format="png").data
    durations = decode_frames(decode_file(output, DEFAULT_MAX_PIXELS).animation)[1]
    assert (len(durations), sum(durations[:2]), sum(durations[2:])) == (4, Fraction(delay, 100), Fraction(delay, 100))


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_decode_canvas_over_limit_is_rejected_until_max_pixels_is_raised(format):
    assert decode_file(make_animation(format, (6016, 3384)), DEFAULT_MAX_PIXELS).size == (6016, 3384)
    data = make_animation(format, (5001, 5000))
    with pytest.raises(imgquant.ImgquantError, match=r"25,000,000 pixels.*--max-pixels to 250050000"):
        decode_file(data, DEFAULT_MAX_PIXELS)
    assert decode_file(data, 250_050_000).size == (5001, 5000)


def test_decode_canvas_limit_ignores_stills_and_lowered_max_pixels():
    assert decode_file(make_animation("gif", (9000, 9000), frame_count=1), DEFAULT_MAX_PIXELS).size == (9000, 9000)
    assert decode_file(make_animation("gif", (100, 100)), 10_000).size == (100, 100)
