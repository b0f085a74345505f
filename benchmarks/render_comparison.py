"""Render the README's figure: 2x crops of each sample, the baseline's output and imgquant's output.

Usage: render_comparison.py OUTPUT
"""

import sys
import tempfile
from pathlib import Path

import oxipng
from common import build_gifsicle_command, find_tool, measure_command
from PIL import Image, ImageDraw

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "sample_images"
CROP_ORIGINS = {"astronaut.png": (150, 75), "chart.png": (490, 25), "clusters.gif": (20, 55)}
CROP_WIDTH, CROP_HEIGHT, LABEL_HEIGHT, COLUMN_GAP = 150, 80, 24, 6

figure = Image.new(
    "RGB",
    (3 * (2 * CROP_WIDTH + COLUMN_GAP) - COLUMN_GAP, len(CROP_ORIGINS) * (2 * CROP_HEIGHT + LABEL_HEIGHT)),
    "white",
)
with tempfile.TemporaryDirectory() as directory:
    for row, (name, (left, top)) in enumerate(CROP_ORIGINS.items()):
        source = SAMPLE_DIRECTORY / name
        baseline_path, output_path = Path(directory, f"baseline-{name}"), Path(directory, f"imgquant-{name}")
        if source.suffix == ".gif":
            baseline_name = "gifsicle --lossy=80"
            measure_command(build_gifsicle_command(source, baseline_path))
        else:
            baseline_name = "pngquant + oxipng"
            measure_command([find_tool("pngquant"), "-f", "--strip", "-o", baseline_path, source])
            oxipng.optimize(baseline_path, level=2)
        measure_command([find_tool("imgquant"), "compress", "-f", "-o", output_path, source])
        paths_by_label = {name: source, baseline_name: baseline_path, "imgquant": output_path}
        for column, (label, path) in enumerate(paths_by_label.items()):
            image = Image.open(path)
            image.seek(image.n_frames - 1)
            crop = image.convert("RGB").crop((left, top, left + CROP_WIDTH, top + CROP_HEIGHT))
            x, y = column * (2 * CROP_WIDTH + COLUMN_GAP), row * (2 * CROP_HEIGHT + LABEL_HEIGHT)
            figure.paste(
                crop.resize((2 * CROP_WIDTH, 2 * CROP_HEIGHT), Image.Resampling.NEAREST), (x, y + LABEL_HEIGHT)
            )
            ImageDraw.Draw(figure).text((x, y + 5), f"{label}: {path.stat().st_size:,} bytes", "black", font_size=14)
figure.save(sys.argv[1], optimize=True)
