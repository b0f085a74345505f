"""Image metadata and ancillary chunks."""

from typing import NamedTuple

from imgquant.parameters import MetadataPolicy


class Chunk(NamedTuple):
    """A PNG or WebP chunk."""

    type: bytes
    data: bytes | memoryview


class Metadata(NamedTuple):
    # These fields affect display and are preserved under every policy.
    icc_profile: bytes | None = None
    color_chunks: tuple[Chunk, ...] = ()  # cICP, sRGB, gAMA and cHRM
    resolution: tuple[int, int, int] | None = None  # (x, y, unit) in pixels per unit; unit 1 is the meter
    orientation: int = 1  # EXIF orientation, only for formats in which browsers apply it
    nine_patch_chunks: tuple[Chunk, ...] = ()  # stretch regions of a compiled nine-patch
    marker: bytes | None = None  # imgquant's marker chunk; see encoder/marker.py

    # These PNG chunks are preserved under the policies "safe" and "all".
    text_chunks: tuple[Chunk, ...] = ()
    geometry_chunks: tuple[Chunk, ...] = ()  # sCAL and oFFs

    # The PNG chunks sBIT, bKGD, hIST and sPLT, preceded by the IHDR and PLTE that they refer to.
    hint_chunks: tuple[Chunk, ...] = ()

    # These fields can reveal the location, time or device of capture.
    exif: bytes | None = None  # starts at the TIFF header
    xmp: bytes | None = None
    comments: tuple[bytes, ...] = ()
    private_chunks: tuple[Chunk, ...] = ()  # PNG: camera data stored as text, and application-specific chunks
    post_idat_chunks: tuple[Chunk, ...] = ()  # PNG: ignored color chunks and unknown chunks that must stay after IDAT
    gif_extensions: tuple[bytes, ...] = ()  # serialized extension blocks
    webp_chunks: tuple[Chunk, ...] = ()
    # Descriptions of data that is valid only for the original encoding and cannot be copied to the output.
    unsafe_to_copy: tuple[str, ...] = ()

    @property
    def icc_color_space(self) -> bytes:
        """The color space signature in the header of `icc_profile`, such as b"RGB ", or b"" without a profile."""
        return (self.icc_profile or b"")[16:20]

    def filter_by_policy(self, policy: MetadataPolicy) -> Metadata:
        if policy == "all":
            return self
        display_metadata = Metadata(
            self.icc_profile, self.color_chunks, self.resolution, self.orientation, self.nine_patch_chunks, self.marker
        )
        if policy == "safe":
            return display_metadata._replace(text_chunks=self.text_chunks, geometry_chunks=self.geometry_chunks)
        return display_metadata

    def get_color_chunk(self, chunk_type: bytes) -> bytes | None:
        return next((bytes(chunk.data) for chunk in self.color_chunks if chunk.type == chunk_type), None)
