"""Parsing and serialization of GIF blocks and extensions."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from imgquant.errors import ImgquantError
from imgquant.formats.registry import GIF_SIGNATURES

TRAILER = b";"
PLAIN_TEXT_LABEL, GRAPHIC_CONTROL_LABEL, COMMENT_LABEL, APPLICATION_LABEL = 0x01, 0xF9, 0xFE, 0xFF
XMP_APPLICATION_ID = b"XMP DataXMP"
ICC_APPLICATION_ID = b"ICCRGBG1012"
LOOP_APPLICATION_IDS = (b"NETSCAPE2.0", b"ANIMEXTS1.0")

_HEADER_LENGTH, _DESCRIPTOR_LENGTH, _MAX_SUB_BLOCK_LENGTH = 13, 10, 255
_TRUNCATED_MESSAGE = "the GIF is truncated; fetch or export it again"
COLOR_TABLE_FLAG, _INTERLACE_FLAG = 0x80, 0x40
# XMP is stored without sub-block lengths. From any offset in this trailer, a sub-block parser reaches the terminator.
_XMP_MAGIC_TRAILER = bytes([1, *range(255, -1, -1), 0])


class Extension(NamedTuple):
    raw: memoryview  # from the introducer to the terminator

    @property
    def label(self) -> int:
        return self.raw[1]

    @property
    def application_id(self) -> bytes | None:
        return bytes(next(self.iter_sub_blocks(), b"")) if self.label == APPLICATION_LABEL else None

    def iter_sub_blocks(self) -> Iterator[memoryview]:
        offset = 2
        while length := self.raw[offset]:
            yield self.raw[offset + 1 : offset + 1 + length]
            offset += 1 + length


class ImageBlock(NamedTuple):
    """An image descriptor, an optional local color table, and the image data."""

    raw: memoryview

    @property
    def xywh(self) -> tuple[int, int, int, int]:
        """Left, top, width and height."""
        return struct.unpack_from("<4H", self.raw, 1)

    @property
    def is_interlaced(self) -> bool:
        return bool(self.raw[9] & _INTERLACE_FLAG)

    @property
    def local_color_table(self) -> memoryview:
        return self.raw[_DESCRIPTOR_LENGTH : _DESCRIPTOR_LENGTH + _get_color_table_length(self.raw[9])]

    @property
    def image_data(self) -> memoryview:
        """The LZW minimum code size byte, followed by the data sub-blocks."""
        return self.raw[_DESCRIPTOR_LENGTH + _get_color_table_length(self.raw[9]) :]


class GifFile(NamedTuple):
    """A parsed GIF. The fields are in file order, with TRAILER between `blocks` and `trailing_data`."""

    header: bytes  # the signature and the screen descriptor
    global_color_table: bytes  # RGB; empty if the file has none
    blocks: list[Extension | ImageBlock]
    trailing_data: memoryview

    @property
    def screen_size(self) -> tuple[int, int]:
        """Width and height."""
        return struct.unpack_from("<2H", self.header, 6)

    @property
    def extensions(self) -> list[Extension]:
        return [block for block in self.blocks if isinstance(block, Extension)]

    @property
    def images(self) -> list[ImageBlock]:
        return [block for block in self.blocks if isinstance(block, ImageBlock)]


def parse_gif(data: bytes) -> GifFile:
    if not data.startswith(GIF_SIGNATURES):
        raise make_corrupt_error("no GIF87a or GIF89a signature")
    if len(data) < _HEADER_LENGTH:
        raise ImgquantError(_TRUNCATED_MESSAGE)
    view = memoryview(data)
    blocks: list[Extension | ImageBlock] = []
    first_block_offset = start = _HEADER_LENGTH + _get_color_table_length(data[10])
    with suppress(IndexError):
        while (introducer := data[start]) in b"!,\0":
            if introducer == ord("!"):
                end = _skip_sub_blocks(data, start + 2)
                blocks.append(Extension(_slice_block(view, start, end)))
            elif introducer == ord(","):
                end = _skip_sub_blocks(data, start + _DESCRIPTOR_LENGTH + _get_color_table_length(data[start + 9]) + 1)
                blocks.append(ImageBlock(_slice_block(view, start, end)))
            else:
                end = start + 1  # Some writers emit a second block terminator.
            start = end
    if data.startswith(TRAILER, start):
        start += 1
    else:
        _check_frames_complete(blocks, data[start:])
    return GifFile(data[:_HEADER_LENGTH], data[_HEADER_LENGTH:first_block_offset], blocks, view[start:])


def _slice_block(view: memoryview, start: int, end: int) -> memoryview:
    """Return `view[start:end]`, with the block terminator added if the file ends just before it."""
    return view[start:end] if end <= len(view) else memoryview(bytes(view[start:]) + b"\0")


def _check_frames_complete(blocks: list[Extension | ImageBlock], unparsed: bytes) -> None:
    """For a GIF without a trailer, raise if the last of `blocks` or `unparsed` belongs to a further frame."""
    frame_blocks = [block for block in blocks if isinstance(block, ImageBlock) or block.label == GRAPHIC_CONTROL_LABEL]
    control_prefix = bytes([ord("!"), GRAPHIC_CONTROL_LABEL, 4])
    starts_frame = unparsed.startswith(b",") or (unparsed and control_prefix.startswith(unparsed[:3]))
    if not frame_blocks or isinstance(frame_blocks[-1], Extension) or starts_frame:
        raise ImgquantError(_TRUNCATED_MESSAGE)
    if control_prefix in unparsed or unparsed.endswith(b"\0" + TRAILER):
        raise make_corrupt_error("unknown block")


def build_extension(label: int, *parts: bytes) -> bytes:
    """Build an extension block in which each of `parts` starts a new sub-block."""
    return b"".join([b"!", bytes([label]), *map(build_sub_blocks, parts), b"\0"])


def build_xmp_extension(packet: bytes) -> bytes:
    return build_extension(APPLICATION_LABEL, XMP_APPLICATION_ID)[:-1] + packet.replace(b"\0", b"") + _XMP_MAGIC_TRAILER


def build_sub_blocks(data: bytes) -> bytes:
    """Split `data` into length-prefixed sub-blocks, without the block terminator."""
    payloads = (data[offset : offset + _MAX_SUB_BLOCK_LENGTH] for offset in range(0, len(data), _MAX_SUB_BLOCK_LENGTH))
    return b"".join(bytes([len(payload)]) + payload for payload in payloads)


def make_corrupt_error(cause: str) -> ImgquantError:
    return ImgquantError(f"the GIF is damaged ({cause}); fetch or export it again")


def read_comments(gif: GifFile) -> list[bytes]:
    return [b"".join(block.iter_sub_blocks()) for block in gif.extensions if block.label == COMMENT_LABEL]


def read_xmp(gif: GifFile) -> bytes | None:
    for block in gif.extensions:
        if block.application_id == XMP_APPLICATION_ID:
            packet = bytes(block.raw[3 + len(XMP_APPLICATION_ID) :])
            if packet.endswith(_XMP_MAGIC_TRAILER):
                return packet.removesuffix(_XMP_MAGIC_TRAILER) or None
            return _read_application_data(block) or None
    return None


def read_icc_profile(gif: GifFile) -> bytes | None:
    for block in gif.extensions:
        if block.application_id == ICC_APPLICATION_ID:
            return _read_application_data(block) or None
    return None


def read_play_count(gif: GifFile) -> int:
    """Return the play count (0 is infinite) from the repeat count of the last loop extension."""
    play_count = 1
    for block in gif.extensions:
        if block.application_id in LOOP_APPLICATION_IDS:
            for sub_block in block.iter_sub_blocks():
                if len(sub_block) == 3 and sub_block[0] == 1:
                    repeat_count = int.from_bytes(sub_block[1:], "little")
                    play_count = repeat_count and repeat_count + 1
    return play_count


def _read_application_data(application: Extension) -> bytes:
    _, *parts = application.iter_sub_blocks()
    return b"".join(parts)


def _get_color_table_length(flags: int) -> int:
    return 6 << (flags & 7) if flags & COLOR_TABLE_FLAG else 0


def _skip_sub_blocks(data: bytes, offset: int) -> int:
    while offset != len(data) and (length := data[offset]):
        offset += 1 + length
    return offset + 1
