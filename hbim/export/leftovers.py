"""A settlement's files in a run's folder, which would contradict a later run of a building there."""

import hashlib
import json
import logging
from collections.abc import Iterable
from pathlib import Path

from hbim.core.files import staged_file
from hbim.export.run_files import LAYERS

_RECORD = ".settlement.json"  # Each file's name, and its SHA-256 as hbim wrote it.


def update_settlement_files(folder: Path, is_settlement: bool) -> None:
    """After a run has been written: record a settlement's layers, or clear those of a former one."""
    if is_settlement:
        note_settlement_files(folder, LAYERS)
    else:
        _remove_settlement_files(folder)


def note_settlement_files(folder: Path, names: Iterable[str]) -> None:
    """Record that hbim has just written these files."""
    digests = _recorded(folder) | {name: _digest(folder / name) for name in names}
    with staged_file(folder / _RECORD) as staged:
        staged.write_text(json.dumps(digests, indent=1), encoding="utf-8")


def _remove_settlement_files(folder: Path) -> None:
    """Remove those that are still as hbim wrote them, and warn of the rest."""
    digests, kept = _recorded(folder), []
    for path in sorted(each for each in folder.iterdir() if each.name in digests and each.is_file()):
        if _digest(path) == digests[path.name]:
            path.unlink()
        else:
            kept.append(path.name)
    if kept:
        logging.getLogger(__name__).warning(
            "The settlement that was in %s is replaced. These files of it were changed, so are kept: %s.",
            folder,
            ", ".join(kept),
        )
    (folder / _RECORD).unlink(missing_ok=True)


def _recorded(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes()))
    except OSError, TypeError, ValueError:
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
