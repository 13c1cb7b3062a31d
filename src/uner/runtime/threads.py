"""The number of threads that this process should compute on."""

import os
from functools import cache
from math import ceil
from pathlib import Path

CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # cgroup v2, v1


def count_available_threads() -> int:
    """Return OMP_NUM_THREADS if set, or else the CPU count within the affinity mask and a container's CPU quota."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    cpu_count = os.process_cpu_count() or 1
    return (requested.isdecimal() and int(requested)) or min(cpu_count, read_cpu_quota(CGROUP_DIRECTORY) or cpu_count)


@cache
def read_cpu_quota(cgroup_directory: Path) -> int | None:
    for names in _QUOTA_FILES:
        if (cgroup_directory / names[0]).is_file():
            quota, period = " ".join((cgroup_directory / name).read_text() for name in names).split()
            return ceil(int(quota) / int(period)) if quota.isdecimal() else None
    return None
