"""Run serial, GIL-free kernels on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, results in order. An error or Ctrl-C drops the items not yet started."""
    items = list(items)
    if len(items) <= 1:  # Starting threads would cost more than most such jobs.
        return [function(item) for item in items]
    context = copy_context()  # It holds the limits on memory, and where scratch files go.
    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of different jobs, run on all cores."""
    return thread_map(lambda job: job(), jobs)


def row_blocks(count: int, rows: int = 1 << 16) -> list[slice]:
    """Cut `count` rows into slices for `thread_map`."""
    return [slice(start, min(start + rows, count)) for start in range(0, count, rows)]
