"""Which inputs hold data that quantization would destroy.

Overwriting the input may lose visual quality and nothing else. A file with other data is stored losslessly or, failing
that, kept unchanged.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.still.lossless import is_indexed_png
from imgquant.encoder.still.nine_patch import find_border_conflict
from imgquant.formats.png import chunks
from imgquant.formats.reading import InputImage, iter_frames
from imgquant.options import LOSSY_OPTION_NAMES, Options
from imgquant.parameters import MAX_COLORS
lazy from imgquant.preprocess.frames import find_frame_colors

lazy from .data_images import classify_data_image

# Below this score an output is visibly degraded, so by default it does not overwrite its input.
ACCEPTABLE_SCORE = 70.0
# A palette with more colors in use is assumed to come from a quantizer, so that its indices are not class labels.
_MAX_CLASS_COUNT = 64


class EncodeMode(Enum):
    QUANTIZE = auto()
    LOSSLESS = auto()
    KEEP_INPUT = auto()


class ModeDecision(NamedTuple):
    mode: EncodeMode = EncodeMode.QUANTIZE
    reason: str | None = None  # the cause and the remedy, unless the user asked for this mode


def select_encode_mode(
    source: InputImage, options: Options, config: EncoderConfig, *, is_transformed: bool
) -> ModeDecision:
    """Return QUANTIZE, or LOSSLESS or KEEP_INPUT if quantizing would discard data that `config` preserves.

    `is_transformed` is true if the options change the image itself, as by resizing it.
    """
    if config.overwrites_source and source.metadata.unsafe_to_copy and config.metadata_policy == "all":
        content = " and ".join(source.metadata.unsafe_to_copy)
        reason = f"the input has {content}, which any change would lose; pass --metadata safe, or write a copy"
        return ModeDecision(EncodeMode.KEEP_INPUT, reason)
    if (conflict := _find_quantization_conflict(source, options, config, is_transformed)) is None:
        return ModeDecision(EncodeMode.LOSSLESS if config.lossless else EncodeMode.QUANTIZE)
    if config.overwrites_source and is_transformed:
        return ModeDecision(EncodeMode.KEEP_INPUT, conflict)
    return ModeDecision(EncodeMode.LOSSLESS, None if config.lossless else conflict)


def get_min_score(options: Options, config: EncoderConfig) -> float | None:
    """Return the score under which an output is not written."""
    use_default = options.min_quality is None and config.overwrites_source and not _has_lossy_option(options)
    return ACCEPTABLE_SCORE if use_default else options.min_quality


def _find_quantization_conflict(
    source: InputImage, options: Options, config: EncoderConfig, is_transformed: bool
) -> str | None:
    discarded = source.image.discarded
    has_16bit_frames = source.animation and discarded.unsupported_samples == "16-bit frames"
    if config.overwrites_source and (discarded.depth_reduction_sse or has_16bit_frames):
        return "the input has more than 8 bits a sample; write a copy to quantize it"
    has_stray_rgb = config.has_explicit_transparent_rgb_policy and len(set(discarded.transparent_rgb_range)) > 1
    if config.keep_transparent_rgb and (discarded.has_transparent_rgb_content or has_stray_rgb):
        return "the input has RGB data in pixels with alpha 0; pass --hidden-color drop to quantize it"
    if not config.overwrites_source:
        return None
    if not is_transformed and _has_meaningful_indices(source, options):
        return "the input's palette indices may be class labels; write a copy to quantize it"
    if conflict := find_border_conflict(source.image, config):
        return conflict
    if config.lossless or _has_lossy_option(options):
        return None
    kind = classify_data_image(source.image.pixels, config.max_colors)
    return kind and f"the input looks like {kind}; pass -k {MAX_COLORS} or write a copy to quantize it"


def _has_lossy_option(options: Options) -> bool:
    return any(getattr(options, name) is not None for name in (*LOSSY_OPTION_NAMES, "max_size", "matte"))


def _has_meaningful_indices(source: InputImage, options: Options) -> bool:
    """A still within k colors stays exact anyway, unless a target or the elbow method would remove colors."""
    exceeds_max_size = len(source.data) > (options.max_bytes or math.inf)
    removes_colors = options.quality is not None or options.k == "auto" or exceeds_max_size
    if not (is_indexed_png(source) and (removes_colors or source.animation)):
        return False
    if (colors := find_frame_colors(iter_frames(source), options.max_colors)) is None:
        return False
    entry_count = len(next(chunk.data for chunk in chunks.parse_chunks(source.data) if chunk.type == b"PLTE")) // 3
    return not removes_colors or len(colors) <= _MAX_CLASS_COUNT or len(colors) < entry_count < MAX_COLORS
