"""Indexed images, and operations on arrays of palette indices."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from imgquant.runtime.arrays import AnyArray, UInt8Array, UInt32Array
from imgquant.runtime.parallel import split_range

from .packed import view_packed

_STRIP_PIXEL_COUNT = 500_000  # Larger strips increase peak memory.


def get_bit_depth(color_count: int) -> int:
    """Return the smallest PNG bit depth that can index `color_count` colors."""
    return next(bit_depth for bit_depth in (1, 2, 4, 8) if color_count <= 1 << bit_depth)


def permute_indices(indices: UInt8Array, permutation: AnyArray) -> None:
    """Compute `indices[:] = permutation[indices]`, several times faster than numpy indexing."""
    lookup_table = permutation.astype(np.uint8).tobytes().ljust(256)
    for rows in split_range(len(indices), _STRIP_PIXEL_COUNT // indices.shape[1]):
        strip = indices[rows]
        strip[:] = np.frombuffer(strip.tobytes().translate(lookup_table), np.uint8).reshape(strip.shape)


def pack_rows(indices: UInt8Array, bit_depth: int, *, lsb_first: bool = False, prefix_bytes: int = 0) -> UInt8Array:
    """Pack `indices` (height, width) at `bit_depth` bits per index, with `prefix_bytes` zero bytes before each row."""
    height, width = indices.shape
    indices_per_byte = 8 // bit_depth
    rows = np.zeros((height, prefix_bytes + -(-width // indices_per_byte)), np.uint8)
    if bit_depth == 8:
        rows[:, prefix_bytes:] = indices
        return rows
    for offset in range(indices_per_byte):
        columns = indices[:, offset::indices_per_byte]
        shift = bit_depth * (offset if lsb_first else indices_per_byte - 1 - offset)
        rows[:, prefix_bytes : prefix_bytes + columns.shape[1]] |= columns * np.uint8(1 << shift)
    return rows


class IndexedImage(NamedTuple):
    palette: UInt8Array  # (colors, 4) RGBA
    indices: UInt8Array  # (height, width)

    @property
    def has_alpha(self) -> bool:
        return bool(self.palette[:, 3].min() < 255)

    def to_packed(self) -> UInt32Array:
        """Return packed RGBA pixels (height, width)."""
        return view_packed(self.palette)[self.indices]

    def to_array(self) -> UInt8Array:
        """Return samples (height, width, 3), or (height, width, 4) if the palette has alpha."""
        return np.ascontiguousarray(self.palette[:, : 3 + self.has_alpha])[self.indices]

    def to_pillow(self) -> Image.Image:
        """Return a Pillow image in mode P."""
        image = Image.fromarray(self.indices)
        image.putpalette(self.palette[:, :3].tobytes())
        if self.has_alpha:
            image.info["transparency"] = self.palette[:, 3].tobytes()
        return image
