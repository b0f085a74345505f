from itertools import pairwise

import numpy as np
import pytest
from helpers import make_blobs
from hypothesis import example, given, settings
from hypothesis import strategies as st

import imgquant


@settings(max_examples=80)
@given(st.integers(2, 12), st.integers(1, 6), st.integers(0, 999))
@example(2, 2, 999)  # Both examples have a second, small significant drop by chance.
@example(2, 1, 665)
def test_elbow_separated_blobs_is_true_k_on_non_increasing_curve(k, dimensions, seed):
    result = imgquant.elbow(make_blobs(k, dimensions, seed=seed), 15)
    assert (result.k, result.clear) == (k, True)
    assert all(previous >= current for previous, current in pairwise(result.distortions))


@pytest.mark.parametrize("dimensions", [1, 2, 3, 8])
@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_elbow_unclustered_data_is_not_clear(distribution, dimensions):
    result = imgquant.elbow(getattr(np.random.default_rng(0), distribution)(size=(1000, dimensions)))
    assert not result.clear
    assert "no clear elbow" in result.verdict


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.random.default_rng(0).normal(size=(30, 2)), id="small"),
        pytest.param(np.random.default_rng(0).uniform(size=(2000, 3)), id="unclustered"),
        pytest.param(np.arange(40).repeat(5), id="repeated"),
        pytest.param(make_blobs(7), id="blobs"),
        pytest.param(np.concatenate([make_blobs(3) + offset for offset in (0, 1000, 2000)]), id="nested"),
    ],
)
def test_elbow_any_max_k_that_includes_it_gives_same_result(points):
    expected = imgquant.elbow(points, 50)
    for max_k in (expected.k, expected.k + 1, 15, 32):
        result = imgquant.elbow(points, max_k)
        assert (result.k, result.clear, result.verdict) == (expected.k, expected.clear, expected.verdict)
        assert result.distortions == expected.distortions[:max_k]


def test_elbow_beyond_max_k_is_reported():
    result = imgquant.elbow(make_blobs(7), 5)
    assert (result.k, result.clear, result.exceeds_max_k, len(result.distortions)) == (5, False, True, 5)
    assert result.verdict == "The curve bends beyond K=5; raise --max-k."


def test_elbow_above_default_search_range_is_found_with_larger_max_k():
    assert imgquant.elbow(make_blobs(40), 50).k == 40


@pytest.mark.parametrize("seed", range(12))
def test_elbow_few_rows_ignores_drops_near_row_count(seed):
    assert imgquant.elbow(make_blobs(3, points_per_cluster=5, seed=seed)).k == 3
