import io

import numpy as np
import pytest
from helpers import make_text_screenshot
from PIL import Image

import imgquant


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_animate_fade_to_flat_color_ends_exactly_flat(format):
    text, final_color = make_text_screenshot()[24:104].astype(float), np.array([226, 231, 237])
    frames = [((1 - t) * text + t * final_color).round().astype(np.uint8) for t in np.linspace(0, 1, 18)]
    output = Image.open(io.BytesIO(imgquant.animate(frames, format=format).data))
    output.seek(output.n_frames - 1)
    assert (np.array(output.convert("RGB")) == final_color).all()
