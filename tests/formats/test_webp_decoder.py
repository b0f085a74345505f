from contextlib import suppress

import pytest
from animation_builders import (
    FrameSpec,
    assert_frames_close,
    build_webp,
    composite_naively,
    decode_frames,
    make_mutation_strategy,
    make_random_frames,
)
from browser import chromium, decode_in_browser  # noqa: F401
from helpers import encode_with_pillow, make_noise
from hypothesis import given
from hypothesis import strategies as st

from imgquant.errors import ImgquantError
from imgquant.formats.webp.animation_decoder import decode_animation
from imgquant.formats.webp.riff import is_animated

SIZE = (11, 9)


def make_webp_frames(seed, **options):
    return make_random_frames(seed, SIZE, disposal_count=2, offset_alignment=2, **options)


VALID_FILE = build_webp(SIZE, make_webp_frames(0))


@pytest.mark.parametrize(
    "options", [{}, {"lossless": False}, {"flags": 2}], ids=["lossless", "lossy", "alpha flag unset"]
)
@pytest.mark.parametrize("seed", range(4))
def test_decode_webp_random_frames_match_chromium(chromium, seed, options):  # noqa: F811
    data = build_webp(SIZE, make_webp_frames(seed, alphas=(0, 60, 128, 255)), play_count=seed, **options)
    animation, browser_result = decode_animation(data), decode_in_browser(chromium, data)
    assert_frames_close(decode_frames(animation), browser_result, tolerance=1)
    assert (animation.frame_count, animation.play_count) == (len(browser_result.frames), browser_result.play_count)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_decode_webp_random_frames_match_naive_compositor(seed, frame_count):
    frame_specs = make_webp_frames(seed, frame_count=frame_count)
    assert_frames_close(
        decode_frames(decode_animation(build_webp(SIZE, frame_specs))), composite_naively(SIZE, frame_specs)
    )


def test_is_animated_any_webp_returns_true_only_for_animation():
    assert is_animated(VALID_FILE)
    stills = [encode_with_pillow(make_noise(4, 4, channel_count), "WEBP") for channel_count in (3, 4)]
    for data in (*stills, VALID_FILE[:20], b""):
        assert not is_animated(data)


def test_decode_webp_truncated_raises():
    for length in range(len(VALID_FILE)):
        with pytest.raises(ImgquantError, match="WebP is truncated"):
            decode_animation(VALID_FILE[:length])


@pytest.mark.parametrize(
    "frame_specs", [[], [FrameSpec(make_noise(4, 4), 10, 0)]], ids=["no frames", "frame outside canvas"]
)
def test_decode_webp_invalid_frames_raise(frame_specs):
    with pytest.raises(ImgquantError, match=r"no frames|cannot be decoded"):
        decode_frames(decode_animation(build_webp(SIZE, frame_specs)))


@given(make_mutation_strategy(VALID_FILE))
def test_decode_webp_mutated_file_decodes_or_raises_imgquant_error(data):
    with suppress(ImgquantError):
        animation = decode_animation(data)
        if animation.size[0] * animation.size[1] < 1e5:
            assert len(decode_frames(animation)[0]) == animation.frame_count
