"""Allowed values of the options, and their validation."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from .errors import ImgquantError

Effort = Literal["fast", "normal", "max"]
Format = Literal["png", "gif", "webp"]
MetadataPolicy = Literal["safe", "all", "none"]
HiddenColorPolicy = Literal["keep", "drop"]
KMeansInit = Literal["split", "k-means++", "random", "box"]
KMeansMethod = Literal["kmeans", "anneal", "lvq", "som"]

MAX_COLORS = 256
DEFAULT_MAX_PIXELS = 250_000_000
MAX_LOSS = 1000
DEFAULT_FPS = 10  # of an animation made from frames


def check_number(name: str, value: object, minimum: float, maximum: float, *, integer: bool = False) -> None:
    number_type = Integral if integer else Real
    if isinstance(value, bool) or not (isinstance(value, number_type) and minimum <= float(value) <= maximum):
        range_text = f"from {minimum} up" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ImgquantError(f"{name} must be a {'whole ' * integer}number {range_text}, not {value!r}")


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise ImgquantError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


# Nothing compares or prints a bare ClusteringOptions, and each generated method costs start-up time.
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusteringOptions:
    """Selection and limits of the clustering algorithm."""

    seed: int = 0
    init: KMeansInit = "split"
    method: KMeansMethod = "kmeans"
    restarts: int = 1
    max_iter: int = 300

    def __post_init__(self) -> None:
        check_number("seed", self.seed, 0, math.inf, integer=True)
        check_number("restarts", self.restarts, 1, math.inf, integer=True)
        check_number("max_iter", self.max_iter, 1, math.inf, integer=True)
        check_choice("init", self.init, KMeansInit)
        check_choice("method", self.method, KMeansMethod)

    @property
    def is_default(self) -> bool:
        """Whether `init` and `method` select the default algorithm, k-means with divisive initialization."""
        return (self.init, self.method) == ("split", "kmeans")
