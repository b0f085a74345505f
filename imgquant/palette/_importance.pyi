from imgquant.runtime.arrays import Float32Array, UInt8Array, UInt32Array

def measure_tiles(pixels: UInt32Array, mean: Float32Array, mean_square: Float32Array, is_flat: UInt8Array) -> None:
    """Write, per 4x4 tile, the mean and mean square of its four 2x2 lumas (0..1) and whether it is one color."""
