"""Data images are detected, and stay exact when the result overwrites the input."""

import numpy as np
import pytest
from helpers import decode_with_pillow, encode_with_pillow, load_sample, open_image
from PIL import Image, ImageDraw, ImageSequence

import imgquant
from imgquant.image.packed import view_packed
from imgquant.pipeline.compress import compress_bytes
from imgquant.pipeline.data_images import DataKind, classify_data_image


def make_field(rng, size, exponent=None):
    """Return fractal noise (size, size) in 0..1. A higher `exponent` gives a smoother field."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) + 1 / size
    spectrum = np.fft.rfft2(rng.normal(size=(size, size))) / frequency ** (exponent or rng.uniform(1.7, 3))
    field = np.fft.irfft2(spectrum, (size, size))
    return (field - field.min()) / np.ptp(field)


def stack_channels(*channels):
    return np.clip(np.dstack(np.broadcast_arrays(*channels)).round(), 0, 255).astype(np.uint8)


def pack_integers(values, order):
    """Pack `values` into RGBA pixels. `order` names the channels from the most significant byte to the least."""
    pixels = np.full((*values.shape, 4), (0, 0, 0, 255), np.uint8)
    for index, channel in enumerate(reversed(order)):
        pixels[..., "RGBA".index(channel)] = values.astype(np.int64) >> 8 * index & 255
    return pixels


def make_packed_integer_image(rng, size, variant):
    field = make_field(rng, size)
    if variant == "sea":
        field = np.maximum(field - np.quantile(field, rng.uniform(0.5, 0.9)), 0)
        field /= field.max()
    meters = field * np.exp(rng.uniform(np.log(400), np.log(6000)))
    if variant == "terrarium":
        return pack_integers((meters / rng.choice([1, 100]) + 32768) * 256, "RGB")
    if variant == "whole-meters":
        return pack_integers(meters + 32768, "RG")
    if variant in ("terrain-rgb", "sea", "nodata"):
        values = (meters / rng.choice([1, 5]) + 10000) * 10
        return pack_integers(values * (rng.random(field.shape) > 0.03 * (variant == "nodata")), "RGB")
    if variant == "planes":
        y, x = np.mgrid[:size, :size] / size
        return pack_integers((x * rng.uniform(1, 9) + y * rng.uniform(1, 9) + 20 * (field > 0.5)) * 1000, "RG")
    return pack_integers(field * rng.uniform(0.05, 1) * (256 ** len(variant) - 1), variant)


def make_normal_map(rng, size, variant):
    scale = 2 if variant == "mipmap" else 1
    field = make_field(rng, size * scale)
    dy, dx = np.gradient(field)
    strength = rng.uniform(0.08, 0.9) / dx.std()
    y_sign = rng.choice([-1, 1]) * (0.15 if variant == "anisotropic" else 1)
    vectors = np.dstack([-dx * strength, dy * strength * y_sign, np.ones_like(dx)])
    if variant.startswith("object"):
        vectors = np.dstack([make_field(rng, size) - rng.uniform(0.3, 0.7) for _ in range(3)])
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    x, y, z = vectors.reshape(size, scale, size, scale, 3).mean(axis=(1, 3)).transpose(2, 0, 1)
    blue = {"unsigned-z": z * 255, "two-channel": rng.choice([0, 255])}.get(variant, (z + 1) * 127.5)
    pixels = stack_channels((x + 1) * 127.5, (y + 1) * 127.5, blue, 1 + field * 254 if variant == "height" else 255)
    backgrounds = {"flat": (128, 128, 255, 255), "transparent": (0, 0, 0, 0), "object-black": (0, 0, 0, 255)}
    if variant in backgrounds:
        pixels[field < np.quantile(field, rng.uniform(0.3, 0.8))] = backgrounds[variant]
    return pixels


def make_label_map(rng, size, variant):
    # Voronoi cells of a jittered grid, numbered in raster order like superpixels.
    cell_count = rng.integers(19, max(size // 6, 20) + 1)
    y, x = np.mgrid[:size, :size] * cell_count / size
    seeds = rng.random((2, cell_count, cell_count)) + np.mgrid[:cell_count, :cell_count]
    labels, distance = np.zeros((size, size), int), np.full((size, size), np.inf)
    for dy, dx in np.ndindex(3, 3):
        row, column = (np.clip(axis.astype(int) + step - 1, 0, cell_count - 1) for axis, step in ((y, dy), (x, dx)))
        candidate = np.hypot(seeds[0, row, column] - y, seeds[1, row, column] - x)
        labels = np.where(candidate < distance, row * cell_count + column + 1, labels)
        distance = np.minimum(candidate, distance)
    if variant == "grid":
        labels = y.astype(int) * cell_count + x.astype(int)
    if variant == "background":
        labels[distance > 0.45] = 0
    if variant == "outlines":
        labels[(labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))] = 0
    if variant == "ragged":
        labels = np.where(rng.random(labels.shape) < 0.3, np.roll(labels, 2, 1), labels)
    if variant == "shuffled":
        labels = rng.permutation(labels.max() + 1)[labels]
    elif variant != "sequential":
        labels = rng.integers(1 << 24, size=labels.max() + 1)[labels]
    return pack_integers(labels, "BGR")


def make_ordinary_image(rng, size, variant):
    y, x = np.mgrid[:size, :size] / size
    start, end, accent = rng.uniform(0, 255, (3, 3))
    if variant == "noise":
        return rng.integers(256, size=(size, size, 3), dtype=np.uint8)
    if variant == "wheel":
        hue, radius = np.arctan2(y - 0.5, x - 0.5) / (2 * np.pi) % 1, np.hypot(y - 0.5, x - 0.5)
        hsv = stack_channels(hue * 255, radius * 510 * (radius < 0.5), rng.uniform(128, 300))
        return np.array(Image.frombytes("HSV", (size, size), hsv.tobytes()).convert("RGB"))
    if variant == "red-green":
        extent = rng.choice([100, 255])
        return stack_channels(128 + (x - 0.5) * extent, 128 + (y - 0.5) * extent, start[0])
    if variant in ("sepia", "photo"):
        photo = np.array(Image.fromarray(load_sample()).resize((size, size)))
        gray = photo.mean(axis=2, keepdims=True)
        return photo if variant == "photo" else stack_channels(gray * (1.1, 0.9, 0.7) + rng.normal(size=photo.shape))
    if variant == "sky":
        start, end = rng.normal((70, 130, 230), 15), rng.normal((150, 190, 245), 15)
    if variant == "lavender":
        start, end = rng.normal((128, 128, 250), 15, (2, 3))
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi / 2)])
    position = np.hypot(x - 0.5, y - 0.5) if variant == "radial" else x * np.cos(angle) + y * np.sin(angle)
    colors = start + (end - start) * (position / position.max())[..., None]
    if variant == "bilinear":
        colors += (accent - colors) * (x * y)[..., None]
    if variant == "sky":
        colors += rng.normal(0, rng.uniform(0, 3), colors.shape)
    image = Image.fromarray(stack_channels(colors))
    if variant in ("lavender", "text"):
        for top in range(0, size, 24):
            ImageDraw.Draw(image).text((8, top), "Settings and more", tuple(accent.astype(int)), font_size=14)
    return np.array(image)


GENERATORS = {
    DataKind.PACKED_INTEGERS: (
        make_packed_integer_image,
        "terrarium whole-meters terrain-rgb sea nodata planes RG GR GB RGB BGR RGBA ABGR",
    ),
    DataKind.UNIT_VECTORS: (
        make_normal_map,
        "tangent anisotropic unsigned-z two-channel mipmap height flat transparent object object-black",
    ),
    DataKind.LABELS: (make_label_map, "random sequential shuffled background outlines ragged grid"),
    None: (make_ordinary_image, "linear radial bilinear red-green wheel sky lavender text noise sepia photo"),
}
CASES = [
    (kind, make_image, variant) for kind, (make_image, variants) in GENERATORS.items() for variant in variants.split()
]


def classify_array(pixels):
    return classify_data_image(view_packed(np.array(Image.fromarray(pixels).convert("RGBA"))), 256)


def make_example(kind, seed=0):
    make_image, variants = GENERATORS[kind]
    return make_image(np.random.default_rng(seed), 128, variants.split()[0])


def compress_in_place(data, **options):
    return compress_bytes(data, imgquant.Options(**options), in_place=True)


@pytest.mark.parametrize(("kind", "make_image", "variant"), CASES, ids=[variant for *_, variant in CASES])
def test_classify_generated_image_returns_expected_kind(kind, make_image, variant):
    for seed in range(3):
        assert classify_array(make_image(np.random.default_rng(seed), 160, variant)) is kind


def test_classify_labels_within_max_colors_returns_none():
    pixels = view_packed(make_example(DataKind.LABELS))
    color_count = len(np.unique(pixels))
    assert classify_data_image(pixels, color_count - 1) is DataKind.LABELS
    assert classify_data_image(pixels, color_count) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 200), (1, 70000)])
def test_classify_narrow_noise_returns_none(shape):
    assert classify_array(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)) is None


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
@pytest.mark.parametrize("kind", DataKind, ids=lambda kind: kind.name)
def test_in_place_data_image_stays_exact_and_names_kind(kind, format):
    pixels = make_example(kind)
    first = compress_in_place(encode_with_pillow(pixels, format, lossless=True, compress_level=0))
    assert np.array_equal(decode_with_pillow(first.data), pixels)
    assert kind in first.report.message
    second = compress_in_place(first.data)
    assert (second.data, second.report.status) == (first.data, "kept")


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_in_place_animated_normal_map_stays_exact(format):
    frames = [Image.fromarray(make_example(DataKind.UNIT_VECTORS, seed)) for seed in range(2)]
    data = encode_with_pillow(
        frames[0], format, save_all=True, append_images=frames[1:], duration=50, lossless=True, compress_level=0
    )
    first = compress_in_place(data)
    decoded = [np.array(frame.convert("RGBA")) for frame in ImageSequence.Iterator(open_image(first.data))]
    assert np.array_equal(decoded, frames)
    assert compress_in_place(first.data).data == first.data


def test_in_place_resize_keeps_data_image():
    data = encode_with_pillow(make_example(DataKind.PACKED_INTEGERS))
    assert compress_in_place(data, resize=64).data == data


def test_data_image_with_k_or_as_copy_is_quantized():
    data = encode_with_pillow(make_example(DataKind.UNIT_VECTORS))
    for result in (compress_in_place(data, k=256), compress_bytes(data, imgquant.Options())):
        assert len(np.unique(view_packed(decode_with_pillow(result.data)))) <= 256
