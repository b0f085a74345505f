from imgquant.runtime.arrays import Float32Array, Int32Array, UInt8Array, UInt16Array, UInt32Array

def find_mixtures(
    colors: Float32Array, alphas: UInt8Array, entries: Float32Array, entry_alphas: UInt8Array, mixtures: UInt8Array
) -> None:
    """Fill each row of `mixtures` with entry indices whose mean color approaches that row of `colors` (n, 4)."""

def diffuse_errors(
    pixels: UInt32Array,
    bin_indices: UInt16Array,
    bin_offsets: Float32Array,
    locked_entries: Int32Array,
    gains: Float32Array,
    entries: Float32Array,
    entry_alphas: UInt8Array,
    strength: float,
    max_error: float,
    errors: Float32Array,
    indices: UInt8Array,
) -> None:
    """Floyd-Steinberg. `locked_entries` is -1 for a bin that is dithered, and `errors` is zeros (2, width + 2, 4)."""
