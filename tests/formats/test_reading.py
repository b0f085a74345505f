import io
import struct
import subprocess
from shutil import which

import numpy as np
import png
import pytest
from helpers import (
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    build_png_chunk,
    count_colors,
    decode_with_pillow,
    decode_with_pypng,
    encode_with_pillow,
    insert_chunks_after_ihdr,
    load_sample,
    open_image,
    read_png_chunks,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import imgquant
from imgquant.formats.reading import read_image


def compress_to_bytes(data, **options):
    return imgquant.compress(data, **{"k": 256, "format": "png", **options}).data


def encode_rows_with_pypng(rows, width, **options):
    buffer = io.BytesIO()
    png.Writer(width, len(rows), **options).write(buffer, rows)
    return buffer.getvalue()


def decode_via_webp(data):
    """Return RGBA pixels as imgquant decodes `data`. Converting to WebP prevents the input from being kept."""
    return decode_with_pillow(compress_to_bytes(data, format="webp"))


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, mode) for format, modes in {
        "PNG": "1 L LA P RGB RGBA", "JPEG": "L RGB CMYK", "WEBP": "RGB RGBA", "AVIF": "RGB RGBA", "GIF": "L P",
        "TIFF": "1 L LA P RGB RGBA CMYK YCbCr", "BMP": "1 L P RGB",
    }.items() for mode in modes.split()],
)  # fmt: skip
def test_read_common_format_and_mode_matches_pillow(format, mode):
    image = Image.fromarray(load_sample("icon.png", "RGBA") if "A" in mode else load_sample()).convert(mode)
    data = encode_with_pillow(image, format, **({"compression": "tiff_lzw"} if format == "TIFF" else {}))
    expected, result = decode_with_pillow(data).astype(float), decode_with_pillow(compress_to_bytes(data))
    assert np.abs((result - expected) * expected[..., 3:] / 255).mean() < 4


def test_read_heic_matches_source():
    buffer = io.BytesIO()
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(load_sample())).save(buffer, quality=95)
    result = decode_with_pillow(compress_to_bytes(buffer.getvalue()))
    assert np.abs(result[..., :3] - load_sample().astype(float)).mean() < 6


def test_read_pngsuite_matches_pypng(corpus):
    files = sorted((corpus / "pngsuite").glob("[!x]*.png"))
    assert len(files) == 162
    for path in files:
        expected, result = decode_with_pypng(path.read_bytes()), imgquant.compress(path.read_bytes(), 256).data
        decoded = read_image(path.read_bytes(), 10**6).image.pixels
        assert np.array_equal(decoded[..., None].view(np.uint8), expected), path.name
        if count_colors(expected) <= 256:
            assert np.array_equal(decode_with_pypng(result), expected), path.name
        else:
            errors = (decode_with_pypng(result) - expected.astype(float)) * expected[..., 3:] / 255
            assert np.abs(errors).mean() < 7, path.name


def test_read_corrupt_pngsuite_file_raises(corpus):
    files = sorted((corpus / "pngsuite").glob("x*.png"))
    assert len(files) == 14
    for path in files:
        with pytest.raises(imgquant.ImgquantError, match=r"not a PNG|PNG is (damaged|truncated)"):
            compress_to_bytes(path.read_bytes())


@pytest.mark.skipif(not which("pngcheck"), reason="needs pngcheck")
@pytest.mark.parametrize("name", ["astronaut-128.png", "icon.png", "chart.png"])
@pytest.mark.parametrize("k", [2, 3, 11, 256])
def test_compress_png_has_minimal_palette_and_passes_pngcheck(name, k, working_directory):
    source = insert_chunks_after_ihdr(
        (SAMPLE_DIRECTORY / name).read_bytes(), (b"gAMA", struct.pack(">I", 45455)), (b"tEXt", b"Title\0x")
    )
    data, report = imgquant.compress(source, k)
    (working_directory / "out.png").write_bytes(data)
    subprocess.run(["pngcheck", "-q", "out.png"], check=True)
    assert len(read_png_chunks(data)[b"PLTE"]) == 3 * report.colors == 3 * count_colors(decode_with_pillow(data))
    assert 255 not in read_png_chunks(data).get(b"tRNS", b"")


@pytest.mark.parametrize(("format", "byte_order"), [("PNG", "<"), ("TIFF", "<"), ("TIFF", ">")])
def test_read_16_bit_gray_is_scaled_to_8_bits(format, byte_order):
    data = encode_with_pillow(np.array([[0, 32896, 65535]], byte_order + "u2"), format)
    assert decode_via_webp(data)[0, :, 0].tolist() == [0, 128, 255]


def test_read_16_bit_white_is_zero_tiff_is_inverted():
    data = encode_with_pillow(np.array([[0, 65535]], "<u2"), "TIFF")
    data = data.replace(struct.pack("<HHIH", 262, 3, 1, 1), struct.pack("<HHIH", 262, 3, 1, 0))
    assert decode_via_webp(data)[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(("depth", "channel_count"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_read_color_key_makes_only_matching_pixels_transparent(depth, channel_count, interlace):
    key = min(2**depth - 1, 0x1202) if depth != 2 else 2
    row = [value for value in (key, key - 1, key, 0) for _ in range(channel_count)]
    options = {
        "greyscale": channel_count == 1,
        "bitdepth": depth,
        "transparent": (key,) * channel_count,
        "interlace": interlace,
    }
    assert decode_via_webp(encode_rows_with_pypng([row], 4, **options))[0, :, 3].tolist() == [0, 255, 0, 255]


@pytest.mark.parametrize("channel_count", [2, 3, 4])
def test_read_16_bit_color_is_rounded(channel_count):
    rows = np.random.default_rng(0).integers(0, 65536, (5, 7 * channel_count)).tolist()
    data = encode_rows_with_pypng(rows, 7, greyscale=channel_count == 2, alpha=channel_count != 3, bitdepth=16)
    assert np.array_equal(decode_via_webp(data), decode_with_pypng(data))


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_read_zero_cmyk_is_white(format):
    assert (decode_with_pillow(compress_to_bytes(encode_with_pillow(Image.new("CMYK", (9, 9)), format))) == 255).all()


def test_read_mpo_returns_first_image():
    data = encode_with_pillow(
        Image.new("RGB", (32, 16), "white"), "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]
    )
    assert open_image(data).is_animated
    assert decode_with_pillow(compress_to_bytes(data)).tolist() == np.full((16, 32, 4), 255).tolist()


@pytest.mark.parametrize("format", ["AVIF", "TIFF"])
def test_read_unsupported_sequence_raises(format):
    first, second = (Image.new("RGB", (16, 16), color) for color in ("red", "blue"))
    with pytest.raises(imgquant.ImgquantError, match="multi-page TIFF" if format == "TIFF" else "animated"):
        compress_to_bytes(encode_with_pillow(first, format, save_all=True, append_images=[second]))


@pytest.mark.parametrize(("transfer_function", "name"), [(16, "PQ"), (18, "HLG")])
def test_read_hdr_raises_with_transfer_function(transfer_function, name):
    avif = encode_with_pillow(load_sample(), "AVIF")
    offset = avif.index(b"nclx") + 7
    for data in (
        insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), (b"cICP", bytes([9, transfer_function, 0, 1]))),
        avif[:offset] + bytes([transfer_function]) + avif[offset + 1 :],
    ):
        with pytest.raises(imgquant.ImgquantError, match=rf"HDR \({name}\)"):
            compress_to_bytes(data)


def test_read_float_tiff_raises():
    with pytest.raises(imgquant.ImgquantError, match="float"):
        compress_to_bytes(encode_with_pillow(np.ones((4, 4), np.float32), "TIFF"))


@pytest.mark.parametrize("format", ["EPS", "PPM", "ICO", "PDF"])
def test_read_unsupported_format_raises(format):
    expected_message = "compressing ICO needs another tool" if format == "ICO" else "not a PNG, JPEG"
    with pytest.raises(imgquant.ImgquantError, match=expected_message):
        compress_to_bytes(encode_with_pillow(load_sample(), format))


def test_read_png_with_missing_rows_raises():
    data = encode_with_pillow(load_sample())
    with pytest.raises(imgquant.ImgquantError, match="rows are missing"):
        compress_to_bytes(data[:8] + build_png_chunk(b"IHDR", struct.pack(">II", 128, 200) + data[24:29]) + data[33:])


@pytest.mark.parametrize(("alphas", "expected"), [(b"", [255, 255]), (b"\7", [7, 255]), (bytes([9]) * 300, [9, 9])])
def test_read_trns_of_wrong_length_is_accepted(alphas, expected):
    data = encode_rows_with_pypng([[0, 1]], 2, palette=[(1, 2, 3), (4, 5, 6)])
    offset = data.index(b"IDAT") - 4
    pixels = decode_via_webp(data[:offset] + build_png_chunk(b"tRNS", alphas) + data[offset:])
    assert pixels[0, :, 3].tolist() == expected


def test_read_png_with_excess_rows_is_accepted():
    data = encode_with_pillow(load_sample())
    shortened = data[:8] + build_png_chunk(b"IHDR", struct.pack(">II", 128, 2) + data[24:29]) + data[33:]
    assert np.array_equal(decode_via_webp(shortened)[..., :3], load_sample()[:2])


FILES = {
    format: encode_with_pillow(load_sample()[:40, :40], format)
    for format in ["PNG", "JPEG", "WEBP", "AVIF", "GIF", "TIFF", "BMP"]
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.9])
def test_read_truncated_file_raises(format, fraction):
    with pytest.raises(imgquant.ImgquantError, match=r"is empty|not a PNG|is (truncated|damaged)|cannot be decoded"):
        compress_to_bytes(FILES[format][: int(len(FILES[format]) * fraction)])


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(list(FILES)),
    st.integers(0, 400),
    st.integers(0, 255),
    st.sampled_from(["png", "gif", "webp"]),
)
def test_read_mutated_byte_decodes_or_raises_single_line_error(format, offset, value, output_format):
    data = bytearray(FILES[format])
    data[offset % len(data)] = value
    try:
        result = compress_to_bytes(data, max_pixels=10**5, format=output_format)
    except imgquant.ImgquantError as error:
        assert "\n" not in str(error)
    else:
        assert open_image(result).format == output_format.upper()


@pytest.mark.parametrize("format", FILES)
def test_read_over_max_pixels_raises(format):
    assert decode_with_pillow(compress_to_bytes(FILES[format], max_pixels=1600)).shape == (40, 40, 4)
    with pytest.raises(imgquant.ImgquantError, match=r"40x40 is over.*--max-pixels"):
        compress_to_bytes(FILES[format], max_pixels=1599)
