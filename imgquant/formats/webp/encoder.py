"""Writing lossless WebP, through libwebp."""

import io
from collections.abc import Sequence

from PIL import Image

from imgquant.formats.metadata.webp import build_file_with_metadata
from imgquant.formats.registry import FORMAT_CAPABILITIES
from imgquant.image.animation import EncodedFrame, SubFrame
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Chunk, Metadata
from imgquant.image.packed import view_channels
from imgquant.image.rect import get_xywh
from imgquant.parameters import Effort
from imgquant.runtime.arrays import UInt8Array

from . import riff

# In lossless mode, libwebp's `method` and `quality` both trade encoding time for file size.
# libwebp searches its full window of a million pixels only above a quality of 75.
_LIBWEBP_SETTINGS: dict[Effort, dict[str, int]] = {
    "fast": {"method": 1, "quality": 25},
    "normal": {"method": 3, "quality": 76},
    "max": {"method": 5, "quality": 100},
}
_NO_BLENDING = 2


def encode_indexed(image: IndexedImage, metadata: Metadata, effort: Effort) -> bytes:
    return encode_samples(image.to_array(), metadata, effort)


def encode_samples(samples: UInt8Array, metadata: Metadata, effort: Effort) -> bytes:
    """Encode uint8 RGB or RGBA `samples` of shape (height, width, 3 or 4) as a WebP file."""
    height, width, _ = samples.shape
    return build_file_with_metadata(
        [encode_vp8l_chunk(samples, effort)], (width, height), riff.ALPHA_FLAG * _has_alpha(samples), metadata
    )


def encode_vp8l_chunk(samples: UInt8Array, effort: Effort) -> Chunk:
    output = io.BytesIO()
    Image.fromarray(samples).save(output, "WEBP", lossless=True, exact=True, **_LIBWEBP_SETTINGS[effort])
    return next(chunk for chunk in riff.parse_chunks(output.getvalue())[0] if chunk.type == b"VP8L")


class WebpWriter:
    def __init__(self, size: tuple[int, int], play_count: int, effort: Effort) -> None:
        self.size, self.play_count, self.effort = size, play_count, effort

    def encode_frame(self, subframe: SubFrame) -> EncodedFrame:
        left, top, width, height = get_xywh(subframe.rect)
        samples = (
            subframe.image.to_array() if isinstance(subframe.image, IndexedImage) else view_channels(subframe.image)
        )
        fields = left // 2, top // 2, width - 1, height - 1, round(1000 * subframe.duration)
        frame_header = b"".join(field.to_bytes(3, "little") for field in fields) + bytes(
            [0 if subframe.blend_over else _NO_BLENDING]
        )
        return EncodedFrame(
            frame_header + riff.serialize_chunks([encode_vp8l_chunk(samples, self.effort)]),
            has_alpha=_has_alpha(samples),
        )

    def build_file(self, frames: Sequence[EncodedFrame], metadata: Metadata) -> bytes:
        play_count = min(self.play_count, FORMAT_CAPABILITIES["webp"].max_play_count)
        animation_chunk = Chunk(b"ANIM", bytes(4) + play_count.to_bytes(2, "little"))
        flags = riff.ANIMATION_FLAG | riff.ALPHA_FLAG * any(frame.has_alpha for frame in frames)
        return build_file_with_metadata(
            [animation_chunk, *(Chunk(b"ANMF", frame.data) for frame in frames)], self.size, flags, metadata
        )


def _has_alpha(samples: UInt8Array) -> bool:
    return bool(samples.shape[2] == 4 and samples[..., 3].min() < 255)
