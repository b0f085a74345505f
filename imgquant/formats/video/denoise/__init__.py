"""Temporal denoising of decoded video."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
