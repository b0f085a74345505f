import numpy as np
import pytest
from helpers import (
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    decode_with_pillow,
    encode_with_pillow,
    open_image,
    read_png_chunks,
    run_cli,
    run_cli_error,
    run_cli_json,
)
from PIL import Image

from imgquant import ImgquantError
from imgquant.formats.palette_files import encode_palette_file, parse_palette_file


def read_hex_palette(data):
    image = open_image(data)
    image.apply_transparency()
    return [
        "#" + bytes(entry).hex().removesuffix("ff") for entry in np.reshape(image.getpalette("RGBA"), (-1, 4)).tolist()
    ]


def test_palette_command_two_colors_prints_hex_and_shares(working_directory):
    Image.fromarray(np.array([[[255, 0, 0]] * 3 + [[0, 0, 255]]], np.uint8)).save("a.png")
    assert run_cli("palette", "a.png").stdout.split() == [b"#ff0000", b"75.0%", b"#0000ff", b"25.0%"]


@pytest.mark.parametrize("source", [SMALL_PHOTO_PATH, SAMPLE_DIRECTORY / "icon.png"])
@pytest.mark.parametrize("name", ["p.gpl", "p.hex", "p.json", "p.png"])
def test_compress_exported_palette_preserves_entries_and_order(name, source, working_directory):
    (report,) = run_cli_json("palette", source, "-k", 7, "-o", name)
    assert sum(entry["share"] for entry in report["colors"]) == pytest.approx(1)
    run_cli("compress", source, "--palette", name, "-o", "out.png")
    assert read_hex_palette((working_directory / "out.png").read_bytes()) == [
        entry["hex"] for entry in report["colors"]
    ]


def test_compress_fixed_palette_to_gif_preserves_order(working_directory):
    (working_directory / "p.hex").write_text("ffffff\n00ff00\n000000\nc86432\n")
    run_cli("compress", SMALL_PHOTO_PATH, "--palette", "p.hex", "-o", "out.gif")
    assert read_hex_palette((working_directory / "out.gif").read_bytes()) == [
        "#ffffff",
        "#00ff00",
        "#000000",
        "#c86432",
    ]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf#FF8800\r\n\r\n  #000\r\n",
        b"; a comment\nff8800, 000000",
        b"GIMP Palette\r\nName: two\r\nColumns: 2\r\n# note\r\n255 136   0\tOrange 2\r\n\r\n  0 0 0\r\n",
        b"255 136 0\n0 0 0\n",
        b"255,136,000 orange\nrgb(0, 0, 0)\n",
        b"JASC-PAL\r\n0100\r\n2\r\n255 136 0\r\n0 0 0\r\n",
        b";paint.net Palette File\nFFFF8800\nFF000000\n",
        b"FFFF8800\nFF000000\n",
        b"ff8800ff\n000000ff\n",
        b"\xff\x88".ljust(768, b"\0") + b"\0\2\xff\xff",
        b"#ff8800\n#000000".ljust(768),
        b'["#ff8800", [0, 0, 0]]',
        encode_with_pillow(np.array([[[255, 136, 0], [0, 0, 0], [255, 136, 0]]], np.uint8)),
    ],
)
def test_parse_palette_file_each_format_returns_same_colors(data):
    assert parse_palette_file(data) == ["#ff8800", "#000000"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "has 0"),
        (b"ff8800\nblue", "line 2"),
        (b"GIMP Palette\n1 2 300", "line 2"),
        (b"[1]", "JSON"),
        (b"JASC-PAL\n0100\n3\n1 2 3", "declares '3' colors, but 1 follow"),
        (b"ff0000ff\nff8800ff", "AARRGGBB"),
        (b"1 2 3 4 5 6", "line 1"),
        ("ff8800".encode("utf-16"), "UTF-8"),
        (SMALL_PHOTO_PATH.read_bytes(), "1 to 256"),
    ],
)
def test_parse_palette_file_invalid_input_names_cause(data, message):
    with pytest.raises(ImgquantError, match=message):
        parse_palette_file(data)


def test_parse_palette_file_with_alpha_uses_channel_order_of_format():
    assert parse_palette_file(b"\1\2\3\4\5\6".ljust(768, b"\0") + b"\0\2\0\1") == ["#010203", "#00000000"]
    assert parse_palette_file(b"; AARRGGBB\n80FF0000") == ["#ff000080"]
    assert parse_palette_file(encode_palette_file([0x800000FF], [1], ".hex")) == ["#ff000080"]


def test_compress_shared_palette_writes_same_palette_to_every_output(working_directory):
    sources = [SMALL_PHOTO_PATH, SAMPLE_DIRECTORY / "icon.png", SAMPLE_DIRECTORY / "chart.png"]
    reports = run_cli_json(
        "compress", *sources, "--shared-palette", "-k", 64, "--keep-color", "123456", "--out-dir", "."
    )
    (palette,) = {read_png_chunks((working_directory / source.name).read_bytes())[b"PLTE"] for source in sources}
    assert len(palette) <= 3 * 64
    assert bytes.fromhex("123456") in palette
    assert min(report["psnr"] for report in reports) > 23
    assert (decode_with_pillow((working_directory / "chart.png").read_bytes())[0, 0] == 255).all()


def test_palette_command_output_equal_to_input_is_usage_error(working_directory):
    (working_directory / "a.png").write_bytes(SMALL_PHOTO_PATH.read_bytes())
    assert "input" in run_cli_error("palette", "a.png", "-o", "a.png", "-f", expected_status=2)
