from imgquant.runtime.arrays import Int32Array, UInt8Array, UInt16Array, UInt32Array

def find_block_starts(
    cumulative_counts: Int32Array, max_groups: int, header_bits: int, symbol_header_bits: float, starts: Int32Array
) -> None:
    """Set `starts[i]` to the best first token group for a block that ends before group i.

    Row i of `cumulative_counts` is the (320,) symbol histogram of the first i groups. A block has at most
    `max_groups` groups, which must be under 256. Its header costs `header_bits`, plus `symbol_header_bits` for
    each symbol that it uses.
    """

class Parser:
    def __init__(
        self,
        data: UInt8Array,
        end: int,
        stride: int,
        chain_depth: int,
        skip_threshold: int,
        max_length_reduction: int,
        match_symbols: UInt16Array,
        extra_bits: UInt8Array,
        chains: UInt16Array,
        path_costs: Int32Array,
        path_tokens: UInt32Array,
    ) -> None:
        """`data` has 16 bytes of padding after `end`, and rows of `stride` bytes.

        The work arrays are `chains`, (2, end), and `path_costs` and `path_tokens`, (end + 1,).
        """
    def build_hash_chains(self, heads: Int32Array) -> None:
        """Fill `chains`. `heads` is (2, 65536) zeros."""
    def search_paths(self, start: int, max_expansions: int, update_interval: int, count_decay: float) -> int:
        """Find the cheapest paths from `start`, expanding at most `max_expansions` positions. Return the end position.

        After every `update_interval` expansions, symbol costs are updated and counts are multiplied by `count_decay`.
        """
    def trace_tokens(self, start: int) -> int:
        """Move the tokens of the cheapest path from `start` to the end of `path_tokens`. Return the first's index."""
