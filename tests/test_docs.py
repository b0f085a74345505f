"""Runs the examples in the documentation, and checks the reference against the CLI."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import click
import pytest
import yaml
from animation_builders import decode_animation_with_pillow
from helpers import (
    PROJECT_ROOT,
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    count_colors,
    decode_with_pillow,
    read_png_chunks,
    run_cli,
)
from PIL import Image

from imgquant.cli.main import imgquant as commands

DOC_PATHS = [*sorted(PROJECT_ROOT.glob("*.md")), *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
requires_shell = pytest.mark.skipif(not (shutil.which("sh") and shutil.which("git")), reason="requires sh and git")


def extract_code_blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def collect_examples(language):
    return [
        pytest.param(block, id=page.stem)
        for page in DOC_PATHS
        for block in extract_code_blocks(page.read_text(), language)
    ]


def read_section(page, heading):
    return (PROJECT_ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def run_shell(script, expected_status=0):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    overrides = {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    process = subprocess.run(["sh", "-ec", script], env=os.environ | overrides, capture_output=True)
    assert process.returncode == expected_status, process.stderr.decode()
    return process.stdout


@pytest.fixture
def sample_directory(working_directory):
    shutil.copytree(SAMPLE_DIRECTORY, "sample_images", ignore=shutil.ignore_patterns("*-k*"))


@pytest.fixture
def assets(working_directory):
    Path("assets/my photos").mkdir(parents=True)
    return [Path(shutil.copyfile(SMALL_PHOTO_PATH, name)) for name in ("assets/-a.png", "assets/my photos/é [1].png")]


def is_compressed(data, k=256):
    return len(data) < SMALL_PHOTO_PATH.stat().st_size and count_colors(decode_with_pillow(data)) <= k


@pytest.mark.parametrize("code", collect_examples("python"))
def test_python_example_passes_its_assertions(code, sample_directory):
    assert "assert " in code
    exec(code, {})


@pytest.mark.parametrize("transcript", collect_examples("console"))
def test_console_example_matches_cli_output(transcript, sample_directory):
    command, *expected_lines = transcript.splitlines()
    assert run_cli(*shlex.split(command)[2:]).stdout.decode().splitlines() == expected_lines


@pytest.mark.parametrize("name", commands.list_commands(click.Context(commands)))
def test_command_reference_lists_exactly_the_cli_options(name):
    command = commands.get_command(click.Context(commands), name)
    options = {
        flag
        for option in command.params
        if isinstance(option, click.Option)
        for flag in option.opts + option.secondary_opts
    }
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", read_section("commands.md", name), re.MULTILINE))
    assert set(re.findall(r"`(--?[a-z][a-z-]*)", first_cells)) == options - {"--version"}


@pytest.mark.parametrize("page", DOC_PATHS, ids=lambda page: page.stem)
def test_relative_links_resolve_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@requires_shell
def test_site_build_recipe_run_twice_preserves_sources(assets):
    (script,) = extract_code_blocks(read_section("recipes.md", "A site build"), "sh")
    for _ in range(2):
        run_shell(script)
        assert all(is_compressed(("public" / path).read_bytes()) for path in assets)
    assert all(path.read_bytes() == SMALL_PHOTO_PATH.read_bytes() for path in assets)
    assert Path("image-report.html").exists()


@requires_shell
def test_find_and_xargs_recipes_compress_all_files(assets):
    copy_script, in_place_script = extract_code_blocks(read_section("recipes.md", "find and xargs"), "sh")
    run_shell(copy_script)
    assert all(is_compressed(path.with_stem(f"{path.stem}-k64").read_bytes(), 64) for path in assets)
    run_shell(in_place_script)
    assert all(is_compressed(path.read_bytes()) for path in assets)


@requires_shell
def test_ci_recipe_fails_until_tracked_images_are_compressed(assets):
    (script,) = extract_code_blocks(read_section("recipes.md", "A check in CI"), "sh")
    run_shell("git init -q")
    run_shell(f"{script}rm image-report.html; git add assets")
    shutil.copyfile(SMALL_PHOTO_PATH, "untracked.png")
    assert b"2 of 2 files" in run_shell(script, expected_status=1)
    run_shell("imgquant compress assets --in-place")
    assert b"nothing to compress" in run_shell(script)


@requires_shell
def test_pull_request_recipe_appends_to_the_job_summary(assets, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    Path("summary.md").write_text("earlier step\n")
    run_shell(*extract_code_blocks(read_section("recipes.md", "A summary for a pull request"), "sh"))
    summary = Path("summary.md").read_text()
    assert summary.startswith("earlier step\n###")
    assert all(f"{path}` | " in summary and is_compressed(path.read_bytes()) for path in assets)


@requires_shell
def test_e_paper_recipe_outputs_have_the_listed_palette_and_bit_depth(assets):
    run_shell(*extract_code_blocks(read_section("recipes.md", "An e-paper display"), "sh"))
    outputs = [read_png_chunks(Path(name, "-a.png").read_bytes()) for name in ("mono", "gray", "red")]
    assert [(chunks[b"IHDR"][8], chunks[b"PLTE"].hex(",", 3)) for chunks in outputs] == [
        (1, "000000,ffffff"),
        (2, "000000,555555,aaaaaa,ffffff"),
        (2, "000000,ffffff,ff0000"),
    ]


@requires_shell
def test_notebook_hook_compresses_only_notebooks(assets):
    hooks = yaml.safe_load((PROJECT_ROOT / ".pre-commit-hooks.yaml").read_text())
    hook = next(hook for hook in hooks if hook["id"] == "imgquant-notebooks") | {"language": "unsupported"}
    Path(".pre-commit-config.yaml").write_text(json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]}))
    bundle = {"image/png": base64.b64encode(SMALL_PHOTO_PATH.read_bytes()).decode()}
    Path("-a.ipynb").write_text(json.dumps({"cells": [{"outputs": [{"data": bundle}]}]}))
    run_shell("git init -q; git add .; PRE_COMMIT_HOME=cache pre-commit run", expected_status=1)
    bundle = json.loads(Path("-a.ipynb").read_text())["cells"][0]["outputs"][0]["data"]
    assert is_compressed(base64.b64decode(bundle["image/png"]))
    assert not any(is_compressed(path.read_bytes()) for path in assets)


@requires_shell
def test_byte_budget_recipe_outputs_fit_max_size(assets):
    shutil.copyfile(SAMPLE_DIRECTORY / "coffee.png", "assets/large.png")
    run_shell(*extract_code_blocks(read_section("recipes.md", "A byte budget for each image"), "sh"))
    assert [path.stat().st_size <= 8000 for path in Path("previews").rglob("*.png")] == [True] * 3


@requires_shell
def test_sprite_recipe_applies_exported_palette(assets):
    run_shell(*extract_code_blocks(read_section("recipes.md", "One palette for a set of sprites"), "sh"))
    assert "255   0 255" in Path("game.gpl").read_text()
    assert is_compressed(Path("sprites/-a.png").read_bytes(), 32)


@requires_shell
@pytest.mark.parametrize("build_hook", [False, pytest.param(True, marks=pytest.mark.build)])
def test_pre_commit_hooks_block_commit_until_images_are_compressed(build_hook, working_directory, monkeypatch):
    """With `build_hook=False`, pre-commit runs the installed imgquant instead of building one."""
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -q -m images"
    monkeypatch.setenv("PRE_COMMIT_HOME", str(working_directory / "cache"))
    source = ["imgquant", "pyproject.toml", "setup.py", "README.md", "LICENSE"] if build_hook else []
    os.mkdir("tool")
    for name in (".pre-commit-hooks.yaml", ".gitignore", *source):
        (PROJECT_ROOT / name).copy_into("tool")
    revision = run_shell(f"cd tool; git init -q; git add .; {commit}; git rev-parse HEAD").decode().strip()
    (config,) = extract_code_blocks(read_section("recipes.md", "Pre-commit hooks"), "yaml")
    config = config.replace("REPOSITORY", str(working_directory / "tool")).replace("REVISION", revision)
    language = "" if build_hook else "        language: unsupported\n"

    Path("site/raw").mkdir(parents=True)
    monkeypatch.chdir("site")
    check_config = f"{config.split('      - id')[0]}      - id: imgquant-check\n{language}"
    Path(".pre-commit-config.yaml").write_text(config + language)
    Path("check.yaml").write_text(check_config)
    Path("imgquant.toml").write_text('colors = 16\nexclude = ["keep.png"]')
    images = [
        Path(shutil.copyfile(SMALL_PHOTO_PATH, name)) for name in ("-a.png", "é [1].PNG", "keep.png", "raw/b.png")
    ]
    run_shell("git init -q; git add .; pre-commit install")

    assert b"3 of 4 files" in run_shell("pre-commit run -c check.yaml", expected_status=1)
    assert all(path.read_bytes() == SMALL_PHOTO_PATH.read_bytes() for path in images)
    run_shell(commit, expected_status=1)
    assert [is_compressed(path.read_bytes(), 16) for path in images] == [True, True, False, False]
    run_shell(f"git add .; {commit}")
    assert b"Passed" in run_shell("git rm -qr raw; pre-commit run -c check.yaml --all-files")


def test_settings_reference_lists_exactly_the_compress_flags():
    command = commands.get_command(click.Context(commands), "compress")
    flags = {flag[2:] for option in command.params for flag in option.opts if flag.startswith("--")}
    tables = read_section("settings.md", "Keys") + read_section("settings.md", "What a settings file cannot do")
    assert set(re.findall(r"`([a-z][a-z-]*)`", tables)) - {"paths", "false"} == flags - {"version"}


@requires_shell
def test_animation_recipes_give_the_documented_size_and_duration(working_directory):
    frames = [Image.new("RGB", (64, 48), (60 * index, 0, 0)) for index in range(4)]
    frames[0].save("clip.gif", save_all=True, append_images=frames[1:], duration=1000)
    os.mkdir("frames")
    for index, frame in enumerate(frames):
        frame.save(f"frames/step{index}.png")
    with av.open("demo.mp4", "w") as container:
        stream = container.add_stream("mpeg4", Fraction(1, 5), width=1600, height=900)
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            container.mux(stream.encode(frame))
    run_shell("".join(extract_code_blocks(read_section("animation.md", "Recipes"), "sh")))
    expected = {"demo.gif": ((450, 800), 10_000), "plot.gif": ((48, 64), 1200), "sticker.png": ((320, 320), 3000)}
    for name, (shape, milliseconds) in expected.items():
        canvases, durations, _ = decode_animation_with_pillow(Path(name).read_bytes())
        assert (canvases[0].shape[:2], sum(durations)) == (shape, milliseconds)
