"""Application of still-image operations to the frames of an animation."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from imgquant.image.animation import Animation, Frame
from imgquant.image.packed import sorted_unique
from imgquant.image.rect import get_full_rect
from imgquant.palette.histogram import find_unique_colors
from imgquant.runtime.arrays import UInt32Array


def map_canvases(animation: Animation, transform: Callable[[UInt32Array], UInt32Array]) -> Animation:
    """Apply `transform`, which may move pixels or change the size, to every full canvas."""
    height, width = transform(next(animation.iter_frames()).pixels).shape

    def iter_transformed_frames() -> Iterator[Frame]:
        return (
            Frame(transform(frame.pixels), frame.duration, get_full_rect((width, height)))
            for frame in animation.iter_frames()
        )

    return animation._replace(size=(width, height), iter_frames=iter_transformed_frames)


def map_frame_pixels(
    frames: Iterable[Frame], transform: Callable[[UInt32Array], UInt32Array] | None
) -> Iterator[tuple[Frame, Frame]]:
    """Yield (original, transformed) frames. `transform` is per-pixel, so it runs only on dirty rectangles."""
    canvas = None  # None until `transform` first modifies a pixel
    for frame in frames:
        if transform and (region := frame.pixels[frame.dirty_rect]).size:
            transformed = transform(region)
            if canvas is not None or (transformed is not region and (transformed != region).any()):
                canvas = (frame.pixels if canvas is None else canvas).copy()
                canvas[frame.dirty_rect] = transformed
        yield frame, frame if canvas is None else frame._replace(pixels=canvas)


def find_frame_colors(frames: Iterable[Frame], max_count: int) -> UInt32Array | None:
    """Return the unique colors of `frames`, or None as soon as there are more than `max_count`."""
    colors = np.empty(0, np.uint32)
    for frame in frames:
        if (region := frame.pixels[frame.dirty_rect]).size:
            unique_result = find_unique_colors(region, max_count)
            if unique_result is None or len(colors := sorted_unique(colors, unique_result[0])) > max_count:
                return None
    return colors
