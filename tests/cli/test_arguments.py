"""Mapping of the parameters of `compress` to their destinations."""

import click
import pytest

from imgquant.batch.planner import OutputOptions
from imgquant.cli.arguments import parse_compress_arguments
from imgquant.cli.commands.compress import compress


def test_parse_arguments_explicit_flags_set_matching_fields():
    arguments = parse_compress_arguments(("a.png",), {"no_config": True, "k": 7, "force": True, "jobs": 3}, compress)
    assert arguments.layered_config.resolve_options().k == 7
    assert arguments.output_options.force is True
    assert arguments.jobs == 3


def test_parse_arguments_parameter_without_destination_raises():
    command = click.Command("compress", params=[*compress.params, click.Option(["--unused"])])
    with pytest.raises(TypeError, match="'unused' has 0 destinations"):
        parse_compress_arguments(("a.png",), {}, command)


def test_parse_arguments_parameter_with_two_destinations_raises(monkeypatch):
    monkeypatch.setattr(OutputOptions, "_fields", (*OutputOptions._fields, "quiet"))
    with pytest.raises(TypeError, match="'quiet' has 2 destinations"):
        parse_compress_arguments(("a.png",), {}, compress)
