from statistics import median

import numpy as np
import pytest
from helpers import SMALL_PHOTO_PATH, decode_with_pillow, encode_with_pillow, load_sample, make_text_screenshot

import imgquant
from imgquant.encoder.scoring import Scorer
from imgquant.image.packed import view_packed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2

PHOTO = encode_with_pillow(load_sample("coffee.png")[:257, 100:401])


def score_against_photo(data):
    return compute_ssimulacra2(view_packed(decode_with_pillow(PHOTO)), view_packed(decode_with_pillow(data)))


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize("quality", [30, 60, 80])
def test_quality_target_is_met_with_small_excess(quality, effort):
    """Scores vary by 1-2 points between nearby settings, so the bound applies to the median over seeds."""
    excesses = []
    for seed in range(5):
        data, report = imgquant.compress(PHOTO, quality=quality, effort=effort, seed=seed)
        assert report.score == score_against_photo(data) >= quality
        excesses.append(report.score - quality)
    assert median(excesses) < 1.5


def test_quality_target_reduces_indexed_input():
    first = imgquant.compress(PHOTO, loss=0).data
    second = imgquant.compress(first, quality=60)
    assert len(second.data) < len(first) / 2
    assert second.report.score >= 60


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"format": "gif"}, {"format": "webp"}])
@pytest.mark.parametrize("max_bytes", [22_000, 38_000])
def test_max_size_with_zero_loss_output_is_within_10_percent_of_limit(max_bytes, options):
    assert 0.9 * max_bytes <= len(imgquant.compress(PHOTO, max_size=max_bytes, loss=0, **options).data) <= max_bytes


def test_max_size_large_limit_keeps_zero_loss_score():
    zero_loss_score = imgquant.compress(PHOTO, loss=0, score=True).report.score
    assert imgquant.compress(PHOTO, loss=0, max_size=10**7).report.score >= zero_loss_score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4, "quality": 95}, "the best score with 4 colors is"),
        ({"max_size": 50}, "max_size=50 is below the smallest output"),
        ({"quality": 70, "max_size": 900}, "quality=70 takes"),
    ],
)
def test_target_unreachable_raises_with_achievable_value(options, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), **options)


def test_target_met_by_input_keeps_input():
    data, report = imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), quality=99.9)
    assert (report.status, report.score, data) == ("kept", 100, SMALL_PHOTO_PATH.read_bytes())


@pytest.mark.parametrize("k", [8, 16, 32, 64])
@pytest.mark.parametrize("make_image", [make_text_screenshot, load_sample, lambda: load_sample("icon.png", "RGBA")])
def test_max_size_with_zero_loss_at_default_size_scores_at_least_default(make_image, k):
    data = encode_with_pillow(make_image())
    default = imgquant.compress(data, k, score=True).report
    assert imgquant.compress(data, loss=0, max_size=default.output_bytes).report.score >= default.score


def test_max_size_large_limit_stops_at_visually_lossless():
    data = encode_with_pillow(np.pad(make_text_screenshot(), ((200, 200), (200, 200), (0, 0)), constant_values=255))
    default, unconstrained = (imgquant.compress(data, score=True, max_size=size).report for size in (None, "1MB"))
    assert 92 <= default.score <= unconstrained.score
    assert unconstrained.output_bytes < 1.2 * default.output_bytes


def test_max_size_reports_score_of_returned_output():
    data, report = imgquant.compress(PHOTO, max_size=15_000)
    assert len(data) <= 15_000
    assert report.score == score_against_photo(data)
    assert report.score > imgquant.compress(PHOTO, max_size=12_000).report.score


@pytest.mark.parametrize("max_bytes", [15_000, 3000])
def test_max_size_scores_few_candidates_and_returns_best(monkeypatch, max_bytes):
    """SSIMULACRA2 is slow, so the search is steered by size and scores only candidates that fit."""
    scores, compute_score = [], Scorer.compute_score

    def record_score(scorer, output):
        scores.append(compute_score(scorer, output))
        return scores[-1]

    monkeypatch.setattr(Scorer, "compute_score", record_score)
    assert imgquant.compress(PHOTO, max_size=max_bytes).report.score == max(scores)
    assert len(scores) <= 7
