from imgquant.runtime.arrays import Int32Array, UInt8Array, UInt16Array, UInt32Array

class BlockWriter:
    bit_count: int  # written to `output` so far
    def __init__(
        self, match_symbols: UInt16Array, extra_bits: UInt8Array, base_values: UInt16Array, output: UInt8Array
    ) -> None: ...
    def count_symbols(self, tokens: UInt32Array, group_size: int, counts: Int32Array) -> None:
        """Add the symbols of each `group_size` tokens to one row of `counts`, which is (group count, 320)."""
    def write_block(self, tokens: UInt32Array, counts: Int32Array, is_final: bool) -> None:
        """Append one block. `counts` is the (320,) symbol histogram of `tokens`."""
