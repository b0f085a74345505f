"""The pixel aspect ratio and display matrix of a video."""

import struct
from fractions import Fraction
from typing import NamedTuple

import numpy as np
lazy import av

from imgquant.runtime.arrays import UInt32Array


class Geometry(NamedTuple):
    """Frames are scaled to square pixels, fitted to `canvas_size`, then transposed and flipped."""

    pixel_aspect_ratio: Fraction
    canvas_size: tuple[int, int]  # width and height, before transposing
    is_transposed: bool
    row_step: int  # -1 flips vertically, otherwise 1
    column_step: int

    @property
    def display_size(self) -> tuple[int, int]:
        return self.canvas_size[::-1] if self.is_transposed else self.canvas_size

    @property
    def is_upright(self) -> bool:
        return not self.is_transposed and self.row_step == self.column_step == 1

    def fit_frame_size(self, width: int, height: int) -> tuple[int, int]:
        """Return the largest size within `canvas_size` that has the aspect ratio of a frame of this coded size."""
        width, height = _scale_to_square_pixels(width, height, self.pixel_aspect_ratio)
        scale = min(Fraction(self.canvas_size[0], width), Fraction(self.canvas_size[1], height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    def orient_canvas(self, canvas: UInt32Array) -> UInt32Array:
        return np.ascontiguousarray((canvas.T if self.is_transposed else canvas)[:: self.row_step, :: self.column_step])


def read_geometry(stream: av.VideoStream) -> Geometry:
    """Read the geometry of `stream`, rounding any rotation to a multiple of 90 degrees."""
    aspect_ratio = Fraction(1) * (stream.sample_aspect_ratio or 1)
    canvas_size = _scale_to_square_pixels(stream.cctx.width, stream.cctx.height, aspect_ratio)
    matrix = stream.cctx.coded_side_data.get("display_matrix")
    x_to_x, x_to_y, _, y_to_x, y_to_y = struct.unpack_from("=5i", matrix) if matrix else (1, 0, 0, 0, 1)
    is_transposed = abs(x_to_y) > abs(x_to_x)
    row_scale, column_scale = (x_to_y, y_to_x) if is_transposed else (y_to_y, x_to_x)
    return Geometry(aspect_ratio, canvas_size, is_transposed, -1 if row_scale < 0 else 1, -1 if column_scale < 0 else 1)


def _scale_to_square_pixels(width: int, height: int, aspect_ratio: Fraction) -> tuple[int, int]:
    """Enlarge one dimension and never shrink the other, as browsers do."""
    return max(width, round(width * aspect_ratio)), max(height, round(height / aspect_ratio))
