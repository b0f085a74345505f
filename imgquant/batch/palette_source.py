"""Loading of the `palette` option, which is a palette file or a comma-separated list of colors."""

import os
import re

from imgquant.errors import ImgquantError, format_error
from imgquant.parsing import format_hex_color, parse_color
lazy from imgquant.formats.palette_files import parse_palette_file

from .discovery import read_input


def is_color_list(value: str, base_directory: str = "") -> bool:
    """Return whether `value` lists colors instead of naming a file in `base_directory`.

    The comma is required, because a mistyped file name such as `c64` is also a valid color.
    """
    return "," in value and not re.search(r"[./\\]", value) and not os.path.lexists(os.path.join(base_directory, value))


def parse_color_list(value: str) -> list[str]:
    items = value.replace(",", " ").split()
    if len(items) >= 3 and all(re.fullmatch(r"[0-9]{1,3}", item) and int(item) <= 255 for item in items):
        raise ImgquantError(f"{value!r} could be decimal or short hex; write six hex digits each, as in 000000,ffffff")
    return [format_hex_color(parse_color(item)) for item in items]


def read_palette_file(path: str) -> list[str]:
    try:
        return parse_palette_file(read_input(path))
    except FileNotFoundError as error:
        raise ImgquantError(
            f"{path}: {format_error(error)}; a palette is a file, or colors separated by commas, as in 000000,ffffff"
        ) from error
    except (OSError, ValueError) as error:
        raise ImgquantError(f"{path}: {format_error(error)}") from error


def load_palette(value: str) -> list[str]:
    """Return the hex colors that `value` lists, or those of the file that it names."""
    return parse_color_list(value) if is_color_list(value) else read_palette_file(value)
