"""Builds video files for tests."""

import io
from fractions import Fraction
from functools import cache
from itertools import accumulate

import av
import numpy as np
from animation_builders import decode_frames
from helpers import load_sample

from imgquant.formats.video.animation_decoder import decode_animation

QUADRANT_COLORS = np.array([[(200, 30, 30), (30, 200, 30)], [(0, 0, 0), (255, 255, 255)]], np.uint8)
TEST_CARD = QUADRANT_COLORS.repeat(16, axis=0).repeat(32, axis=1)
VIDEO_FORMATS = {  # container, codec and container options
    "mp4": ("mp4", "libx264", {}),
    "fragmented mp4": ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov+skip_trailer"}),
    "mov": ("mov", "mpeg4", {}),
    "mkv": ("matroska", "libx264", {}),
    "webm": ("webm", "libvpx-vp9", {}),
    "live webm": ("webm", "libvpx", {"live": "1"}),
    "avi": ("avi", "mpeg4", {}),
    "avi with B-frames": ("avi", "libx264", {}),
}


def encode_video(
    images, container="mp4", codec="libx264", container_options=None, *, ticks=None, rate=30, configure=None, **settings
):
    """Encode RGB or RGBA arrays, or PyAV frames. Each lasts its `ticks` / `rate` seconds.

    `settings` are attributes of the codec context, and `configure` is called with the stream.
    """
    output, ticks = io.BytesIO(), ticks or [1] * len(images)
    durations = dict(zip(accumulate(ticks, initial=0), ticks, strict=False))
    frames = [
        av.VideoFrame.from_ndarray(image, "rgba" if image.shape[2] == 4 else "rgb24")
        if isinstance(image, np.ndarray)
        else image
        for image in images
    ]
    with av.open(output, "w", container, container_options=container_options) as file:
        stream = file.add_stream(codec, rate)
        size = {"width": frames[0].width, "height": frames[0].height}
        for name, value in {**size, "pix_fmt": "yuv420p", "thread_count": 1, **settings}.items():
            setattr(stream.cctx, name, value)
        if configure:
            configure(stream)
        packets = []
        for frame, frame.pts in zip(frames, durations, strict=True):
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.duration = durations[packet.pts]
            file.mux(packet)
    return output.getvalue()


def remux_videos(container, *videos, start_frame=0, skipped_keyframes=0, container_options=None):
    """Concatenate the packets of 30 fps `videos`, shifted by `start_frame`, from keyframe `skipped_keyframes` on."""
    output, stream, frame_offset = io.BytesIO(), None, start_frame
    with av.open(output, "w", container, container_options=container_options) as file:
        for video in videos:
            with av.open(io.BytesIO(video)) as source:
                stream = stream or file.add_stream_from_template(source.streams.video[0])
                packets = [packet for packet in source.demux() if packet.size]
                keyframe_indices = [index for index, packet in enumerate(packets) if packet.is_keyframe]
                for packet in packets[keyframe_indices[skipped_keyframes] :]:
                    shift = round(Fraction(frame_offset, 30) / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    file.mux(packet)
                frame_offset += len(packets)
    return output.getvalue()


def decode_video(data, *arguments, **options):
    """Return the (height, width, 4) canvases and the durations."""
    return decode_frames(decode_animation(data, *arguments, **options))


def make_gray_frames(count):
    return [np.full((32, 48, 3), 8 * index, np.uint8) for index in range(count)]


def make_pan_frames(count):
    return [np.roll(load_sample(), 3 * index, axis=1) for index in range(count)]


@cache
def make_pan_video(format_name):
    return encode_video(make_pan_frames(20), *VIDEO_FORMATS[format_name])


def sample_quadrants(canvas):
    height, width = canvas.shape[:2]
    return canvas[height // 4 :: height // 2, width // 4 :: width // 2, :3].astype(int)
