"""How much memory this process may still take, and handing back what it has freed."""

import ctypes
import gc
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hbim.core.errors import HbimError


def free_bytes(for_files: bool = False) -> float:
    """The least that the machine, its container and `ulimit` allow. Mapped files need only addresses."""
    if sys.platform == "win32":
        return math.inf
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    usage, container = Path("/proc/self/statm"), Path("/sys/fs/cgroup/memory.max")
    pages = [int(word) for word in usage.read_text().split()] if usage.exists() else [0] * 6
    mapped, resident, data = pages[0] * page, pages[1] * page, pages[5] * page
    free: list[float] = [os.sysconf("SC_PHYS_PAGES") * page - resident]
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        free.append(int(limit) - resident)
    for kind, used in ((resource.RLIMIT_DATA, data), (resource.RLIMIT_AS, mapped)):
        cap = resource.getrlimit(kind)[0]
        free.append(math.inf if cap == resource.RLIM_INFINITY else cap - used)
    return max(free[-1] if for_files else min(free), 0)


def give_back() -> None:
    """Between large jobs. glibc keeps what each thread has freed for that thread, which adds up to gigabytes."""
    gc.collect(1)
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def uncollected() -> Iterator[None]:
    """While making millions of objects with no cycles: the collector would search them again and again as they grow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def require_memory(needed_bytes: float, job: str, for_files: bool = False) -> None:
    """Stop unless `needed_bytes` more are to be had. `job` completes "... needs about 3 GB"."""
    if needed_bytes > (free := free_bytes(for_files)):
        raise HbimError(
            f"{job} needs about {needed_bytes / 1e9:,.1f} GB more memory, and {free / 1e9:,.1f} GB is left. "
            "Lift any limit that `ulimit` sets, or give a smaller scan: LAZ and E57 files take least."
        )
