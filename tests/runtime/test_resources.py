import os
import sys

import pytest

from pixclust.runtime import resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describe a process on a machine of 64 cores and 1 TiB, and get its cores and memory."""
    monkeypatch.setattr(resources, "_PROC", tmp_path)
    monkeypatch.setattr(resources, "_physical_memory", lambda: 1 << 40)
    monkeypatch.setattr(resources, "_core_limits", resources._core_limits.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))

    def limits(files, **variables):
        monkeypatch.setattr(os, "environ", variables)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace("@", str(tmp_path)) + "\n")
        return resources.core_count(), resources.memory_bytes()

    return limits


def test_v2_takes_the_tightest_of_nested_groups(machine):
    files = {
        "cgroup": "0::/job/step/task",
        "mountinfo": "30 24 0:26 / @/fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
        "fs/job/memory.max": "4000",
        "fs/job/cpu.max": "800000 100000",
        "fs/job/step/cpu.max": "250000 100000",
        "fs/job/step/task/cpu.max": "max 100000",
        "fs/job/step/task/memory.max": "max",
        "fs/other/memory.max": "1",
    }
    assert machine(files) == (3, 4000)


def test_v1_in_a_container_that_sees_only_its_own_group(machine):
    files = {
        "cgroup": "4:memory:/docker/abc/inner\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc/inner",
        "mountinfo": "1 0 0:1 /docker/abc @/mem ro - cgroup cgroup rw,memory\n"
        "2 0 0:2 /docker/abc @/cpu ro - cgroup cgroup rw,cpu,cpuacct",
        "mem/memory.limit_in_bytes": "9223372036854771712",
        "mem/inner/memory.limit_in_bytes": "5000",
        "cpu/cpu.cfs_quota_us": "50000",
        "cpu/cpu.cfs_period_us": "100000",
        "cpu/inner/cpu.cfs_quota_us": "-1",
        "cpu/inner/cpu.cfs_period_us": "100000",
    }
    assert machine(files) == (1, 5000)


def test_slurm_without_control_groups(machine):
    assert machine({}) == machine({}, SLURM_MEM_PER_NODE="0", SLURM_CPUS_PER_TASK="") == (64, 1 << 40)
    assert machine({}, SLURM_CPUS_PER_TASK="4", SLURM_MEM_PER_NODE="2048") == (4, 2 << 30)
    assert machine({}, SLURM_MEM_PER_CPU="1024", SLURM_CPUS_ON_NODE="3") == (64, 3 << 30)
