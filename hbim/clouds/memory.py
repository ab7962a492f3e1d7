"""Refuse a scan that cannot fit in memory before any is spent on it."""

import os
import sys
from pathlib import Path

from hbim.core.errors import HbimError


def _free_bytes() -> float:
    """What this process may still take: the least that the machine, its container and `ulimit` allow."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    usage, container = Path("/proc/self/statm"), Path("/sys/fs/cgroup/memory.max")
    pages = [int(word) for word in usage.read_text().split()] if usage.exists() else [0] * 6
    mapped, resident, data = pages[0] * page, pages[1] * page, pages[5] * page
    free = [os.sysconf("SC_PHYS_PAGES") * page - resident]
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        free.append(int(limit) - resident)
    for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(cap - used)
    return max(min(free), 0)


def require_memory(needed_bytes: float, job: str) -> None:
    """Stop unless `needed_bytes` more are to be had. `job` completes "... needs about 3 GB"."""
    if needed_bytes > (free := _free_bytes()):
        raise HbimError(
            f"{job} needs about {needed_bytes / 1e9:,.1f} GB more memory, and {free / 1e9:,.1f} GB is left. "
            "Cut the scan into pieces (hbim prepare --box does, if it can be read at all), or use a larger machine."
        )
