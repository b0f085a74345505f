"""`imgquant compress` on one file."""

import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import (
    CLI_COMMAND,
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    build_png_chunk,
    decode_with_pillow,
    encode_with_pillow,
    load_sample,
    open_image,
    restore_sigint,
)
from PIL import Image

import imgquant

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def photo(working_directory):
    return shutil.copy(SMALL_PHOTO_PATH, working_directory / "photo.png")


def test_report_single_file_shows_bit_counts(photo):
    stdout = run_cli("compress", "photo.png", "-k", 16).stdout.decode()
    size = os.path.getsize("photo-k16.png")
    for expected in ("393,216 -> 65,920", "5.97x", "65,536 + 384", f"{os.path.getsize(photo):,} -> {size:,}", "PSNR"):
        assert expected in stdout


def test_json_report_has_all_fields_and_output_matches_api(photo, working_directory):
    (report,) = run_cli_json("compress", "photo.png", "-k", 16, "--seed", 5)
    assert " ".join(report) == (
        "input output status width height colors original_bits compressed_bits bit_ratio "
        "input_bytes output_bytes file_ratio mse psnr score seconds message frames duration"
    )
    assert (report["output"], report["status"], report["score"]) == ("photo-k16.png", "compressed", None)
    expected = imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), 16, seed=5).data
    assert (working_directory / "photo-k16.png").read_bytes() == expected


def test_output_existing_different_file_requires_force(photo, working_directory):
    for _ in range(2):
        assert run_cli("compress", photo, "-o", "out.png", "--quiet").stdout == b""
    first = (working_directory / "out.png").read_bytes()
    assert "--force" in run_cli_error("compress", photo, "-o", "out.png", "-k", 4)
    assert "--force" in run_cli_error("compress", photo, "-o", "out.png", "-k", 4, "--dry-run")
    assert (working_directory / "out.png").read_bytes() == first
    run_cli("compress", photo, "-o", "out.png", "-k", 4, "-f")
    assert (working_directory / "out.png").read_bytes() != first


@pytest.mark.parametrize(
    "arguments",
    ["-k 0", "-k 257", "-k many", "--dither 2", "--loss nan", "--effort x", "--max-size big", "--keep-color red",
     "-o a.jpg", "-o a.png --format gif", "-o a.png --in-place", "-o a.png photo.png", ".", "--json --csv", "--nope",
     "--palette missing.gpl", "--html photo.png -f", "-"],
)  # fmt: skip
def test_compress_invalid_usage_prints_one_line_and_writes_nothing(photo, arguments):
    assert run_cli_error("compress", "photo.png", *arguments.split(), expected_status=2).startswith("imgquant: ")
    assert os.listdir() == ["photo.png"]


@pytest.mark.parametrize("content", [b"", b"words", SMALL_PHOTO_PATH.read_bytes()[:5000], None])
def test_compress_invalid_input_error_names_file(content, working_directory):
    if content is not None:
        (working_directory / "bad.png").write_bytes(content)
    assert "bad.png: " in run_cli_error("compress", "bad.png")
    assert set(os.listdir()) <= {"bad.png"}


@pytest.mark.parametrize("name", ["A.PNG", "really-png.jpg", "two words.png", "café 写真.png", "-dash.png", "bare"])
def test_compress_unusual_file_name_succeeds(name, working_directory):
    shutil.copy(SMALL_PHOTO_PATH, working_directory / name)
    run_cli("compress", "-k", 4, "--", name)
    assert open_image((working_directory / f"{os.path.splitext(name)[0]}-k4.png").read_bytes()).mode == "P"


def test_compress_jpeg_with_larger_output_is_skipped_by_default(working_directory):
    (working_directory / "a.jpg").write_bytes(encode_with_pillow(load_sample(), "JPEG", quality=30))
    assert run_cli_json("compress", "a.jpg")[0]["status"] == "skipped"
    assert run_cli_json("compress", "a.jpg", "--in-place", "-k", 2)[0]["status"] == "skipped"
    assert os.listdir() == ["a.jpg"]
    for flags in (["-k", 256], ["-o", "b.png"], ["--format", "gif"]):
        (report,) = run_cli_json("compress", "a.jpg", *flags)
        assert (report["status"], os.path.exists(report["output"])) == ("compressed", True)
        assert "grew" in report["message"]


def test_compress_png_with_larger_output_is_kept_by_default(working_directory):
    y, x = np.mgrid[:64, :64]
    original = encode_with_pillow(np.dstack([4 * x, 4 * y, x + y]).astype(np.uint8))
    (working_directory / "a.png").write_bytes(original)
    assert run_cli_json("compress", "a.png", "-o", "kept.png")[0]["status"] == "kept"
    assert run_cli_json("compress", "a.png", "--in-place", "-k", 200)[0]["status"] == "kept"
    assert (working_directory / "kept.png").read_bytes() == (working_directory / "a.png").read_bytes() == original
    assert run_cli_json("compress", "a.png", "-k", 200)[0]["colors"] <= 200


@requires_posix
def test_in_place_symlink_preserves_mode_exif_and_mtime(working_directory):
    exif = Image.Exif()
    exif[0x010F] = "camera"
    target_path = working_directory / "real.png"
    target_path.write_bytes(encode_with_pillow(load_sample(), exif=exif))
    target_path.chmod(0o640)
    os.utime(target_path, (1e9, 1e9))
    (working_directory / "link.png").symlink_to("real.png")
    run_cli("compress", "link.png", "--in-place", "--preserve")
    assert (working_directory / "link.png").is_symlink()
    assert (target_path.stat().st_mode & 0o777, target_path.stat().st_mtime) == (0o640, 1e9)
    result = open_image(target_path.read_bytes())
    assert (result.mode, result.getexif()[0x010F]) == ("P", "camera")
    run_cli("compress", "link.png", "--in-place", "--metadata", "none")
    assert b"camera" not in target_path.read_bytes()
    assert sorted(os.listdir()) == ["link.png", "real.png"]


@pytest.mark.parametrize("format", ["GIF", "WEBP"])
def test_in_place_gif_or_webp_preserves_format(format, working_directory):
    (working_directory / "a.png").write_bytes(encode_with_pillow(load_sample(), format, lossless=True))
    assert run_cli_json("compress", "a.png", "--in-place", "-k", 8)[0]["status"] == "compressed"
    assert open_image((working_directory / "a.png").read_bytes()).format == format


def test_dry_run_with_out_dir_writes_nothing(photo):
    assert run_cli_json("compress", photo, "--dry-run", "--out-dir", "out")[0]["output_bytes"] > 0
    assert os.listdir() == ["photo.png"]


def make_resource_limiter(name, value):
    import resource

    return lambda: resource.setrlimit(getattr(resource, name), (value, value))


@requires_posix
def test_disk_full_during_write_preserves_original(photo):
    assert "cannot write" in run_cli_error(
        "compress", photo, "--in-place", preexec_fn=make_resource_limiter("RLIMIT_FSIZE", 1000)
    )
    assert (os.listdir(), photo.read_bytes()) == (["photo.png"], SMALL_PHOTO_PATH.read_bytes())


@requires_linux
def test_output_unwritable_destination_is_reported(photo):
    assert "no space left" in run_cli_error("compress", photo, "-o", "/dev/full")
    assert "cannot write" in run_cli_error("compress", photo, "-o", "/proc/out.png")


@requires_posix
@pytest.mark.parametrize(("signal_name", "expected_status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_signal_during_write_preserves_original(photo, signal_name, expected_status):
    script = (
        f"import os, signal; os.fsync = lambda fd: signal.raise_signal(signal.{signal_name}); import imgquant.__main__"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, "compress", "photo.png", "--in-place"],
        capture_output=True,
        preexec_fn=restore_sigint,
    )
    assert (result.returncode, result.stderr) == (expected_status, b"")
    assert photo.read_bytes() == SMALL_PHOTO_PATH.read_bytes()
    remaining_files = [path for path in os.listdir() if path != "photo.png"]
    assert [path[-4:] for path in remaining_files] == ([".tmp"] if signal_name == "SIGKILL" else [])


@requires_linux
def test_compress_oversized_header_is_rejected_under_memory_limit(working_directory):
    header = build_png_chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    (working_directory / "huge.png").write_bytes(
        SMALL_PHOTO_PATH.read_bytes()[:8] + header + SMALL_PHOTO_PATH.read_bytes()[33:]
    )
    assert "--max-pixels" in run_cli_error(
        "compress", "huge.png", preexec_fn=make_resource_limiter("RLIMIT_AS", 1 << 30)
    )


def test_compress_stdin_and_stdout_match_api(photo):
    expected = imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), 16).data
    piped = run_cli("compress", "-", "-k", 16, stdin=SMALL_PHOTO_PATH.read_bytes())
    assert piped.stdout == run_cli("compress", photo, "-k", 16, "-o", "-").stdout == expected
    assert b"65,920" in piped.stderr


def test_compress_stdin_with_larger_output_still_writes_image():
    jpeg = encode_with_pillow(load_sample(), "JPEG", quality=30)
    assert open_image(run_cli("compress", "-", stdin=jpeg).stdout).format == "PNG"


@requires_posix
@pytest.mark.parametrize("arguments", [["-o", "-"], ["--json"]])
def test_stdout_closed_pipe_exits_silently(photo, arguments):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    result = subprocess.run([*CLI_COMMAND, "compress", photo, *arguments], stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("arguments", ["--help", "--version", "compress --help", "cluster --help"])
def test_help_any_command_imports_neither_numpy_nor_pillow(arguments):
    import_log = run_cli(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"click" in import_log
    assert b"numpy" not in import_log
    assert b"PIL" not in import_log


def test_shell_completion_partial_choice_is_completed():
    completion_variables = {
        "_IMGQUANT_COMPLETE": "bash_complete",
        "COMP_WORDS": "imgquant compress --effort m",
        "COMP_CWORD": "3",
    }
    assert run_cli(env=os.environ | completion_variables).stdout.split() == [b"plain,max"]


def test_k_auto_four_clusters_reports_four(working_directory):
    colors = np.array([[20, 20, 200], [200, 30, 30], [30, 190, 40], [240, 240, 240]], np.uint8)
    Image.fromarray(colors.repeat(20, 0)[None].repeat(80, 0) + load_sample()[:80, :80] // 32).save("a.png")
    (report,) = run_cli_json("compress", "a.png", "-k", "auto")
    assert (report["colors"], report["output"]) == (4, "a-kauto.png")
    assert "k=4" in report["message"]
    assert run_cli_json("elbow", "a.png")[0]["k"] == 4


@requires_linux
@pytest.mark.parametrize("options", ["-k 256", "-k 16", "-k 64 --plain", "--effort fast", "-k 4 --effort max", "-q 70"])
def test_output_any_core_count_or_instruction_set_is_identical(options, working_directory):
    pixels = load_sample("coffee.png", "RGBA")
    pixels[:100, :256] = load_sample("icon.png", "RGBA")[100:200]
    Image.fromarray(pixels).save("alpha.png")

    def compress_to_directory(directory, **run_options):
        inputs = SAMPLE_DIRECTORY / "astronaut.png", "alpha.png"
        run_cli("compress", *inputs, *options.split(), "--out-dir", directory, **run_options)
        return [path.read_bytes() for path in sorted((working_directory / directory).iterdir())]

    expected = compress_to_directory("all-cores")
    assert decode_with_pillow(expected[0]).shape == pixels.shape
    first_core = min(os.sched_getaffinity(0))
    assert compress_to_directory("one-core", preexec_fn=lambda: os.sched_setaffinity(0, [first_core])) == expected
    cpu_features = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    for name, disabled_features in {
        "avx2": [feature for feature in cpu_features if "512" in feature or "V4" in feature],
        "baseline": cpu_features,
    }.items():
        environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(disabled_features)}
        assert compress_to_directory(name, env=environment) == expected


def test_kernels_without_avx2_load_baseline():
    cpu_features = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    script = "from imgquant.mapping import _lz77; print(_lz77.__file__)"
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(cpu_features)}
    assert b"baseline" in subprocess.check_output([sys.executable, "-c", script], env=environment)
