"""Compare the wall time of imgquant and the baseline, with one process per image and as a batch.

Usage: compare_speed.py DIRECTORY...
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from common import (
    build_gifsicle_command,
    build_gifski_command,
    build_pngquant_batch_command,
    classify_image,
    find_images,
    find_tool,
    measure_command,
    print_table,
)

# imgquant's k and effort, and pngquant's --speed, whose default is 4.
SETTINGS = [(256, "normal", 4), (16, "normal", 4), (256, "fast", 10)]
REPEAT_COUNT, MAX_SINGLE_IMAGE_COUNT = 3, 6


def measure_speedup(imgquant_command, baseline_command, temporary_directory):
    """Return the median ratio of the baseline's wall time to imgquant's, over alternating runs."""
    ratios = []
    for _ in range(REPEAT_COUNT):
        # Use an empty directory for each run, because imgquant does not rewrite an output whose bytes are unchanged.
        with tempfile.TemporaryDirectory(dir=temporary_directory) as output_directory:
            baseline_seconds, _ = measure_command(baseline_command)
            imgquant_seconds, _ = measure_command([*imgquant_command, "--out-dir", output_directory])
        ratios.append(baseline_seconds / imgquant_seconds)
    return median(ratios)


def compare_speed(sources, temporary_directory, k, effort, speed):
    imgquant_command = [find_tool("imgquant"), "compress", "-k", k, "--effort", effort]
    if (kind := classify_image(sources[0])) != "still":
        if (k, effort) != (256, "normal"):
            return "-"
        build_baseline_command = build_gifsicle_command if kind == "gif" else build_gifski_command
        imgquant_command += ["--format", "gif"]
        speedups = (
            measure_speedup(
                [*imgquant_command, path],
                build_baseline_command(path, temporary_directory / "out"),
                temporary_directory,
            )
            for path in sources
        )
        return f"{geometric_mean(speedups):.2f}x"
    options = ["--force", "--strip", "--speed", speed, k]
    baseline_command = [find_tool("pngquant"), *options, "-o", temporary_directory / "out.png"]
    list_path = temporary_directory / "list"
    single_speedup = geometric_mean(
        measure_speedup([*imgquant_command, path], [*baseline_command, path], temporary_directory)
        for path in sources[:: -(-len(sources) // MAX_SINGLE_IMAGE_COUNT)]
    )
    batch_speedup = measure_speedup(
        [*imgquant_command, "--files-from", list_path],
        build_pngquant_batch_command(sources, list_path, *options),
        temporary_directory,
    )
    return f"{single_speedup:.2f}x / {batch_speedup:.2f}x"


rows = []
for directory in map(Path, sys.argv[1:] or sys.exit(__doc__)):
    with tempfile.TemporaryDirectory() as copy_directory:
        # Copy the inputs, because pngquant writes a batch's results beside its inputs.
        sources = [
            path.copy(Path(copy_directory, f"{index}{path.suffix}"))
            for index, path in enumerate(find_images(directory))
        ]
        rows.append([directory.name, *(compare_speed(sources, Path(copy_directory), *setting) for setting in SETTINGS)])
print_table(["single / batch", *(f"k={k}, {effort}" for k, effort, _ in SETTINGS)], rows)
