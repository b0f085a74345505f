"""Error messages that translate pngquant's arguments to imgquant's."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

_SPEED_ADVICE = "use --effort max for speeds 1 to 3, and --effort fast for 8 to 11"
_ADVICE_BY_FLAG = {
    "--nofs": "use --dither 0",
    "--ordered": "use --dither 0 for no dithering, as in pngquant, or --dither ordered for a Bayer pattern",
    "--floyd": "use --dither with a strength from 0 to 1",
    "--skip-if-larger": "omit it, since by default an input is kept if the result is not smaller",
    "--ext": "use --in-place for --ext .png --force, and otherwise --out-dir DIR or -o FILE",
    "--speed": _SPEED_ADVICE,
    "-s": _SPEED_ADVICE,
    "--strip": "use --metadata none",
    "--posterize": "use --palette with the colors that the display supports",
    "--map": "use --palette FILE",
    "--no-force": "omit it, since no file is replaced by default",
    "--verbose": "omit it, since the report is printed by default",
    "-v": "omit it, since the report is printed by default",
    "-Q": "use --min-quality and -q, which take SSIMULACRA2 scores; see docs/pngquant.md",
}
# (pngquant's quality, median score for photos, median score for graphics), from the table in docs/pngquant.md.
MEDIAN_SCORES = (
    (30, 41, 66), (40, 47, 69), (50, 52, 72), (60, 59, 77), (65, 61, 78), (70, 66, 80), (80, 72, 84), (90, 78, 88),
    (95, 80, 92), (100, 80, 95),
)  # fmt: skip


def explain_flag(flag: str, arguments: Sequence[str]) -> str | None:
    """Return the error message for `flag`, which click rejected in `arguments`, or None if it is not pngquant's."""
    if flag in ("--quality", "-Q") and (bounds := _find_quality_range(arguments)):
        photo_flags, graphics_flags = (_format_quality_flags(*bounds, column) for column in (1, 2))
        return (
            f"{flag} {'-'.join(bounds)} is a range on pngquant's scale; use about {photo_flags} for photos, "
            f"or {graphics_flags} for graphics; see docs/pngquant.md"
        )
    return f"{flag} is a pngquant flag; {_ADVICE_BY_FLAG[flag]}" if flag in _ADVICE_BY_FLAG else None


def explain_color_count(inputs: Sequence[str]) -> str | None:
    """Return the error message if `inputs` start with pngquant's positional color count, otherwise None."""
    if len(inputs) > 1 and re.fullmatch(r"[0-9]{1,3}", inputs[0]) and not os.path.lexists(inputs[0]):
        return f"{inputs[0]} is not a file; for pngquant's number of colors, use -k {inputs[0]}"
    return None


def _find_quality_range(arguments: Sequence[str]) -> tuple[str, str] | None:
    """Return MIN and MAX of a quality range. Either may be empty."""
    options = " ".join(takewhile(lambda argument: argument != "--", arguments))
    match = re.search(r"(?:^| )(?:--quality[= ]|-[qQ] ?)([0-9]{0,3})-([0-9]{0,3})(?: |$)", options)
    return (match[1], match[2]) if match and (match[1] or match[2]) else None


def _format_quality_flags(minimum: str, maximum: str, column: int) -> str:
    flags = [f"--min-quality {_convert_quality(int(minimum), column)}"] if int(minimum or 0) else []
    # A maximum of 100 is pngquant's default, and sets no target.
    if maximum and int(maximum) < 100:
        flags.append(f"-q {_convert_quality(int(maximum), column)}")
    return " ".join(flags) or "the defaults"


def _convert_quality(quality: int, column: int) -> int:
    """Interpolate `column` of MEDIAN_SCORES linearly, and extrapolate below its first row."""
    quality = min(quality, 100)
    lower, upper = next(rows for rows in pairwise(MEDIAN_SCORES) if quality <= rows[1][0])
    return round(lower[column] + (upper[column] - lower[column]) * (quality - lower[0]) / (upper[0] - lower[0]))
