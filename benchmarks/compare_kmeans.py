"""Compare imgquant.kmeans with scikit-learn, and its `init` and `method` values with each other.

Usage: compare_kmeans.py PHOTO
"""

import sys
from functools import partial
from statistics import mean

import numpy as np
from common import measure_call, print_table
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import imgquant

pixels = np.array(Image.open(sys.argv[1]).convert("RGB"), np.float32).reshape(-1, 3)

rows = []
for name, points, k in [
    (f"a photo's {len(pixels):,} pixels", pixels, 256),
    ("100,000 x 16, one Gaussian blob", np.random.default_rng(0).normal(size=(100_000, 16)), 64),
    ("100,000 x 16, 64 separate blobs", make_blobs(100_000, 16, centers=64, random_state=0)[0], 64),
]:
    seconds, clustering = measure_call(partial(imgquant.kmeans, points, k))
    baseline_seconds, baseline = measure_call(partial(KMeans(k, n_init=1, random_state=0).fit, points))
    distortion = np.square(points - baseline.cluster_centers_[baseline.labels_].astype(float)).sum(axis=1).mean()
    ratios = f"{baseline_seconds / seconds:.1f}x", f"{clustering.distortion / distortion:.3f}"
    rows.append([name, k, f"{seconds:.2f}", f"{baseline_seconds:.2f}", *ratios])
print_table(["points", "k", "seconds", "scikit-learn's", "speed", "distortion over scikit-learn's"], rows)

grid = np.indices((5, 5)).reshape(2, -1).T.repeat(80, axis=0) * 20 + np.random.default_rng(0).normal(size=(2000, 2))
rows = []
for init, method in [
    *((init, "kmeans") for init in ("split", "k-means++", "random", "box")),
    *(("random", method) for method in ("anneal", "lvq", "som")),
]:
    rows.append([init, method])
    for points, k in ((grid, 25), (pixels, 64)):
        runs = [
            measure_call(partial(imgquant.kmeans, points, k, init=init, method=method, seed=seed), 1)
            for seed in range(5)
        ]
        rows[-1] += [
            f"{mean(result.distortion for _, result in runs):.1f}",
            f"{1000 * mean(seconds for seconds, _ in runs):.0f}",
        ]
print_table(["init", "method", "25 blobs: distortion", "ms", "photo, k=64: distortion", "ms"], rows)
