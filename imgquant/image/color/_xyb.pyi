from imgquant.runtime.arrays import Float32Array, UInt32Array

def linearize(
    pixels: UInt32Array, background_gray: int, round_to_8bit: bool, srgb_to_linear: Float32Array, planes: Float32Array
) -> None:
    """Composite `pixels` (n,) over `background_gray`, and write linear RGB to `planes` (3, n)."""

def convert_linear_to_xyb(
    linear: Float32Array, opsin_matrix: Float32Array, gains: Float32Array, planes: Float32Array
) -> None:
    """Write Y, X and B - Y of `linear` (3, n), multiplied by `gains` (3,), to `planes` (3, n).

    `opsin_matrix` (3, 4) maps linear RGB to cone responses; its last column is the bias.
    """
