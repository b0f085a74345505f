"""Location and replacement of the base64 images in a Jupyter notebook, leaving every other byte unchanged."""

import binascii
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from imgquant.errors import ImgquantError

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_STRING_ARRAY = re.compile(rb"\[\s*+(%b(?:\s*+,\s*+%b)*+)\s*+\]" % (_STRING.pattern, _STRING.pattern))
# A string, followed by a colon if it is a key, or a bracket. No other token affects the path to a value.
_TOKEN = re.compile(rb"(%b)(\s*+:)?|[][{}]" % _STRING.pattern)
_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}|\\.")

type _JsonPath = list[str | None]  # the key in each enclosing object, and None for each enclosing array


class EmbeddedImage(NamedTuple):
    cell_number: int  # counted from 1, over all cell types
    start: int  # the byte range from the opening quote of its first string to the closing quote of its last
    end: int


def find_images(notebook: bytes) -> list[EmbeddedImage]:
    """Return the PNG and GIF outputs and attachments in file order. Raise if `notebook` is not a JSON notebook."""
    _validate_notebook(notebook)
    return list(_scan_images(notebook))


def decode_image(notebook: bytes, image: EmbeddedImage) -> bytes:
    text = "".join(_read_strings(notebook[image.start : image.end]))
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        raise ImgquantError("invalid base64") from None


def replace_images(notebook: bytes, replacements: Iterable[tuple[EmbeddedImage, bytes]]) -> bytes:
    """Return `notebook` with new content for each image. `replacements` must be in file order."""
    parts, position = [], 0
    for image, data in replacements:
        parts += [notebook[position : image.start], _encode_like(notebook[image.start : image.end], data)]
        position = image.end
    return b"".join([*parts, notebook[position:]])


def _validate_notebook(notebook: bytes) -> None:
    try:
        document = json.loads(notebook.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ImgquantError("the notebook is not UTF-8; save it from Jupyter") from None
    except (ValueError, RecursionError) as error:
        raise ImgquantError(f"the notebook is not valid JSON: {error}") from None
    if not (isinstance(document, dict) and isinstance(document.get("cells", document.get("worksheets")), list)):
        raise ImgquantError('the file is JSON, but not a Jupyter notebook: it has no "cells" array')


def _scan_images(notebook: bytes) -> Iterator[EmbeddedImage]:
    """`json` gives no offsets, so the validated text is tokenized again."""
    path: _JsonPath = []
    cell_number = position = 0
    while token := _TOKEN.search(notebook, position):
        position = token.end()
        if token[2]:
            path[-1] = json.loads(token[1])
        elif token[1]:
            if _is_image_path(path):
                yield EmbeddedImage(cell_number, *token.span())
        elif token[0] in b"]}":
            path.pop()
        elif _is_image_path(path) and (array := _STRING_ARRAY.match(notebook, token.start())):
            yield EmbeddedImage(cell_number, *array.span(1))
            position = array.end()
        else:
            cell_number += path in (["cells", None], ["worksheets", None, "cells", None])
            path.append(None)


def _is_image_path(path: _JsonPath) -> bool:
    match path:
        case ["cells", None, "outputs", None, "data", key] | ["cells", None, "attachments", str(), key]:
            return key in ("image/png", "image/gif")
        case ["worksheets", None, "cells", None, "outputs", None, "png"]:  # nbformat 3
            return True
    return False


def _read_strings(source: bytes) -> list[str]:
    strings: list[str] = json.loads(b"[" + source + b"]")
    return strings


def _encode_like(source: bytes, data: bytes) -> bytes:
    """Encode `data` with the line length, whitespace, list separator and escapes of the JSON strings in `source`."""
    strings = _read_strings(source)
    text = "".join(strings)
    body = text.strip()
    line_length = max(len(line) for string in strings for line in string.split())
    line_break = match[0] if (match := re.search(r"\s+", body)) else ""
    encoded = binascii.b2a_base64(data, newline=False).decode()
    lines = [encoded[start : start + line_length] + line_break for start in range(0, len(encoded), line_length)]
    lines[0] = text[: len(text) - len(text.lstrip())] + lines[0]
    lines[-1] = lines[-1].rstrip() + text[len(text.rstrip()) :]

    # Whitespace that JSON must escape is covered too, since all of it comes from `source`.
    escapes = {json.loads(b'"%b"' % escape): escape.decode() for escape in dict.fromkeys(_ESCAPE.findall(source))}
    table = {ord(character): escape for character, escape in escapes.items() if not character.isalnum()}
    literals = [f'"{line.translate(table)}"'.encode() for line in (lines if len(strings) > 1 else ["".join(lines)])]
    separator = _STRING.split(source, maxsplit=2)[1]
    return separator.join(literals)
