"""The matplotlib animation writer, with matplotlib's PillowWriter as the oracle."""

import tracemalloc
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

from imgquant import ImgquantError
from imgquant.matplotlib import ImgquantWriter

pytestmark = pytest.mark.usefixtures("working_directory")


def create_animation(on_frame=lambda index: None):
    figure = Figure(figsize=(1.13, 0.81))
    (line,) = figure.add_axes((0.1, 0.1, 0.8, 0.8), xticks=[], yticks=[]).plot([0, 3], [0, 3])

    def draw_frame(index):
        on_frame(index)
        line.set_ydata([0, index])

    return FuncAnimation(figure, draw_frame, frames=3, interval=80)


def read_frames(path):
    with Image.open(path) as image:
        frames = [(np.array(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
        return image.format, np.array([pixels for pixels, _ in frames], int), [duration for _, duration in frames]


@pytest.mark.parametrize(("name", "format"), [("a.gif", "GIF"), ("a.apng", "PNG"), (Path("a.webp"), "WEBP")], ids=str)
def test_writer_by_name_matches_pillow_writer(name, format):
    animation = create_animation()
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        animation.save("expected.png", writer="pillow", dpi=70)
        animation.save(name, writer="imgquant", dpi=70, bitrate=1, extra_args=["-y"], metadata={"title": "a"})
    _, expected_pixels, _ = read_frames("expected.png")
    actual_format, pixels, durations = read_frames(name)
    assert (actual_format, durations) == (format, [80] * 3)
    assert np.abs(pixels - expected_pixels).mean() < np.abs(np.diff(expected_pixels, axis=0)).mean() / 4


def test_writer_instance_applies_options_and_keeps_transparency():
    animation, writer = create_animation(), ImgquantWriter(fps=20, palette="00000000,000000,0000ff")
    for name in ("a.gif", "b.png"):
        animation.save(name, writer=writer, savefig_kwargs={"transparent": True})
        _, pixels, durations = read_frames(name)
        assert (durations, Path(name).read_bytes()) == ([50] * 3, writer.result.data)
        assert not pixels[:, 0, 0, 3].any()
        assert {*map(tuple, pixels[pixels[..., 3] > 0])} == {(0, 0, 0, 255), (0, 0, 255, 255)}


def test_writer_error_while_drawing_preserves_existing_file():
    Path("a.gif").write_text("old")
    with pytest.raises(ZeroDivisionError):
        create_animation(lambda index: 1 / (2 - index)).save("a.gif", writer="imgquant")
    assert Path("a.gif").read_text() == "old"


def test_writer_invalid_suffix_or_option_raises_before_drawing():
    with pytest.raises(ImgquantError, match=r"cannot write \.mp4"):
        create_animation(pytest.fail).save("a.mp4", writer="imgquant")
    with pytest.raises(ImgquantError, match="did you mean quality"):
        ImgquantWriter(qualty=80)


def test_writer_grabbed_frames_do_not_accumulate_in_memory():
    figure, writer = Figure(figsize=(2, 2)), ImgquantWriter()
    with writer.saving(figure, "a.gif", 100):
        writer.grab_frame()
        tracemalloc.start()
        for index in range(30):
            figure.set_facecolor((index / 30, 0, 0))
            writer.grab_frame()
        retained_bytes, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert retained_bytes < 6 * 200 * 200 * 4
    assert writer.result.report.frames == 31
