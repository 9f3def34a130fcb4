"""The machine that kernels are compiled for."""

import functools
import os
import threading
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llvmlite.binding import TargetMachine


@functools.cache
def binding() -> ModuleType:
    """llvmlite's interface to LLVM, ready to make code for this machine."""
    import llvmlite.binding as llvm

    if not threading.main_thread().is_alive():
        # llvmlite's exit handler keeps it from freeing objects while modules are torn down, which prints
        # errors. A handler that is registered during shutdown may never run, so run it now.
        llvm.common._at_shutdown()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
def processor() -> tuple[str, str]:
    """The processor to compile for: this one, unless Numba's own variables name another."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return binding().get_host_cpu_name(), binding().get_host_cpu_features().flatten()


def target() -> "TargetMachine":
    """LLVM's description of this machine, with the code model that Numba uses for loaded code."""
    family = binding().Target.from_triple(binding().get_process_triple())
    relocation = "static" if family.name.startswith("x86") else "default"
    cpu, features = processor()
    return family.create_target_machine(cpu, features, 2, relocation, "jitdefault", jit=True)
