"""Builders of GIF, APNG and WebP animations, and reference compositors, all independent of imgquant's codecs."""

import io
import struct
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import png
from helpers import build_png_chunk, encode_with_pillow, open_image
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from imgquant.image.packed import view_channels

DISPOSE_NONE, DISPOSE_BACKGROUND, DISPOSE_PREVIOUS = range(3)


class FrameSpec(NamedTuple):
    pixels: np.ndarray  # (height, width, samples); for a GIF, (height, width) indices
    left: int = 0
    top: int = 0
    delay: int = 5  # hundredths of a second
    disposal: int = DISPOSE_NONE
    blend_over: bool = False


def build_gif(size, color_table, *blocks, version=b"89a"):
    flags, table_bytes = _encode_gif_color_table(color_table)
    return b"GIF" + version + struct.pack("<2H3B", *size, flags, 0, 0) + table_bytes + b"".join(blocks) + b";"


def build_gif_graphic_control(delay=5, disposal=0, transparent=None):
    flags = disposal << 2 | (transparent is not None)
    return b"!\xf9\4" + struct.pack("<BHBx", flags, delay, transparent or 0)


def build_gif_loop_extension(loop_count, name=b"NETSCAPE2.0"):
    return b"!\xff\x0b" + name + b"\3\1" + struct.pack("<Hx", loop_count)


def build_gif_image(indices, left=0, top=0, *, color_table=(), interlaced=False, code_size=8, codes=None):
    """Return a GIF image block with one literal LZW code per pixel, or with the explicit `codes`."""
    indices = np.asarray(indices)
    rows = np.concat([indices[::8], indices[4::8], indices[2::4], indices[1::2]]) if interlaced else indices
    clear_code = 1 << code_size
    packed = bit_count = codes_since_clear = 0
    for code in [clear_code, *rows.ravel().tolist(), clear_code + 1] if codes is None else codes:
        packed |= code << bit_count
        bit_count += min(12, (clear_code + 1 + codes_since_clear).bit_length())
        codes_since_clear = 0 if code == clear_code else codes_since_clear + 1
    bitstream = packed.to_bytes((bit_count + 7) // 8, "little")
    sub_blocks = b"".join(
        bytes([len(bitstream[offset : offset + 255])]) + bitstream[offset : offset + 255]
        for offset in range(0, len(bitstream), 255)
    )
    flags, table_bytes = _encode_gif_color_table(color_table)
    descriptor = struct.pack("<4HB", left, top, *indices.shape[::-1], flags | 0x40 * interlaced)
    return b"," + descriptor + table_bytes + bytes([code_size]) + sub_blocks + b"\0"


def _encode_gif_color_table(color_table):
    """Return the descriptor flags and the bytes of `color_table`, whose length is 0 or a power of 2."""
    flags = 0x80 | len(color_table).bit_length() - 2 if len(color_table) else 0
    return flags, np.array(color_table, np.uint8).tobytes()


def build_apng_chunks(frame_specs, *, default_image=None, play_count=0, **layout):
    """Return APNG chunks. `default_image`, or else the first frame, sets the size. `layout` goes to `png.Writer`."""
    layout = layout or {"greyscale": False, "alpha": True}
    idat_pixels = frame_specs[0].pixels if default_image is None else default_image
    *header_chunks, idat_chunk, iend_chunk = _encode_png_chunks(idat_pixels, layout)
    chunks = [
        *header_chunks,
        (b"acTL", struct.pack(">II", len(frame_specs), play_count)),
        *([] if default_image is None else [idat_chunk]),
    ]
    sequence_numbers = (number.to_bytes(4) for number in range(2 * len(frame_specs)))
    for index, (pixels, left, top, delay, disposal, blend_over) in enumerate(frame_specs):
        control = struct.pack(">4I2H2B", *pixels.shape[1::-1], left, top, delay, 100, disposal, blend_over)
        chunks.append((b"fcTL", next(sequence_numbers) + control))
        if default_image is None and index == 0:
            chunks.append(idat_chunk)
        else:
            _, zlib_stream = _encode_png_chunks(pixels, layout)[-2]
            chunks.append((b"fdAT", next(sequence_numbers) + zlib_stream))
    return [*chunks, iend_chunk]


def build_png(chunks):
    return png.signature + b"".join(build_png_chunk(*chunk) for chunk in chunks)


def _encode_png_chunks(pixels, layout):
    buffer = io.BytesIO()
    png.Writer(*pixels.shape[1::-1], **layout).write(buffer, pixels.reshape(len(pixels), -1).tolist())
    return list(png.Reader(bytes=buffer.getvalue()).chunks())


def build_webp(size, frame_specs, *, play_count=0, flags=0x12, lossless=True):
    chunks = _build_riff_chunk(b"VP8X", bytes([flags, 0, 0, 0]) + _pack_uint24(size[0] - 1, size[1] - 1))
    background_bgra = b"\x10\x80\xf0\xff"  # Browsers ignore it, so decoders must too.
    chunks += _build_riff_chunk(b"ANIM", background_bgra + struct.pack("<H", play_count))
    for pixels, left, top, delay, disposal, blend_over in frame_specs:
        still = encode_with_pillow(pixels, "WEBP", lossless=lossless, exact=True, method=0)
        header = _pack_uint24(left // 2, top // 2, pixels.shape[1] - 1, len(pixels) - 1, 10 * delay)
        bitstream = still[30 if still[12:16] == b"VP8X" else 12 :]
        chunks += _build_riff_chunk(b"ANMF", header + bytes([disposal | 2 * (not blend_over)]) + bitstream)
    return _build_riff_chunk(b"RIFF", b"WEBP" + chunks)


def _build_riff_chunk(chunk_type, chunk_data):
    return chunk_type + struct.pack("<I", len(chunk_data)) + chunk_data + bytes(len(chunk_data) % 2)


def _pack_uint24(*numbers):
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def make_random_frames(seed, size, *, alphas=(0, 255), disposal_count=3, offset_alignment=1, frame_count=6):
    """Return RGBA noise `FrameSpec`s with random rectangles inside `size`, delays, disposals and blend modes."""
    rng = np.random.default_rng(seed)
    frame_specs = []
    for _ in range(frame_count):
        left, top = (int(rng.integers(side)) // offset_alignment * offset_alignment for side in size)
        width, height = (rng.integers(max_extent) + 1 for max_extent in (size[0] - left, size[1] - top))
        pixels = rng.integers(0, 256, (height, width, 4), np.uint8)
        pixels[..., 3] = rng.choice(alphas, (height, width))
        delay, disposal, blend_over = map(int, rng.integers([6, disposal_count, 2]))
        frame_specs.append(FrameSpec(pixels, left, top, delay, disposal, bool(blend_over)))
    return frame_specs


def composite_naively(size, frame_specs):
    """Composite pixel by pixel, and return the RGBA canvases and their durations in seconds."""
    canvas, canvases = np.zeros((size[1], size[0], 4)), []
    for pixels, left, top, _, disposal, blend_over in frame_specs:
        composite = canvas.copy()
        for y, x in np.ndindex(pixels.shape[:2]):
            source, backdrop = pixels[y, x].astype(float), composite[top + y, left + x]
            backdrop_alpha = backdrop[3] * (1 - source[3] / 255) * blend_over
            alpha = source[3] + backdrop_alpha
            premultiplied = source[:3] * source[3] + backdrop[:3] * backdrop_alpha
            composite[top + y, left + x] = [*premultiplied / alpha, alpha] if alpha else 0
        canvases.append(composite.round())
        if disposal != DISPOSE_PREVIOUS:
            canvas = composite
        if disposal == DISPOSE_BACKGROUND:
            canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = 0
    return canvases, [Fraction(frame_spec.delay if frame_spec.delay > 1 else 10, 100) for frame_spec in frame_specs]


def decode_animation_with_pillow(data):
    """Return the RGBA canvases, their durations in milliseconds, and the play count, without using imgquant."""
    with open_image(data) as image:
        if image.format == "PNG":
            return *_composite_apng(data, image.size), image.info["loop"]
        play_count = image.info.get("loop", 1)
        if image.format == "GIF" and image.info.get("loop"):
            play_count += 1  # The GIF loop count excludes the first play.
        frames = [(np.array(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    return *zip(*frames, strict=True), play_count


def _composite_apng(data, size):
    """Decode each frame as a still PNG and composite it, since Pillow misblends semi-transparent APNG frames."""
    chunks, frames = list(png.Reader(bytes=data).chunks()), []
    for chunk_type, chunk_data in chunks:
        if chunk_type == b"fcTL":
            frames.append((chunk_data, []))
        elif chunk_type in (b"IDAT", b"fdAT") and frames:
            frames[-1][1].append((b"IDAT", chunk_data[4 * (chunk_type == b"fdAT") :]))
    palette_chunks = [(chunk_type, chunk_data) for chunk_type, chunk_data in chunks if chunk_type in (b"PLTE", b"tRNS")]
    canvas, canvases, durations = Image.new("RGBA", size), [], []
    for control, image_chunks in frames:
        width, height, left, top, numerator, denominator, disposal, blend_over = struct.unpack(">4x4I2H2B", control)
        still = build_png([(b"IHDR", control[4:12] + chunks[0][1][8:]), *palette_chunks, *image_chunks, (b"IEND", b"")])
        composite = canvas.copy()
        (composite.alpha_composite if blend_over else composite.paste)(open_image(still).convert("RGBA"), (left, top))
        canvases.append(np.array(composite))
        durations.append(1000 * numerator / (denominator or 100))
        if disposal != DISPOSE_PREVIOUS:
            canvas = composite
        if disposal == DISPOSE_BACKGROUND:
            canvas.paste((0, 0, 0, 0), (left, top, left + width, top + height))
    return canvases, durations


def decode_frames(animation):
    """Return the RGBA canvases and durations, and assert that no pixel changes outside a frame's dirty rect.

    Frames are copied rather than retained, so that the decoder reuses its buffers.
    """
    canvases, durations = [], []
    for pixels, duration, dirty_rect in animation.iter_frames():
        assert pixels.shape == animation.size[::-1]
        expected = canvases[-1].copy() if canvases else ~view_channels(pixels)
        expected[dirty_rect] = view_channels(pixels)[dirty_rect]
        np.testing.assert_array_equal(view_channels(pixels), expected)
        canvases.append(expected)
        durations.append(duration)
    return canvases, durations


def assert_frames_close(actual, expected, tolerance=0):
    """Compare two (canvases, durations) pairs. `tolerance` is in 8-bit levels; durations must be equal."""
    np.testing.assert_allclose(np.array(actual[0], int), np.array(expected[0], int), rtol=0, atol=tolerance)
    assert actual[1] == expected[1]


def make_mutation_strategy(data):
    """Return a Hypothesis strategy that replaces 1 to 3 bytes of `data`."""
    changes = st.dictionaries(st.integers(0, len(data) - 1), st.integers(0, 255), min_size=1, max_size=3)
    return changes.map(lambda replacements: bytes(replacements.get(offset, byte) for offset, byte in enumerate(data)))
