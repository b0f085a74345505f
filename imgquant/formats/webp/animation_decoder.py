"""Decoding of animated WebP to composited canvases. libwebp decodes and blends the frames."""

import io
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

lazy from PIL.WebPImagePlugin import WebPImageFile

from imgquant.errors import ImgquantError
from imgquant.formats.compositor import Disposal, FrameControl, FrameRenderer, composite_animation
from imgquant.formats.limits import convert_decoder_errors, pillow_limit_disabled
from imgquant.image.animation import Animation
from imgquant.image.rect import make_clipped_rect
from imgquant.preprocess.transparent_rgb import TransparentRgbTracker

from . import riff

_DIMENSION_BITS = 14  # the size of the width and height fields in a VP8 or VP8L header
_DIMENSION_MASK = (1 << _DIMENSION_BITS) - 1


def decode_animation(data: bytes) -> Animation:
    end = 8 + _read_uint(data[4:8])
    if end > len(data):
        raise ImgquantError("the WebP is truncated; fetch or export it again")
    chunks = list(_iter_chunks(memoryview(data)[12:end]))
    size = _read_uint(data[24:27]) + 1, _read_uint(data[27:30]) + 1
    animation_chunks = [chunk_data for chunk_type, chunk_data in chunks if chunk_type == b"ANIM"]
    controls = [_parse_frame_control(chunk_data, size) for chunk_type, chunk_data in chunks if chunk_type == b"ANMF"]
    if not (animation_chunks and controls):
        raise _make_corrupt_error("no frames" if animation_chunks else "no ANIM chunk")
    tracker = TransparentRgbTracker()
    play_count = _read_uint(animation_chunks[0][4:6])
    animation = composite_animation(size, controls, play_count, partial(_iter_renderers, data, controls, tracker))
    return animation._replace(has_transparent_rgb_content=lambda: tracker.has_content)


def _make_corrupt_error(cause: str) -> ImgquantError:
    return ImgquantError(f"the animated WebP is damaged ({cause}); fetch or export it again")


def _read_uint(field: bytes | memoryview) -> int:
    return int.from_bytes(field, "little")


def _iter_chunks(buffer: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    offset = 0
    while offset < len(buffer):
        end = offset + 8 + _read_uint(buffer[offset + 4 : offset + 8])
        if end > len(buffer):
            raise _make_corrupt_error("a chunk is truncated")
        yield bytes(buffer[offset : offset + 4]), buffer[offset + 8 : end]
        offset = end + end % 2


def _parse_frame_control(chunk_data: memoryview, size: tuple[int, int]) -> FrameControl:
    if len(chunk_data) < riff.FRAME_HEADER_LENGTH:
        raise _make_corrupt_error("an ANMF chunk is shorter than its header")
    # ANMF stores the offsets divided by 2, and the dimensions minus 1.
    left, top, width, height, duration_ms = (_read_uint(chunk_data[offset : offset + 3]) for offset in range(0, 15, 3))
    if _read_bitstream_size(chunk_data[riff.FRAME_HEADER_LENGTH :]) != (width + 1, height + 1):
        # libwebp would render the frame at its bitstream size, beyond the rect that is copied from its canvas.
        raise _make_corrupt_error("the size of a frame's bitstream differs from its ANMF header")
    rect = make_clipped_rect(size, 2 * left, 2 * top, width + 1, height + 1)
    return FrameControl(rect, Fraction(duration_ms, 1000), Disposal.BACKGROUND if chunk_data[15] & 1 else Disposal.NONE)


def _read_bitstream_size(subchunks: memoryview) -> tuple[int, int] | None:
    for chunk_type, chunk_data in _iter_chunks(subchunks):
        if chunk_type == b"VP8 ":
            return _read_uint(chunk_data[6:8]) & _DIMENSION_MASK, _read_uint(chunk_data[8:10]) & _DIMENSION_MASK
        if chunk_type == b"VP8L":
            bits = _read_uint(chunk_data[1:5])
            return (bits & _DIMENSION_MASK) + 1, (bits >> _DIMENSION_BITS & _DIMENSION_MASK) + 1
    return None


def _iter_renderers(
    data: bytes, controls: list[FrameControl], tracker: TransparentRgbTracker
) -> Iterator[FrameRenderer]:
    # Without ALPHA_FLAG, Pillow drops alpha, even for canvas pixels that no frame has covered.
    file_with_alpha = io.BytesIO(data)
    file_with_alpha.getbuffer()[riff.FLAGS_OFFSET] |= riff.ALPHA_FLAG
    with convert_decoder_errors():
        with pillow_limit_disabled:
            image = WebPImageFile(file_with_alpha)
        for frame_index, control in enumerate(controls):
            rows, columns = control.rect
            with pillow_limit_disabled:
                image.seek(frame_index)
                subimage = image.crop((columns.start, rows.start, columns.stop, rows.stop))
            yield partial(tracker.fill_pixels, image=subimage)
