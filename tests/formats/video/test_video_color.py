import io

import av
import numpy as np
import pytest
from helpers import decode_with_pillow, make_noise, read_png_chunks
from video_builders import QUADRANT_COLORS, TEST_CARD, VIDEO_FORMATS, decode_video, encode_video, sample_quadrants

import imgquant
from imgquant.errors import ImgquantError
from imgquant.formats.video.animation_decoder import decode_animation, read_metadata

LUMA_WEIGHTS = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}  # of red and blue, by H.273 matrix code
BT709, BT601, BT2020 = 1, 6, 9


def encode_yuv_video(rgb, matrix, container="mp4", codec="libx264", *, is_full_range=False, **tags):
    """Convert `rgb` with the equations of H.273, and encode it as one nearly lossless frame with `tags`."""
    red, blue = LUMA_WEIGHTS[matrix]
    luma = rgb / 255 @ [red, 1 - red - blue, blue]
    chroma = [(rgb[..., index] / 255 - luma)[::2, ::2] / (2 - 2 * weight) for index, weight in ((2, blue), (0, red))]
    offset, luma_scale, chroma_scale = (0, 255, 255) if is_full_range else (16, 219, 224)
    planes = [offset + luma * luma_scale, *(128 + plane * chroma_scale for plane in chroma)]
    samples = np.concat([plane.ravel() for plane in planes]).round().astype(np.uint8).reshape(-1, rgb.shape[1])
    frame = av.VideoFrame.from_ndarray(samples, "yuv420p")
    for name, value in tags.items():
        setattr(frame, name, value)
    options = {"qp": "0"} if codec == "libx264" else {"crf": "4", "qmin": "0", "qmax": "4"}
    return encode_video([frame], container, codec, options=options, **tags)


@pytest.mark.parametrize("is_full_range", [False, True])
@pytest.mark.parametrize("matrix", LUMA_WEIGHTS)
@pytest.mark.parametrize(("container", "codec"), [("mp4", "libx264"), ("webm", "libvpx"), ("webm", "libvpx-vp9")])
def test_decode_tagged_matrix_and_range_restores_rgb(container, codec, matrix, is_full_range):
    tags = {"colorspace": matrix, "color_range": 1 + is_full_range}
    data = encode_yuv_video(TEST_CARD, matrix, container, codec, is_full_range=is_full_range, **tags)
    colors = sample_quadrants(decode_video(data)[0][0])
    np.testing.assert_allclose(colors, QUADRANT_COLORS, atol=1)
    np.testing.assert_array_equal(colors[1], QUADRANT_COLORS[1])


@pytest.mark.parametrize(
    ("container", "codec", "height", "matrix"),
    [
        ("mp4", "libx264", 716, BT601),
        ("mp4", "libx264", 720, BT709),
        ("webm", "libvpx", 720, BT709),
        ("webm", "libvpx-vp9", 720, BT601),
    ],
)
def test_decode_untagged_matrix_follows_chromium(container, codec, height, matrix):
    # AV1 is omitted: as root, SVT-AV1 gives the process real-time priority, which starves later tests.
    data = encode_yuv_video(QUADRANT_COLORS.repeat(height // 2, axis=0).repeat(32, axis=1), matrix, container, codec)
    np.testing.assert_allclose(sample_quadrants(decode_video(data)[0][0]), QUADRANT_COLORS, atol=2)


def test_compress_display_p3_converts_gif_and_tags_png():
    tags = {"colorspace": BT709, "color_range": 1, "color_primaries": 12, "color_trc": 13}
    data = encode_yuv_video(np.full((32, 32, 3), (200, 60, 50)), BT709, "mov", **tags)
    gif_pixel = decode_with_pillow(imgquant.compress(data, format="gif").data)[0, 0, :3]
    np.testing.assert_allclose(gif_pixel, (218, 40, 42), atol=3)
    assert read_png_chunks(imgquant.compress(data, format="png").data)[b"cICP"] == bytes([12, 13, 0, 1])


@pytest.mark.parametrize("code", [1, 2, 6])
def test_read_metadata_srgb_equivalent_tags_returns_no_chunk(code):
    assert not read_metadata(encode_yuv_video(TEST_CARD, BT601, color_primaries=code, color_trc=code)).color_chunks


def test_decode_ycgco_names_unsupported_matrix():
    with pytest.raises(ImgquantError, match=r"color matrix \(YCgCo\) is not supported"):
        decode_animation(encode_yuv_video(TEST_CARD, BT601, colorspace=8))


def test_decode_hlg_tone_maps_without_clipping_highlights():
    levels = [0, 96, 191, 210, 230, 255]  # 191 is HLG's reference white
    bars = np.array([[*((level,) * 3 for level in levels), (200, 60, 50)]]).repeat(16, axis=0).repeat(16, axis=1)
    tags = {"colorspace": BT2020, "color_range": 1, "color_primaries": BT2020, "color_trc": 18}
    data = encode_yuv_video(bars, BT2020, "mov", **tags)
    *grays, red = decode_video(data)[0][0][8, 8::16, :3].astype(int)
    assert (np.diff(grays, axis=0) > 4).all()
    assert np.ptp(grays, axis=1).max() <= 4
    assert (grays[0].max(), grays[2].min() > 160, grays[-1].min() > 245) == (0, True, True)
    assert red[0] - red[1] > 165  # Without the gamut conversion, the difference is 140.
    assert decode_animation(data).notes == ("tone-mapped HDR (HLG) to sRGB",)
    assert not read_metadata(data).color_chunks


def test_decode_pq_reports_tone_mapping():
    assert decode_animation(encode_yuv_video(TEST_CARD, BT2020, color_trc=16)).notes == (
        "tone-mapped HDR (PQ) to sRGB",
    )


@pytest.mark.parametrize(
    ("container", "codec", "pixel_format"),
    [("webm", "libvpx-vp9", "yuva420p"), ("mov", "prores_ks", "yuva444p10le"), ("mov", "qtrle", "argb")],
)
def test_decode_alpha_channel_is_preserved(container, codec, pixel_format):
    alpha = np.uint8([[255, 128], [255, 0]]).repeat(16, axis=0).repeat(32, axis=1)
    data = encode_video([np.dstack([TEST_CARD, alpha])] * 2, container, codec, pix_fmt=pixel_format)
    (canvas, _), _ = decode_video(data)
    np.testing.assert_allclose(canvas[8::16, 16::32, 3], [[255, 128], [255, 0]], atol=2)
    np.testing.assert_allclose(sample_quadrants(canvas)[0], QUADRANT_COLORS[0], atol=6)
    assert not canvas[24, 48].any()


def test_decode_webm_alpha_matches_libvpx_and_rejects_oversized_frame():
    images = [make_noise(32, 48, 4, seed) for seed in range(20)]
    data = encode_video(images, *VIDEO_FORMATS["webm"], pix_fmt="yuva420p")
    with av.open(io.BytesIO(data)) as file:
        packets = list(file.demux())
        decoder = av.CodecContext.create("libvpx-vp9", "r")
        expected = [frame.to_ndarray(format="rgba") for packet in packets for frame in decoder.decode(packet)]
        alpha_data = bytes(packets[0].get_sidedata("matroska_block_additional"))[8:]
    np.testing.assert_array_equal(np.array(decode_video(data)[0])[..., 3], np.array(expected)[..., 3])
    oversized = alpha_data[:4] + b"\x07\xff\xf7\xff" + alpha_data[8:]  # A keyframe's size starts in its fifth byte.
    with pytest.raises(ImgquantError, match="damaged"):
        decode_video(data.replace(alpha_data, oversized))


def test_decode_lossless_rgb_with_odd_size_is_exact():
    first = make_noise(13, 17)
    images = [first, first ^ 1, make_noise(13, 17, seed=1)]
    canvases, _ = decode_video(encode_video(images, "mov", "png", pix_fmt="rgb24"))
    np.testing.assert_array_equal(np.array(canvases)[..., :3], images)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p", "yuv444p"])
def test_decode_changed_rows_equals_full_frame_conversion(pixel_format):
    images = [make_noise(250, 34)]
    for index, row in enumerate([0, 15, 16, 19, 20, 28, 127, 249]):
        images.append(images[-1].copy())
        images[-1][[row, 249 - row // 2]] = make_noise(2, 34, seed=index + 1)
    data = encode_video(images, pix_fmt=pixel_format, options={"qp": "0"})
    interpolation = av.video.reformatter.Interpolation
    flags = interpolation.BICUBIC | interpolation.ACCURATE_RND | interpolation.FULL_CHR_H_INT | interpolation.BITEXACT
    with av.open(io.BytesIO(data)) as file:
        expected = [frame.to_ndarray(format="rgba", interpolation=flags) for frame in file.decode()]
    np.testing.assert_array_equal(decode_video(data, denoise=False)[0], expected)
