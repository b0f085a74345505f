"""JPEG."""

from imgquant.runtime.kernels import FOLDERS

__path__[:0] = FOLDERS
