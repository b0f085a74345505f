"""Decode an encoded file and compare it with its source, so that an encoder bug cannot destroy the input."""

import math
from collections.abc import Iterator
from itertools import zip_longest
lazy from fractions import Fraction

import numpy as np

from imgquant.encoder.base import EncodeResult
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import preprocess_image
from imgquant.errors import ImgquantError
from imgquant.formats.decoding import decode_file
from imgquant.formats.reading import InputImage, iter_frames, read_image, read_samples
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.packed import MIN_OPAQUE
from imgquant.metrics.mse import compute_sse
from imgquant.runtime.arrays import UInt32Array
lazy from imgquant.encoder.animation.frame_source import FrameSource
lazy from imgquant.encoder.frame_metrics import ErrorAccumulator, align_frames
lazy from imgquant.image.animation import Frame
lazy from imgquant.image.rect import EMPTY_RECT, union_rects

_DURATION_TOLERANCE = 0.001  # seconds; an APNG stores a long duration as an approximate fraction


class VerificationError(ImgquantError):
    """The encoded file does not match its source. This is a bug in the encoder, never a fault of the input."""


class OutputVerifier:
    """Verifies the outputs of one input. The encoder must read `self.source`, which times a video as it is decoded."""

    def __init__(self, source: InputImage, config: EncoderConfig) -> None:
        self.source, self._animation, self._config = source, source.animation, config
        self._duration = source.animation.duration if source.animation else None
        if source.animation and self._duration is None:
            self.source = source._replace(animation=source.animation._replace(iter_frames=self._iter_timed_frames))

    def verify(self, result: EncodeResult) -> None:
        """Raise VerificationError unless `result.data` decodes to what the encoder reported.

        Pixels are compared only if the output overwrites the source. An animation's timing is always compared, since
        that needs only the frame headers.
        """
        try:
            if self._animation:
                duration = self._duration or sum(
                    (frame.duration for frame in self._animation.iter_frames()), Fraction(0)
                )
                _verify_timing(self._config, result, duration, self._animation.play_count)
            if self._config.overwrites_source:
                _verify_pixels(self.source, self._config, result)
        except ImgquantError as error:
            raise VerificationError(
                f"the output failed verification and was not written: {error}; this is a bug in imgquant"
            ) from error

    def _iter_timed_frames(self) -> Iterator[Frame]:
        assert self._animation is not None
        duration = Fraction(0)
        for frame in self._animation.iter_frames():
            duration += frame.duration
            yield frame
        self._duration = duration


def _verify_timing(config: EncoderConfig, result: EncodeResult, duration: Fraction, play_count: int) -> None:
    output = decode_file(result.data, config.max_pixels).animation
    if output is None:
        raise VerificationError("it is not an animation")
    # Timestamps are rounded to the format's time base, which is at most half of its minimum frame duration.
    min_duration = Fraction(FORMAT_CAPABILITIES[config.format].timing.min_duration_ms, 1000)
    expected, actual = max(duration, min_duration), output.duration or 0
    if abs(actual - expected) > min_duration / 2:
        raise VerificationError(f"its duration is {float(actual):g} s, expected {float(expected):g} s")
    if output.play_count != min(play_count, FORMAT_CAPABILITIES[config.format].max_play_count):
        raise VerificationError(f"its play count is {output.play_count}, expected {play_count}")


def _verify_pixels(source: InputImage, config: EncoderConfig, result: EncodeResult) -> None:
    output = read_image(result.data, config.max_pixels)
    if (size := output.image.pixels.shape[::-1]) != result.size:
        raise VerificationError("its size is {}x{}, expected {}x{}".format(*size, *result.size))
    if result.is_lossless:
        _verify_lossless(source, output)
    elif source.animation:
        _verify_frames(FrameSource(source, config, result.size), output, result.frame_errors)
    else:
        _, converted, encoder_input, _ = preprocess_image(source.image, config, result.size)
        _verify_transparency(encoder_input.pixels, output.image.pixels, "the image")
        error = compute_sse(converted.pixels, output.image.pixels) + encoder_input.discarded.depth_reduction_sse
        _verify_error(error, result.sse, "the image")


def _verify_lossless(source: InputImage, output: InputImage) -> None:
    if source.animation:
        is_exact = all(
            np.array_equal(expected.pixels[rect], actual.pixels[rect])
            for expected, actual in align_frames(iter_frames(source), iter_frames(output))
            for rect in [union_rects(expected.dirty_rect, actual.dirty_rect)]
        )
    elif source.image.discarded.has_any:
        is_exact = np.array_equal(read_samples(source)[0], read_samples(output)[0])
    else:
        is_exact = np.array_equal(source.image.pixels, output.image.pixels)
    if not is_exact:
        raise VerificationError("its samples differ from the input's, although it was encoded losslessly")


def _verify_frames(frame_source: FrameSource, output: InputImage, reported_errors: tuple[float, ...]) -> None:
    """An output frame may cover several source frames, but it must end where one of them does."""
    accumulator, output_frames = ErrorAccumulator(frame_source.size), iter_frames(output)
    actual: Frame | None = None
    covered_duration = Fraction(0)  # of the source frames that `actual` has covered
    for number, (pair, reported_error) in enumerate(zip_longest(frame_source.iter_frames(), reported_errors), 1):
        actual = actual._replace(dirty_rect=EMPTY_RECT) if actual and covered_duration else next(output_frames, None)
        if pair is None or actual is None or reported_error is None:
            raise VerificationError(f"its frame count differs from the input's, from frame {number}")
        source_frame, encoder_input = pair
        covered_duration += source_frame.duration
        if output.animation and actual.duration < covered_duration - _DURATION_TOLERANCE:
            durations = float(actual.duration), float(covered_duration)
            raise VerificationError("frame {} lasts {:g} s, expected {:g} s".format(number, *durations))
        if output.animation and actual.duration <= covered_duration + _DURATION_TOLERANCE:
            covered_duration = Fraction(0)
        rect = union_rects(source_frame.dirty_rect, actual.dirty_rect)
        _verify_transparency(encoder_input.pixels[rect], actual.pixels[rect], f"frame {number}")
        accumulator.add_frame(source_frame.pixels, actual.pixels, rect, source_frame.duration)
        _verify_error(accumulator.frame_errors[-1], reported_error, f"frame {number}")
    if next(output_frames, None):
        raise VerificationError("its frame count exceeds the input's")


def _verify_transparency(expected: UInt32Array, actual: UInt32Array, label: str) -> None:
    """Require that alpha 0 stays 0 and alpha 255 stays 255. Other alpha values are quantized."""
    if min(expected.min(initial=MIN_OPAQUE), actual.min(initial=MIN_OPAQUE)) >= MIN_OPAQUE:
        return
    if ((expected == 0) & (actual != 0) | (expected >= MIN_OPAQUE) & (actual < MIN_OPAQUE)).any():
        raise VerificationError(f"the transparency of {label} differs from the input's")


def _verify_error(measured_sse: float, reported_sse: float, label: str) -> None:
    # The two sums add the same terms in different orders.
    if not math.isclose(measured_sse, reported_sse, rel_tol=1e-9, abs_tol=1e-6):
        raise VerificationError(f"the squared error of {label} is {measured_sse:.10g}, expected {reported_sse:.10g}")
