"""Discovery, precedence and validation of settings files."""

import os
import shutil
from pathlib import Path

import pytest
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import PROJECT_ROOT, SMALL_PHOTO_PATH, decode_with_pillow, open_image

import imgquant
from imgquant.batch.config import LayeredConfig, PathRule
from imgquant.batch.config_file import ConfigFile
from imgquant.batch.patterns import PathPatterns
from imgquant.cli.commands.compress import compress
from imgquant.cli.config_parser import parse_config


@pytest.fixture(autouse=True)
def photo(working_directory):
    shutil.copyfile(SMALL_PHOTO_PATH, "a.png")


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def get_color_counts(*arguments, **run_options):
    reports = run_cli_json("compress", *arguments, "--dry-run", **run_options)
    return {Path(report["input"]).as_posix(): report["colors"] for report in reports}


def test_config_documented_sample_matches_api():
    shutil.copy(PROJECT_ROOT / "docs/imgquant.toml", ".")
    for name in ("raw/b.png", "b.orig.png", "icons/c.png", "icons/large/d.png", "photos/e.png"):
        write_file(name, SMALL_PHOTO_PATH.read_bytes())
    run_cli("compress", ".", "--out-dir", "out")
    outputs = {path.relative_to("out").as_posix(): path.read_bytes() for path in Path("out").rglob("*.png")}
    fixed_colors = {"keep_colors": ["ff00ff"]}
    expected = {
        "a.png": {"k": 64},
        "icons/c.png": {"k": 8, **fixed_colors},
        "icons/large/d.png": {"k": 32, **fixed_colors},
        "photos/e.png": {"k": 64, "max_size": 4000},
    }
    assert outputs == {
        name: imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), effort="fast", **options).data
        for name, options in expected.items()
    }


def test_config_explicit_default_valued_flags_take_precedence():
    write_file("imgquant.toml", 'colors = 16\nseed = 5\nformat = "gif"\n[[rule]]\npaths = "a.png"\ncolors = 4')
    assert run_cli_json("compress", "a.png")[0]["output"] == "a-k4.gif"
    run_cli("compress", "a.png", "-k", 8, "--seed", 0, "-o", "b.png")
    assert Path("b.png").read_bytes() == imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), 8).data
    piped = open_image(run_cli("compress", "-", stdin=SMALL_PHOTO_PATH.read_bytes()).stdout)
    assert (piped.format, len(piped.getcolors())) == ("GIF", 16)
    assert run_cli_json("compress", "a.png", "--in-place")[0]["colors"] == 4


def test_config_rule_format_applies_to_stdout():
    write_file("imgquant.toml", '[[rule]]\npaths = "a.png"\nformat = "webp"')
    assert open_image(run_cli("compress", "a.png", "-o", "-").stdout).format == "WEBP"


def test_config_nearest_file_anchors_patterns():
    write_file(
        "pyproject.toml", '[tool.imgquant]\ncolors = 16\n[[tool.imgquant.rule]]\npaths = ["/sub/b.png"]\ncolors = 4'
    )
    write_file("sub/pyproject.toml", '[project]\ndependencies = ["imgquant"]')
    write_file("sub/b.png", SMALL_PHOTO_PATH.read_bytes())
    assert get_color_counts("b.png", "../a.png", cwd="sub") == {"b.png": 4, "../a.png": 16}
    write_file("imgquant.toml", "\ufeffcolors = 5\r\n")
    assert get_color_counts("b.png", cwd="sub") == {"b.png": 5}
    assert get_color_counts("b.png", "--config", "../pyproject.toml", cwd="sub") == {"b.png": 4}
    assert get_color_counts("b.png", "--no-config", cwd="sub")["b.png"] > 200


def test_config_relative_palette_is_overridden_by_k():
    write_file("art/game.hex", "000000\nff0000\nffffff")
    write_file("art/settings.toml", 'colors = 16\n[[rule]]\npaths = ["*.png"]\npalette = "game.hex"')
    assert get_color_counts("a.png", "--config", "art/settings.toml") == {"a.png": 3}
    assert get_color_counts("a.png", "--config", "art/settings.toml", "-k", 5) == {"a.png": 5}


def test_layered_config_later_layer_removes_conflicting_options():
    rules = [PathRule(PathPatterns(["masks/"]), {"lossless": True}), PathRule(PathPatterns(["masks/b.png"]), {"k": 4})]
    settings = LayeredConfig({"loss": 2.0}, {"quality": 80})
    assert (settings.resolve_options().loss, settings.resolve_options().quality) == (2, None)
    settings = LayeredConfig({}, {"k": 64, "quality": 80}, rules)
    resolved_options = [settings.resolve_options(path) for path in ("a.png", "masks/a.png", "masks/b.png")]
    assert [(options.k, options.quality, options.lossless) for options in resolved_options] == [
        (64, 80, False), (None, None, True), (4, None, False),
    ]  # fmt: skip


def test_shared_palette_with_rules_uses_one_size():
    write_file("b.png", SMALL_PHOTO_PATH.read_bytes())
    write_file("c.png", SMALL_PHOTO_PATH.read_bytes())
    write_file("two.hex", "000000\nffffff")
    rules = '[[rule]]\npaths = "b.png"\ncolors = 4\n[[rule]]\npaths = "c.png"\npalette = "two.hex"'
    write_file("imgquant.toml", f"shared-palette = true\ncolors = 8\n{rules}")
    run_cli("compress", "a.png", "b.png", "c.png")
    assert (
        decode_with_pillow(Path("a-k8.png").read_bytes()) == decode_with_pillow(Path("b-k8.png").read_bytes())
    ).all()
    assert len(open_image(Path("c-k2.png").read_bytes()).getcolors()) == 2


def test_exclude_flags_extend_and_negate_config():
    write_file("imgquant.toml", 'colors = 4\nexclude = ["a.png", "b.png"]')
    for name in ("b.png", "c.png", "d.png"):
        write_file(name, SMALL_PHOTO_PATH.read_bytes())
    assert list(get_color_counts(".", "--in-place", "--exclude", "c.png", "--exclude", "!b.png")) == ["b.png", "d.png"]


def test_config_report_style_is_overridden_by_flag():
    write_file("imgquant.toml", "json = true\ncolors = 4")
    assert run_cli("compress", "a.png").stdout.startswith(b"{")
    assert run_cli("compress", "a.png", "--csv").stdout.startswith(b"input,")
    assert run_cli("compress", "a.png", "--quiet").stdout == b""


def test_parse_config_every_flag_is_accepted_or_rejected():
    sample_values = {
        "colors": "auto", "quality": 80, "max-size": 5000, "min-quality": 50.5, "lossless": True, "resize": 800,
        "fps": 12.5, "effort": "max", "loss": 0, "dither": 0.5, "plain": False, "palette": "a.hex",
        "shared-palette": True, "keep-color": "f80", "format": "webp", "matte": "#ffffff", "hidden-color": "keep",
        "metadata": "none", "preserve": True, "skip-existing": True, "exclude": [], "score": True, "json": True,
        "csv": True, "quiet": True, "jobs": 100_000, "max-pixels": 1000, "seed": 1, "init": "box", "method": "som",
        "restarts": 2, "max-iter": 9, "min-savings": 10, "markdown": True, "pad": "8x8", "background": "fff", "loop": 1,
    }  # fmt: skip
    write_file("a.hex", "000000")
    values, rejected_keys = {}, set()
    for key in {flag[2:] for option in compress.params for flag in option.opts if flag.startswith("--")}:
        try:
            values |= parse_config(ConfigFile("imgquant.toml", {key: sample_values.get(key, "x")}), compress).values
        except imgquant.ImgquantError as error:
            assert f"{key} cannot be set in a settings file" in str(error)
            rejected_keys.add(key)
    assert rejected_keys == {
        "output", "out-dir", "in-place", "force", "html", "scheduler", "files-from", "config", "no-config", "check",
        "dry-run", "version", "start", "end", "crop", "speed", "hold",
    }  # fmt: skip
    assert values["jobs"] == os.process_cpu_count()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("colours = 8", "unknown key colours; did you mean colors?"),
        ("max_size = 8", "did you mean max-size?"),
        ("colors = 300", "colors: '300'"),
        ("colors = true", "colors: expected"),
        ("seed = 1.5", "seed: '1.5'"),
        ("loss = nan", "loss: "),
        ('resize = "big"', "resize: 'big'"),
        ('plain = "yes"', "plain: expected true or false"),
        ('effort = ["max"]', "effort: expected"),
        ("keep-color = [0xff0000]", "keep-color: expected text"),
        ('matte = "red"', "matte: 'red'"),
        ('exclude = ["!"]', "exclude: '!'"),
        ('palette = "-"', "palette: "),
        ("max-pixels = 250_000_001", "max-pixels: a settings file can only lower"),
        ("json = true\ncsv = true", "json and csv"),
        ("in-place = true", "in-place cannot be set"),
        ('[rule]\npaths = ["a"]', "[[rule]]"),
        ("[[rule]]\ncolors = 8", "rule 1: paths is missing"),
        ("[[rule]]\npaths = 1", "rule 1: paths: expected"),
        ('[[rule]]\npaths = ["none"]\ndither = 2', "rule 1: dither: "),
        ('[[rule]]\npaths = ["a.png"]\noutput = "b.png"', "rule 1: output cannot be set"),
        ('[[rule]]\npaths = ["a.png"]\nexclude = ["b"]', "move it above the first rule"),
        ("colors = ", "line 1"),
        (b"\xff", "utf-8"),
    ],
)
def test_config_invalid_content_is_named_in_usage_error(content, expected_message):
    write_file("imgquant.toml", content + "\n" if isinstance(content, str) else content)
    line = run_cli_error("compress", "a.png", expected_status=2)
    assert line.startswith("imgquant: imgquant.toml: ")
    assert expected_message in line
    assert sorted(os.listdir()) == ["a.png", "imgquant.toml"]


def test_config_conflict_for_one_file_fails_before_writing():
    write_file("b.png", SMALL_PHOTO_PATH.read_bytes())
    write_file("imgquant.toml", 'keep-color = ["f00", "0f0", "00f"]\n[[rule]]\npaths = "b.png"\ncolors = 2')
    assert "the settings for b.png" in run_cli_error("compress", "a.png", "b.png", expected_status=2)
    assert not os.path.exists("a-k256.png")


@pytest.mark.parametrize("flags", ["--config missing.toml", "--config pyproject.toml", "--config a.toml --no-config"])
def test_config_flag_without_settings_is_usage_error(flags):
    write_file("pyproject.toml", "[project]")
    assert flags.split()[-1] in run_cli_error("compress", "a.png", *flags.split(), expected_status=2)


def test_compress_without_config_imports_no_parser():
    write_file("pyproject.toml", "[not even TOML")
    import_log = run_cli("compress", "a.png", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"numpy" in import_log
    assert b"tomllib" not in import_log
    assert b"pathspec" not in import_log
