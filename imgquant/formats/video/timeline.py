"""Plans which packets to decode for a time interval, and assigns durations to the decoded frames."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

lazy import av

from imgquant.formats.limits import check_duration
from imgquant.image.animation import Frame
from imgquant.image.rect import EMPTY_RECT
from imgquant.preprocess.editing import check_interval

from .demuxing import iter_packets, make_damage_error, stores_pts
from .packet_decoder import DecodedFrame

type Interval = tuple[Fraction, Fraction | None]  # start and end, in seconds from the first frame

_DEFAULT_FRAME_DURATION = Fraction(1, 25)  # FFmpeg's default


class Timeline(NamedTuple):
    """The part of a stream to decode. Times are timestamps in seconds."""

    first_packet_index: int  # of the keyframe at which decoding starts
    frame_count: int
    start: Fraction
    end: Fraction | None  # None if the interval extends to the end of the stream
    stream_end: Fraction


def plan_timeline(stream: av.VideoStream, interval: Interval | None) -> Timeline:
    """Demux `stream` without decoding it, and locate `interval` in it."""
    time_base = Fraction(1) * stream.time_base
    keyframes: list[tuple[int, int]] = []  # packet index and timestamp
    packets: list[tuple[int, int]] = []  # timestamp and duration of each displayed packet
    for index, packet in enumerate(iter_packets(stream)):
        if packet.is_keyframe:
            keyframes.append((index, packet.pts or 0))
        if not packet.is_discard:
            packets.append((packet.pts or 0, packet.duration or 0))
    if not packets:
        raise make_damage_error("no frames")
    origin, stream_end = min(packets)[0] * time_base, _find_stream_end(stream, packets)
    duration = stream_end - origin
    start, end = interval or (Fraction(0), None)
    check_interval(start, end, duration)
    start, end = origin + start, None if end is None or end >= duration else origin + end
    check_duration((stream_end if end is None else end) - start)
    start_tick, end_tick = start / time_base, (stream_end if end is None else end) / time_base
    frame_count = 1 + sum(start_tick < timestamp < end_tick for timestamp, _ in packets)
    # Without presentation timestamps, reordered frames can be timed only by counting from the first one.
    can_seek = start > origin and (stores_pts(stream) or not stream.cctx.has_b_frames)
    first_index = max((index for index, timestamp in keyframes if can_seek and timestamp <= start_tick), default=0)
    return Timeline(first_index, frame_count, start, end, stream_end)


def assign_durations(frames: Iterable[DecodedFrame], timeline: Timeline) -> Iterator[Frame[DecodedFrame]]:
    """Yield the frames that are displayed during `timeline`, with durations clipped to it."""
    elapsed = Fraction(0)
    for frame, start, end in _iter_display_intervals(frames, timeline.stream_end):
        is_last = timeline.end is not None and end >= timeline.end
        # If the leading frames of an open GOP are undecodable, the first decoded frame covers their time.
        start = start if elapsed else timeline.start
        duration = (end if timeline.end is None else min(end, timeline.end)) - start
        if duration > 0:
            elapsed += duration
            check_duration(elapsed)  # Decoded timestamps can differ from those of the packets.
            yield Frame(frame, duration, EMPTY_RECT)
        if is_last:
            break
    if not elapsed:
        raise make_damage_error("no frames")


def _find_stream_end(stream: av.VideoStream, packets: list[tuple[int, int]]) -> Fraction:
    """Return the timestamp in seconds at which the last frame ends. `packets` are (timestamp, duration) in ticks."""
    time_base = Fraction(1) * stream.time_base
    last_timestamp, last_duration = max(packets)
    # With B-frames, a packet's duration can belong to another frame, so the declared duration takes precedence.
    # It counts either from the start time or, as in fragmented MP4, from 0. The packet durations' sum decides.
    declared_ends = [(stream.start_time or 0) + stream.duration, stream.duration] if stream.duration else []
    if candidates := [end for end in declared_ends if end > last_timestamp]:
        summed_end = min(packets)[0] + sum(duration for _, duration in packets)
        return min(candidates, key=lambda end: abs(end - summed_end)) * time_base
    return last_timestamp * time_base + (max(last_duration, 0) * time_base or _DEFAULT_FRAME_DURATION)


def _iter_display_intervals(
    frames: Iterable[DecodedFrame], stream_end: Fraction
) -> Iterator[tuple[DecodedFrame, Fraction, Fraction]]:
    """Yield each frame with its start and end. It ends at the next timestamp if that is later, else by its duration."""
    previous, start = None, Fraction(0)

    def get_end(frame: DecodedFrame, next_timestamp: Fraction | None) -> Fraction:
        if next_timestamp is not None and next_timestamp > start:
            return next_timestamp
        return start + (frame.duration if frame.duration > 0 else _DEFAULT_FRAME_DURATION)

    for frame in frames:
        if previous is None:
            start = frame.timestamp or Fraction(0)
        elif frame.timestamp != start:  # A frame with the same timestamp replaces the previous one.
            end = get_end(previous, frame.timestamp)
            yield previous, start, end
            start = end
        previous = frame
    if previous is not None:
        yield previous, start, get_end(previous, stream_end)
