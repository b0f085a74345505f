"""Storage in a temporary file for frames that can be read only once, since the encoder makes several passes."""

import tempfile
import weakref
from collections.abc import Iterator
from threading import Lock
from typing import NamedTuple

import numpy as np

from imgquant.image.animation import Rect
from imgquant.image.metadata import Metadata
from imgquant.image.rect import find_dirty_rect, get_full_rect
from imgquant.image.rgba import RgbaImage
from imgquant.preprocess.frame_cache import apply_region, compress_region


class _SpoolEntry(NamedTuple):
    offset: int
    length: int
    dirty_rect: Rect
    metadata: Metadata


class ImageSpool:
    """Holds images of one size as deflated dirty rectangles. The file is deleted on `close` or garbage collection."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(prefix="imgquant-"), Lock()  # noqa: SIM115
        self._finalizer = weakref.finalize(self, self._file.close)
        self._entries: list[_SpoolEntry] = []
        self.last_image: RgbaImage | None = None

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def is_closed(self) -> bool:
        return self._file.closed

    def close(self) -> None:
        self._finalizer()

    def append(self, image: RgbaImage) -> None:
        """`image.pixels` must not be mutated afterward."""
        dirty_rect = get_full_rect(image.pixels.shape[::-1])
        if self.last_image and self.last_image.metadata == image.metadata:
            dirty_rect = find_dirty_rect(self.last_image.pixels, image.pixels, dirty_rect)
            image = image._replace(metadata=self.last_image.metadata)  # Frames share one copy of an ICC profile.
        compressed = compress_region(image.pixels, dirty_rect)
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(compressed)
        self._entries.append(_SpoolEntry(offset, len(compressed), dirty_rect, image.metadata))
        self.last_image = image

    def iter_images(self) -> Iterator[tuple[RgbaImage, Rect]]:
        """Yield each image with the rectangle outside which its pixels and color space equal the previous image's."""
        assert self.last_image is not None
        canvas = np.zeros_like(self.last_image.pixels)
        for offset, length, dirty_rect, metadata in self._entries:
            with self._lock:
                self._file.seek(offset)
                compressed = self._file.read(length)
            canvas = apply_region(canvas, dirty_rect, compressed)
            yield RgbaImage(canvas, metadata), dirty_rect
