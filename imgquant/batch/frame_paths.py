"""Expansion of directories and wildcards to the ordered frame files of one animation."""

import os
import re
from collections.abc import Iterable

from imgquant.errors import ImgquantError, format_error
from imgquant.formats.registry import IMAGE_SUFFIXES

from .discovery import expand_wildcards


def list_frame_paths(names: Iterable[str]) -> list[str]:
    """Keep the order of `names`, and replace each directory or wildcard with its images in natural order."""
    paths = []
    for name in names:
        paths += sort_naturally(_list_images(name) if os.path.isdir(name) else expand_wildcards([name]))
    return paths


def sort_naturally(paths: Iterable[str]) -> list[str]:
    """Sort runs of digits by value and other text without regard to case, so that f2 precedes f10."""

    def get_sort_key(path: str) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", os.path.splitext(path)[0].casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path

    return sorted(paths, key=get_sort_key)


def _list_images(directory: str) -> list[str]:
    try:
        names = os.listdir(directory)
    except OSError as error:
        raise ImgquantError(f"{directory}: cannot list the directory: {format_error(error)}") from error
    image_names = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")]
    paths = [path for name in image_names if not os.path.isdir(path := os.path.join(directory, name))]
    if not paths:
        raise ImgquantError(f"{directory}: the directory has no images; subdirectories are not searched")
    return paths
