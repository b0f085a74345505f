"""Compare imgquant's file sizes and SSIMULACRA2 scores with those of baseline tools.

The baseline is pngquant followed by oxipng for a still image, gifsicle for a GIF, and gifski for an animated PNG,
which is converted to GIF.
"""

import argparse
import math
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import oxipng
from common import build_gifsicle_command, build_gifski_command, classify_image, find_images, find_tool, print_table

import imgquant
from imgquant.encoder.frame_metrics import align_frames, score_frames
from imgquant.formats.reading import iter_frames, read_image
from imgquant.parameters import DEFAULT_MAX_PIXELS

SCORED_FRAME_COUNT = 12
EFFORTS = ("normal", "fast", "max")


def measure_size_and_score(source, data):
    """Return the size of `data` in bytes and its score against `source`, over evenly spaced frames if animated."""
    original, compressed = (read_image(encoded, DEFAULT_MAX_PIXELS) for encoded in (source.read_bytes(), data))
    pairs = align_frames(iter_frames(original), iter_frames(compressed))
    frame_stride = max(1, original.animation.frame_count // SCORED_FRAME_COUNT) if original.animation else 1
    score, _ = score_frames(islice(pairs, 0, None, frame_stride), original.image.metadata, compressed.image.metadata)
    return len(data), score


def iter_baseline_outputs(source, k, temporary_directory):
    """Yield the baseline's output bytes for each of its settings, starting with the default."""
    output_path, kind = temporary_directory / "out", classify_image(source)
    if kind == "still":
        settings = product([count for count in (256, 128, 64, 32, 16, 8, 4) if k // 16 <= count <= k], [[], ["--nofs"]])
        commands = [
            [find_tool("pngquant"), "-f", "--strip", *flags, count, "-o", output_path, source]
            for count, flags in settings
        ]
    elif kind == "gif":
        settings = [[f"--lossy={lossy}"] for lossy in (80, 0, 30, 200)]
        settings += [["--lossy=80", f"--colors={count}"] for count in (64, 32, 16)]
        commands = [build_gifsicle_command(source, output_path, *flags) for flags in settings]
    else:
        commands = [build_gifski_command(source, output_path, quality) for quality in (90, 50, 60, 70, 80, 100)]
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        data = output_path.read_bytes()
        yield oxipng.optimize_from_memory(data, level=2) if kind == "still" else data
    if kind == "still" and k == 256:
        yield oxipng.optimize_from_memory(source.read_bytes(), level=2)


def interpolate_size(score, points):
    """Interpolate the size at `score` on the Pareto front of `points`, which are (size in bytes, score) pairs."""
    pareto_front = sorted(
        (point_score, math.log(size))
        for size, point_score in points
        if not any(other_size < size and other_score >= point_score for other_size, other_score in points)
    )
    return math.exp(np.interp(score, *zip(*pareto_front, strict=True)))


def compare_image(k, source):
    """Return, per effort: (size / default baseline size, score, baseline score, size / baseline size at that score)."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        points = [
            measure_size_and_score(source, data) for data in iter_baseline_outputs(source, k, Path(temporary_directory))
        ]
    format = "png" if classify_image(source) == "still" else "gif"
    results = (
        measure_size_and_score(source, imgquant.compress(source, k, effort=effort, format=format).data)
        for effort in EFFORTS
    )
    return [
        (size / points[0][0], score, points[0][1], size / interpolate_size(score, points)) for size, score in results
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("-k", type=int, default=256, help="maximum palette size for still images")
    arguments = parser.parse_args()
    rows = []
    for directory in arguments.directories:
        with ProcessPoolExecutor() as pool:
            results = list(pool.map(partial(compare_image, arguments.k), find_images(directory)))
        (size_ratios, scores, baseline_scores, equal_score_ratios), *other_efforts = (
            zip(*effort_results, strict=True) for effort_results in zip(*results, strict=True)
        )
        worst_score_gap = min(np.subtract(scores, baseline_scores))
        rows.append(
            [directory.name, f"{mean(baseline_scores):.1f}", f"{geometric_mean(size_ratios):.0%} / {mean(scores):.1f}"]
        )
        rows[-1] += [f"{max(size_ratios):.0%}", f"{worst_score_gap:+.1f}", f"{geometric_mean(equal_score_ratios):.0%}"]
        rows[-1] += [
            f"{geometric_mean(size_ratios):.0%} / {mean(scores):.1f}" for size_ratios, scores, _, _ in other_efforts
        ]
    header = ["Set", "Baseline's score", "Size / score", "Largest size", "Worst score gap", "At an equal score"]
    print_table([*header, *(f"`--effort {effort}`" for effort in EFFORTS[1:])], rows)


if __name__ == "__main__":
    main()
