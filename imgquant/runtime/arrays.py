"""Aliases for numpy array types, and a fast argsort."""

from typing import Any

import numpy as np
lazy from numpy.typing import NDArray

type AnyArray = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type UInt8Array = NDArray[np.uint8]
type UInt16Array = NDArray[np.uint16]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type UInt32Array = NDArray[np.uint32]
type UInt64Array = NDArray[np.uint64]


def argsort_high_bits(keys: UInt64Array) -> Int64Array:
    """Return a stable argsort of `keys` that ignores the low `len(keys).bit_length()` bits.

    Storing the index in those bits and calling np.sort is several times faster than np.argsort.
    """
    index_mask = np.uint64((1 << len(keys).bit_length()) - 1)
    return np.asarray(np.sort(keys & ~index_mask | np.arange(len(keys), dtype=np.uint64)) & index_mask, np.int64)
