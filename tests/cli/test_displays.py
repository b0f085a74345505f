"""Inline palettes and `--dither ordered`."""

from pathlib import Path

import pytest
from cli_runner import run_cli, run_cli_error
from helpers import SMALL_PHOTO_PATH, read_png_chunks

from imgquant import ImgquantError, Options

pytestmark = pytest.mark.usefixtures("working_directory")


def get_output_palette(*arguments):
    return read_png_chunks(run_cli("compress", SMALL_PHOTO_PATH, "-o", "-", *arguments).stdout)[b"PLTE"].hex(" ", 3)


@pytest.mark.parametrize("value", ["ffffff,000000,ff0000", "#FFF, #000, #F00", "fff,000,f00,"])
def test_inline_palette_any_spelling_keeps_its_order(value):
    assert get_output_palette("--palette", value) == "ffffff 000000 ff0000"


@pytest.mark.parametrize("value", ['"ffffff,000000"', '["#ffffff", "#000000"]'])
def test_inline_palette_in_settings_applies(value):
    Path("imgquant.toml").write_text(f'palette = {value}\ndither = "ordered"')
    assert get_output_palette() == "ffffff 000000"


def test_inline_palette_naming_an_existing_file_reads_the_file():
    Path("000,fff").write_text("ff0000\n0000ff\n")
    assert get_output_palette("--palette", "000,fff") == "ff0000 0000ff"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("000000,white", "'white' is not a color"),
        ("255,128,100", "decimal or short hex"),
        ("c64", "no such file"),
        ("black,white.gpl", "no such file"),
        (",", "from 1 to 256"),
    ],
)
def test_inline_palette_invalid_value_exits_2(value, message):
    assert message in run_cli_error("compress", SMALL_PHOTO_PATH, "-o", "-", "--palette", value, expected_status=2)


@pytest.mark.parametrize("value", ["bayer", "1.5", "nan"])
def test_dither_invalid_value_names_ordered(value):
    assert "ordered" in run_cli_error("compress", SMALL_PHOTO_PATH, "-o", "-", "--dither", value, expected_status=2)
    with pytest.raises(ImgquantError, match="ordered"):
        Options(dither=value)
