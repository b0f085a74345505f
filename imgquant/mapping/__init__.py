"""Remapping: selects the palette entry of each pixel by rate-distortion optimization."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
