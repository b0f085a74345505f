"""`--min-savings`, and the agreement of `--check` with `--in-place`."""

from pathlib import Path

import click
import pytest
from cli_runner import run_cli, run_cli_json
from helpers import SMALL_PHOTO_PATH, insert_chunks_after_ihdr

import imgquant
from imgquant.cli.arguments import parse_compress_arguments
from imgquant.cli.commands.compress import compress

pytestmark = pytest.mark.usefixtures("working_directory")


def parse_flag(text):
    return compress.make_context("compress", ["a.png", f"--min-savings={text}"]).params["min_savings"]


@pytest.mark.parametrize(("text", "expected"), [("10", 10), ("10%", 10), ("2.5 %", 2.5), ("0", 0), ("100%", 100)])
def test_min_savings_flag_percentage_is_parsed(text, expected):
    assert parse_flag(text) == expected


@pytest.mark.parametrize("text", ["-1", "101", "nan", "%", "10%%", "10kB"])
def test_min_savings_flag_invalid_value_raises(text):
    with pytest.raises(click.BadParameter, match="from 0 to 100"):
        parse_flag(text)


def test_min_savings_flag_overrides_rule_and_top_level():
    Path("imgquant.toml").write_text('min-savings = 5\n[[rule]]\npaths = ["b.png"]\nmin-savings = "20%"\n')
    for flags, expected in (({}, [5, 20]), ({"min_savings": 0}, [0, 0])):
        settings = parse_compress_arguments(("a.png",), flags, compress).layered_config
        assert [settings.resolve_options(name).min_savings for name in ("a.png", "b.png")] == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], {"original.png"}), (["--min-savings", "99%", "--metadata", "none"], {"tagged.png"})],
)
def test_check_mixed_files_lists_those_modified_in_place(flags, expected):
    compressed = imgquant.compress(SMALL_PHOTO_PATH, metadata="none").data
    inputs = {
        "original.png": imgquant.compress(SMALL_PHOTO_PATH, lossless=True, metadata="none").data,
        "compressed.png": compressed,
        "tagged.png": insert_chunks_after_ihdr(compressed, (b"tEXt", b"Note\0short")),
    }
    for name, data in inputs.items():
        Path(name).write_bytes(data)
    reports = run_cli_json("compress", *inputs, "--check", *flags, expected_status=1)
    run_cli("compress", *inputs, "--in-place", *flags)
    assert {report["input"] for report in reports if report["status"] == "compressed"} == expected
    assert {name for name, data in inputs.items() if Path(name).read_bytes() != data} == expected
