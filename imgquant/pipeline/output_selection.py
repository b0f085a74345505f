"""Whether to write the encoded result, keep the input, or write nothing."""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Protocol

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import get_alpha_binarizer, get_output_size
from imgquant.formats.metadata.strip import strip_metadata
from imgquant.formats.reading import InputImage, iter_frames, scan_all_transparent_rgb
from imgquant.options import Options
from imgquant.parameters import MAX_COLORS
lazy from imgquant.formats.webp.transparent_rgb import has_transparent_rgb_in_frames
lazy from imgquant.preprocess.frames import find_frame_colors

# In percent. Each rewrite adds the whole file to a repository's history, and a lossy one also costs quality.
_DEFAULT_MIN_SAVINGS, _LOSSLESS_MIN_SAVINGS = 10, 3


class OutputAction(Enum):
    WRITE_RESULT = auto()
    ENCODE_LOSSLESS = auto()
    KEEP_INPUT = auto()
    SKIP = auto()


class OutputPolicy(NamedTuple):
    in_place: bool = False  # the file keeps its format and never grows
    allow_larger: bool = False  # a conversion to another format was asked for, whatever its size
    min_savings: float = 0  # in percent
    has_target: bool = False


class InputFacts(Protocol):
    """What `select_output` needs to know about the input. The last two may decode it, so they are read last."""

    @property
    def baseline_size(self) -> int: ...
    @property
    def has_output_format(self) -> bool: ...
    @property
    def is_transformed(self) -> bool: ...
    @property
    def is_acceptable(self) -> bool: ...
    @property
    def is_within_max_colors(self) -> bool: ...
    @property
    def must_drop_transparent_rgb(self) -> bool: ...


def resolve_output_policy(options: Options, source: InputImage, *, in_place: bool, allow_larger: bool) -> OutputPolicy:
    min_savings = options.min_savings
    if min_savings is None:
        min_savings = _LOSSLESS_MIN_SAVINGS if options.lossless else _DEFAULT_MIN_SAVINGS
    return OutputPolicy(
        in_place=in_place,
        allow_larger=allow_larger or bool(options.k or options.format) or source.format == "video",
        min_savings=min_savings if in_place else 0,
        has_target=options.has_target,
    )


def select_output(facts: InputFacts, result_size: int, is_exact: bool, policy: OutputPolicy) -> OutputAction:
    """Decide on a result of `result_size` bytes, which `is_exact` if it displays the input without error."""
    is_smaller = result_size < facts.baseline_size
    if is_smaller and 100 * (facts.baseline_size - result_size) >= policy.min_savings * facts.baseline_size:
        return OutputAction.WRITE_RESULT
    if policy.in_place and not is_smaller:
        return OutputAction.KEEP_INPUT
    if facts.is_acceptable and (is_exact or facts.is_within_max_colors):
        if not facts.must_drop_transparent_rgb:
            return OutputAction.KEEP_INPUT
        # Unless an option asks for it, an output is never both larger and lossy.
        is_justified = is_smaller or is_exact or policy.has_target
        return OutputAction.WRITE_RESULT if is_justified else OutputAction.ENCODE_LOSSLESS
    was_requested = facts.has_output_format or facts.is_transformed or policy.allow_larger
    return OutputAction.WRITE_RESULT if was_requested else OutputAction.SKIP


class InputAssessment:
    """The InputFacts of `source`: how far the input already is what the options ask for."""

    def __init__(self, source: InputImage, options: Options, config: EncoderConfig, *, in_place: bool) -> None:
        self._source, self._config = source, config
        self.stripped_data = strip_metadata(
            source.data, source.format, source.metadata, config.metadata_policy, allow_growth=not in_place
        )
        self.has_output_format = source.format == config.format
        self.baseline_size = len(self.stripped_data if self.has_output_format else source.data)
        self.is_transformed = source.format == "edited" or _is_transformed(source, config)
        fits = options.max_bytes is None or self.baseline_size <= options.max_bytes
        # Apart from its color count and its RGB data under alpha 0.
        self.is_acceptable = self.has_output_format and fits and not self.is_transformed

    @cached_property
    def is_within_max_colors(self) -> bool:
        source, config = self._source, self._config
        if config.use_elbow:
            return False
        if not config.has_explicit_max_colors or (source.animation and config.max_colors == MAX_COLORS):
            return True
        return find_frame_colors(iter_frames(source), config.max_colors) is not None

    @cached_property
    def must_drop_transparent_rgb(self) -> bool:
        """Whether any frame has RGB data under alpha 0 that the options remove."""
        source, config = self._source, self._config
        if config.keep_transparent_rgb:
            return False
        if source.animation and source.format in ("png", "webp"):
            # An explicit `drop` also covers stray pixels, which are not tracked for animations.
            if config.has_explicit_transparent_rgb_policy and not config.overwrites_source:
                return True
            if source.format == "webp" and has_transparent_rgb_in_frames(source.data):
                return True
        discarded = scan_all_transparent_rgb(source).image.discarded
        has_stray_rgb = config.has_explicit_transparent_rgb_policy and any(discarded.transparent_rgb_range)
        return discarded.has_transparent_rgb_content or has_stray_rgb


def _is_transformed(source: InputImage, config: EncoderConfig) -> bool:
    """Return whether the options ask for a different image, and not only for a smaller file."""
    pixels, animation = source.image.pixels, source.animation
    if get_output_size(source.image, config) != pixels.shape[::-1] or config.user_palette is not None:
        return True
    max_frame_count = config.max_fps and animation and animation.duration and animation.duration * config.max_fps
    if animation and max_frame_count and animation.frame_count > max(1, max_frame_count):
        return True
    binarize = get_alpha_binarizer(config)
    return bool(config.matte is not None and binarize and (binarize(pixels) != pixels).any())
