from imgquant.runtime.arrays import Float64Array

def split_clusters(rows: Float64Array, target_sse: float, centers: Float64Array) -> int:
    """Write up to 256 cluster means to `centers` (k, 4) and return their count.

    Each of `rows` (n, 5) is four coordinates and a positive weight; the rows are reordered in place.
    Splitting stops early once the weighted sum of squared errors is at most `target_sse`.
    """
