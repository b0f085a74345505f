"""Reads and writes palette files: GIMP, JASC, Paint.NET, Adobe ACT, hex, decimal or JSON lists, and images."""

import io
import json
import re
import struct
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.image.packed import view_channels
from imgquant.parameters import DEFAULT_MAX_PIXELS, MAX_COLORS
from imgquant.parsing import format_hex_color, parse_color

from .limits import convert_decoder_errors, pillow_limit_disabled
from .png import encoder as png
from .reading import read_image
from .registry import has_image_signature

PALETTE_SUFFIXES = (".gpl", ".hex", ".json", ".png")
_SWATCH_SIZE = 32  # in pixels
_ACT_PALETTE_BYTES = 3 * 256  # optionally followed by the 16-bit color count and transparent index
_NON_TEXT_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f\xf8-\xff]")  # never part of UTF-8 text
_DECIMAL_LINE = re.compile(r"(?:rgba?)?\(?\s*[0-9]{1,3}(?:[\s,;]+[0-9]{1,3}\b){2}", re.IGNORECASE)

type _NumberedLines = list[tuple[int, str]]


def parse_palette_file(data: bytes) -> list[str]:
    """Return the hex colors of a palette file, in order. The format is detected from `data`."""
    if has_image_signature(data):
        colors = _read_image_colors(data)
    elif len(data) in (_ACT_PALETTE_BYTES, _ACT_PALETTE_BYTES + 4) and _NON_TEXT_BYTE.search(data):
        colors = _parse_act(data)
    else:
        colors = _parse_text(data)
    if not 1 <= len(colors) <= MAX_COLORS:
        raise ImgquantError(f"a palette needs 1 to {MAX_COLORS} colors, but this file has {len(colors):,}")
    return [format_hex_color(color) for color in colors]


def encode_palette_file(colors: Sequence[int], shares: Sequence[float], suffix: str) -> bytes:
    """Encode packed RGBA `colors` in the format of `suffix`. Only JSON stores `shares`, their pixel fractions."""
    rgba = view_channels(np.array(colors, np.uint32))
    if suffix == ".png":
        row = np.arange(len(colors), dtype=np.uint8).repeat(_SWATCH_SIZE)
        return png.encode_indexed(IndexedImage(rgba, np.tile(row, (_SWATCH_SIZE, 1))), Metadata(), "max")
    if suffix == ".json":
        entries = [
            {"hex": format_hex_color(color), "share": share} for color, share in zip(colors, shares, strict=True)
        ]
        lines = [json.dumps({"colors": entries})]
    elif suffix == ".hex":
        # Without a "#", a list of only eight-digit colors could be read as Paint.NET's AARRGGBB.
        has_opaque_color = bool(rgba[:, 3].max() == 255)
        lines = [format_hex_color(color).removeprefix("#" if has_opaque_color else "") for color in colors]
    else:
        # "Channels: RGBA" is Aseprite's extension of the format, so it is written only if it is needed.
        has_alpha = bool(rgba[:, 3].min() < 255)
        lines = ["GIMP Palette", "Channels: RGBA" if has_alpha else "Name: imgquant", "#"]
        for color, channels in zip(colors, rgba[:, : 3 + has_alpha].tolist(), strict=True):
            lines.append(" ".join(f"{value:3}" for value in channels) + f"\t{format_hex_color(color)[1:]}")
    return "".join(line + "\n" for line in lines).encode()


def _read_image_colors(data: bytes) -> list[int]:
    """Return an indexed image's palette, or another image's unique colors in order of first occurrence."""
    source = read_image(data, DEFAULT_MAX_PIXELS)
    if source.format in ("png", "gif", "bmp", "tiff"):
        with convert_decoder_errors(), pillow_limit_disabled:
            image = Image.open(io.BytesIO(data), formats=[source.format])
            if image.mode == "P":
                image.apply_transparency()
                return [int(color) for color in np.frombuffer(bytes(image.getpalette("RGBA") or ()), "<u4")]
    colors, first_indices = np.unique(source.image.pixels, return_index=True)
    return [int(color) for color in colors[np.argsort(first_indices)]]


def _parse_act(data: bytes) -> list[int]:
    trailer = data[_ACT_PALETTE_BYTES:]
    color_count, transparent_index = struct.unpack(">HH", trailer) if trailer else (0, None)
    entries = list(struct.iter_unpack("3B", data[:_ACT_PALETTE_BYTES]))[: color_count or None]
    return [0 if index == transparent_index else parse_color(entry) for index, entry in enumerate(entries)]


def _parse_text(data: bytes) -> list[int]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ImgquantError("neither an image nor UTF-8 text; save it as UTF-8 .gpl, .hex or .json") from None
    if text.lstrip().startswith(("{", "[")):
        return _parse_json(text)
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    signature = lines[0][1].lower() if lines else ""
    if signature.startswith("gimp palette"):
        return _parse_gimp(lines[1:])
    if signature == "jasc-pal":
        return _parse_jasc(lines[2:])
    entries = [(number, line) for number, line in lines if not line.startswith((";", "# ", "//"))]
    # "255 128 100" is also three colors in short hex, but the decimal reading is far more likely.
    if any(_DECIMAL_LINE.match(line) for _, line in entries):
        return _parse_decimal(entries)
    colors = _parse_lines(entries, lambda fields: list(map(parse_color, fields)), "hex like ff8800")
    if entries and all(re.fullmatch(r"[0-9a-fA-F]{8}", line) for _, line in entries):
        return _resolve_alpha_order(colors, text.lower())
    return colors


def _parse_lines(lines: _NumberedLines, parse_fields: Callable[[list[str]], list[int]], expected: str) -> list[int]:
    """Concatenate the colors that `parse_fields` returns for each line. `expected` describes the syntax in errors."""
    colors = []
    for number, line in lines:
        try:
            colors += parse_fields(line.replace(",", " ").split())
        except ValueError:
            raise ImgquantError(f"line {number}, {line[:40]!r}, is not a color; expected {expected}") from None
    return colors


def _parse_gimp(lines: _NumberedLines) -> list[int]:
    channel_count = 3 + any(line.lower().split() == ["channels:", "rgba"] for _, line in lines)
    header_prefixes = ("#", "name:", "columns:", "channels:")
    entries = [(number, line) for number, line in lines if not line.lower().startswith(header_prefixes)]
    return _parse_lines(
        entries, lambda fields: [parse_color(list(map(int, fields[:channel_count])))], "R G B from 0 to 255"
    )


def _parse_jasc(lines: _NumberedLines) -> list[int]:
    """Parse `lines`, of which the first is the color count."""
    colors = _parse_decimal(lines[1:])
    if lines and lines[0][1].lstrip("0") != str(len(colors)):
        number, declared_count = lines[0]
        raise ImgquantError(
            f"line {number} declares {declared_count[:40]!r} colors, but {len(colors)} follow; "
            "correct the count, or export the palette again if it is truncated"
        )
    return colors


def _parse_decimal(lines: _NumberedLines) -> list[int]:
    def parse_fields(fields: list[str]) -> list[int]:
        """Parse three or four numbers, and ignore a color name after them."""
        values = re.sub(r"(?i)^rgba?|[();]", " ", " ".join(fields)).split()
        return [parse_color([int(value) for value in takewhile(lambda value: value[0] in "0123456789.-", values)])]

    return _parse_lines(lines, parse_fields, "R G B from 0 to 255, one color per line")


def _resolve_alpha_order(as_rgba: list[int], lowercase_text: str) -> list[int]:
    """Choose between RRGGBBAA (CSS) and AARRGGBB (Paint.NET) for eight-digit colors that were parsed `as_rgba`.

    A comment in `lowercase_text` decides. Without one, the order that makes the colors opaque is chosen.
    """
    as_argb = [color >> 8 | (color & 255) << 24 for color in as_rgba]
    if "paint.net" in lowercase_text or "aarrggbb" in lowercase_text:
        return as_argb
    if "rrggbbaa" in lowercase_text or as_rgba == as_argb:
        return as_rgba
    rgba_alphas, argb_alphas = ({color >> 24 for color in colors} for colors in (as_rgba, as_argb))
    if 255 not in argb_alphas:
        return as_rgba
    rgba_rank, argb_rank = ((alphas == {255}, alphas == {0, 255}) for alphas in (rgba_alphas, argb_alphas))
    if rgba_rank == argb_rank:
        raise ImgquantError("the colors could be RRGGBBAA or AARRGGBB; add a first line '; RRGGBBAA' or '; AARRGGBB'")
    return as_rgba if rgba_rank > argb_rank else as_argb


def _parse_json(text: str) -> list[int]:
    try:
        document = json.loads(text)
        entries = document["colors"] if isinstance(document, dict) else document
        return [parse_color(entry["hex"] if isinstance(entry, dict) else entry) for entry in entries]
    except (ValueError, KeyError, TypeError, RecursionError) as error:  # ValueError includes an overlong integer.
        cause = str(error).partition("; ")[0]  # The advice after the semicolon may be meant for programmers.
        raise ImgquantError(f'not a JSON palette ({cause}); expected a list like ["#ff8800", "#000000"]') from None
