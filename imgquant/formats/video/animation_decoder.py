"""Decodes a video file to upright RGBA frames."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from imgquant.image.animation import Animation, Frame
from imgquant.image.metadata import Metadata
from imgquant.image.rect import find_dirty_rect, get_full_rect, is_empty_rect
from imgquant.preprocess.timing import limit_frame_rate
from imgquant.runtime.progress import report_progress

from .color import read_color_space
from .conversion import RgbaConverter
from .demuxing import open_stream
from .denoise.temporal import TemporalDenoiser
from .geometry import Geometry, read_geometry
from .packet_decoder import DecodedFrame, decode_packets
from .timeline import Interval, assign_durations, plan_timeline


def decode_animation(
    data: bytes, fps: Fraction | float | None = None, interval: Interval | None = None, *, denoise: bool = True
) -> Animation:
    """Return the frames of `data` during `interval`, which must be nonempty and within the video.

    With `fps`, the frames are those of `limit_frame_rate`. The dropped ones are not converted to RGBA, but
    `frame_count` includes them, since they are still decoded. `denoise` has no effect on a lossless codec.
    """
    with open_stream(data) as stream:
        color_space, geometry = read_color_space(stream), read_geometry(stream)
        denoise = denoise and stream.cctx.codec.lossy
        timeline = plan_timeline(stream, interval)

    def iter_frames() -> Iterator[Frame]:
        with open_stream(data) as stream:
            frames = assign_durations(decode_packets(stream, timeline.first_packet_index), timeline)
            frames = report_progress(frames, timeline.frame_count)
            frames = limit_frame_rate(frames, fps) if fps else frames
            canvases = _render_frames(frames, RgbaConverter(geometry, color_space), TemporalDenoiser(denoise))
            yield from canvases if geometry.is_upright else _orient_frames(canvases, geometry)

    return Animation(geometry.display_size, timeline.frame_count, 0, iter_frames, notes=color_space.get_notes())


def read_metadata(data: bytes) -> Metadata:
    """Return the color space of the frames that `decode_animation` yields."""
    with open_stream(data) as stream:
        return read_color_space(stream).build_metadata()


def _render_frames(
    frames: Iterable[Frame[DecodedFrame]], converter: RgbaConverter, denoiser: TemporalDenoiser
) -> Iterator[Frame]:
    for frame in frames:
        pixels, dirty_rect = denoiser.filter_canvas(*converter.convert_frame(frame.pixels))
        yield Frame(pixels, frame.duration, dirty_rect)


def _orient_frames(frames: Iterable[Frame], geometry: Geometry) -> Iterator[Frame]:
    previous, full_rect = None, get_full_rect(geometry.display_size)
    for frame in frames:
        if previous is not None and is_empty_rect(frame.dirty_rect):
            yield frame._replace(pixels=previous)
            continue
        pixels = geometry.orient_canvas(frame.pixels)
        yield Frame(
            pixels, frame.duration, full_rect if previous is None else find_dirty_rect(previous, pixels, full_rect)
        )
        previous = pixels
