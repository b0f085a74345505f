"""The types of an animation and of its decoded, stored and encoded frames."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from imgquant.runtime.arrays import UInt32Array

from .indexed import IndexedImage

type Rect = tuple[slice, slice]  # (rows, columns), with explicit start and stop


class Frame[Pixels = UInt32Array](NamedTuple):
    pixels: Pixels  # the full canvas, as in RgbaImage; must not be mutated
    duration: Fraction  # seconds, as a browser plays it
    dirty_rect: Rect  # pixels outside this rectangle equal the previous frame


class Animation(NamedTuple):
    size: tuple[int, int]  # width and height
    frame_count: int  # an estimate for video
    play_count: int  # 0 loops indefinitely
    iter_frames: Callable[[], Iterator[Frame]]  # each call decodes again, with only a few canvases in memory
    duration: Fraction | None = None  # seconds, if known without decoding
    # Returns whether any frame decoded so far has RGB content in pixels with alpha 0.
    has_transparent_rgb_content: Callable[[], bool] = lambda: False
    notes: tuple[str, ...] = ()  # for the report: conversions that the decoder applies


class SubFrame(NamedTuple):
    """A frame as stored in the file: a rectangle of the canvas with its blend and disposal modes."""

    rect: Rect
    duration: Fraction
    image: IndexedImage | UInt32Array
    blend_over: bool  # transparent pixels preserve the canvas; always true in GIF
    dispose_to_background: bool  # `rect` becomes transparent after display; needed only for GIF


class EncodedFrame(NamedTuple):
    """The compressed data of a frame, before muxing."""

    data: bytes
    uses_global_palette: bool = False
    has_alpha: bool = False
