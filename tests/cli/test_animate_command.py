import os
from pathlib import Path

import numpy as np
import pytest
from animation_builders import decode_animation_with_pillow
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import decode_with_pillow, encode_with_pillow, load_sample
from PIL import Image

import imgquant

pytestmark = pytest.mark.usefixtures("frame_directory")


@pytest.fixture
def frame_directory(working_directory):
    os.mkdir("frames")
    for number in (1, 2, 10):
        Image.new("RGB", (16, 12), (number,) * 3).save(f"frames/f{number}.png")
    Path("frames/notes.txt").write_text("not a frame")


def read_levels(data):
    return [canvas[0, 0, 0] for canvas in decode_animation_with_pillow(data)[0]]


def test_animate_directory_uses_natural_order_and_reports_no_growth():
    text = run_cli("animate", "frames", "-o", "frames/out.gif", "--html", "page.html").stdout.decode()
    data = Path("frames/out.gif").read_bytes()
    assert read_levels(data) == [1, 2, 10]
    assert all(part in text for part in ("3 in 0.30 s", "16 x 12", f"bytes    {len(data)}\n"))
    assert "data:image/webp" in Path("page.html").read_text()
    (report,) = run_cli_json("animate", "frames", "-o", "frames/out.gif", "--fps", 4, "--force")
    assert (report["frames"], report["duration"], report["message"]) == (3, 0.75, None)


def test_animate_named_frames_keep_their_order():
    process = run_cli("animate", "frames/f1.png", "frames/f10.png", "frames/f2.png", "-o", "-")
    assert read_levels(process.stdout) == [1, 10, 2]
    assert b"not numerical" in process.stderr


@pytest.mark.parametrize(
    "content",
    [b"text", *(encode_with_pillow(Image.new("L", size)) for size in ((12, 16), (8, 8))),
     encode_with_pillow(load_sample()[:12, :16])[:-40]],
    ids=["not an image", "transposed", "smaller", "truncated"],
)  # fmt: skip
def test_animate_invalid_frame_is_named_and_nothing_is_written(content):
    Path("frames/f5.png").write_bytes(content)
    assert "f5.png: " in run_cli_error("animate", "frames", "-o", "out.gif")
    assert os.listdir() == ["frames"]


def test_animate_output_that_is_a_frame_is_refused():
    assert "also a frame" in run_cli_error("animate", "frames", "-o", "frames/f2.png", "--force", expected_status=2)


@pytest.mark.parametrize(
    ("name", "value"), [("start", "1"), ("end", "1"), ("crop", "2x2+0+0"), ("speed", "2"), ("hold", "1")]
)
def test_non_idempotent_edit_is_refused_in_place_and_in_settings(name, value):
    for flag in ("--in-place", "--check"):
        assert f"--{name}" in run_cli_error("compress", "frames", flag, f"--{name}", value, expected_status=2)
    Path("imgquant.toml").write_text(f'{name} = "{value}"')
    assert f"{name} cannot be set" in run_cli_error("compress", "frames/f1.png", expected_status=2)


def test_pad_with_resize_is_refused_in_place():
    assert "again" in run_cli_error(
        "compress", "frames", "--in-place", "--pad", "9x9", "--resize", 4, expected_status=2
    )


def test_in_place_edits_second_run_changes_nothing():
    photo = load_sample()[:64, :64]
    Path("still.png").write_bytes(encode_with_pillow(photo))
    Path("moving.png").write_bytes(imgquant.animate([photo, photo[::-1]], format="png", lossless=True).data)
    Path("imgquant.toml").write_text('pad = "60x40"\nbackground = "fff"\nloop = 2')
    command = "compress", "still.png", "moving.png", "--in-place"
    assert [(report["status"], report["width"]) for report in run_cli_json(*command)] == [("compressed", 60)] * 2
    contents = [Path(name).read_bytes() for name in command[1:3]]
    assert [report["status"] for report in run_cli_json(*command)] == ["kept"] * 2
    assert [Path(name).read_bytes() for name in command[1:3]] == contents


def test_overwrite_exact_png_is_cropped_once():
    pixels = load_sample()[:12, :12]
    Path("a.png").write_bytes(encode_with_pillow(pixels))
    run_cli("compress", "a.png", "-o", "a.png", "--force", "--crop", "4x4+1+1")
    assert np.array_equal(decode_with_pillow(Path("a.png").read_bytes())[..., :3], pixels[1:5, 1:5])


def test_in_place_edit_leaves_16_bit_input_unchanged():
    data = encode_with_pillow(Image.fromarray(np.random.default_rng(0).integers(0, 65536, (20, 20), np.uint16)))
    Path("deep.png").write_bytes(data)
    (report,) = run_cli_json("compress", "deep.png", "--in-place", "--pad", "10x10")
    assert "more than 8 bits" in report["message"]
    assert Path("deep.png").read_bytes() == data


def test_nine_patch_edit_fails():
    os.rename("frames/f1.png", "a.9.png")
    assert "nine-patch" in run_cli("compress", "a.9.png", "--pad", "20x20", expected_status=1).stderr.decode()


def test_shared_palette_uses_cropped_pixels():
    pixels = load_sample().copy()
    pixels[:8, :4], pixels[:8, 4:8] = (0, 255, 0), (0, 0, 255)
    Path("a.png").write_bytes(encode_with_pillow(pixels))
    (report,) = run_cli_json("compress", "a.png", "--shared-palette", "-k", 2, "--crop", "8x8+0+0")
    assert report["mse"] == 0


def test_resize_with_auto_is_accepted_as_flags_and_in_settings():
    command = "compress", "frames/f1.png", "--max-size", "1MB", "--dry-run"
    assert run_cli_json(*command, "--resize", 2, "--resize", 8, "--resize", "auto")[0]["width"] == 8
    Path("imgquant.toml").write_text('resize = [4, "auto"]')
    assert run_cli_json(*command)[0]["width"] == 4
