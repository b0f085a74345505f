"""Entropy coding of a still image, which adds no further error."""

from typing import NamedTuple

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.palette import apply_transparent_color
from imgquant.encoder.preprocess import PreprocessedImage
from imgquant.errors import ImgquantError
from imgquant.formats import writing
from imgquant.formats.metadata.png_hints import drop_sample_hints
from imgquant.formats.png import chunks
from imgquant.formats.reading import GRAY_PROFILE, InputImage, read_samples
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_channels
from imgquant.image.rgba import DiscardedData
lazy from imgquant.formats.png import optimizer as png
lazy from imgquant.formats.webp import encoder as webp

_COLOR_TYPE_OFFSET = 25  # in a PNG file
# oxipng takes several times as long as the whole encoder, and gains next to nothing on icons or on flat graphics.
_MIN_FILTERED_PIXELS, _MIN_FILTERED_BITS_PER_PIXEL = 16_000, 0.3
_MAX_RAMP_BACKWARD_STEP = 1.0  # 8-bit levels an entry by which a channel may fall while the brightness rises


class EncodedFile(NamedTuple):
    data: bytes
    is_lossless: bool  # every sample of the input can be read back


def is_indexed_png(source: InputImage) -> bool:
    return source.format == "png" and source.data[_COLOR_TYPE_OFFSET] == chunks.COLOR_TYPE_PALETTE


def _may_gain_from_filters(image: IndexedImage, size: int) -> bool:
    """Return whether `image`, of `size` bytes unfiltered, is a photo or scan whose colors form one ramp, like sepia.

    Differences between indices sorted by luma are then small, so oxipng's row filters take up to a quarter off.
    """
    pixel_count, colors = image.indices.size, image.palette[:, :3].astype(np.int32)
    if pixel_count < _MIN_FILTERED_PIXELS or 8 * size < _MIN_FILTERED_BITS_PER_PIXEL * pixel_count or image.has_alpha:
        return False
    colors = colors[np.argsort(colors.sum(axis=1), kind="stable")]
    backward_steps = np.maximum(colors[:-1] - colors[1:], 0).sum()
    return bool(backward_steps <= _MAX_RAMP_BACKWARD_STEP * len(colors))


class LosslessEncoder:
    def __init__(self, source: InputImage, config: EncoderConfig, preprocessed: PreprocessedImage) -> None:
        self._source, self._config = source, config
        self._image, self._is_unchanged = preprocessed.image, preprocessed.is_unchanged
        self._discarded = preprocessed.image.discarded
        drops_transparent_rgb = any(self._discarded.transparent_rgb_range) and not config.keep_transparent_rgb
        self._keeps_all_samples = self._is_unchanged and not drops_transparent_rgb
        self._recompresses_png = self._keeps_all_samples and source.format == config.format == "png"
        self._keeps_palette_order = config.overwrites_source and self._recompresses_png and is_indexed_png(source)

    def encode_indexed(self, image: IndexedImage, *, is_lossy: bool) -> bytes:
        """Encode with imgquant's own writers, which keep the order of the palette unless the image `is_lossy`."""
        config, metadata = self._config, self._image.metadata
        if is_lossy:
            metadata = config.build_metadata(drop_sample_hints(metadata), image.to_packed)
        else:
            metadata = config.build_metadata(metadata)
        min_rgb, max_rgb = self._discarded.transparent_rgb_range
        if config.keep_transparent_rgb and min_rgb == max_rgb:
            image = apply_transparent_color(image, min_rgb)
        data = writing.encode_indexed(image, config.format, metadata, config.effort)
        can_reorder = is_lossy and config.user_palette is None and not len(config.fixed_colors)
        if (
            can_reorder
            and config.format == "png"
            and config.effort != "fast"
            and _may_gain_from_filters(image, len(data))
        ):
            return min(data, png.optimize_png(data, metadata, config.effort, "palette"), key=len)
        return data

    def encode_exact_palette(self, image: IndexedImage) -> EncodedFile:
        """Return the smallest file of the preprocessed image, which `image` represents exactly."""
        source, config = self._source, self._config
        reduction: png.ReductionMode = "palette" if config.has_explicit_max_colors else "any"
        only_uniform_rgb = DiscardedData((self._discarded.transparent_rgb_range[0],) * 2)
        is_lossless = self._keeps_all_samples and self._discarded == only_uniform_rgb
        has_unused_entries = len(config.fixed_colors) and not self._keeps_palette_order  # which oxipng would remove
        if config.format != "png" or config.user_palette is not None or has_unused_entries:
            return EncodedFile(self.encode_indexed(image, is_lossy=False), is_lossless)
        # oxipng might gain a few bytes on imgquant's own output, and a second run would then change the file.
        if self._keeps_palette_order and self.encode_indexed(image, is_lossy=False) == source.data:
            return EncodedFile(source.data, True)
        if self._recompresses_png and config.overwrites_source:
            return self.encode_all_samples(image)
        # The input's palette may be in a better order than ours, so oxipng starts from the input where it can.
        can_reuse_input = self._is_unchanged and source.format == "png" and source.metadata.orientation == 1
        can_reuse_input &= reduction == "any" or is_indexed_png(source)
        candidates = []
        if can_reuse_input and is_lossless:
            candidates.append(source.data)
        elif can_reuse_input and is_indexed_png(source) and not config.keep_transparent_rgb:
            candidates.append(png.zero_transparent_entries(source.data))
        if not candidates or config.effort == "max":
            candidates.append(self.encode_indexed(image, is_lossy=False))
        metadata = config.build_metadata(self._image.metadata)
        optimized = [png.optimize_png(candidate, metadata, config.effort, reduction) for candidate in candidates]
        return EncodedFile(min(optimized, key=len), is_lossless)

    def encode_all_samples(self, image: IndexedImage | None) -> EncodedFile:
        """Encode at any bit depth and color count. GIF needs the exact indexed `image`."""
        source, config, discarded = self._source, self._config, self._discarded
        if self._recompresses_png:
            reduction: png.ReductionMode = "same" if self._keeps_palette_order else "any"
            metadata = config.build_metadata(source.metadata)
            return EncodedFile(png.optimize_png(source.data, metadata, config.effort, reduction), True)
        format_name, sample_kind = config.format.upper(), discarded.unsupported_samples
        if sample_kind and (sample_kind, config.format) != (GRAY_PROFILE, "png"):
            raise ImgquantError(f"{format_name} cannot store {sample_kind} losslessly; remove --lossless")
        if discarded.depth_reduction_sse and config.format != "png":
            raise ImgquantError(f"{format_name} cannot store 16-bit samples; write a PNG instead")
        if config.format == "gif":
            if image is None or (config.keep_transparent_rgb and len(set(discarded.transparent_rgb_range)) > 1):
                raise ImgquantError(
                    "GIF stores at most 256 colors, one of them transparent; write a PNG or WebP instead"
                )
            return self.encode_exact_palette(image)
        if self._is_unchanged:
            samples, metadata = read_samples(source)
        else:
            samples, metadata = view_channels(self._image.pixels), self._image.metadata
        if not self._keeps_all_samples:
            samples = samples * (samples[..., 3:] > 0)
        encode_samples = png.encode_samples if config.format == "png" else webp.encode_samples
        return EncodedFile(
            encode_samples(samples, config.build_metadata(metadata), config.effort), self._keeps_all_samples
        )
