"""Conversion of settings file keys to the values of the flags with the same names."""

import os
from collections.abc import Collection
from dataclasses import fields
from typing import Any, NamedTuple
lazy from difflib import get_close_matches

import click

from imgquant.batch.config import ConfigLayer, PathRule
from imgquant.batch.config_file import ConfigFile
from imgquant.batch.palette_source import is_color_list, parse_color_list, read_palette_file
from imgquant.batch.patterns import PathPatterns
from imgquant.errors import ImgquantError
from imgquant.options import NON_IDEMPOTENT_OPTION_NAMES, Options
from imgquant.parameters import DEFAULT_MAX_PIXELS

from . import common

_OPTION_NAMES = frozenset(field.name for field in fields(Options))
# A settings file may come from an untrusted repository, so only these and the fields of Options are allowed.
_GLOBAL_PARAMETERS = frozenset(
    {"exclude", "shared_palette", "preserve", "skip_existing", "as_json", "as_csv", "as_markdown", "quiet", "jobs"}
)
# As a TOML number, 0xff0000 would be parsed as the color 16711680.
_STRING_PARAMETERS = frozenset({"matte", "background", "keep_colors", "palette", "exclude"})


class ParsedConfig(NamedTuple):
    values: ConfigLayer  # keyed by click parameter name
    rules: tuple[PathRule, ...]
    exclude: PathPatterns | None


def parse_config(config_file: ConfigFile, command: click.Command) -> ParsedConfig:
    parser = _ConfigParser(os.path.dirname(config_file.path), command)
    with common.prefix_errors(config_file.path):
        table = dict(config_file.table)
        rule_tables = table.pop("rule", [])
        if not (isinstance(rule_tables, list) and all(isinstance(rule, dict) for rule in rule_tables)):
            raise ImgquantError("rule: begin each rule with [[rule]], or in pyproject.toml [[tool.imgquant.rule]]")
        values = parser.parse_table(table, _OPTION_NAMES | _GLOBAL_PARAMETERS)
        common.check_mutually_exclusive({style: values.get(f"as_{style}") for style in common.REPORT_STYLES})
        exclude = values.pop("exclude", None)
        rules = []
        for rule_number, rule_table in enumerate(rule_tables, 1):
            with common.prefix_errors(f"rule {rule_number}"):
                rules.append(parser.parse_rule(rule_table))
    return ParsedConfig(values, tuple(rules), exclude)


class _ConfigParser:
    def __init__(self, base_directory: str, command: click.Command) -> None:
        self.base_directory = base_directory or os.curdir
        options = [param for param in command.params if isinstance(param, click.Option)]
        self.flags = {flag[2:]: option for option in options for flag in option.opts if flag.startswith("--")}

    def parse_rule(self, table: dict[str, Any]) -> PathRule:
        values = self.parse_table({key: value for key, value in table.items() if key != "paths"}, _OPTION_NAMES)
        if not table.get("paths"):
            raise ImgquantError('paths is missing; list the path patterns of the rule, as in paths = ["icons/"]')
        with common.prefix_errors("paths"):
            return PathRule(self._parse_value(self.flags["exclude"], table["paths"]), values)

    def parse_table(self, table: dict[str, Any], allowed_names: Collection[str]) -> dict[str, Any]:
        values = {}
        for key, value in table.items():
            if key not in self.flags:
                suggestions = get_close_matches(key, [*self.flags, "rule", "paths"], 1)
                hint = (
                    f"did you mean {suggestions[0]}?" if suggestions not in ([], [key]) else "keys are the long flags"
                )
                raise ImgquantError(f"unknown key {key}; {hint}")
            name = str(self.flags[key].name)
            if name not in _OPTION_NAMES | _GLOBAL_PARAMETERS or name in NON_IDEMPOTENT_OPTION_NAMES:
                raise ImgquantError(f"{key} cannot be set in a settings file; pass --{key} on the command line")
            if name not in allowed_names:
                raise ImgquantError(f"{key} applies to all files; move it above the first rule")
            with common.prefix_errors(key):
                values[name] = self._parse_value(self.flags[key], value)
        common.check_mutually_exclusive(
            {"palette": "palette" in values, "shared-palette": values.get("shared_palette")}
        )
        return values

    def _parse_value(self, option: click.Option, toml_value: object) -> Any:
        if option.name == "palette" and isinstance(toml_value, list):
            return Options(palette=[_convert_scalar(option, element) for element in toml_value]).palette
        if option.multiple:
            value: Any = tuple(
                _convert_scalar(option, element)
                for element in (toml_value if isinstance(toml_value, list) else [toml_value])
            )
        else:
            value = _convert_scalar(option, toml_value)
        match option.name:
            case "exclude":
                return PathPatterns(value, self.base_directory)
            case "palette" if is_color_list(value, self.base_directory):
                return Options(palette=parse_color_list(value)).palette
            case "palette":
                path = os.path.join(self.base_directory, value)
                if not os.path.isfile(path):  # Reading a device or a pipe might never terminate.
                    raise ImgquantError(f"{path} is not a file; use a path relative to the settings file's directory")
                return read_palette_file(path)
            case "jobs":
                return min(value, os.process_cpu_count() or 1)
            case "max_pixels" if value > DEFAULT_MAX_PIXELS:
                raise ImgquantError("a settings file can only lower the limit; raise it with --max-pixels")
            # `auto` can depend on a setting in another layer.
            case "resize":
                Options(resize=[size for size in value if size != "auto"])
            case str(name) if name in _OPTION_NAMES and value != "auto":
                Options(**{name: value})
        return value


def _convert_scalar(option: click.Option, toml_value: object) -> Any:
    allowed_types: list[type]
    if option.is_flag:
        allowed_types, expected = [bool], "true or false"
    elif option.name in _STRING_PARAMETERS:
        allowed_types, expected = [str], "text in quotes"
    else:
        allowed_types, expected = [str, int, float], "a number or text"
    if type(toml_value) not in allowed_types:
        raise ImgquantError(f"expected {expected}, not {toml_value!r}")
    try:
        # Convert from a string, as on the command line; click would truncate the float 1.5 to the integer 1.
        return option.type(str(toml_value))
    except click.BadParameter as error:
        raise ImgquantError(error.message) from error
