"""The effort presets: three sets of parameters for one encoder."""

from typing import NamedTuple

from imgquant.clustering.search import KMeansLimits
from imgquant.mapping.distortion import BeamParams
from imgquant.mapping.lz77 import SearchParams
from imgquant.palette.histogram import Histogram
from imgquant.parameters import Effort


class Preset(NamedTuple):
    bin_count: int  # of the histogram; k-means time is proportional to it
    kmeans_limits: KMeansLimits
    nearest_only_bin_count: int  # `--plain` spends no time on remapping, and is judged by its MSE alone
    precise_kmeans_limits: KMeansLimits  # for `--plain`, small palettes and an animation's single palette
    search_params: SearchParams
    lambda_factor: float  # converts the quality that a wider search gains into fewer bytes
    measure_trials: bool = True  # check graphics against the target score and the local limits, and correct them
    refine_palette: bool = False  # a first pass moves the entries toward their residuals: 3% of the bytes
    search_graphics: bool = False  # choose the palette size and lambda of graphics by trial encodes
    trial_count: int = 1  # trial encodes that correct an animation's lambda
    frame_effort: Effort = "fast"  # the preset for each animation frame's histogram and local palette


PRESETS: dict[Effort, Preset] = {
    "fast": Preset(
        bin_count=2000,
        kmeans_limits=KMeansLimits(0, 0.5, 0),
        nearest_only_bin_count=6000,
        precise_kmeans_limits=KMeansLimits(1, 0.01, 0),
        search_params=SearchParams(candidate_count=0, bucket_size=4, lzw_beam=BeamParams(4, 11)),
        lambda_factor=1.1,
        measure_trials=False,
    ),
    "normal": Preset(
        bin_count=5000,
        kmeans_limits=KMeansLimits(1, 0.2, 0),
        nearest_only_bin_count=24_000,
        precise_kmeans_limits=KMeansLimits(2, 1e-3, 4),
        search_params=SearchParams(candidate_count=32, bucket_size=4, lzw_beam=BeamParams(16, 8)),
        lambda_factor=1.0,
    ),
    "max": Preset(
        bin_count=30_000,
        kmeans_limits=KMeansLimits(2, 1e-3, 8),
        nearest_only_bin_count=50_000,
        precise_kmeans_limits=KMeansLimits(3, 5e-5, 8, 4),
        search_params=SearchParams(candidate_count=512, bucket_size=32, lzw_beam=BeamParams(100, 2)),
        lambda_factor=1.45,
        refine_palette=True,
        search_graphics=True,
        trial_count=2,
        frame_effort="normal",
    ),
}
# Measures a palette's residuals and a score as well as the widest search does, in a tenth of the time.
TRIAL_SEARCH = PRESETS["normal"].search_params
# `normal` has 24 match candidates from this many non-flat pixels, and 16 from this many pixels or with 16 colors.
# Each step takes a tenth off the time for 1 to 2% more bytes.
_MANY_NON_FLAT_PIXELS, _MANY_PIXELS = 150_000, 1_000_000


def select_search_params(preset: Preset, histogram: Histogram, max_colors: int) -> SearchParams:
    """Return the search width for a still image."""
    if preset.search_params != TRIAL_SEARCH:
        return preset.search_params
    if histogram.pixel_counts.sum() > _MANY_PIXELS or max_colors <= 16:
        return TRIAL_SEARCH._replace(candidate_count=16)
    if histogram.pixel_counts[histogram.flat_bin_count :].sum() > _MANY_NON_FLAT_PIXELS:
        return TRIAL_SEARCH._replace(candidate_count=24)
    return TRIAL_SEARCH
