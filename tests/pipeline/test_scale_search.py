import pytest
from helpers import (
    SMALL_PHOTO_PATH,
    decode_with_pillow,
    encode_with_pillow,
    load_sample,
    make_text_screenshot,
    open_image,
    run_cli_json,
)

import imgquant
from imgquant.image.packed import view_packed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.preprocess.resize import resize_pixels

PHOTO = encode_with_pillow(load_sample("coffee.png"))
WIDTH, HEIGHT = open_image(PHOTO).size


def compress_with_auto_resize(max_bytes, data=PHOTO, **options):
    return imgquant.compress(data, max_size=max_bytes, resize="auto", **options)


@pytest.mark.parametrize(("options", "target_score"), [({}, 70), ({"quality": 80}, 80), ({"min_quality": 78}, 78)])
def test_auto_resize_small_limit_selects_largest_scale_meeting_quality(options, target_score):
    data, report = compress_with_auto_resize(12_000, **options)
    size = open_image(data).size
    assert len(data) <= 12_000
    assert size == (report.width, report.height)
    assert size[0] / size[1] == pytest.approx(WIDTH / HEIGHT, rel=0.01)
    reference = resize_pixels(view_packed(decode_with_pillow(PHOTO)), size)
    assert report.score == compute_ssimulacra2(reference, view_packed(decode_with_pillow(data))) >= target_score
    assert f"scaled from {WIDTH}x{HEIGHT} to {size[0]}x{size[1]}" in report.message
    assert imgquant.compress(PHOTO, max_size=12_000, resize=round(1.15 * size[0])).report.score < target_score


@pytest.mark.parametrize("options", [{}, {"quality": 60}])
@pytest.mark.parametrize("max_bytes", [9000, 10**7])
def test_auto_resize_sufficient_limit_does_not_scale(max_bytes, options):
    data, report = compress_with_auto_resize(max_bytes, SMALL_PHOTO_PATH.read_bytes(), **options)
    assert data == imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), max_size=max_bytes, **options).data
    assert report.message is None


def test_auto_resize_small_k_does_not_force_downscale():
    assert compress_with_auto_resize(10**6, SMALL_PHOTO_PATH.read_bytes(), k=4).report.width == 128
    assert compress_with_auto_resize(5000, k=4).report.output_bytes > 4500


def test_auto_resize_high_quality_target_is_met():
    report = compress_with_auto_resize(10**6, encode_with_pillow(make_text_screenshot()), quality=97).report
    assert (report.width, report.score >= 97) == (224, True)


@pytest.mark.parametrize("options", [{}, {"format": "gif"}, {"format": "webp"}, {"plain": True}])
def test_auto_resize_600_byte_limit_meets_default_quality(options):
    data, report = compress_with_auto_resize(600, **options)
    assert len(data) <= 600
    assert report.score >= 70


def test_auto_resize_unreachable_quality_raises():
    with pytest.raises(imgquant.ImgquantError, match="no scale that was tried scores 95"):
        compress_with_auto_resize(10**6, SMALL_PHOTO_PATH.read_bytes(), k=4, quality=95)


def test_auto_resize_limit_below_minimum_file_size_raises():
    with pytest.raises(imgquant.ImgquantError, match="max_size=20 is below the smallest output"):
        compress_with_auto_resize(20, SMALL_PHOTO_PATH.read_bytes())


def test_auto_resize_in_place_twice_is_idempotent(working_directory):
    (path := working_directory / "photo.png").write_bytes(PHOTO)
    command = "compress", path, "--in-place", "--max-size", "8kB", "--resize", "auto"
    (first,), first_output = run_cli_json(*command, "--html", "page.html"), path.read_bytes()
    assert first["width"] < WIDTH
    assert run_cli_json(*command)[0]["status"] == "kept"
    assert path.read_bytes() == first_output
