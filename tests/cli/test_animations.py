import base64
import contextlib
import json
import os
import pty
import re
import subprocess
import termios

import av
import numpy as np
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import CLI_COMMAND, SAMPLE_DIRECTORY, encode_with_pillow, load_sample, make_noise, open_image
from PIL import Image

ANIMATION_PATH = SAMPLE_DIRECTORY / "clusters.gif"


def write_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24") for rgb in frames), None]:
            container.mux(stream.encode(frame))


def test_out_dir_animations_keep_format_suffix(working_directory):
    first, second = (Image.fromarray(make_noise(16, 16, seed=seed)) for seed in range(2))
    (working_directory / "in").mkdir()
    for name, format in (("a.gif", "GIF"), ("b.png", "PNG"), ("c.webp", "WEBP")):
        (working_directory / "in" / name).write_bytes(
            encode_with_pillow(first, format, save_all=True, append_images=[second], duration=50)
        )
    (working_directory / "in/still.gif").write_bytes(encode_with_pillow(first, "GIF"))
    write_video("in/video.mp4", [load_sample()] * 2)

    reports = run_cli_json("compress", "in", "--out-dir", "out", "-k", 4)
    assert [(os.path.basename(report["output"]), report["frames"], report["duration"]) for report in reports] == [
        ("a.gif", 2, 0.1), ("b.png", 2, 0.1), ("c.webp", 2, 0.1), ("still.png", 1, None),
    ]  # fmt: skip
    run_cli("compress", "in/a.gif", "in/video.mp4")
    assert open_image((working_directory / "in/a-k256.gif").read_bytes()).n_frames == 2
    assert open_image((working_directory / "in/video-k256.gif").read_bytes()).format == "GIF"


def test_stdin_animation_keeps_format():
    result = run_cli("compress", "-", stdin=ANIMATION_PATH.read_bytes())
    assert open_image(result.stdout).format == "GIF"
    assert len(result.stdout) < ANIMATION_PATH.stat().st_size
    assert f"frames   {open_image(result.stdout).n_frames} in" in result.stderr.decode()


def test_compress_video_with_max_size_fits_gif(working_directory):
    write_video("demo.mp4", [np.roll(load_sample(), step, axis=1) for step in range(25)])
    (report,) = run_cli_json(
        "compress", "demo.mp4", "-o", "demo.gif", "--resize", 64, "--fps", 10, "--max-size", "12kB"
    )
    assert 10_000 < (working_directory / "demo.gif").stat().st_size <= 12_000
    assert (report["width"], report["frames"], report["duration"]) == (64, 10, 1)
    assert run_cli_json("compress", "demo.mp4", "--in-place")[0]["status"] == "skipped"


def test_compare_animation_matches_report(working_directory):
    (report,) = run_cli_json("compress", ANIMATION_PATH, "-o", "small.webp", "--score")
    (comparison,) = run_cli_json("compare", ANIMATION_PATH, "small.webp")
    assert np.allclose([comparison["score"], comparison["mse"]], [report["score"], report["mse"]])
    assert "animated" in run_cli_error("elbow", ANIMATION_PATH)


def test_html_animation_previews_have_equal_frame_counts(working_directory):
    (report,) = run_cli_json("compress", ANIMATION_PATH, "-o", "small.gif", "--resize", 100, "--html", "page.html")
    html = (working_directory / "page.html").read_text()
    urls = dict(re.findall(r'"(before|after)": ?"data:image/webp;base64,([^"]+)"', html))
    previews = [open_image(base64.b64decode(json.loads(f'"{url}"'))) for url in urls.values()]
    assert [(preview.width, preview.n_frames) for preview in previews] == [(100, report["frames"])] * 2


def test_palette_animation_includes_all_frames(working_directory):
    first, second = (Image.new("RGB", (16, 16), color) for color in ("red", "blue"))
    (working_directory / "a.gif").write_bytes(encode_with_pillow(first, "GIF", save_all=True, append_images=[second]))
    assert sorted(re.findall("[0-9a-f]{6}", run_cli("palette", "a.gif").stdout.decode())) == ["0000ff", "ff0000"]


def test_progress_bar_on_terminal_counts_frames(working_directory):
    master_fd, slave_fd = pty.openpty()
    termios.tcsetwinsize(slave_fd, (24, 100))
    script = "import imgquant.cli.reporter as reporter; reporter._PROGRESS_DELAY_SECONDS = 0; import imgquant.__main__"
    command = [CLI_COMMAND[0], "-c", script, "compress", ANIMATION_PATH, "-o", "small.gif"]
    terminal_output = b""
    with subprocess.Popen(command, stderr=slave_fd, stdout=subprocess.DEVNULL) as process:
        os.close(slave_fd)
        with contextlib.suppress(OSError):
            while chunk := os.read(master_fd, 4096):
                terminal_output += chunk
    os.close(master_fd)
    assert process.returncode == 0
    assert b"frame/s" in terminal_output
