"""k-means on weighted points in any number of dimensions, independent of images."""

from imgquant.runtime.kernels import KERNEL_DIRECTORIES

__path__[:0] = KERNEL_DIRECTORIES
