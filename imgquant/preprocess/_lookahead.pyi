from imgquant.runtime.arrays import Float32Array, UInt32Array

def analyze_rect(
    previous: UInt32Array,
    canvases: list[UInt32Array],
    top: int,
    left: int,
    max_static_difference: int,
    persistence_weights: Float32Array,
    changed_pixels: UInt32Array,
    denoised_pixels: UInt32Array,
    tile_sums: Float32Array,
) -> None:
    """Fill `changed_pixels` and `denoised_pixels` (height, width) for the rectangle of `canvases[0]` at `top`, `left`.

    `canvases` holds 1 to 16 arrays of the shape of `previous`. For each 4x4 tile, `tile_sums` (2, rows, columns)
    accumulates `persistence_weights[persistence]` over the pixels, and the number of changed pixels.
    """
