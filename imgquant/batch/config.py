"""Per-file options, merged in increasing order of precedence: the settings file, its matching rules, the flags."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from imgquant.errors import ImgquantError
from imgquant.options import Options

from .discovery import STDIO_PATH
from .patterns import PathPatterns

type ConfigLayer = Mapping[str, Any]  # explicitly set fields of Options, and `shared_palette`

# Mutually exclusive groups. An option in a later layer removes conflicting options from earlier layers, so that
# a rule with `lossless` can follow `colors = 64`.
_CONFLICTING_OPTIONS = [
    ({"palette"}, {"k", "keep_colors", "shared_palette"}),
    ({"loss"}, {"quality"}),
    ({"lossless"}, {"k", "palette", "shared_palette", "keep_colors", "quality", "max_size", "loss", "plain", "matte",
                    "resize", "fps"}),
]  # fmt: skip


class PathRule(NamedTuple):
    patterns: PathPatterns
    values: ConfigLayer


class LayeredConfig(NamedTuple):
    flags: ConfigLayer
    defaults: ConfigLayer = frozendict()
    rules: Sequence[PathRule] = ()

    def resolve_options(self, path: str | None = None, *, overwrites_source: bool = False) -> Options:
        """Return the options for `path`; None applies no rule. `overwrites_source` defaults `metadata` to "all"."""
        values = self._merge_layers(path)
        if overwrites_source:
            values.setdefault("metadata", "all")
        if values.pop("shared_palette", False):
            # All files use the same palette, so rules cannot override `k` or `keep_colors`.
            base_values = self._merge_layers(None)
            values |= {"k": base_values.get("k"), "keep_colors": base_values.get("keep_colors", ())}
        try:
            return Options(**values)
        except ImgquantError as error:
            if not (self.defaults or self.rules):
                raise
            raise ImgquantError(f"the settings for {path or 'every file'}: {error}") from error

    def uses_shared_palette(self, path: str) -> bool:
        return bool(self._merge_layers(path).get("shared_palette"))

    def _merge_layers(self, path: str | None) -> dict[str, Any]:
        rule_layers = [
            rule.values for rule in self.rules if path and path != STDIO_PATH and rule.patterns.matches_path(path)
        ]
        values: dict[str, Any] = {}
        for layer in (self.defaults, *rule_layers, self.flags):
            overridden_names = _get_conflicting_options({name for name, value in layer.items() if value is not False})
            values = {name: value for name, value in values.items() if name not in overridden_names} | dict(layer)
        return values


def _get_conflicting_options(names: set[str]) -> set[str]:
    return {
        name
        for pair in _CONFLICTING_OPTIONS
        for group, conflicting_group in (pair, pair[::-1])
        if names & group
        for name in conflicting_group
    }
