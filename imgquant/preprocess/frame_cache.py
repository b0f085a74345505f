"""Cache of preprocessed frames, which avoids recomputing them on later passes."""

from collections.abc import Callable, Iterator

import deflate
import numpy as np

from imgquant.image.animation import Frame, Rect
from imgquant.image.rect import is_empty_rect
from imgquant.runtime.arrays import UInt32Array
from imgquant.runtime.progress import report_progress

# Deflated dirty rectangles: about 30 seconds of camera video at 800 x 450, or many minutes of screen capture.
# Longer animations are recomputed on each pass.
_MAX_CACHE_BYTES = 256_000_000


class FrameCache:
    def __init__(self, iter_source_frames: Callable[[], Iterator[Frame]], size: tuple[int, int]) -> None:
        self._iter_source_frames, self._size = iter_source_frames, size
        self._cached_frames: list[Frame[bytes]] | None = None
        self._remaining_bytes = _MAX_CACHE_BYTES

    def iter_frames(self) -> Iterator[Frame]:
        if self._cached_frames is not None:
            return self._replay_frames(self._cached_frames)
        return self._record_frames() if self._remaining_bytes > 0 else self._iter_source_frames()

    def _record_frames(self) -> Iterator[Frame]:
        """Yield frames while caching them. An incomplete pass leaves the cache empty."""
        cached_frames, remaining_bytes = list[Frame[bytes]](), self._remaining_bytes
        for frame in self._iter_source_frames():
            if remaining_bytes > 0:
                compressed = compress_region(frame.pixels, frame.dirty_rect)
                cached_frames.append(Frame(compressed, frame.duration, frame.dirty_rect))
                remaining_bytes -= len(compressed)
            else:
                cached_frames.clear()
            yield frame
        self._cached_frames = cached_frames if remaining_bytes > 0 else None
        self._remaining_bytes = remaining_bytes

    def _replay_frames(self, cached_frames: list[Frame[bytes]]) -> Iterator[Frame]:
        canvas = np.zeros(self._size[::-1], np.uint32)
        for compressed, duration, dirty_rect in report_progress(cached_frames, len(cached_frames)):
            canvas = apply_region(canvas, dirty_rect, compressed)
            yield Frame(canvas, duration, dirty_rect)


def compress_region(canvas: UInt32Array, rect: Rect) -> bytes:
    return bytes(deflate.deflate_compress(canvas[rect].tobytes(), 1))


def apply_region(canvas: UInt32Array, rect: Rect, compressed: bytes) -> UInt32Array:
    """Return `canvas` with `rect` replaced by the output of `compress_region`. `canvas` is not modified."""
    if is_empty_rect(rect):
        return canvas
    canvas = canvas.copy()
    region = canvas[rect]
    region[:] = np.frombuffer(deflate.deflate_decompress(compressed, region.nbytes), np.uint32).reshape(region.shape)
    return canvas
