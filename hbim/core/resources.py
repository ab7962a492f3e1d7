"""What a command may use: how much memory, which disk for scratch files, and whose cores."""

import errno
import hashlib
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, nearest_folder
from hbim.core.memory import free_bytes, require_memory

DEFAULT_MEMORY = "2GB"
_LEAST_BYTES, _USUAL_LEAST_BYTES = 10**7, 10**9
_BYTES_PER_TILE_POINT = 560  # The forest's features, and their share of all else that a command holds.
_BYTES_PER_FITTED_POINT = 400
_LIBRARY_BYTES = 10**9
_SIZE = re.compile(r"\s*(\d+(?:[.,]\d{1,2}|\.\d+)?|\.\d+)\s*(?:([kmgt])(i?)b?|(b))?\s*", re.I)


@dataclass(frozen=True, slots=True)
class Resources:
    """`output` is what the running command will write, and `bytes_per_point` the disk that its work will take."""

    memory_bytes: int = 2 * 10**9
    scheduler: str | None = None
    scratch: Path | None = None
    output: Path | None = None
    bytes_per_point: int = 0
    least_tile_points: int = 2_000_000  # A smaller tile would be mostly halo.
    most_tile_points: int = 3_500_000

    @property
    def tile_points(self) -> int:
        """The most points worked on at once. More memory than the default does not enlarge it, so results stay."""
        return max(self.least_tile_points, min(self.memory_bytes // _BYTES_PER_TILE_POINT, self.most_tile_points))

    @property
    def fitted_points(self) -> int:
        """The most points that elements are fitted to at once."""
        return max(self.most_tile_points, self.memory_bytes // _BYTES_PER_FITTED_POINT)

    @property
    def disk(self) -> Path:
        """The folder for scratch files. The system's own comes last, since it is often held in memory."""
        return self.scratch or (nearest_folder(self.output) if self.output else Path(tempfile.gettempdir()))


_CURRENT: ContextVar[Resources] = ContextVar("resources", default=Resources())  # noqa: B039 (it is frozen)
current = _CURRENT.get


@contextmanager
def resources(
    memory: str | float = DEFAULT_MEMORY, scheduler: str | None = None, scratch: PathLike | None = None
) -> Iterator[None]:
    """Set what the functions called inside may use.

    `memory` is a size such as "8GB", or a number of gigabytes. `scheduler` is the address of a Dask scheduler, or
    "local". `scratch` is a folder for scratch files, which otherwise go beside the output.

    >>> with resources(memory="8GB", scratch="/mnt/fast"):
    ...     segment("village.laz", "labelled.laz")
    """
    folder = None if scratch is None else Path(scratch).absolute()
    if folder and not folder.is_dir():
        raise HbimError(f"The scratch folder {scratch} does not exist. Make it, or name another with --scratch.")
    with within(replace(current(), memory_bytes=_bytes_of(memory), scheduler=scheduler, scratch=folder)):
        yield


@contextmanager
def writing(output: PathLike | None, bytes_per_point: int = 0) -> Iterator[None]:
    """Keep scratch files on the disk of `output`, and have readers check that it has room for the whole job."""
    path = current().output if output is None else Path(output).absolute()
    memory_bytes = int(max(min(current().memory_bytes, 0.7 * free_bytes()), _LEAST_BYTES))
    with within(replace(current(), memory_bytes=memory_bytes, output=path, bytes_per_point=bytes_per_point)):
        yield


@contextmanager
def within(value: Resources) -> Iterator[None]:
    """Make these the current resources."""
    token = _CURRENT.set(value)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def _bytes_of(memory: str | float) -> int:
    if not (size := _SIZE.fullmatch(str(memory))):
        raise HbimError(f"The memory {memory!r} is not a size. Give --memory as in 8GB or 500MB.")
    number = float(size[1].replace(",", "."))
    # Nobody means two bytes by "2", or a million gigabytes by "1000000".
    power = " kmgt".index(size[2].lower()) if size[2] else 0 if size[4] or number >= 1e6 else 3
    if (count := int(number * (1024 if size[3] else 1000) ** power)) < _LEAST_BYTES:
        raise HbimError(f"Nothing can be done in {memory} of memory. Give --memory more, as in 2GB.")
    if count < _USUAL_LEAST_BYTES:
        logging.getLogger(__name__).warning("A scan of millions of points takes about 1GB, though --memory is less.")
    return count


def require_disk(needed_bytes: float, job: str) -> None:
    """Stop unless the scratch disk has this much room. `job` completes "... needs about 3 GB"."""
    disk = current().disk
    if needed_bytes > (free := shutil.disk_usage(disk).free):
        raise HbimError(
            f"{job} needs about {needed_bytes / 1e9:,.1f} GB of disk, and {disk} has {free / 1e9:,.1f} GB free. "
            "Free some space, or name a folder on a larger disk with --scratch."
        )


def scratch_error(disk: Path, error: OSError) -> HbimError:
    """What to tell the user when a scratch file cannot be made."""
    remedy = "Lift any limit on virtual memory" if error.errno == errno.ENOMEM else "Free some space"
    return HbimError(
        f"Cannot keep scratch files in {disk}: {error.strerror or error}. "
        f"{remedy}, or name another folder with --scratch."
    )


def require_room(count: int, row_bytes: int, source: object) -> None:
    """Stop before reading `count` points if the command could not finish with them."""
    job = f"Working on the {count:,} points of {source}"
    needed_bytes = count * (row_bytes + current().bytes_per_point)
    # The libraries that a long job goes on to load end the process, with no error to catch, when addresses run out.
    require_memory(needed_bytes + _LIBRARY_BYTES * bool(current().bytes_per_point), job, for_files=True)
    if count > current().tile_points:
        require_disk(needed_bytes - current().memory_bytes / 4, job)


def work_folder() -> Path | None:
    """Where the same command finds its finished tiles again. None when it has no output to know them by."""
    if (output := current().output) is None:
        return None
    return current().disk / f".hbim-work-{hashlib.sha256(bytes(output.resolve())).hexdigest()[:12]}"


@contextmanager
def resumable(output: PathLike | None, bytes_per_point: int) -> Iterator[None]:
    """As `writing`. The finished tiles outlast an error or an interruption, and are removed after a success."""
    with writing(output, bytes_per_point):
        folder = work_folder() if output is not None else None
        for stale in folder.glob("scratch-*") if folder else ():  # A killed command could not remove its own.
            shutil.rmtree(stale, ignore_errors=True)
        yield
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that workers can share, removed at the end."""
    work = work_folder()
    try:
        if work:
            work.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-" if work else ".hbim-", dir=work or current().disk) as folder:
            yield Path(folder)
    except OSError as error:
        raise scratch_error(current().disk, error) from error
    finally:
        if work and work.is_dir() and not any(work.iterdir()):
            work.rmdir()
