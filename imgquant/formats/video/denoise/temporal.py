"""Retains the pixels of blocks that change only by codec noise, so that static areas are not encoded again.

Each frame is compared with the previous output, not the previous input. A slow fade or pan therefore accumulates
until it is detected, and the output never drifts further from the input than the tolerances in _constants.pxd.
"""

import numpy as np

from imgquant.image.animation import Rect
from imgquant.image.packed import view_channels
from imgquant.image.rect import EMPTY_RECT, get_bbox, get_full_rect, is_empty_rect, translate_rect
from imgquant.runtime.arrays import BoolArray, UInt32Array

from . import _denoise

_BLOCK_SIZE, _TILE_SIZE = 8, 32  # as in _constants.pxd


class TemporalDenoiser:
    """Filters the frames of one pass over a video, in order. Unless `is_enabled`, it only finds dirty rectangles."""

    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        self._output: UInt32Array | None = None

    def filter_canvas(self, canvas: UInt32Array, row_ranges: list[slice]) -> tuple[UInt32Array, Rect]:
        """Return the output and its dirty rectangle. Outside `row_ranges`, `canvas` equals the previous input."""
        if self._output is None:
            self._output = canvas.copy()
            return self._output, get_full_rect(canvas.shape[::-1])
        height, width = canvas.shape
        blocks = np.ones((-(-height // _BLOCK_SIZE), -(-width // _BLOCK_SIZE)), bool)
        if self._is_enabled:
            blocks = _find_changed_blocks(self._output, canvas, row_ranges, blocks.shape)
        block_rect = get_bbox(blocks)
        if is_empty_rect(block_rect):
            return self._output, EMPTY_RECT
        rows, columns = (slice(side.start * _BLOCK_SIZE, side.stop * _BLOCK_SIZE) for side in block_rect)
        mask = self._output[rows, columns] != canvas[rows, columns]
        mask &= blocks[block_rect].repeat(_BLOCK_SIZE, 1).repeat(_BLOCK_SIZE, 0)[: mask.shape[0], : mask.shape[1]]
        dirty_rect = translate_rect(get_bbox(mask), (rows, columns))
        if not is_empty_rect(dirty_rect):
            self._output = self._output.copy()
            np.copyto(self._output[rows, columns], canvas[rows, columns], where=mask)
        return self._output, dirty_rect


def _find_changed_blocks(
    retained: UInt32Array, canvas: UInt32Array, row_ranges: list[slice], shape: tuple[int, ...]
) -> BoolArray:
    """Return a mask of the changed blocks and their neighbors, which can hold the faint edge of the same change."""
    blocks = np.zeros(shape, bool)
    for rows in row_ranges:
        top, bottom = rows.start - rows.start % _TILE_SIZE, rows.stop + -rows.stop % _TILE_SIZE
        _denoise.mark_changed_blocks(
            view_channels(retained[top:bottom]),
            view_channels(canvas[top:bottom]),
            blocks[top // _BLOCK_SIZE :].view(np.uint8),
        )
    padded = np.pad(blocks, 1)
    dilated_rows = padded[:-2] | padded[1:-1] | padded[2:]
    return dilated_rows[:, :-2] | dilated_rows[:, 1:-1] | dilated_rows[:, 2:]
