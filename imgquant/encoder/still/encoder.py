"""The encoder for still images."""

from functools import cached_property

import numpy as np

from imgquant.encoder.base import (
    GIF_SEMITRANSPARENCY_MESSAGE,
    GIF_THRESHOLD_NOTE,
    Encoder,
    EncodeResult,
    OperatingPoint,
)
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import preprocess_image
from imgquant.errors import ImgquantError
from imgquant.formats.metadata.png_hints import get_background_color
from imgquant.formats.reading import InputImage
from imgquant.formats.writing import encode_indexed
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.image.packed import sorted_unique
from imgquant.metrics.mse import compute_sse
from imgquant.palette.generation import ELBOW_BIN_COUNT, SMALL_PALETTE_SIZE
from imgquant.palette.histogram import Histogram, build_unweighted_histogram, count_unique_colors, find_unique_colors
from imgquant.parsing import parse_color
lazy from imgquant.encoder.scoring import Scorer

from .lossless import EncodedFile, LosslessEncoder
from .nine_patch import find_border_conflict, get_border_colors, restore_border
from .quantizer import Quantizer

# In PALETTE_SPACE, about 8 gray levels: the contrast of a faint grid line. A lower limit rules out useful palettes.
_MAX_LINE_ERROR = 30.0
# Dithering a small palette can lose to nearest colors on a thumbnail. On larger images it scores 5 points or more
# higher, and the comparison would double the time.
_MAX_COMPARED_PIXELS = 70_000


class StillEncoder(Encoder):
    cached_result_count = 1  # Each result holds a byte a pixel.

    def __init__(self, source: InputImage, config: EncoderConfig, size: tuple[int, int]) -> None:
        super().__init__(source, config, size)
        if config.is_nine_patch and size != source.image.pixels.shape[::-1]:
            raise ImgquantError("a nine-patch cannot be resized, since its border counts pixels; remove --resize")
        self._preprocessed = preprocess_image(source.image, config, size)
        self._lossless_encoder = LosslessEncoder(source, config, self._preprocessed)

    @property
    def min_colors(self) -> int:
        return self._quantizer.min_colors

    @cached_property
    def exact_image(self) -> IndexedImage | None:
        """The image without error, if it has at most `max_colors` colors and any user palette holds them all."""
        return self._quantizer.index_exactly(self.max_colors)

    def quantize(self, point: OperatingPoint) -> IndexedImage:
        image = self._quantizer.quantize(*point)
        if self.config.user_palette is not None and self.config.is_nine_patch:
            restore_border(image, self._preprocessed.image)
        return self._compare_with_nearest(image, point.max_colors) if point.lambda_scale == 1 else image

    def preserves_lines(self, max_colors: int) -> bool:
        return self._quantizer.measure_line_error(max_colors) <= _MAX_LINE_ERROR

    def encode_default(self) -> EncodeResult:
        return self.encode_exact_palette() or self.encode_lossy(
            OperatingPoint(self.max_colors, self.config.lambda_scale)
        )

    def encode_exact_palette(self) -> EncodeResult | None:
        image = self.exact_image
        return image and self._build_result(self._lossless_encoder.encode_exact_palette(image), image)

    def encode_lossless(self) -> EncodeResult:
        image = None
        if self.config.format == "gif":
            if self._preprocessed.image is not self._preprocessed.converted and self.config.matte is None:
                raise ImgquantError(GIF_SEMITRANSPARENCY_MESSAGE)
            image = self.exact_image
        return self._build_result(self._lossless_encoder.encode_all_samples(image), image)

    def add_score(self, result: EncodeResult) -> EncodeResult:
        if result.is_lossless:
            return result._replace(score=100.0)
        return result._replace(score=self._scorer.compute_score(result.image or self._preprocessed.image.pixels))

    def _encode_lossy(self, point: OperatingPoint) -> EncodeResult:
        image = self.quantize(point)
        file = EncodedFile(self._lossless_encoder.encode_indexed(image, is_lossy=True), is_lossless=False)
        return self._build_result(file, image)._replace(is_exact=False)

    def _compare_with_nearest(self, image: IndexedImage, max_colors: int) -> IndexedImage:
        """Return the result of `--plain` instead of `image` if that is both smaller and better."""
        config, pixels = self._quantizer.config, self._preprocessed.image.pixels
        if (
            config.nearest_only
            or config.is_dither_ordered
            or config.user_palette is not None
            or len(config.fixed_colors)
        ):
            return image
        is_small = max_colors <= SMALL_PALETTE_SIZE and pixels.size <= _MAX_COMPARED_PIXELS
        # `--plain` does not keep flat colors exact, but it does keep the transparent one.
        if not is_small or self._quantizer.get_histogram(max_colors).flat_bin_count > (pixels.min() == 0):
            return image
        nearest = Quantizer(pixels, config._replace(nearest_only=True)).quantize(max_colors, 1)
        size, nearest_size = (
            len(encode_indexed(candidate, config.format, Metadata(), config.effort)) for candidate in (image, nearest)
        )
        is_better = nearest_size < size and self._scorer.compute_score(nearest) > self._scorer.compute_score(image)
        return nearest if is_better else image

    def _build_elbow_histogram(self) -> Histogram:
        return build_unweighted_histogram(self._preprocessed.image.pixels, ELBOW_BIN_COUNT)

    @cached_property
    def _quantizer(self) -> Quantizer:
        image, config = self._preprocessed.image, self.config
        if conflict := find_border_conflict(image, config):
            raise ImgquantError(conflict)
        if config.user_palette is None and (
            colors := get_border_colors(image, config) or self._get_background_colors()
        ):
            config = config._replace(fixed_colors=sorted_unique(config.fixed_colors, np.array(colors, np.uint32)))
        return Quantizer(image.pixels, config)

    def _get_background_colors(self) -> list[int]:
        """Return the color of bKGD, a palette index, if an entry can be reserved for it without the user noticing."""
        image, config = self._preprocessed.image, self.config
        if config.format != "png" or config.has_explicit_max_colors or len(config.fixed_colors):
            return []
        color = get_background_color(config.build_metadata(image.metadata))
        return [parse_color(color)] if color and find_unique_colors(image.pixels, config.max_colors) is None else []

    @cached_property
    def _scorer(self) -> Scorer:
        resized = self._preprocessed.resized
        return Scorer(resized.pixels, resized.metadata, self._preprocessed.image.metadata)

    def _build_result(self, file: EncodedFile, image: IndexedImage | None) -> EncodeResult:
        resized, converted, encoder_input, _ = self._preprocessed
        sse = 0.0
        if not file.is_lossless:
            sse = compute_sse(converted.pixels, image or encoder_input.pixels)
            sse += encoder_input.discarded.depth_reduction_sse
        return EncodeResult(
            file.data,
            self.size,
            color_count=len(image.palette) if image else count_unique_colors(encoder_input.pixels),
            has_alpha=resized.has_alpha or bool(image and image.has_alpha),
            sse=sse,
            is_lossless=file.is_lossless,
            notes=(GIF_THRESHOLD_NOTE,) * (encoder_input.pixels is not converted.pixels and self.config.matte is None),
            image=image,
        )
