"""Runs the encoder, with the rate control and the lossless fallback that the options call for."""

import math
from functools import partial

from imgquant.encoder.base import Encoder, EncodeResult, EncodeSkippedError, OperatingPoint
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import get_output_size
from imgquant.encoder.still.encoder import StillEncoder
from imgquant.errors import ImgquantError, TargetUnreachableError
from imgquant.formats.reading import InputImage
from imgquant.image.indexed import IndexedImage
from imgquant.image.rgba import RgbaImage
from imgquant.options import Options
lazy from imgquant.encoder.animation.encoder import AnimationEncoder

from .config import resolve_config
from .inputs import edit_input
from .preservation import EncodeMode, ModeDecision, get_min_score
lazy from .editing import get_content_size
lazy from .rate_control import RateTarget, encode_to_target, get_effective_score
lazy from .scale_search import encode_at_best_scale


def encode_input(
    source: InputImage, original: InputImage, options: Options, config: EncoderConfig, decision: ModeDecision
) -> EncodeResult:
    """Encode `source`, the edited `original`. The result has a score if `options` ask for one or have a target."""
    encoder = _create_encoder(source, config, get_output_size(source.image, config))
    if decision.mode is EncodeMode.LOSSLESS:
        return _encode_lossless(encoder, options, decision.reason)
    min_score = get_min_score(options, config)
    try:
        result = _encode_lossy(encoder, original, options, min_score)
    except TargetUnreachableError:
        if min_score is None or (options.quality or 0) > min_score:
            raise
        reason = f"the quantized image would score under {min_score:g}; lower --min-quality to allow that"
        return _encode_lossless(encoder, options, reason)
    result = result._replace(notes=(*encoder.palette_size_notes, *result.notes))
    return result if options.score or options.has_target else result._replace(score=None)


def quantize_image(image: RgbaImage, options: Options) -> IndexedImage:
    """Quantize an image in memory. No file is encoded unless rate control needs its size."""
    original = InputImage(b"", "", image.metadata, image, None)
    config = resolve_config(options, original)
    source = edit_input(original, options, config)
    encoder = StillEncoder(source, config, get_output_size(source.image, config))
    if not (options.lossless or options.has_target or options.min_quality is not None):
        return encoder.exact_image or encoder.quantize(OperatingPoint(encoder.max_colors, config.lambda_scale))
    output = None if options.lossless else encode_input(source, original, options, config, ModeDecision()).image
    if (output := output or encoder.exact_image) is None:
        raise TargetUnreachableError(f"k={config.max_colors} cannot reach that quality; use compress instead")
    return output


def _create_encoder(source: InputImage, config: EncoderConfig, size: tuple[int, int]) -> Encoder:
    return AnimationEncoder(source, config, size) if source.animation else StillEncoder(source, config, size)


def _encode_lossy(encoder: Encoder, original: InputImage, options: Options, min_score: float | None) -> EncodeResult:
    quality = None if options.quality is None else max(options.quality, min_score or 0)
    target = RateTarget(quality, options.max_bytes, min_score)
    if quality is None:
        # `max_size` is a cap: it starts a search only if the result of the other options is over it.
        result = encoder.encode_default()
        if len(result.data) <= (options.max_bytes or math.inf):
            if options.score or options.has_target or min_score is not None:
                result = encoder.add_score(result)
            try:
                return _enforce_min_score(encoder, result, target)
            except TargetUnreachableError:
                if not options.searches_scale:
                    raise
    if options.searches_scale:
        return _search_scale(encoder, original, options, target)
    return _enforce_min_score(encoder, encode_to_target(encoder, target), target)


def _enforce_min_score(encoder: Encoder, result: EncodeResult, target: RateTarget) -> EncodeResult:
    if target.min_score is None or get_effective_score(result) >= target.min_score:
        return result
    result = encode_to_target(encoder, RateTarget(target.min_score, target.max_bytes))
    return result._replace(notes=(*result.notes, f"encoded with less loss, to score {target.min_score:g}"))


def _search_scale(encoder: Encoder, original: InputImage, options: Options, target: RateTarget) -> EncodeResult:
    """With `options.pad`, only the image inside the padding is scaled, and the canvas keeps its size."""
    config = encoder.config
    if options.pad is None:
        return encode_at_best_scale(encoder, encoder.size, partial(_create_encoder, encoder.source, config), target)

    def create_padded_encoder(content_size: tuple[int, int]) -> Encoder:
        return _create_encoder(edit_input(original, options, config, content_size), config, encoder.size)

    return encode_at_best_scale(encoder, get_content_size(original, options), create_padded_encoder, target)


def _encode_lossless(encoder: Encoder, options: Options, fallback_reason: str | None) -> EncodeResult:
    """With a `fallback_reason`, the user did not ask for lossless coding, so a failure keeps the input instead."""
    try:
        result = encoder.encode_lossless()
        if options.max_bytes is not None and len(result.data) > options.max_bytes:
            raise TargetUnreachableError(
                f"the lossless output takes {len(result.data):,} bytes, over max_size={options.max_bytes:,}; "
                "raise --max-size"
            )
    except ImgquantError as error:
        if fallback_reason is None:
            raise
        raise EncodeSkippedError(fallback_reason) from error
    if fallback_reason:
        result = result._replace(notes=(f"not quantized: {fallback_reason}",))
    return encoder.add_score(result) if options.score or options.has_target else result
