"""Reading of paths, buffers and binary file objects."""

import io
import os
from collections.abc import Buffer
from contextlib import suppress

from imgquant.errors import ImgquantError, format_error
from imgquant.formats.registry import detect_format

type PathInput = str | os.PathLike[str]
type FileInput = PathInput | Buffer | io.Reader[bytes]

_ACCEPTED_TYPES_MESSAGE = "compress takes a path, bytes, a binary file, a Pillow image, a uint8 array or a Figure"


def read_file_input(source: FileInput) -> tuple[bytes, str]:
    """Return the bytes of `source` and its file name, or "" if it has none."""
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        try:
            with open(name, "rb") as file:
                return file.read(), name
        except (OSError, ValueError) as error:
            raise ImgquantError(
                f"cannot read {name[:300]!r}: {format_error(error)}; {_ACCEPTED_TYPES_MESSAGE}"
            ) from error
    if isinstance(source, Buffer):
        return bytes(source), ""
    if not hasattr(source, "read"):
        hint = "; pass its .figure" if hasattr(source, "get_figure") else ""
        raise ImgquantError(f"{_ACCEPTED_TYPES_MESSAGE}, not {type(source).__name__}{hint}")
    start_position = _get_position(source)
    try:
        content = None if isinstance(source, io.TextIOBase) else source.read()
    except UnicodeDecodeError:
        content = None
    except ValueError as error:
        raise ImgquantError('the file is closed, or open only for writing; open it with "rb"') from error
    except OSError as error:
        raise ImgquantError(f"cannot read the file: {format_error(error)}") from error
    if not isinstance(content, Buffer):
        raise ImgquantError(f'{_ACCEPTED_TYPES_MESSAGE}, not a file in text mode; open it with "rb"')
    data = bytes(content)
    if start_position and detect_format(data) is None:
        cause = "where no image starts" if data else "its end"
        raise ImgquantError(f"the file is at position {start_position:,}, {cause}; rewind it with seek(0)")
    return data, get_file_name(source)


def get_file_name(file: object) -> str:
    name = getattr(file, "name", "")  # an integer for a file opened from a descriptor
    return name if isinstance(name, str) else ""


def _get_position(file: object) -> int:
    """Return the position of `file`, or 0 for a stream that has none."""
    with suppress(OSError, ValueError):
        return int(file.tell()) if hasattr(file, "tell") else 0
    return 0
