"""Decoding of APNG chunks to composited canvases.

Each frame is decoded as a separate still PNG, because Pillow's plugin composites frames incorrectly.
"""

import struct
from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.formats.compositor import Disposal, FrameControl, FrameRenderer, composite_animation
from imgquant.formats.limits import convert_decoder_errors
from imgquant.image.animation import Animation
from imgquant.image.metadata import Chunk
from imgquant.image.packed import view_channels, view_packed
from imgquant.image.rect import get_full_rect, make_clipped_rect
from imgquant.preprocess.samples import fill_rgba
from imgquant.preprocess.transparent_rgb import TransparentRgbTracker
from imgquant.runtime.arrays import UInt32Array

from .decoder import ImageStrip, decode_png_strips

_ANIMATION_CONTROL = struct.Struct(">II")  # the acTL layout
_FRAME_CONTROL = struct.Struct(">4x4I2H2B")  # the fcTL layout
_DISPOSALS = (Disposal.NONE, Disposal.BACKGROUND, Disposal.PREVIOUS)
_HEADER_LENGTH = 13


class _ApngFrame(NamedTuple):
    control: FrameControl
    blend_over: bool
    idat_chunks: list[Chunk]  # fdAT is converted to IDAT.


def decode_animation(chunks: Sequence[Chunk]) -> Animation:
    header = chunks[0]
    if header.type != b"IHDR" or len(header.data) != _HEADER_LENGTH:
        raise _make_corrupt_error("invalid IHDR chunk")
    size: tuple[int, int] = struct.unpack_from(">II", header.data)
    frame_count, play_count = _parse_animation_control(chunks)
    _check_sequence(chunks)
    frames = _parse_frames(chunks, size)
    if not frames or not all(frame.idat_chunks for frame in frames):
        raise _make_corrupt_error("frame data is missing")
    if len(frames) != frame_count:
        raise _make_corrupt_error(f"acTL declares a frame count of {frame_count}, but the file has {len(frames)}")
    frames[0] = frames[0]._replace(blend_over=False)  # There is nothing to blend with.
    first_chunks = {chunk.type: chunk for chunk in reversed(chunks)}
    palette_chunks = [first_chunks[chunk_type] for chunk_type in (b"PLTE", b"tRNS") if chunk_type in first_chunks]

    tracker = TransparentRgbTracker()

    def create_renderers() -> Iterator[FrameRenderer]:
        return (partial(_render_frame, bytes(header.data[8:]), palette_chunks, frame, tracker) for frame in frames)

    return composite_animation(size, [frame.control for frame in frames], play_count, create_renderers)._replace(
        has_transparent_rgb_content=lambda: tracker.has_content
    )


def _make_corrupt_error(cause: str) -> ImgquantError:
    return ImgquantError(f"the animated PNG is damaged ({cause}); fetch or export it again")


def _parse_animation_control(chunks: Sequence[Chunk]) -> tuple[int, int]:
    """Return the frame count and the play count from acTL."""
    match [chunk for chunk in chunks if chunk.type in (b"acTL", b"IDAT")]:
        case [(b"acTL", chunk_data), *later_chunks] if {chunk.type for chunk in later_chunks} == {b"IDAT"}:
            if len(chunk_data) != _ANIMATION_CONTROL.size:
                raise _make_corrupt_error("invalid acTL chunk")
            return _ANIMATION_CONTROL.unpack(chunk_data)
    raise _make_corrupt_error("expected exactly one acTL chunk, followed by IDAT")


def _check_sequence(chunks: Sequence[Chunk]) -> None:
    sequenced_payloads = (chunk_data for chunk_type, chunk_data in chunks if chunk_type in (b"fcTL", b"fdAT"))
    if any(
        chunk_data[:4] != sequence_number.to_bytes(4) for sequence_number, chunk_data in enumerate(sequenced_payloads)
    ):
        raise _make_corrupt_error("the sequence numbers of fcTL and fdAT are not consecutive from 0")


def _parse_frames(chunks: Sequence[Chunk], size: tuple[int, int]) -> list[_ApngFrame]:
    """Group `chunks` into frames. IDAT with no preceding fcTL is a fallback for non-APNG viewers, and is skipped."""
    frames: list[_ApngFrame] = []
    controls_before_idat = 0
    has_seen_idat = False
    for chunk_type, chunk_data in chunks:
        if chunk_type == b"fcTL":
            frames.append(_parse_frame_control(chunk_data, size))
            controls_before_idat += not has_seen_idat
        elif chunk_type == b"IDAT":
            has_seen_idat = True
            if len(frames) > min(1, controls_before_idat) or (frames and frames[0].control.rect != get_full_rect(size)):
                raise _make_corrupt_error("IDAT must follow at most one fcTL chunk, which must cover the canvas")
            if frames:
                frames[0].idat_chunks.append(Chunk(chunk_type, chunk_data))
        elif chunk_type == b"fdAT":
            if len(frames) == controls_before_idat:
                raise _make_corrupt_error("a frame has no fcTL chunk")
            frames[-1].idat_chunks.append(Chunk(b"IDAT", chunk_data[4:]))
    return frames


def _parse_frame_control(chunk_data: bytes | memoryview, size: tuple[int, int]) -> _ApngFrame:
    if len(chunk_data) != _FRAME_CONTROL.size:
        raise _make_corrupt_error("invalid fcTL chunk")
    width, height, left, top, delay_numerator, delay_denominator, disposal, blend = _FRAME_CONTROL.unpack(chunk_data)
    if disposal >= len(_DISPOSALS) or blend > 1:
        raise _make_corrupt_error("invalid fcTL chunk")
    if not (0 < width <= size[0] - left and 0 < height <= size[1] - top):
        raise _make_corrupt_error(f"a {width}x{height} frame at ({left}, {top}) is empty or exceeds the canvas")
    rect = make_clipped_rect(size, left, top, width, height)
    return _ApngFrame(
        FrameControl(rect, Fraction(delay_numerator, delay_denominator or 100), _DISPOSALS[disposal]), bool(blend), []
    )


def _render_frame(
    header_fields: bytes,
    palette_chunks: list[Chunk],
    frame: _ApngFrame,
    tracker: TransparentRgbTracker,
    canvas: UInt32Array,
) -> None:
    """Render `frame` into `canvas`. `header_fields` is the IHDR data after the width and height."""
    height, width = canvas.shape

    def decode_strips(row_count: int) -> Iterator[ImageStrip]:
        return decode_png_strips(
            [Chunk(b"IHDR", struct.pack(">II", width, row_count) + header_fields), *palette_chunks, *frame.idat_chunks]
        )

    pixels = np.empty(canvas.shape, np.uint32) if frame.blend_over else canvas
    fill_pixels = fill_rgba if frame.blend_over else tracker.fill_pixels  # Blending discards RGB under alpha 0.
    with convert_decoder_errors():
        for strip in decode_strips(height):
            fill_pixels(pixels[strip.region], strip.image, strip.low_bytes)
        # Excess rows are tolerated in a still image, but in a frame they indicate an incorrect fcTL size.
        if _is_complete(decode_strips(height + 1)):
            raise _make_corrupt_error("a frame has more rows than its fcTL chunk declares")
    if frame.blend_over:
        canvas[:] = pixels if pixels.min() >> 24 == 255 else _alpha_composite(pixels, canvas)


def _is_complete(strips: Iterator[ImageStrip]) -> bool:
    try:
        deque(strips, maxlen=0)
    except ImgquantError:
        return False
    return True


def _alpha_composite(source: UInt32Array, backdrop: UInt32Array) -> UInt32Array:
    images = (Image.fromarray(view_channels(np.ascontiguousarray(layer))) for layer in (backdrop, source))
    return view_packed(np.asarray(Image.alpha_composite(*images)))
