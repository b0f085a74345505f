"""Trial encodes: remap an image, and score the result."""

from typing import NamedTuple

from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_channels
from imgquant.mapping.distortion import RemapParams
from imgquant.mapping.lz77 import SearchParams
from imgquant.runtime.arrays import UInt8Array
lazy from imgquant.metrics.ssimulacra2 import compute_ssimulacra2

from .config import EncoderConfig
from .remap import remap_image


class RemapPlan(NamedTuple):
    """How to remap an image at a lambda scale of 1."""

    params: RemapParams
    search: SearchParams
    indices: UInt8Array | None = None  # the result, if a trial has already computed it


class TrialResult(NamedTuple):
    params: RemapParams
    search: SearchParams
    image: IndexedImage
    score: float

    @property
    def plan(self) -> RemapPlan:
        return RemapPlan(self.params, self.search, self.image.indices)


def run_trial(params: RemapParams, search: SearchParams, config: EncoderConfig) -> TrialResult:
    image = IndexedImage(view_channels(params.palette), remap_image(params, search, config).indices)
    return TrialResult(params, search, image, compute_ssimulacra2(params.input.pixels, image))
