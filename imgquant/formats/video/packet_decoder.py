"""Decodes the packets of a video stream to timestamped frames in their coded pixel format."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from typing import NamedTuple, cast

lazy import av

from imgquant.runtime.parallel import get_thread_count

from .demuxing import MAX_FRAME_PIXELS, iter_packets, make_damage_error, stores_pts

_ALPHA_BLOCK_ADD_ID = (1).to_bytes(8)  # prefixes the WebM BlockAdditional that holds alpha
_MAX_THREAD_COUNT = 8  # Each thread buffers frames, and more would only wait for the encoder.
# The frame size may grow, as when a recorded window is resized: to this, or to four times the initial pixel count.
_ALWAYS_ALLOWED_PIXELS = 4096 * 2304


class DecodedFrame(NamedTuple):
    # In quotes, or NamedTuple would resolve the lazy import.
    color: "av.VideoFrame"  # noqa: UP037
    alpha: "av.VideoFrame | None"  # noqa: UP037  # WebM codes alpha as the luma of a second bitstream
    timestamp: Fraction | None  # seconds
    duration: Fraction  # seconds; 0 if unknown


def decode_packets(stream: av.VideoStream, first_packet_index: int) -> Iterator[DecodedFrame]:
    """Yield the frames of `stream` in presentation order, skipping the packets before `first_packet_index`."""
    decoder, time_base = stream.cctx, Fraction(1) * stream.time_base
    max_pixels = min(max(4 * decoder.width * decoder.height, _ALWAYS_ALLOWED_PIXELS), MAX_FRAME_PIXELS)
    # By default a decoder conceals errors, with results that depend on its thread count.
    options = {"err_detect": "crccheck+explode", "max_pixels": str(max_pixels)}
    decoder.options = {**options}
    if decoder.name == "h264":
        # After a cut or seek to an open GOP, "explode" rejects valid commands that release missing reference frames.
        # This decoder reports concealed errors in each frame's flags instead.
        decoder.options["err_detect"] = "crccheck"
    decoder.thread_type, decoder.thread_count = "AUTO", min(get_thread_count(), _MAX_THREAD_COUNT)
    # libvpx would decode color and alpha together, but it ignores max_pixels. Threads would delay the alpha frames.
    alpha_decoder = av.CodecContext.create(decoder.name, "r")
    alpha_decoder.options, alpha_decoder.thread_count = {**options}, 1
    alpha_frames: dict[int | None, av.VideoFrame] = {}
    # If frames are reordered and have no presentation timestamps, the nth frame takes the nth packet's timestamp.
    uses_packet_order = decoder.has_b_frames and not stores_pts(stream)
    packet_timestamps = deque[int | None]()
    for packet in chain(islice(iter_packets(stream), first_packet_index, None), [None]):
        if packet and uses_packet_order:
            packet_timestamps.append(packet.pts)
        if packet and decoder.name in ("vp8", "vp9") and (alpha_data := _get_alpha_data(packet)):
            for alpha in alpha_decoder.decode(av.Packet(alpha_data)):
                alpha_frames[packet.pts] = cast(av.VideoFrame, alpha)
        if len(alpha_frames) > 2 * _MAX_THREAD_COUNT:
            raise make_damage_error("its alpha frames do not match its color frames")
        for frame in decoder.decode(packet):
            if frame.is_corrupt or frame.decode_error_flags:
                raise make_damage_error("a frame cannot be decoded")
            tick = packet_timestamps.popleft() if packet_timestamps else frame.best_effort_timestamp
            timestamp = None if tick is None else tick * time_base
            yield DecodedFrame(frame, alpha_frames.pop(frame.pts, None), timestamp, frame.duration * time_base)


def _get_alpha_data(packet: av.Packet[av.VideoStream]) -> bytes:
    if not packet.has_sidedata("matroska_block_additional"):
        return b""
    side_data = bytes(packet.get_sidedata("matroska_block_additional"))
    return side_data.removeprefix(_ALPHA_BLOCK_ADD_ID) if side_data.startswith(_ALPHA_BLOCK_ADD_ID) else b""
