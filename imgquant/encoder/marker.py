"""The marker chunk, which makes lossy in-place compression idempotent. docs/files.md specifies its format.

Without it, each run of `-q 80` would degrade the previous run's output again.
"""

import struct
from typing import NamedTuple

import deflate

from imgquant.runtime.arrays import UInt32Array

NO_QUALITY = 0xFFFF
_VERSION = 1
_LAYOUT = struct.Struct(">BIHIB?")


class MarkerSettings(NamedTuple):
    """The lossiest settings that any run has applied to a file."""

    quality_hundredths: int  # or NO_QUALITY
    loss_thousandths: int
    max_index: int  # k - 1
    used_elbow: bool

    def merge_lossiest(self, other: MarkerSettings) -> MarkerSettings:
        return MarkerSettings(
            min(self.quality_hundredths, other.quality_hundredths),
            max(self.loss_thousandths, other.loss_thousandths),
            min(self.max_index, other.max_index),
            self.used_elbow or other.used_elbow,
        )


def parse_marker(marker: bytes | None, canvas: UInt32Array) -> MarkerSettings | None:
    """Return None if `marker` is missing or unknown, or if `canvas` has been edited since it was written."""
    if marker is None or len(marker) != _LAYOUT.size:
        return None
    version, checksum, *settings = _LAYOUT.unpack(marker)
    return MarkerSettings(*settings) if version == _VERSION and checksum == _compute_checksum(canvas) else None


def build_marker(settings: MarkerSettings, canvas: UInt32Array) -> bytes:
    return _LAYOUT.pack(_VERSION, _compute_checksum(canvas), *settings)


def _compute_checksum(canvas: UInt32Array) -> int:
    return deflate.crc32(canvas.ravel().data)
