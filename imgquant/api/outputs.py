"""Writing to paths and binary file objects."""

import io
import os
from typing import cast

from imgquant.batch.atomic_write import write_atomically
from imgquant.errors import ImgquantError, format_error
from imgquant.formats.registry import FORMAT_CAPABILITIES, get_format_from_suffix
from imgquant.parameters import Format

from .inputs import PathInput, get_file_name

type FileOutput = PathInput | io.Writer[bytes]


def get_output_name(destination: FileOutput) -> str:
    """Validate `destination` and return its path, or "" for a file object without one."""
    if isinstance(destination, str | os.PathLike):
        if (name := os.fsdecode(destination)) and "\0" not in name:
            return name
    elif hasattr(destination, "write"):
        return get_file_name(destination)
    raise ImgquantError(f"save takes a path or a binary file, not {destination!r}")


def resolve_output_format(destination: FileOutput, format: Format | None) -> Format | None:
    """Return `format`, or else the format of the suffix of `destination`. Raise if they conflict."""
    suffix_format = get_format_from_suffix(get_output_name(destination))
    if suffix_format and suffix_format not in FORMAT_CAPABILITIES:
        raise ImgquantError(f"cannot write .{suffix_format}; the suffix must be .png, .gif or .webp")
    if suffix_format and format not in (None, suffix_format):
        raise ImgquantError(f"format={format!r} does not match the suffix .{suffix_format}; change either value")
    return format or cast("Format | None", suffix_format)


def write_output(destination: FileOutput, data: bytes) -> None:
    """Atomically replace the file at a path, or write at the position of a file object and leave it open."""
    if isinstance(destination, str | os.PathLike):
        path = os.fsdecode(destination)
        write_atomically(path, data, replace=True, fsync=os.path.exists(path))
        return
    try:
        destination.write(data)
    except (TypeError, ValueError) as error:
        raise ImgquantError('the file is closed, read-only or in text mode; open it with "wb"') from error
    except OSError as error:
        raise ImgquantError(f"cannot write the file: {format_error(error)}") from error
