from imgquant.runtime.arrays import Float32Array, Float64Array, UInt8Array, UInt16Array, UInt32Array, UInt64Array

def assign_bins(
    pixels: UInt32Array,
    exact_colors: UInt32Array,
    color_mask: int,
    alpha_keys: UInt8Array,
    hash_tables: UInt64Array,
    bin_indices: UInt16Array,
    first_pixels: UInt32Array,
) -> int:
    """Write each pixel's bin and each bin's first pixel. Return the bin count, stopping when `first_pixels` is full.

    `exact_colors` (fewer than 4,096) get the first bins. Other pixels share a bin if their `rgb & color_mask` and
    `alpha_keys[alpha]` are equal. `hash_tables` must be zeroed, and of length 4,096 plus a power of two.
    """

def accumulate_bins(
    pixels: UInt32Array,
    bin_indices: UInt16Array,
    importance_map: Float32Array,
    exact_bin_count: int,
    sums: Float64Array,
) -> None:
    """Add each pixel's weighted R, G, B and A, weight, count and repeat count to its row of `sums` (bins, 7)."""

def renumber_bins(bin_indices: UInt16Array, permutation: UInt16Array) -> None:
    """Compute `bin_indices[:] = permutation[bin_indices]`."""

def look_up_indices(bin_indices: UInt16Array, labels: UInt8Array, indices: UInt8Array) -> None:
    """Compute `indices[:] = labels[bin_indices]` without numpy's int64 copy of `bin_indices`."""

def mark_used_entries(indices: UInt8Array, is_used: UInt8Array) -> None:
    """Compute `is_used[indices] = 1`."""

def composite_indices(canvas: UInt32Array, indices: UInt8Array, palette: UInt32Array, skip_index: int) -> None:
    """Write `palette[indices]` to `canvas` (height, width), except where the index is `skip_index`."""
