import io
import json
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import png
from PIL import Image, ImageDraw

PROJECT_ROOT = Path(__file__).resolve().parent.parent
SAMPLE_DIRECTORY = PROJECT_ROOT / "sample_images"
SMALL_PHOTO_PATH = SAMPLE_DIRECTORY / "astronaut-128.png"
CLI_COMMAND = [sys.executable, "-m", "imgquant"]
TIMEOUT_SECONDS = 300  # A command that hangs fails its test instead of blocking the suite.


def restore_sigint():
    """Reset SIGINT, as a `preexec_fn`: a shell starts background jobs with it ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run_cli(*arguments, expected_status=0, stdin=b"", **options):
    """Run the CLI in a subprocess and check its exit status. `options` are passed to `subprocess.run`."""
    process = subprocess.run(
        [*CLI_COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=TIMEOUT_SECONDS, **options
    )
    assert process.returncode == expected_status, process.stderr.decode()
    assert b"Traceback" not in process.stderr
    return process


def run_cli_json(*arguments, **options):
    return [json.loads(line) for line in run_cli(*arguments, "--json", **options).stdout.splitlines()]


def run_cli_error(*arguments, expected_status=1, **options):
    """Return the error message of a failing command, which must be a single line."""
    (line,) = run_cli(*arguments, expected_status=expected_status, **options).stderr.decode().splitlines()
    return line


def load_sample(name="astronaut-128.png", mode="RGB"):
    with Image.open(SAMPLE_DIRECTORY / name) as image:
        return np.array(image.convert(mode))


def encode_with_pillow(image, format="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, format, **options)
    return buffer.getvalue()


def open_image(data):
    return Image.open(io.BytesIO(data))


def decode_with_pillow(data):
    return np.array(open_image(data).convert("RGBA"))


def decode_with_pypng(data):
    """Decode a PNG to uint8 RGBA (height, width, 4) without Pillow. Pixels with alpha 0 are zeroed."""
    width, height, rows, info = png.Reader(bytes=data).read()
    samples = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if info["planes"] == 1 and not info["greyscale"]:
        pixels = np.array([(*entry, 255)[:4] for entry in info["palette"]])[samples[..., 0]]
    else:
        scaled = np.floor(samples * 255 / (2 ** info["bitdepth"] - 1) + 0.5)
        pixels = np.full((height, width, 4), 255)
        pixels[..., :3] = scaled[..., : 1 if info["greyscale"] else 3]
        if info["alpha"]:
            pixels[..., 3] = scaled[..., -1]
        elif "transparent" in info:
            pixels[(samples == info["transparent"]).all(axis=2), 3] = 0
    return zero_transparent_pixels(pixels.astype(np.uint8))


def zero_transparent_pixels(pixels):
    return pixels * (pixels[..., 3:] > 0)


def read_png_chunks(data):
    return dict(png.Reader(bytes=data).chunks())


def build_png_chunk(chunk_type, chunk_data):
    crc = zlib.crc32(chunk_type + chunk_data)
    return struct.pack(">I", len(chunk_data)) + chunk_type + chunk_data + struct.pack(">I", crc)


def insert_chunks_after_ihdr(data, *chunks):
    """Insert (type, data) `chunks` at byte 33, where the signature and IHDR end."""
    return data[:33] + b"".join(build_png_chunk(*chunk) for chunk in chunks) + data[33:]


def count_colors(pixels):
    return len(np.unique(pixels.reshape(-1, pixels.shape[-1]), axis=0))


def make_noise(height, width, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def make_text_screenshot():
    """Return a 224x160 RGB screenshot: antialiased text in two colors under a title bar."""
    image = Image.new("RGB", (224, 160), (246, 246, 244))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 223, 20), (50, 70, 110))
    draw.text((6, 2), "Trains this week", "white", font_size=14)
    for line in range(7):
        color = (30, 90, 200) if line % 2 else (20, 20, 20)
        draw.text((6, 26 + 18 * line), f"Train {line * 937 + 41} left platform {line * 7}", color, font_size=14)
    return np.array(image)


def make_blobs(k, dimensions=2, points_per_cluster=60, seed=0):
    """Return points from `k` unit-variance Gaussian clusters whose centers are more than 20 apart."""
    rng = np.random.default_rng(seed)
    centers = []
    while len(centers) < k:
        candidate = rng.uniform(0, 40 * k ** (1 / dimensions), dimensions)
        if all(np.linalg.norm(candidate - other) > 20 for other in centers):
            centers.append(candidate)
    return np.repeat(centers, points_per_cluster, axis=0) + rng.normal(size=(k * points_per_cluster, dimensions))


def insert_chunks_after_idat(data, *chunks):
    """Insert (type, data) `chunks` directly before IEND."""
    return data[:-12] + b"".join(build_png_chunk(*chunk) for chunk in chunks) + data[-12:]


def encode_with_pypng(samples, **layout):
    """Encode `samples` (height, width, channels) as a PNG. `layout` is passed to `png.Writer`."""
    buffer, (height, width, _) = io.BytesIO(), samples.shape
    png.Writer(width, height, **layout).write(buffer, samples.reshape(height, -1).tolist())
    return buffer.getvalue()


def decode_normalized_samples(data):
    """Decode a PNG to float RGBA in 0..1 at full precision, including the RGB of pixels with alpha 0."""
    width, height, rows, info = png.Reader(bytes=data).asRGBA()
    return np.array([list(row) for row in rows]).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
