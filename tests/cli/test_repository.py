"""`--check` and `--exclude` on a directory tree, as used in a source repository."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import SMALL_PHOTO_PATH, encode_with_pillow, insert_chunks_after_ihdr, load_sample

from imgquant.batch.discovery import find_inputs
from imgquant.batch.patterns import Exclusions, PathPatterns

pytestmark = pytest.mark.usefixtures("working_directory")


def create_images(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SMALL_PHOTO_PATH, name)


def snapshot_files():
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in Path().rglob("*")}


def list_modified_files():
    return sorted(
        path.as_posix() for path in Path().rglob("*.png") if path.read_bytes() != SMALL_PHOTO_PATH.read_bytes()
    )


def test_check_compressible_files_lists_savings_and_writes_nothing():
    create_images("a.png", "deep/b.png", "compressed.png")
    run_cli("compress", "compressed.png", "--in-place", "-k", 16)
    initial_snapshot = snapshot_files()
    lines = run_cli("compress", ".", "--check", "-k", 16, expected_status=1).stdout.decode().splitlines()
    assert snapshot_files() == initial_snapshot

    run_cli("compress", ".", "--in-place", "-k", 16)
    saved_bytes = SMALL_PHOTO_PATH.stat().st_size - os.path.getsize("a.png")
    assert [line.split(" (")[0] for line in lines[:-1]] == [
        f"{os.path.join('.', *parts)}: {saved_bytes:,} bytes to save" for parts in (["a.png"], ["deep", "b.png"])
    ]
    assert f"2 of 3 files can shrink by {2 * saved_bytes:,} bytes" in lines[-1]
    assert run_cli("compress", ".", "--check", "-k", 16).stdout.startswith(b"nothing to compress")


def test_check_in_json_and_csv_marks_only_modified_files_as_compressed():
    create_images("a.png")
    result = run_cli("compress", "a.png", "-o", "-").stdout
    Path("b.png").write_bytes(result)
    Path("c.png").write_bytes(insert_chunks_after_ihdr(result, (b"tEXt", b"Note\0" + b"large" * 1000)))
    arguments = "compress", ".", "--check", "--metadata", "none"
    reports = run_cli_json(*arguments, expected_status=1)
    rows = list(csv.DictReader(run_cli(*arguments, "--csv", expected_status=1).stdout.decode().splitlines()))
    assert [report["status"] for report in reports + rows] == ["compressed", "kept", "compressed"] * 2
    assert {report["output"] for report in reports} == {None}


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "BMP", "AVIF"])
def test_check_unwritable_format_is_skipped_without_decoding(format):
    Path("corrupt.png").write_bytes(encode_with_pillow(load_sample(), format)[:40])
    assert run_cli_json("compress", ".", "--check")[0]["status"] == "skipped"
    create_images("png-content.jpg")
    assert run_cli_json("compress", ".", "--check", expected_status=1)[1]["status"] == "compressed"


def test_check_corrupt_file_fails():
    Path("a.png").write_text("corrupt")
    assert "a.png: " in run_cli_error("compress", ".", "--check")


def test_check_with_in_place_modifies_no_file():
    create_images("a.png")
    run_cli("compress", ".", "--in-place", "--check", expected_status=1)
    Path("unrelated.html").write_text("unrelated")
    assert "--force" in run_cli_error("compress", ".", "--in-place", "--check", "--html", "unrelated.html")
    assert list_modified_files() == []


@pytest.mark.parametrize(
    "arguments", ["a.png --check -o b.png", ". --check --out-dir out", "- --check", "a.png --exclude !"]
)
def test_check_or_exclude_invalid_usage_exits_2(arguments):
    create_images("a.png")
    assert run_cli_error("compress", *arguments.split(), expected_status=2).startswith("imgquant: ")


@pytest.mark.parametrize("input_method", ["directory", "named", "absolute", "listed"])
def test_exclude_any_input_method_applies(input_method, working_directory):
    names = ["a.png", "b.orig.png", "raw/c.png", "site/raw/d.png", "site/top.png", "top.png"]
    create_images(*names)
    inputs = {
        "directory": ["."],
        "named": names,
        "absolute": [working_directory / name for name in names],
        "listed": ["--files-from=-"],
    }
    patterns = [f"--exclude={pattern}" for pattern in ("raw/", "*.orig.png", "/top.png")]
    reports = run_cli_json("compress", *inputs[input_method], "--in-place", *patterns, stdin="\n".join(names).encode())
    assert list_modified_files() == ["a.png", "site/top.png"]
    expected_messages = [] if input_method == "directory" else ["excluded"] * 4
    assert [report["message"] for report in reports if report["status"] == "skipped"] == expected_messages


def test_exclude_outside_working_directory_matches_from_input_directory():
    create_images("site/img/raw/a.png", "site/drafts/b.png", "site/c.png", "work/d.png")
    patterns = [f"--exclude={pattern}" for pattern in ("/img/raw/", "drafts/", ".*")]
    run_cli("compress", "../site", "../site/drafts/b.png", "--in-place", *patterns, cwd="work")
    assert list_modified_files() == ["site/c.png"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_exclude_symlink_to_excluded_file_applies():
    create_images("raw/a.png")
    os.symlink("raw/a.png", "link.png")
    run_cli("compress", ".", "link.png", "--in-place", "--exclude", "raw/")
    assert list_modified_files() == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "lines",
    ["raw", "/raw/", "raw/ !raw/a.png", "raw/* !raw/a.png", "* !*/ !a.png", "*.png !/a.png", "**/raw/*.png", "site/**",
     "site/*/a.png", "[ab].png", "a.png/", ".*", "#a.png", "raw/ !site/raw/", "*.png !raw/", "site/** !site/raw/"],
)  # fmt: skip
def test_exclusions_any_patterns_match_git(lines):
    names = [f"{directory}{name}.png" for directory in ("", "raw/", "site/", "site/raw/", ".cache/") for name in "abc"]
    create_images(*names)
    subprocess.run(["git", "init", "-q"], check=True)
    git_command = ["git", "ls-files", "--others", *(f"--exclude={line}" for line in lines.split())]
    expected = set(subprocess.check_output(git_command, text=True).split())
    exclusions = Exclusions(PathPatterns(lines.split()))
    for inputs in (["."], names):
        input_files = find_inputs(inputs, None, exclusions)
        assert {Path(file.path).as_posix() for file in input_files if not file.is_excluded} == expected
