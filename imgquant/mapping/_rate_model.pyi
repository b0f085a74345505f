from imgquant.runtime.arrays import Float32Array

BITS_PER_BYTE: int
LITERAL_COUNT: int
DISTANCE_CODE_COUNT: int
MAX_WINDOW_SIZE: int

class RateModel:
    def __init__(self, pack_shift: int, literal_scale: float, match_bits: float, byte_counts: Float32Array) -> None:
        """`byte_counts` (LITERAL_COUNT,) holds the expected count of each literal, which sets the initial rates."""
