from imgquant.runtime.arrays import Float64Array, Int64Array

def train_centers(
    points: Float64Array,
    order: Int64Array,
    learning_rates: Float64Array,
    fixed_count: int,
    centers: Float64Array,
    distances: Float64Array,
) -> None:
    """Update `centers` (d, k), a one-dimensional map, in place with the rows of `points` (n, d) listed in `order`.

    A center whose index differs from the winner's by j moves by the fraction `learning_rates[j]` toward the point.
    The first `fixed_count` centers do not move. `distances` (k,) is scratch space.
    """
