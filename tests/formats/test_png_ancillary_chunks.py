"""Ancillary chunks in the output are valid and consistent with its pixels."""

import shutil
import struct
import subprocess
import zlib

import numpy as np
import png
import pytest
from animation_builders import FrameSpec, build_apng_chunks, build_png
from helpers import (
    decode_with_pillow,
    encode_with_pillow,
    encode_with_pypng,
    insert_chunks_after_idat,
    insert_chunks_after_ihdr,
    load_sample,
    make_noise,
    open_image,
    read_png_chunks,
)
from PIL import Image

from imgquant.options import Options
from imgquant.pipeline.compress import compress_bytes

PHOTO = encode_with_pillow(load_sample()[:64, :96], compress_level=0)
RED_BACKGROUND = b"bKGD", struct.pack(">3H", 255, 0, 0)
SUGGESTED_PALETTE = b"sPLT", b"web\0\x08" + bytes(6)
GEOMETRY = (b"sCAL", b"\x010.001\x000.003"), (b"oFFs", struct.pack(">iiB", 40, -10, 0))
XMP = b"<x tiff:Orientation = '6'><t:Orientation>\n6</t:Orientation></x>"


@pytest.fixture
def compress(tmp_path):
    """Return a function that compresses in place, and validates the output with pngcheck if that is installed."""

    def compress_and_validate(data, *, in_place=True, metadata="all", **options):
        result = compress_bytes(data, Options(metadata=metadata, **options), in_place=in_place, allow_larger=True)
        assert result.report.status == "compressed", result.report.message
        # pngcheck 3 rejects every public chunk that is not registered.
        if shutil.which("pngcheck") and not {b"orNT", b"acTL"} & read_png_chunks(result.data).keys():
            (path := tmp_path / "output.png").write_bytes(result.data)
            process = subprocess.run(["pngcheck", path], capture_output=True, text=True, timeout=60)
            assert process.returncode == 0, process.stdout
        return result.data

    return compress_and_validate


def make_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def make_raw_profile(name, profile):
    return b"\n%b\n%8d\n%b\n" % (name, len(profile), profile.hex().encode())


def make_text_chunk(chunk_type, keyword, text):
    fields = {b"tEXt": text, b"zTXt": b"\0" + zlib.compress(text), b"iTXt": b"\1\0en\0\0" + zlib.compress(text)}
    return chunk_type, keyword + b"\0" + fields[chunk_type]


def add_orientation(data, orientation=6):
    return insert_chunks_after_ihdr(data, (b"eXIf", make_exif(orientation)[6:]))


def read_text(data):
    with open_image(data) as image:
        return image.text


def read_background(data):
    """Return bKGD as 8-bit RGB."""
    info = png.Reader(bytes=data).read()[3]
    if "palette" in info and info["planes"] == 1:
        return info["palette"][info["background"][0]][:3]
    return tuple(value * 255 // (2 ** info["bitdepth"] - 1) for value in (info["background"] * 3)[:3])


@pytest.mark.parametrize("add_chunks", [insert_chunks_after_ihdr, insert_chunks_after_idat])
@pytest.mark.parametrize("chunk_type", [b"tEXt", b"zTXt", b"iTXt"])
def test_compress_rotation_resets_orientation_in_text_chunks(compress, chunk_type, add_chunks):
    texts = {
        b"Raw profile type exif": make_raw_profile(b"exif", make_exif(6)),
        b"Raw profile type xmp": make_raw_profile(b"xmp", XMP),
        b"XML:com.adobe.xmp": XMP,
        b"exif:Orientation": b"6",
        b"tiff:Orientation": b"RightTop",
        b"Orientation": b"landscape",
    }
    output = compress(
        add_orientation(add_chunks(PHOTO, *(make_text_chunk(chunk_type, *item) for item in texts.items())))
    )
    text, expected_xmp = read_text(output), XMP.replace(b"6", b"1")
    assert open_image(output).size == (64, 96)
    assert bytes.fromhex(text["Raw profile type exif"].split(maxsplit=2)[2]) == make_exif(1)
    assert bytes.fromhex(text["Raw profile type xmp"].split(maxsplit=2)[2]) == expected_xmp
    assert text["XML:com.adobe.xmp"] == expected_xmp.decode()
    assert [text[key] for key in ("exif:Orientation", "tiff:Orientation", "Orientation")] == ["1", "1", "landscape"]


def test_compress_ornt_is_reset_only_if_pixels_are_rotated(compress):
    data = insert_chunks_after_ihdr(PHOTO, (b"orNT", b"\6"))
    assert read_png_chunks(compress(add_orientation(data)))[b"orNT"] == b"\1"
    assert read_png_chunks(compress(data))[b"orNT"] == b"\6"


@pytest.mark.parametrize(
    ("orientation", "options", "pixel_size", "offset"),
    [
        (3, {}, b"0.001\x000.003", (40, -10)),
        (6, {}, b"0.003\x000.001", (-10, 40)),
        (1, {"resize": 48}, b"0.002\x000.006", (20, -5)),
        (1, {"resize": 48, "metadata": "safe", "in_place": False}, b"0.002\x000.006", (20, -5)),
        (8, {"resize": 32, "lossless": True}, b"0.006\x000.002", (-5, 20)),
    ],
)
def test_compress_rotation_or_resize_updates_scal_and_offs(compress, orientation, options, pixel_size, offset):
    data = add_orientation(insert_chunks_after_ihdr(PHOTO, *GEOMETRY), orientation)
    chunks = read_png_chunks(compress(data, **options))
    assert (chunks[b"sCAL"], chunks[b"oFFs"]) == (b"\1" + pixel_size, struct.pack(">iiB", *offset, 0))


def test_compress_resize_preserves_offset_in_micrometers(compress):
    offset = struct.pack(">iiB", 40, -10, 1)
    assert read_png_chunks(compress(insert_chunks_after_ihdr(PHOTO, (b"oFFs", offset)), resize=48))[b"oFFs"] == offset


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"resize": 48}])
def test_compress_unknown_chunks_keep_position_relative_to_idat(compress, options):
    data = insert_chunks_after_idat(insert_chunks_after_ihdr(PHOTO, (b"beFr", b"1")), (b"afTr", b"2"))
    chunk_types = list(read_png_chunks(compress(data, **options)))
    assert chunk_types.index(b"beFr") < chunk_types.index(b"IDAT") < chunk_types.index(b"afTr")


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(
    "pixels",
    [make_noise(64, 64) // 128 * 255, make_noise(64, 64) // 90 * 90, make_noise(64, 64, 1).repeat(3, axis=2)],
    ids=["background in palette", "free palette entry", "256 grays"],
)
def test_compress_exact_output_preserves_bkgd_sbit_and_splt(compress, pixels, lossless):
    data = insert_chunks_after_ihdr(
        encode_with_pillow(pixels, compress_level=0), (b"sBIT", b"\5\6\5"), RED_BACKGROUND, SUGGESTED_PALETTE
    )
    output = compress(data, lossless=lossless)
    assert np.array_equal(decode_with_pillow(output), decode_with_pillow(data))
    assert read_background(output) == (255, 0, 0)
    assert (read_png_chunks(output)[b"sBIT"], read_png_chunks(output)[b"sPLT"]) == (b"\5\6\5", SUGGESTED_PALETTE[1])
    assert compress_bytes(output, Options(metadata="all", lossless=lossless), in_place=True).data == output


def test_compress_reduction_to_8_bit_gray_converts_bkgd_and_sbit(compress):
    samples = make_noise(64, 64, 1).repeat(3, axis=2).astype(int) * 257
    data = encode_with_pypng(samples, greyscale=False, bitdepth=16, background=(0x3333,) * 3, compression=0)
    output = compress(insert_chunks_after_ihdr(data, (b"sBIT", b"\x08\x08\x08")), lossless=True)
    assert read_png_chunks(output)[b"IHDR"][8:10] == b"\x08\0"
    assert (read_png_chunks(output)[b"sBIT"], read_background(output)) == (b"\x08", (0x33,) * 3)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_compress_lossless_preserves_palette_and_histogram(compress, channel_count):
    """With three channels, PLTE is a suggested palette."""
    palette, histogram = (b"PLTE", bytes(range(12))), (b"hIST", struct.pack(">4H", 1, 2, 3, 4))
    if channel_count == 3:
        data = insert_chunks_after_ihdr(PHOTO, palette, histogram)
    else:
        data = encode_with_pypng(
            make_noise(64, 64, 1) // 64, palette=np.arange(12).reshape(4, 3).tolist(), compression=0
        )
        header, _, *image_data = png.Reader(bytes=data).chunks()
        data = build_png([header, palette, histogram, *image_data])
    assert {palette, histogram} <= read_png_chunks(compress(data, lossless=True)).items()


def test_compress_lossy_output_drops_sbit_and_preserves_bkgd_and_splt(compress):
    output = compress(insert_chunks_after_ihdr(PHOTO, (b"sBIT", b"\5\6\5"), RED_BACKGROUND, SUGGESTED_PALETTE), k=100)
    assert read_background(output) == (255, 0, 0)
    assert read_png_chunks(output).keys() & {b"sBIT", b"sPLT"} == {b"sPLT"}


def test_compress_apng_preserves_bkgd_and_post_idat_chunk(compress):
    frames = [FrameSpec(make_noise(32, 32, 4, seed) | np.uint8([0, 0, 0, 255])) for seed in range(3)]
    data = insert_chunks_after_ihdr(build_png(build_apng_chunks(frames)), RED_BACKGROUND)
    output = compress(insert_chunks_after_idat(data, (b"afTr", b"")), k=20)
    assert read_background(output) == (255, 0, 0)
    assert list(read_png_chunks(output))[-2:] == [b"afTr", b"IEND"]


@pytest.mark.parametrize(
    ("text", "encoding", "expected_chunk_type"),
    [
        ("東京", "utf-8", b"iTXt"),
        ("café", "utf-8", b"iTXt"),
        ("café", "latin-1", b"tEXt"),
        ("a", "ascii", b"tEXt"),
    ],
)
def test_compress_jpeg_comment_is_stored_in_matching_text_chunk(compress, text, encoding, expected_chunk_type):
    output = compress(encode_with_pillow(load_sample(), "JPEG", comment=text.encode(encoding)), in_place=False)
    assert expected_chunk_type in read_png_chunks(output)
    assert read_text(output) == {"Comment": text}
