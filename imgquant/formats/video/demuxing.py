"""Opens a video file and reads the packets of its main stream."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

lazy import av
lazy from av.container import InputContainer
lazy from av.stream import Disposition

from imgquant.errors import ImgquantError, format_error, require_extra

from .containers import detect_container

# FFmpeg decodes a few frames while it opens a file, before the caller can apply max_pixels.
MAX_FRAME_PIXELS = 8192 * 4608


def make_damage_error(cause: str) -> ImgquantError:
    return ImgquantError(f"the video is damaged or unreadable ({cause}); fetch or export it again")


@contextmanager
def open_stream(data: bytes) -> Iterator[av.VideoStream]:
    """Open the main video stream of `data`. FFmpeg's errors inside the context become ImgquantError."""
    require_extra("video", "av", "reading video")
    container_type = detect_container(data)
    if container_type is None:
        raise ImgquantError("not an MP4, MOV, Matroska, WebM or AVI video; convert it to one first")
    if not container_type.is_complete(data):
        raise make_damage_error("it is truncated, or a part is missing")
    # With the demuxer named and no protocol allowed, nothing in the file can make FFmpeg open another resource.
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_FRAME_PIXELS)}
    try:
        with av.open(io.BytesIO(data), "r", container_type.demuxer, options) as container:
            yield _select_stream(container)
    except ImgquantError:
        raise
    except (av.FFmpegError, ValueError, OSError, OverflowError) as error:  # Out-of-range seeks raise the last three.
        raise make_damage_error(getattr(error, "strerror", None) or format_error(error)) from error


def iter_packets(stream: av.VideoStream) -> Iterator[av.Packet[av.VideoStream]]:
    """Yield the packets of `stream` in decoding order."""
    assert isinstance(stream.container, InputContainer)
    has_pts = stores_pts(stream)
    for packet in stream.container.demux(stream):
        if packet.is_corrupt:
            raise make_damage_error("a frame is truncated")
        if packet.size:  # An empty packet would signal the end of the stream to the decoder.
            if packet.pts is None or not has_pts:
                packet.pts = packet.dts
            yield packet


def stores_pts(stream: av.VideoStream) -> bool:
    """AVI stores only decoding timestamps. The presentation timestamps that FFmpeg reports for it are guesses."""
    return stream.container.format.name != "avi"


def _select_stream(container: InputContainer) -> av.VideoStream:
    thumbnail_flags = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & thumbnail_flags]
    if not streams:
        raise ImgquantError("the file has no video stream")
    stream = max(streams, key=lambda stream: Disposition.default in stream.disposition)
    if not stream.cctx:
        raise ImgquantError("the video's codec is not supported; export it as H.264")
    if not (0 < stream.cctx.width * stream.cctx.height <= MAX_FRAME_PIXELS and stream.time_base):
        raise make_damage_error("its frames have no size, or are larger than 8K")
    return stream
