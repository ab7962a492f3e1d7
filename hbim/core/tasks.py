"""Run tasks one after another here, or on the workers of a Dask cluster that shares the scratch folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hbim import __version__
from hbim.core.errors import HbimError
from hbim.core.memory import free_bytes, give_back
from hbim.core.progress import step
from hbim.core.resources import current
from hbim.core.threads import core_count

_CORES_PER_WORKER = 4
_PATIENCE_S = 30


@dataclass(frozen=True, slots=True)
class _Filed:
    """An argument that a worker reads from the shared folder."""

    load: Callable[[Path], Any]
    path: Path


def by_path(value: Any, path: Path, save: Callable[[Path], object], load: Callable[[Path], Any]) -> Any:
    """A large argument for tasks: the value itself here, and on a cluster the file that workers `load` it from."""
    if current().scheduler is None:
        return value
    save(path)
    return _Filed(load, path)


@contextmanager
def running[Result](
    description: str, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], folder: Path
) -> Iterator[Iterator[Result]]:
    """Yield `function(*task)` for each task, in order. Tasks and results name files in `folder`, and hold no points."""
    with step(description, len(tasks)) as advance, ExitStack() as stack:
        results = (_call(function, _Arguments(task)) for task in tasks)
        if (address := current().scheduler) is not None:
            client = stack.enter_context(_cluster(address, folder))
            futures = [client.submit(_call, function, _Arguments(task), pure=False) for task in tasks]
            results = (future.result() for future in futures)
        yield ((result, advance())[0] for result in results)


@dataclass(frozen=True, slots=True)
class _Arguments:
    """Keeps Dask from searching a task's arguments for others' results."""

    values: tuple[Any, ...]


def _call[Result](function: Callable[..., Result], arguments: _Arguments) -> Result:
    give_back()
    return function(*(each.load(each.path) if isinstance(each, _Filed) else each for each in arguments.values))


def _readiness(folder: Path) -> tuple[str, bool]:
    return __version__, folder.is_dir()


@contextmanager
def _cluster(address: str, folder: Path) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker, LocalCluster
    except ImportError as error:
        raise HbimError("--scheduler needs Dask. In hbim's folder, run: pip install '.[cluster]'") from error
    with ExitStack() as stack:
        target: Any = address
        if address.strip().casefold() == "local":
            workers = max(1, min(max(2, core_count() // _CORES_PER_WORKER), free_bytes() // current().memory_bytes))
            # Without these addresses, each process would serve a status page on every interface.
            target = LocalCluster(
                n_workers=int(workers), threads_per_worker=1, memory_limit=0, host="127.0.0.1",
                dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False}, local_directory=str(folder), silence_logs=logging.CRITICAL,
            )  # fmt: skip
            stack.enter_context(target)
        try:
            client = stack.enter_context(Client(target, timeout=10, set_as_default=False))
            client.wait_for_workers(1, timeout=_PATIENCE_S)
        except (OSError, ValueError, TypeError) as error:
            raise HbimError(
                f"No Dask scheduler with a worker answers at {address} ({error}). Start one, and give its address as "
                "in --scheduler tcp://head:8786, or give --scheduler local."
            ) from error
        for worker, answer in client.run(_readiness, folder, on_error="return").items():
            if isinstance(answer, Exception) or answer[0] != __version__:
                raise HbimError(f"The worker {worker} lacks hbim {__version__}. Install that version there.")
            if not answer[1]:
                raise HbimError(
                    f"The worker {worker} cannot see {current().disk}. Give --scratch a folder that has the same path "
                    "on every machine."
                )
        try:
            yield client
        except KilledWorker as error:
            raise HbimError(
                "One tile ended several workers in turn. Give each --nthreads 1 and at least 3 GB, and run this again."
            ) from error
