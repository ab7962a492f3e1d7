"""Share work that holds the GIL among forked copies of this process, which inherit its arrays without copying."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from hbim.core.errors import HbimError
from hbim.core.threads import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 8
_MAY_FORK: ContextVar[bool] = ContextVar("may_fork", default=False)


@contextmanager
def allow_forking() -> Iterator[None]:
    """For a program that knows its own threads, as the command does. Only Linux's system libraries survive a fork."""
    token = _MAY_FORK.set(sys.platform == "linux")
    try:
        yield
    finally:
        _MAY_FORK.reset(token)


def process_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, results in order. Without `allow_forking` it is a plain loop.

    `function` must return all that it makes, since a copy's changes are lost. The first item is always done by this
    process, so it alone may read or write LAZ, whose threads a copy lacks.
    """
    items = list(items)
    count = min(core_count(), len(items), _MOST_PROCESSES) if _MAY_FORK.get() else 1
    if count <= 1:
        return [function(item) for item in items]
    forking = multiprocessing.get_context("fork")
    taken = forking.Value("q", count)

    def work(row: int) -> dict[int, Result]:
        done = {}
        while row < len(items):
            done[row] = Context().run(function, items[row])  # In a blank context it neither forks nor draws bars.
            with taken.get_lock():
                row, taken.value = taken.value, taken.value + 1
        return done

    def serve(row: int, receiver: Connection, sender: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is reported once, by the parent.
        receiver.close()
        try:
            sender.send(work(row))
        except Exception as error:
            sender.send(error)

    with ExitStack() as stack:
        receivers = []
        for row in range(1, count):
            receiver, sender = forking.Pipe(duplex=False)
            with sender:
                (child := forking.Process(target=serve, args=(row, receiver, sender))).start()
            stack.callback(child.join)
            stack.callback(child.kill)
            receivers.append(stack.enter_context(receiver))
        results = work(0)
        for receiver in receivers:
            results |= _received(receiver)
    return [results[row] for row in range(len(items))]


def in_processes(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of different jobs, as by `process_map`. Give the longest first."""
    return process_map(lambda job: job(), jobs)


def _received(receiver: Connection) -> Any:
    try:
        answer = receiver.recv()
    except EOFError:
        raise HbimError(
            "A worker process was killed, most likely for want of memory. Thin or clip the scan with `hbim prepare`."
        ) from None
    if isinstance(answer, Exception):
        raise answer
    return answer
