"""The parameters and driver of the distortion model that the LZ77 and LZW searches use."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from imgquant.image.color.spaces import REMAP_SPACE, unpack_rgba
from imgquant.parameters import MAX_COLORS
from imgquant.runtime.arrays import Float32Array, Float64Array, Int32Array, UInt8Array, UInt16Array, UInt32Array
from imgquant.runtime.bounds import check_indices, check_range, check_shape
from imgquant.runtime.parallel import parallel_map, split_range

from ._distortion import NEIGHBOR_COUNT, RESIDUAL_COLUMN_COUNT, TILE_SIZE, DistortionModel

if TYPE_CHECKING:
    from ._distortion import ModelArguments

# The ratios of the error diffusion coefficients of the two diagonal pixels to `DiffusionParams.below`.
_BELOW_LEFT_RATIO, _BELOW_RIGHT_RATIO = 0.42, 0.2
_LOW_PASS_DECAY = 0.77  # per row
_INTER_FRAME_RIGHT_SCALE, _INTER_FRAME_LOW_PASS_SCALE = 0.7, 0.6
# The weight of the low-pass error in the residual sums. At 0, palette refinement lowers the quality.
_REFINEMENT_LOW_PASS_WEIGHT = 0.7
_CHUNK_PIXELS = 30_000  # pixels per color conversion, so that the result stays in cache
# Frames are pipelined by chunk, so more chunks give more parallelism. Each chunk acquires the GIL about 12 times,
# which needs a minimum count of unlocked pixels to amortize.
_MIN_CHUNK_UNLOCKED_PIXELS, _MAX_FRAME_CHUNKS, _MAX_CHUNK_PIXELS = 10_000, 8, 250_000
_ORIGIN_MARGIN = 2  # keeps coordinates positive despite rounding
_ALPHA_SHIFT, _OPAQUE = 24, 255


class DiffusionParams(NamedTuple):
    """Error diffusion coefficients. Pairs are (luma, chroma).

    In most presets they sum to well below 1, since the noise of full diffusion adds more rate than it hides distortion.
    """

    right: tuple[float, float]  # to the next pixel in the row
    below: tuple[float, float]  # to the pixel below
    low_pass: tuple[float, float]  # of the low-pass filtered error, which preserves the mean color of large areas
    alpha: float  # of the alpha error, to the three pixels below
    max_error: float  # the diffused error is clamped to this magnitude on each axis
    lambda_factor: float  # multiplies rd_lambda

    def interpolate(self, other: DiffusionParams, fraction: float) -> DiffusionParams:
        """Interpolate each field linearly, from `self` at `fraction` 0 to `other` at `fraction` 1."""

        def interpolate_field(value: Any, other_value: Any) -> Any:
            return (np.multiply(value, 1 - fraction) + np.multiply(other_value, fraction)).tolist()

        return DiffusionParams(*map(interpolate_field, self, other, strict=True))

    def scale_for_inter_frame(self) -> DiffusionParams:
        """Return smaller coefficients, since diffused error changes pixels that could reuse the previous frame."""
        return self._replace(
            right=(_INTER_FRAME_RIGHT_SCALE * self.right[0], _INTER_FRAME_RIGHT_SCALE * self.right[1]),
            low_pass=(_INTER_FRAME_LOW_PASS_SCALE * self.low_pass[0], _INTER_FRAME_LOW_PASS_SCALE * self.low_pass[1]),
        )


# `right` exceeds `below` because matches are horizontal, and their errors would otherwise form streaks.
LARGE_PALETTE_DIFFUSION = DiffusionParams((0.38, 0.23), (0.13, 0.21), (0.07, 0.18), 0.8, 130, 1)
# For searches without match candidates, which are three times as fast without horizontal diffusion.
VERTICAL_DIFFUSION = DiffusionParams((0, 0), (0.2, 0.25), (0.1, 0.2), 0.45, 130, 1)
# With at most 16 colors, banding is more visible than noise. Larger coefficients raise the score further, but add
# chroma noise to skin tones.
SMALL_PALETTE_DIFFUSION = DiffusionParams((0.3, 0.23), (0.23, 0.24), (0.06, 0.09), 0.45, 350, 1.05)
# For gradients with far more colors than the palette, as in a color wheel. Smaller coefficients leave banding and
# hatching artifacts.
GRADIENT_DIFFUSION = DiffusionParams((0.4, 0.4), (0.25, 0.28), (0.05, 0.15), 0.9, 300, 0.55)


class ReferenceCanvas(Protocol):
    """The canvas that a frame is composited onto. Earlier frames may still be compositing its lower rows."""

    def get_reconstructed_rows(self, rows: slice) -> UInt32Array:
        """Return the decoded RGBA pixels of `rows`. Called for each chunk, from the top, before it is remapped."""

    def composite_rows(self, rows: slice, indices: UInt8Array) -> None:
        """Composite the remapped `indices` of `rows` onto the canvas."""


class RemapInput(NamedTuple):
    """An image with its importance map and color histogram."""

    pixels: UInt32Array  # (height, width) packed RGBA
    importance_map: Float32Array  # the distortion weight of each tile of TILE_SIZE x TILE_SIZE pixels
    bin_indices: UInt16Array  # (height, width), the histogram bin of each pixel
    bin_pixel_counts: Float64Array  # (bin count,)
    flat_bin_count: int  # pixels whose bin index is below this are locked to the nearest entry of their bin
    has_alpha: bool
    bin_weights: Float32Array = np.empty(0, np.float32)  # (bin count,) factors on importance_map; graphics only

    @property
    def is_graphics(self) -> bool:
        return len(self.bin_weights) > 0


class RemapParams(NamedTuple):
    input: RemapInput
    palette: UInt32Array  # (k,) packed RGBA
    bin_entries: UInt8Array  # (bin count,), the index of the entry nearest to each bin
    rd_lambda: float  # the Lagrange multiplier, in weighted squared error per bit
    diffusion: DiffusionParams
    dither: float  # multiplies the error diffusion coefficients
    reference_canvas: ReferenceCanvas | None = None
    # The index that leaves the reference canvas unchanged. Pixels locked to it must decode to the reference color.
    transparent_index: int | None = None

    @property
    def has_alpha(self) -> bool:
        return bool(self.input.has_alpha or self.palette.min() >> _ALPHA_SHIFT < _OPAQUE)


class BeamParams(NamedTuple):
    """The parameters of the LZW beam search."""

    beam_width: int  # the maximum path count, up to _lzw_search.MAX_BEAM_WIDTH
    # No new string starts while extending a path costs at most this much more than the distortion of the best entry.
    # At 8 bits, the search takes half the time and files are 2% larger.
    extend_threshold_bits: float


class RemapResult(NamedTuple):
    indices: UInt8Array  # (height, width)
    residual_sums: Float64Array  # (k, 4): weighted Y, X and B residuals and weight; empty without collect_residuals


class DistortionConfig(NamedTuple):
    """The fields of DistortionStruct in _distortion.pxd. Lists are (Y, X, B)."""

    right_coefficients: list[float]
    below_coefficients: list[float]
    low_pass_coefficients: list[float]
    width: int
    flat_bin_count: int
    has_alpha: bool
    entry_count: int
    transparent_index: int  # -1 if there is none
    transparent_slot: int  # the position of transparent_index among the neighbors of every entry
    bits_per_error: float  # 1 / rd_lambda
    alpha_weight: float  # of squared alpha error, relative to squared color error
    origin: list[float]  # subtracted from coordinates to make them positive
    alpha_coefficient: float
    below_left_ratio: float
    below_right_ratio: float
    low_pass_decay: float
    max_error: float
    refinement_low_pass_weight: float


type KernelFactory = Callable[[ModelArguments, int], DistortionModel]  # the int is the row count of the band


def check_remap_params(params: RemapParams) -> None:
    """Raise KernelArgumentError if a size or index in `params` would make a search kernel access invalid memory."""
    remap_input, palette_length = params.input, len(params.palette)
    height, width = remap_input.pixels.shape
    check_range("the palette length", palette_length, 1, MAX_COLORS)
    check_range("transparent_index", params.transparent_index or 0, 0, palette_length - 1)
    check_range("the pixel count", height * width, 1)
    check_shape("bin_indices", remap_input.bin_indices, (height, width))
    check_range("the row count of importance_map", remap_input.importance_map.shape[0], -(-height // TILE_SIZE))
    check_range("the column count of importance_map", remap_input.importance_map.shape[1], -(-width // TILE_SIZE))
    check_indices("bin_entries", params.bin_entries, palette_length)
    check_indices("bin_indices", remap_input.bin_indices, len(params.bin_entries))
    if remap_input.is_graphics:
        check_range("the length of bin_weights", len(remap_input.bin_weights), len(params.bin_entries))


def run_remap_kernel(
    params: RemapParams, create_kernel: KernelFactory, bands: list[slice], *, collect_residuals: bool
) -> RemapResult:
    """Remap the row ranges `bands` in parallel. `params` must have passed `check_remap_params`."""
    remap_input, palette, canvas = params.input, params.palette, params.reference_canvas
    pixels, bin_indices, width = remap_input.pixels, remap_input.bin_indices, remap_input.pixels.shape[1]
    model_arguments = (
        _build_config(params),
        palette,
        *_build_entry_tables(palette.tobytes(), params.transparent_index),
        params.bin_entries,
        remap_input.bin_weights,
    )
    indices = np.empty(pixels.shape, np.uint8)
    chunk_pixels = _CHUNK_PIXELS
    if canvas:
        unlocked_count = remap_input.bin_pixel_counts[remap_input.flat_bin_count :].sum()
        chunk_count = min(max(1, unlocked_count // _MIN_CHUNK_UNLOCKED_PIXELS), _MAX_FRAME_CHUNKS)
        chunk_pixels = min(int(pixels.size // chunk_count) + width, _MAX_CHUNK_PIXELS)

    def remap_band(band: slice) -> Float64Array:
        check_range("band.start", band.start, 0)
        check_range("band.stop", band.stop, band.start + 1, len(pixels))
        kernel = create_kernel(model_arguments, band.stop - band.start)
        residual_sums = np.zeros((len(palette) if collect_residuals else 0, RESIDUAL_COLUMN_COUNT))

        def convert_active_pixels(packed_pixels: UInt32Array, rows: slice) -> Float32Array:
            check_shape("the pixels of a chunk", packed_pixels, (rows.stop - rows.start, width))
            active_pixels = np.empty(packed_pixels.size, np.uint32)
            active_count = kernel.gather_active_pixels(packed_pixels, bin_indices[rows], active_pixels)
            return REMAP_SPACE.to_planar(active_pixels[:active_count])

        for chunk in split_range(band.stop - band.start, chunk_pixels // width):
            rows = slice(band.start + chunk.start, band.start + chunk.stop)
            # Without a transparent index, `get_reconstructed_rows` updates `bin_indices`, so it must run first.
            # With one, converting the input first overlaps the conversion with the wait for earlier frames.
            if canvas and params.transparent_index is None:
                canvas.get_reconstructed_rows(rows)
            planes = convert_active_pixels(pixels[rows], rows)
            reference_planes, reference = planes, pixels[rows]
            if canvas and params.transparent_index is not None:
                reference = canvas.get_reconstructed_rows(rows)
                reference_planes = convert_active_pixels(reference, rows)
            kernel.remap_rows(
                planes,
                pixels[rows],
                reference_planes,
                reference,
                bin_indices[rows],
                remap_input.importance_map,
                rows.start,
                residual_sums,
                indices[rows],
            )
            if canvas:
                canvas.composite_rows(rows, indices[rows])
        return residual_sums

    return RemapResult(indices, np.sum(parallel_map(remap_band, bands), axis=0))


@cache
def _get_origin() -> Float64Array:
    """Return a lower bound (3,) on the coordinates of all colors, whose extremes are corners of the RGB cube."""
    corners = np.array([(*corner, _OPAQUE) for corner in product((0, 255), repeat=3)], np.float64)
    return np.asarray(np.floor(REMAP_SPACE.from_rgba(corners)[:, :3].min(axis=0)) - _ORIGIN_MARGIN)


@lru_cache(4)  # Consecutive frames of an animation usually have the same palette.
def _build_entry_tables(palette_bytes: bytes, transparent_index: int | None) -> tuple[Int32Array, UInt8Array]:
    """Return the rounded Y, X, B and alpha of each entry (k, 4), and its neighbor indices (k, NEIGHBOR_COUNT)."""
    palette = np.frombuffer(palette_bytes, np.uint32)
    coordinates = REMAP_SPACE.from_rgba(unpack_rgba(palette))
    entries = np.column_stack([np.floor(coordinates[:, :3] - _get_origin() + 0.5), palette >> _ALPHA_SHIFT])
    neighbor_indices = _find_neighbors(coordinates)
    if transparent_index is not None:
        neighbor_indices[:, _get_transparent_slot(len(palette), transparent_index)] = transparent_index
    return entries.astype(np.int32, order="C"), neighbor_indices


def _get_transparent_slot(entry_count: int, transparent_index: int) -> int:
    return transparent_index if entry_count <= NEIGHBOR_COUNT else NEIGHBOR_COUNT - 1


def _build_config(params: RemapParams) -> DistortionConfig:
    def scale_coefficients(luma: float, chroma: float) -> list[float]:
        return [params.dither * coefficient for coefficient in (luma, chroma, chroma)]

    return DistortionConfig(
        right_coefficients=scale_coefficients(*params.diffusion.right),
        below_coefficients=scale_coefficients(*params.diffusion.below),
        low_pass_coefficients=scale_coefficients(*params.diffusion.low_pass),
        width=params.input.pixels.shape[1],
        flat_bin_count=params.input.flat_bin_count,
        has_alpha=params.has_alpha,
        entry_count=len(params.palette),
        transparent_index=-1 if params.transparent_index is None else params.transparent_index,
        transparent_slot=_get_transparent_slot(len(params.palette), params.transparent_index or 0),
        bits_per_error=1 / params.rd_lambda,
        alpha_weight=REMAP_SPACE.alpha_gain**2,
        origin=_get_origin().tolist(),
        alpha_coefficient=params.dither * params.diffusion.alpha,
        below_left_ratio=_BELOW_LEFT_RATIO,
        below_right_ratio=_BELOW_RIGHT_RATIO,
        low_pass_decay=_LOW_PASS_DECAY,
        max_error=params.diffusion.max_error,
        refinement_low_pass_weight=_REFINEMENT_LOW_PASS_WEIGHT,
    )


def _find_neighbors(coordinates: Float64Array) -> UInt8Array:
    """Return the indices (k, NEIGHBOR_COUNT) of the entries nearest to each entry, starting with the entry itself.

    If k <= NEIGHBOR_COUNT, every row instead cycles through all indices in order.
    """
    entry_count = len(coordinates)
    if entry_count <= NEIGHBOR_COUNT:
        return np.tile((np.arange(NEIGHBOR_COUNT) % entry_count).astype(np.uint8), (entry_count, 1))
    distances = np.ones((entry_count, entry_count), np.float32)
    for axis_values in coordinates.T.astype(np.float32):
        distances += np.square(axis_values - axis_values[:, np.newaxis])
    np.fill_diagonal(distances, 0)
    # Bit patterns preserve the order of positive floats, so a sort with the index in the low byte replaces an argsort.
    index_mask = MAX_COLORS - 1
    ranks = np.sort(distances.view(np.int32) & ~index_mask | np.arange(entry_count, dtype=np.int32), axis=1)
    return ranks[:, :NEIGHBOR_COUNT].astype(np.uint8, order="C")
