"""Division of an image into row bands that are remapped independently."""

from imgquant.parameters import Effort, Format
from imgquant.runtime.parallel import split_range_evenly

# Smaller bands balance better across threads, but each starts without match history.
_BAND_PIXEL_COUNTS: dict[Effort, int] = {"fast": 200_000, "normal": 200_000, "max": 1_000_000}


def get_row_bands(height: int, width: int, effort: Effort, format: Format) -> list[slice]:
    # WebP's window is 30 times that of deflate, so a larger band takes 2 to 3% off a screenshot.
    band_pixels = _BAND_PIXEL_COUNTS["max" if format == "webp" and effort == "normal" else effort]
    return split_range_evenly(height, height * width / band_pixels)
