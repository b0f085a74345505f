"""Parsers for user-supplied colors, byte sizes, dimensions and times."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
lazy import reprlib
lazy from fractions import Fraction

from .errors import ImgquantError

type ColorSpec = str | Sequence[int]  # "#rrggbb" or "#rrggbbaa", or three or four values in 0..255

_SIZE_PATTERN = r"([1-9]\d{0,9}) *[x\xd7] *([1-9]\d{0,9})"
_MAX_TIME_SECONDS = 1e9


def parse_color(color: ColorSpec) -> int:
    """Return `color` as packed RGBA: red in the low byte, alpha in the high byte."""
    channels: Sequence[int] = ()
    if not isinstance(color, str):
        channels = list(color) if isinstance(color, Iterable) else ()
    elif match := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6}|[0-9a-f]{8})", color.strip().lower()):
        channels = bytes.fromhex(match[1] if len(match[1]) > 3 else "".join(2 * digit for digit in match[1]))
    if len(channels) not in (3, 4) or not all(_is_channel_value(value) for value in channels):
        raise ImgquantError(f"{reprlib.repr(color)} is not a color; write it like ff8800, or ff880080 with alpha")
    return int.from_bytes(bytes([*channels, 255][:4]), "little")


def _is_channel_value(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) <= 255


def format_hex_color(pixel: int) -> str:
    """Return the packed RGBA `pixel` as #rrggbb, or as #rrggbbaa if it is not opaque."""
    channels = int(pixel).to_bytes(4, "little")
    return "#" + channels[: 3 if channels[3] == 255 else 4].hex()


def parse_byte_size(size: int | str) -> int:
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmg])(i?))?b?", size.strip().lower())
    if not match:
        raise ImgquantError(f"{size!r} is not a size; write it like 5000, 100kB, 64KiB or 1.5MB")
    unit: int = (1024 if match[3] else 1000) ** " kmg".index(match[2] or " ")
    return round(float(match[1]) * unit)


def parse_resize_bounds(size: int | str) -> tuple[int | None, int | None]:
    """Parse W, WxH or xH as (max_width, max_height) in pixels; None means unbounded."""
    match = re.fullmatch(r"([1-9]\d*)?(?: *[x\xd7] *([1-9]\d*)?)?", str(size).strip().lower())
    if not (match and any(match.groups())):
        raise ImgquantError(f"{size!r} is not a valid resize value; write it like 800, 800x600, x600 or auto")
    width, height = (int(side) if side else None for side in match.groups())
    return width, height


def convert_to_fraction(value: float) -> Fraction:
    """Return the simple fraction that `value` approximates, such as 1/10 for 0.1 and 1/30 for 1 / 30."""
    return Fraction(float(value)).limit_denominator(1_000_000)


def parse_time(time: float | str) -> Fraction:
    """Parse seconds, M:SS.s or H:MM:SS.s as seconds."""
    if isinstance(time, Real) and not isinstance(time, bool) and 0 <= float(time) < _MAX_TIME_SECONDS:
        return convert_to_fraction(time)
    pattern = r"(?:(\d{1,6}):(?=[0-5]\d:))?(?:(\d{1,6}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})s?"
    if not (isinstance(time, str) and (match := re.fullmatch(pattern, time.strip()))):
        raise ImgquantError(f"{reprlib.repr(time)} is not a time; write it in seconds like 2.5, or like 1:02.5")
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + Fraction(match[3])


def parse_canvas_size(size: str) -> tuple[int, int]:
    if not (match := re.fullmatch(_SIZE_PATTERN, str(size).strip().lower())):
        raise ImgquantError(f"{reprlib.repr(size)} is not a size to pad to; write it as WxH, like 320x320")
    return int(match[1]), int(match[2])


def parse_crop(crop: str) -> tuple[int, int, int, int]:
    """Parse WxH+X+Y as (left, top, width, height)."""
    if not (match := re.fullmatch(_SIZE_PATTERN + r" *\+ *(\d{1,10})" * 2, str(crop).strip().lower())):
        raise ImgquantError(f"{reprlib.repr(crop)} is not a rectangle to crop; write it as WxH+X+Y, like 640x360+0+40")
    return int(match[3]), int(match[4]), int(match[1]), int(match[2])
