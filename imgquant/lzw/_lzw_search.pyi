from imgquant.mapping._distortion import DistortionModel, ModelArguments

from ._lzw_encoder import LzwEncoder
from .codec import LzwSearchConfig

PATH_CAPACITY: int
MAX_BEAM_WIDTH: int

class LzwSearch(DistortionModel):
    def __init__(self, model_arguments: ModelArguments, config: LzwSearchConfig, encoder: LzwEncoder) -> None:
        """`encoder` tracks the dictionary. It must be unused and have an empty output buffer."""
