"""The frames to encode: resized, converted to the output's color space, and retimed to its time base."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from imgquant.encoder.base import GIF_THRESHOLD_NOTE
from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import get_alpha_binarizer, preprocess_image
from imgquant.formats.metadata.png_hints import drop_sample_hints
from imgquant.formats.reading import InputImage
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.animation import Frame
from imgquant.preprocess.frame_cache import FrameCache
from imgquant.preprocess.frames import map_frame_pixels
from imgquant.preprocess.resize import resize_animation
from imgquant.preprocess.timing import limit_frame_rate, merge_duplicate_frames, round_to_time_base, split_long_frames
lazy from imgquant.preprocess.color_conversion import get_srgb_converter


class DropCounts(NamedTuple):
    over_max_fps: int
    under_min_duration: int


class FrameSource:
    """Can be iterated any number of times. Each pass decodes the input again, or reads a frame cache."""

    def __init__(
        self, source: InputImage, config: EncoderConfig, size: tuple[int, int], *, force_srgb: bool = False
    ) -> None:
        assert source.animation is not None
        self.source, self.animation, self.config, self.size = source, source.animation, config, size
        first = preprocess_image(source.image, config, size)
        self.first_canvas = first.image.pixels
        self.metadata = first.image.metadata if config.lossless else drop_sample_hints(first.image.metadata)
        self._converts_colors = force_srgb or first.converted.pixels is not first.resized.pixels
        self._drop_counts: DropCounts | None = None
        self._has_binarized_alpha = False  # in any frame read so far
        self._iter_source_frames: Callable[[], Iterator[Frame]] = self._iter_retimed_frames
        if config.is_multi_pass and (source.format in ("video", "frames", "edited") or size != self.animation.size):
            self._iter_source_frames = FrameCache(self._iter_retimed_frames, size).iter_frames

    def iter_frames(self) -> Iterator[tuple[Frame, Frame]]:
        """Yield each frame twice: as the reference for errors and scores, and with the output's alpha depth."""
        for frame, binarized in map_frame_pixels(self._iter_source_frames(), get_alpha_binarizer(self.config)):
            if binarized is not frame:
                self._has_binarized_alpha = True
            yield frame, binarized

    def count_dropped_frames(self) -> DropCounts:
        """Return the counts of a complete pass, making one only if there has been none."""
        if self._drop_counts is None:
            for _ in self._iter_retimed_frames():
                pass
        assert self._drop_counts is not None
        return self._drop_counts

    def preserves_input(self) -> bool:
        """Return whether the frames hold every sample of the input."""
        if any(self.count_dropped_frames()) or self.size != self.animation.size or self._converts_colors:
            return False
        return not (self.source.image.discarded.unsupported_samples or self.animation.has_transparent_rgb_content())

    def get_notes(self) -> tuple[str, ...]:
        """Return the notes for the report. Call it after a complete pass over `iter_frames`."""
        notes = (GIF_THRESHOLD_NOTE,) * (self._has_binarized_alpha and self.config.matte is None)
        if not (count := self.count_dropped_frames().under_min_duration):
            return notes
        format_name, timing = self.config.format.upper(), FORMAT_CAPABILITIES[self.config.format].timing
        return (
            *notes,
            f"dropped {count:,} frames, since {format_name} cannot play any under {timing.min_duration_ms} ms",
        )

    def _iter_retimed_frames(self) -> Iterator[Frame]:
        timing, max_fps = FORMAT_CAPABILITIES[self.config.format].timing, self.config.max_fps
        drop_counts = dict.fromkeys(DropCounts._fields, 0)

        def make_counter(reason: str) -> Callable[[], None]:
            return lambda: drop_counts.update({reason: drop_counts[reason] + 1})

        def iter_limited_frames() -> Iterator[Frame]:
            frames = self.animation.iter_frames()
            return limit_frame_rate(frames, max_fps, make_counter("over_max_fps")) if max_fps else frames

        frames = resize_animation(self.animation._replace(iter_frames=iter_limited_frames), self.size).iter_frames()
        if self._converts_colors and (convert := get_srgb_converter(self.source.image.metadata)):
            frames = (converted for _, converted in map_frame_pixels(frames, convert))
        tick, min_duration = Fraction(1, timing.ticks_per_second), Fraction(timing.min_duration_ms, 1000)
        frames = merge_duplicate_frames(frames)
        frames = round_to_time_base(frames, tick, min_duration, make_counter("under_min_duration"))
        yield from split_long_frames(frames, Fraction(timing.max_duration_seconds), timing.max_whole_seconds)
        self._drop_counts = DropCounts(**drop_counts)
