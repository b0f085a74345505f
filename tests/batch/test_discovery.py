"""File lists, and entries of the input tree that are not regular files."""

import codecs
import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
from cli_runner import run_cli_error, run_cli_json
from helpers import SMALL_PHOTO_PATH

from imgquant.batch.discovery import find_inputs, parse_file_list
from imgquant.batch.patterns import Exclusions, PathPatterns
from imgquant.errors import ImgquantError

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("text", ["a.png", "a.png\r\nb.png\r\n", "a.png\0b.png\0", "一图.png\n", "图片\n照片\n", ".."])
def test_parse_file_list_wide_encoding_is_rejected(encoding, bom, text):
    with pytest.raises(ImgquantError, match=encoding[:6].upper()):
        parse_file_list((bom + text).encode(encoding))


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("separator", ["\n", "\r\n", "\0"])
@pytest.mark.parametrize("names", [["a.png"], ["."], [".", "a b.png", "x", "图.png"]])
def test_parse_file_list_utf8_returns_names(bom, separator, names):
    for ending in ("", separator):
        assert parse_file_list(bom + (separator.join(names) + ending).encode()) == names


def test_parse_file_list_nul_separated_keeps_line_feed_in_name():
    assert parse_file_list(b"a\nb.png\0c.png\0\n") == ["a\nb.png", "c.png"]


def test_files_from_utf16_modifies_no_file():
    for name in ("listed.png", "unlisted.png"):
        SMALL_PHOTO_PATH.copy(name)
    Path("list.txt").write_text("listed.png\n", "utf-16")
    message = run_cli_error("compress", "--files-from", "list.txt", "--in-place", expected_status=2)
    assert "list.txt: the list looks like UTF-16" in message
    assert {path.read_bytes() for path in Path().glob("*.png")} == {SMALL_PHOTO_PATH.read_bytes()}


def test_find_inputs_junction_is_skipped(monkeypatch):
    for directory in ("junction", "regular"):
        os.mkdir(directory)
        Path(directory, "a.png").touch()
    scandir = os.scandir

    def wrap_entry(entry):
        mock = Mock(wraps=entry, path=entry.path, is_junction=lambda: entry.name == "junction")
        mock.name = entry.name
        return mock

    @contextmanager
    def scan_with_junction(path):
        with scandir(path) as entries:
            yield [wrap_entry(entry) for entry in entries]

    monkeypatch.setattr(os, "scandir", scan_with_junction)
    assert [input_file.relative_path for input_file in find_inputs(["."])] == [os.path.join("regular", "a.png")]


def test_check_unresolvable_links_are_reported_as_failed():
    os.symlink("a-loop.png", "a-loop.png")
    os.symlink("missing", "b-dangling.png")
    SMALL_PHOTO_PATH.copy("c.png")
    statuses = {
        Path(report["input"]).name: report["status"]
        for report in run_cli_json("compress", ".", "--check", expected_status=1)
    }
    assert statuses == {"a-loop.png": "failed", "b-dangling.png": "failed", "c.png": "compressed"}


def test_find_inputs_excluded_link_loop_is_ignored():
    os.symlink("loop.png", "loop.png")
    assert list(find_inputs(["."], exclusions=Exclusions(PathPatterns(["loop.png"])))) == []
