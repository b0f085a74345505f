"""Resolves the user's `Options` for one input into the encoder's configuration."""

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.errors import ImgquantError
from imgquant.formats.reading import InputImage
from imgquant.options import Options
from imgquant.parameters import MAX_COLORS, Format
from imgquant.parsing import parse_color


def resolve_config(
    options: Options,
    source: InputImage | None = None,
    *,
    default_format: Format = "png",
    overwrites_source: bool = False,
    name: str = "",
) -> EncoderConfig:
    """`name` is the input's file name, if it has one. `default_format` applies if `options.format` is None."""
    keep_colors = {parse_color(color) for color in options.keep_colors}
    transparent_colors = {color for color in keep_colors if color >> 24 == 0}
    if len(transparent_colors) > 1:
        raise ImgquantError("keep_colors has several colors with alpha 0; keep one, or use --hidden-color keep")
    palette = (
        None if options.palette is None else np.array([parse_color(color) for color in options.palette], np.uint32)
    )
    keep_transparent_rgb = overwrites_source or options.lossless
    return EncoderConfig(
        format=options.format or default_format,
        effort=options.effort,
        max_colors=min(options.max_colors, MAX_COLORS),
        has_explicit_max_colors=options.k is not None,
        use_elbow=options.k == "auto",
        lambda_scale=1 if options.loss is None else options.loss,
        dither=1.0 if options.dither == "ordered" else options.dither,
        is_dither_ordered=options.dither == "ordered" and not options.plain,
        nearest_only=options.plain,
        clustering=options,
        user_palette=palette,
        fixed_colors=np.array(sorted(color if color >> 24 else 0 for color in keep_colors), np.uint32),
        transparent_color=max(transparent_colors, default=0),
        matte=None if options.matte is None else parse_color(options.matte),
        resize_bounds=None if options.pad else options.resize_bounds,  # With padding, the editing step resizes.
        max_fps=options.fps,
        max_pixels=options.max_pixels,
        metadata_policy=options.metadata,
        lossless=options.lossless,
        keep_transparent_rgb=options.hidden_color == "keep" if options.hidden_color else keep_transparent_rgb,
        has_explicit_transparent_rgb_policy=options.hidden_color is not None,
        overwrites_source=overwrites_source,
        is_nine_patch=name.lower().endswith(".9.png") or bool(source and source.image.metadata.nine_patch_chunks),
        is_multi_pass=options.has_target,
        score_all_frames=options.score or options.has_target or options.min_quality is not None,
    )
