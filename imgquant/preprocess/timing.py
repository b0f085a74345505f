"""Merging, dropping and retiming of animation frames, with a bounded number of frames in memory."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from math import ceil, floor

from imgquant.image.animation import Frame
from imgquant.image.rect import EMPTY_RECT, find_dirty_rect, is_empty_rect, union_rects

# Preserving the final frame can displace up to this many preceding frames.
_BUFFERED_FRAME_COUNT = 2


def merge_duplicate_frames(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Merge consecutive equal frames, and minimize the `dirty_rect` of every frame after the first."""
    frames = iter(frames)
    if (pending := next(frames, None)) is None:
        return
    for frame in frames:
        dirty_rect = find_dirty_rect(pending.pixels, frame.pixels, frame.dirty_rect)
        if is_empty_rect(dirty_rect):
            pending = pending._replace(duration=pending.duration + frame.duration)
        else:
            yield pending
            pending = frame._replace(dirty_rect=dirty_rect)
    yield pending


def limit_frame_rate[Pixels](
    frames: Iterable[Frame[Pixels]], fps: Fraction | float, on_drop: Callable[[], object] = lambda: None
) -> Iterator[Frame[Pixels]]:
    """Drop frames so that each lasts at least 1 / `fps`, preserving the total duration and the final frame."""
    return _enforce_min_duration(frames, 1 / Fraction(str(fps)), on_drop)  # str() makes 0.1 exactly 1/10.


def round_to_time_base(
    frames: Iterable[Frame], step: Fraction, min_duration: Fraction, on_drop: Callable[[], object] = lambda: None
) -> Iterator[Frame]:
    """Round durations to multiples of `step`, at least `min_duration`. Call `on_drop` for each dropped frame.

    The final frame is preserved, as is the total duration to the nearest `step` unless it is below `min_duration`.
    """
    min_duration = max(1, ceil(min_duration / step)) * step
    for frame in _enforce_min_duration(_round_timestamps(frames, step), min_duration, on_drop):
        yield frame._replace(duration=max(frame.duration, min_duration))


def split_long_frames(frames: Iterable[Frame], max_duration: Fraction, max_whole_seconds: int = 0) -> Iterator[Frame]:
    """Split frames longer than `max_duration`. Each part before the last lasts at least `max_duration` / 2.

    A part whose duration is an integer number of seconds may exceed `max_duration`, up to `max_whole_seconds`.
    """
    for frame in frames:
        remaining_duration, dirty_rect = frame.duration, frame.dirty_rect
        while remaining_duration > max_duration:
            part_duration = max(max_duration / 2, Fraction(min(floor(remaining_duration) - 1, max_whole_seconds)))
            yield Frame(frame.pixels, part_duration, dirty_rect)
            remaining_duration, dirty_rect = remaining_duration - part_duration, EMPTY_RECT
        yield Frame(frame.pixels, remaining_duration, dirty_rect)


def _round_timestamps(frames: Iterable[Frame], step: Fraction) -> Iterator[Frame]:
    """Round timestamps instead of durations, so that rounding errors do not accumulate."""
    timestamp = start = Fraction(0)
    for frame in frames:
        timestamp += frame.duration
        end = floor(timestamp / step + Fraction(1, 2)) * step
        yield frame._replace(duration=end - start)
        start = end


def _enforce_min_duration[Pixels](
    frames: Iterable[Frame[Pixels]], min_duration: Fraction, on_drop: Callable[[], object]
) -> Iterator[Frame[Pixels]]:
    """Delay each frame until the previous one has lasted `min_duration`; drop it if it has ended by then."""
    pending: list[tuple[Fraction, Frame[Pixels]]] = []  # (start time, frame)
    timestamp = Fraction(0)
    dirty_rect = EMPTY_RECT
    frames = iter(frames)
    next_frame = next(frames, None)
    while next_frame is not None:
        frame, next_frame = next_frame, next(frames, None)
        dirty_rect = union_rects(dirty_rect, frame.dirty_rect)
        start = max(timestamp, pending[-1][0] + min_duration) if pending else timestamp
        timestamp += frame.duration
        if next_frame is None:  # The final frame is never dropped: it starts earlier and displaces pending frames.
            start = min(start, max(timestamp - min_duration, Fraction(0)))
            while pending and start < pending[-1][0] + min_duration:
                displaced_start, displaced_frame = pending.pop()
                start, dirty_rect = min(start, displaced_start), union_rects(dirty_rect, displaced_frame.dirty_rect)
                on_drop()
        elif timestamp <= start:
            on_drop()
            continue
        pending.append((start, frame._replace(dirty_rect=dirty_rect)))
        dirty_rect = EMPTY_RECT
        if len(pending) > _BUFFERED_FRAME_COUNT:
            start, oldest_frame = pending.pop(0)
            yield oldest_frame._replace(duration=pending[0][0] - start)
    for next_index, (start, frame) in enumerate(pending, 1):
        end = pending[next_index][0] if next_index < len(pending) else timestamp
        yield frame._replace(duration=end - start)
