from pathlib import Path

import numpy as np
import pytest
from cli_runner import run_cli
from helpers import SAMPLE_DIRECTORY, SMALL_PHOTO_PATH, decode_with_pillow

CARS_PATH = SAMPLE_DIRECTORY / "cars.csv"


@pytest.mark.parametrize(
    "arguments",
    [
        ["cluster", CARS_PATH, "--columns", "hp,mpg,weight"],
        ["cluster", CARS_PATH, "--columns", "hp,mpg"],
        ["cluster", CARS_PATH, "--columns", "hp"],
        ["cluster", SMALL_PHOTO_PATH],
        ["palette", SMALL_PHOTO_PATH],
    ],
)
def test_plot_table_or_image_has_saturated_colors(arguments, working_directory):
    run_cli(*arguments, "-k", 3, "--plot", "plot.png")
    assert np.ptp(decode_with_pillow(Path("plot.png").read_bytes())[..., :3], axis=2).max() > 100
