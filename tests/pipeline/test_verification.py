"""Output verification detects faults injected into the encoders before any file is written."""

import json
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import encode_with_pillow, encode_with_pypng, load_sample
from PIL import Image

import imgquant
from imgquant.cli.main import main
from imgquant.encoder.animation import frame_loop
from imgquant.formats import writing
from imgquant.formats.gif import encoder as gif
from imgquant.formats.png import apng_encoder as apng
from imgquant.formats.png import optimizer
from imgquant.formats.webp import encoder as webp
from imgquant.pipeline.compress import compress_bytes

WRITERS = {"GIF": gif.GifWriter, "PNG": apng.ApngWriter, "WEBP": webp.WebpWriter}
IN_PLACE_OPTIONS = imgquant.Options(k=32, metadata="all")


def make_still():
    pixels = load_sample(mode="RGBA")
    pixels[:8, :8] = 0
    return encode_with_pillow(pixels)


def make_animation(format):
    first_frame, *later_frames = (Image.fromarray(load_sample()[top : top + 48, :48]) for top in range(0, 40, 8))
    return encode_with_pillow(
        first_frame,
        format,
        save_all=True,
        append_images=later_frames,
        duration=[40, 50, 60, 70, 80],
        loop=3,
        lossless=True,
    )


def inject_fault(monkeypatch, owner, name, corrupt_arguments):
    """Patch the function `owner.name` so that its positional arguments first pass through `corrupt_arguments`."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: original(*corrupt_arguments(*arguments)))


def change_one_index(image):
    """Map the last pixel to the palette entry that is farthest from its color."""
    indices = image.indices.copy()
    indices[-1, -1] = np.abs(image.palette[:, :3].astype(int) - image.palette[indices[-1, -1], :3]).sum(axis=1).argmax()
    return image._replace(indices=indices)


def make_palette_opaque(image):
    return image._replace(palette=image.palette | np.array([0, 0, 0, 255], np.uint8))


@pytest.mark.parametrize(
    ("corrupt_image", "cause"),
    [
        (lambda image: image._replace(indices=image.indices[:-1]), "size is 128x127"),
        (make_palette_opaque, "transparency"),
        (change_one_index, "squared error|transparency"),
        (lambda image: image._replace(palette=image.palette[:, [1, 0, 2, 3]].copy()), "squared error"),
    ],
)
def test_verify_corrupt_still_raises(monkeypatch, corrupt_image, cause):
    data = make_still()
    assert compress_bytes(data, IN_PLACE_OPTIONS, in_place=True).report.status == "compressed"
    inject_fault(monkeypatch, writing, "encode_indexed", lambda image, *args: (corrupt_image(image), *args))
    with pytest.raises(imgquant.ImgquantError, match=f"failed verification.*({cause})"):
        compress_bytes(data, IN_PLACE_OPTIONS, in_place=True)


@pytest.mark.parametrize("changed_sample", [np.s_[0, 0, 0], np.s_[9, 9, 1]], ids=["transparent", "opaque"])
def test_verify_lossless_with_changed_low_bit_raises(monkeypatch, changed_sample):
    samples = np.add.outer(np.arange(40) * 700, np.arange(40) * 11)[..., np.newaxis] + [0, 1, 2, 0]
    samples[..., 3], samples[:4, :, 3] = 65_535, 0
    data = encode_with_pypng(samples, greyscale=False, alpha=True, bitdepth=16, compression=0)
    samples[changed_sample] ^= 1
    corrupt = encode_with_pypng(samples, greyscale=False, alpha=True, bitdepth=16)
    inject_fault(monkeypatch, optimizer, "optimize_png", lambda _, *args: (corrupt, *args))
    with pytest.raises(imgquant.ImgquantError, match="samples differ"):
        compress_bytes(data, imgquant.Options(lossless=True), in_place=True)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("in_place", [True, False])
def test_verify_truncated_frame_stream_raises(monkeypatch, format, in_place):
    data = make_animation(format)
    assert compress_bytes(data, IN_PLACE_OPTIONS, in_place=in_place).report.status == "compressed"
    inject_fault(
        monkeypatch, frame_loop, "parallel_imap", lambda function, frames, pixels: (function, islice(frames, 4), pixels)
    )
    with pytest.raises(imgquant.ImgquantError, match=r"duration is 0.22 s, expected 0.3 s"):
        compress_bytes(data, IN_PLACE_OPTIONS, in_place=in_place)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize(
    ("method", "corrupt_arguments", "cause"),
    [
        ("__init__", lambda writer, size, play_count, *args: (writer, size, 0, *args), "play count is 0"),
        (
            "encode_frame",
            lambda writer, frame: (writer, frame._replace(duration=Fraction(6, 100))),
            "frame 2 lasts 0.06 s",
        ),
        (
            "encode_frame",
            lambda writer, frame: (writer, frame._replace(image=change_one_index(frame.image))),
            "frame 1",
        ),
    ],
)
def test_verify_corrupt_animation_raises(monkeypatch, format, method, corrupt_arguments, cause):
    data = make_animation(format)
    inject_fault(monkeypatch, WRITERS[format], method, corrupt_arguments)
    with pytest.raises(imgquant.ImgquantError, match=cause):
        compress_bytes(data, IN_PLACE_OPTIONS, in_place=True)


@pytest.mark.parametrize("destination", [["--in-place"], ["-o", "a.png", "--force"]])
def test_compress_undecodable_output_fails_and_preserves_input(working_directory, monkeypatch, capsys, destination):
    data, encode = make_still(), writing.encode_indexed
    Path("a.png").write_bytes(data)
    monkeypatch.setattr(writing, "encode_indexed", lambda *arguments: encode(*arguments)[:-100])
    monkeypatch.setattr("sys.argv", ["imgquant", "compress", "a.png", "--json", *destination])
    assert (main(), json.loads(capsys.readouterr().out)["status"]) == (1, "failed")
    assert Path("a.png").read_bytes() == data
