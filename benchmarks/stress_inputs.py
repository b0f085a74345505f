"""Measure the time and memory of imgquant and pngquant on extreme inputs generated from one photo.

Usage: stress_inputs.py PHOTO
"""

import struct
import sys
import tempfile
from pathlib import Path

import av
import deflate
import numpy as np
from common import build_pngquant_batch_command, find_images, find_tool, measure_command, print_table
from PIL import Image, ImageDraw

from imgquant.formats.png.chunks import serialize_chunks


def make_noise(side):
    return np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)


def save_image(pixels, path):
    if pixels.dtype == np.uint8:
        Image.fromarray(pixels).save(path, compress_level=1, quality=90)
        return
    # Pillow cannot write 16-bit color.
    rows = np.pad(pixels.astype(">u2").reshape(len(pixels), -1).view(np.uint8), ((0, 0), (1, 0)))
    header = struct.pack(">IIBBBBB", *pixels.shape[1::-1], 16, 2, 0, 0, 0)
    stream = deflate.zlib_compress(rows.ravel().data, 1)
    with open(path, "wb") as file:
        file.writelines(serialize_chunks([(b"IHDR", header), (b"IDAT", stream), (b"IEND", b"")]))


def save_recording(photo, seconds, path):
    """Write a 1080p, 30 fps H.264 video of a moving pointer over a document with typing and periodic scrolling."""
    document = Image.new("RGB", (1920, 6000), "white")
    document.paste(Image.fromarray(photo), (1100, 200))
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "18"}, width=1920, height=1080)
        scroll_offset = 0
        for index in range(30 * seconds):
            ImageDraw.Draw(document).text(
                (40 + index % 12 * 80, 40 + index // 12 * 26), f"{index**2:x}", "black", font_size=18
            )
            scroll_offset += 25 * (index % 120 >= 110)
            screen = document.crop((0, scroll_offset, 1920, scroll_offset + 1080))
            ImageDraw.Draw(screen).circle((900 + 500 * np.sin(index / 40), 500 + 300 * np.cos(index / 23)), 9, "red")
            container.mux(stream.encode(av.VideoFrame.from_image(screen)))
        container.mux(stream.encode())


def main(photo, directory):
    def tile_photo(width, height):
        return np.tile(photo, (height // photo.shape[0] + 1, width // photo.shape[1] + 1, 1))[:height, :width]

    generators = {
        "1 MP photo.png": lambda: tile_photo(1000, 1000),
        "10 MP photo.png": lambda: tile_photo(3162, 3162),
        "100 MP photo.png": lambda: tile_photo(10_000, 10_000),
        "10 MP JPEG.jpg": lambda: tile_photo(3162, 3162),
        "100 MP photo, 16 bits.png": lambda: tile_photo(10_000, 10_000).astype(np.uint16) << 8 | make_noise(10_000),
        "10 MP of noise.png": lambda: make_noise(3162),
        "100 MP of noise.png": lambda: make_noise(10_000),
        "all 16.7 million colors.png": lambda: np.indices((256,) * 3, np.uint8).T.reshape(4096, 4096, 3),
        "16 MP of one color.png": lambda: np.full((4000, 4000, 3), 77, np.uint8),
        "50,000 x 20 strip.png": lambda: tile_photo(50_000, 20),
    }
    rows, output_path = [], directory / "out.png"

    def add_row(name, imgquant_arguments, baseline_command):
        measurements = [
            *measure_command([find_tool("imgquant"), "compress", "-f", "-k", 256, *imgquant_arguments]),
            *(measure_command(baseline_command) if baseline_command else ()),
        ]
        cells = [f"{value:,.{0 if column_index % 2 else 2}f}" for column_index, value in enumerate(measurements)]
        rows.append([name, *cells, *["-"] * (4 - len(cells))])

    for name, generate in generators.items():
        path = directory / name
        save_image(generate(), path)
        add_row(
            path.stem,
            [path, "-o", output_path],
            path.suffix == ".png" and [find_tool("pngquant"), "-f", "-o", output_path, path],
        )
    for stem, options in [
        *(("10 MP photo", options) for options in ("--score", "-q 70", "--format gif", "--format webp")),
        *(("100 MP of noise", options) for options in ("--plain", "--format webp")),
    ]:
        source = directory / f"{stem}.png"
        add_row(f"{source.stem}, `{options}`", [source, *options.split(), "--out-dir", directory / "other"], None)

    for seconds in (6, 60):
        save_recording(photo, seconds, video := directory / f"{seconds}.mp4")
        for options in ("", "--resize 800 --fps 12")[: 1 + seconds // 60]:
            name = f"{seconds} s of 1080p screen recording" + f", `{options}`" * bool(options)
            add_row(name, [video, *options.split(), "-o", directory / "out.gif"], None)

    icon = Image.open(Path(__file__).parent.parent / "sample_images" / "icon.png")
    for count in (1000, 10_000):
        icon_directory = directory / str(count)
        icon_directory.mkdir()
        for index in range(count):
            icon.resize((32, 32)).rotate(index / 7, Image.Resampling.BILINEAR).save(icon_directory / f"{index}.png")
        baseline_command = build_pngquant_batch_command(find_images(icon_directory), directory / "list")
        add_row(
            f"{count:,} icons of 32 x 32", [icon_directory, "--out-dir", directory / f"small-{count}"], baseline_command
        )
    print_table(["input", "seconds", "MB", "pngquant's seconds", "pngquant's MB"], rows)


with tempfile.TemporaryDirectory() as temporary_directory:
    main(np.array(Image.open(sys.argv[1]).convert("RGB")), Path(temporary_directory))
