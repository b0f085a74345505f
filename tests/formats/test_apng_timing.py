import io
from fractions import Fraction

import numpy as np
import pytest
from animation_builders import decode_frames
from browser import chromium, decode_in_browser  # noqa: F401
from helpers import run_cli
from PIL import Image
from video_builders import encode_video, make_gray_frames

import imgquant
from imgquant.formats.decoding import decode_file


def read_durations(data):
    return decode_frames(decode_file(data, 10**6).animation)[1]


@pytest.mark.parametrize("ticks", [[1] * 30, [1, 2, 7, 61, 1001, 3599, 5]], ids=["60 fps", "variable"])
def test_compress_video_to_apng_plays_without_drift_in_chromium(ticks, chromium):  # noqa: F811
    output = imgquant.compress(encode_video(make_gray_frames(len(ticks)), ticks=ticks, rate=60), format="png").data
    durations = decode_in_browser(chromium, output).durations
    assert durations == read_durations(output)
    np.testing.assert_allclose(np.cumsum(np.array(durations, float)), np.cumsum(ticks) / 60, atol=0.0005)


@pytest.mark.parametrize("options", [[], ["--lossless"]], ids=str)
def test_compress_in_place_apng_with_fractional_delays_preserves_timing(options, working_directory):
    first, *others = (Image.fromarray(frame) for frame in make_gray_frames(30))
    source = io.BytesIO()
    first.save(source, "PNG", save_all=True, append_images=others, duration=1000 / 30, compress_level=0)
    assert read_durations(source.getvalue()) == [Fraction(1, 30)] * 30
    (path := working_directory / "a.png").write_bytes(source.getvalue())
    run_cli("compress", "a.png", "--in-place", *options)
    assert path.stat().st_size < len(source.getvalue())
    timestamps = np.cumsum(np.array(read_durations(path.read_bytes()), float))
    np.testing.assert_allclose(timestamps, np.arange(1, 31) / 30, atol=0.0005)
