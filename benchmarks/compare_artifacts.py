"""Compare the worst region of each still with pngquant's: python compare_artifacts.py DIRECTORY..."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
from artifact_metrics import measure_banding, measure_color_error
from common import find_images, find_tool, print_table
from PIL import Image

import imgquant


def decode_rgba(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))


def measure_output(source, data):
    output = decode_rgba(data)
    backgrounds = (230,) if source[..., 3].min() == 255 else (25, 230)
    banding = max(measure_banding(source, output, background) for background in backgrounds)
    return banding, measure_color_error(source, output)


def measure_directory(directory):
    figures = []
    for path in find_images(directory):
        data = path.read_bytes()
        peer_data = subprocess.run([find_tool("pngquant"), "-"], input=data, capture_output=True, check=True).stdout
        figures.append(
            [measure_output(decode_rgba(data), output) for output in (imgquant.compress(data).data, peer_data)]
        )
    (banding, color_error), (peer_banding, peer_color_error) = np.max(figures, axis=0)
    return directory.name, f"{banding:.2f}", f"{peer_banding:.2f}", f"{color_error:.0f}", f"{peer_color_error:.0f}"


if __name__ == "__main__":
    rows = [measure_directory(Path(name)) for name in sys.argv[1:] or sys.exit(__doc__)]
    print_table(["Set", "Worst banding", "pngquant's", "Worst color error", "pngquant's"], rows)
