"""Expansion of command-line paths, wildcards and file lists to input files."""

import codecs
import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple
lazy import glob

from imgquant.errors import ImgquantError, format_error
from imgquant.formats.registry import IMAGE_SUFFIXES, UNSUPPORTED_FORMAT_BY_SUFFIX

from .paths import canonicalize_path
from .patterns import Exclusions

STDIO_PATH = "-"
# UTF-16 or UTF-32, which would otherwise be split at its NUL bytes into paths such as "." and "/".
_WIDE_ENCODING = re.compile(
    rb"""
    \A (?: \xff\xfe | \xfe\xff | \0+[^\0] )  # a byte order mark, or the high byte of a big-endian character
    | (?<![^\0]) [^\0] \0+ [^\0] (?![^\0])  # two ASCII characters in a row
    | \n\0 | \0\n[^\0]  # a line feed between non-ASCII characters
    """,
    re.VERBOSE,
)


class InputFile(NamedTuple):
    path: str
    relative_path: str  # relative to the searched directory; the base name for an explicit file
    error_message: str | None = None  # why a directory could not be listed, or why stat failed
    is_excluded: bool = False  # only for explicit paths; excluded directory entries are omitted
    unsupported_format: str | None = None  # only for directory entries, by suffix


def expand_wildcards(names: Iterable[str]) -> list[str]:
    """Expand `*` and `?`, which Windows shells do not. A path that exists or matches nothing is unchanged."""
    expanded: list[str] = []
    for name in names:
        is_pattern = ("*" in name or "?" in name) and not os.path.lexists(name)
        matches = sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) if is_pattern else []
        expanded += map(_escape_stdio_path, matches) if matches else [name]
    return expanded


def _escape_stdio_path(name: str) -> str:
    """Return "./-" for "-", which in a file list or wildcard match is a file name and not stdin."""
    return os.path.join(".", name) if name == STDIO_PATH else name


def find_inputs(
    names: Iterable[str], output_directory: str | None = None, exclusions: Exclusions | None = None
) -> Iterator[InputFile]:
    """Yield explicit files in order and each directory's images sorted by name, skipping `output_directory`."""
    canonical_output_directory = output_directory and canonicalize_path(output_directory)
    is_excluded = (exclusions or Exclusions()).is_excluded

    def walk_directory(directory: str, relative_directory: str) -> Iterator[InputFile]:
        try:
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield InputFile(directory, relative_directory, f"cannot list the directory: {format_error(error)}")
            return
        for entry in entries:
            relative_path = os.path.join(relative_directory, entry.name)
            try:
                # Windows reports a junction as a directory, not as a link.
                if entry.is_dir(follow_symlinks=False) and not entry.is_junction():
                    is_output_directory = (
                        canonical_output_directory and canonicalize_path(entry.path) == canonical_output_directory
                    )
                    if not (
                        entry.name == ".git"
                        or is_output_directory
                        or is_excluded(entry.path, relative_path, is_directory=True)
                    ):
                        yield from walk_directory(entry.path, relative_path)
                elif _is_image_file(entry) and not is_excluded(entry.path, relative_path):
                    yield InputFile(entry.path, relative_path)
                elif (format := _get_unsupported_format(entry)) and not is_excluded(entry.path, relative_path):
                    yield InputFile(entry.path, relative_path, unsupported_format=format)
            except OSError as error:
                if not is_excluded(entry.path, relative_path):
                    yield InputFile(entry.path, relative_path, f"cannot read the file: {format_error(error)}")

    for name in names:
        is_directory = name != STDIO_PATH and os.path.isdir(name)
        excluded = name != STDIO_PATH and is_excluded(name, is_directory=is_directory)
        if is_directory and not excluded:
            yield from walk_directory(name, "")
        else:
            yield InputFile(name, os.path.basename(name), is_excluded=excluded)


def _is_image_file(entry: os.DirEntry[str]) -> bool:
    """Return whether `entry` is a regular file with an image suffix. Raise OSError for a broken link with one."""
    # macOS writes AppleDouble "._name" files on file systems without extended attributes.
    has_image_name = entry.name.lower().endswith(IMAGE_SUFFIXES) and not entry.name.startswith("._")
    return has_image_name and stat.S_ISREG(entry.stat().st_mode)


def _get_unsupported_format(entry: os.DirEntry[str]) -> str | None:
    format = UNSUPPORTED_FORMAT_BY_SUFFIX.get(os.path.splitext(entry.name)[1].lower())
    return format if format and not entry.name.startswith("._") and os.path.isfile(entry.path) else None


def parse_file_list(listing: bytes) -> list[str]:
    """Split the UTF-8 `listing` into paths, at NUL bytes if it has any, otherwise at line breaks."""
    if _WIDE_ENCODING.search(listing):
        raise ImgquantError(
            "the list looks like UTF-16 or UTF-32; save it as UTF-8 (PowerShell: Set-Content -Encoding utf8), "
            "or, if it is NUL-separated, start each name with ./"
        )
    listing = listing.removeprefix(codecs.BOM_UTF8)
    names = listing.split(b"\0") if b"\0" in listing else listing.splitlines()
    return [_escape_stdio_path(os.fsdecode(name)) for name in names if name.strip()]


def read_input(path: str) -> bytes:
    if path == STDIO_PATH:
        if sys.stdin is None:
            raise OSError(errno.EBADF, "Standard input is closed")
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()
