"""Reading, writing and stripping GIF metadata. Browsers ignore all of it, including an ICC profile."""

from imgquant.formats.gif import blocks
from imgquant.formats.gif.blocks import Extension, GifFile, ImageBlock
from imgquant.image.metadata import Metadata

MARKER_APPLICATION_ID = b"imgquant1.0"
_C2PA_APPLICATION_ID = b"C2PA_GIF"


def read_metadata(gif: GifFile) -> Metadata:
    private_extensions = [
        block for block in gif.extensions if _is_private(block) and block.label != blocks.COMMENT_LABEL
    ]
    unsafe_items = {
        "data after the image": bytes(gif.trailing_data).strip(b"\0\t\n\r ;"),
        "a signature": any(
            (block.application_id or b"").startswith(_C2PA_APPLICATION_ID) for block in private_extensions
        ),
        "plain text blocks": any(block.label == blocks.PLAIN_TEXT_LABEL for block in private_extensions),
    }
    markers = [
        b"".join(block.iter_sub_blocks())[len(MARKER_APPLICATION_ID) :]
        for block in gif.extensions
        if block.application_id == MARKER_APPLICATION_ID
    ]
    copyable_extensions = [
        bytes(block.raw)
        for block in private_extensions
        if block.label != blocks.PLAIN_TEXT_LABEL
        and not (block.application_id or b"").startswith((_C2PA_APPLICATION_ID, blocks.XMP_APPLICATION_ID))
    ]
    return Metadata(
        marker=next(iter(markers), None),
        xmp=blocks.read_xmp(gif),
        comments=tuple(blocks.read_comments(gif)),
        gif_extensions=tuple(copyable_extensions),
        unsafe_to_copy=tuple(description for description, is_present in unsafe_items.items() if is_present),
    )


def build_metadata_blocks(metadata: Metadata) -> list[bytes]:
    """Serialize `metadata` as extension blocks. The inverse of `read_metadata`."""
    extensions = [blocks.build_extension(blocks.COMMENT_LABEL, comment) for comment in metadata.comments]
    if metadata.xmp:
        extensions.append(blocks.build_xmp_extension(metadata.xmp))
    if metadata.marker:
        extensions.append(blocks.build_extension(blocks.APPLICATION_LABEL, MARKER_APPLICATION_ID, metadata.marker))
    return [*extensions, *metadata.gif_extensions]


def strip_metadata(data: bytes) -> bytes:
    gif = blocks.parse_gif(data)
    retained_blocks = [block.raw for block in gif.blocks if isinstance(block, ImageBlock) or not _is_private(block)]
    return b"".join([gif.header, gif.global_color_table, *retained_blocks, blocks.TRAILER])


def _is_private(block: Extension) -> bool:
    return block.label != blocks.GRAPHIC_CONTROL_LABEL and block.application_id not in (
        *blocks.LOOP_APPLICATION_IDS,
        MARKER_APPLICATION_ID,
    )
