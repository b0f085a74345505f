"""The encoder for animations."""

from functools import cached_property

import numpy as np

from imgquant.encoder.base import (
    GIF_SEMITRANSPARENCY_MESSAGE,
    Encoder,
    EncodeResult,
    EncodeSkippedError,
    OperatingPoint,
)
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.frame_metrics import align_frames, score_frames
from imgquant.encoder.palette import select_exact_palette
from imgquant.errors import ImgquantError
from imgquant.formats.decoding import decode_file
from imgquant.formats.reading import InputImage
from imgquant.palette.generation import ELBOW_BIN_COUNT, get_required_colors
from imgquant.palette.histogram import Histogram, find_unique_colors
from imgquant.parameters import MAX_COLORS
from imgquant.preprocess.frames import find_frame_colors
from imgquant.runtime.arrays import UInt32Array
lazy from imgquant.encoder.still.lossless import is_indexed_png
lazy from imgquant.formats.png.optimizer import optimize_png

from .analysis import SequenceAnalysis, analyze_sequence, iter_unweighted_analyses
from .canvas import FrameProgress, RemappedFrame, remap_frame
from .frame_analysis import FrameAnalysis, merge_frame_histograms
from .frame_loop import encode_frames
from .frame_planner import FramePlanner, append_transparent_entry, build_nearest_params, calibrate_planner
from .frame_source import FrameSource

# Up to the first color count, quantizing gains next to nothing. Up to the second, the exact and the lossy file are
# both encoded, at twice the time. With more colors, the exact file is hardly ever the smaller.
_MAX_ALWAYS_EXACT_COLORS, _MAX_EXACT_TRIAL_COLORS = 16, 64
_MIN_SLOW_PIXELS = 2_000_000  # coded pixels, from which one encode takes about half a second
# Scored when only the default minimum score of an overwrite needs a score: evenly spaced frames, and the frames with
# the largest error, so that the sample cannot miss a damaged one.
_SAMPLED_FRAME_COUNT, _WORST_FRAME_COUNT = 8, 3


class _TooManyColorsError(ImgquantError):
    pass


class _GlobalPaletteRequiredError(Exception):
    """A frame after the initial ones has to code unchanged pixels again, which local palettes would alter."""


class AnimationEncoder(Encoder):
    cached_result_count = 3

    def __init__(self, source: InputImage, config: EncoderConfig, size: tuple[int, int]) -> None:
        super().__init__(source, config, size)
        self._frames = FrameSource(source, config, size)
        self._cached_planners: dict[tuple[int, bool], FramePlanner] = {}  # by max_colors and reduce_palette

    @property
    def min_colors(self) -> int:
        return get_required_colors(self._sequence.histogram, self.config.fixed_colors)[1]

    @property
    def is_slow(self) -> bool:
        return self._sequence.initial_pixel_count > _MIN_SLOW_PIXELS

    def encode_default(self) -> EncodeResult:
        config = self.config
        prefers_exact = config.lambda_scale == 0 or config.nearest_only or config.user_palette is not None
        palette = self._find_exact_palette(
            min(self.max_colors, MAX_COLORS if prefers_exact else _MAX_EXACT_TRIAL_COLORS)
        )
        results = [] if palette is None else [self._encode_exactly(palette)]
        if palette is None or not (prefers_exact or np.count_nonzero(palette) <= _MAX_ALWAYS_EXACT_COLORS):
            results.append(self.encode_lossy(OperatingPoint(self.max_colors, config.lambda_scale)))
        return min(results, key=lambda result: len(result.data))

    def encode_exact_palette(self) -> EncodeResult | None:
        palette = self._find_exact_palette(self.max_colors)
        return None if palette is None else self._encode_exactly(palette)

    def encode_lossless(self) -> EncodeResult:
        source, config, animation = self.source, self.config, self._frames.animation
        sample_kind = source.image.discarded.unsupported_samples
        keeps_transparent_rgb = source.image.discarded.has_transparent_rgb_content and config.keep_transparent_rgb
        can_reuse_frames = source.format == config.format and self.size == animation.size
        can_reuse_frames &= config.max_fps is None and config.matte is None
        if not can_reuse_frames and sample_kind:
            raise ImgquantError(f"{sample_kind} cannot be converted losslessly; remove --lossless")
        must_keep_transparent_rgb = config.overwrites_source or config.has_explicit_transparent_rgb_policy
        if not can_reuse_frames and keeps_transparent_rgb and must_keep_transparent_rgb:
            raise ImgquantError("an animation's RGB data under alpha 0 cannot be converted; pass --hidden-color drop")
        keeps_indices = config.overwrites_source and is_indexed_png(source)
        must_reuse_frames = can_reuse_frames and (sample_kind or keeps_transparent_rgb or keeps_indices)
        if must_reuse_frames and config.format != "png":
            raise EncodeSkippedError("the input has RGB data in pixels with alpha 0; pass --hidden-color drop")
        try:
            result = self._encode_exactly(self._find_exact_palette(MAX_COLORS))
        except _TooManyColorsError:
            if not can_reuse_frames:
                raise
            raise EncodeSkippedError("the input's frames have too many colors to be coded in another way") from None
        if result.sse and config.matte is None:
            raise ImgquantError(GIF_SEMITRANSPARENCY_MESSAGE)
        if can_reuse_frames and config.format == "png":
            recompressed = optimize_png(source.data, config.build_metadata(source.metadata), config.effort, "same")
            drops_transparent_rgb = animation.has_transparent_rgb_content() or (
                config.has_explicit_transparent_rgb_policy and not config.keep_transparent_rgb
            )
            if must_reuse_frames or (len(recompressed) < len(result.data) and not drops_transparent_rgb):
                return result._replace(data=recompressed, is_lossless=True, frame_count=animation.frame_count)
        return result

    def add_score(self, result: EncodeResult) -> EncodeResult:
        if not result.sse:
            return result._replace(score=100.0, min_frame_score=100.0)
        output, metadata = decode_file(result.data, self.config.max_pixels).animation, self._frames.metadata
        assert output is not None
        pairs = align_frames((source_frame for source_frame, _ in self._frames.iter_frames()), output.iter_frames())
        frame_step = 1 if self.config.score_all_frames else -(-len(result.frame_errors) // _SAMPLED_FRAME_COUNT)
        worst_indices = np.argsort(result.frame_errors, kind="stable")[-_WORST_FRAME_COUNT:].tolist()
        score, min_frame_score = score_frames(pairs, metadata, metadata, frame_step, worst_indices)
        return result._replace(score=score, min_frame_score=min_frame_score)

    @cached_property
    def _sequence(self) -> SequenceAnalysis:
        return analyze_sequence(self._frames, self.max_colors)

    def _build_elbow_histogram(self) -> Histogram:
        return merge_frame_histograms(iter_unweighted_analyses(self._frames, ELBOW_BIN_COUNT))

    def _encode_lossy(self, point: OperatingPoint) -> EncodeResult:
        try:
            return self._quantize_frames(point)
        except _GlobalPaletteRequiredError:
            # Every operating point would reach the same frame, so the corrected analysis serves them all.
            del self._sequence
            self._cached_planners.clear()
        self._sequence = analyze_sequence(self._frames, self.max_colors, force_global_palette=True)
        return self._quantize_frames(point)

    def _quantize_frames(self, point: OperatingPoint) -> EncodeResult:
        sequence, key = self._sequence, (point.max_colors, point.lambda_scale >= 1)
        if key not in self._cached_planners:
            self._cached_planners[key] = calibrate_planner(sequence, self.config, key[0], reduce_palette=key[1])
        planner = self._cached_planners[key]

        def remap(frame: FrameAnalysis, progress: FrameProgress) -> RemappedFrame:
            if not (frame.layout.blend_over or sequence.needs_global_palette):
                raise _GlobalPaletteRequiredError
            return remap_frame(planner.plan_frame(frame, point.lambda_scale), progress, self.config)

        return encode_frames(self._frames, sequence.iter_frames(), remap, planner.global_palette, is_exact=False)

    def _find_exact_palette(self, max_color_count: int) -> UInt32Array | None:
        """Return a palette of every color in the animation, or None if there are more than `max_color_count`."""
        if find_unique_colors(self._frames.first_canvas, max_color_count) is None:  # which saves a decoding pass
            return None
        colors = find_frame_colors((frame for _, frame in self._frames.iter_frames()), max_color_count)
        palette = None if colors is None else select_exact_palette(colors, self.config, self.max_colors)
        return None if palette is None else append_transparent_entry(palette)

    def _encode_exactly(self, global_palette: UInt32Array | None) -> EncodeResult:
        """Without a `global_palette`, GIF frames get local palettes, and frames of other formats are truecolor."""

        def remap(frame: FrameAnalysis, progress: FrameProgress) -> RemappedFrame:
            pixels, blend_over = frame.remap_input.pixels, frame.layout.blend_over
            changed_pixels = pixels * (frame.remap_input.bin_indices != 0) if blend_over else pixels
            if global_palette is None and self.config.format != "gif":
                return RemappedFrame(changed_pixels, 0 if blend_over else None, pixels)
            palette = _build_exact_local_palette(changed_pixels, pixels) if global_palette is None else global_palette
            return remap_frame(build_nearest_params(frame, palette), progress, self.config)

        analyses = iter_unweighted_analyses(self._frames, MAX_COLORS)
        return encode_frames(self._frames, analyses, remap, global_palette, is_exact=True)


def _build_exact_local_palette(changed_pixels: UInt32Array, all_pixels: UInt32Array) -> UInt32Array:
    for pixels in (changed_pixels, all_pixels):
        if unique := find_unique_colors(pixels, MAX_COLORS):
            return append_transparent_entry(unique[0])
    raise _TooManyColorsError("a GIF frame stores at most 256 colors; write a PNG or WebP instead")
