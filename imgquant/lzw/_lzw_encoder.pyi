from imgquant.runtime.arrays import UInt8Array

MAX_CODE_SIZE: int
MAX_CODE_WIDTH: int

class LzwEncoder:
    def __init__(self, code_size: int, output: UInt8Array) -> None:
        """`code_size` is GIF's LZW minimum code size. `output` must fit all codes, or be empty to discard them."""

    def encode(self, indices: UInt8Array) -> None:
        """Encode the non-empty, one-dimensional `indices`, starting with a clear code."""

    def finish(self) -> int:
        """Write the last string and the end-of-information code, and return the byte count of the output."""
