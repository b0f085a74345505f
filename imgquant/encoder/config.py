"""The encoder's settings, resolved once from the user's options."""

from collections.abc import Callable
from typing import NamedTuple

from imgquant.image.metadata import Metadata
from imgquant.parameters import ClusteringOptions, Effort, Format, MetadataPolicy
from imgquant.runtime.arrays import UInt32Array

from .marker import MarkerSettings, build_marker
from .presets import PRESETS, Preset


class EncoderConfig(NamedTuple):
    """Every default is filled in and every color is packed. `pipeline.config.resolve_config` builds it."""

    format: Format
    effort: Effort
    max_colors: int
    has_explicit_max_colors: bool  # the user gave k
    use_elbow: bool  # the elbow method lowers `max_colors`
    lambda_scale: float  # multiplies the default lambda; the user's `loss`
    dither: float  # strength of error diffusion, 0 to 1
    is_dither_ordered: bool  # a Bayer pattern replaces error diffusion and the rate-distortion search
    nearest_only: bool  # RGB k-means and nearest-color remapping, without rate-distortion optimization
    clustering: ClusteringOptions
    user_palette: UInt32Array | None
    fixed_colors: UInt32Array  # sorted entries that every palette must have; a transparent one is 0
    transparent_color: int  # stored in the transparent entry, which the encoder itself represents as 0
    matte: int | None
    resize_bounds: tuple[int | None, int | None] | None  # maximum width and height
    max_fps: float | None
    max_pixels: int
    metadata_policy: MetadataPolicy
    lossless: bool
    keep_transparent_rgb: bool
    has_explicit_transparent_rgb_policy: bool  # the user gave hidden_color
    overwrites_source: bool
    is_nine_patch: bool
    is_multi_pass: bool  # rate control will encode several times
    score_all_frames: bool
    marker: MarkerSettings | None = None  # written into a lossy output

    @property
    def preset(self) -> Preset:
        return PRESETS[self.effort]

    def build_metadata(self, metadata: Metadata, get_lossy_canvas: Callable[[], UInt32Array] | None = None) -> Metadata:
        """Return the metadata to write.

        For a lossy output, `get_lossy_canvas` returns its first canvas, and the input's marker is replaced or removed.
        """
        metadata = metadata.filter_by_policy(self.metadata_policy)
        if get_lossy_canvas is None:
            return metadata
        return metadata._replace(marker=self.marker and build_marker(self.marker, get_lossy_canvas()))
