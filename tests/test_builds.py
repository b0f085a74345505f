"""Builds from a clean copy of the source tree: the release wheel, and kernels with bounds checks."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import PROJECT_ROOT, SMALL_PHOTO_PATH

import imgquant

pytestmark = pytest.mark.build

# Glob patterns, relative to tests/, of the tests that exercise the kernels.
KERNEL_TEST_PATTERNS = [
    "clustering",
    "encoder/animation",
    "encoder/still",
    "formats/*deflate*",
    "dither",
    "lzw",
    "mapping",
    "metrics",
    "palette",
]


def run_python(*arguments, **subprocess_options):
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **subprocess_options)
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout


@pytest.fixture
def source_directory(tmp_path):
    artifacts = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "*.pyd", "__pycache__", "built")
    return shutil.copytree(PROJECT_ROOT, tmp_path / "source", ignore=artifacts)


def test_abi3_wheel_built_from_sdist_runs_outside_checkout(source_directory, working_directory):
    run_python("-m", "build", "--no-isolation", "--outdir", working_directory, source_directory)
    (wheel_path,) = working_directory.glob("*-cp315-abi3-*.whl")
    zipfile.ZipFile(wheel_path).extractall("site")
    environment = os.environ | {"PYTHONPATH": str(working_directory / "site")}
    assert str(working_directory) in run_python("-c", "import imgquant; print(imgquant.__file__)", env=environment)
    run_python("-m", "imgquant", "compress", SMALL_PHOTO_PATH, "-o", "a.png", "--html", "a.html", env=environment)
    assert (working_directory / "a.png").read_bytes() == imgquant.compress(SMALL_PHOTO_PATH.read_bytes()).data


@pytest.mark.skipif(sys.platform != "linux", reason="requires GCC's AddressSanitizer")
def test_kernels_with_bounds_checks_pass_their_tests(source_directory):
    """Cython checks the memoryviews; the sanitizers check the pointers and C arrays."""
    libasan_path = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not os.path.isabs(libasan_path):
        pytest.skip("libasan is not installed")
    test_paths = []
    for pattern in KERNEL_TEST_PATTERNS:
        matches = sorted((source_directory / "tests").glob(pattern))
        assert matches, f"tests/{pattern} does not exist; update KERNEL_TEST_PATTERNS"
        test_paths += matches

    run_python("setup.py", "build_ext", "--inplace", cwd=source_directory, env=os.environ | {"IMGQUANT_CHECKED": "1"})
    environment = os.environ | {
        "LD_PRELOAD": libasan_path,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": str(source_directory),
        # Chromium cannot start under AddressSanitizer. Its fixture skips the test when it is not on the PATH.
        "PATH": str(source_directory),
        "IMGQUANT_ANIMATION_SEEDS": "8",
    }
    script = "from imgquant.mapping import _lz77; print(_lz77.__file__)"
    assert str(source_directory) in run_python("-c", script, cwd=source_directory, env=environment)
    # --capture=sys lets a sanitizer's report reach stderr before it aborts the process.
    pytest_arguments = ["-q", "--capture=sys", "--numprocesses=auto", "--dist=worksteal", *test_paths]
    assert " passed" in run_python("-m", "pytest", *pytest_arguments, cwd=source_directory, env=environment)
