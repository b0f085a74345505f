"""A GIF or PNG without its trailer is read if its image data is complete."""

import numpy as np
import pytest
from animation_builders import (
    FrameSpec,
    build_apng_chunks,
    build_gif,
    build_gif_graphic_control,
    build_gif_image,
    build_png,
)
from helpers import build_png_chunk, encode_with_pillow, make_noise

import imgquant
from imgquant.formats.metadata.strip import strip_metadata
from imgquant.image.metadata import Metadata
from imgquant.options import Options
from imgquant.pipeline.compress import compress_bytes

GIF_FRAMES = [build_gif_graphic_control() + build_gif_image(np.eye(20, dtype=int) * index) for index in (1, 2, 3)]
APNG_CHUNKS = build_apng_chunks(
    [FrameSpec(make_noise(12, 12, 4, seed) | np.uint8([0, 0, 0, 255])) for seed in range(3)]
)
FILES = {
    "gif": build_gif((20, 20), make_noise(1, 256)[0], *GIF_FRAMES),
    "png": encode_with_pillow(make_noise(30, 30) // 128 * 255, compress_level=0),
    "apng": build_png(APNG_CHUNKS),
}
TRAILER_LENGTHS = {"gif": 1, "png": 12, "apng": 12}


def remove_trailer(file_type):
    return FILES[file_type][: -TRAILER_LENGTHS[file_type]]


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(
    ("file_type", "missing_bytes"),
    [("gif", 1), ("gif", 2), *((file_type, length) for file_type in ("png", "apng") for length in (1, 6, 12, 14, 16))],
)
def test_compress_missing_trailer_equals_complete_file(file_type, missing_bytes, lossless):
    expected = imgquant.compress(FILES[file_type], lossless=lossless, format="webp").data
    assert imgquant.compress(FILES[file_type][:-missing_bytes], lossless=lossless, format="webp").data == expected


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("suffix", [b"", b"\r\n"])
@pytest.mark.parametrize("file_type", ["gif", "png"])
def test_in_place_missing_trailer_equals_complete_file(file_type, suffix, lossless):
    options = Options(lossless=lossless, metadata="all")
    result = compress_bytes(remove_trailer(file_type) + suffix, options, in_place=True)
    assert result.report.status == "compressed"
    assert result.data == compress_bytes(FILES[file_type], options, in_place=True).data


@pytest.mark.parametrize("file_type", FILES)
def test_in_place_data_instead_of_trailer_is_preserved(file_type):
    suffix = b"appended data" if file_type == "gif" else build_png_chunk(b"tEXt", b"Title\0appended data")[:-7]
    data = remove_trailer(file_type) + suffix
    result = compress_bytes(data, Options(metadata="all"), in_place=True)
    assert (result.report.status, result.data) == ("kept", data)
    assert "data after the image" in imgquant.compress(data, 2).report.message


@pytest.mark.parametrize("file_type", ["gif", "png"])
def test_strip_metadata_missing_trailer_is_added_only_if_growth_is_allowed(file_type):
    data = remove_trailer(file_type)
    assert strip_metadata(data, file_type, Metadata(), "safe") == data
    assert strip_metadata(data, file_type, Metadata(), "safe", allow_growth=True) == FILES[file_type]
    assert strip_metadata(data + b"appended data", file_type, Metadata(), "safe") == FILES[file_type]


def test_compress_gif_truncated_inside_frame_raises():
    frame_length = len(GIF_FRAMES[-1])
    for missing_bytes in [*range(2, frame_length, 7), *range(frame_length - 20, frame_length), frame_length - 19 - 256]:
        with pytest.raises(imgquant.ImgquantError, match=r"GIF is (truncated|damaged)"):
            imgquant.compress(remove_trailer("gif")[:-missing_bytes])


def test_compress_gif_unknown_block_before_frame_raises():
    data = build_gif((20, 20), make_noise(1, 256)[0], GIF_FRAMES[0], b"?", GIF_FRAMES[1])
    for corrupt in (data, data[:-1]):
        with pytest.raises(imgquant.ImgquantError, match="unknown block"):
            imgquant.compress(corrupt)


@pytest.mark.parametrize(
    "data",
    [
        FILES["png"][:-17],
        FILES["png"][:33] + build_png_chunk(b"IDAT", FILES["png"][41:900]),
        FILES["apng"][:-17],
        build_png(APNG_CHUNKS[:-2]),
        build_png(APNG_CHUNKS[:-3]),
        build_png([*APNG_CHUNKS[:-2], (b"fdAT", APNG_CHUNKS[-2][1][:100])]),
    ],
    ids=["inside IDAT", "between IDATs", "inside fdAT", "after fcTL", "between frames", "between fdATs"],
)
def test_compress_png_with_incomplete_image_data_raises(data):
    with pytest.raises(imgquant.ImgquantError, match="export it again"):
        compress_bytes(data, Options(metadata="all"), in_place=True)
