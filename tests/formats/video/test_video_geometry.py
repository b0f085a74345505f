from fractions import Fraction

import numpy as np
import pytest
from video_builders import (
    QUADRANT_COLORS,
    TEST_CARD,
    VIDEO_FORMATS,
    decode_video,
    encode_video,
    remux_videos,
    sample_quadrants,
)

from imgquant.formats.video.animation_decoder import decode_animation


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_decode_display_matrix_orients_frames(quarter_turns, is_mirrored):
    images = [TEST_CARD, TEST_CARD, TEST_CARD.copy()]
    images[2][:16, :32] = 128
    data = encode_video(
        images, configure=lambda stream: stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored)
    )
    for canvas, image in zip(decode_video(data)[0], images, strict=True):
        expected = np.rot90(image, quarter_turns)[:, :: -1 if is_mirrored else 1]
        assert canvas.shape[:2] == expected.shape[:2]
        np.testing.assert_allclose(sample_quadrants(canvas), sample_quadrants(expected), atol=6)


@pytest.mark.parametrize(
    ("aspect_ratio", "quarter_turns", "size"), [("3/2", 0, (96, 32)), ("1/2", 0, (64, 64)), ("2", 1, (32, 128))]
)
def test_decode_non_square_pixels_enlarges_one_dimension(aspect_ratio, quarter_turns, size):
    data = encode_video(
        [TEST_CARD],
        sample_aspect_ratio=Fraction(aspect_ratio),
        configure=lambda stream: stream.set_display_rotation(90 * quarter_turns),
    )
    assert decode_animation(data).size == size
    expected = np.rot90(QUADRANT_COLORS, quarter_turns)
    np.testing.assert_allclose(sample_quadrants(decode_video(data)[0][0]), expected, atol=6)


@pytest.mark.parametrize(
    ("shape", "expected_rect"),
    [((32, 32), np.s_[:, 16:48]), ((32, 128), np.s_[8:24, :]), ((64, 128), np.s_[:, :]), ((16, 16), np.s_[:, 16:48])],
)
def test_decode_frame_size_change_fits_and_pads(shape, expected_rect):
    images = TEST_CARD, np.full((*shape, 3), 200, np.uint8), TEST_CARD
    videos = (encode_video([image] * 2, *VIDEO_FORMATS["webm"]) for image in images)
    canvases, _ = decode_video(remux_videos("webm", *videos))
    expected = np.full((32, 64, 4), (0, 0, 0, 255))
    expected[expected_rect] = 200, 200, 200, 255
    np.testing.assert_allclose(canvases[2:4], [expected] * 2, atol=2)
    np.testing.assert_allclose(sample_quadrants(canvases[5]), QUADRANT_COLORS, atol=6)
