"""Converting sBIT, bKGD, hIST and sPLT from the color type of the input to that of the output.

`Metadata.hint_chunks` holds these chunks after the IHDR and PLTE that they refer to.
"""

import struct
from collections.abc import Sequence

from imgquant.formats.png.chunks import COLOR_TYPE_PALETTE
from imgquant.image.metadata import Chunk, Metadata

HINT_CHUNK_TYPES = (b"sBIT", b"bKGD", b"hIST", b"sPLT")
_BIT_DEPTH, _COLOR_TYPE = 8, 9  # offsets in IHDR
_HAS_COLOR, _HAS_ALPHA = 2, 4  # bits of the color type
_MAX_SAMPLE = 65_535

type _ChunkDataByType = dict[bytes, bytes | memoryview]


def read_hints(chunks: Sequence[Chunk]) -> tuple[Chunk, ...]:
    """Return the value of `Metadata.hint_chunks`. Hints after the first IDAT are invalid, and are ignored."""
    hints = []
    for chunk_type, chunk_data in chunks:
        if chunk_type == b"IDAT":
            break
        if chunk_type in (b"IHDR", b"PLTE", *HINT_CHUNK_TYPES):
            hints.append(Chunk(chunk_type, bytes(chunk_data)))
    return tuple(hints) if any(hint.type in HINT_CHUNK_TYPES for hint in hints) else ()


def drop_sample_hints(metadata: Metadata) -> Metadata:
    """Remove sBIT and hIST, which are invalid once sample values change."""
    return metadata._replace(
        hint_chunks=tuple(hint for hint in metadata.hint_chunks if hint.type not in (b"sBIT", b"hIST"))
    )


def get_background_color(metadata: Metadata) -> tuple[int, ...] | None:
    """Return the color of bKGD as 8-bit RGB."""
    color = _read_background(dict(reversed(metadata.hint_chunks)))
    return color and tuple(round(sample / 257) for sample in color)


def insert_hints(image_chunks: Sequence[Chunk], hints: Sequence[Chunk]) -> list[Chunk]:
    """Return `image_chunks` (from IHDR to before IEND) with each of `hints` that its color type can represent."""
    if not hints:
        return list(image_chunks)
    source, output = dict(reversed(hints)), dict(reversed(image_chunks))
    color_type = output[b"IHDR"][_COLOR_TYPE]
    if color_type != COLOR_TYPE_PALETTE and color_type & _HAS_COLOR and _has_suggested_palette(source):
        output[b"PLTE"] = source[b"PLTE"]
    background = _convert_background(source, output)
    palette = output.get(b"PLTE", b"")
    histogram = source.get(b"hIST", b"")
    is_histogram_valid = palette == source.get(b"PLTE") and 3 * len(histogram) == 2 * len(palette)
    ordered_chunks = {
        b"sBIT": _convert_significant_bits(source, output),
        b"PLTE": palette,
        b"tRNS": output.get(b"tRNS", b""),
        b"bKGD": background,
        b"hIST": histogram if is_histogram_valid else b"",
    }
    return [
        image_chunks[0],
        *(Chunk(chunk_type, chunk_data) for chunk_type, chunk_data in ordered_chunks.items() if chunk_data),
        *(hint for hint in hints if hint.type == b"sPLT"),
        *(chunk for chunk in image_chunks[1:] if chunk.type not in ordered_chunks),
    ]


def count_hints(image_chunks: Sequence[Chunk], hints: Sequence[Chunk]) -> int:
    """Return the number of `hints` that `image_chunks` can represent."""
    return sum(chunk.type in HINT_CHUNK_TYPES for chunk in insert_hints(image_chunks, hints))


def _has_suggested_palette(source: _ChunkDataByType) -> bool:
    return b"PLTE" in source and source[b"IHDR"][_COLOR_TYPE] != COLOR_TYPE_PALETTE


def _count_color_channels(color_type: int) -> int:
    return 3 if color_type & _HAS_COLOR else 1


def _convert_significant_bits(source: _ChunkDataByType, output: _ChunkDataByType) -> bytes:
    """Return the data of sBIT for the color type of `output`, or b"" if `source` has no valid sBIT."""
    bits, source_type = list(source.get(b"sBIT", b"")), source[b"IHDR"][_COLOR_TYPE]
    channel_count = _count_color_channels(source_type)
    if len(bits) != channel_count + bool(source_type & _HAS_ALPHA) or 0 in bits:
        return b""
    color_type = output[b"IHDR"][_COLOR_TYPE]
    bit_depth = 8 if color_type == COLOR_TYPE_PALETTE else output[b"IHDR"][_BIT_DEPTH]
    color_bits, alpha_bits = bits[:channel_count], bits[channel_count:] or [bit_depth]
    converted = color_bits * (3 // channel_count) if color_type & _HAS_COLOR else [max(color_bits)]
    return bytes(min(count, bit_depth) for count in converted + alpha_bits * bool(color_type & _HAS_ALPHA))


def _read_background(source: _ChunkDataByType) -> tuple[int, ...] | None:
    """Return the color of a valid bKGD chunk as 16-bit RGB."""
    if not (chunk_data := source.get(b"bKGD")):
        return None
    bit_depth, color_type = source[b"IHDR"][_BIT_DEPTH], source[b"IHDR"][_COLOR_TYPE]
    if color_type == COLOR_TYPE_PALETTE:
        entry = source.get(b"PLTE", b"")[3 * chunk_data[0] :][:3]
        return tuple(257 * sample for sample in entry) if (len(chunk_data), len(entry)) == (1, 3) else None
    channel_count, max_value = _count_color_channels(color_type), (1 << bit_depth) - 1
    if len(chunk_data) != 2 * channel_count:
        return None
    samples = struct.unpack(f">{channel_count}H", chunk_data) * (3 // channel_count)
    return tuple((sample & max_value) * _MAX_SAMPLE // max_value for sample in samples)


def _convert_background(source: _ChunkDataByType, output: _ChunkDataByType) -> bytes:
    """Return the body of bKGD, or b"" if `output` cannot represent the color. May append an entry to its PLTE."""
    if not (color := _read_background(source)):
        return b""
    bit_depth, color_type = output[b"IHDR"][_BIT_DEPTH], output[b"IHDR"][_COLOR_TYPE]
    if color_type == COLOR_TYPE_PALETTE:
        palette, entry = bytes(output[b"PLTE"]), bytes(round(sample / 257) for sample in color)
        if source[b"IHDR"][_COLOR_TYPE] == color_type and source[b"PLTE"] == palette:
            return bytes(source[b"bKGD"])
        entries = [palette[offset : offset + 3] for offset in range(0, len(palette), 3)]
        if entry not in entries and len(entries) < 1 << bit_depth:
            entries.append(entry)
            output[b"PLTE"] = palette + entry
        return bytes([entries.index(entry)]) if entry in entries else b""
    step = _MAX_SAMPLE // ((1 << bit_depth) - 1)
    channel_count = _count_color_channels(color_type)
    if len(set(color)) > channel_count or (bit_depth < 8 and color[0] % step):
        return b""
    return struct.pack(f">{channel_count}H", *(round(sample / step) for sample in color[:channel_count]))
