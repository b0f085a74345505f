import struct
import zlib
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from animation_builders import (
    FrameSpec,
    assert_frames_close,
    build_apng_chunks,
    build_png,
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
from imgquant.formats.png import animation_decoder, chunks

SIZE = (11, 9)
NOISE_IMAGE = make_noise(*SIZE[::-1], 4)
PALETTE = [(200, 0, 0, 0), (0, 200, 0, 120), (0, 0, 200, 255), (7, 8, 9, 255)]
LAYOUTS = {
    "gray 1": {"greyscale": True, "bitdepth": 1},
    "gray 2, color key": {"greyscale": True, "bitdepth": 2, "transparent": 1},
    "gray 8, color key": {"greyscale": True, "transparent": 85},
    "gray 16, color key": {"greyscale": True, "bitdepth": 16, "transparent": 85 * 257},
    "gray and alpha": {"greyscale": True, "alpha": True},
    "gray and alpha 16": {"greyscale": True, "alpha": True, "bitdepth": 16},
    "RGB": {"greyscale": False},
    "RGB, color key": {"greyscale": False, "transparent": (85, 85, 85)},
    "RGB 16, color key": {"greyscale": False, "bitdepth": 16, "transparent": (85 * 257,) * 3},
    "RGBA": {"greyscale": False, "alpha": True},
    "RGBA 16": {"greyscale": False, "alpha": True, "bitdepth": 16},
    "palette 2": {"palette": PALETTE, "bitdepth": 2},
    "palette 8, opaque": {"palette": [entry[:3] for entry in PALETTE]},
}
# IHDR, acTL, IDAT, then fcTL and fdAT twice, and IEND.
VALID_CHUNKS = build_apng_chunks(
    [FrameSpec(NOISE_IMAGE), FrameSpec(NOISE_IMAGE[:4, :4], 2, 2)], default_image=NOISE_IMAGE
)


def decode_animation(data):
    return animation_decoder.decode_animation(chunks.parse_chunks(data))


def convert_to_layout(pixels, layout):
    """Reduce `pixels` to 4 levels per channel in the pypng `layout`, so that some match the tRNS color key."""
    if "palette" in layout:
        return pixels[..., :1] % 4
    channel_count = (1 if layout["greyscale"] else 3) + layout.get("alpha", 0)
    return pixels[..., :channel_count].astype(int) % 4 * (2 ** layout.get("bitdepth", 8) - 1) // 3


@pytest.mark.parametrize("has_default_image", [False, True])
@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
def test_decode_apng_any_layout_matches_chromium(chromium, name, interlace, has_default_image):  # noqa: F811
    layout, seed = LAYOUTS[name], list(LAYOUTS).index(name)
    frame_specs = [
        *([] if has_default_image else [FrameSpec(NOISE_IMAGE, disposal=seed % 3)]),
        *make_random_frames(seed, SIZE, alphas=range(4)),
    ]
    frame_specs = [
        frame_spec._replace(pixels=convert_to_layout(frame_spec.pixels, layout)) for frame_spec in frame_specs
    ]
    default_image = convert_to_layout(NOISE_IMAGE, layout) if has_default_image else None
    data = build_png(
        build_apng_chunks(frame_specs, default_image=default_image, play_count=seed, interlace=interlace, **layout)
    )
    animation, browser_result = decode_animation(data), decode_in_browser(chromium, data)
    assert_frames_close(decode_frames(animation), browser_result, tolerance=1)
    assert (animation.frame_count, animation.play_count) == (len(browser_result.frames), browser_result.play_count)


@pytest.mark.parametrize("default_image", [None, 255 - NOISE_IMAGE], ids=["first-frame", "separate-default-image"])
def test_decode_apng_single_frame_matches_chromium(chromium, default_image):  # noqa: F811
    data = build_png(build_apng_chunks([FrameSpec(NOISE_IMAGE)], default_image=default_image))
    assert chunks.is_animated(chunks.parse_chunks(data))
    np.testing.assert_array_equal(decode_frames(decode_animation(data))[0], decode_in_browser(chromium, data).frames)


def test_is_animated_still_png_returns_false():
    assert not chunks.is_animated(chunks.parse_chunks(encode_with_pillow(NOISE_IMAGE)))


@given(st.integers(0, 10**6))
def test_decode_apng_random_frames_match_naive_compositor(seed):
    frame_specs = make_random_frames(seed, SIZE, alphas=(0, 100, 200, 255))
    data = build_png(build_apng_chunks(frame_specs, default_image=NOISE_IMAGE))
    assert_frames_close(decode_frames(decode_animation(data)), composite_naively(SIZE, frame_specs), tolerance=2)


def patch_chunk(index, offset, field):
    """Return VALID_CHUNKS with the bytes `field` written at `offset` of the chunk at `index`."""
    chunk_type, chunk_data = VALID_CHUNKS[index]
    return [
        *VALID_CHUNKS[:index],
        (chunk_type, chunk_data[:offset] + field + chunk_data[offset + len(field) :]),
        *VALID_CHUNKS[index + 1 :],
    ]


def select_chunks(*indices):
    return [VALID_CHUNKS[index] for index in indices]


@pytest.mark.parametrize(
    ("numerator", "denominator", "expected_seconds"),
    [(1, 60, "1/60"), (50, 0, "1/2"), (0, 1, "1/10"), (10, 1000, "1/10"), (65535, 1, 65535)],
)
def test_decode_apng_delay_fraction_gives_duration(numerator, denominator, expected_seconds):
    data = build_png(patch_chunk(3, 20, struct.pack(">2H", numerator, denominator)))
    _, durations = decode_frames(decode_animation(data))
    assert durations[0] == Fraction(expected_seconds)


CORRUPT_CHUNKS = {
    "no acTL": select_chunks(0, 2, 3, 4, 5, 6, 7),
    "two acTL": select_chunks(0, 1, 1, 2, 3, 4, 5, 6, 7),
    "acTL after IDAT": select_chunks(0, 2, 1, 3, 4, 5, 6, 7),
    "no IDAT": select_chunks(0, 1, 3, 4, 5, 6, 7),
    "no fcTL": select_chunks(0, 1, 2, 4, 5, 6, 7),
    "no last fdAT": select_chunks(0, 1, 2, 3, 4, 5, 7),
    "no frames": select_chunks(0, 1, 2, 7),
    "repeated fdAT": select_chunks(0, 1, 2, 3, 4, 4, 5, 6, 7),
    "reordered": select_chunks(0, 1, 2, 5, 6, 3, 4, 7),
    **{f"num_frames={count}": patch_chunk(1, 0, count.to_bytes(4)) for count in (0, 1, 3, 2**31)},
    "sequence starts at 1": patch_chunk(3, 0, (1).to_bytes(4)),
    "zero width": patch_chunk(5, 4, bytes(4)),
    "frame outside canvas": patch_chunk(5, 12, (8).to_bytes(4)),
    "too few rows": patch_chunk(5, 8, (5).to_bytes(4)),
    "too many rows": patch_chunk(5, 8, (3).to_bytes(4)),
    "unknown disposal": patch_chunk(5, 24, b"\3"),
    "unknown blend": patch_chunk(5, 25, b"\2"),
    "unknown filter": patch_chunk(6, 4, zlib.compress(b"\7" * 68)),
}


@pytest.mark.parametrize("name", CORRUPT_CHUNKS)
def test_decode_apng_corrupt_structure_raises(name):
    data = build_png(CORRUPT_CHUNKS[name])
    assert chunks.is_animated(chunks.parse_chunks(data))
    with pytest.raises(ImgquantError, match="fetch or export it again"):
        decode_frames(decode_animation(data))


@given(st.data())
def test_decode_apng_mutated_chunk_decodes_or_raises_imgquant_error(data_strategy):
    index = data_strategy.draw(st.integers(0, len(VALID_CHUNKS) - 2))
    with suppress(ImgquantError):
        animation = decode_animation(
            build_png(patch_chunk(index, 0, data_strategy.draw(make_mutation_strategy(VALID_CHUNKS[index][1]))))
        )
        if animation.size[0] * animation.size[1] < 1e5:
            assert len(decode_frames(animation)[0]) == animation.frame_count


def test_decode_apng_conformance_suite_matches_chromium(corpus, chromium):  # noqa: F811
    files = {int(path.stem): path.read_bytes() for path in (corpus / "apngsuite").glob("*.png")}
    assert files
    for case_number, data in files.items():
        if case_number >= 39:  # The suite's invalid files start at this number.
            with pytest.raises(ImgquantError):
                decode_frames(decode_animation(data))
        elif chunks.is_animated(chunks.parse_chunks(data)):
            decoded, browser_result = decode_frames(decode_animation(data)), decode_in_browser(chromium, data)
            np.testing.assert_array_equal(decoded[0], browser_result.frames, case_number)
            if len(browser_result.frames) > 1:  # Chromium reports no delay for a single frame.
                assert decoded[1] == browser_result.durations
