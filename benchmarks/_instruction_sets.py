"""The vector instructions that we and the peers are measured with.

The libraries read their switches when they are first imported, so this module imports none at its top.
"""

import os
import platform
from pathlib import Path

#: What holds each library to an instruction set. OpenBLAS is told in either case, since the old one in
#: faiss's wheel takes a processor that is newer than itself for one with SSE3 alone.
_SWITCHES = {
    "AVX-512": {"OPENBLAS_CORETYPE": "SkylakeX"},
    "AVX2": {
        "OPENBLAS_CORETYPE": "Haswell",
        "NUMBA_CPU_NAME": "znver3",
        "FAISS_SIMD_LEVEL": "AVX2",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
        "OPENCV_IPP": "avx2",
    },
}


def choose(avx2: bool) -> str:
    """Set the switches for this processor's widest instructions, or for AVX2, and return their name."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512bw" in flags:
        name = "AVX2" if avx2 else "AVX-512"
        os.environ.update(_SWITCHES[name])
        os.environ.pop("OPENBLAS_L2_SIZE", None)
        _check(name)
        return name
    return "AVX2" if "avx2" in flags else "NEON" if "asimd" in flags else platform.machine()


def _check(name: str) -> None:
    """Raise unless each library does use these instructions."""
    import cv2
    import faiss
    import numpy as np
    from threadpoolctl import threadpool_info

    from pixclust.cluster.algorithms.components import _dot

    blas = {each["architecture"] for each in threadpool_info() if each["internal_api"] == "openblas"}
    uses_avx512 = {
        "pixclust": "zmm" in _dot.assembly(np.zeros(1), np.zeros(1)),
        "faiss": "AVX512" in faiss.SIMDConfig.get_level_name(),
        "OpenBLAS": "SkylakeX" in blas,
        "NumPy": np.lib.introspect.opt_func_info("^exp$", "float32")["exp"]["ff"]["current"] == "X86_V4",
        "OpenCV": "*AVX512-SKX?" not in cv2.getCPUFeaturesLine(),
    }
    if wrong := [library for library, does in uses_avx512.items() if does != (name == "AVX-512")]:
        raise RuntimeError(f"The switches for {name} did not take hold in {', '.join(wrong)}.")
