import numpy as np
import pytest
from artifact_metrics import measure_banding, measure_color_error

from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_packed
from imgquant.metrics.artifacts import find_smooth_tiles, measure_artifacts

GRAYS = np.column_stack([np.arange(256)] * 3 + [np.full(256, 255)]).astype(np.uint8)


def measure(source, output):
    pixels = view_packed(source)
    return measure_artifacts(pixels, output, find_smooth_tiles(pixels))


@pytest.mark.parametrize("step", [2, 4, 8])
@pytest.mark.parametrize("axis", [0, 1])
def test_measure_artifacts_posterized_ramp_matches_oracle(step, axis):
    levels = np.ascontiguousarray((60 + np.indices((203, 197))[axis] // 3).astype(np.uint8))
    output = IndexedImage(GRAYS, levels // step * step)
    expected = measure_banding(GRAYS[levels], output.to_array())
    assert measure(GRAYS[levels], output).banding.max() == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("shape", [(9, 9), (40, 131), (77, 64)])
@pytest.mark.parametrize("seed", range(4))
def test_measure_artifacts_recolored_mark_matches_oracle(shape, seed):
    top, left = (np.random.default_rng(seed).integers(3, side - 5) for side in shape)
    source = GRAYS[np.full(shape, 128)]
    source[top : top + 3, left : left + 3] = 240, 90, 20, 255
    output = IndexedImage(GRAYS, np.full(shape, 128, np.uint8))
    color_error = measure(source, output).color_error
    assert color_error.max() == pytest.approx(measure_color_error(source, output.to_array()), rel=0.25)
    assert np.abs(np.unravel_index(color_error.argmax(), color_error.shape) - np.array([top, left]) // 4).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (17, 67)])
def test_measure_artifacts_uniform_shift_is_not_banding(shape):
    artifacts = measure(GRAYS[np.full(shape, 100)], IndexedImage(GRAYS, np.full(shape, 103, np.uint8)))
    assert artifacts.banding.max() < 0.01
    assert artifacts.color_error.max() == 0


def test_find_smooth_tiles_separates_ramp_from_noise():
    levels = np.indices((64, 128))[1] + 50
    levels[:, 64:] += np.random.default_rng(0).integers(0, 9, (64, 64))
    smooth = find_smooth_tiles(view_packed(GRAYS[levels]))
    assert smooth[:, :15].all()
    assert not smooth[:, 16:].any()
