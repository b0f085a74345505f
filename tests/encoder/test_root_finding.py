import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgquant.encoder.root_finding import find_root

CURVES = {"linear": lambda x: 3 * x, "cubic": lambda x: x**3 + x, "saturating": lambda x: 9 * math.tanh(x)}


@pytest.mark.parametrize("curve", CURVES)
@given(root=st.floats(-8, 8), start=st.floats(-12, 12))
def test_find_root_inside_bounds_converges(curve, root, start):
    x = find_root(lambda x: CURVES[curve](root - x), start, (-10, 10), tolerance=0.01, max_evaluations=40)
    assert abs(CURVES[curve](root - x)) <= 0.01


@pytest.mark.parametrize(("root", "expected"), [(-50, -10), (50, 10)])
def test_find_root_outside_bounds_returns_bound(root, expected):
    positions = []
    assert find_root(lambda x: positions.append(x) or root - x, 0, (-10, 10)) == expected
    assert max(map(abs, positions)) == 10
    assert len(positions) == len(set(positions))


def test_find_root_at_discontinuity_stops_after_max_evaluations():
    positions = []
    x = find_root(lambda x: positions.append(x) or (5 if x < 1 else -5), 0, (-10, 10), max_evaluations=8)
    assert len(positions) == 8
    assert x == pytest.approx(1, abs=0.02)
