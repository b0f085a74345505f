from pathlib import Path

import numpy as np
from cli_runner import run_cli
from helpers import encode_with_pillow
from reporting.page_data import decode_data_url, read_page_data


def test_explore_page_large_image_is_interpolated_but_palette_is_not(working_directory):
    stripes = np.tile(np.array([0, 0, 255], np.uint8), (30, 640))
    Path("a.png").write_bytes(encode_with_pillow(stripes))
    run_cli("explore", "a.png", "-o", "a.html")
    data = read_page_data("a.html")
    assert np.ptp(decode_data_url(data["original"])[:, 5:-5, 0]) < 8
    assert set(data["images"][-1]["palette"]) <= {"#000000", "#ffffff"}
