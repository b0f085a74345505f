from fractions import Fraction
from itertools import accumulate, count, groupby, islice

import numpy as np
from animation_builders import decode_frames
from hypothesis import given
from hypothesis import strategies as st

from imgquant.image.animation import Animation, Frame
from imgquant.image.rect import get_full_rect
from imgquant.preprocess.timing import limit_frame_rate, merge_duplicate_frames, round_to_time_base

TIME_STEP, MIN_DURATION = Fraction(1, 100), Fraction(2, 100)
DURATION_LISTS = st.lists(st.integers(1, 120).map(lambda ticks: Fraction(ticks, 1200)), min_size=1, max_size=30)


def make_frames(durations):
    """Yield one-row frames that encode their index: frame n has its first n + 1 pixels set to 1."""
    for index, duration in enumerate(durations):
        pixels = (np.arange(len(durations)) <= index).astype(np.uint32)[np.newaxis]
        yield Frame(pixels, duration, np.s_[0:1, index : index + 1] if index else get_full_rect((len(durations), 1)))


def read_indices_and_durations(frames, source_frame_count):
    """Return the source index and the duration of each of `frames`, which derive from `make_frames`."""
    canvases, durations = decode_frames(Animation((source_frame_count, 1), source_frame_count, 0, lambda: frames))
    return [int(canvas.sum()) - 1 for canvas in canvases], durations


@given(DURATION_LISTS, st.sampled_from([0.5, 12, 29.97, 60]))
def test_limit_frame_rate_random_durations_preserves_total_duration_and_last_frame(source_durations, fps):
    min_duration = 1 / Fraction(str(fps))
    frames = limit_frame_rate(make_frames(source_durations), fps)
    indices, durations = read_indices_and_durations(frames, len(source_durations))
    assert sum(durations) == sum(source_durations)
    assert min(durations) >= min(min_duration, sum(source_durations))
    assert indices == sorted(set(indices))
    assert indices[-1] == len(source_durations) - 1
    source_start_times = list(accumulate(source_durations, initial=0))
    for index, start_time in zip(indices[:-1], accumulate(durations, initial=0), strict=False):
        assert source_start_times[index] <= start_time < source_start_times[index + 1]
    _, second_pass_durations = read_indices_and_durations(limit_frame_rate(make_frames(durations), fps), len(durations))
    assert second_pass_durations == durations


def test_limit_frame_rate_30_to_12_fps_yields_equal_durations():
    _, durations = read_indices_and_durations(limit_frame_rate(make_frames([Fraction(1, 30)] * 60), 12), 60)
    assert durations == [Fraction(1, 12)] * 24


@given(DURATION_LISTS)
def test_round_to_time_base_random_durations_preserves_total_and_enforces_minimum(source_durations):
    drop_counter = count()
    frames = round_to_time_base(make_frames(source_durations), TIME_STEP, MIN_DURATION, drop_counter.__next__)
    indices, durations = read_indices_and_durations(frames, len(source_durations))
    assert all(duration >= MIN_DURATION and duration % TIME_STEP == 0 for duration in durations)
    assert abs(sum(durations) - max(sum(source_durations), MIN_DURATION)) <= TIME_STEP / 2
    assert indices[-1] == len(source_durations) - 1
    assert next(drop_counter) == len(source_durations) - len(durations)


@given(DURATION_LISTS)
def test_round_to_time_base_durations_above_minimum_does_not_accumulate_error(excess_durations):
    source_durations = [MIN_DURATION + excess for excess in excess_durations]
    frames = round_to_time_base(make_frames(source_durations), TIME_STEP, MIN_DURATION)
    _, durations = read_indices_and_durations(frames, len(source_durations))
    for end_time, source_end_time in zip(accumulate(durations), accumulate(source_durations), strict=True):
        assert abs(end_time - source_end_time) <= TIME_STEP / 2


@given(st.lists(st.integers(0, 2), max_size=12))
def test_merge_duplicate_frames_equal_neighbors_sums_durations_and_minimizes_dirty_rects(center_values):
    frames = [Frame(np.pad(np.uint32([[value]]), 2), TIME_STEP, get_full_rect((5, 5))) for value in center_values]
    merged_frames = list(merge_duplicate_frames(frames))
    expected = [(value, TIME_STEP * len(list(run))) for value, run in groupby(center_values)]
    assert [(frame.pixels[2, 2], frame.duration) for frame in merged_frames] == expected
    assert all(frame.dirty_rect == np.s_[2:3, 2:3] for frame in merged_frames[1:])


def test_timing_filters_first_output_frame_consumes_few_input_frames():
    input_counter = count()
    frames = (Frame(np.uint32([[index]]), TIME_STEP, get_full_rect((1, 1))) for index in islice(input_counter, 1000))
    next(round_to_time_base(limit_frame_rate(merge_duplicate_frames(frames), 100), TIME_STEP, TIME_STEP))
    assert next(input_counter) < 12
