"""Kernel: assigns pixels to histogram bins through a hash table, and accumulates each bin."""

import cython
from cython import Py_ssize_t, double, int, uchar, uint, ulonglong, ushort
from cython.cimports.imgquant.palette._constants import (
    ACCUMULATE_RUN_LENGTH,
    ASSIGN_RUN_LENGTH,
    COMPOSITE_BLOCK_PIXELS,
    EXACT_SLOT_COUNT,
    HASH_SHIFT,
    KEY_SHIFT,
    MARK_RUN_LENGTH,
    SKIP_RUN_LENGTH,
    SUM_ALPHA,
    SUM_BLUE,
    SUM_GREEN,
    SUM_PIXEL_COUNT,
    SUM_RED,
    SUM_REPEAT_COUNT,
    SUM_WEIGHT,
    TILE_SIZE_LOG2,
)
from cython.cimports.libc.string import memcmp


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_slot(hash_table: cython.p_ulonglong, slot_mask: uint, key: uint) -> uint:
    """Return the slot that holds `key`, or the first free slot in its linear probe sequence."""
    hash_multiplier: ulonglong = 0x9E3779B97F4A7C15  # Fibonacci hashing: 2 ** 64 divided by the golden ratio
    slot: uint = (key * hash_multiplier >> HASH_SHIFT) & slot_mask
    while hash_table[slot] != 0 and hash_table[slot] >> KEY_SHIFT != key:
        slot = (slot + 1) & slot_mask
    return slot


def assign_bins(
    pixels: cython.const[uint][::1],
    exact_colors: cython.const[uint][::1],
    color_mask: uint,
    alpha_keys: cython.const[uchar][::1],
    hash_tables: ulonglong[::1],
    bin_indices: ushort[::1],
    first_pixels: uint[::1],
) -> int:
    exact_slot_mask: uint = EXACT_SLOT_COUNT - 1
    slot_mask: uint = hash_tables.shape[0] - EXACT_SLOT_COUNT - 1
    bin_count: int = exact_colors.shape[0]
    pixel_count: Py_ssize_t = pixels.shape[0]
    i: Py_ssize_t
    run_offset: Py_ssize_t
    key: uint
    slot: uint
    entry: ulonglong
    pixel: uint
    with cython.nogil:
        exact_table, masked_table = cython.address(hash_tables[0]), cython.address(hash_tables[EXACT_SLOT_COUNT])
        for i in range(exact_colors.shape[0]):
            slot = _find_slot(exact_table, exact_slot_mask, exact_colors[i])
            exact_table[slot] = cython.cast(ulonglong, exact_colors[i]) << KEY_SHIFT | (i + 1)
            first_pixels[i] = exact_colors[i]
        source, output = cython.address(pixels[0]), cython.address(bin_indices[0])
        i = 0
        while i < pixel_count:
            pixel = source[i]
            entry = exact_table[_find_slot(exact_table, exact_slot_mask, pixel)] if exact_colors.shape[0] else 0
            if entry == 0:
                key = pixel & color_mask | cython.cast(uint, alpha_keys[pixel >> 24]) << 24
                slot = _find_slot(masked_table, slot_mask, key)
                if masked_table[slot] == 0:
                    first_pixels[bin_count] = pixel
                    bin_count += 1
                    if bin_count == first_pixels.shape[0]:
                        break
                    masked_table[slot] = cython.cast(ulonglong, key) << KEY_SHIFT | bin_count
                entry = masked_table[slot]
            output[i] = entry - 1  # Truncation to 16 bits discards the key.
            i += 1
            while (
                i + ASSIGN_RUN_LENGTH <= pixel_count
                and source[i + ASSIGN_RUN_LENGTH - 1] == pixel
                and memcmp(source + i - 1, source + i, cython.sizeof(uint) * ASSIGN_RUN_LENGTH) == 0
            ):
                for run_offset in range(ASSIGN_RUN_LENGTH):
                    output[i + run_offset] = entry - 1
                i += ASSIGN_RUN_LENGTH
    return bin_count


def accumulate_bins(
    pixels: cython.const[uint][:, ::1],
    bin_indices: cython.const[ushort][:, ::1],
    importance_map: cython.const[cython.float][:, ::1],
    exact_bin_count: int,
    sums: double[:, ::1],
):
    width: Py_ssize_t = pixels.shape[1]
    y: Py_ssize_t
    x: Py_ssize_t
    pixel: uint
    weight: double
    run_length: double
    with cython.nogil:
        for y in range(pixels.shape[0]):
            bin_row, pixel_row = cython.address(bin_indices[y, 0]), cython.address(pixels[y, 0])
            upper_row = cython.address(pixels[max(y - 1, 0), 0])
            importance_row = cython.address(importance_map[y >> TILE_SIZE_LOG2, 0])
            x, pixel = 0, ~pixel_row[0]  # The first pixel has no left neighbor, so it must differ from `pixel`.
            while x < width:
                is_repeat: int = (pixel_row[x] == pixel) | (pixel_row[x] == upper_row[x]) & (y > 0)
                pixel, bin_index = pixel_row[x], bin_row[x]
                weight, run_length = importance_row[x >> TILE_SIZE_LOG2], 1
                x += 1
                if bin_index < exact_bin_count:
                    # Batching runs avoids serially dependent additions to one bin in flat regions.
                    while (
                        x + ACCUMULATE_RUN_LENGTH <= width
                        and memcmp(bin_row + x - 1, bin_row + x, cython.sizeof(ushort) * ACCUMULATE_RUN_LENGTH) == 0
                    ):
                        weight += ACCUMULATE_RUN_LENGTH * importance_row[x >> TILE_SIZE_LOG2]
                        run_length += ACCUMULATE_RUN_LENGTH
                        x += ACCUMULATE_RUN_LENGTH
                bin_sums = cython.address(sums[bin_index, 0])
                bin_sums[SUM_RED] += weight * (pixel & 255)
                bin_sums[SUM_GREEN] += weight * ((pixel >> 8) & 255)
                bin_sums[SUM_BLUE] += weight * ((pixel >> 16) & 255)
                bin_sums[SUM_ALPHA] += weight * (pixel >> 24)
                bin_sums[SUM_WEIGHT] += weight
                bin_sums[SUM_PIXEL_COUNT] += run_length
                bin_sums[SUM_REPEAT_COUNT] += run_length - 1 + is_repeat


def renumber_bins(bin_indices: ushort[::1], permutation: cython.const[ushort][::1]):
    i: Py_ssize_t
    with cython.nogil:
        output, lookup_table = cython.address(bin_indices[0]), cython.address(permutation[0])
        for i in range(bin_indices.shape[0]):
            output[i] = lookup_table[output[i]]


def look_up_indices(bin_indices: cython.const[ushort][::1], labels: cython.const[uchar][::1], indices: uchar[::1]):
    i: Py_ssize_t
    with cython.nogil:
        source, output = cython.address(bin_indices[0]), cython.address(indices[0])
        lookup_table = cython.address(labels[0])
        for i in range(bin_indices.shape[0]):
            output[i] = lookup_table[source[i]]


def mark_used_entries(indices: cython.const[uchar][::1], is_used: uchar[::1]):
    i: Py_ssize_t = 0
    with cython.nogil:
        source, used_flags = cython.address(indices[0]), cython.address(is_used[0])
        while i < indices.shape[0]:
            # The comparison includes the index after the run, so a later iteration marks the run's entry.
            if i + MARK_RUN_LENGTH < indices.shape[0] and memcmp(source + i, source + i + 1, MARK_RUN_LENGTH) == 0:
                i += MARK_RUN_LENGTH
                continue
            for _ in range(min(indices.shape[0] - i, MARK_RUN_LENGTH)):
                used_flags[source[i]] = 1
                i += 1


def composite_indices(
    canvas: uint[:, :], indices: cython.const[uchar][:, :], palette: cython.const[uint][::1], skip_index: int
):
    width: Py_ssize_t = indices.shape[1]
    y: Py_ssize_t
    x: Py_ssize_t
    with cython.nogil:
        colors = cython.address(palette[0])
        for y in range(indices.shape[0] if width else 0):
            index_row, canvas_row = cython.address(indices[y, 0]), cython.address(canvas[y, 0])
            x = 0
            while x < width:
                if (
                    index_row[x] == skip_index
                    and x + SKIP_RUN_LENGTH <= width
                    and memcmp(index_row + x, index_row + x + 1, SKIP_RUN_LENGTH - 1) == 0
                ):
                    x += SKIP_RUN_LENGTH
                    continue
                for _ in range(min(width - x, COMPOSITE_BLOCK_PIXELS)):
                    # Loading both values first lets the compiler select one without a branch.
                    canvas_pixel, palette_color = canvas_row[x], colors[index_row[x]]
                    canvas_row[x] = canvas_pixel if index_row[x] == skip_index else palette_color
                    x += 1
