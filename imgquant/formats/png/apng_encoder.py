"""Encoding of animated PNGs."""

import struct
from collections.abc import Sequence
from math import ceil

from imgquant.formats.metadata.png import build_file_with_metadata
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.animation import EncodedFrame, SubFrame
from imgquant.image.indexed import IndexedImage, get_bit_depth
from imgquant.image.metadata import Chunk, Metadata
from imgquant.image.packed import view_channels
from imgquant.image.rect import get_xywh
from imgquant.parameters import Effort
from imgquant.runtime.arrays import UInt8Array

from .chunks import COLOR_TYPE_RGBA
from .encoder import build_header_chunks, build_ihdr, encode_indexed_idat
lazy from .optimizer import encode_rgba_idat

_FRAME_CONTROL = struct.Struct(">4I2H2B")  # the fcTL layout after the sequence number
_MAX_DELAY_FIELD = 65_535


class ApngWriter:
    def __init__(self, size: tuple[int, int], play_count: int, palette: UInt8Array | None, effort: Effort) -> None:
        self.size, self.play_count, self.palette, self.effort = size, play_count, palette, effort

    def encode_frame(self, subframe: SubFrame) -> EncodedFrame:
        """Return the fcTL data followed by the compressed image data, both without sequence numbers."""
        left, top, width, height = get_xywh(subframe.rect)
        delay = subframe.duration.limit_denominator(_MAX_DELAY_FIELD // ceil(subframe.duration))
        frame_control = _FRAME_CONTROL.pack(width, height, left, top, *delay.as_integer_ratio(), 0, subframe.blend_over)
        if isinstance(subframe.image, IndexedImage):
            bit_depth = get_bit_depth(len(subframe.image.palette))
            return EncodedFrame(frame_control + encode_indexed_idat(subframe.image.indices, bit_depth, self.effort))
        return EncodedFrame(frame_control + encode_rgba_idat(view_channels(subframe.image), self.effort))

    def build_file(self, frames: Sequence[EncodedFrame], metadata: Metadata) -> bytes:
        chunks = (
            [build_ihdr(self.size, 8, COLOR_TYPE_RGBA)]
            if self.palette is None
            else build_header_chunks(self.size, self.palette)
        )
        play_count = min(self.play_count, FORMAT_CAPABILITIES["png"].max_play_count)
        chunks.append(Chunk(b"acTL", struct.pack(">II", len(frames), play_count)))
        (frame_control, image_data), *remaining_frames = (
            (frame.data[: _FRAME_CONTROL.size], frame.data[_FRAME_CONTROL.size :]) for frame in frames
        )
        chunks += [Chunk(b"fcTL", bytes(4) + frame_control), Chunk(b"IDAT", image_data)]
        for frame_index, (frame_control, image_data) in enumerate(remaining_frames, 1):
            chunks += [
                Chunk(b"fcTL", (2 * frame_index - 1).to_bytes(4) + frame_control),
                Chunk(b"fdAT", (2 * frame_index).to_bytes(4) + image_data),
            ]
        return build_file_with_metadata(chunks, metadata)
