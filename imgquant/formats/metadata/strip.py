"""Removal of metadata from a file without re-encoding its image data."""

from imgquant.formats.png import chunks
from imgquant.image.metadata import Metadata
from imgquant.parameters import MetadataPolicy
lazy from imgquant.formats.gif import blocks

lazy from . import gif, png, webp


def strip_metadata(
    data: bytes, format: str, metadata: Metadata, policy: MetadataPolicy, *, allow_growth: bool = False
) -> bytes:
    """Return the file `data` without the metadata that `policy` excludes. A read-only `format` is left unchanged.

    A missing PNG or GIF trailer is added if the result is no longer than `data`, or with `allow_growth`.
    """
    if policy == "all":
        return data
    match format:
        case "png":
            output, trailer = png.strip_metadata(data, metadata, policy), chunks.TRAILER
        case "gif":
            output, trailer = gif.strip_metadata(data), blocks.TRAILER
        case "webp":
            return webp.strip_metadata(data)
        case _:
            return data
    return output if allow_growth or len(output) <= len(data) else output.removesuffix(trailer)
