from imgquant.runtime.arrays import Float32Array, Float64Array, Int32Array, UInt8Array, UInt16Array, UInt32Array

from .distortion import DistortionConfig

NEIGHBOR_COUNT: int
TILE_SIZE: int
RESIDUAL_COLUMN_COUNT: int

# config, palette (k,), entries (k, 4) as Y, X, B and alpha, neighbor_indices (k, NEIGHBOR_COUNT),
# bin_entries (bin count,), and bin_weights (bin count,), which is empty unless the image is graphics
type ModelArguments = tuple[DistortionConfig, UInt32Array, Int32Array, UInt8Array, UInt8Array, Float32Array]

class DistortionModel:
    def gather_active_pixels(self, pixels: UInt32Array, bin_indices: UInt16Array, active_pixels: UInt32Array) -> int:
        """Write the `pixels` that are not inside a flat run to `active_pixels`, and return their count.

        `pixels` and `bin_indices` are (row count, width). `active_pixels` is (pixels.size,).
        """

    def remap_rows(
        self,
        planes: Float32Array,
        pixels: UInt32Array,
        reference_planes: Float32Array,
        reference: UInt32Array,
        bin_indices: UInt16Array,
        importance_map: Float32Array,
        first_row: int,
        residual_sums: Float64Array,
        indices: UInt8Array,
    ) -> None:
        """Remap the next rows of the band, which start at image row `first_row`, into `indices`.

        `pixels`, `reference`, `bin_indices` and `indices` are (row count, width). `planes` and `reference_planes` are
        (3, active pixel count), the Y, X and B coordinates of the output of `gather_active_pixels`. `importance_map`
        covers the whole image. Unless it is empty, `residual_sums` (k, RESIDUAL_COLUMN_COUNT) accumulates the
        weighted residual and the weight of each entry.
        """
