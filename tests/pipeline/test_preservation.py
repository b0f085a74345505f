"""In-place compression preserves non-visual data: 16-bit samples, indices, metadata and RGB under alpha 0."""

from pathlib import Path

import numpy as np
import png
import pytest
from helpers import (
    SMALL_PHOTO_PATH,
    build_png_chunk,
    decode_normalized_samples,
    decode_with_pillow,
    encode_with_pillow,
    encode_with_pypng,
    insert_chunks_after_ihdr,
    load_sample,
    make_noise,
    open_image,
    read_png_chunks,
    run_cli,
    run_cli_json,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import imgquant
from imgquant.pipeline.compress import compress_bytes

MARKED_PNG_PATH = Path(__file__).with_name("marked-q80.png")


def compress_in_place(data, name="", **options):
    return compress_bytes(data, imgquant.Options(**{"metadata": "all", **options}), in_place=True, name=name)


def is_lossless(report):
    return report.psnr is None


def make_depth_map_png():
    return encode_with_pypng(
        np.add.outer(np.arange(60) * 700, np.arange(50) * 11)[..., None], greyscale=True, bitdepth=16
    )


def make_transparent_rgb_png():
    pixels = load_sample(mode="RGBA")
    pixels[:, 64:, 3] = 0
    return encode_with_pillow(pixels, compress_level=1)


def make_40_color_image():
    return np.array(Image.fromarray(load_sample()).quantize(40).convert("RGB"))


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP"])
@pytest.mark.parametrize("make_pixels", [load_sample, make_40_color_image])
@pytest.mark.parametrize(
    "options",
    [{}, {"quality": 70}, {"k": "auto"}, {"k": 16}, {"max_size": 5000}, {"loss": 4}, {"min_quality": 95},
     {"lossless": True}, {"resize": 50}, {"effort": "fast"}, {"palette": ["000", "fff", "c84"]}],
    ids=str,
)  # fmt: skip
def test_in_place_second_run_is_idempotent(format, make_pixels, options):
    first = compress_in_place(encode_with_pillow(make_pixels(), format, lossless=True, quality=0), **options)
    second = compress_in_place(first.data, **options)
    assert (second.data, second.report.status) == (first.data, "kept")


def test_marker_is_small_and_written_only_in_place_with_target():
    chunks = read_png_chunks(compress_in_place(SMALL_PHOTO_PATH.read_bytes()).data)
    assert chunks.keys() <= {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"pHYs"}
    assert b"iqNT" not in read_png_chunks(imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), quality=80).data)
    assert len(read_png_chunks(compress_in_place(SMALL_PHOTO_PATH.read_bytes(), quality=80).data)[b"iqNT"]) <= 24


def test_marker_version_1_applies_until_lower_quality_or_edit():
    data = MARKED_PNG_PATH.read_bytes()
    assert compress_in_place(data, quality=80).data == compress_in_place(data, quality=90).data == data
    assert len(compress_in_place(data, quality=50).data) < len(data)
    edited = insert_chunks_after_ihdr(
        encode_with_pillow(decode_with_pillow(data)[::-1]), (b"iqNT", read_png_chunks(data)[b"iqNT"])
    )
    assert compress_in_place(edited, quality=80).report.status == "compressed"


def test_in_place_16_bit_samples_stay_exact():
    data = make_depth_map_png()
    result = compress_in_place(data, k=16)
    assert np.array_equal(decode_normalized_samples(result.data), decode_normalized_samples(data))
    assert "8 bits" in result.report.message
    assert not is_lossless(imgquant.compress(data).report)


def test_in_place_16_bit_with_8_bit_precision_is_quantized():
    data = encode_with_pypng(load_sample().astype(int) * 257, greyscale=False, bitdepth=16)
    assert open_image(compress_in_place(data).data).mode == "P"


def test_transparent_rgb_is_kept_in_place_and_dropped_in_copy():
    data = make_transparent_rgb_png()
    for result in (compress_in_place(data), imgquant.compress(data, hidden_color="keep")):
        assert np.array_equal(decode_with_pillow(result.data), decode_with_pillow(data))
    for result in (compress_in_place(data, hidden_color="drop"), imgquant.compress(data)):
        assert not decode_with_pillow(result.data)[:, 64:].any()
        assert not is_lossless(result.report)


def test_report_with_dropped_transparent_rgb_is_not_lossless(working_directory):
    pixels = load_sample(mode="RGBA")
    pixels[..., 3] = 0
    Path("a.png").write_bytes(encode_with_pillow(pixels))
    assert b"lossless" not in run_cli("compress", "a.png", "-o", "b.png").stdout
    assert b"lossless" not in run_cli("compare", "a.png", "b.png").stdout


def test_in_place_uniform_transparent_rgb_survives_quantization():
    pixels = load_sample(mode="RGBA")
    pixels[:, 64:] = 255, 0, 255, 0
    result = compress_in_place(encode_with_pillow(pixels)).data
    assert open_image(result).mode == "P"
    assert np.array_equal(decode_with_pillow(result)[:, 64:], pixels[:, 64:])


@pytest.mark.parametrize("options", [{}, {"k": 8}, {"quality": 50}, {"k": "auto"}, {"effort": "max"}], ids=str)
def test_in_place_indexed_png_preserves_indices_and_palette(options):
    palette = [(9, 9, 9), (200, 0, 0), (9, 9, 9), (0, 0, 250), (1, 2, 3), (200, 1, 0), (7, 7, 7), (0, 99, 0)]
    indices = (make_noise(8, 8, 1) % 6).repeat(8, 0).repeat(8, 1)
    data = encode_with_pypng(indices, palette=palette, compression=0)
    result = compress_in_place(data, **options).data
    _, _, rows, info = png.Reader(bytes=result).read()
    assert (list(map(list, rows)), info["palette"]) == (indices[..., 0].tolist(), palette)
    assert len(result) < len(data)


@pytest.mark.parametrize("name", ["button.9.png", ""])
def test_nine_patch_quantized_border_is_exact(name):
    pixels = np.pad(load_sample(mode="RGBA") // [8, 8, 8, 1], ((1, 1), (1, 1), (0, 0))).astype(np.uint8)
    pixels[0, 40:50] = pixels[60:63, 0] = 0, 0, 0, 255
    pixels[-1, 1:4] = 255, 0, 0, 255
    result = decode_with_pillow(compress_bytes(encode_with_pillow(pixels), imgquant.Options(k=16), name=name).data)
    result[1:-1, 1:-1] = pixels[1:-1, 1:-1]
    assert np.array_equal(result, pixels)


@pytest.mark.parametrize(
    ("options", "cause"), [({"k": 16}, "raise -k"), ({}, "use --lossless"), ({"palette": ["000"]}, "the palette lacks")]
)
def test_nine_patch_with_unrepresentable_border_is_not_quantized(options, cause):
    data = encode_with_pillow(load_sample()[:20, :20] if options else load_sample(), compress_level=0)
    with pytest.raises(imgquant.ImgquantError, match=cause):
        compress_bytes(data, imgquant.Options(**options), name="button.9.png")
    result = compress_in_place(data, name="button.9.png", **options)
    assert np.array_equal(decode_with_pillow(result.data), decode_with_pillow(data))
    assert cause in result.report.message


def test_nine_patch_with_fixed_palette_has_exact_border():
    pixels = np.pad(load_sample(), ((1, 1), (1, 1), (0, 0)), constant_values=255)
    pixels[0, 40:50] = pixels[-1, 9:99] = pixels[60:63, 0] = 0
    options = imgquant.Options(palette=["000", "fff", "080808", "f8f8f8", "c84"], loss=20)
    result = decode_with_pillow(compress_bytes(encode_with_pillow(pixels), options, name="button.9.png").data)[..., :3]
    result[1:-1, 1:-1] = pixels[1:-1, 1:-1]
    assert np.array_equal(result, pixels)


def test_nine_patch_compiled_keeps_chunks_and_rejects_resize():
    data = insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), (b"npTc", bytes(32)), (b"npLb", bytes(16)))
    assert {b"npTc", b"npLb"} <= read_png_chunks(imgquant.compress(data, metadata="none").data).keys()
    with pytest.raises(imgquant.ImgquantError, match="nine-patch"):
        imgquant.compress(data, resize=20)


def test_in_place_text_chunk_with_bad_crc_is_repaired():
    data = SMALL_PHOTO_PATH.read_bytes()
    data = data[:33] + build_png_chunk(b"tEXt", b"mxfile\0<diagram/>")[:-4] + bytes(4) + data[33:]
    assert read_png_chunks(compress_in_place(data).data)[b"tEXt"] == b"mxfile\0<diagram/>"


@pytest.mark.parametrize("chunk_type", [b"mkBF", b"caBX", b"gdAT", b"abCD", None])
def test_in_place_unsafe_to_copy_data_requires_metadata_safe(working_directory, chunk_type):
    data = (
        insert_chunks_after_ihdr(SMALL_PHOTO_PATH.read_bytes(), (chunk_type, b"payload"))
        if chunk_type
        else SMALL_PHOTO_PATH.read_bytes() + b"payload"
    )
    Path("a.png").write_bytes(data)
    (report,) = run_cli_json("compress", "a.png", "--in-place")
    assert (report["status"], Path("a.png").read_bytes()) == ("kept", data)
    assert "--metadata safe" in report["message"]
    (report,) = run_cli_json("compress", "a.png", "--in-place", "--metadata", "safe")
    assert b"payload" not in Path("a.png").read_bytes()
    assert "dropped" in report["message"]


def test_output_path_equal_to_input_preserves_16_bit_samples(working_directory):
    Path("a.png").write_bytes(make_depth_map_png())
    run_cli("compress", "a.png", "-o", "a.png", "--force")
    assert np.array_equal(
        decode_normalized_samples(Path("a.png").read_bytes()), decode_normalized_samples(make_depth_map_png())
    )


def test_in_place_gif_preserves_xmp_and_comment():
    xmp = b"!\xff\x0bXMP DataXMP<x:xmpmeta>notes</x:xmpmeta>" + bytes([1, *range(255, -1, -1), 0])
    data = encode_with_pillow(load_sample(), "GIF")[:-1] + xmp + b"!\xfe\x05hello\0;"
    result = compress_in_place(data, k=16)
    assert result.report.status == "compressed"
    assert xmp in result.data
    assert b"!\xfe\x05hello\0" in result.data


@settings(max_examples=60)
@given(
    st.sampled_from([(1, 1), (1, 4), (1, 16), (2, 8), (2, 16), (3, 8), (3, 16), (4, 8), (4, 16)]),
    st.integers(1, 20), st.integers(1, 20), st.booleans(), st.integers(0, 99),
)  # fmt: skip
def test_lossless_any_png_layout_preserves_samples(layout, height, width, interlace, seed):
    (channels, depth), rng = layout, np.random.default_rng(seed)
    samples = rng.integers(0, 2**depth, (height, width, channels)) * rng.integers(0, 2, (height, width, channels))
    data = encode_with_pypng(
        samples, greyscale=channels < 3, alpha=channels % 2 == 0, bitdepth=depth, interlace=interlace
    )
    result = imgquant.compress(data, lossless=True)
    assert np.array_equal(decode_normalized_samples(result.data), decode_normalized_samples(data))
    assert is_lossless(result.report)


@pytest.mark.parametrize("input_format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("format", ["png", "webp"])
def test_lossless_format_conversion_is_exact(input_format, format):
    data = encode_with_pillow(decode_with_pillow(make_transparent_rgb_png()), input_format, lossless=True, exact=True)
    assert np.array_equal(
        decode_with_pillow(imgquant.compress(data, lossless=True, format=format).data), decode_with_pillow(data)
    )


def test_lossless_unsupported_by_format_raises():
    for data, format, cause in [
        (make_depth_map_png(), "webp", "16-bit"),
        (SMALL_PHOTO_PATH.read_bytes(), "gif", "256 colors"),
        (encode_with_pillow(Image.new("CMYK", (4, 4)), "TIFF"), "png", "CMYK"),
    ]:
        with pytest.raises(imgquant.ImgquantError, match=cause):
            imgquant.compress(data, lossless=True, format=format)


def test_min_quality_is_met_by_lower_loss_or_lossless():
    data = SMALL_PHOTO_PATH.read_bytes()
    assert imgquant.compress(data, loss=30, min_quality=80, score=True).report.score >= 80
    assert np.array_equal(
        decode_with_pillow(imgquant.compress(data, k=4, min_quality=80).data), decode_with_pillow(data)
    )


def test_in_place_without_lossy_option_defaults_to_min_quality_70():
    blocks = encode_with_pillow(make_noise(48, 48).repeat(6, 0).repeat(6, 1), compress_level=1)
    assert imgquant.compress(blocks, score=True).report.score < 70
    assert compress_in_place(blocks, score=True).report.score >= 70
    assert compress_in_place(blocks, k=256, score=True).report.score < 70
