"""Color, orientation and resolution metadata are preserved or applied; private metadata is dropped by default."""

import struct
import zlib

import numpy as np
import pytest
from helpers import (
    SMALL_PHOTO_PATH,
    decode_with_pillow,
    encode_with_pillow,
    insert_chunks_after_ihdr,
    load_sample,
    make_noise,
    open_image,
    read_png_chunks,
)
from PIL import Image, ImageOps

import imgquant

ORANGE = np.full((8, 8, 3), (200, 100, 50), np.uint8)
ORANGE_FROM_P3 = (215, 93, 31)  # by the matrix in CSS Color 4
SECRET = b"serial 8675309"


def pack_s15fixed16(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def build_icc_profile(device_class, color_space, connection_space, tags):
    """Return an ICC v2.1 profile with the `tags` dict, which maps signatures to tag data."""
    data_offset, tag_table, tag_data = 132 + 12 * len(tags), b"", b""
    for signature, content in tags.items():
        tag_table += signature + struct.pack(">II", data_offset + len(tag_data), len(content))
        tag_data += content + bytes(-len(content) % 4)
    header = (
        struct.pack(">I4xI", data_offset + len(tag_data), 0x02100000)
        + device_class
        + color_space
        + connection_space
        + bytes(12)
        + b"acsp"
    )
    return (
        (header.ljust(68, b"\0") + pack_s15fixed16(0.9642, 1, 0.8249)).ljust(128, b"\0")
        + struct.pack(">I", len(tags))
        + tag_table
        + tag_data
    )


def build_xyz_tag(*values):
    return b"XYZ \0\0\0\0" + pack_s15fixed16(*values)


SRGB_CURVE = b"para\0\0\0\0\0\3\0\0" + pack_s15fixed16(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
WHITE_POINT_TAG = {b"wtpt": build_xyz_tag(0.9642, 1, 0.8249)}
P3 = build_icc_profile(b"mntr", b"RGB ", b"XYZ ", WHITE_POINT_TAG | {
    b"rXYZ": build_xyz_tag(0.5151, 0.2412, -0.0011), b"gXYZ": build_xyz_tag(0.2920, 0.6922, 0.0419),
    b"bXYZ": build_xyz_tag(0.1571, 0.0666, 0.7841),
    b"rTRC": SRGB_CURVE, b"gTRC": SRGB_CURVE, b"bTRC": SRGB_CURVE,
})  # fmt: skip
LINEAR_GRAY_PROFILE = build_icc_profile(b"mntr", b"GRAY", b"XYZ ", WHITE_POINT_TAG | {b"kTRC": b"curv" + bytes(8)})
# This CMYK profile maps cyan to mid gray, which distinguishes it from the naive conversion.
LIGHTNESS = [0 if corner & 1 else 128 if corner & 8 else 255 for corner in range(16)]
CMYK_PROFILE = build_icc_profile(b"prtr", b"CMYK", b"Lab ", WHITE_POINT_TAG | {
    b"A2B0": b"mft1\0\0\0\0\4\3\2\0" + pack_s15fixed16(1, 0, 0, 0, 1, 0, 0, 0, 1) + bytes(range(256)) * 4
    + b"".join(bytes([value, 128, 128]) for value in LIGHTNESS) + bytes(range(256)) * 3,
})  # fmt: skip
P3_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
COLOR_CHUNKS = {
    b"gAMA": struct.pack(">I", 100_000),
    b"cHRM": P3_CHROMATICITIES,
    b"sRGB": b"\1",
    b"cICP": bytes([12, 13, 0, 1]),
}


def compress_to_bytes(data, format="png", k=256, **options):
    return imgquant.compress(data, k, format=format, **options).data


def make_exif(orientation=1):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: SECRET.decode()})
    return exif


def test_compress_untagged_png_adds_no_chunks():
    chunks = read_png_chunks(compress_to_bytes(SMALL_PHOTO_PATH.read_bytes()))
    assert list(chunks) == [b"IHDR", b"PLTE", b"IDAT", b"IEND"]


@pytest.mark.parametrize("chunk_type", COLOR_CHUNKS)
def test_compress_color_chunk_is_copied_without_conversion(chunk_type):
    result = compress_to_bytes(
        insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), (chunk_type, COLOR_CHUNKS[chunk_type]))
    )
    assert read_png_chunks(result)[chunk_type] == COLOR_CHUNKS[chunk_type]
    assert np.array_equal(
        decode_with_pillow(result), decode_with_pillow(compress_to_bytes(SMALL_PHOTO_PATH.read_bytes()))
    )


@pytest.mark.parametrize("input_format", ["PNG", "JPEG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("format", ["png", "webp"])
def test_compress_rgb_profile_is_copied_without_conversion(input_format, format):
    data = encode_with_pillow(ORANGE, input_format, icc_profile=P3)
    result = compress_to_bytes(data, format)
    assert open_image(result).info["icc_profile"] == P3
    assert np.array_equal(decode_with_pillow(result), decode_with_pillow(data))


@pytest.mark.parametrize(
    ("format", "chunk", "expected"),
    [
        ("gif", (b"iCCP", b"P3\0\0" + zlib.compress(P3)), ORANGE_FROM_P3),
        ("gif", (b"cICP", COLOR_CHUNKS[b"cICP"]), ORANGE_FROM_P3),
        ("webp", (b"cHRM", P3_CHROMATICITIES), ORANGE_FROM_P3),
        ("webp", (b"gAMA", COLOR_CHUNKS[b"gAMA"]), (229, 168, 122)),
        ("gif", (b"sRGB", b"\0"), (200, 100, 50)),
    ],
)
def test_compress_color_chunk_unsupported_by_format_is_applied(format, chunk, expected):
    result = compress_to_bytes(insert_chunks_after_ihdr(encode_with_pillow(ORANGE), chunk), format)
    assert np.abs(decode_with_pillow(result)[0, 0, :3] - np.array(expected)).max() <= 1


def test_compress_gray_profile_is_applied_and_alpha_preserved():
    result = compress_to_bytes(
        encode_with_pillow(Image.new("LA", (4, 4), (128, 77)), "TIFF", icc_profile=LINEAR_GRAY_PROFILE)
    )
    assert decode_with_pillow(result)[0, 0].tolist() == [188, 188, 188, 77]
    assert b"iCCP" not in read_png_chunks(result)


def test_compress_cmyk_profile_is_applied():
    result = compress_to_bytes(
        encode_with_pillow(Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "TIFF", icc_profile=CMYK_PROFILE)
    )
    assert np.abs(decode_with_pillow(result)[0, 0, :3] - 119.0).max() <= 2
    assert b"iCCP" not in read_png_chunks(result)


@pytest.mark.parametrize("metadata", ["safe", "all"])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("input_format", ["PNG", "JPEG", "TIFF", "AVIF"])
def test_compress_any_orientation_displays_identically(input_format, orientation, metadata):
    data = encode_with_pillow(make_noise(8, 16), input_format, exif=make_exif(orientation))
    expected = np.array(ImageOps.exif_transpose(open_image(data)).convert("RGB"))
    assert expected.shape[0] == (16 if orientation > 4 else 8)
    for format in ("png", "webp"):
        result = ImageOps.exif_transpose(open_image(compress_to_bytes(data, format, metadata=metadata)))
        assert np.array_equal(result.convert("RGB"), expected)


@pytest.mark.parametrize("input_format", ["PNG", "JPEG", "TIFF", "BMP"])
def test_compress_dpi_is_preserved(input_format):
    result = compress_to_bytes(encode_with_pillow(load_sample(), input_format, dpi=(144, 144)))
    assert open_image(result).info["dpi"] == pytest.approx((144, 144), abs=0.02)


def test_compress_rotation_swaps_dpi_axes():
    data = encode_with_pillow(load_sample(), "PNG", dpi=(100, 200), exif=make_exif(6))
    assert open_image(compress_to_bytes(data)).info["dpi"] == pytest.approx((200, 100), abs=0.02)


def test_compress_long_text_is_kept_unless_metadata_none():
    text = {b"tEXt": b"Title\0Eileen", b"zTXt": b"Notes\0\0" + zlib.compress(b"x" * 5_000_000)}
    data = insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), *text.items())
    assert text.items() <= read_png_chunks(compress_to_bytes(data)).items()
    assert not text.keys() & read_png_chunks(compress_to_bytes(data, metadata="none")).keys()


@pytest.mark.parametrize("input_format", ["JPEG", "WEBP", "AVIF", "PNG", "TIFF"])
@pytest.mark.parametrize("format", ["png", "webp"])
def test_compress_exif_is_dropped_unless_metadata_all(input_format, format):
    data = encode_with_pillow(load_sample(), input_format, exif=make_exif())
    assert SECRET not in compress_to_bytes(data, format)
    assert open_image(compress_to_bytes(data, format, metadata="all")).getexif()[0x010F] == SECRET.decode()


@pytest.mark.parametrize(
    "chunk",
    [
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + SECRET),
        (b"tEXt", b"exif:BodySerialNumber\0" + SECRET),
        (b"tEXt", b"Raw profile type xmp\0" + SECRET),
        (b"prVt", SECRET),
    ],
)
def test_compress_private_chunk_is_dropped_unless_metadata_all(chunk):
    data = insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), chunk)
    assert SECRET not in compress_to_bytes(data)
    assert SECRET not in compress_to_bytes(data, k=None, quality=100)
    assert SECRET in compress_to_bytes(data, metadata="all")


@pytest.mark.parametrize("format", ["png", "webp", "gif"])
def test_compress_kept_input_drops_exif_and_preserves_orientation(format):
    save_options = {"comment": SECRET} if format == "gif" else {"exif": make_exif(6)}
    data = encode_with_pillow(
        np.tile(np.arange(200, dtype=np.uint8), (90, 1)) if format == "png" else load_sample(), format, **save_options
    )
    if format == "gif":
        data = compress_to_bytes(data, format, metadata="all")
    result = imgquant.compress(data, format=format, quality=100, effort="fast")
    assert result.report.status == "kept"
    assert SECRET in data
    assert SECRET not in result.data
    open_oriented = open_image if format == "webp" else lambda encoded: ImageOps.exif_transpose(open_image(encoded))
    expected, actual = (open_oriented(encoded).convert("RGB") for encoded in (data, result.data))
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("trailing_data", [b"", SECRET])
def test_compress_kept_png_drops_trailing_data(trailing_data):
    data = imgquant.compress(encode_with_pillow(np.tile(np.arange(200, dtype=np.uint8), (90, 1))), effort="max").data
    result = imgquant.compress(data + trailing_data, quality=100, effort="fast")
    assert (result.report.status, result.data) == ("kept", data)


def test_compress_gif_alpha_is_thresholded_or_matted():
    data = encode_with_pillow(np.array([[[200, 0, 0, alpha] for alpha in (0, 100, 200, 255)]], np.uint8))
    assert decode_with_pillow(compress_to_bytes(data, "gif"))[0, :, 3].tolist() == [0, 0, 255, 255]
    assert decode_with_pillow(compress_to_bytes(data, "gif", matte="fff"))[0, 1].tolist() == [233, 155, 155, 255]


def test_compress_webp_over_dimension_limit_raises():
    with pytest.raises(imgquant.ImgquantError, match="16,383"):
        compress_to_bytes(encode_with_pillow(np.zeros((1, 16_384), np.uint8)), "webp")
