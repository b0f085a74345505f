"""The LZW encoder of GIF, and the rate-distortion search over its dictionary."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
