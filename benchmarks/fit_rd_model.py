"""Fit the score model of imgquant/encoder/rd_model.py: python fit_rd_model.py DIRECTORY...

For each PNG that the encoder plans as graphics, trial encodes find the lambda that reaches the target score. Least
squares then fits log(lambda) to the image's features. Use 100 or more charts, screenshots, icons and sprites.
"""

import math
import sys
from pathlib import Path

import numpy as np

from imgquant import Options
from imgquant.encoder.rd_model import DEFAULT_TARGET_SCORE, SCORE_MODEL_COEFFICIENTS
from imgquant.encoder.root_finding import find_root
from imgquant.encoder.still.graphics import MAX_MSE_RATIO, GraphicsPlanner
from imgquant.encoder.still.quantizer import Quantizer
from imgquant.encoder.trial import run_trial
from imgquant.formats.reading import read_image
from imgquant.pipeline.config import resolve_config

MAX_LOG_SCALE = 2.5


def measure_sample(path):
    """Return the model's terms and the measured log(lambda), or None if no lambda reaches the target score."""
    config = resolve_config(Options())
    quantizer = Quantizer(read_image(path.read_bytes(), config.max_pixels).image.pixels, config)
    if quantizer.index_exactly(config.max_colors):
        return None
    planner = GraphicsPlanner(quantizer.get_weighted_image(config.max_colors), config, config.max_colors)
    predicted = planner.predict_candidate(reduce_palette=True)
    if predicted.mse_ratio > MAX_MSE_RATIO:
        return None

    def get_residual(log_scale):
        params = planner.build_candidate(predicted.image, math.exp(log_scale)).params
        return run_trial(params, planner.search, config).score - DEFAULT_TARGET_SCORE

    bounds = -MAX_LOG_SCALE, MAX_LOG_SCALE
    log_scale = find_root(get_residual, 0, bounds, step=0.4, tolerance=0.15, max_evaluations=6)
    if abs(log_scale) >= MAX_LOG_SCALE:
        return None
    return planner.features.get_model_terms(), math.log(planner.features.predict_lambda()) + log_scale


def main(directories):
    paths = sorted(path for directory in directories for path in Path(directory).rglob("*.png"))
    samples = [sample for path in paths if (sample := measure_sample(path))]
    if len(samples) < 3 * len(SCORE_MODEL_COEFFICIENTS):
        sys.exit(f"only {len(samples)} of {len(paths)} images are usable; pass more graphics")
    terms, log_lambdas = (np.array(column, float) for column in zip(*samples, strict=True))
    fitted = np.linalg.lstsq(terms, log_lambdas)[0]
    for label, coefficients in (("current", SCORE_MODEL_COEFFICIENTS), ("fitted", fitted)):
        rms = np.sqrt(np.mean(np.square(terms @ coefficients - log_lambdas)))
        print(f"{label}: RMS error of log(lambda) is {rms:.3f} on {len(samples)} images")
    print(f"SCORE_MODEL_COEFFICIENTS = {tuple(fitted.round(3).tolist())}")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
