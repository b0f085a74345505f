"""Conversion of the frames and durations that `animate` accepts to an animation."""

import os
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Self

import numpy as np
from PIL import Image

from imgquant.batch.frame_paths import list_frame_paths
from imgquant.errors import ImgquantError
from imgquant.formats import frame_sequence
from imgquant.formats.frame_spool import ImageSpool
from imgquant.formats.limits import MAX_DURATION_SECONDS
from imgquant.formats.reading import InputImage, convert_to_rgba_image
from imgquant.image.rgba import RgbaImage
from imgquant.options import Options
from imgquant.parameters import DEFAULT_MAX_PIXELS, check_number
from imgquant.parsing import convert_to_fraction
from imgquant.runtime.arrays import AnyArray

from .inputs import PathInput
from .pillow_images import encode_uncompressed

type FrameInput = AnyArray | Image.Image | PathInput

_MIN_DURATION_SECONDS = 0.001  # that of a frame at the maximum `fps`


class FrameSpool:
    """Collects frames for `animate` one at a time, in a temporary file.

    With `lossless`, `append` refuses a frame whose samples an animation cannot store exactly.
    """

    def __init__(self, *, max_pixels: int = DEFAULT_MAX_PIXELS, lossless: bool = False) -> None:
        self._images, self._max_pixels, self._lossless = ImageSpool(), max_pixels, lossless

    def __len__(self) -> int:
        return len(self._images)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Delete the temporary file."""
        self._images.close()

    def append(self, frame: FrameInput) -> None:
        """Copy a uint8 array, a Pillow image or the image at a path. The caller may then reuse `frame`."""
        self._check_open()
        label = os.fsdecode(frame) if isinstance(frame, str | os.PathLike) else f"frame {len(self) + 1}"
        with frame_sequence.prefix_frame_errors(label):
            image = self._decode_frame(frame)
            frame_sequence.check_frame_size(image, self._images.last_image or image)
            frame_sequence.check_sequence_limits(image, len(self) + 1, self._max_pixels)
            self._images.append(image)

    def _decode_frame(self, frame: FrameInput) -> RgbaImage:
        if isinstance(frame, str | os.PathLike):
            with open(frame, "rb") as file:
                data = file.read()
        elif isinstance(frame, Image.Image):
            data = encode_uncompressed(frame, self._max_pixels)
        elif np.ndim(frame) == 0:
            raise ImgquantError(f"expected a uint8 array, a Pillow image or a path, not {type(frame).__name__}")
        else:
            return convert_to_rgba_image(frame, self._max_pixels)
        return frame_sequence.decode_frame(data, self._max_pixels, lossless=self._lossless)

    def _check_open(self) -> None:
        if self._images.is_closed:
            raise ImgquantError("the FrameSpool is closed; use it inside its with block")


def read_frames(
    frames: Iterable[FrameInput] | PathInput | FrameSpool,
    fps: float,
    durations: float | Iterable[float] | None,
    options: Options,
) -> InputImage:
    check_number("fps", fps, 0.001, 1000)
    if isinstance(frames, str | os.PathLike):
        frames = [frames]
    # A generator of paths is spooled, since it may write each frame to the same file.
    if isinstance(frames, Sequence) and frames and all(isinstance(frame, str | os.PathLike) for frame in frames):
        paths = list_frame_paths(map(os.fsdecode, frames))
        seconds = _resolve_durations(len(paths), fps, durations)
        return frame_sequence.read_frame_files(paths, seconds, options.max_pixels, lossless=options.lossless)
    spool = frames if isinstance(frames, FrameSpool) else _spool_frames(frames, options)
    spool._check_open()
    return frame_sequence.read_spool(spool._images, _resolve_durations(len(spool), fps, durations))


def _spool_frames(frames: Iterable[FrameInput], options: Options) -> FrameSpool:
    is_one_image = isinstance(frames, np.ndarray) and (frames.ndim < 3 or frames.shape[2:] in ((3,), (4,)))
    if is_one_image or not isinstance(frames, Iterable):
        raise ImgquantError(f"frames must be an iterable of images, not one {type(frames).__name__}; pass a list")
    spool = FrameSpool(max_pixels=options.max_pixels, lossless=options.lossless)
    for frame in frames:
        spool.append(frame)
    return spool


def _resolve_durations(frame_count: int, fps: float, durations: float | Iterable[float] | None) -> list[Fraction]:
    if not frame_count:
        raise ImgquantError("frames is empty; pass at least one frame")
    if durations is None:
        return [1 / convert_to_fraction(fps)] * frame_count
    values = list(durations) if isinstance(durations, Iterable) else [durations] * frame_count
    if len(values) != frame_count:
        raise ImgquantError(f"durations has {len(values):,} values for {frame_count:,} frames; pass one for each")
    for value in values:
        check_number("each duration, in seconds,", value, _MIN_DURATION_SECONDS, MAX_DURATION_SECONDS)
    return list(map(convert_to_fraction, values))
