"""Inputs and results of `compress` and `quantize`."""

import inspect
import io
import os
import pickle
import pydoc
import struct
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    PROJECT_ROOT,
    SMALL_PHOTO_PATH,
    decode_normalized_samples,
    decode_with_pillow,
    encode_with_pillow,
    insert_chunks_after_ihdr,
    load_sample,
    make_noise,
    open_image,
    read_png_chunks,
)
from PIL import Image

import imgquant
from imgquant import ImgquantError
from imgquant.formats.metadata.adobe_rgb import build_adobe_rgb_profile

PHOTO_BYTES = SMALL_PHOTO_PATH.read_bytes()


def encode_two_frames(format):
    return encode_with_pillow(
        load_sample(), format, save_all=True, append_images=[Image.fromarray(load_sample()[::-1])], duration=50
    )


def get_data_or_error(source):
    try:
        return imgquant.compress(source).data
    except ImgquantError as error:
        return str(error)


def test_compress_any_source_type_gives_same_bytes():
    expected = imgquant.compress(data=PHOTO_BYTES, k=16).data
    with SMALL_PHOTO_PATH.open("rb") as file:
        for source in (
            SMALL_PHOTO_PATH,
            str(SMALL_PHOTO_PATH),
            bytearray(PHOTO_BYTES),
            memoryview(PHOTO_BYTES),
            io.BytesIO(PHOTO_BYTES),
            file,
            open_image(PHOTO_BYTES),
        ):
            assert imgquant.compress(source, 16).data == expected
        assert not file.closed


def test_compress_max_size_string_equals_integer():
    expected = imgquant.compress(SMALL_PHOTO_PATH, max_size=5000).data
    assert imgquant.compress(SMALL_PHOTO_PATH, max_size="5kB").data == expected


def test_compress_unsupported_source_lists_accepted_types(working_directory):
    with SMALL_PHOTO_PATH.open() as text_file:
        for source in (
            None,
            5,
            [PHOTO_BYTES],
            text_file,
            io.StringIO("a"),
            "missing.png",
            working_directory,
            "a\0b",
        ):
            with pytest.raises(ImgquantError, match="takes a path, bytes, a binary file, a Pillow image"):
                imgquant.compress(source)
    with open("new.png", "wb") as unreadable, pytest.raises(ImgquantError, match='"rb"'):
        imgquant.compress(unreadable)
    with pytest.raises(ImgquantError, match="closed"):
        imgquant.compress(unreadable)
    with pytest.raises(ImgquantError, match="takes a Pillow image or a uint8 array"):
        imgquant.quantize(SMALL_PHOTO_PATH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"qualty": 80}, "did you mean quality"), ({"colors": 8}, "did you mean k"), ({"zzz": 1}, "options are"),
        ({"k": "16"}, "k must"), ({"quality": True}, "quality must"), ({"lossless": "no"}, "True or False"),
        ({"palette": 5}, "list of colors"), ({"keep_colors": None}, "list of colors"),
        ({"keep_colors": [5]}, "not a color"), ({"matte": 0xFFFFFF}, "not a color"), ({"format": ""}, "one of"),
        ({"max_size": "big"}, "not a size"), ({"max_size": [1]}, "max_size must"), ({"resize": (8, 8)}, "800x600"),
    ],
    ids=str,
)  # fmt: skip
def test_compress_invalid_option_is_named_in_error(options, message):
    with pytest.raises(ImgquantError, match=message):
        imgquant.compress(SMALL_PHOTO_PATH, **options)


def test_compress_second_positional_option_raises():
    with pytest.raises(ImgquantError, match="name=value"):
        imgquant.compress(SMALL_PHOTO_PATH, 16, "fast")


@pytest.mark.parametrize("function", [imgquant.compress, imgquant.quantize])
def test_signature_public_function_lists_options(function):
    _, *names = inspect.signature(function).parameters
    assert set(names) == {field.name for field in fields(imgquant.Options)}
    assert "max_size: int | str | None = None" in pydoc.plain(pydoc.render_doc(function))
    assert pickle.loads(pickle.dumps(function)) is function


def test_mypy_invalid_options_are_reported(working_directory, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(PROJECT_ROOT))
    valid_lines = [
        "import io, pathlib, imgquant",
        "from PIL import Image",
        "data, report = imgquant.compress('a.png', 16, max_size='30kB', effort='max', seed=1)",
        "imgquant.compress(open('a.png', 'rb')).save(pathlib.Path('b.png'))",
        "imgquant.compress(io.BytesIO(data)), imgquant.compress(data), imgquant.compress(Image.new('L', (1, 1)))",
        "imgquant.quantize(Image.new('L', (1, 1)), k=8).encode('gif').hex()",
    ]
    invalid_lines = [
        "imgquant.compress(data, qualty=80)",
        "imgquant.compress(data, effort='most')",
        "imgquant.compress(5)",
        "imgquant.compress(open('a.png'))",
        "imgquant.quantize(Image.new('L', (1, 1)), dither='yes')",
    ]
    Path("script.py").write_text("\n".join(valid_lines + invalid_lines))
    stdout, _, _ = mypy.run(["--strict", "--follow-imports=silent", "--cache-dir", os.devnull, "script.py"])
    error_line_numbers = {int(line.split(":")[1]) for line in stdout.splitlines() if ": error:" in line}
    assert error_line_numbers == set(range(len(valid_lines) + 1, len(valid_lines + invalid_lines) + 1)), stdout


def test_compress_nine_patch_name_rejects_resize(working_directory):
    Path("a.9.png").write_bytes(PHOTO_BYTES)
    with open("a.9.png", "rb") as file, Image.open("a.9.png") as image:
        for source in ("a.9.png", file, image):
            with pytest.raises(ImgquantError, match="nine-patch"):
                imgquant.compress(source, resize=20)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV"])
def test_compress_any_pillow_mode_preserves_pixels(mode):
    image = Image.fromarray(load_sample(mode="RGBA")[:12, :12])
    image = (image.convert("P") if mode == "PA" else image if mode == "RGBa" else image.convert("RGB")).convert(mode)
    data, report = imgquant.compress(image)
    assert np.array_equal(decode_with_pillow(data), np.array(image.convert("RGBA")))
    assert (report.status, report.input_bytes, report.output_bytes) == ("compressed", None, len(data))


def test_compress_16_bit_pillow_image_lossless_preserves_samples():
    samples = np.arange(400, dtype=np.uint16).reshape(20, 20) * 151
    data = imgquant.compress(Image.fromarray(samples), lossless=True).data
    assert np.array_equal(decode_normalized_samples(data)[..., 0], samples / 65535)


def test_compress_pillow_image_with_metadata_matches_file():
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = encode_with_pillow(
        load_sample()[:50], "JPEG", exif=exif, icc_profile=build_adobe_rgb_profile(), dpi=(144, 144)
    )
    linear = insert_chunks_after_ihdr(encode_with_pillow(load_sample()), (b"gAMA", struct.pack(">I", 100_000)))
    for data in (jpeg, linear):
        assert imgquant.compress(open_image(data), 16).data == imgquant.compress(data, 16).data


@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_compress_edited_pillow_image_uses_edited_pixels(format):
    image = open_image(encode_with_pillow(make_noise(8, 8), format))
    image.paste(0, (0, 0, 4, 4))
    expected = np.array(image.convert("RGBA"))
    assert np.array_equal(decode_with_pillow(imgquant.compress(image).data), expected)


def test_compress_pillow_image_unreachable_quality_is_lossless():
    data = imgquant.compress(open_image(PHOTO_BYTES), quality=99.9).data
    assert np.array_equal(decode_with_pillow(data), decode_with_pillow(PHOTO_BYTES))
    assert len(data) < 0.8 * load_sample().size


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_compress_multiframe_pillow_image_never_drops_frames_silently(format):
    data = encode_two_frames(format)
    assert get_data_or_error(open_image(data)) == get_data_or_error(data)
    image = open_image(data)
    image.seek(1)
    assert "several frames" in get_data_or_error(image)
    assert open_image(get_data_or_error(image.copy())).size == image.size
    with pytest.warns(UserWarning, match="frames"):
        imgquant.quantize(open_image(data), 4)


def test_compressed_save_mismatched_suffix_raises(working_directory):
    result = imgquant.compress(SMALL_PHOTO_PATH, 16)
    Path("old.png").write_text("old")
    for name in ("old.png", Path("new/a.PNG"), "no-extension"):
        result.save(name)
        assert Path(name).read_bytes() == result.data
    skipped = imgquant.compress(encode_with_pillow(load_sample(), "JPEG", quality=20))
    skipped.save("same.jpg")
    for compressed, name, message in [
        (result, "a.gif", 'compress with format="gif"'),
        (result, "a.jpg", "the result is PNG"),
        (result, "new", "cannot write new"),
        (result, None, "save takes a path"),
        (skipped, "a.png", "was skipped"),
    ]:
        with pytest.raises(ImgquantError, match=message):
            compressed.save(name)
    assert sorted(os.listdir()) == ["new", "no-extension", "old.png", "same.jpg"]


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
def test_indexed_image_encode_any_format_matches_compress(working_directory, format):
    image = imgquant.quantize(image=load_sample(), k=64, format=format)
    assert image.encode() == imgquant.compress(encode_with_pillow(load_sample()), 64, format=format).data
    palette, indices = image
    imgquant.IndexedImage(palette, indices).save(f"a.{format}")
    assert Path(f"a.{format}").read_bytes() == image.encode()


def test_indexed_image_with_icc_profile_preserves_colors():
    profile = build_adobe_rgb_profile()
    source = encode_with_pillow(load_sample(), icc_profile=profile)
    image = pickle.loads(pickle.dumps(imgquant.quantize(open_image(source), 32)))
    assert np.array_equal(image.to_array(), imgquant.quantize(load_sample(), 32).to_array())
    for data in (encode_with_pillow(image.to_pillow()), image.encode(), image.encode("webp")):
        assert open_image(data).info["icc_profile"] == profile
    srgb_gif = imgquant.compress(image.encode(), format="gif").data
    assert np.array_equal(decode_with_pillow(image.encode("gif")), decode_with_pillow(srgb_gif))
    assert not np.array_equal(decode_with_pillow(srgb_gif)[..., :3], image.to_array())
    assert b"iCCP" not in read_png_chunks(imgquant.quantize(load_sample(), 4).encode())


def test_indexed_image_invalid_output_raises(working_directory):
    palette, indices = image = imgquant.quantize(load_sample("icon.png", "RGBA"), 16)
    for write, message in (
        (lambda: image.encode("jpeg"), "format must be one of"),
        (lambda: image.encode("gif"), "GIF"),
        (lambda: image.save("a.jpg"), "cannot write .jpg"),
        (lambda: image.save("a.png", "webp"), "does not match"),
        (lambda: imgquant.IndexedImage(palette[:2], indices).encode(), "indices must be"),
        (lambda: imgquant.IndexedImage(palette[:, :3], indices).encode(), "palette must be"),
        (lambda: imgquant.IndexedImage(palette, np.zeros((1, 20_000), np.uint8)).encode("webp"), "16,?383"),
    ):
        with pytest.raises(ImgquantError, match=message):
            write()
    assert not os.listdir()
