"""Selection of the compiled kernel builds that this CPU supports.

A package with kernels puts `KERNEL_DIRECTORIES` first on its `__path__`, so that `from . import _name`
imports the build with the widest SIMD instructions instead of the source.
"""

import os

import numpy as np

_BUILD_DIRECTORY = os.path.join(os.path.dirname(__file__), "built")
_CPU_LEVELS = {"avx512": "X86_V4", "avx2": "X86_V3"}  # widest first, with numpy's name for the CPU level


def _find_supported_builds() -> list[str]:
    if not os.path.isdir(_BUILD_DIRECTORY):
        raise ImportError("imgquant's kernels are not built in this source directory; run `pip install -e .` there")
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    features = {*simd.get("baseline", ()), *simd.get("found", ())}
    simd_builds = [name for name, level in _CPU_LEVELS.items() if level in features]
    return [os.path.join(_BUILD_DIRECTORY, name) for name in (*simd_builds, "baseline")]


KERNEL_DIRECTORIES = _find_supported_builds()
