"""Android nine-patches, whose one-pixel border marks the stretchable regions and must stay exact."""

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import sorted_unique, view_packed
from imgquant.image.rgba import RgbaImage
from imgquant.parameters import MAX_COLORS
from imgquant.parsing import format_hex_color

_WHITE, _BLACK, _RED = 0xFFFFFFFF, 0xFF000000, 0xFF0000FF
_EDGES = np.s_[0, :], np.s_[:, 0], np.s_[-1, :], np.s_[:, -1]


def get_border_colors(image: RgbaImage, config: EncoderConfig) -> list[int]:
    """Return the packed colors of the border, or none if `image` has no border, as in a compiled nine-patch.

    Without a file name, as in a pipe, a border is recognized by its black tick marks.
    """
    edges = [image.pixels[edge] for edge in _EDGES]
    if config.is_nine_patch:
        return [] if image.metadata.nine_patch_chunks else sorted_unique(*edges).tolist()
    if image.pixels[0, 0] not in (0, _WHITE) or not all((edge == _BLACK).any() for edge in edges[:2]):
        return []
    colors = set(sorted_unique(*edges).tolist())
    return sorted(colors) if colors <= {0, _WHITE, _BLACK, _RED} and len(colors) < config.max_colors else []


def find_border_conflict(image: RgbaImage, config: EncoderConfig) -> str | None:
    """Return the reason that quantizing cannot keep the border exact, or None if it can."""
    if not config.is_nine_patch:
        return None
    border_colors = set(get_border_colors(image, config))
    if config.user_palette is not None:
        if missing := border_colors - set(config.user_palette.tolist()):
            return f"the palette lacks {format_hex_color(min(missing))}, which is in this nine-patch's border; add it"
        return None
    color_count = len(border_colors.union(config.fixed_colors.tolist()))
    if color_count <= config.max_colors:
        return None
    remedy = "raise -k or use --lossless" if color_count <= MAX_COLORS else "use --lossless"
    return f"this nine-patch needs {color_count} colors to keep its border exact; {remedy}"


def restore_border(output: IndexedImage, source: RgbaImage) -> None:
    """Reset the border indices of `output` in place. A user palette has its colors, but does not lock its pixels."""
    if not source.metadata.nine_patch_chunks:
        for edge in _EDGES:
            output.indices[edge] = (source.pixels[edge][:, np.newaxis] == view_packed(output.palette)).argmax(axis=1)
