from imgquant.runtime.arrays import Float32Array, UInt8Array, UInt32Array

def measure_roughness(pixels: UInt32Array, first_tile_row: int, roughness: Float32Array) -> None:
    """Write each tile's largest difference between a pixel's luma and its 5x5 mean. Uniform blocks are skipped."""

def measure_errors(
    pixels: UInt32Array,
    indices: UInt8Array,
    palette: UInt32Array,
    backgrounds: Float32Array,
    first_tile_row: int,
    luma_means: Float32Array,
    luma_mean_squares: Float32Array,
    color_errors: Float32Array,
) -> None:
    """Write each tile's blurred errors, in 8-bit levels. Blocks without error are skipped.

    The luma outputs are (backgrounds, tile rows, tile columns). A color error is the spread of the channel errors.
    """
