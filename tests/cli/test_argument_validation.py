"""Validation of output file extensions and palette files."""

import mimetypes
import os
from pathlib import Path

import pytest
from cli_runner import run_cli_error
from helpers import SMALL_PHOTO_PATH, encode_with_pillow, load_sample, make_noise

import imgquant
from imgquant.errors import ImgquantError
from imgquant.formats.palette_files import parse_palette_file
from imgquant.formats.registry import get_format_from_suffix

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture(scope="module")
def results():
    return imgquant.compress(SMALL_PHOTO_PATH, 4), imgquant.quantize(make_noise(8, 8), 4)


@pytest.mark.parametrize("suffix", ["mp4", "WEBM", "svg", "svgz", "ico", "pdf", "jpg", "tif", "heic", "psd", "png.gz"])
def test_save_unsupported_extension_is_rejected(results, suffix):
    for result in results:
        with pytest.raises(ImgquantError, match="cannot"):
            result.save(f"a.{suffix}")
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["a.tmp", "a", "a.bin", "a.png.1", "a.apng"])
def test_save_non_image_extension_writes_png(results, name):
    for result in results:
        result.save(name)
        assert Path(name).read_bytes().startswith(b"\x89PNG")


def test_save_skipped_input_requires_input_suffix():
    jpeg = encode_with_pillow(load_sample(), "JPEG", quality=5)
    result = imgquant.compress(jpeg)
    assert result.report.status == "skipped"
    with pytest.raises(ImgquantError, match="still JPEG"):
        result.save("a.svg")
    result.save("a.jpg")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"a.jpg": jpeg}


def test_get_format_from_suffix_ignores_system_media_types(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".tmp", "image/x-local")
    assert mimetypes.guess_file_type("a.tmp")[0] == "image/x-local"
    assert get_format_from_suffix("a.tmp") is None


def test_output_video_extension_is_usage_error():
    assert "cannot write .mp4" in run_cli_error("compress", SMALL_PHOTO_PATH, "-o", "a.mp4", expected_status=2)
    assert os.listdir() == []


_INVALID_PALETTES = {
    "overlong integer": f"[[1, 2, {'9' * 5000}]]",
    "large integer": f"[[1, 2, {'9' * 4000}]]",
    "deep arrays": "[" * 200_000 + "]" * 200_000,
    "deep objects": '{"colors":' * 100_000,
    "nested entry": "[" * 900 + "]" * 900,
    "nan": "[[NaN, 0, 0]]",
    "infinity": "[[1e999, 0, 0]]",
    "booleans": "[[true, false, true]]",
    "null": '{"colors": null}',
    "long string": f'["{"x" * 5000}"]',
    "long entry": str([[0] * 5000]),
    "overlong decimal": f"1 2 3\n1 2 {'9' * 5000}",
    "overlong gimp": f"GIMP Palette\n1 2 {'9' * 5000}",
}


@pytest.mark.parametrize("text", _INVALID_PALETTES.values(), ids=_INVALID_PALETTES)
def test_parse_palette_file_invalid_file_raises_one_short_line(text):
    with pytest.raises(ImgquantError, match=r"\A.{1,300}\Z"):
        parse_palette_file(text.encode())
