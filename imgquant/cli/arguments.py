"""Validation and merging of the flags and the settings file of `compress`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any, NamedTuple, get_args

import click

from imgquant.batch.config import LayeredConfig
from imgquant.batch.config_file import ConfigFile, find_config_file, read_config_file
from imgquant.batch.discovery import STDIO_PATH, expand_wildcards, parse_file_list, read_input
from imgquant.batch.palette_source import load_palette
from imgquant.batch.patterns import Exclusions, PathPatterns
from imgquant.batch.planner import OutputOptions
from imgquant.formats.registry import get_format_from_suffix
from imgquant.options import NON_IDEMPOTENT_OPTION_NAMES, Options
from imgquant.parameters import Format

from . import common
from .pngquant import explain_color_count
lazy from .config_parser import parse_config

_PER_FILE_PARAMETERS = {"shared_palette", *(field.name for field in fields(Options))}
# Read by name in this module, and not stored in a field.
_INPUT_PARAMETERS = ("inputs", "files_from", "exclude", "config", "no_config")


class CompressArguments(NamedTuple):
    input_paths: list[str]
    exclusions: Exclusions
    layered_config: LayeredConfig
    output_options: OutputOptions
    check: bool = False
    as_json: bool = False
    as_csv: bool = False
    as_markdown: bool = False
    html: str | None = None
    quiet: bool = False
    jobs: int | None = None
    scheduler: str | None = None


def check_parameter_destinations(command: click.Command) -> None:
    """Raise TypeError unless every parameter of `command` is consumed by exactly one destination.

    Values are matched to fields by name, so renaming a field would otherwise discard its flag silently.
    """
    destinations = (_INPUT_PARAMETERS, _PER_FILE_PARAMETERS, OutputOptions._fields, CompressArguments._field_defaults)
    for parameter in command.params:
        destination_count = sum(parameter.name in field_names for field_names in destinations)
        if parameter.expose_value and destination_count != 1:
            raise TypeError(f"parameter {parameter.name!r} has {destination_count} destinations; expected exactly 1")


def parse_compress_arguments(
    inputs: tuple[str, ...], flags: dict[str, Any], command: click.Command
) -> CompressArguments:
    """Merge `flags`, the parameters passed explicitly on the command line, over the settings file."""
    check_parameter_destinations(command)
    common.check_mutually_exclusive({f"--{style}": flags.get(f"as_{style}") for style in common.REPORT_STYLES})
    common.check_mutually_exclusive(
        {"--palette": flags.get("palette"), "--shared-palette": flags.get("shared_palette")}
    )
    input_paths = _collect_input_paths(inputs, flags.get("files_from"), flags)
    for name in NON_IDEMPOTENT_OPTION_NAMES:
        if name in flags and flags.keys() & {"in_place", "check"}:
            raise click.UsageError(
                f"--{name} would change a file again on each run, so --in-place and --check refuse it; "
                "use -o or --out-dir"
            )
    if STDIO_PATH in inputs:
        flags = {"output": STDIO_PATH} | flags
    config_file = _load_config_file(flags)
    values, rules, config_exclusions = parse_config(config_file, command) if config_file else ({}, (), None)

    layered_config = LayeredConfig(get_option_overrides(flags), _select_keys(values, _PER_FILE_PARAMETERS), rules)
    if not rules:  # With rules, the options can be resolved only for a specific path.
        layered_config.resolve_options()  # Reports invalid options even if no input is found.
    with common.prefix_errors("--exclude"):
        exclusions = Exclusions(PathPatterns(flags["exclude"]) if "exclude" in flags else None, config_exclusions)
    style_names = [f"as_{style}" for style in common.REPORT_STYLES]
    report_style_reset = dict.fromkeys(style_names, False) if flags.keys() & {*style_names, "quiet"} else {}
    merged_values = {**values, **report_style_reset, **flags}
    output_options = OutputOptions(**_select_keys(merged_values, OutputOptions._fields))
    return CompressArguments(
        input_paths,
        exclusions,
        layered_config,
        output_options,
        **_select_keys(merged_values, CompressArguments._field_defaults),
    )


def _load_config_file(flags: dict[str, Any]) -> ConfigFile | None:
    common.check_mutually_exclusive({"--config": "config" in flags, "--no-config": "no_config" in flags})
    if "config" in flags:
        return read_config_file(flags["config"])
    return None if "no_config" in flags else find_config_file()


def get_option_overrides(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the per-file options that `flags` set, including the format implied by -o, --in-place or --check."""
    options = _select_keys(flags, _PER_FILE_PARAMETERS)
    if values := options.get("resize"):  # As with any repeated flag, the last size applies.
        options["resize"] = (*[value for value in values if value != "auto"][-1:], *{"auto"}.intersection(values))
    if "palette" in options:
        options["palette"] = load_palette(options["palette"])
    if format := _resolve_output_format(flags.get("format"), flags.get("output", "")):
        options["format"] = format
    elif "in_place" in flags or "check" in flags:
        options["format"] = None  # Keeps each input's format, overriding the settings file.
    return options


def _select_keys(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in keys}


def _collect_input_paths(inputs: tuple[str, ...], files_from: str | None, flags: dict[str, Any]) -> list[str]:
    output, out_dir = flags.get("output"), flags.get("out_dir")
    in_place = flags.get("in_place") or flags.get("check")
    common.check_mutually_exclusive(
        {"-o": output, "--out-dir": out_dir, "--check" if "check" in flags else "--in-place": in_place}
    )
    if "" in (output, out_dir):
        raise click.UsageError("the value of -o or --out-dir is empty; pass a path")
    if not inputs and not files_from:
        raise click.UsageError("missing INPUT; pass an image or a directory, as in: imgquant compress photo.png -k 16")
    if message := explain_color_count(inputs):
        raise click.UsageError(message)
    if STDIO_PATH in inputs and (len(inputs) > 1 or files_from or out_dir or in_place):
        raise click.UsageError("- (stdin) must be the only input, and its output must be stdout or -o FILE")
    input_paths = expand_wildcards(inputs)
    if files_from:
        with common.prefix_errors(files_from):
            input_paths += parse_file_list(read_input(files_from))
    directory = next((name for name in input_paths if name != STDIO_PATH and os.path.isdir(name)), None)
    if directory and not (out_dir or in_place):
        raise click.UsageError(f"{directory} is a directory; add --out-dir DIR, --in-place or --check")
    if output and (len(input_paths) > 1 or os.path.isdir(output) or output.endswith(os.sep)):
        raise click.UsageError("-o takes a file path and a single input; use --out-dir DIR")
    return input_paths


def _resolve_output_format(requested_format: str | None, output: str) -> str | None:
    suffix_format = get_format_from_suffix(output)
    if suffix_format is None:
        return requested_format
    if suffix_format not in get_args(Format):
        raise click.UsageError(f"cannot write .{suffix_format}; the suffix of -o must be .png, .gif or .webp")
    if requested_format not in (None, suffix_format):
        raise click.UsageError(f"--format {requested_format} does not match -o {output}; change either value")
    return suffix_format
