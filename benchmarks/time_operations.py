"""Time each encoder stage, API call and command.

Usage: time_operations.py SMALL_IMAGE LARGE_IMAGE [ANIMATION...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import find_tool, measure_call, measure_command, print_table
from PIL import Image

import imgquant
from imgquant.encoder.still.quantizer import Quantizer
from imgquant.formats.reading import read_image
from imgquant.formats.writing import encode_indexed
from imgquant.metrics.ssimulacra2 import compute_ssimulacra2
from imgquant.pipeline.config import resolve_config
from imgquant.pipeline.palette import generate_palette_from_options

CARS_CSV_PATH = Path(__file__).parent.parent / "sample_images" / "cars.csv"


def build_stage_calls(path):
    data, options = path.read_bytes(), imgquant.Options()
    rgba_image, config = read_image(data, options.max_pixels).image, resolve_config(options)
    quantizer = Quantizer(rgba_image.pixels, config)
    indexed_image = quantizer.quantize(256, 1)
    array = np.array(Image.open(path).convert("RGB"))
    return {
        "stage: read": lambda: read_image(data, options.max_pixels).image,
        "stage: importance map and histogram": lambda: Quantizer(rgba_image.pixels, config).get_histogram(256),
        "stage: k-means": lambda: generate_palette_from_options(quantizer.get_histogram(256), options),
        "stage: remap": lambda: quantizer.quantize(256, 1),
        "stage: deflate": lambda: encode_indexed(indexed_image, "png", rgba_image.metadata, options.effort),
        "stage: SSIMULACRA2": lambda: compute_ssimulacra2(rgba_image.pixels, indexed_image),
        "`quantize(array)`": lambda: imgquant.quantize(array),
        "`compress(data)`": lambda: imgquant.compress(data),
        "`kmeans(pixels, 16)`": lambda: imgquant.kmeans(array.reshape(-1, 3), 16),
        "`elbow(pixels)`": lambda: imgquant.elbow(array.reshape(-1, 3)),
    }


def build_image_commands(path, directory):
    compress = ["compress", path, "-f", "--out-dir", directory]
    half_size = len(imgquant.compress(path.read_bytes()).data) // 2
    variants = ["", "-k 16", "-k auto", "--effort fast", "--effort max", "--plain", "--score", "-q 70"]
    variants += ["--format gif", "--format webp", "--lossless", "--resize 400"]
    Image.open(path).convert("RGB").save(jpeg_path := directory / f"camera-{path.stem}.jpg", quality=90)
    (compressed_path := directory / f"compressed-{path.name}").write_bytes(imgquant.compress(path).data)
    measure_command([find_tool("imgquant"), "compress", compressed_path, "--in-place"])
    return {
        **{f"`{f'compress {variant}'.strip()}`": [*compress, *variant.split()] for variant in variants},
        "`compress --max-size` (half)": [*compress, "--max-size", half_size],
        "the same at a twentieth, with `--resize auto`": [*compress, "--max-size", half_size // 10, "--resize", "auto"],
        "`compress -k 256`, of a JPEG": ["compress", jpeg_path, "-k", 256, "-f"],
        "`compress --check`, of a compressed file": ["compress", compressed_path, "--check"],
        "`compress --html`": [*compress, "--html", directory / "a.html"],
        "`compare`": ["compare", path, compressed_path],
        "`palette`": ["palette", path],
        **build_clustering_commands(path, directory),
    }


def build_animation_commands(path, directory):
    compress = ["compress", path, "-f", "--out-dir", directory, "--format"]
    max_size = len(imgquant.compress(path, format="gif").data) * 3 // 4
    variants = [
        "gif",
        "png",
        "webp",
        "gif --effort max",
        "gif --score",
        "gif -q 70",
        "gif --resize 200",
        "png --lossless",
    ]
    return {
        **{f"`compress --format {variant}`": [*compress, *variant.split()] for variant in variants},
        "`compress --format gif --max-size` (three quarters)": [*compress, "gif", "--max-size", max_size],
        "`compress --format gif --html`": [*compress, "gif", "--html", directory / "a.html"],
    }


def build_clustering_commands(path, directory):
    return {
        "`elbow`": ["elbow", path],
        "`cluster -k 8`": ["cluster", path, "-k", 8],
        "`cluster -k 8 --plot`": ["cluster", path, "-k", 8, "-f", "--plot", directory / "plot.png"],
        "`explore`": ["explore", path, "-f", "-o", directory / "a.html"],
    }


def print_timings(header, columns, measure_seconds):
    rows = [[name, *(f"{1000 * measure_seconds(column[name]):,.0f}" for column in columns)] for name in columns[0]]
    print_table(header, rows)


def measure_command_seconds(arguments):
    return measure_command([find_tool("imgquant"), *arguments], 3)[0]


def main():
    paths = [Path(name) for name in sys.argv[1:3]] or sys.exit(__doc__)
    animations = [Path(name) for name in sys.argv[3:]]
    header = ["ms", *("{} x {}".format(*Image.open(path).size) for path in paths)]
    print_timings(header, [build_stage_calls(path) for path in paths], lambda call: measure_call(call)[0])
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print_timings(
            header,
            [build_image_commands(path, Path(tempfile.mkdtemp(dir=directory))) for path in paths],
            measure_command_seconds,
        )
        if animations:
            columns = [build_animation_commands(path, directory) for path in animations]
            print_timings(["ms", *(path.stem for path in animations)], columns, measure_command_seconds)
        rows = np.random.default_rng(0).normal(50, 10, (200_000, 7))
        np.savetxt(directory / "long.csv", rows, "%.3f", ",", header="a,b,c,d,e,f,g", comments="")
        tables = [build_clustering_commands(path, directory) for path in (CARS_CSV_PATH, directory / "long.csv")]
        print_timings(["ms", "406 rows", "200,000 rows"], tables, measure_command_seconds)


main()
