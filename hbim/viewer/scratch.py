"""The viewer's scratch folder. A lock beside it tells a later viewer whether its owner was killed."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from hbim.core.resources import scratch_error

_PREFIX = "hbim-view-"


class Scratch:
    """A new folder on `disk`, made after clearing those that no running viewer holds."""

    def __init__(self, disk: Path) -> None:
        for folder in disk.glob(f"{_PREFIX}{'[0-9a-f]' * 16}"):
            with suppress(OSError):  # It is in use, or another user's.
                _remove(folder, _locked(folder))
        self.folder = disk / f"{_PREFIX}{secrets.token_hex(8)}"
        try:
            self._lock = _locked(self.folder)  # First, so that the folder is never seen without it.
            self.folder.mkdir(0o700)
        except OSError as error:
            raise scratch_error(disk, error) from error

    def remove(self) -> None:
        _remove(self.folder, self._lock)


def _locked(folder: Path) -> FileLock:
    lock = FileLock(folder.with_suffix(".lock"), thread_local=False)
    lock.acquire(blocking=False)
    return lock


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
