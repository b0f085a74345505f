"""Lossless PNG optimization with oxipng."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import oxipng

from imgquant.formats.metadata.png import build_file_with_metadata
from imgquant.formats.metadata.png_hints import HINT_CHUNK_TYPES, count_hints, read_hints
from imgquant.image.metadata import Chunk, Metadata
from imgquant.parameters import Effort
from imgquant.runtime.arrays import AnyArray

from . import chunks

type ReductionMode = Literal["any", "palette", "same"]  # "same" preserves the palette and the indices

_OXIPNG_LEVELS: dict[Effort, int] = {"fast": 0, "normal": 2, "max": 5}
# Up to this many bytes of image data, `max` ends with zopfli, which gains 3% and takes a second for 20 kB.
_MAX_ZOPFLI_BYTES = 150_000
_ZOPFLI_ITERATIONS = 8
_REDUCTIONS = ("bit_depth_reduction", "color_type_reduction", "palette_reduction", "grayscale_reduction")


def optimize_png(data: bytes, metadata: Metadata, effort: Effort, reduction_mode: ReductionMode) -> bytes:
    """Recompress the PNG `data` losslessly, and replace its metadata with `metadata`."""
    png_chunks = chunks.parse_chunks(data)
    # Hints such as the significant bits depend on the file's color type and bit depth.
    must_keep_layout = reduction_mode == "same" or any(
        chunk.type == b"sBIT" and max(chunk.data, default=0) > 8 for chunk in png_chunks
    )
    if must_keep_layout:
        metadata, reduction_mode = metadata._replace(hint_chunks=read_hints(png_chunks)), "same"
    stripped_png = b"".join(
        chunks.serialize_chunks(chunk for chunk in png_chunks if chunk.type in chunks.IMAGE_CHUNK_TYPES)
    )
    return _optimize_file(partial(oxipng.optimize_from_memory, stripped_png), metadata, effort, reduction_mode)


def zero_transparent_entries(data: bytes) -> bytes:
    """Set RGB to 0 in every fully transparent palette entry of the indexed PNG `data`."""
    png_chunks = chunks.parse_chunks(data)
    alphas = next((chunk_data for chunk_type, chunk_data in png_chunks if chunk_type == b"tRNS"), b"")
    chunk_index = next(index for index, chunk in enumerate(png_chunks) if chunk.type == b"PLTE")
    palette = np.array(png_chunks[chunk_index].data).reshape(-1, 3)
    palette[np.flatnonzero(np.frombuffer(alphas[: len(palette)], np.uint8) == 0)] = 0
    png_chunks[chunk_index] = Chunk(b"PLTE", palette.tobytes())
    return b"".join(chunks.serialize_chunks(png_chunks))


def encode_samples(samples: AnyArray, metadata: Metadata, effort: Effort) -> bytes:
    """Encode uint8 or uint16 RGBA `samples` of shape (height, width, 4) as a PNG file."""
    height, width, _ = samples.shape
    color_type, channels = (
        ("grayscale_alpha", [0, 3]) if metadata.icc_color_space == b"GRAY" else ("rgba", [0, 1, 2, 3])
    )
    if samples[..., 3].min() == np.iinfo(samples.dtype).max:
        color_type, channels = {"rgba": "rgb"}.get(color_type, "grayscale"), channels[:-1]
    big_endian_bytes = samples[..., channels].astype(samples.dtype.newbyteorder(">"), copy=False).tobytes()
    image = oxipng.RawImage(width, height, color_type, 8 * samples.itemsize, big_endian_bytes)
    del big_endian_bytes
    return _optimize_file(image.create_optimized_png, metadata, effort, "any")


def encode_rgba_idat(samples: AnyArray, effort: Effort) -> bytes:
    """Return the IDAT data for uint8 RGBA `samples` of shape (height, width, 4), without reductions."""
    image = oxipng.RawImage(samples.shape[1], samples.shape[0], "rgba", 8, samples.tobytes())
    png_chunks = chunks.parse_chunks(image.create_optimized_png(**_build_oxipng_options(Metadata(), effort, "same")))
    return b"".join(chunk_data for chunk_type, chunk_data in png_chunks if chunk_type == b"IDAT")


def _build_oxipng_options(metadata: Metadata, effort: Effort, reduction_mode: ReductionMode) -> dict[str, Any]:
    """Disable the reductions that `reduction_mode` forbids or that would invalidate the ICC profile."""
    color_space = metadata.icc_color_space
    is_disabled = {
        "color_type_reduction": reduction_mode == "palette" or color_space == b"GRAY",
        "grayscale_reduction": reduction_mode == "palette" or color_space == b"RGB ",
    }
    return {
        "level": _OXIPNG_LEVELS[effort],
        **{name: not (reduction_mode == "same" or is_disabled.get(name)) for name in _REDUCTIONS},
    }


def _finalize_chunks(data: bytes, effort: Effort) -> list[Chunk]:
    """Recompress a small PNG with zopfli if `effort` is `max`, and return the chunks before IEND."""
    if effort == "max" and len(data) <= _MAX_ZOPFLI_BYTES:
        options = _build_oxipng_options(Metadata(), "normal", "same")
        data = oxipng.optimize_from_memory(data, deflate=oxipng.Deflaters.zopfli(_ZOPFLI_ITERATIONS), **options)
    return chunks.parse_chunks(data)[:-1]


def _optimize_file(
    optimize: Callable[..., bytes], metadata: Metadata, effort: Effort, reduction_mode: ReductionMode
) -> bytes:
    """Call `optimize` with oxipng's settings. A reduced color type is used only if it loses none of the hint chunks."""
    image_chunks = _finalize_chunks(optimize(**_build_oxipng_options(metadata, effort, reduction_mode)), effort)
    hint_count = count_hints(image_chunks, metadata.hint_chunks)
    if reduction_mode == "any" and hint_count < sum(hint.type in HINT_CHUNK_TYPES for hint in metadata.hint_chunks):
        unreduced = _finalize_chunks(optimize(**_build_oxipng_options(metadata, effort, "same")), effort)
        image_chunks = unreduced if count_hints(unreduced, metadata.hint_chunks) > hint_count else image_chunks
    return build_file_with_metadata(image_chunks, metadata)
