import re
import tracemalloc

import numpy as np
import pytest
from helpers import (
    SMALL_PHOTO_PATH,
    count_colors,
    decode_with_pillow,
    decode_with_pypng,
    encode_with_pillow,
    load_sample,
    make_noise,
    zero_transparent_pixels,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.cluster import KMeans

import imgquant
from imgquant.runtime.parallel import limit_threads

EFFORTS = ["fast", "normal", "max"]
parametrize_effort = pytest.mark.parametrize("effort", EFFORTS)


def quantize_to_array(image, k=256, **options):
    return imgquant.quantize(image, k, **options).to_array()


@st.composite
def generate_images(draw):
    height, width = draw(st.integers(1, 40)), draw(st.integers(1, 150))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    pixels = load_sample("coffee.png", "RGBA")[150 : 150 + height, 200 : 200 + width].copy()
    if draw(st.booleans()):
        pixels[..., :3] = rng.integers(0, draw(st.sampled_from([2, 4, 256])), (height, width, 3))
    pixels[..., 3] = rng.choice(
        draw(st.sampled_from([[255], [0, 255], [0, 1, 90, 254, 255], [7, 200]])), (height, width)
    )
    for _ in range(draw(st.integers(0, 3))):
        top, left = rng.integers(height), rng.integers(width)
        pixels[top : top + 20, left : left + 70] = [*rng.integers(0, 256, 3), rng.choice([0, 128, 255])]
    return Image.fromarray(pixels).convert(draw(st.sampled_from(["RGBA", "RGB", "LA", "L", "1"])))


@settings(max_examples=100)
@given(
    generate_images(),
    st.sampled_from([2, 3, 4, 5, 16, 17, 100, 256]),
    st.fixed_dictionaries(
        {},
        optional={
            "effort": st.sampled_from(EFFORTS),
            "loss": st.sampled_from([0, 0.3, 5, 1000]),
            "dither": st.sampled_from([0, 0.5, 1]),
            "plain": st.booleans(),
            "seed": st.integers(0, 9),
            "init": st.sampled_from(["k-means++", "random", "box"]),
            "method": st.sampled_from(["lvq", "som"]),
        },
    ),
)
def test_compress_random_image_satisfies_invariants(image, k, options):
    source = zero_transparent_pixels(np.array(image.convert("RGBA")))
    data, report = imgquant.compress(encode_with_pillow(image), k, **options)
    result = decode_with_pypng(data)
    assert result.shape == source.shape
    assert count_colors(result) == report.colors <= k
    assert (result[source[..., 3] == 0, 3] == 0).all()
    assert (result[source[..., 3] == 255, 3] == 255).all()
    channels = 3 if source[..., 3].min() == 255 else 4
    premultiplied = [np.dstack([rgba[..., :3] * (rgba[..., 3:] / 255), rgba[..., 3]]) for rgba in (source, result)]
    assert report.mse == pytest.approx(np.square(premultiplied[0] - premultiplied[1])[..., :channels].mean())
    assert (report.output_bytes, report.original_bits) == (len(data), source[..., 0].size * 8 * channels)
    assert report.mse == 0 or count_colors(source) > k
    assert np.array_equal(decode_with_pypng(imgquant.compress(data, k, **options).data), result)


@settings(max_examples=75)
@given(generate_images(), st.sampled_from([2, 16, 256]), st.sampled_from(["gif", "webp"]))
def test_compress_gif_or_webp_matches_quantize(image, k, format):
    expected = imgquant.quantize(image, k, format=format)
    result = zero_transparent_pixels(
        decode_with_pillow(imgquant.compress(encode_with_pillow(image), k, format=format).data)
    )
    assert np.array_equal(result, expected.palette[expected.indices])


@pytest.mark.parametrize(("k", "depth"), [(1, 1), (2, 1), (3, 2), (5, 4), (17, 8), (128, 8)])
def test_compress_plain_uses_k_nearest_colors_at_minimum_bit_depth(k, depth):
    data = imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), k, plain=True).data
    pixels = load_sample().reshape(-1, 3).astype(int)
    result = decode_with_pillow(data)[..., :3].reshape(-1, 3).astype(int)
    palette = np.unique(result, axis=0)
    assert (len(palette), data[24]) == (k, depth)
    assert np.array_equal(np.square(pixels - result).sum(1), np.square(pixels[:, None] - palette).sum(2).min(1))


def test_compress_plain_has_lower_mse_than_scikit_learn():
    pixels = load_sample().reshape(-1, 3).astype(float)
    fit = KMeans(64, n_init=1, random_state=0).fit(pixels)
    reference_mse = np.square(pixels - fit.cluster_centers_.round()[fit.labels_]).mean()
    assert imgquant.compress(SMALL_PHOTO_PATH.read_bytes(), 64, plain=True).report.mse < reference_mse


@parametrize_effort
def test_quantize_alpha_ramp_preserves_endpoints(effort):
    pixels = np.zeros((40, 280, 4), np.uint8)
    pixels[5:-5, 12:-12] = np.column_stack([np.full((256, 3), (200, 30, 30)), np.arange(256)])
    result = quantize_to_array(pixels, 4, effort=effort)
    assert set(result[pixels[..., 3] == 0, 3]) == {0}
    assert set(result[pixels[..., 3] == 255, 3]) == {255}
    assert len(set(result[..., 3].ravel())) == 4


@pytest.mark.parametrize("color", [0, 128, 255])
def test_quantize_alpha_only_image_has_low_alpha_error(color):
    pixels = np.dstack([np.full((128, 128, 3), color, np.uint8), load_sample(mode="L")])
    assert np.abs(quantize_to_array(pixels, 32)[..., 3] - pixels[..., 3].astype(float)).mean() < 5


@parametrize_effort
@pytest.mark.parametrize("k", [4, 16, 64])
def test_quantize_light_semitransparent_disk_has_no_dark_pixels(k, effort):
    y, x = np.mgrid[-1:1:120j, -1:1:120j]
    alpha = np.clip(400 * (0.9 - np.hypot(x, y)), 0, 255)
    pixels = zero_transparent_pixels(np.dstack([250 + 5 * x, 240 + 10 * y, 225 + 0 * x, alpha]).astype(np.uint8))
    result = quantize_to_array(pixels, k, effort=effort).astype(float)
    over_white = 255 - (255 - result[..., :3]) * result[..., 3:] / 255
    assert over_white.min() > 215
    assert not result[result[..., 3] == 0].any()


@parametrize_effort
@pytest.mark.parametrize("k", [4, 16, 256])
def test_quantize_flat_region_is_exact(k, effort):
    half_flat = np.full((100, 400, 3), 198, np.uint8)
    half_flat[:, 200:] = np.dstack(np.broadcast_arrays(np.arange(50, 250), np.arange(100, 200)[:, None], 198))
    assert (quantize_to_array(half_flat, k, effort=effort)[:, :200] == 198).all()
    padded = np.pad(load_sample(), ((31, 30), (45, 50), (0, 0)), constant_values=255)
    result = quantize_to_array(padded, k, effort=effort)
    result[31:-30, 45:-50] = 255
    assert (result == 255).all()


def test_quantize_similar_flat_regions_stay_distinct():
    pixels = np.concatenate([load_sample(), *(np.full((20, 128, 3), gray, np.uint8) for gray in (255, 254))])
    assert np.array_equal(quantize_to_array(pixels, 16)[128:], pixels[128:])


@parametrize_effort
@pytest.mark.parametrize("texture", ["regions", "smooth", "grainy"])
def test_quantize_small_red_patch_on_blue_is_preserved(texture, effort):
    shades = Image.fromarray((make_noise(9, 9) * [0.3, 0.5, 0.45] + [0, 60, 130]).astype(np.uint8))
    pixels = np.array(shades.resize((900, 900), Image.NEAREST if texture == "regions" else Image.BILINEAR))
    pixels += make_noise(900, 900) // 32 * np.uint8(texture == "grainy")
    pixels[401:407, 333:339] = (220, 20, 20)
    assert np.abs(quantize_to_array(pixels, 16, effort=effort)[401:407, 333:339] - np.array([220, 20, 20])).max() < 30


def test_quantize_dithered_gradient_has_less_banding():
    ramp = np.tile(np.linspace(40, 200, 640).astype(np.uint8), (64, 1))

    def measure_banding(dither):
        return np.abs(quantize_to_array(ramp, 8, dither=dither, loss=0)[..., 0].mean(axis=0) - ramp[0]).mean()

    assert measure_banding(1) < 0.6 * measure_banding(0)


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
@pytest.mark.parametrize("k", [16, 256])
def test_compress_higher_loss_reduces_size_and_score(k, format):
    data = encode_with_pillow(load_sample("coffee.png")[:256, :300])
    zero_loss, default, high_loss = (
        imgquant.compress(data, k, loss=loss, score=True, format=format).report for loss in (0, 1, 5)
    )
    assert zero_loss.output_bytes * 0.85 > default.output_bytes > high_loss.output_bytes
    assert zero_loss.score > default.score > high_loss.score


def test_compress_higher_effort_reduces_size():
    fast, normal, maximum = (
        len(imgquant.compress(encode_with_pillow(load_sample("coffee.png")), effort=effort).data) for effort in EFFORTS
    )
    assert fast > normal > maximum


@pytest.mark.parametrize("shape", [(1, 1), (1, 33), (33, 1), (5, 13)])
@pytest.mark.parametrize("color_count", [1, 2, 4, 16, 256])
def test_compress_odd_dimensions_within_k_is_exact(shape, color_count):
    pixels = make_noise(1, color_count, 4)[0][np.arange(np.prod(shape)).reshape(shape) % color_count] | 1
    data = imgquant.compress(encode_with_pillow(pixels, "TIFF"), color_count).data
    assert np.array_equal(decode_with_pypng(data), pixels)


@pytest.mark.parametrize("shape", [(3, 40_000), (5, 140_001), (20_000, 2)])
def test_quantize_extreme_aspect_ratio_has_low_error(shape):
    pixels = np.resize(load_sample("coffee.png"), (*shape, 3))
    assert np.abs(quantize_to_array(pixels) - pixels.astype(float)).mean() < 5


def test_compress_single_row_uses_memory_comparable_to_square():
    def measure_peak_memory(shape):
        data = encode_with_pillow(np.resize(load_sample("coffee.png"), (*shape, 3)))
        tracemalloc.start()
        try:
            with limit_threads(1):
                imgquant.compress(data, 256, score=True)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_memory((1, 1_000_000)) < 1.5 * measure_peak_memory((1000, 1000))


def test_quantize_k_1_with_transparency_raises():
    with pytest.raises(imgquant.ImgquantError, match="-k 2"):
        imgquant.quantize(load_sample("icon.png", "RGBA"), 1)


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"effort": "max"}, {"method": "anneal"}, {"method": "som"}])
def test_quantize_keep_colors_are_in_palette(options):
    pixels = load_sample().copy()
    pixels[::9, ::7] = (120, 90, 61)
    result = imgquant.quantize(pixels, 6, keep_colors=["785a3d", "#00ff00"], **options)
    assert (result.to_array()[::9, ::7] == (120, 90, 61)).all()
    assert [0, 255, 0, 255] in result.palette.tolist()
    assert len(result.palette) <= 6


def test_quantize_fixed_palette_preserves_entries_and_order():
    palette = [[255, 255, 255, 255], [0, 255, 0, 255], [0, 0, 0, 255], [200, 100, 50, 255], [0, 0, 0, 255]]
    result = imgquant.quantize(load_sample(), palette=palette)
    assert result.palette.tolist() == palette
    assert imgquant.quantize(result.to_pillow(), palette=palette).to_array().tolist() == result.to_array().tolist()
    with pytest.raises(imgquant.ImgquantError, match="00000000"):
        imgquant.quantize(load_sample("icon.png", "RGBA"), palette=palette)


def test_quantize_any_memory_layout_gives_same_result_without_mutation():
    pixels = load_sample("icon.png", "RGBA")[::2, ::2] | np.array([1, 0, 0, 0], np.uint8)
    original, expected = pixels.copy(), quantize_to_array(pixels.copy(), 9)
    read_only = pixels.copy()
    read_only.flags.writeable = False
    for variant in (
        pixels,
        read_only,
        np.asfortranarray(pixels),
        pixels[::-1].copy()[::-1],
        Image.fromarray(pixels),
    ):
        assert np.array_equal(quantize_to_array(variant, 9), expected)
    assert np.array_equal(pixels, original)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        *((np.zeros(shape, np.uint8), "no pixels") for shape in [(0, 4, 3), (4, 0)]),
        *(
            (np.zeros(shape, np.uint8), re.escape(f"not {shape}"))
            for shape in [(4,), (4, 4, 5), (4, 4, 0), (2, 2, 2, 2)]
        ),
        (np.zeros((), np.uint8), "not ndarray"),
        (np.full((4, 4, 3), np.nan), "uint8, not float64"),
        (np.zeros((4, 4, 3), np.int64), "uint8, not int64"),
        ("photo.png", "not str"),
        (None, "not NoneType"),
    ],
)
def test_quantize_invalid_array_raises(array, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.quantize(array)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"k": k}, f"k must be .* 1 to 256, not {k}") for k in (0, 257, 2.5)),
        ({"loss": np.nan}, "loss must be .* 0 to 1000, not nan"),
        ({"dither": 2}, "dither must be .* 0 to 1, not 2"),
        ({"effort": "x"}, "effort must be one of fast, normal, max, not 'x'"),
        ({"palette": []}, "palette.* 1 to 256, not 0"),
        ({"keep_colors": ["red"]}, "'red' is not a"),
        ({"k": 1, "keep_colors": ["000", "fff"]}, "keep.*k=1"),
        ({"quality": 101}, "quality must be .* 0 to 100, not 101"),
        ({"seed": -1}, "seed must be .*, not -1"),
    ],
)
def test_quantize_invalid_option_raises(options, message):
    with pytest.raises(imgquant.ImgquantError, match=message):
        imgquant.quantize(load_sample(), **options)
