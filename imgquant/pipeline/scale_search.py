"""`--resize auto`: a search for the largest scale at which `max_size` gives an acceptable score.

Each scale is scored against the input at that scale. Rate control is expensive, so a rough model picks where to run it.
"""

import math
from collections.abc import Callable
from contextlib import suppress

from imgquant.encoder.base import Encoder, EncodeResult, OperatingPoint
from imgquant.errors import TargetUnreachableError

from .preservation import ACCEPTABLE_SCORE
from .rate_control import RateTarget, encode_to_size, encode_to_target, get_effective_score

type EncoderFactory = Callable[[tuple[int, int]], Encoder]  # takes the scaled image's width and height, without padding

# The model, fitted to photos: bytes are proportional to scale ** _SCALE_EXPONENT / (100 - score).
_SCALE_EXPONENT = 1.8
_LAMBDA_EXPONENT, _MAX_TRIAL_LAMBDA_SCALE = 3.0, 16.0  # Up to that scale, lambda goes as this power of 100 - score.
_MAX_MODELED_SCORE = 92.0  # Above this score, the model is too optimistic.
# From this predicted scale the full size is searched first, since the model underrates small palettes for graphics.
_NEARLY_FULL_SCALE = 0.8
_SCALE_TOLERANCE = 0.05  # 0.01 would cost a further search on most images
_MAX_SEARCH_COUNT = 3  # once there is an acceptable result
_MAX_FAILED_SEARCH_COUNT = 8  # before that; each takes a larger step down than the last


def encode_at_best_scale(
    full_size_encoder: Encoder, full_size: tuple[int, int], create_encoder: EncoderFactory, target: RateTarget
) -> EncodeResult:
    """Return a scored result that meets every part of `target`."""
    result, size = _ScaleSearch(full_size_encoder, full_size, create_encoder, target).run()
    if size != full_size:
        note = "scaled from {}x{} to {}x{} to fit in {:,} bytes".format(*full_size, *size, target.max_bytes)
        return result._replace(notes=(*result.notes, note), content_size=size)
    if target.quality is not None:
        # Where no scaling is needed, a quality target asks for the smallest file, as it does without a size limit.
        with suppress(TargetUnreachableError):
            return encode_to_target(full_size_encoder, target)
    return result


class _ScaleSearch:
    def __init__(
        self, full_size_encoder: Encoder, full_size: tuple[int, int], create_encoder: EncoderFactory, target: RateTarget
    ) -> None:
        assert target.max_bytes is not None
        self._full_size_encoder, self._full_size, self._create_encoder = full_size_encoder, full_size, create_encoder
        self._target, self._max_bytes = target, target.max_bytes

    def run(self) -> tuple[EncodeResult, tuple[int, int]]:
        """Return the best result, and the size to which it scales the image."""
        default = self._full_size_encoder.add_score(self._full_size_encoder.encode_default())
        default_score, quality = get_effective_score(default), self._target.quality
        target_score = min(ACCEPTABLE_SCORE, default_score) if quality is None else quality
        target_score = max(target_score, self._target.min_score or target_score)
        scale = self._estimate_scale(default, target_score)
        best: EncodeResult | None = None
        acceptable_scale, excessive_scale, search_count = 0.0, None, 0
        while search_count < (_MAX_SEARCH_COUNT if best else _MAX_FAILED_SEARCH_COUNT):
            search_count += 1
            encoder = self._get_encoder(scale)
            try:
                result = encode_to_size(encoder, self._target)
            except TargetUnreachableError:
                if best is None and self._get_size(scale) == (1, 1):
                    raise
                excessive_scale, scale = scale, scale / 2**search_count
            else:
                factor = self._predict_scale_factor(result, target_score)
                if self._is_acceptable(result, encoder, target_score, default_score):
                    best, acceptable_scale = result, scale
                    if scale == 1 or (factor <= 1 + _SCALE_TOLERANCE and scale < 1 - _SCALE_TOLERANCE):
                        break
                    scale = min(1, max(scale * factor * (1 - _SCALE_TOLERANCE / 2), scale * (1 + _SCALE_TOLERANCE)))
                elif best is None and len(result.data) < self._max_bytes / 2:
                    break  # The size limit is not what holds the score down.
                else:
                    excessive_scale = scale
                    scale = scale * min(factor, 1) * (1 - _SCALE_TOLERANCE / 2) ** (search_count**2)
            if best and excessive_scale and not acceptable_scale < scale < excessive_scale:
                if excessive_scale <= acceptable_scale * (1 + _SCALE_TOLERANCE):
                    break
                scale = (acceptable_scale + excessive_scale) / 2
        if best is None:
            raise TargetUnreachableError(
                f"no scale that was tried scores {target_score:.3g} within max_size={self._max_bytes:,}; "
                "raise --max-size or -k, or pass a lower --quality"
            )
        return best, self._get_size(acceptable_scale)

    def _is_acceptable(
        self, result: EncodeResult, encoder: Encoder, target_score: float, full_size_score: float
    ) -> bool:
        score = get_effective_score(result)
        if score >= target_score:
            return True
        if self._target.quality is not None or score < (self._target.min_score or -math.inf):
            return False
        # Where the palette size holds the score down, a smaller image would be no better.
        if encoder is self._full_size_encoder:
            return score >= full_size_score
        return score >= get_effective_score(encoder.add_score(encoder.encode_default()))

    def _estimate_scale(self, default: EncodeResult, target_score: float) -> float:
        """Estimate from the `default` result and one more encode, nearer to the target in both scale and score."""
        scale = min(1, self._predict_scale_factor(default, target_score))
        if scale < 1:
            encoder = self._get_encoder(scale)
            lambda_scale = _get_distortion_headroom(default, target_score) ** _LAMBDA_EXPONENT
            point = OperatingPoint(encoder.max_colors, min(lambda_scale, _MAX_TRIAL_LAMBDA_SCALE))
            scale *= self._predict_scale_factor(encoder.add_score(encoder.encode_lossy(point)), target_score)
        return scale * (1 - _SCALE_TOLERANCE / 2) if scale < _NEARLY_FULL_SCALE else 1

    def _predict_scale_factor(self, result: EncodeResult, target_score: float) -> float:
        """Return the factor on the scale of `result` at which `max_bytes` just buys `target_score`."""
        size_ratio = self._max_bytes / len(result.data) * _get_distortion_headroom(result, target_score)
        return math.pow(size_ratio, 1 / _SCALE_EXPONENT)

    def _get_size(self, scale: float) -> tuple[int, int]:
        width, height = (max(1, round(side * scale)) for side in self._full_size)
        return width, height

    def _get_encoder(self, scale: float) -> Encoder:
        size = self._get_size(scale)
        return self._full_size_encoder if size == self._full_size else self._create_encoder(size)


def _get_distortion_headroom(result: EncodeResult, target_score: float) -> float:
    """Return the score drop that `target_score` allows, as a multiple of that of `result`."""
    return (100 - min(target_score, _MAX_MODELED_SCORE)) / (100 - min(get_effective_score(result), _MAX_MODELED_SCORE))
