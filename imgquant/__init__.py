"""Color quantization with k-means, for small palette images."""

# Lazy, so that `imgquant --help` loads neither numpy nor Pillow.
lazy from imgquant.api.frames import FrameSpool
lazy from imgquant.api.results import Compressed, IndexedImage
lazy from imgquant.clustering.elbow import Elbow, elbow
lazy from imgquant.clustering.kmeans import Clustering, kmeans
lazy from imgquant.pipeline.report import Report

lazy from .api import animate, compress, quantize
lazy from .errors import ImgquantError
lazy from .options import Options

__all__ = [
    "Clustering",
    "Compressed",
    "Elbow",
    "FrameSpool",
    "ImgquantError",
    "IndexedImage",
    "Options",
    "Report",
    "animate",
    "compress",
    "elbow",
    "kmeans",
    "quantize",
]
__version__ = "0.2.3"
