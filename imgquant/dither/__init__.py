"""Dithering that ignores the rate: for sparse user palettes, and for `--dither ordered`."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
