from imgquant.runtime.arrays import Int32Array, UInt8Array

from ._distortion import DistortionModel, ModelArguments
from ._rate_model import RateModel
from .lz77 import Lz77SearchConfig

MAX_CANDIDATES: int
FIXED_CANDIDATE_COUNT: int
GROUP_SIZE: int
HASH_BITS: int
BUCKET_COUNT: int
HASH_LENGTH: int
HASH_BATCH_SIZE: int
FIRST_POSITION: int

class Lz77Search(DistortionModel):
    def __init__(
        self,
        model_arguments: ModelArguments,
        config: Lz77SearchConfig,
        rate_model: RateModel,
        indices: UInt8Array,
        history: Int32Array,
        buckets: Int32Array,
    ) -> None:
        """`indices` (position count,) receives the committed output, and must be zeroed.

        `history` (1 + has_alpha, position count) receives the packed color and the alpha of each index.
        `buckets` (BUCKET_COUNT * config.bucket_size,) is the hash table, and must be zeroed.
        """
