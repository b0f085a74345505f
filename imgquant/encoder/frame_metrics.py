"""The squared error and the score of an animation: means over its frames, weighted by duration."""

from collections.abc import Container, Iterable, Iterator
from fractions import Fraction
from itertools import chain

from imgquant.image.animation import Frame, Rect
from imgquant.image.metadata import Metadata
from imgquant.image.rect import EMPTY_RECT, union_rects
from imgquant.metrics.mse import compute_sse
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.parallel import parallel_imap, split_range

lazy from .scoring import Scorer

_BAND_PIXELS = 60_000  # A band is measured again if any pixel of it changes. Smaller bands take more calls.


class ErrorAccumulator:
    """Measures the sum of squared errors (SSE) of each frame, only in the rows that changed."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._bands = split_range(size[1], _BAND_PIXELS // size[0])
        self._band_errors = [0.0] * len(self._bands)
        self._weighted_sum, self.duration = 0.0, Fraction(0)
        self.frame_errors: list[float] = []

    def add_frame(self, source: UInt32Array, output: UInt32Array, dirty_rect: Rect, duration: Fraction) -> None:
        """`source` and `output` are whole canvases, and neither has changed outside `dirty_rect`."""
        for index, band in enumerate(self._bands):
            if band.start < dirty_rect[0].stop and dirty_rect[0].start < band.stop:
                self._band_errors[index] = compute_sse(source[band], output[band])
        self.frame_errors.append(sum(self._band_errors))
        self._weighted_sum += self.frame_errors[-1] * float(duration)
        self.duration += duration

    @property
    def mean_sse(self) -> float:
        return self._weighted_sum / float(self.duration)


def align_frames(source_frames: Iterable[Frame], output_frames: Iterator[Frame]) -> Iterator[tuple[Frame, Frame]]:
    """Pair each source frame with the output frame that is displayed at its midpoint, or else with the last one."""
    timestamp, output = Fraction(0), next(output_frames)
    output_end, dirty_rect = output.duration, output.dirty_rect
    for source in source_frames:
        while output_end <= timestamp + source.duration / 2 and (next_output := next(output_frames, None)):
            output, output_end = next_output, output_end + next_output.duration
            dirty_rect = union_rects(dirty_rect, output.dirty_rect)
        yield source, Frame(output.pixels, source.duration, dirty_rect)
        timestamp, dirty_rect = timestamp + source.duration, EMPTY_RECT


def score_frames(
    pairs: Iterable[tuple[Frame, Frame]],
    source_metadata: Metadata,
    output_metadata: Metadata,
    frame_step: int = 1,
    extra_indices: Container[int] = (),
) -> tuple[float, float]:
    """Return the mean and the minimum score of every `frame_step`th (source, output) pair and of `extra_indices`."""

    def measure_drop(pair: tuple[Frame, Frame]) -> tuple[float, float]:
        source, output = pair
        score = Scorer(source.pixels, source_metadata, output_metadata).compute_score(output.pixels)
        return 100 - score, float(source.duration)

    selected = (
        pair for index, pair in enumerate(pairs) if index % frame_step == frame_step // 2 or index in extra_indices
    )
    first = next(selected)
    drops = list(parallel_imap(measure_drop, chain([first], selected), first[0].pixels.size))
    mean_drop = sum(drop * seconds for drop, seconds in drops) / sum(seconds for _, seconds in drops)
    return 100 - mean_drop, 100 - max(drop for drop, _ in drops)
