from imgquant.runtime.arrays import UInt8Array, UInt32Array

def compute_sse(source: UInt32Array, result: UInt32Array) -> float:
    """Return the squared error between the packed pixels `source` (n,) and `result` (n,)."""

def compute_indexed_sse(source: UInt32Array, indices: UInt8Array, palette: UInt32Array) -> float:
    """Return `compute_sse(source, palette[indices])` without allocating the expanded pixels."""
