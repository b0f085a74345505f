"""Conversion of decoded samples to the pixels that are quantized."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
