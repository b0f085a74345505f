import io
import subprocess
import sys

import pytest
from PIL import Image

from imgquant.formats import registry
from imgquant.formats.decoding import decode_file


def encode_frames(format, frame_count=1):
    frames = [Image.effect_noise((96, 96), 60 + index).convert("RGB") for index in range(frame_count)]
    output = io.BytesIO()
    frames[0].save(output, format, **({"save_all": True, "append_images": frames[1:]} if frame_count > 1 else {}))
    return output.getvalue()


@pytest.mark.parametrize("format", ["png", "gif", "webp", "jpeg", "tiff", "bmp", "avif"])
def test_detect_format_pillow_output_matches_decoder(format):
    data = encode_frames(format)
    assert registry.detect_format(data[: registry.SIGNATURE_BYTES]) == decode_file(data, 10**6).format == format
    assert registry.detect_writable_format(data) == (format if format in ("png", "gif", "webp") else None)
    assert registry.has_image_signature(data)


@pytest.mark.parametrize(("brand", "expected"), [(b"heic", "heic"), (b"isom", "video"), (b"crx ", None)])
def test_detect_format_ftyp_brand_selects_format(brand, expected):
    assert registry.detect_format(b"\0\0\0\x10ftyp" + brand + bytes(4)) == expected


@pytest.mark.parametrize("data", [b"", b"BMI,age\n22,30\n", b"GIF89a,count\n1,2\n"])
def test_has_image_signature_text_returns_false(data):
    assert not registry.has_image_signature(data)


@pytest.mark.parametrize(
    ("format", "frame_count", "expected"),
    [("gif", 1, "png"), ("gif", 2, "gif"), ("webp", 1, "png"), ("webp", 2, "webp")],
)
def test_read_output_suffix_frame_count_selects_format(tmp_path, format, frame_count, expected):
    path = tmp_path / "input"
    path.write_bytes(encode_frames(format, frame_count))
    assert registry.read_output_suffix(str(path), None) == f".{expected}"


@pytest.mark.parametrize(
    ("path", "expected"), [("a.APNG", "png"), ("a.jpg", "jpg"), ("a.qoi", "qoi"), ("a.tmp", None), ("a", None)]
)
def test_get_format_from_suffix_any_path_returns_format_or_none(path, expected):
    assert registry.get_format_from_suffix(path) == expected


def test_registry_import_loads_neither_numpy_nor_pillow():
    code = "import sys, imgquant.formats.registry; print(sorted({'numpy', 'PIL'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
