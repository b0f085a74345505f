"""Rate control: a search over palette size and lambda for an output that meets `quality` or `max_size`."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from imgquant.encoder.base import Encoder, EncodeResult, OperatingPoint
from imgquant.encoder.rd_model import DEFAULT_TARGET_SCORE
from imgquant.encoder.root_finding import find_root
from imgquant.errors import TargetUnreachableError
from imgquant.parameters import MAX_COLORS, MAX_LOSS

from .preservation import ACCEPTABLE_SCORE

# Smaller palettes are tried while they help. 16, 4 and 2 also pack more pixels into a byte.
_PALETTE_SIZES = (128, 64, 32, 16, 8, 4, 2)
_MAX_4BIT_COLORS = 16
# Within a size limit, the output scores no lower than the default at these sizes, which people try by hand.
_COMMON_PALETTE_SIZES = (64, 32, 16, 8)
# In points. A palette that falls this far behind with bytes to spare is too small, so smaller ones are not tried.
_MAX_SCORE_GAP = 10
# The searched range of log2(lambda_scale). At the lower bound, the scale is 0.
_LOG_SCALE_BOUNDS = -7.0, math.log2(MAX_LOSS)
_MODERATE_LOG_SCALE = 4.0
_SCORE_MARGIN = 0.5  # points; a narrower one costs a further encode to save under 3% of the bytes
_SIZE_MARGIN = 0.03
_SIZE_MARGINS_PER_DOUBLING = 6  # of lambda; it sets the first step of a search, which had better overshoot
_MAX_FRAME_SCORE_DROP = 8  # points that the worst frame may score under the target


class RateTarget(NamedTuple):
    quality: float | None
    max_bytes: int | None
    min_score: float | None = None


def encode_to_target(encoder: Encoder, target: RateTarget) -> EncodeResult:
    """Return the smallest scored output that reaches `target.quality`, or without one, the best that fits."""
    quality, max_bytes, _ = target
    if quality is None:
        return encode_to_size(encoder, target)
    best = _QualitySearch(encoder, quality).run()
    if get_effective_score(best) < quality:
        raise TargetUnreachableError(
            f"quality={quality:g} is unreachable: the best score with {encoder.max_colors} colors is "
            f"{math.floor(get_effective_score(best) * 10) / 10}; lower --quality"
            + " or raise -k"
            * (encoder.max_colors < MAX_COLORS)
        )
    if max_bytes is not None and len(best.data) > max_bytes:
        raise TargetUnreachableError(
            f"quality={quality:g} takes {len(best.data):,} bytes, over max_size={max_bytes:,}; "
            "lower --quality or raise --max-size"
        )
    return best


def encode_to_size(encoder: Encoder, target: RateTarget) -> EncodeResult:
    """Return the best-scoring output within `target.max_bytes`."""
    assert target.max_bytes is not None
    search = _SizeSearch(encoder, target.max_bytes)
    # Less loss than the default asks for the best that fits, even above the default target.
    default_score = 100 if encoder.config.lambda_scale < 1 else DEFAULT_TARGET_SCORE
    search.run(max(default_score, target.quality or 0, target.min_score or 0))
    if search.best is None:
        is_full_size = encoder.size == encoder.source.image.pixels.shape[::-1]
        raise TargetUnreachableError(
            f"max_size={target.max_bytes:,} is below the smallest output found ({search.min_size:,} bytes); "
            "raise --max-size" + " or add --resize auto" * is_full_size
        )
    return search.best


def get_effective_score(result: EncodeResult) -> float:
    """Return the highest `quality` that a scored result meets, counting an animation's worst frame."""
    assert result.score is not None
    if result.min_frame_score is None:
        return result.score
    return min(result.score, result.min_frame_score + _MAX_FRAME_SCORE_DROP)


class _SearchAxis(NamedTuple):
    """A line through the operating points, along which the file shrinks."""

    get_point: Callable[[float], OperatingPoint]
    bounds: tuple[float, float]

    def search(self, get_residual: Callable[[OperatingPoint], float], start: float, step: float = 1.5) -> float:
        return find_root(lambda position: get_residual(self.get_point(position)), start, self.bounds, step=step)


def _make_lambda_axis(max_colors: int) -> _SearchAxis:
    def get_point(log_scale: float) -> OperatingPoint:
        return OperatingPoint(max_colors, 2**log_scale if log_scale > _LOG_SCALE_BOUNDS[0] else 0)

    return _SearchAxis(get_point, _LOG_SCALE_BOUNDS)


def _make_palette_size_axis(encoder: Encoder) -> _SearchAxis:
    bounds = -math.log2(encoder.max_colors), -math.log2(_get_min_palette_size(encoder))
    return _SearchAxis(lambda position: OperatingPoint(round(2**-position), 0), bounds)


def _get_min_palette_size(encoder: Encoder) -> int:
    return (
        encoder.max_colors if encoder.config.user_palette is not None else min(encoder.max_colors, encoder.min_colors)
    )


def _list_palette_sizes(encoder: Encoder) -> list[int]:
    min_size = _get_min_palette_size(encoder)
    return [encoder.max_colors, *(size for size in _PALETTE_SIZES if min_size <= size < encoder.max_colors)]


def _can_skip_smaller_palettes(encoder: Encoder, log_scale: float) -> bool:
    """A smaller palette hardly ever beats a moderate lambda, so a slow encoder does not try one."""
    return encoder.is_slow and log_scale < _MODERATE_LOG_SCALE


class _QualitySearch:
    """Finds the smallest file that reaches `quality` or, failing that, the highest score."""

    def __init__(self, encoder: Encoder, quality: float) -> None:
        self._encoder, self._quality = encoder, quality
        self._best: EncodeResult | None = None

    def run(self) -> EncodeResult:
        exact = self._encoder.encode_exact_palette()
        self._best = exact and self._encoder.add_score(exact)
        if self._encoder.config.nearest_only:
            axis = _make_palette_size_axis(self._encoder)
            self._search_axis(axis, axis.bounds[0])
        else:
            self._search_palette_sizes()
        assert self._best is not None
        return self._best

    def _search_palette_sizes(self) -> None:
        start, has_improved = 0.0, True
        for palette_size in _list_palette_sizes(self._encoder):
            # Once smaller palettes have stopped helping, only a lower bit depth can.
            if not has_improved and palette_size > _MAX_4BIT_COLORS:
                continue
            is_reduced = palette_size < self._encoder.max_colors
            if is_reduced and self._quality >= ACCEPTABLE_SCORE and not self._encoder.preserves_lines(palette_size):
                return
            previous_best = self._best
            log_scale = self._search_axis(_make_lambda_axis(palette_size), start)
            assert self._best is not None
            start, has_improved = log_scale - 1, self._best is not previous_best
            if self._get_surplus(self._best) < 0 or _can_skip_smaller_palettes(self._encoder, log_scale):
                return
            if not has_improved and palette_size <= _MAX_4BIT_COLORS:
                return

    def _search_axis(self, axis: _SearchAxis, start: float) -> float:
        close_best = self._best if self._best and 0 <= self._get_surplus(self._best) <= 1 else None
        return axis.search(partial(self._get_residual, close_best), start)

    def _get_residual(self, close_best: EncodeResult | None, point: OperatingPoint) -> float:
        """`close_best` is an earlier result that meets the target within the margin."""
        result = self._encoder.add_score(self._encoder.encode_lossy(point))
        if self._best is None or self._get_rank(result) > self._get_rank(self._best):
            self._best = result
        is_larger = close_best and len(result.data) >= len(close_best.data)
        if close_best and is_larger and get_effective_score(result) <= get_effective_score(close_best):
            return 0  # No point on this axis will beat it.
        return self._get_surplus(result) - 0.5

    def _get_surplus(self, result: EncodeResult) -> float:
        """Return the score above the target, in margins."""
        return (get_effective_score(result) - self._quality) / _SCORE_MARGIN

    def _get_rank(self, result: EncodeResult) -> tuple[float, int]:
        return min(self._get_surplus(result), 0), -len(result.data)


class _SizeSearch:
    """Finds the best score within `max_bytes`. Size alone steers it; scoring is slow, and only ranks what fits."""

    def __init__(self, encoder: Encoder, max_bytes: int) -> None:
        self._encoder, self._max_bytes = encoder, max_bytes
        self.best: EncodeResult | None = None
        self.min_size = math.inf
        self._sizes: dict[OperatingPoint, int] = {}
        self._scores: dict[OperatingPoint, float] = {}

    def run(self, sufficient_score: float) -> None:
        encoder = self._encoder
        if exact := encoder.encode_exact_palette():
            self.min_size = len(exact.data)
            if len(exact.data) <= self._max_bytes:
                self.best = encoder.add_score(exact)
                return
        if encoder.config.nearest_only:
            axis = _make_palette_size_axis(encoder)
            axis.search(self._get_residual, axis.bounds[0])
            self._score_if_fitting(max(self._list_fitting_points(), default=None))
        elif self._score_if_fitting(OperatingPoint(encoder.max_colors, 1)) < sufficient_score:
            self._search_palette_sizes()
        elif not encoder.is_slow:
            self._try_common_palette_sizes()

    def _try_common_palette_sizes(self) -> None:
        """The default has the same target score at any palette size, so a smaller one can score higher by chance."""
        for palette_size in _list_palette_sizes(self._encoder):
            if palette_size in _COMMON_PALETTE_SIZES:
                score = self._score_if_fitting(OperatingPoint(palette_size, 1))
                if -math.inf < score < DEFAULT_TARGET_SCORE:
                    return

    def _search_palette_sizes(self) -> None:
        start, has_improved = 0.0, True
        for palette_size in _list_palette_sizes(self._encoder):
            previous_best = self.best if palette_size < self._encoder.max_colors else None
            default_point = OperatingPoint(palette_size, 1)
            if palette_size in _COMMON_PALETTE_SIZES:
                self._score_if_fitting(default_point)
            # Once smaller palettes have stopped helping, only a lower bit depth or a lucky palette can.
            if has_improved or palette_size == _MAX_4BIT_COLORS or self.best is not previous_best:
                start = self._search_lambda(palette_size, 0 if default_point in self._sizes else start) - 1
            if self.best and _can_skip_smaller_palettes(self._encoder, start + 1):
                return
            has_improved = self.best is None or self.best is not previous_best
            default_score = self._scores.get(default_point, math.inf)
            if self.best and not has_improved and default_score < get_effective_score(self.best) - _MAX_SCORE_GAP:
                return

    def _search_lambda(self, palette_size: int, start: float) -> float:
        """Score the lowest lambda that fits, and return log2 of the lambda scale at which the search ended."""
        axis = _make_lambda_axis(palette_size)
        step = abs(self._get_residual(axis.get_point(start))) / _SIZE_MARGINS_PER_DOUBLING
        log_scale = axis.search(self._get_residual, start, step)
        fitting = [point for point in self._list_fitting_points() if point.max_colors == palette_size]
        self._score_if_fitting(min(fitting, default=None))
        return log_scale

    def _measure_size(self, point: OperatingPoint) -> int:
        if point not in self._sizes:
            self._sizes[point] = len(self._encoder.encode_lossy(point).data)
            self.min_size = min(self.min_size, self._sizes[point])
        return self._sizes[point]

    def _get_residual(self, point: OperatingPoint) -> float:
        return math.log(self._measure_size(point) / self._max_bytes) / _SIZE_MARGIN + 0.5

    def _list_fitting_points(self) -> list[OperatingPoint]:
        return [point for point, size in self._sizes.items() if size <= self._max_bytes]

    def _score_if_fitting(self, point: OperatingPoint | None) -> float:
        """Return the effective score at `point`, or -inf if it does not fit, and update `best`."""
        if point is None or self._measure_size(point) > self._max_bytes:
            return -math.inf
        if point not in self._scores:
            result = self._encoder.add_score(self._encoder.encode_lossy(point))
            self._scores[point] = get_effective_score(result)
            if self.best is None or self._scores[point] > get_effective_score(self.best):
                self.best = result
        return self._scores[point]
