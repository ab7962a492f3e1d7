"""Long steps announce themselves here; they are silent unless the caller asks to see them."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_SHOWN: ContextVar[bool] = ContextVar("shown", default=False)
_BARS: ContextVar[Progress | None] = ContextVar("bars", default=None)
_SILENCE_S = 15.0


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the steps that run inside on standard error: bars on a terminal, otherwise lines."""
    token = _SHOWN.set(True)
    try:
        yield
    finally:
        _SHOWN.reset(token)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Mark a long step. Call the yielded function, from any thread, after each of its `total` parts."""
    if not _SHOWN.get():
        yield lambda: None
        return
    if "numba" in sys.modules:
        _watch_the_compiler()
    with _bars() as bars:
        if bars.disable and not bars.tasks:
            _say(bars, f"{description} ...")
        task = bars.add_task(description, total=total)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)


@cache
def _watch_the_compiler() -> None:
    from numba.core import event

    class Notice(event.Listener):
        is_given = False

        def on_start(self, _: object) -> None:
            if _SHOWN.get() and not self.is_given:
                self.is_given = True
                message = "Compiling code for this machine. Each part is compiled once, when first needed."
                bars = _BARS.get()
                _say(bars, message) if bars else print(message, file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())


@contextmanager
def _bars() -> Iterator[Progress]:
    """The live display, which lasts only as long as the outermost step, so that it never captures results."""
    if (bars := _BARS.get()) is not None:
        yield bars
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    token = _BARS.set(bars)
    try:
        with _heartbeat(bars) if bars.disable else bars:
            yield bars
    finally:
        _BARS.reset(token)


@contextmanager
def _heartbeat(bars: Progress) -> Iterator[None]:
    """A log has no bars, so a long step says now and then how far it has come."""
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(_SILENCE_S):
            if tasks := bars.tasks:
                task = next((each for each in tasks if each.total), tasks[-1])
                count = f"{task.completed:,.0f} of {task.total:,.0f}, " if task.total else ""
                _say(bars, f"  {task.description}: {count}{task.elapsed:,.0f} s")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _say(bars: Progress, line: str) -> None:
    bars.console.print(line, markup=False, highlight=False, soft_wrap=True)
