"""Arrays, figures, file objects, palette sources and display in Jupyter."""

import base64
import io
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from helpers import SMALL_PHOTO_PATH, decode_with_pillow, encode_with_pillow, load_sample, make_noise, open_image
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from PIL import Image

import imgquant
from imgquant import ImgquantError


@pytest.mark.parametrize("channels", [0, slice(1), slice(2), slice(3), slice(4)], ids=str)
def test_compress_noncontiguous_array_lossless_preserves_samples(channels):
    array = make_noise(20, 30, 4)[::-1, ::2, channels]
    result = imgquant.compress(array, lossless=True)
    assert np.array_equal(decode_with_pillow(result.data), Image.fromarray(array.squeeze()).convert("RGBA"))
    assert (result.report.status, result.report.input_bytes) == ("compressed", None)


def test_compress_array_matches_file():
    expected = imgquant.compress(encode_with_pillow(load_sample()), 16).data
    for source in (load_sample(), memoryview(load_sample()), np.frombuffer(encode_with_pillow(load_sample()), "u1")):
        assert imgquant.compress(source, 16).data == expected


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((4, 4, 3)), "uint8, not float64"),
        (np.zeros((3, 8, 8), np.uint8), r"not \(3, 8, 8\)"),
        (np.zeros((0, 4, 3), np.uint8), "no pixels"),
    ],
)
def test_compress_invalid_array_raises(array, message):
    with pytest.raises(ImgquantError, match=message):
        imgquant.compress(array)


def test_compress_figure_matches_savefig_under_rc_params():
    figure, buffer = Figure(figsize=(2, 1.5)), io.BytesIO()
    axes = figure.subplots()
    axes.plot([0, 2, 1])
    with matplotlib.rc_context({"savefig.dpi": 60, "savefig.bbox": "tight", "savefig.transparent": True}):
        figure.savefig(buffer)
        result = imgquant.compress(figure, lossless=True)
    assert np.array_equal(decode_with_pillow(result.data), decode_with_pillow(buffer.getvalue()))
    assert open_image(result.data).info["dpi"] == pytest.approx((60, 60), abs=0.1)
    assert result.report.input_bytes is None
    assert open_image(imgquant.compress(figure, 8, format="webp").data).size == (200, 150)
    with pytest.raises(ImgquantError, match=r"pass its \.figure"):
        imgquant.compress(axes)


def test_compress_array_imports_neither_matplotlib_nor_ipython():
    script = (
        "import sys, imgquant, numpy; imgquant.compress(numpy.zeros((4, 4), 'u1'))._repr_mimebundle_();"
        "print(*sys.modules.keys() & {'matplotlib', 'IPython'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_compress_file_past_its_start_says_to_rewind():
    file = io.BytesIO(b"header" + SMALL_PHOTO_PATH.read_bytes())
    file.seek(6)
    assert imgquant.compress(file, 4).report.colors == 4
    with pytest.raises(ImgquantError, match=r"its end; rewind it with seek\(0\)"):
        imgquant.compress(file)
    file.seek(20)
    with pytest.raises(ImgquantError, match=r"position 20, .* rewind"):
        imgquant.compress(file)
    with pytest.raises(ImgquantError, match="the file is empty"):
        imgquant.compress(io.BytesIO())


def test_save_file_object_writes_at_its_position(working_directory):
    result, indexed, file = imgquant.compress(load_sample(), 4), imgquant.quantize(load_sample(), 4), io.BytesIO()
    result.save(file)
    indexed.save(file, "webp")
    assert file.getvalue() == result.data + indexed.encode("webp")
    with open("a.gif", "wb") as gif_file:
        with pytest.raises(ImgquantError, match='format="gif"'):
            result.save(gif_file)
        indexed.save(gif_file)
    assert Path("a.gif").read_bytes() == indexed.encode("gif")


def test_save_unwritable_file_object_raises():
    result, closed_file = imgquant.compress(load_sample(), 4), io.BytesIO()
    closed_file.close()
    for file in (io.StringIO(), closed_file, io.BufferedReader(io.BytesIO())):
        with pytest.raises(ImgquantError, match='"wb"'):
            result.save(file)


def test_palette_path_or_string_equals_list(working_directory):
    Path("ink.hex").write_text("000000\nffffff\nff0000\n")
    colors = ["000000", "ffffff", "ff0000"]
    for palette in ("ink.hex", Path("ink.hex"), "000000,ffffff,ff0000"):
        assert imgquant.quantize(load_sample(), palette=palette).palette.tobytes().hex() == "ff".join([*colors, ""])
        assert (
            imgquant.compress(SMALL_PHOTO_PATH, palette=palette).data
            == imgquant.compress(SMALL_PHOTO_PATH, palette=colors).data
        )
    with pytest.raises(ImgquantError, match=r"missing\.gpl: no such file"):
        imgquant.compress(SMALL_PHOTO_PATH, palette="missing.gpl")


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
def test_display_animation_embeds_its_file(format):
    first, second = (Image.fromarray(make_noise(16, 24, seed=seed)) for seed in range(2))
    source = encode_with_pillow(first, save_all=True, append_images=[second], duration=100)
    result = imgquant.compress(source, 4, format=format)
    bundle, _ = DisplayFormatter().format(result)
    encoded = base64.b64encode(result.data).decode()
    assert bundle.pop("text/plain") == (
        f"<Compressed {format.upper()} 24x16, 2 frames, 4 colors, {len(result.data):,} bytes, status='compressed'>"
    )
    html_bundle = {"text/html": f'<img src="data:image/webp;base64,{encoded}">'}
    assert bundle == (html_bundle if format == "webp" else {f"image/{format}": encoded})


def test_display_indexed_image_embeds_its_pixels():
    indexed = imgquant.quantize(load_sample()[:40], 8, format="gif")
    bundle, _ = DisplayFormatter().format(indexed)
    assert bundle["text/plain"] == repr(indexed) == "<IndexedImage 128x40, 8 colors>"
    assert np.array_equal(decode_with_pillow(base64.b64decode(bundle["image/png"]))[..., :3], indexed.to_array())


def test_display_skipped_jpeg_embeds_the_input():
    source = encode_with_pillow(load_sample(), "JPEG", quality=20)
    bundle, _ = DisplayFormatter().format(imgquant.compress(source))
    assert base64.b64decode(bundle["image/jpeg"]) == source
    assert bundle["text/plain"] == f"<Compressed JPEG 128x128, {len(source):,} bytes, status='skipped'>"
