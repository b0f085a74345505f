"""Unusual real-world files decode to the correct pixels and scores, or raise an error."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from browser import chromium, decode_in_browser  # noqa: F401
from helpers import (
    SMALL_PHOTO_PATH,
    build_png_chunk,
    decode_with_pillow,
    encode_with_pillow,
    insert_chunks_after_idat,
    insert_chunks_after_ihdr,
    load_sample,
    make_noise,
    read_png_chunks,
    run_cli,
)
from PIL import Image, ImageCms

import imgquant
from imgquant.formats.metadata.adobe_rgb import build_adobe_rgb_profile


def make_rotated_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def make_undersized_frame_gif():
    data = bytearray(encode_with_pillow(load_sample()[:20, :30], "GIF"))
    data[6:10] = struct.pack("<2H", 50, 40)
    return bytes(data)


def make_unusual_metadata_files():
    pixels = load_sample()[:10, :20]
    untagged, exif = encode_with_pillow(pixels), make_rotated_exif().tobytes()
    return {
        "eXIf before IDAT": insert_chunks_after_ihdr(untagged, (b"eXIf", exif[6:])),
        "eXIf after IDAT": insert_chunks_after_idat(untagged, (b"eXIf", exif[6:])),
        "gAMA before IDAT": insert_chunks_after_ihdr(untagged, (b"gAMA", (100_000).to_bytes(4))),
        "gAMA after IDAT": insert_chunks_after_idat(untagged, (b"gAMA", (100_000).to_bytes(4))),
        "iCCP after IDAT": insert_chunks_after_idat(
            untagged, (b"iCCP", b"a\0\0" + zlib.compress(build_adobe_rgb_profile()))
        ),
        "raw exif": insert_chunks_after_ihdr(
            untagged, (b"tEXt", b"Raw profile type exif\0\nexif\n%d\n%s" % (len(exif), exif.hex().encode()))
        ),
        "webp exif": encode_with_pillow(pixels, "WEBP", lossless=True, exif=make_rotated_exif()),
        "undersized GIF frame": make_undersized_frame_gif(),
    }


@pytest.mark.parametrize("metadata", ["safe", "all"])
@pytest.mark.parametrize("case", make_unusual_metadata_files())
def test_compress_unusual_metadata_renders_identically_in_chromium(chromium, case, metadata):  # noqa: F811
    data = make_unusual_metadata_files()[case]
    result = imgquant.compress(data, 256, format="png", metadata=metadata).data
    (expected,), (actual,) = (decode_in_browser(chromium, image, apply_profile=True).frames for image in (data, result))
    assert np.array_equal(actual, expected)


def test_compress_gif_frame_smaller_than_canvas_has_transparent_margin():
    alpha = decode_with_pillow(imgquant.compress(make_undersized_frame_gif(), format="png").data)[..., 3]
    assert (alpha.shape, alpha.sum()) == ((40, 50), 255 * 600)


@pytest.mark.parametrize(
    "keyword", [b"drone-dji:GpsLatitude", b"aux:SerialNumber", b"photoshop:City", b"new:OwnerName"]
)
def test_compress_private_text_keyword_is_dropped(keyword):
    data = insert_chunks_after_ihdr(
        SMALL_PHOTO_PATH.read_bytes(), (b"tEXt", keyword + b"\0secret"), (b"tEXt", b"hitbox\0public")
    )
    result = imgquant.compress(data).data
    assert b"secret" not in result
    assert b"hitbox\0public" in result


def test_compress_adobe_rgb_in_exif_or_bmp_header_is_applied():
    green = Image.new("RGB", (16, 16), (100, 160, 90))
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0xA001: 0xFFFF, 0xA005: {1: "R03"}})
    profile, rows = build_adobe_rgb_profile(), encode_with_pillow(green, "BMP")[54:]
    header = struct.pack("<I2i2H40x4s52x2I4x", 124, 16, 16, 1, 24, b"DEBM", 124 + len(rows), len(profile))
    bmp = b"BM" + struct.pack("<I4xI", 0, 138) + header + rows + profile
    expected_srgb = [53.0, 161, 85]  # derived from the Adobe RGB primaries and transfer function
    for data in (encode_with_pillow(green, "JPEG", exif=exif, quality=100), bmp):
        actual_srgb = decode_with_pillow(imgquant.compress(data, format="gif").data)[0, 0, :3]
        assert np.abs(actual_srgb - expected_srgb).max() <= 3
        assert b"iCCP" in read_png_chunks(imgquant.compress(data, format="png").data)


def test_compress_bad_adler32_in_separate_idat_raises():
    data = encode_with_pillow(load_sample())
    stream = read_png_chunks(data)[b"IDAT"]
    with pytest.raises(imgquant.ImgquantError, match="cannot be decoded"):
        imgquant.compress(
            data[:33] + build_png_chunk(b"IDAT", stream[:-4]) + build_png_chunk(b"IDAT", bytes(4)) + data[-12:]
        )


@pytest.mark.parametrize(
    "jpeg_options",
    [{}, {"progressive": True}, {"subsampling": 0, "optimize": True}, {"restart_marker_rows": 1},
     {"progressive": True, "restart_marker_blocks": 5, "quality": 98}],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_compress_jpeg_with_missing_blocks_and_valid_eoi_raises(mode, jpeg_options):
    data = encode_with_pillow(Image.fromarray(load_sample()[:101, :75]).convert(mode), "JPEG", **jpeg_options)
    assert imgquant.compress(data, 16).report.width == 75
    for corrupt in (data[:-150] + b"\xff\xd9", data[:-400] + data[-200:]):
        with pytest.raises(imgquant.ImgquantError, match="JPEG is damaged"):
            imgquant.compress(corrupt, 16)


def test_compress_unknown_critical_chunk_raises_with_chunk_type():
    data = SMALL_PHOTO_PATH.read_bytes()
    with pytest.raises(imgquant.ImgquantError, match="ZOOM"):
        imgquant.compress(insert_chunks_after_ihdr(data, (b"ZOOM", b"1")))
    with pytest.raises(imgquant.ImgquantError, match="CgBI"):
        imgquant.compress(data[:8] + build_png_chunk(b"CgBI", bytes(4)) + data[8:])


def build_tiff(samples, photometric):
    """Return an uncompressed TIFF of `samples` (height, width, channels), whose last channel is alpha."""
    height, width, channels = samples.shape
    fields = {256: width, 257: height, 258: 8 * samples.itemsize, 259: 1, 262: photometric, 273: 8, 277: channels,
              278: height, 279: samples.nbytes, 338: 2}  # fmt: skip
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    return b"II*\0" + struct.pack("<I", 8 + samples.nbytes) + samples.tobytes() + b"\x0a\0" + entries + bytes(4)


def test_compress_tiff_with_alpha_or_thumbnail_decodes_correctly():
    gray = make_noise(6, 8, 2) | 1
    result = imgquant.compress(build_tiff(gray.astype("<u2") * 257, 1), format="png").data
    assert np.array_equal(decode_with_pillow(result), gray[..., [0, 0, 0, 1]])
    cmyka = np.tile(np.array([255, 0, 0, 0, 99], np.uint8), (6, 8, 1))
    result = imgquant.compress(build_tiff(cmyka, 5), format="png").data
    assert decode_with_pillow(result)[0, 0].tolist() == [0, 255, 255, 99]
    thumbnail, main_image = Image.new("RGB", (4, 4)), Image.fromarray(make_noise(9, 9))
    main_image.encoderinfo = {"tiffinfo": {254: 0}}
    data = encode_with_pillow(thumbnail, "TIFF", tiffinfo={254: 1}, save_all=True, append_images=[main_image])
    assert np.array_equal(decode_with_pillow(imgquant.compress(data, format="png").data)[..., :3], main_image)


def run_compare(original, result):
    Path("a").write_bytes(original)
    Path("b").write_bytes(result)
    return json.loads(run_cli("compare", "a", "b", "--json").stdout)


def test_score_gif_output_uses_semitransparent_input_as_reference(working_directory):
    pixels = load_sample(mode="RGBA")
    pixels[..., 3] = np.linspace(0, 255, 128)
    result = imgquant.compress(encode_with_pillow(pixels), format="gif", score=True)
    assert result.report.score == pytest.approx(run_compare(encode_with_pillow(pixels), result.data)["score"])
    assert result.report.score < 30


def test_score_linear_png_uses_srgb_values(working_directory):
    data = insert_chunks_after_ihdr(encode_with_pillow(load_sample()), (b"gAMA", (100_000).to_bytes(4)))
    result = imgquant.compress(data, 64, score=True)
    linear_images = (decode_with_pillow(image)[..., :3] / 255 for image in (data, result.data))
    srgb_images = [
        np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055) * 255
        for linear in linear_images
    ]
    expected = run_compare(*(encode_with_pillow(image.round().astype(np.uint8)) for image in srgb_images))["score"]
    assert result.report.score == pytest.approx(expected, abs=0.3)
    assert run_compare(data, result.data)["score"] == pytest.approx(expected, abs=0.3)


def test_psnr_nearly_transparent_pixels_have_low_weight():
    pixels = make_noise(40, 40, 4)
    pixels[..., 3] = 1
    assert imgquant.compress(encode_with_pillow(pixels), 4).report.psnr > 55


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF", "GIF", "BMP"])
def test_compress_ignores_and_preserves_pillow_pixel_limit(monkeypatch, format):
    data = encode_with_pillow(load_sample(), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert imgquant.compress(data, 8).report.width == 128
    assert Image.MAX_IMAGE_PIXELS == 100


def test_build_adobe_rgb_profile_is_readable_by_littlecms():
    profile = ImageCms.getOpenProfile(io.BytesIO(build_adobe_rgb_profile()))
    assert profile.profile.red_colorant[0] == pytest.approx((0.6097, 0.3111, 0.0195), abs=1e-3)
