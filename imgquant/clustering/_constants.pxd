# Compile-time constants of the clustering kernels. points.py and divisive_init.py allocate arrays to match.

cdef enum:
    # Points per block: four 512-bit vectors of float32, enough to hide the latency of an addition.
    BLOCK_SIZE = 64

    # Capacity of the stack arrays of the bounding box search and of the divisive initialization.
    MAX_DIMENSIONS = 4
    MAX_PRUNED_CENTERS = 512
    MAX_PRUNED_COORDINATES = MAX_PRUNED_CENTERS * MAX_DIMENSIONS
    MAX_DIVISIVE_CLUSTERS = 256
    SCATTER_MATRIX_SIZE = MAX_DIMENSIONS * MAX_DIMENSIONS

    # A row of the divisive initialization holds MAX_DIMENSIONS coordinates and then a weight.
    ROW_WEIGHT = MAX_DIMENSIONS
    ROW_SIZE = MAX_DIMENSIONS + 1

    # Columns of the per-cluster totals. The weighted coordinate sums start at TOTAL_SUMS.
    TOTAL_WEIGHT = 0
    TOTAL_ERROR = 1
    TOTAL_REMOVAL_COST = 2
    TOTAL_SAMPLE_KEY = 3
    TOTAL_SUMS = 4
