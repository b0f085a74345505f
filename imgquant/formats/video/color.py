"""Determines a video's color space, and tone-maps HDR. All codes are those of ITU-T H.273."""

from functools import lru_cache
from threading import Lock
from typing import NamedTuple

lazy import av
lazy from av.filter import Graph

from imgquant.errors import ImgquantError
from imgquant.image.metadata import Chunk, Metadata

_UNSPECIFIED = 2
_BT709, _BT601, _BT2020 = 1, 6, 9  # as a matrix or as primaries
_SRGB_TRANSFER = 13
FULL_RANGE = 2  # the code of FFmpeg, in which 1 is limited range and 0 is unspecified
_UNSPECIFIED_MATRICES = (0, _UNSPECIFIED, 3)  # The identity matrix, 0, is implied by an RGB pixel format.
_SUPPORTED_MATRICES = (_BT709, 4, 5, _BT601, 7, _BT2020)
_MATRIX_NAMES = {8: "YCgCo", 10: "BT.2020 constant luminance", 14: "ICtCp"}
_MIN_HD_HEIGHT = 720
_HDR_TRANSFER_NAMES = {16: "PQ", 18: "HLG"}
# Chromium displays the BT.601 525-line primaries and the BT.709 family of transfer functions as sRGB.
_NON_SRGB_PRIMARIES = (5, _BT2020, 11, 12)
_NON_SRGB_TRANSFERS = (4, 5, 8)

_tone_mapping_lock = Lock()


class ColorSpace(NamedTuple):
    matrix: int
    range: int
    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in _HDR_TRANSFER_NAMES

    def get_notes(self) -> tuple[str, ...]:
        return (f"tone-mapped HDR ({_HDR_TRANSFER_NAMES[self.transfer]}) to sRGB",) if self.is_hdr else ()

    def build_metadata(self) -> Metadata:
        """Return the tags of the RGB frames: a cICP chunk unless they are sRGB."""
        primaries = self.primaries if self.primaries in _NON_SRGB_PRIMARIES else _BT709
        transfer = self.transfer if self.transfer in _NON_SRGB_TRANSFERS else _SRGB_TRANSFER
        if self.is_hdr or (primaries, transfer) == (_BT709, _SRGB_TRANSFER):
            return Metadata()
        return Metadata(color_chunks=(Chunk(b"cICP", bytes([primaries, transfer, 0, 1])),))


def read_color_space(stream: av.VideoStream) -> ColorSpace:
    """Return the tags of `stream`, with defaults for missing ones.

    Call this before decoding: FFmpeg's VP8 decoder overwrites the container's matrix and range on every frame.
    """
    context = stream.cctx
    matrix, primaries, transfer = context.colorspace, context.color_primaries, context.color_trc
    is_hdr = transfer in _HDR_TRANSFER_NAMES
    if matrix in _UNSPECIFIED_MATRICES:
        # Chromium's rule. It reads untagged full-range video as JPEG, which is BT.601.
        is_hd = context.height >= _MIN_HD_HEIGHT and context.codec.canonical_name not in ("vp9", "av1")
        matrix = _BT2020 if is_hdr else _BT709 if is_hd and context.color_range != FULL_RANGE else _BT601
    if matrix not in _SUPPORTED_MATRICES:
        name = _MATRIX_NAMES.get(matrix, f"H.273 code {matrix}")
        raise ImgquantError(f"the video's color matrix ({name}) is not supported; export it as BT.709")
    if is_hdr and primaries == _UNSPECIFIED:
        primaries = _BT2020
    return ColorSpace(matrix, context.color_range, primaries, transfer)


def apply_color_space(frame: av.VideoFrame, color_space: ColorSpace) -> None:
    """Replace the tags of `frame`, which select the scaler's conversion."""
    frame.color_primaries, frame.color_trc = color_space.primaries, color_space.transfer
    if not (frame.format.is_rgb or frame.format.has_palette):
        frame.colorspace, frame.color_range = color_space.matrix, color_space.range or frame.color_range


def tone_map(frame: av.VideoFrame) -> av.VideoFrame:
    """Convert an HDR `frame` to RGBA in sRGB."""
    with _tone_mapping_lock:
        graph = _build_tone_mapping_graph(
            frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range
        )
        graph.vpush(frame)
        return graph.vpull()


@lru_cache(maxsize=1)
def _build_tone_mapping_graph(width: int, height: int, format: str, matrix: int, color_range: int) -> Graph:
    """The graph is shared by all passes over a video, since its first frame costs seconds to compute a 3D LUT."""
    graph = Graph()
    source = f"video_size={width}x{height}:pix_fmt={format}:time_base=1:colorspace={matrix}:range={color_range}"
    # The default intent, relative colorimetric, clips highlights. The saturation intent is faster but dulls colors.
    target = "out_primaries=bt709:out_transfer=iec61966-2-1:intent=perceptual:flags=bicubic+accurate_rnd+bitexact"
    nodes = (
        graph.add("buffer", source),
        graph.add("scale", target),
        graph.add("format", "rgba"),
        graph.add("buffersink"),
    )
    graph.link_nodes(*nodes).configure()
    return graph
