import configparser
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from animation_builders import (
    assert_frames_close,
    build_gif,
    build_gif_graphic_control,
    build_gif_image,
    build_gif_loop_extension,
    composite_naively,
    decode_frames,
    make_mutation_strategy,
    make_random_frames,
)
from browser import BrowserDecodeError, chromium, decode_in_browser  # noqa: F401
from helpers import decode_with_pillow, encode_with_pillow, load_sample, make_noise, zero_transparent_pixels
from hypothesis import given
from hypothesis import strategies as st

from imgquant.errors import ImgquantError
from imgquant.formats.gif import animation_decoder, blocks
from imgquant.image.packed import view_channels

PALETTE = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (9, 9, 9)]
INDICES = np.array([[0, 1], [2, 3]])
IMAGE, INVERTED_IMAGE = build_gif_image(INDICES, code_size=2), build_gif_image(3 - INDICES)
SIZE = (11, 9)


def decode_animation(data):
    return animation_decoder.decode_animation(blocks.parse_gif(data))


def build_2x2_gif(*gif_blocks, **options):
    return build_gif((2, 2), PALETTE, *gif_blocks, **options)


def make_random_gif(seed, frame_count=6):
    """Return a GIF file and the equivalent RGBA `FrameSpec` list."""
    gif_blocks, frame_specs = [], []
    for index, frame_spec in enumerate(make_random_frames(seed, SIZE, frame_count=frame_count)):
        palette = make_noise(1, 16, seed=seed + index)[0]
        indices = np.where(frame_spec.pixels[..., 3], frame_spec.pixels[..., 0] % 15, 15)
        gif_blocks.append(
            build_gif_graphic_control(frame_spec.delay, frame_spec.disposal + 1, 15 if frame_spec.blend_over else None)
        )
        gif_blocks.append(
            build_gif_image(
                indices, frame_spec.left, frame_spec.top, color_table=palette, interlaced=index % 2, code_size=4
            )
        )
        pixels = np.dstack([palette[indices], frame_spec.pixels[..., 3] | 255 * (not frame_spec.blend_over)])
        frame_specs.append(frame_spec._replace(pixels=pixels, blend_over=True))
    return build_gif(SIZE, PALETTE, *gif_blocks), frame_specs


EDGE_CASES = {
    "first frame exceeds screen": build_2x2_gif(build_gif_image(INDICES, 1, 1), build_gif_image(INDICES, 2, 2)),
    "first frame outside": build_2x2_gif(build_gif_image(INDICES, 2, 2)),
    "later frame outside": build_2x2_gif(IMAGE, build_gif_image(INDICES, 5, 5)),
    "no screen size": build_gif((0, 0), PALETTE, IMAGE),
    "no color table": build_gif((2, 2), (), IMAGE),
    "index outside color table": build_2x2_gif(build_gif_image(INDICES + 3)),
    "excess pixels": build_2x2_gif(build_gif_image(INDICES, code_size=2, codes=[4, 0, 1, 2, 3, 1, 1, 1, 5])),
    "no clear code": build_2x2_gif(build_gif_image(INDICES, code_size=2, codes=[0, 1, 2, 3, 5])),
    "double clear codes": build_2x2_gif(
        build_gif_image(INDICES, code_size=2, codes=[4, 4, 0, 4, 4, 1, 4, 4, 2, 4, 4, 3, 5])
    ),
    "full dictionary": build_gif((80, 80), PALETTE, build_gif_image(make_noise(80, 80)[..., 0] % 4, code_size=2)),
    "empty frame": build_2x2_gif(IMAGE, b"," + bytes(11), INVERTED_IMAGE),
    "GIF87a": build_2x2_gif(IMAGE, INVERTED_IMAGE, version=b"87a"),
    "infinite loop": build_2x2_gif(build_gif_loop_extension(0), IMAGE, INVERTED_IMAGE),
    "maximum loop count": build_2x2_gif(build_gif_loop_extension(65535), IMAGE, INVERTED_IMAGE),
    "ANIMEXTS": build_2x2_gif(build_gif_loop_extension(3, b"ANIMEXTS1.0"), IMAGE, INVERTED_IMAGE),
    "second loop extension": build_2x2_gif(
        build_gif_loop_extension(2), IMAGE, build_gif_loop_extension(5), INVERTED_IMAGE
    ),
    "plain text": build_2x2_gif(
        IMAGE, build_gif_graphic_control(30, 0, 1), b"!\1\x0c" + bytes(12) + b"\1a\0", INVERTED_IMAGE
    ),
    "two graphic controls": build_2x2_gif(
        IMAGE, build_gif_graphic_control(30, 0, 1), build_gif_graphic_control(20), INVERTED_IMAGE
    ),
    **{
        f"disposal {disposal}": build_2x2_gif(
            IMAGE, build_gif_graphic_control(5, disposal), build_gif_image([[3]]), build_gif_image([[3]], 1)
        )
        for disposal in range(8)
    },
    **{
        f"interlaced, height {height}": build_gif(
            (2, height), PALETTE, build_gif_image(make_noise(height, 2)[..., 0] % 4, interlaced=True)
        )
        for height in (1, 2, 5)
    },
    **{f"random {seed}": make_random_gif(seed)[0] for seed in range(5)},
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_decode_gif_edge_case_matches_chromium(chromium, name):  # noqa: F811
    animation, browser_result = decode_animation(EDGE_CASES[name]), decode_in_browser(chromium, EDGE_CASES[name])
    assert_frames_close(decode_frames(animation), browser_result)
    assert animation.frame_count == len(browser_result.frames)
    assert animation.frame_count == 1 or animation.play_count == browser_result.play_count


@given(st.integers(0, 10**6))
def test_decode_gif_random_frames_match_naive_compositor(seed):
    data, frame_specs = make_random_gif(seed)
    assert_frames_close(decode_frames(decode_animation(data)), composite_naively(SIZE, frame_specs))


@pytest.mark.parametrize("stride", [1, 3])
def test_iter_frames_retained_view_is_not_overwritten(stride):
    data, frame_specs = make_random_gif(1, frame_count=100)
    views = [
        view_channels(frame.pixels)[1:]
        for index, frame in enumerate(decode_animation(data).iter_frames())
        if index % stride == 0
    ]
    np.testing.assert_array_equal(views, np.array(composite_naively(SIZE, frame_specs)[0])[::stride, 1:])


def test_iter_frames_small_update_has_tight_dirty_rect_and_reuses_buffers():
    cursor = np.zeros((40, 60), int)
    cursor[10:12, 20:25] = 1
    data = build_gif(
        (60, 40),
        PALETTE,
        build_gif_image(cursor + 2),
        *[build_gif_graphic_control(5, 1, 0) + build_gif_image(cursor)] * 20,
    )
    dirty_rects, buffers = [], []
    for pixels, _, dirty_rect in decode_animation(data).iter_frames():
        dirty_rects.append(dirty_rect)
        buffers.append(pixels.base.obj)
    assert dirty_rects[1:] == [np.s_[10:12, 20:25]] * 20
    assert len(set(map(id, buffers))) == 2


def test_decode_gif_from_pillow_matches_pillow():
    data = encode_with_pillow(load_sample(), "GIF")
    np.testing.assert_array_equal(decode_frames(decode_animation(data))[0], [decode_with_pillow(data)])


def test_decode_gif_code_size_above_8_is_accepted():
    assert_frames_close(
        decode_frames(decode_animation(build_2x2_gif(build_gif_image(INDICES, code_size=11)))),
        decode_frames(decode_animation(build_2x2_gif(IMAGE))),
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (build_2x2_gif(), "no image"),
        (build_2x2_gif(IMAGE, build_gif_image(INDICES, code_size=2, codes=[4, 0, 1, 5])), "LZW data is incomplete"),
        (build_2x2_gif(build_gif_image(INDICES, code_size=2, codes=[4, 0, 7, 7, 7, 5])), "invalid"),
        (build_2x2_gif(build_gif_image(INDICES, code_size=12, codes=[0])), "code size"),
        (build_2x2_gif(IMAGE, b",\0\0\0\0\xff\xff\xff\xff\0\2\1\0\0"), "too short for a 65535x65535 frame"),
        (build_2x2_gif(IMAGE, build_gif_image(np.zeros((2, 40_000), int))), "too large for the 2x2 canvas"),
    ],
    ids=range(6),
)
def test_decode_gif_corrupt_data_raises_with_cause(data, message):
    with pytest.raises(ImgquantError, match=message):
        decode_frames(decode_animation(data))


def test_decode_gif_truncated_raises_unless_at_frame_boundary():
    data = build_2x2_gif(build_gif_graphic_control(), IMAGE, build_gif_graphic_control(), IMAGE)
    frame_ends = {len(data) - 1 - len(build_gif_graphic_control() + IMAGE): 1, len(data) - 1: 2}
    for length in range(len(data)):
        # The last byte of a frame is only its block terminator.
        if frame_count := frame_ends.get(length) or frame_ends.get(length + 1):
            assert len(decode_frames(decode_animation(data[:length]))[0]) == frame_count
        else:
            with pytest.raises(ImgquantError, match=r"GIF is (truncated|damaged)"):
                decode_frames(decode_animation(data[:length]))


@given(make_mutation_strategy(make_random_gif(0)[0]))
def test_decode_gif_mutated_file_decodes_or_raises_imgquant_error(data):
    with suppress(ImgquantError):
        animation = decode_animation(data)
        if np.prod(animation.size) < 1e5:
            assert len(decode_frames(animation)[0]) == animation.frame_count


def test_decode_gif_conformance_suite_matches_chromium_and_reference(corpus, chromium):  # noqa: F811
    """Chromium takes precedence over the suite's .conf files, except for four files that only Chromium rejects."""
    paths = sorted((corpus / "gifsuite").glob("*.gif"))
    assert paths
    for path in paths:
        description = configparser.ConfigParser(interpolation=None)
        description.read(path.with_suffix(".conf"), "utf-8")
        expected = [description[name] for name in description["config"]["frames"].split(",") if name]
        try:
            browser_result = decode_in_browser(chromium, path.read_bytes())
        except BrowserDecodeError:
            browser_result = None
        if not browser_result and path.stem not in ("max-codes", "max-width", "max-height", "image-zero-width"):
            with pytest.raises(ImgquantError):
                decode_frames(decode_animation(path.read_bytes()))
            continue
        canvases, durations = decode_frames(decode_animation(path.read_bytes()))
        if browser_result:
            assert_frames_close((canvases, durations), browser_result)
        # The suite merges frames that have no delay, and never enlarges the canvas.
        start_index = 0 if len(expected) == len(canvases) else -1
        height, width = (description["config"].getint(side) for side in ("height", "width"))
        for frame, canvas, duration in zip(
            expected[start_index:], canvases[start_index:], durations[start_index:], strict=False
        ):
            pixels = np.fromfile(path.with_name(frame["pixels"]), np.uint8).reshape(height, width, 4)
            np.testing.assert_array_equal(canvas[:height, :width], zero_transparent_pixels(pixels), path.name)
            assert frame.getint("delay", 0) < 2 or duration == Fraction(frame.getint("delay"), 100)
