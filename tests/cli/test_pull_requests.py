"""`--markdown`, the totals, formats that need another tool, and pngquant's flags."""

import os
import re
from pathlib import Path

import pytest
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import PROJECT_ROOT, encode_with_pillow, load_sample
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from imgquant.cli.pngquant import MEDIAN_SCORES
from imgquant.pipeline.report import Report, ReportTotals
from imgquant.reporting.markdown import format_markdown_summary

pytestmark = pytest.mark.usefixtures("working_directory")

PIXELS = load_sample()[:64, 32:96]
PNG = encode_with_pillow(PIXELS)
SVG = b'<?xml version="1.0"?>\n<!-- logo -->\n<svg xmlns="http://www.w3.org/2000/svg"/>'
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def create_files(contents):
    for name, content in contents.items():
        Path(name).write_bytes(content)


def test_markdown_gives_totals_then_failures_then_changed_files():
    compressed = run_cli("compress", "-", "-k", 16, stdin=PNG).stdout
    create_files({"a.png": PNG, "b.png": b"broken", "c.png": compressed, "d.svg": SVG})
    arguments = "compress", "a.png", "b.png", "c.png", "d.svg", "-k", 16, "--markdown"
    check_summary = run_cli(*arguments, "--check", expected_status=1).stdout.decode()
    summary = run_cli(*arguments, "--in-place", expected_status=1).stdout.decode()
    size, total = os.path.getsize("a.png"), len(PNG) + len(compressed)
    saved = len(PNG) - size
    assert summary.split("\n\n") == [
        "### imgquant",
        f"**{saved:,} bytes saved ({saved / total:.1%})**, from {total:,} to {total - saved:,} bytes",
        "Files: 1 compressed, 1 failed, 1 kept, 1 skipped (another tool is needed for 1 SVG)",
        "#### Failed",
        f"- `b.png`: `{run_cli_json('compress', 'b.png', expected_status=1)[0]['message']}`",
        "#### Changed",
        "| File | Bytes before | Bytes after | Saved |\n| --- | ---: | ---: | ---: |\n"
        f"| `a.png` | {len(PNG):,} | {size:,} | {saved / len(PNG):.1%} |",
        "",
    ]
    assert check_summary == summary.replace("imgquant", "imgquant (dry run, no files written)").replace(
        "Changed", "Would change"
    )


@given(st.lists(st.sampled_from([*"|`\\ []()<>*_~&#@\n\r", "a", "é", "<b>", "&amp;"]), min_size=1).map("".join))
@example("logo@2x #123 @user https://example.com/a.png :smile:")
@example("a\\|b")
def test_markdown_any_name_or_message_is_one_code_span(text):
    reports = [
        Report("failed", input=text, message=text),
        Report("compressed", input=text, message=text, input_bytes=10, output_bytes=5),
    ]
    tokens = MARKDOWN.parse(format_markdown_summary(reports, ReportTotals(), dry_run=False))
    children = [child for token in tokens for child in token.children or ()]
    expected = text.replace("\n", r"\n").replace("\r", r"\r")
    assert [child.content for child in children if child.type != "text"] == [expected] * 4
    assert [token.type for token in tokens].count("td_open") == 5


def test_markdown_in_settings_applies_unless_another_style_is_passed():
    create_files({"imgquant.toml": b"markdown = true"})
    assert run_cli("compress", ".", "--check").stdout.endswith(b"\n\nFiles: no images found\n\n")
    assert run_cli_json("compress", ".", "--check") == []
    assert "--csv and --markdown" in run_cli_error("compress", ".", "--check", "--csv", "--markdown", expected_status=2)


@pytest.mark.parametrize("destination", ["--in-place", "--check", "--out-dir=out"])
def test_directory_with_jpeg_svg_and_ico_counts_them_in_the_total(destination):
    jpeg, icon = encode_with_pillow(PIXELS, "JPEG", quality=20), encode_with_pillow(PIXELS, "ICO")
    contents = {"b.jpg": jpeg, "c.SVG": SVG, "d.svg": SVG, "e.ico": icon, "excluded.svg": SVG}
    create_files({"a.png": PNG, **contents})
    arguments, status = ("compress", ".", destination, "--exclude=excluded.*"), int(destination == "--check")
    first_report, *reports = run_cli_json(*arguments, "--dry-run", expected_status=status)
    assert [(report["status"], "needs another tool" in report["message"]) for report in reports] == [
        ("skipped", True)
    ] * 4
    assert not any("--out-dir" in report["message"] for report in reports)
    total = run_cli(*arguments, expected_status=status).stdout.decode().splitlines()[-1]
    assert total.endswith("(another tool is needed for 1 ICO, 1 JPEG, 2 SVG)")
    saved = len(PNG) - first_report["output_bytes"]
    assert (f"{saved:,} bytes" if status else f"{saved:,} bytes saved ({saved / len(PNG):.1%})") in total
    assert all(Path(name).read_bytes() == content for name, content in contents.items())
    run_cli("palette", ".")


def test_named_svg_or_ico_is_skipped_in_place_and_fails_a_conversion():
    page = b"<!DOCTYPE html><html><svg/></html>"
    create_files({"a.svg": SVG, "b.ico": encode_with_pillow(PIXELS, "ICO"), "png.ico": PNG, "page.png": page})
    reports = run_cli_json("compress", "a.svg", "b.ico", "png.ico", "page.png", "--in-place", expected_status=1)
    assert [report["status"] for report in reports] == ["skipped", "skipped", "compressed", "failed"]
    assert "SVG needs another tool" in run_cli_error("compress", "a.svg", "-o", "a.png")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("compress --nofs", "--dither 0"),
        ("--nofs", "--dither 0"),
        ("compress --skip-if-larger", "by default"),
        ("compress --ext=.png", "--in-place"),
        ("compress -s1", "--effort max"),
        ("compress --strip", "--metadata none"),
        ("compress 64", "-k 64"),
        ("compress --quality=65-80", "--min-quality 61 -q 72 for photos, or --min-quality 78 -q 84 for graphics"),
        ("--quality 0-85", "about -q 75 for photos, or -q 86 for"),
        ("compress -Q 70-100", "about --min-quality 66 for photos"),
        ("compress --quality=high", "not a valid"),
        ("compress --nope", "No such option"),
        ("palette --nofs", "No such option"),
    ],
)
def test_pngquant_argument_error_gives_the_equivalent(arguments, expected):
    assert expected in run_cli_error(*arguments.split(), "a.png", expected_status=2)


def test_pngquant_median_scores_match_the_documented_table():
    rows = re.findall(r"^\| (\d+) \| (\d+) \(.*?\| (\d+) \(", (PROJECT_ROOT / "docs/pngquant.md").read_text(), re.M)
    assert tuple(tuple(map(int, row)) for row in rows) == MEDIAN_SCORES
