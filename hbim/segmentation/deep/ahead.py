"""Prepare a network's input while it works on the last."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def ahead[Item, Result](
    prepare: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Generator[Result]:
    """`map(prepare, items)` on other threads, only a few results ahead so that memory stays bounded."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(prepare, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
