"""Outputs appear whole or not at all, and never replace an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hbim.core.errors import HbimError

PathLike = str | os.PathLike[str]


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def files_among(*arguments: object) -> list[Path]:
    """Those of the arguments that may name files, where others are objects already loaded, or None."""
    return [Path(each) for each in arguments if isinstance(each, str | os.PathLike)]


def require_file(path: Path, what: str) -> None:
    """Refuse a path that is missing, a folder or empty. `what` names its role, as in "model"."""
    if path.is_dir():
        raise HbimError(f"The {what} {path} is a folder. Name a file.")
    if not path.exists():
        raise HbimError(f"The {what} {path} does not exist. Check the path.")
    if path.stat().st_size == 0:
        raise HbimError(f"The {what} {path} is empty (0 bytes). Copy or export it again.")


def refuse_to_replace(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs under any name."""
    inputs = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(path) for path in inputs):
            raise HbimError(f"The output {output} is also an input, and inputs are never changed. Choose another name.")


def nearest_folder(path: Path) -> Path:
    """The path itself if it is a folder, or else the nearest one above it that exists."""
    return next(each for each in (path, *path.absolute().parents) if each.is_dir())


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written. Its other files stay."""
    if folder.exists() and not folder.is_dir():
        raise HbimError(f"{folder} is a file, and a folder is needed there. Choose another output.")
    # Staging in the nearest existing folder keeps the move on one disk, and leaves no empty folder after a failure.
    try:
        with tempfile.TemporaryDirectory(prefix=".hbim-", dir=nearest_folder(folder)) as scratch:
            yield Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            for path in Path(scratch).iterdir():
                path.replace(folder / path.name)
    except OSError as error:
        raise _unwritable(folder, error) from error


def require_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in, before the work that would fill it."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _unwritable(folder, error) from error


def _unwritable(folder: Path, error: OSError) -> HbimError:
    return HbimError(f"Cannot write in {folder}: {error.strerror or error}. Check the free space and your permissions.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` once it is written."""
    if path.is_dir():
        raise HbimError(f"The output {path} is a folder. Name a file.")
    with staged_folder(path.parent) as scratch:
        yield scratch / path.name
