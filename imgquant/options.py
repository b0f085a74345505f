"""Validated compression options. Imports neither numpy nor Pillow, because `--help` loads it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal
lazy from fractions import Fraction

from .errors import ImgquantError
from .parameters import (
    DEFAULT_MAX_PIXELS,
    MAX_COLORS,
    MAX_LOSS,
    ClusteringOptions,
    Effort,
    Format,
    HiddenColorPolicy,
    MetadataPolicy,
    check_choice,
    check_number,
)
from .parsing import (
    ColorSpec,
    parse_byte_size,
    parse_canvas_size,
    parse_color,
    parse_crop,
    parse_resize_bounds,
    parse_time,
)

LOSSY_OPTION_NAMES = ("k", "quality", "loss", "palette")  # These conflict with `lossless`.
NON_IDEMPOTENT_OPTION_NAMES = ("start", "end", "crop", "speed", "hold")  # A second run would apply these again.
EDITING_OPTION_NAMES = (*NON_IDEMPOTENT_OPTION_NAMES, "pad", "background", "loop")
_MAX_PLAY_COUNT = 65_535  # Every output format can store it.
_RANGES = (
    ("loss", 0, MAX_LOSS),
    ("quality", 0, 100),
    ("min_quality", 0, 100),
    ("fps", 0.001, 1000),
    ("min_savings", 0, 100),
    ("speed", 0.001, 1000),
    ("hold", 0, 86_400),
)


@dataclass(frozen=True)
class Options(ClusteringOptions):
    """The options of `imgquant compress`, under the same names."""

    k: int | Literal["auto"] | None = None  # None defaults to 256, but is not an explicit request
    _: KW_ONLY
    effort: Effort = "normal"
    loss: float | None = None  # None defaults to 1, but is not an explicit request
    dither: float | Literal["ordered"] = 1.0  # the strength of error diffusion, or a Bayer pattern
    plain: bool = False
    palette: Sequence[ColorSpec] | None = None
    keep_colors: Sequence[ColorSpec] = ()
    quality: float | None = None
    max_size: int | str | None = None  # bytes, or a string such as "30kB"
    score: bool = False
    format: Format | None = None  # None defaults to PNG, but is not an explicit request
    matte: ColorSpec | None = None
    metadata: MetadataPolicy = "safe"
    max_pixels: int = DEFAULT_MAX_PIXELS
    lossless: bool = False
    hidden_color: HiddenColorPolicy | None = None  # None is "keep" when overwriting the input or with `lossless`
    min_quality: float | None = None
    resize: int | str | Sequence[int | str] | None = None  # a width, "WxH", "xH", "auto", or such as (800, "auto")
    fps: float | None = None
    min_savings: float | None = None  # percent of the input's size, for in-place runs; None is 10, or 3 with `lossless`
    start: float | str | None = None  # seconds, or "M:SS.s"
    end: float | str | None = None
    crop: str | None = None  # "WxH+X+Y"
    speed: float | None = None
    pad: str | None = None  # "WxH"
    background: ColorSpec | None = None
    hold: float | None = None  # seconds
    loop: int | None = None  # the play count; 0 is endless

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_types()
        if self.k not in (None, "auto"):
            check_number("k", self.k, 1, MAX_COLORS, integer=True)
        check_choice("effort", self.effort, Effort)
        check_choice("format", "png" if self.format is None else self.format, Format)
        check_choice("metadata", self.metadata, MetadataPolicy)
        check_choice("hidden_color", "keep" if self.hidden_color is None else self.hidden_color, HiddenColorPolicy)
        if isinstance(self.dither, str):
            if self.dither != "ordered":
                raise ImgquantError(f'dither must be a number from 0 to 1 or "ordered", not {self.dither!r}')
        elif not isinstance(self.dither, bool):  # True and False are accepted as 1 and 0.
            check_number("dither", self.dither, 0, 1)
        check_number("max_pixels", self.max_pixels, 1, math.inf, integer=True)
        for name, minimum, maximum in _RANGES:
            if (value := getattr(self, name)) is not None:
                check_number(name, value, minimum, maximum)
        if self.max_size is not None:
            check_number("max_size", self.max_bytes, 1, math.inf, integer=True)
        if self.searches_scale and self.max_size is None:
            raise ImgquantError("resize auto requires a size limit; also pass --max-size")
        if self.searches_scale and self.lossless:
            raise ImgquantError("resize auto cannot be used with lossless; omit it, or pass explicit dimensions")
        if len(self.resize_sizes) > 1:
            raise ImgquantError(f'resize takes one size, not {self.resize!r}; write a width and height like "800x600"')
        for size in self.resize_sizes:
            parse_resize_bounds(size)
        self._check_edits()
        if self.lossless and (lossy_names := [name for name in LOSSY_OPTION_NAMES if getattr(self, name) is not None]):
            raise ImgquantError(f"lossless cannot be used with lossy options; omit {' and '.join(lossy_names)}")
        if self.matte is not None and parse_color(self.matte) >> 24 != 255:
            raise ImgquantError(f"matte must be an opaque color, not {self.matte!r}")
        if len(set(map(parse_color, self.keep_colors))) > self.max_colors:
            raise ImgquantError(f"keep_colors has more colors than k={self.max_colors}; raise k")
        if self.palette is not None:
            check_number("the palette's length", len(list(map(parse_color, self.palette))), 1, MAX_COLORS)
            if self.k is not None or len(self.keep_colors):
                raise ImgquantError("palette fixes the colors; omit k and keep_colors")

    def _check_edits(self) -> None:
        start = 0 if self.start is None else parse_time(self.start)
        if self.end is not None and parse_time(self.end) <= start:
            raise ImgquantError(f"end={self.end} must be later than start={self.start or 0}")
        if self.crop is not None:
            parse_crop(self.crop)
        if self.pad is not None:
            parse_canvas_size(self.pad)
        if self.background is not None and parse_color(self.background) >> 24 != 255:
            raise ImgquantError("background must be an opaque color")
        if self.loop is not None:
            check_number("loop", self.loop, 0, _MAX_PLAY_COUNT, integer=True)

    def _check_types(self) -> None:
        for name in ("plain", "score", "lossless"):
            if (value := getattr(self, name)) not in (True, False):
                raise ImgquantError(f"{name} must be True or False, not {value!r}")
        for name, value in (
            ("palette", () if self.palette is None else self.palette),
            ("keep_colors", self.keep_colors),
        ):
            if isinstance(value, str | bytes) or not isinstance(value, Collection):
                raise ImgquantError(f'{name} must be a list of colors, such as ["ff8800", "000000"], not {value!r}')

    @property
    def max_bytes(self) -> int | None:
        """`max_size` in bytes."""
        return None if self.max_size is None else parse_byte_size(self.max_size)

    @property
    def _resize_values(self) -> Sequence[int | str]:
        if isinstance(self.resize, Sequence) and not isinstance(self.resize, str):
            return self.resize
        return () if self.resize is None else (self.resize,)

    @property
    def resize_sizes(self) -> tuple[int | str, ...]:
        """The values of `resize` other than "auto"."""
        return tuple(value for value in self._resize_values if value != "auto")

    @property
    def resize_bounds(self) -> tuple[int | None, int | None] | None:
        """The maximum width and height, from the size in `resize`."""
        return parse_resize_bounds(self.resize_sizes[0]) if self.resize_sizes else None

    @property
    def searches_scale(self) -> bool:
        return "auto" in self._resize_values

    @property
    def interval(self) -> tuple[Fraction, Fraction | None] | None:
        """`start` and `end` in seconds, or None if neither is set."""
        if self.start is None and self.end is None:
            return None
        return parse_time(self.start or 0), None if self.end is None else parse_time(self.end)

    @property
    def has_edits(self) -> bool:
        return any(getattr(self, name) is not None for name in EDITING_OPTION_NAMES)

    @property
    def has_target(self) -> bool:
        return self.quality is not None or self.max_size is not None

    @property
    def max_colors(self) -> int:
        if self.palette is not None:
            return len(self.palette)
        return MAX_COLORS if self.k is None or self.k == "auto" else int(self.k)
