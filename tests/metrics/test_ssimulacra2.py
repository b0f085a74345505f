import numpy as np
import pytest
from helpers import SAMPLE_DIRECTORY, decode_with_pillow, encode_with_pillow, load_sample, make_noise, run_cli_json
from ssimulacra2 import compute_ssimulacra2 as compute_reference_score

import imgquant
from imgquant.image.packed import view_packed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2

PHOTO = encode_with_pillow(load_sample("coffee.png")[:257, 100:401])


@pytest.mark.parametrize("distortion", ["k=4", "k=32", "k=256", "jpeg"])
def test_compare_distorted_photo_matches_reference_metrics(distortion, working_directory):
    source_pixels = decode_with_pillow(PHOTO)
    if distortion == "jpeg":
        distorted = encode_with_pillow(source_pixels[..., :3], "JPEG")
    else:
        distorted = imgquant.compress(PHOTO, int(distortion.removeprefix("k="))).data
    (working_directory / "source").write_bytes(PHOTO)
    (working_directory / "distorted").write_bytes(distorted)
    (report,) = run_cli_json("compare", "source", "distorted")
    expected_mse = np.square(source_pixels - decode_with_pillow(distorted).astype(float))[..., :3].mean()
    assert report["score"] == pytest.approx(compute_reference_score("source", "distorted"), abs=0.2)
    assert report["mse"] == pytest.approx(expected_mse)
    assert report["psnr"] == pytest.approx(10 * np.log10(255**2 / report["mse"]))


def test_compress_score_multiple_tiles_matches_reference_score(working_directory):
    photo_path = SAMPLE_DIRECTORY / "astronaut.png"
    (report,) = run_cli_json("compress", photo_path, "-o", "out.png", "--score")
    assert report["score"] == pytest.approx(compute_reference_score(photo_path, "out.png"), abs=0.2)


@pytest.mark.parametrize("size", [1, 7, 16, 48])
def test_ssimulacra2_small_image_decreases_from_100_with_distortion(size):
    icon = make_noise(size, size, 4) // 2 + 60
    identical_score, small_offset_score, large_offset_score = (
        compute_ssimulacra2(view_packed(icon), view_packed(icon + np.uint8(offset))) for offset in (0, 1, 40)
    )
    assert identical_score == 100 > small_offset_score > large_offset_score


def test_ssimulacra2_indexed_result_equals_score_of_packed_pixels():
    rgba = np.tile(load_sample("icon.png", "RGBA"), (5, 5, 1))[:-3, :-1]
    source, indexed = view_packed(np.ascontiguousarray(rgba)), imgquant.quantize(rgba, 8)
    assert compute_ssimulacra2(source, indexed) == compute_ssimulacra2(source, indexed.to_packed()) < 90


def test_ssimulacra2_alpha_discarded_scores_below_30():
    icon = load_sample("icon.png", "RGBA")
    opaque_icon = icon | np.array([0, 0, 0, 255], np.uint8)
    assert compute_ssimulacra2(view_packed(icon), view_packed(opaque_icon)) < 30
