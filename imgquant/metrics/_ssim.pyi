from imgquant.runtime.arrays import Float32Array, Float64Array, Int64Array

def accumulate_errors(
    source: Float32Array,
    result: Float32Array,
    row_indices: Int64Array,
    first_column: int,
    column_count: int,
    offset: float,
    taps: Float32Array,
    sums: Float64Array,
) -> None:
    """Add the errors between two planes (height, width) to `sums` (6,), after adding `offset` to every sample.

    `sums` holds dissimilarity, artifact and detail loss, then their fourth powers. `taps` (6,) holds the blur's weights
    by distance from its center. The first and the last five `row_indices` are blur margins, and are not measured.
    """

def downsample(linear: Float32Array, output: Float32Array) -> None:
    """Write the 2x2 means of `linear` (3, height, width) to `output`. The rows of both must be contiguous.

    If the height or the width is odd, the last row or column is repeated.
    """
