"""The cores and memory that this process may use: the machine's, or less in a container or a Slurm job."""

import ctypes
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

#: Where Linux describes this process.
_PROC = Path("/proc/self")


def core_count() -> int:
    """The number of threads that can run at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_core_limits()])


def memory_bytes() -> int:
    """The most memory that the process can hold, whether or not it is free now."""
    limits = [_physical_memory()]
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    # Slurm states its limits in MiB, also on clusters that enforce them without control groups.
    per_core = _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    if mebibytes := _variable("SLURM_MEM_PER_NODE") or per_core:
        limits.append(mebibytes << 20)
    return min(limits)


@functools.cache
def _core_limits() -> list[int]:
    """Limits on processor time, in cores. They are read once, as every parallel loop asks for them."""
    limits = [cores] if (cores := _variable("SLURM_CPUS_PER_TASK")) else []
    for group in _control_groups("cpu"):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match [number for name in files for number in _numbers(group / name)]:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return limits


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of the process's control groups (v1 and v2) and their parents, whose limits all apply."""
    memberships = [line.split(":", 2) for line in _text(_PROC / "cgroup").splitlines()]
    paths = {name: PurePosixPath(path) for _, names, path in memberships for name in names.split(",")}
    for line in _text(_PROC / "mountinfo").splitlines():
        if " - cgroup" not in line:
            continue
        fields = line.split(" ")
        root, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        # Version 2 has one hierarchy, which is listed without a controller's name.
        path = paths.get("") if kind == "cgroup2" else controller in options and paths.get(controller)
        if path:
            # A container sees only its own part of the hierarchy, from `root` down.
            inner = path.relative_to(root) if path.is_relative_to(root) else PurePosixPath()
            yield from (Path(mount, group) for group in (inner, *inner.parents))


def _physical_memory() -> int:
    if sys.platform == "win32":
        # MEMORYSTATUSEX is eight 64-bit words. It starts with its own size, and the second is the total.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    """The numbers in a control group's file, without "max" and -1, which both mean no limit."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0
