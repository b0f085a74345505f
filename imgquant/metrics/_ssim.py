"""Kernel: the sums of SSIMULACRA2's three error maps for one plane, computed without storing the maps."""

import cython
from cython import Py_ssize_t, double
from cython.cimports.imgquant.metrics._constants import (
    BLUR_RADIUS,
    BLURRED_BUFFER_SIZE,
    MOMENT_BUFFER_SIZE,
    MOMENT_COUNT,
    MOMENT_DIFFERENCE,
    MOMENT_SOURCE,
    MOMENT_SQUARE_SUM,
    MOMENT_SQUARED_DIFFERENCE,
    NO_ROW,
    PADDED_STRIP_WIDTH,
    RING_BUFFER_SIZE,
    RING_ROW_COUNT,
    STRIP_WIDTH,
    SUM_ARTIFACT,
    SUM_ARTIFACT_POWER_4,
    SUM_BUFFER_SIZE,
    SUM_COUNT,
    SUM_DETAIL_LOSS,
    SUM_DETAIL_LOSS_POWER_4,
    SUM_DISSIMILARITY,
    SUM_DISSIMILARITY_POWER_4,
    TAP_COUNT,
)
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.string import memcmp, memset

float32 = cython.typedef(cython.float)
ConstFloatPointer = cython.typedef(cython.pointer[cython.const[cython.float]])

_SSIM_C2 = cython.declare(cython.const[float32], 0.0009)  # stabilizes the division by the variances


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _blur_line(
    values: ConstFloatPointer, stride: Py_ssize_t, taps: ConstFloatPointer, output: cython.p_float, length: Py_ssize_t
) -> cython.void:
    """Set `output[i]` to the weighted sum of the TAP_COUNT values that start at `values[i]`, `stride` apart."""
    tap_0, tap_1, tap_2, tap_3, tap_4, tap_5 = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]
    i: Py_ssize_t
    for i in range(length):
        output[i] = (
            tap_5 * (values[i] + values[i + 10 * stride])
            + tap_4 * (values[i + stride] + values[i + 9 * stride])
            + tap_3 * (values[i + 2 * stride] + values[i + 8 * stride])
            + tap_2 * (values[i + 3 * stride] + values[i + 7 * stride])
            + tap_1 * (values[i + 4 * stride] + values[i + 6 * stride])
            + tap_0 * values[i + 5 * stride]
        )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_moments(
    source_row: ConstFloatPointer,
    result_row: ConstFloatPointer,
    offset: float32,
    start: Py_ssize_t,
    stop: Py_ssize_t,
    moments: cython.p_float,
) -> cython.void:
    """Write columns `start` to `stop` of `moments` (MOMENT_COUNT, PADDED_STRIP_WIDTH).

    Moments of the difference replace SSIM's covariance, which would lose small errors to float32 cancellation.
    """
    i: Py_ssize_t
    for i in range(start, stop):
        source_value: float32 = source_row[i] + offset
        result_value: float32 = result_row[i] + offset
        difference: float32 = result_row[i] - source_row[i]
        moments[PADDED_STRIP_WIDTH * MOMENT_SOURCE + i] = source_value
        moments[PADDED_STRIP_WIDTH * MOMENT_DIFFERENCE + i] = difference
        moments[PADDED_STRIP_WIDTH * MOMENT_SQUARE_SUM + i] = source_value * source_value + result_value * result_value
        moments[PADDED_STRIP_WIDTH * MOMENT_SQUARED_DIFFERENCE + i] = difference * difference


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_fourth_power(value: float32) -> float32:
    return (value * value) * (value * value)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _accumulate_row_errors(
    source_row: ConstFloatPointer,
    result_row: ConstFloatPointer,
    offset: float32,
    blurred: ConstFloatPointer,
    length: Py_ssize_t,
    column_sums: cython.p_float,
) -> cython.void:
    """Add one row's errors to `column_sums` (SUM_COUNT, STRIP_WIDTH), from `blurred` (MOMENT_COUNT, STRIP_WIDTH)."""
    # A literal would be a double, and would promote the expressions that use it.
    one: float32 = 1
    zero: float32 = 0
    i: Py_ssize_t
    for i in range(length):
        source_mean: float32 = blurred[STRIP_WIDTH * MOMENT_SOURCE + i]
        mean_difference: float32 = blurred[STRIP_WIDTH * MOMENT_DIFFERENCE + i]
        result_mean: float32 = source_mean + mean_difference
        variance_sum: float32 = (
            blurred[STRIP_WIDTH * MOMENT_SQUARE_SUM + i] - source_mean * source_mean - result_mean * result_mean
        )
        mean_error: float32 = mean_difference * mean_difference
        difference_variance: float32 = blurred[STRIP_WIDTH * MOMENT_SQUARED_DIFFERENCE + i] - mean_error
        structure_error: float32 = difference_variance / (variance_sum + _SSIM_C2)
        dissimilarity: float32 = max(structure_error + mean_error * (one - structure_error), zero)  # 1 - SSIM
        source_edge: float32 = fabsf(source_row[i] + offset - source_mean)
        edge_change: float32 = (fabsf(result_row[i] + offset - result_mean) - source_edge) / (one + source_edge)
        artifact: float32 = max(edge_change, zero)
        detail_loss: float32 = max(-edge_change, zero)
        column_sums[STRIP_WIDTH * SUM_DISSIMILARITY + i] += dissimilarity
        column_sums[STRIP_WIDTH * SUM_ARTIFACT + i] += artifact
        column_sums[STRIP_WIDTH * SUM_DETAIL_LOSS + i] += detail_loss
        column_sums[STRIP_WIDTH * SUM_DISSIMILARITY_POWER_4 + i] += _compute_fourth_power(dissimilarity)
        column_sums[STRIP_WIDTH * SUM_ARTIFACT_POWER_4 + i] += _compute_fourth_power(artifact)
        column_sums[STRIP_WIDTH * SUM_DETAIL_LOSS_POWER_4 + i] += _compute_fourth_power(detail_loss)


def accumulate_errors(
    source: cython.const[float32][:, ::1],
    result: cython.const[float32][:, ::1],
    row_indices: cython.const[cython.longlong][::1],
    first_column: Py_ssize_t,
    column_count: Py_ssize_t,
    offset: float32,
    taps: cython.const[float32][::1],
    sums: double[::1],
):
    moments = cython.declare(float32[MOMENT_BUFFER_SIZE])
    ring_buffer = cython.declare(float32[RING_BUFFER_SIZE])  # horizontally blurred rows of each moment
    blurred = cython.declare(float32[BLURRED_BUFFER_SIZE])
    column_sums = cython.declare(float32[SUM_BUFFER_SIZE])
    strip_start: Py_ssize_t = 0
    y: Py_ssize_t
    i: Py_ssize_t
    moment: Py_ssize_t
    sum_index: Py_ssize_t
    tap_values: ConstFloatPointer = cython.address(taps[0])
    with cython.nogil:
        while strip_start < column_count:
            strip_width: Py_ssize_t = min(column_count - strip_start, STRIP_WIDTH)
            left: Py_ssize_t = first_column + strip_start
            padded_left: Py_ssize_t = left - BLUR_RADIUS
            # The columns of the padded strip that are inside the plane. The moments of the others stay 0.
            valid_start: Py_ssize_t = max(0, -padded_left)
            valid_stop: Py_ssize_t = min(strip_width + 2 * BLUR_RADIUS, source.shape[1] - padded_left)
            memset(moments, 0, cython.sizeof(moments))
            memset(column_sums, 0, cython.sizeof(column_sums))
            compared_row_count: Py_ssize_t = 0
            last_differing_y: Py_ssize_t = NO_ROW
            previous_y: Py_ssize_t = NO_ROW
            consecutive_row_count: Py_ssize_t = 0
            for y in range(row_indices.shape[0]):
                # A row is needed only if it shares a blur window with a row in which the planes differ.
                while compared_row_count < min(y + TAP_COUNT, row_indices.shape[0]):
                    source_row = cython.address(source[row_indices[compared_row_count], padded_left + valid_start])
                    result_row = cython.address(result[row_indices[compared_row_count], padded_left + valid_start])
                    if memcmp(source_row, result_row, cython.sizeof(float32) * (valid_stop - valid_start)):
                        last_differing_y = compared_row_count
                    compared_row_count += 1
                if last_differing_y <= y - TAP_COUNT:
                    continue

                source_row = cython.address(source[row_indices[y], 0]) + padded_left
                result_row = cython.address(result[row_indices[y], 0]) + padded_left
                _compute_moments(source_row, result_row, offset, valid_start, valid_stop, moments)
                for moment in range(MOMENT_COUNT):
                    newest_row = cython.address(ring_buffer[STRIP_WIDTH * (RING_ROW_COUNT * moment + y % TAP_COUNT)])
                    moment_row = cython.address(moments[PADDED_STRIP_WIDTH * moment])
                    _blur_line(moment_row, 1, tap_values, newest_row, strip_width)
                    for i in range(strip_width):
                        newest_row[STRIP_WIDTH * TAP_COUNT + i] = newest_row[i]
                consecutive_row_count = consecutive_row_count + 1 if previous_y == y - 1 else 1
                previous_y = y
                if consecutive_row_count < TAP_COUNT:
                    continue

                for moment in range(MOMENT_COUNT):
                    oldest_index: Py_ssize_t = RING_ROW_COUNT * moment + (y + 1) % TAP_COUNT
                    oldest_row = cython.address(ring_buffer[STRIP_WIDTH * oldest_index])
                    blurred_row = cython.address(blurred[STRIP_WIDTH * moment])
                    _blur_line(oldest_row, STRIP_WIDTH, tap_values, blurred_row, strip_width)
                source_row = cython.address(source[row_indices[y - BLUR_RADIUS], left])
                result_row = cython.address(result[row_indices[y - BLUR_RADIUS], left])
                _accumulate_row_errors(source_row, result_row, offset, blurred, strip_width, column_sums)
            for sum_index in range(SUM_COUNT):
                for i in range(strip_width):
                    sums[sum_index] += column_sums[STRIP_WIDTH * sum_index + i]
            strip_start += strip_width


def downsample(linear: cython.const[float32][:, :, :], output: float32[:, :, :]):
    quarter: float32 = 0.25
    width: Py_ssize_t = linear.shape[2]
    plane: Py_ssize_t
    y: Py_ssize_t
    x: Py_ssize_t
    with cython.nogil:
        for plane in range(3):
            for y in range(output.shape[1]):
                upper = cython.address(linear[plane, 2 * y, 0])
                lower = cython.address(linear[plane, min(2 * y + 1, linear.shape[1] - 1), 0])
                output_row = cython.address(output[plane, y, 0])
                for x in range(width // 2):
                    output_row[x] = ((upper[2 * x] + lower[2 * x]) + (upper[2 * x + 1] + lower[2 * x + 1])) * quarter
                if width & 1:
                    output_row[width // 2] = (upper[width - 1] + lower[width - 1]) * (quarter + quarter)
