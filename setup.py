"""Compile the kernels for every instruction set that imgquant.runtime.kernels can select."""

import compileall
import os
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

IS_CHECKED_BUILD = os.environ.get("IMGQUANT_CHECKED") == "1"
PLATFORM = os.environ.get("_PYTHON_HOST_PLATFORM") or sysconfig.get_platform()
IS_WINDOWS = PLATFORM.startswith("win")
LIMITED_API_VERSION, LIMITED_API_TAG = "0x030F0000", "cp315"  # the stable ABI of Python 3.15
# Without contraction or reassociation, floating-point results are identical on every instruction set.
COMMON_FLAGS = ["/fp:precise"] if IS_WINDOWS else [
    "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv",
]  # fmt: skip
# The loops of the LZ77 search vectorize only after inlining has propagated their constant arguments.
KERNEL_FLAGS = {"_lz77": [] if IS_WINDOWS else ["--param=max-inline-insns-single=1500"]}
SANITIZER_FLAGS = ["-fsanitize=address,bounds", "-fno-sanitize-recover=all", "-O1"] if IS_CHECKED_BUILD else []
SHARED_MODULE = "imgquant.runtime._shared"  # Cython's utility code, compiled once instead of into every kernel
# The kernels that are faster with each instruction set. Each variant adds one or two seconds to the build.
SIMD_KERNELS = {
    "avx2": {
        "_lz77",
        "_distortion",
        "_lloyd",
        "_ssim",
        "_xyb",
        "_artifacts",
        "_importance",
        "_parse",
        "_lzw_search",
        "_lookahead",
    },
    "avx512": {"_lz77", "_lloyd"},
}


def get_instruction_sets() -> dict[str, list[str]]:
    """Return the compiler flags of each instruction set to build for PLATFORM."""
    if IS_CHECKED_BUILD or not PLATFORM.endswith(("x86_64", "amd64")):
        return {"baseline": []}
    if IS_WINDOWS:
        return {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
    avx512_flags = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
    return {"baseline": [], "avx2": ["-mavx2"], "avx512": avx512_flags}


def create_extension(module_name: str, source_path: str, flags: list[str]) -> Extension:
    return Extension(
        module_name,
        [Path(source_path).as_posix()],
        depends=["setup.py"],
        define_macros=[("Py_LIMITED_API", LIMITED_API_VERSION)],
        py_limited_api=True,
        extra_compile_args=COMMON_FLAGS + flags + SANITIZER_FLAGS,
        extra_link_args=SANITIZER_FLAGS,
    )


def create_extensions() -> list[Extension]:
    """Translate each kernel to C once, and return one extension per kernel and instruction set."""
    build_directory = Path("build", "checked" if IS_CHECKED_BUILD else "kernels")
    kernel_paths = sorted(Path("imgquant").rglob("_[a-z]*.py"))
    if unknown_names := set(KERNEL_FLAGS).union(*SIMD_KERNELS.values()) - {path.stem for path in kernel_paths}:
        raise SystemExit(f"SIMD_KERNELS or KERNEL_FLAGS names missing kernels {sorted(unknown_names)}; update setup.py")
    kernel_modules = [Extension(".".join(path.with_suffix("").parts), [str(path)]) for path in kernel_paths]
    *kernels, shared_module = cythonize(
        [*kernel_modules, Extension(SHARED_MODULE, [])],
        build_dir=str(build_directory),
        shared_utility_qualified_name=SHARED_MODULE,
        compiler_directives={
            "boundscheck": IS_CHECKED_BUILD,
            "initializedcheck": IS_CHECKED_BUILD,
            "wraparound": False,
            "cdivision": True,
            "infer_types": True,
            "auto_pickle": False,
            "binding": False,
        },
    )
    extensions = [create_extension(SHARED_MODULE, shared_module.sources[0], [] if IS_WINDOWS else ["-O1"])]
    for instruction_set, flags in get_instruction_sets().items():
        Path("imgquant", "runtime", "built", instruction_set).mkdir(parents=True, exist_ok=True)
        (build_directory / instruction_set).mkdir(parents=True, exist_ok=True)
        for kernel in kernels:
            name = kernel.name.rpartition(".")[2]
            if instruction_set == "baseline" or name in SIMD_KERNELS[instruction_set]:
                # The path of an object file derives from its source path, so each variant needs a separate C file.
                source_path = shutil.copy2(kernel.sources[0], build_directory / instruction_set)
                module_name = f"imgquant.runtime.built.{instruction_set}.{name}"
                extensions.append(create_extension(module_name, source_path, flags + KERNEL_FLAGS.get(name, [])))
    return extensions


class BuildWithBytecode(build_ext):
    """Compiles the Python modules to bytecode after an in-place build.

    pip does so only for wheels. Where Python cannot write its bytecode cache, as in many containers, an editable
    install would otherwise take twice as long to start.
    """

    def run(self) -> None:
        super().run()
        if self.inplace:
            compileall.compile_dir("imgquant", quiet=2)


setup(
    cmdclass={"build_ext": BuildWithBytecode},
    ext_modules=create_extensions(),
    options={"bdist_wheel": {"py_limited_api": LIMITED_API_TAG}, "build_ext": {"parallel": os.process_cpu_count()}},
)
