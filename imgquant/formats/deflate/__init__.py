"""A multithreaded deflate encoder for rows of palette indices."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
