"""Compresses one input from bytes to bytes, and builds its report. No file is read or written here."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

from imgquant.encoder.base import EncodeResult, EncodeSkippedError
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.marker import NO_QUALITY, MarkerSettings, parse_marker
from imgquant.errors import ImgquantError, TargetUnreachableError
from imgquant.formats.reading import InputImage, scan_all_transparent_rgb
from imgquant.formats.registry import (
    describe_unwritable_format,
    detect_format,
    detect_unsupported_format,
    detect_writable_format,
    get_default_output_format,
)
from imgquant.metrics.mse import compute_psnr
from imgquant.options import EDITING_OPTION_NAMES, Options
from imgquant.palette.histogram import count_unique_colors
from imgquant.parameters import MAX_COLORS

from .config import resolve_config
from .encode import encode_input
from .inputs import decode_input, edit_input
from .output_selection import InputAssessment, OutputAction, OutputPolicy, resolve_output_policy, select_output
from .preservation import EncodeMode, ModeDecision, select_encode_mode
from .report import Report, Status, build_unwritable_report, get_indexed_size_bits
from .verification import OutputVerifier


class Compressed(NamedTuple):
    data: bytes  # the file to store; for the status `skipped`, the unchanged input
    report: Report


def compress_bytes(
    data: bytes,
    options: Options,
    *,
    in_place: bool = False,
    overwrites_source: bool = False,
    allow_larger: bool = False,
    name: str = "",
) -> Compressed:
    """Compress the file `data`, whose file name, if any, is `name`.

    With `overwrites_source`, the output replaces the input. `in_place` implies that, and the output also keeps the
    input's format and never grows. With `allow_larger`, an output in another format is written even if it is larger.
    """
    start_time, overwrites_source = time.perf_counter(), overwrites_source or in_place
    if in_place and len(data) <= (options.max_bytes or 0):
        # The file cannot grow, so the cap has no effect. It must not disable the defaults that protect the input.
        options = replace(options, max_size=None, resize=options.resize_sizes, score=True)
    output, report = _compress_once(data, options, in_place, overwrites_source, allow_larger, name)
    # An exact PNG can leave a second run something to gain. Taking that now keeps the command idempotent.
    if overwrites_source and report.status == "compressed" and report.mse == 0 and detect_format(output) == "png":
        applied_options: dict[str, Any] = dict.fromkeys((*EDITING_OPTION_NAMES, "resize"))
        output, _ = _compress_once(output, replace(options, score=False, **applied_options), True, True, False, name)
        report = report._replace(output_bytes=len(output))
    return Compressed(output, report._replace(input_bytes=len(data), seconds=time.perf_counter() - start_time))


def compress_frames(source: InputImage, options: Options) -> Compressed:
    """Encode a frame sequence. It has no input file, so the status is always `compressed`."""
    start_time = time.perf_counter()
    config = resolve_config(options, source, default_format="gif")
    output, report = _Compression(source, options, config, OutputPolicy(allow_larger=True)).run()
    if report.status != "compressed":
        raise ImgquantError(str(report.message))
    return Compressed(output, report._replace(seconds=time.perf_counter() - start_time))


def _compress_once(
    data: bytes, options: Options, in_place: bool, overwrites_source: bool, allow_larger: bool, name: str
) -> Compressed:
    if in_place and (unsupported_format := detect_unsupported_format(data)):
        return Compressed(data, build_unwritable_report(unsupported_format))
    source = decode_input(data, options)
    input_format = detect_writable_format(data)
    if in_place and input_format is None:
        return _skip(source, describe_unwritable_format(source.format), is_unwritable=True)
    if in_place and options.format not in (None, input_format):
        return _skip(source, f"--in-place would change the format from {source.format.upper()}; use --out-dir")
    default_format = options.format or (in_place and input_format) or get_default_output_format(data)
    config = resolve_config(
        options, source, default_format=default_format, overwrites_source=overwrites_source, name=name
    )
    if config.keep_transparent_rgb:
        source = scan_all_transparent_rgb(source)
    policy = resolve_output_policy(options, source, in_place=in_place, allow_larger=allow_larger)
    return _Compression(source, options, config, policy).run()


class _Compression:
    def __init__(self, original: InputImage, options: Options, config: EncoderConfig, policy: OutputPolicy) -> None:
        source = edit_input(original, options, config)
        self._original, self._is_edited = original, source is not original
        self._verifier = OutputVerifier(source, config)
        self._source, self._options, self._config, self._policy = self._verifier.source, options, config, policy
        self._input = InputAssessment(self._source, options, config, in_place=policy.in_place)
        if self._is_edited:
            self._input.baseline_size = len(original.data)

    def run(self) -> Compressed:
        source, options, facts = self._source, self._options, self._input
        # An edit can discard the data that an overwrite must preserve, so that decision is made on the original.
        decision = select_encode_mode(
            self._original if self._config.overwrites_source else source,
            options,
            self._config,
            is_transformed=facts.is_transformed,
        )
        if decision.mode is EncodeMode.KEEP_INPUT:
            return self._keep_input(str(decision.reason))
        previous_marker, marker = self._get_markers()
        if (
            previous_marker
            and previous_marker == marker
            and facts.is_acceptable
            and not facts.must_drop_transparent_rgb
        ):
            return self._keep_input("already compressed with these settings; pass a lower -q or -k to recompress")
        config = self._config._replace(marker=marker)
        try:
            result = encode_input(source, self._original, options, config, decision)
        except EncodeSkippedError as error:
            return self._keep_input(str(error))
        except TargetUnreachableError as error:
            is_within_max_colors = config.use_elbow or facts.is_within_max_colors
            if facts.is_acceptable and is_within_max_colors and not facts.must_drop_transparent_rgb:
                return self._keep_input(str(error))
            raise
        match select_output(facts, len(result.data), result.is_exact, self._policy):
            case OutputAction.KEEP_INPUT:
                return self._keep_input(self._describe_savings(result))
            case OutputAction.SKIP:
                flags = "--format" if options.lossless else "-k or --format"
                reason = f"{self._describe_savings(result)}; pass {flags} to write it anyway"
                if is_unwritable := detect_writable_format(source.data) is None:
                    reason = f"{describe_unwritable_format(source.format)}; {reason}"
                return _skip(source, reason, is_unwritable=is_unwritable)
            case OutputAction.ENCODE_LOSSLESS:
                fallback = ModeDecision(EncodeMode.LOSSLESS, "the quantized file is not smaller than the input")
                result = encode_input(source, self._original, options, config, fallback)
        if options.pad is not None and result.content_size:
            OutputVerifier(edit_input(self._original, options, config, result.content_size), config).verify(result)
        else:
            self._verifier.verify(result)
        if self._has_comparable_sizes and (growth := len(result.data) - len(self._original.data)) > 0:
            result = result._replace(notes=(*result.notes, f"the file grew by {growth:,} bytes"))
        return Compressed(result.data, self._build_report("compressed", result))

    @property
    def _has_comparable_sizes(self) -> bool:
        return self._original.format not in ("video", "frames")

    def _get_markers(self) -> tuple[MarkerSettings | None, MarkerSettings | None]:
        """Return the input's marker, and the marker for a lossy output. Only an overwrite has either."""
        source, quality, config = self._source, self._options.quality, self._config
        if not config.overwrites_source:
            return None, None
        quality_hundredths = NO_QUALITY if quality is None else round(100 * quality)
        loss_thousandths = round(1000 * config.lambda_scale)
        requested = MarkerSettings(quality_hundredths, loss_thousandths, config.max_colors - 1, config.use_elbow)
        if previous := parse_marker(source.metadata.marker, source.image.pixels):
            return previous, previous.merge_lossiest(requested)
        # Any other output is a still within k colors, which the next run leaves exact.
        needs_marker = quality is not None or config.use_elbow or source.animation or config.format == "gif"
        return None, requested if needs_marker else None

    def _describe_savings(self, result: EncodeResult) -> str:
        savings = 100 * (1 - len(result.data) / self._input.baseline_size)
        verdict = f"saves {savings:.1f}%, below --min-savings {self._policy.min_savings:g}"
        summary = f"the result ({len(result.data):,} bytes) {verdict if savings > 0 else 'is not smaller'}"
        return "; ".join([summary, *result.notes])

    def _keep_input(self, reason: str) -> Compressed:
        source, image, data = self._source, self._source.image, self._input.stripped_data
        if not self._input.has_output_format:
            return _skip(self._original, reason)
        score = 100.0 if self._options.score or self._options.has_target else None
        size, color_count = image.pixels.shape[::-1], count_unique_colors(image.pixels)
        result = EncodeResult(data, size, color_count, image.has_alpha, is_lossless=True, score=score, notes=(reason,))
        if animation := source.animation:
            result = result._replace(frame_count=animation.frame_count, duration=float(animation.duration or 0))
        if data != source.data:
            self._verifier.verify(result)
        return Compressed(data, self._build_report("kept", result))

    def _build_report(self, status: Status, result: EncodeResult) -> Report:
        (width, height), channel_count = result.size, 3 + result.has_alpha
        pixel_count, bits_per_color = width * height * result.frame_count, 8 * channel_count
        original_bits = compressed_bits = pixel_count * bits_per_color
        if result.color_count <= MAX_COLORS:
            compressed_bits = get_indexed_size_bits(pixel_count, result.color_count, bits_per_color)
        mse, dropped = result.sse / (width * height * channel_count), self._list_dropped_data(result)
        notes = (*(self._original.animation.notes if self._original.animation else ()), *result.notes)
        return Report(
            status,
            width=width,
            height=height,
            colors=result.color_count,
            original_bits=original_bits,
            compressed_bits=compressed_bits,
            output_bytes=len(result.data),
            mse=mse,
            psnr=compute_psnr(mse, lossless=result.is_lossless),
            score=result.score,
            message="; ".join([*notes, *([f"dropped {' and '.join(dropped)}"] if dropped else [])]) or None,
            frames=result.frame_count,
            duration=result.duration,
            has_comparable_sizes=self._has_comparable_sizes,
            content_size=result.content_size,
        )

    def _list_dropped_data(self, result: EncodeResult) -> list[str]:
        source, discarded = self._original, self._original.image.discarded
        dropped = list(source.metadata.unsafe_to_copy) if result.data != source.data else []
        # An edited still has its own record of discarded data, unless the edit has dropped that data.
        was_dropped_by_edit = self._is_edited and not self._source.image.discarded.has_any
        if result.is_lossless and not was_dropped_by_edit:
            return dropped
        if discarded.depth_reduction_sse:
            dropped.append("the sample bits beyond 8")
        if source.animation:
            drops_transparent_rgb = source.animation.has_transparent_rgb_content()
        else:
            drops_transparent_rgb = discarded.has_transparent_rgb_content and (
                was_dropped_by_edit or not self._config.keep_transparent_rgb
            )
        return [*dropped, "the RGB data in pixels with alpha 0"] if drops_transparent_rgb else dropped


def _skip(source: InputImage, reason: str, *, is_unwritable: bool = False) -> Compressed:
    height, width = source.image.pixels.shape
    report = Report("skipped", width=width, height=height, message=reason)
    return Compressed(source.data, report._replace(skipped_format=source.format if is_unwritable else None))
