from imgquant.runtime.arrays import Float32Array, Float64Array, Int32Array, Int64Array

def assign_points(
    blocks: Float32Array,
    centers: Float32Array,
    labels: Int32Array,
    distances: Float32Array,
    second_distances: Float32Array,
) -> None:
    """For each point of `blocks` (n / 64, d, 64), write the index of the nearest of `centers` (k, d) to `labels` (n,).

    `distances` and `second_distances` (n,) receive the squared distances to the nearest and second nearest center.
    """

def assign_points_pruned(
    blocks: Float32Array,
    boxes: Float32Array,
    centers: Float32Array,
    labels: Int32Array,
    distances: Float32Array,
    second_distances: Float32Array,
) -> None:
    """Compute the result of `assign_points`, skipping centers that are too far from a block's bounding box.

    `boxes` (n / 64, d, 2) holds each block's minimum and maximum on each axis. Requires k <= 512 and d <= 4.
    """

def accumulate_clusters(
    blocks: Float32Array,
    weights: Float64Array,
    labels: Int32Array,
    distances: Float32Array,
    second_distances: Float32Array,
    seed: int,
    totals: Float64Array,
    sampled_members: Int64Array,
) -> None:
    """Accumulate into `totals` (k, 4 + d) each cluster's weight, error, removal cost, sample key and coordinate sums.

    `sampled_members` (k,) receives the index of the member with the largest sample key, which depends on `seed`.
    """
