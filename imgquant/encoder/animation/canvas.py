"""The reconstructed canvas, over which several threads remap consecutive frames at once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from typing import NamedTuple

import numpy as np

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.remap import remap_bands
from imgquant.image.indexed import IndexedImage
from imgquant.image.packed import view_channels
from imgquant.image.rect import is_empty_rect
from imgquant.mapping.distortion import RemapParams
from imgquant.palette.generation import remap_nearest
from imgquant.palette.histogram import composite_indices
from imgquant.runtime.arrays import UInt8Array, UInt32Array

from .frame_layout import FrameLayout

_ALL_ROWS = sys.maxsize


class RemappedFrame(NamedTuple):
    image: IndexedImage | UInt32Array
    transparent_index: int | None  # the index, or for packed pixels the color, that leaves the canvas unchanged
    reconstructed: UInt32Array  # the frame's rectangle as a decoder displays it


class FrameProgress:
    """One frame's progress down the canvas. A frame can start a row as soon as all earlier frames have finished it."""

    def __init__(self, canvas: UInt32Array, layout: FrameLayout, previous: FrameProgress | None) -> None:
        self.canvas, self.layout, self._previous = canvas, layout, previous
        self.is_first = previous is None
        self._condition = Condition()
        self._finished_row_count = 0  # by this frame and all earlier ones

    @contextmanager
    def finish_on_exit(self) -> Iterator[None]:
        """Release the later frames however the block ends, so that an exception cannot deadlock them."""
        try:
            yield
        finally:
            self.wait_for_rows(_ALL_ROWS)
            self._previous = None
            self.report_rows(_ALL_ROWS)

    def wait_for_rows(self, row_count: int) -> None:
        if previous := self._previous:
            with previous._condition:
                previous._condition.wait_for(lambda: previous._finished_row_count >= row_count)

    def report_rows(self, row_count: int) -> None:
        with self._condition:
            self._finished_row_count = row_count
            self._condition.notify_all()


def remap_frame(params: RemapParams, progress: FrameProgress, config: EncoderConfig) -> RemappedFrame:
    """Remap a frame over the canvas, and composite it. Bin 0 has the pixels that must not change."""
    if params.transparent_index is None:
        params = _add_entry_bins(params)
    canvas = _ReferenceCanvas(progress, params)
    bands = [slice(0, len(canvas.reconstructed))]
    result = remap_bands(params._replace(reference_canvas=canvas), config.format, config.preset.search_params, bands)
    image = IndexedImage(view_channels(params.palette), result.indices)
    return RemappedFrame(image, params.transparent_index, canvas.reconstructed)


def _add_entry_bins(params: RemapParams) -> RemapParams:
    """Prepend a flat bin for each entry. Without a transparent index, unchanged pixels are locked through these."""
    remap_input, entry_count = params.input, len(params.palette)
    remap_input = remap_input._replace(
        bin_indices=remap_input.bin_indices + np.uint16(entry_count),
        bin_pixel_counts=np.append(np.zeros(entry_count), remap_input.bin_pixel_counts),
        flat_bin_count=remap_input.flat_bin_count + entry_count,
    )
    bin_entries = np.append(np.arange(entry_count, dtype=np.uint8), params.bin_entries)
    return params._replace(input=remap_input, bin_entries=bin_entries)


class _ReferenceCanvas:
    """Implements `mapping.distortion.ReferenceCanvas` for one frame's rectangle."""

    def __init__(self, progress: FrameProgress, params: RemapParams) -> None:
        layout = progress.layout
        self._progress, self._params, self._top = progress, params, layout.rect[0].start
        self._region = self._previous_pixels = progress.canvas[layout.rect]
        self.reconstructed = np.empty(self._region.shape, np.uint32)
        if not is_empty_rect(layout.disposed_rect):
            progress.wait_for_rows(_ALL_ROWS)
            self._previous_pixels = self._region.copy()
            progress.canvas[layout.disposed_rect] = 0

    def get_reconstructed_rows(self, rows: slice) -> UInt32Array:
        self._progress.wait_for_rows(self._top + rows.stop)
        pixels, params = self.reconstructed[rows], self._params
        pixels[:] = self._previous_pixels[rows]
        bin_indices = params.input.bin_indices[rows]
        if params.transparent_index is None and (unchanged := bin_indices == len(params.palette)).any():
            expected = pixels * (params.input.pixels[rows] != 0)
            bin_indices[unchanged] = remap_nearest(expected[unchanged], params.palette)
        return pixels

    def composite_rows(self, rows: slice, indices: UInt8Array) -> None:
        composite_indices(self.reconstructed[rows], indices, self._params.palette, self._params.transparent_index)
        self._region[rows] = self.reconstructed[rows]
        self._progress.report_rows(self._top + rows.stop)
