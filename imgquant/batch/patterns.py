"""Path matching with gitignore patterns."""

import os
import re
from collections.abc import Sequence
from itertools import accumulate, takewhile
from operator import eq

lazy from pathspec import GitIgnoreSpec

from imgquant.errors import ImgquantError

# Marks a path outside the base directory. Unlike "..", it does not match the common pattern `.*`.
_PARENT_COMPONENT = "\0"


class PathPatterns:
    """The `lines` of a .gitignore in `base_directory`. Paths outside it match only unanchored patterns."""

    def __init__(self, lines: Sequence[str], base_directory: str = os.curdir) -> None:
        self._base_components = os.path.realpath(base_directory).rstrip(os.sep).split(os.sep)
        for line in lines:
            try:
                _compile_patterns([line, line.removesuffix("/")])
            except ValueError, re.PatternError:
                raise ImgquantError(f"{line!r} is not a pattern; write it as in .gitignore") from None
        self._file_spec = _compile_patterns(lines)
        # For "a/", pathspec lets `*` override a later `!*/`, unlike git. Removing trailing slashes avoids this.
        self._directory_spec = _compile_patterns([line.removesuffix("/") for line in lines])

    def get_relative_paths(self, path: str) -> set[str]:
        """Return `path` relative to the base directory, with and without symbolic links resolved."""
        return {self._get_relative_path(os.path.abspath(path)), self._get_relative_path(os.path.realpath(path))}

    def match_relative_path(self, relative_path: str, *, is_directory: bool = False) -> bool | None:
        """Return True if the last matching pattern is positive, False if it is negated, None if none matches."""
        return (self._directory_spec if is_directory else self._file_spec).check_file(relative_path).include

    def matches_path(self, path: str) -> bool:
        return any(self.match_relative_path(relative_path) for relative_path in self.get_relative_paths(path))

    def _get_relative_path(self, absolute_path: str) -> str:
        parts = absolute_path.split(os.sep)
        common_count = sum(takewhile(bool, map(eq, parts, self._base_components, strict=False)))
        return "/".join([_PARENT_COMPONENT] * (common_count < len(self._base_components)) + parts[common_count:])


class Exclusions:
    """The patterns of `--exclude` and of the settings file. If both match, the flag takes precedence."""

    def __init__(self, flags: PathPatterns | None = None, settings: PathPatterns | None = None) -> None:
        self._flags, self._settings = flags, settings

    def is_excluded(self, path: str, search_path: str = "", *, is_directory: bool = False) -> bool:
        """Match `path`. Flag patterns also match `search_path`, which is `path` relative to the input directory."""
        for patterns in filter(None, (self._flags, self._settings)):
            relative_paths = patterns.get_relative_paths(path) | (
                {search_path.replace(os.sep, "/")} if patterns is self._flags else set()
            )
            matches = {
                _match_with_parents(patterns, relative_path, is_directory)
                for relative_path in relative_paths
                if relative_path
            } - {None}
            if matches:
                return True in matches
        return False


def _match_with_parents(patterns: PathPatterns, relative_path: str, is_directory: bool) -> bool | None:
    """Match as git does: a negated pattern cannot re-include a path inside an excluded directory."""
    *parents, _ = relative_path.split("/")
    if any(patterns.match_relative_path(parent, is_directory=True) for parent in accumulate(parents, "{}/{}".format)):
        return True
    return patterns.match_relative_path(relative_path, is_directory=is_directory)


def _compile_patterns(lines: Sequence[str]) -> GitIgnoreSpec:
    # The other pathspec backends depend on optional packages, and take longer to load.
    return GitIgnoreSpec.from_lines(lines, backend="simple")
