import base64

import numpy as np
import pytest
from helpers import encode_with_pillow, make_noise, open_image
from PIL import Image
from reporting.page_data import decode_data_url

from imgquant import Options
from imgquant.reporting.previews import make_preview


def encode_animation(frames):
    first, *others = map(Image.fromarray, frames)
    return encode_with_pillow(first, save_all=True, append_images=others, duration=50)


def assert_rect_contains(rect, x, y, side):
    left, top, width, height = rect
    assert left <= x <= left + width - side
    assert top <= y <= top + height - side


@pytest.mark.parametrize(("x", "y"), [(0, 0), (290, 190), (230, 40)])
def test_preview_over_pixel_limit_crops_to_largest_error(x, y):
    before = make_noise(200, 300)
    after = before ^ 1
    after[y : y + 10, x : x + 10] ^= 64
    preview = make_preview(encode_with_pillow(before), encode_with_pillow(after), Options(), 6400)
    left, top, width, height = preview.rect
    assert (preview.is_cropped, width, height) == (True, 80, 80)
    assert_rect_contains(preview.rect, x, y, 10)
    for url, pixels in (preview.before, before), (preview.after, after):
        assert np.array_equal(decode_data_url(url)[..., :3], pixels[top : top + height, left : left + width])


def test_preview_error_in_nearly_transparent_pixels_does_not_select_crop():
    before = np.full((200, 300, 4), 255, np.uint8)
    before[:50, :50, 3] = 1
    after = before.copy()
    after[:50, :50, :3], after[170:180, 260:270, :3] = 0, 230
    preview = make_preview(encode_with_pillow(before), encode_with_pillow(after), Options(), 6400)
    assert_rect_contains(preview.rect, 260, 170, 10)


def test_preview_identical_images_crops_to_center():
    data = encode_with_pillow(make_noise(200, 300))
    assert make_preview(data, data, Options(), 6400).rect == (110, 60, 80, 80)


def test_preview_animation_over_limit_is_cropped_and_truncated_equally():
    before = np.array([make_noise(100, 150, seed=seed) for seed in range(6)])
    after = before.copy()
    after[1, 80:90, 130:140] ^= 64
    preview = make_preview(encode_animation(before), encode_animation(after), Options(), 6400)
    assert_rect_contains(preview.rect, 130, 80, 10)
    assert preview.is_truncated
    sides = [open_image(base64.b64decode(url.partition(",")[2])) for url in (preview.before, preview.after)]
    assert sides[0].n_frames == sides[1].n_frames < 6
