"""Kernel: computes the target color and distortion weight of each pixel in a row, and diffuses the error.

A subclass implements the search that selects the indices. Weights are in bits per unit of squared error, so weighted
distortion adds directly to rate. _distortion.pxd declares the constants, fields and methods.
"""

import cython
import numpy as np
from cython import Py_ssize_t, bint, int, uchar, uint, ushort
from cython.cimports.imgquant.mapping._distortion import (
    ALPHA_SHIFT,
    AXIS_COUNT,
    BLOCK_WIDTH,
    BYTE_PADDING,
    CHANNEL_COUNT,
    COORDINATE_BITS,
    COORDINATE_MASK,
    EXACT_ALPHA_WEIGHT,
    HASH_MULTIPLIER,
    HASH_PRODUCT_BITS,
    LOCKED_WEIGHT,
    NEIGHBOR_ALPHA,
    NEIGHBOR_B,
    NEIGHBOR_BLOCK_SIZE,
    NEIGHBOR_COUNT,
    NEIGHBOR_X,
    NEIGHBOR_Y,
    OPAQUE,
    REPEAT_UINT16,
    RESIDUAL_COLUMN_COUNT,
    RGBA_HASH_BITS,
    ROW_PADDING,
    TILE_SIZE,
    float32,
)
from cython.cimports.libc.string import memcpy, memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_rgba(rgba: uint) -> uint:
    return rgba * HASH_MULTIPLIER >> (HASH_PRODUCT_BITS - RGBA_HASH_BITS)


class DistortionModel:
    def __init__(
        self,
        config: object,
        palette: cython.const[uint][::1],
        entries: cython.const[int][:, ::1],
        neighbor_indices: cython.const[uchar][:, ::1],
        bin_entries: cython.const[uchar][::1],
        bin_weights: cython.const[float32][::1],
    ):
        index: int
        slot: int
        axis: int
        channel: int
        self.distortion = config._asdict()
        self.buffers = [bin_entries, bin_weights]
        self.bin_entries = cython.address(bin_entries[0])
        if bin_weights.shape[0]:
            self.bin_weights = cython.address(bin_weights[0])
        for axis in range(AXIS_COUNT):
            self.source[axis] = self._allocate_float_row()
            self.target[axis] = self._allocate_float_row()
            self.residual[axis] = self._allocate_float_row()
            self.diffused_error[axis] = self._allocate_float_row()
            self.low_pass_error[axis] = self._allocate_float_row()
        self.alpha_target, self.alpha_residual = self._allocate_float_row(), self._allocate_float_row()
        self.alpha_weight, self.weight = self._allocate_float_row(), self._allocate_float_row()
        self.unlocked = self._allocate_float_row()
        self.nearest_indices, self.locked = self._allocate_byte_row(), self._allocate_byte_row()
        has_reference: bint = self.distortion.transparent_index >= 0
        self.equivalent_indices = self._allocate_byte_row() if has_reference else self.nearest_indices
        self.nearest_colors = self._allocate_int_row()
        self.reference_colors, self.reference_alphas = self._allocate_int_row(), self._allocate_int_row()
        self.span_starts, self.span_ends = self._allocate_int_row(), self._allocate_int_row()
        for index in range(entries.shape[0]):
            self.entry_colors[index] = (
                entries[index, 0] | entries[index, 1] << COORDINATE_BITS | entries[index, 2] << 2 * COORDINATE_BITS
            )
            self.entry_alphas[index], self.entry_rgba[index] = entries[index, AXIS_COUNT], palette[index]
            self.rgba_hash_table[_hash_rgba(palette[index])] = index
            neighbors = cython.address(self.neighbors[NEIGHBOR_BLOCK_SIZE * index])
            for slot in range(NEIGHBOR_COUNT):
                self.neighbor_indices[NEIGHBOR_COUNT * index + slot] = neighbor_indices[index, slot]
                for channel in range(CHANNEL_COUNT):
                    neighbors[NEIGHBOR_COUNT * channel + slot] = entries[neighbor_indices[index, slot], channel]

    def _allocate_bytes(self, byte_count: Py_ssize_t) -> cython.p_void:
        """Return `byte_count` zeroed bytes with the lifetime of this object."""
        buffer: uchar[::1] = np.zeros(byte_count, np.uint8)
        self.buffers.append(buffer)
        return cython.address(buffer[0])

    def _allocate_float_row(self) -> cython.pointer[float32]:
        length: Py_ssize_t = self.distortion.width + 2 * ROW_PADDING
        row = cython.cast(cython.pointer[float32], self._allocate_bytes(cython.sizeof(float32) * length))
        return cython.address(row[ROW_PADDING])

    def _allocate_int_row(self) -> cython.p_int:
        length: Py_ssize_t = self.distortion.width + ROW_PADDING
        return cython.cast(cython.p_int, self._allocate_bytes(cython.sizeof(int) * length))

    def _allocate_byte_row(self) -> cython.p_uchar:
        return cython.cast(cython.p_uchar, self._allocate_bytes(self.distortion.width + ROW_PADDING))

    def gather_active_pixels(
        self, pixels: cython.const[uint][:, ::1], bin_indices: cython.const[ushort][:, ::1], active_pixels: uint[::1]
    ) -> int:
        active_count: int = 0
        y: Py_ssize_t
        span: int
        with cython.nogil:
            for y in range(pixels.shape[0]):
                self._find_spans(cython.address(bin_indices[y, 0]))
                for span in range(self.span_count):
                    start, end = self.span_starts[span], self.span_ends[span]
                    destination = cython.address(active_pixels[active_count])
                    memcpy(destination, cython.address(pixels[y, start]), cython.sizeof(uint) * (end - start))
                    active_count += end - start
        return active_count

    def remap_rows(
        self,
        planes: cython.const[float32][:, ::1],
        pixels: cython.const[uint][:, ::1],
        reference_planes: cython.const[float32][:, ::1],
        reference: cython.const[uint][:, ::1],
        bin_indices: cython.const[ushort][:, ::1],
        importance_map: cython.const[float32][:, ::1],
        first_row: int,
        residual_sums: cython.double[:, ::1],
        indices: uchar[:, ::1],
    ):
        active_count: int = 0
        y: Py_ssize_t
        span: int
        with cython.nogil:
            for y in range(pixels.shape[0]):
                bin_row = cython.address(bin_indices[y, 0])
                importance_row = cython.address(importance_map[(first_row + y) // TILE_SIZE, 0])
                self._find_spans(bin_row)
                for span in range(self.span_count):
                    start, end = self.span_starts[span], self.span_ends[span]
                    self._look_up_nearest(start, end, bin_row)
                    self._compute_weights(start, end, importance_row, bin_row)
                    span_planes = cython.address(planes[0, active_count])
                    self._compute_targets(start, end, cython.address(pixels[y, 0]), span_planes, planes.shape[1])
                    if self.distortion.transparent_index >= 0:
                        span_planes = cython.address(reference_planes[0, active_count])
                        self._load_reference(start, end, cython.address(reference[y, 0]), span_planes, planes.shape[1])
                    active_count += end - start
                self._search_row()
                for span in range(self.span_count):
                    start, end = self.span_starts[span], self.span_ends[span]
                    self._diffuse_error(start, end)
                    if residual_sums.shape[0]:
                        self._accumulate_residuals(start, end, cython.address(residual_sums[0, 0]))
                memcpy(cython.address(indices[y, 0]), self.selected_indices, self.distortion.width)

    def _search_row(self) -> cython.void:
        """Abstract: set `selected_indices`, `selected_colors` and `selected_alphas` for the current row."""

    def _find_spans(self, bin_indices: cython.pointer[cython.const[ushort]]) -> cython.void:
        """Split the row into spans that cover all but the flat runs, plus the first and last block of each run."""
        width: int = self.distortion.width
        block = cython.declare(cython.ulonglong[2])  # BLOCK_WIDTH bin indices
        x: int = 0
        self.span_count, self.span_starts[0] = 1, 0
        while x < width and self.distortion.flat_bin_count:
            run_end: int = x
            if bin_indices[x] < self.distortion.flat_bin_count:
                repeated_bin: cython.ulonglong = bin_indices[x] * REPEAT_UINT16
                while run_end + BLOCK_WIDTH <= width:
                    memcpy(block, bin_indices + run_end, cython.sizeof(block))
                    if block[0] != repeated_bin or block[1] != repeated_bin:
                        break
                    run_end += BLOCK_WIDTH
            if run_end - x > 2 * BLOCK_WIDTH:
                self.span_ends[self.span_count - 1] = x + BLOCK_WIDTH
                self.span_starts[self.span_count] = run_end - BLOCK_WIDTH
                self.span_count += 1
            x = max(run_end, x + BLOCK_WIDTH)
        self.span_ends[self.span_count - 1] = width

    def _look_up_nearest(
        self, start: Py_ssize_t, end: Py_ssize_t, bin_indices: cython.pointer[cython.const[ushort]]
    ) -> cython.void:
        flat_bin_count: int = self.distortion.flat_bin_count
        nearest_indices, locked, bin_entries = self.nearest_indices, self.locked, self.bin_entries
        x: Py_ssize_t
        for x in range(start, end):
            locked[x] = bin_indices[x] < flat_bin_count
        for x in range(start, end):
            nearest_indices[x] = bin_entries[bin_indices[x]]

    def _compute_weights(
        self,
        start: Py_ssize_t,
        end: Py_ssize_t,
        importance_row: cython.pointer[cython.const[float32]],
        bin_indices: cython.pointer[cython.const[ushort]],
    ) -> cython.void:
        tile: Py_ssize_t
        x: Py_ssize_t
        bits_per_error: float32 = self.distortion.bits_per_error
        weight, unlocked, locked, bin_weights = self.weight, self.unlocked, self.locked, self.bin_weights
        for tile in range(start // TILE_SIZE, (end + TILE_SIZE - 1) // TILE_SIZE):
            tile_weight: float32 = importance_row[tile] * bits_per_error
            for x in range(TILE_SIZE):
                weight[TILE_SIZE * tile + x] = tile_weight
        for x in range(start, end if bin_weights else 0):
            weight[x] *= bin_weights[bin_indices[x]]
        for x in range(end, end + BYTE_PADDING):
            weight[x] = 0
        for x in range(start, end):
            unlocked_weight: float32 = weight[x]
            is_locked: int = locked[x]
            unlocked[x] = 1 - is_locked
            weight[x] = LOCKED_WEIGHT if is_locked else unlocked_weight

    def _compute_targets(
        self,
        start: Py_ssize_t,
        end: Py_ssize_t,
        pixels: cython.pointer[cython.const[uint]],
        planes: cython.pointer[cython.const[float32]],
        plane_size: Py_ssize_t,
    ) -> cython.void:
        """Set each target to the input color plus the diffused error, or to the nearest entry if the pixel is locked.

        `pixels` is the RGBA row. `planes` points at column `start` of three planes that are `plane_size` apart.
        """
        x: Py_ssize_t
        axis: int
        unlocked, nearest_indices, nearest_colors = self.unlocked, self.nearest_indices, self.nearest_colors
        for x in range(start, end if self.distortion.flat_bin_count else 0):
            nearest_colors[x] = self.entry_colors[nearest_indices[x]]
        for axis in range(AXIS_COUNT):
            target, source = self.target[axis], self.source[axis]
            diffused_error, low_pass_error = self.diffused_error[axis], self.low_pass_error[axis]
            below_coefficient: float32 = self.distortion.below_coefficients[axis]
            below_right_coefficient: float32 = below_coefficient * self.distortion.below_right_ratio
            below_left_coefficient: float32 = below_coefficient * self.distortion.below_left_ratio
            low_pass_coefficient: float32 = self.distortion.low_pass_coefficients[axis]
            origin: float32 = self.distortion.origin[axis]
            for x in range(start, end):
                source[x] = planes[axis * plane_size + x - start] - origin
            for x in range(start, end):
                error_from_above: float32 = (
                    below_right_coefficient * diffused_error[x - 1]
                    + below_coefficient * diffused_error[x]
                    + below_left_coefficient * diffused_error[x + 1]
                    + low_pass_coefficient * low_pass_error[x]
                )
                diffused_target: float32 = source[x] + error_from_above
                locked_target: float32 = (nearest_colors[x] >> (COORDINATE_BITS * axis)) & COORDINATE_MASK
                target[x] = diffused_target if unlocked[x] != 0 else locked_target
        if self.distortion.has_alpha:
            target, residual = self.alpha_target, self.alpha_residual
            weight, alpha_weight = self.weight, self.alpha_weight
            alpha_scale: float32 = self.distortion.alpha_weight
            filter_sum: float32 = 4  # of the [1, 2, 1] filter on the alpha residuals
            below_coefficient = self.distortion.alpha_coefficient / filter_sum
            for x in range(start, end):
                alpha: int = pixels[x] >> ALPHA_SHIFT
                is_semi_transparent: bint = (alpha != 0) & (alpha != OPAQUE)
                diffused_alpha: float32 = alpha + below_coefficient * unlocked[x] * (
                    residual[x - 1] + residual[x] + residual[x] + residual[x + 1]
                )
                semi_transparent_weight: float32 = weight[x] * alpha_scale
                target[x] = diffused_alpha if is_semi_transparent else alpha
                alpha_weight[x] = semi_transparent_weight if is_semi_transparent else EXACT_ALPHA_WEIGHT

    def _load_reference(
        self,
        start: Py_ssize_t,
        end: Py_ssize_t,
        pixels: cython.pointer[cython.const[uint]],
        planes: cython.pointer[cython.const[float32]],
        plane_size: Py_ssize_t,
    ) -> cython.void:
        """Load columns [start, end) of the reference canvas from its RGBA `pixels` and its Y, X and B `planes`.

        A pixel whose nearest index is `transparent_index` gets the reference color as its target.
        """
        x: Py_ssize_t
        transparent_index: int = self.distortion.transparent_index
        rounding: float32 = 0.5
        origin_y: float32 = self.distortion.origin[0] - rounding
        origin_x: float32 = self.distortion.origin[1] - rounding
        origin_b: float32 = self.distortion.origin[2] - rounding
        colors, alphas = self.reference_colors, self.reference_alphas
        for x in range(start, end):
            color_y: int = cython.cast(int, planes[x - start] - origin_y)
            color_x: int = cython.cast(int, planes[plane_size + x - start] - origin_x)
            color_b: int = cython.cast(int, planes[2 * plane_size + x - start] - origin_b)
            is_opaque: int = pixels[x] >> ALPHA_SHIFT == OPAQUE
            colors[x] = color_y | color_x << COORDINATE_BITS | color_b << 2 * COORDINATE_BITS
            alphas[x] = OPAQUE * is_opaque
        for x in range(start, end):
            index: int = self.nearest_indices[x]
            if index == transparent_index:
                index = self.rgba_hash_table[_hash_rgba(pixels[x])]
                is_in_palette: bint = alphas[x] != 0 and self.entry_rgba[index] == pixels[x]
                self.equivalent_indices[x] = index if is_in_palette else transparent_index
                self.target[0][x] = colors[x] & COORDINATE_MASK
                self.target[1][x] = (colors[x] >> COORDINATE_BITS) & COORDINATE_MASK
                self.target[2][x] = colors[x] >> 2 * COORDINATE_BITS
                self.alpha_target[x], self.alpha_weight[x] = alphas[x], EXACT_ALPHA_WEIGHT
            else:
                self.equivalent_indices[x] = transparent_index if self.entry_rgba[index] == pixels[x] else index

    def _set_reference_neighbor(self, x: Py_ssize_t, neighbors: cython.pointer[float32]) -> cython.void:
        """Set the transparent slot of the neighbor block `neighbors` to the reference color at column `x`."""
        color: int = self.reference_colors[x]
        alpha: int = self.reference_alphas[x]
        neighbors += self.distortion.transparent_slot
        neighbors[NEIGHBOR_Y] = color & COORDINATE_MASK
        neighbors[NEIGHBOR_X] = (color >> COORDINATE_BITS) & COORDINATE_MASK
        neighbors[NEIGHBOR_B] = color >> 2 * COORDINATE_BITS
        neighbors[NEIGHBOR_ALPHA] = alpha

    def _clear_error(self, start: Py_ssize_t, end: Py_ssize_t) -> cython.void:
        """Zero the diffused error of the flat run [start, end)."""
        axis: int
        byte_count: Py_ssize_t = cython.sizeof(float32) * (end - start)
        for axis in range(AXIS_COUNT):
            memset(self.diffused_error[axis] + start, 0, byte_count)
            memset(self.low_pass_error[axis] + start, 0, byte_count)
        memset(self.alpha_residual + start, 0, byte_count * self.distortion.has_alpha)

    def _diffuse_error(self, start: Py_ssize_t, end: Py_ssize_t) -> cython.void:
        """Compute the error that columns [start, end) diffuse to the next row. Overwrites `source` and `target`."""
        x: Py_ssize_t
        axis: int
        colors, unlocked = self.selected_colors, self.unlocked
        max_error: float32 = self.distortion.max_error
        filter_sum: float32 = 9  # of two passes of the [1, 1, 1] filter
        low_pass_scale: float32 = self.distortion.low_pass_decay / filter_sum
        for axis in range(AXIS_COUNT):
            target, source, residual = self.target[axis], self.source[axis], self.residual[axis]
            diffused_error, low_pass_error = self.diffused_error[axis], self.low_pass_error[axis]
            right_coefficient: float32 = self.distortion.right_coefficients[axis]
            for x in range(start, end):
                coordinate: float32 = (colors[x] >> (COORDINATE_BITS * axis)) & COORDINATE_MASK
                target[x] -= coordinate
                residual[x] = source[x] - coordinate
            for x in range(start, end):
                # Horizontal diffusion is a recursive filter, which does not vectorize. Four taps approximate it.
                error: float32 = target[x] + right_coefficient * (
                    target[x - 1] + right_coefficient * (target[x - 2] + right_coefficient * target[x - 3])
                )
                # Clamping stops a color outside the gamut of the palette from bleeding into adjacent pixels.
                diffused_error[x] = unlocked[x] * min(max(error, -max_error), max_error)
            # Reuse `source` and `target` as the inputs of the two passes of the low-pass filter.
            source[start - 1] = source[end] = target[start - 1] = target[end] = 0
            for x in range(start, end):
                source[x] = unlocked[x] * (low_pass_error[x] + min(max(residual[x], -max_error), max_error))
            for x in range(start, end):
                target[x] = source[x - 1] + source[x] + source[x + 1]
            for x in range(start, end):
                low_pass_error[x] = (target[x - 1] + target[x] + target[x + 1]) * low_pass_scale
        if self.distortion.has_alpha:
            alphas, target, residual = self.selected_alphas, self.alpha_target, self.alpha_residual
            for x in range(start, end):
                residual[x] = unlocked[x] * (target[x] - alphas[x])

    def _accumulate_residuals(self, start: Py_ssize_t, end: Py_ssize_t, residual_sums: cython.p_double) -> cython.void:
        """Add the weighted residual and the weight of each unlocked pixel to its entry's row of `residual_sums`."""
        x: Py_ssize_t
        axis: int
        low_pass_weight: float32 = self.distortion.refinement_low_pass_weight
        for x in range(start, end):
            if not self.locked[x]:
                sums = residual_sums + RESIDUAL_COLUMN_COUNT * cython.cast(int, self.selected_indices[x])
                for axis in range(AXIS_COUNT):
                    residual: float32 = self.residual[axis][x] + low_pass_weight * self.low_pass_error[axis][x]
                    sums[axis] += self.weight[x] * residual
                sums[AXIS_COUNT] += self.weight[x]
