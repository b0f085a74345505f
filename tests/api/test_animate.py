import io
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from animation_builders import decode_animation_with_pillow
from browser import chromium, decode_in_browser  # noqa: F401
from helpers import decode_with_pillow, encode_with_pillow, load_sample, open_image
from PIL import Image, PngImagePlugin

import imgquant


def make_frames(frame_count=4, size=(32, 24)):
    frames = np.full((frame_count, *size[::-1], 4), (20, 40, 200, 255), np.uint8)
    for index, frame in enumerate(frames):
        frame[4:12, 4 * index : 4 * index + 4] = 250, 120, 0, 255
    return frames


def iter_reused_buffer(frames):
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[:] = frame
        yield buffer


def iter_reused_path(frames):
    for frame in frames:
        Image.fromarray(frame).save("frame.png")
        yield "frame.png"


def write_frames(frames):
    paths = [f"{index}.png" for index in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    return paths


def fill_spool(frames):
    spool = imgquant.FrameSpool()
    for frame in iter_reused_buffer(frames):
        spool.append(frame)
    return spool


@pytest.mark.parametrize(
    "convert",
    [list, np.array, iter_reused_buffer, iter_reused_path, write_frames, fill_spool, lambda f: map(Image.fromarray, f)],
)
def test_animate_any_frame_source_gives_exact_frames(convert, working_directory):
    result = imgquant.animate(convert(make_frames()), 20)
    canvases, durations, play_count = decode_animation_with_pillow(result.data)
    assert np.array_equal(canvases, make_frames())
    assert (result.format, list(durations), play_count) == ("gif", [50] * 4, 0)


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_animate_edited_output_plays_in_chromium(format, chromium):  # noqa: F811
    frames = make_frames()
    edits = {"start": 0.1, "end": "0:00.8", "crop": "20x10+2+3", "speed": 2, "pad": "24x24", "hold": 1, "loop": 3}
    result = imgquant.animate(iter(frames), durations=[0.2, 0.4, 0.4, 0.2], format=format, **edits)
    played = decode_in_browser(chromium, result.data)
    assert np.array_equal(played.frames, np.pad(frames[:3, 3:13, 2:22], ((0, 0), (7, 7), (2, 2), (0, 0))))
    assert played.durations == [Fraction(1, 20), Fraction(1, 5), Fraction(11, 10)]
    assert played.play_count == 3


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([], {}, "frames is empty"),
        (make_frames()[0], {}, "not one ndarray"),
        ([None], {}, "frame 1: expected a uint8 array"),
        ([*make_frames(1), *make_frames(1, (24, 32))], {}, "frame 2: its size is 24x32, but the first frame is 32x24"),
        (["missing.png"], {}, "missing.png: no such file"),
        (make_frames(), {"durations": [1, 2]}, "2 values for 4 frames"),
        (make_frames(), {"durations": 0}, "each duration"),
        (make_frames(), {"durations": 30_000}, "24 hours"),
        (make_frames(), {"fps": 0}, "fps must be"),
        (make_frames(), {"max_pixels": 100}, "over the limit"),
        (make_frames(), {"lop": 1}, "did you mean loop"),
    ],
)
def test_animate_invalid_argument_names_the_cause(frames, options, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.animate(frames, **options)


def test_animate_tagged_frames_are_oriented_and_converted_to_one_color_space(working_directory):
    gray, info, exif = Image.new("RGB", (4, 6), (128,) * 3), PngImagePlugin.PngInfo(), Image.Exif()
    info.add(b"gAMA", (100_000).to_bytes(4))
    exif[274] = 6
    gray.save("linear.png", pnginfo=info)
    Image.new("RGB", (6, 4), (128,) * 3).save("rotated.jpg", exif=exif)
    canvases, _, _ = decode_animation_with_pillow(imgquant.animate(["linear.png", "rotated.jpg"], format="png").data)
    assert [(canvas.shape, canvas[0, 0, 0]) for canvas in canvases] == [((6, 4, 4), 188), ((6, 4, 4), 128)]
    shared = imgquant.animate(["linear.png"] * 2, format="png").data
    assert (open_image(shared).info["gamma"], decode_with_pillow(shared)[0, 0, 0]) == (1, 128)


def test_animate_generator_peak_memory_is_independent_of_frame_count():
    def measure_peak(frame_count):
        tracemalloc.start()
        imgquant.animate(np.full((150, 200), index % 2, np.uint8) for index in range(frame_count))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    measure_peak(2)  # Loads the lazy imports.
    assert measure_peak(150) < measure_peak(30) + 120 * 150 * 200 * 4 / 4


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_animate_frame_with_no_remapped_change_extends_its_predecessor(format):
    frames = np.array([load_sample()[:48, :48]] * 4)
    frames[1, 20, 20, 0] ^= 1
    frames[2:, :16] = 255 - frames[2:, :16]
    frames[3, 40, 20, 0] ^= 1
    result = imgquant.animate(frames, k=8, format=format, score=True)
    assert list(decode_animation_with_pillow(result.data)[1]) == [200, 200]
    assert (result.report.frames, result.report.duration) == (2, 0.4)


@pytest.mark.parametrize("is_animated", [False, True])
def test_gif_semitransparent_pixels_add_note_that_names_matte(is_animated):
    frames = make_frames(2)
    frames[1, 0, 0, 3] = 100

    def get_message(**options):
        if is_animated:
            return imgquant.animate(frames, **options).report.message or ""
        return imgquant.compress(io.BytesIO(encode_with_pillow(frames[1])), **options).report.message or ""

    assert "--matte" in get_message(format="gif")
    assert "--matte" not in get_message(format="gif", matte="fff") + get_message(format="png")
