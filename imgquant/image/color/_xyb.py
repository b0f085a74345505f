"""Kernel: conversion of sRGB pixels to linear RGB, and of linear RGB to XYB."""

import cython
from cython import Py_ssize_t, bint, int, uint
from cython.cimports.imgquant.image.color._constants import (
    CONE_COUNT,
    LONG_CONE_OFFSET,
    MEDIUM_CONE_OFFSET,
    OPSIN_COLUMN_COUNT,
    OPSIN_MATRIX_SIZE,
    SHORT_CONE_OFFSET,
)
from cython.cimports.libc.math import sqrtf

float32 = cython.typedef(cython.float)
ConstFloatPointer = cython.typedef(cython.pointer[cython.const[cython.float]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _composite_sample(
    sample: uint, alpha: uint, background_gray: uint, round_to_8bit: bint, srgb_to_linear: ConstFloatPointer
) -> float32:
    """Composite the sRGB `sample` over `background_gray`, and return the result in linear light."""
    scaled_sample: uint = sample * alpha + background_gray * (255 - alpha)  # 255 times the sRGB value
    if round_to_8bit:
        return srgb_to_linear[(scaled_sample + 127) // 255]
    level: uint = scaled_sample // 255
    step: float32 = srgb_to_linear[min(level + 1, 255)] - srgb_to_linear[level]
    return srgb_to_linear[level] + step * (scaled_sample % 255) * cython.cast(float32, 1 / 255.0)


def linearize(
    pixels: cython.const[uint][::1],
    background_gray: uint,
    round_to_8bit: bint,
    srgb_to_linear: cython.const[float32][::1],
    planes: float32[:, ::1],
):
    i: Py_ssize_t
    pixel: uint
    alpha: uint
    with cython.nogil:
        to_linear = cython.address(srgb_to_linear[0])
        red, green = cython.address(planes[0, 0]), cython.address(planes[1, 0])
        blue = cython.address(planes[2, 0])
        for i in range(pixels.shape[0]):
            pixel = pixels[i]
            alpha = pixel >> 24
            if alpha == 255:
                red[i] = to_linear[pixel & 255]
                green[i] = to_linear[(pixel >> 8) & 255]
                blue[i] = to_linear[(pixel >> 16) & 255]
            elif alpha == 0:
                red[i] = green[i] = blue[i] = to_linear[background_gray]
            else:
                red[i] = _composite_sample(pixel & 255, alpha, background_gray, round_to_8bit, to_linear)
                green[i] = _composite_sample((pixel >> 8) & 255, alpha, background_gray, round_to_8bit, to_linear)
                blue[i] = _composite_sample((pixel >> 16) & 255, alpha, background_gray, round_to_8bit, to_linear)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _approximate_cube_root(value: float32) -> float32:
    """Evaluate a polynomial in the fourth root of `value`, within 3e-5 on [0.0037, 1]. Unlike cbrt, it vectorizes."""
    fourth_root: float32 = sqrtf(sqrtf(value))
    result: float32 = -0.08114915
    result = result * fourth_root + cython.cast(float32, 0.34013333)
    result = result * fourth_root + cython.cast(float32, -0.64002022)
    result = result * fourth_root + cython.cast(float32, 0.90422485)
    result = result * fourth_root + cython.cast(float32, 0.48945329)
    return result * fourth_root + cython.cast(float32, -0.01265475)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_cone_root(opsin_row: ConstFloatPointer, red: float32, green: float32, blue: float32) -> float32:
    """Return the cube root of one cone's response to a linear RGB color."""
    return _approximate_cube_root(opsin_row[0] * red + opsin_row[1] * green + opsin_row[2] * blue + opsin_row[3])


def convert_linear_to_xyb(
    linear: cython.const[float32][:, ::1],
    opsin_matrix: cython.const[float32][:, ::1],
    gains: cython.const[float32][::1],
    planes: float32[:, ::1],
):
    opsin = cython.declare(float32[OPSIN_MATRIX_SIZE])  # a local copy, which cannot alias `planes`
    cone: int
    column: int
    i: Py_ssize_t
    for cone in range(CONE_COUNT):
        for column in range(OPSIN_COLUMN_COUNT):
            opsin[OPSIN_COLUMN_COUNT * cone + column] = opsin_matrix[cone, column]
    luma_gain: float32 = gains[0] / 2
    x_gain: float32 = gains[1] / 2
    b_gain: float32 = gains[2] / 2
    with cython.nogil:
        red, green = cython.address(linear[0, 0]), cython.address(linear[1, 0])
        blue = cython.address(linear[2, 0])
        luma, x_chroma = cython.address(planes[0, 0]), cython.address(planes[1, 0])
        b_chroma = cython.address(planes[2, 0])
        # One loop over six arrays would exceed the compiler's limit on aliasing checks, and would not vectorize.
        # The first two loops store the cone roots in the output planes, and the third combines them in place.
        for i in range(linear.shape[1]):
            luma[i] = _compute_cone_root(cython.address(opsin[LONG_CONE_OFFSET]), red[i], green[i], blue[i])
            x_chroma[i] = _compute_cone_root(cython.address(opsin[MEDIUM_CONE_OFFSET]), red[i], green[i], blue[i])
        for i in range(linear.shape[1]):
            b_chroma[i] = _compute_cone_root(cython.address(opsin[SHORT_CONE_OFFSET]), red[i], green[i], blue[i])
        for i in range(linear.shape[1]):
            long_cone, medium_cone = luma[i], x_chroma[i]
            luma[i] = (long_cone + medium_cone) * luma_gain
            x_chroma[i] = (long_cone - medium_cone) * x_gain
            b_chroma[i] = (b_chroma[i] + b_chroma[i] - long_cone - medium_cone) * b_gain
