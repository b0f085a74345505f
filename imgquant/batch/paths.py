"""Canonical paths, for comparing files that may not exist yet."""

import os
from contextlib import suppress
from functools import cache
lazy import unicodedata


def canonicalize_path(path: str) -> str:
    """Resolve symbolic links and case. Hard links stay distinct, because replacing one does not affect the other."""
    return _fold_case(os.path.realpath(path))


def _fold_case(path: str) -> str:
    directory, name = os.path.split(path)
    if not name:
        return os.path.normcase(path)
    if _is_case_insensitive(directory):
        name = unicodedata.normalize("NFC", name).lower()
    return os.path.join(_fold_case(directory), name)


@cache
def _is_case_insensitive(directory: str) -> bool:
    """Probe an existing entry of `directory`, because case sensitivity depends on the mounted file system."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.isascii() and entry.name != entry.name.swapcase():
                swapped_path = os.path.join(directory, entry.name.swapcase())
                return os.path.lexists(swapped_path) and os.path.samestat(os.lstat(entry.path), os.lstat(swapped_path))
    parent = os.path.dirname(directory)
    return parent != directory and _is_case_insensitive(parent)
