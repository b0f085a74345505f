"""Print the SSIMULACRA2 scores of pngquant's outputs for each value of its --quality.

Usage: python benchmarks/map_pngquant_quality.py DIRECTORY...

Each directory of PNGs gives one column, with the median and the range of its scores.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import find_images, find_tool, print_table

QUALITIES = (30, 40, 50, 60, 65, 70, 80, 90, 95, 100)


def measure_score(source, quality):
    with TemporaryDirectory() as directory:
        output_path = Path(directory, "output.png")
        # With a minimum of 0, pngquant writes a file even if 256 colors do not reach `quality`.
        subprocess.run([find_tool("pngquant"), f"--quality=0-{quality}", "-o", output_path, "--", source], check=True)
        comparison = subprocess.check_output(
            [sys.executable, "-m", "imgquant", "compare", "--json", source, output_path]
        )
    return json.loads(comparison)["score"]


def summarize_scores(sources, quality):
    scores = [measure_score(source, quality) for source in sources]
    return f"{median(scores):.0f} ({min(scores):.0f} to {max(scores):.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path)
    image_sets = {directory.name: find_images(directory) for directory in parser.parse_args().directories}
    print_table(
        ["pngquant quality", *(f"{name} ({len(sources)})" for name, sources in image_sets.items())],
        [[quality, *(summarize_scores(sources, quality) for sources in image_sets.values())] for quality in QUALITIES],
    )


if __name__ == "__main__":
    main()
