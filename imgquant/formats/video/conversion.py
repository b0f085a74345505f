"""Converts decoded frames to RGBA canvases. This dominates the cost of reading, so unchanged rows are skipped."""

import numpy as np
lazy import av
lazy from av.video.reformatter import Interpolation, VideoReformatter

from imgquant.image.packed import MIN_OPAQUE, view_channels, view_packed
from imgquant.runtime.arrays import UInt8Array, UInt32Array

from .color import FULL_RANGE, ColorSpace, apply_color_space, tone_map
from .geometry import Geometry
from .packet_decoder import DecodedFrame

_STRIP_ROWS = 16  # Changes are detected in strips of this height, which every chroma subsampling factor divides.
_MIN_VISIBLE = 1 << 24  # the lowest packed pixel with nonzero alpha
_INCREMENTAL_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")


class RgbaConverter:
    """Converts the frames of one pass over a video, in order."""

    def __init__(self, geometry: Geometry, color_space: ColorSpace) -> None:
        self._geometry, self._color_space = geometry, color_space
        self._reformatter = VideoReformatter()
        self._previous_frame: av.VideoFrame | None = None  # if the next frame can be converted incrementally
        self._canvas = np.empty((0, 0), np.uint32)

    def convert_frame(self, frame: DecodedFrame) -> tuple[UInt32Array, list[slice]]:
        """Return the unrotated canvas, which the next call may overwrite, and the row ranges that may have changed."""
        color, previous = frame.color, self._previous_frame
        apply_color_space(color, self._color_space)
        # The scaler's output for a range of rows equals that for the frame only if the chroma ratio is an integer.
        is_incremental = (
            color.format.name in _INCREMENTAL_FORMATS
            and (color.width, color.height) == self._geometry.canvas_size
            and self._geometry.pixel_aspect_ratio == 1
            and not (color.height % 2 or frame.alpha or self._color_space.is_hdr)
        )
        self._previous_frame = color if is_incremental else None
        if not (is_incremental and previous and previous.format.name == color.format.name):
            self._canvas = self._convert_full_frame(frame)
            return self._canvas, [slice(0, len(self._canvas))]
        row_ranges = _find_changed_rows(previous, color)
        for rows in row_ranges:
            # Chroma interpolation reads the adjacent rows.
            top, bottom = max(0, rows.start - _STRIP_ROWS), min(color.height, rows.stop + _STRIP_ROWS)
            pixels = view_packed(self._scale_frame(_crop_rows(color, top, bottom), (color.width, bottom - top), "rgba"))
            self._canvas[rows] = pixels[rows.start - top : rows.stop - top]
        return self._canvas, row_ranges

    def _convert_full_frame(self, frame: DecodedFrame) -> UInt32Array:
        """Convert `frame`, and center it on the canvas if its aspect ratio differs from the first frame's."""
        size = self._geometry.fit_frame_size(frame.color.width, frame.color.height)
        color = tone_map(frame.color) if self._color_space.is_hdr else frame.color
        pixels = view_packed(self._scale_frame(color, size, "rgba").copy())
        if frame.alpha:
            frame.alpha.color_range = FULL_RANGE  # Alpha spans 0 to 255, whatever its tag states.
            view_channels(pixels)[..., 3] = self._scale_frame(frame.alpha, size, "gray")
        has_transparency = pixels.min() < MIN_OPAQUE
        if has_transparency:
            pixels *= pixels >= _MIN_VISIBLE
        if size == self._geometry.canvas_size:
            return pixels
        canvas = np.full(self._geometry.canvas_size[::-1], 0 if has_transparency else MIN_OPAQUE, np.uint32)
        top, left = (np.subtract(canvas.shape, pixels.shape)) // 2
        canvas[top : top + size[1], left : left + size[0]] = pixels
        return canvas

    def _scale_frame(self, frame: av.VideoFrame, size: tuple[int, int], format: str) -> UInt8Array:
        # The default flags are faster, but they are a few levels off, and differently so on each instruction set.
        flags = (
            Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.BITEXACT
        )
        return np.asarray(self._reformatter.reformat(frame, *size, format, interpolation=flags).to_ndarray(), np.uint8)


def _view_planes(frame: av.VideoFrame) -> list[UInt8Array]:
    """Return the planes of an 8-bit planar `frame` as (height, width) views."""
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def _find_changed_rows(previous: av.VideoFrame, current: av.VideoFrame) -> list[slice]:
    """Return the ranges of strips whose RGBA pixels can differ between two frames of the same size and format."""
    is_changed = np.zeros(current.height, bool)
    for before, after in zip(_view_planes(previous), _view_planes(current), strict=True):
        is_changed |= (before != after).any(axis=1).repeat(current.height // len(after))
    is_changed = np.convolve(is_changed, np.ones(9, bool))[4:-4]  # Bicubic chroma interpolation reaches 4 rows.
    strips = np.logical_or.reduceat(is_changed, np.arange(0, current.height, _STRIP_ROWS))
    edges = np.flatnonzero(np.diff(strips, prepend=False, append=False)) * _STRIP_ROWS
    row_ranges: list[slice] = []
    for start, stop in edges.reshape(-1, 2).tolist():
        # Converting a short gap costs less than the margins of two ranges.
        if row_ranges and start - row_ranges[-1].stop <= 4 * _STRIP_ROWS:
            start = row_ranges.pop().start
        row_ranges.append(slice(start, min(stop, current.height)))
    return row_ranges


def _crop_rows(frame: av.VideoFrame, top: int, bottom: int) -> av.VideoFrame:
    if bottom - top == frame.height:
        return frame
    cropped = av.VideoFrame(frame.width, bottom - top, frame.format.name)
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc", "chroma_location"):
        setattr(cropped, tag, getattr(frame, tag))
    for source, destination in zip(_view_planes(frame), _view_planes(cropped), strict=True):
        destination[:] = source[top * len(source) // frame.height :][: len(destination)]
    return cropped
