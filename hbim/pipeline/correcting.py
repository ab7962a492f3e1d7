"""The classes that a user gave to points, kept beside the run. They outrank whatever a later run predicts there.

A correction holds positions, not row numbers, so it still applies when scans are added, reordered or converted.
"""

import json
import logging
import os
import time
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import staged_file
from hbim.core.spill import blocks
from hbim.taxonomy import Taxonomy, map_class

if TYPE_CHECKING:
    from hbim.segmentation.deciding import Labels

FOLDER = "corrections"
_FORMAT = {"format": "hbim-correction", "format_version": 1}
_KEPT, _UNDONE = ".npz", ".undone"
_SAME_POINT_M = 0.0015  # A point of labelled.laz lies within a millimetre of its source.


@dataclass(frozen=True, eq=False)
class Correction:
    """The points at `xyz_m + origin_m` are of one class. `elements` are the GlobalIds of those chosen whole."""

    taxonomy: Taxonomy
    class_id: int
    xyz_m: Floats
    origin_m: tuple[float, float, float]
    elements: tuple[str, ...] = ()

    @cached_property
    def box_m(self) -> Floats:
        """(2, 3), with the origin added: no point outside is corrected."""
        return (
            np.array([self.xyz_m.min(axis=0) - _SAME_POINT_M, self.xyz_m.max(axis=0) + _SAME_POINT_M]) + self.origin_m
        )

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.xyz_m, leafsize=32, balanced_tree=False, compact_nodes=False)

    def rows_in(self, cloud: Cloud) -> Ints:
        """The cloud's points that this corrects."""
        low_m, high_m = self.box_m - cloud.frame.origin_m
        rows = np.flatnonzero((cloud.xyz_m[:, 0] >= low_m[0]) & (cloud.xyz_m[:, 0] <= high_m[0]))
        rows = rows[((cloud.xyz_m[rows] >= low_m) & (cloud.xyz_m[rows] <= high_m)).all(axis=1)]
        if len(rows) == 0:
            return rows
        here_m = cloud.xyz_m[rows] + np.subtract(cloud.frame.origin_m, self.origin_m)
        return rows[np.isfinite(self._tree.query(here_m, distance_upper_bound=_SAME_POINT_M)[0])]

    def label_in(self, taxonomy: Taxonomy) -> tuple[int, int]:
        """Its class in a taxonomy, and its hub concept."""
        if self.class_id == self.taxonomy.unlabelled_id:
            return taxonomy.unlabelled_id, 0
        return map_class(self.class_id, self.taxonomy, taxonomy).class_id, self.taxonomy.concept_id(self.class_id)


class Ledger:
    """A run's corrections by name, oldest first: the later of two stands. Each is a file, written whole or not at all.

    >>> notes = Ledger(Path("church")).overrule(labels, cloud)
    """

    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / FOLDER
        self.corrections = {path.stem: _read(path) for path in self._files(_KEPT)}

    @property
    def can_redo(self) -> bool:
        return bool(self._files(_UNDONE))

    def add(self, correction: Correction) -> None:
        """Save a correction. Those that were undone can then no longer be redone."""
        # The clock keeps a name from being used again, and the last name keeps the order if the clock is put back.
        name = str(max([time.time_ns() // 1000, *(int(each) + 1 for each in self.corrections)]))
        header = _FORMAT | {"taxonomy": correction.taxonomy.to_data(), "class_id": correction.class_id}
        text = json.dumps(header | {"origin_m": correction.origin_m, "elements": correction.elements})
        with staged_file(self.folder / f"{name}{_KEPT}") as scratch, scratch.open("wb") as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), xyz_m=correction.xyz_m)
            file.flush()
            os.fsync(file.fileno())
        self.corrections = self.corrections | {name: correction}
        for path in self._files(_UNDONE):
            path.unlink()

    def undo(self) -> Correction:
        """Set the latest correction aside, and return it."""
        if not self.corrections:
            raise HbimError("There is no correction to undo.")
        *earlier, (name, latest) = self.corrections.items()
        (self.folder / f"{name}{_KEPT}").replace(self.folder / f"{name}{_UNDONE}")
        self.corrections = dict(earlier)
        return latest

    def redo(self) -> Correction:
        """Bring back the correction that was last undone, and return it."""
        if not (undone := self._files(_UNDONE)):
            raise HbimError("There is no correction to redo.")
        correction = _read(undone[0])
        undone[0].replace(undone[0].with_suffix(_KEPT))
        self.corrections = self.corrections | {undone[0].stem: correction}
        return correction

    def overrule(self, labels: Labels, cloud: Cloud) -> list[str]:
        """Write the corrections into the labels, at a confidence of 1, and return notes for the run's reader."""
        unmatched, count = set(self.corrections), 0
        for block in blocks(len(cloud)) if self.corrections else ():
            part, is_corrected = cloud.take(block), np.zeros(block.stop - block.start, bool)
            for name, correction in self.corrections.items():
                if len(rows := correction.rows_in(part)):
                    labels.class_ids[block][rows], labels.concept_ids[block][rows] = correction.label_in(
                        labels.taxonomy
                    )
                    labels.confidence[block][rows], is_corrected[rows] = 1, True
                    unmatched.discard(name)
            count += int(is_corrected.sum())
        if unmatched:
            logging.getLogger(__name__).warning(
                "%d of the %d corrections in %s match no point of this scan. They are kept, and apply again to the "
                "scan that they were made on, read with the same units and up axis.",
                *(len(unmatched), len(self.corrections), self.folder),
            )
        return [f"Points whose class was corrected in the viewer: {count:,}."] if count else []

    def _files(self, suffix: str) -> list[Path]:
        found = (path for path in self.folder.glob(f"*{suffix}") if path.stem.isdecimal())
        return sorted(found, key=lambda path: int(path.stem))


def _read(path: Path) -> Correction:
    try:
        with np.load(path) as arrays:
            header, xyz_m = json.loads(arrays["header"].tobytes()), arrays["xyz_m"].astype(np.float32).reshape(-1, 3)
        if not _FORMAT.items() <= header.items():
            raise ValueError("it is of another format or a later version")
        if not xyz_m.size or not np.isfinite(xyz_m).all():
            raise ValueError("it has no valid points")
        taxonomy, (x_m, y_m, z_m) = Taxonomy.from_data(header["taxonomy"]), map(float, header["origin_m"])
        taxonomy.require_ids([header["class_id"]])
        return Correction(taxonomy, header["class_id"], xyz_m, (x_m, y_m, z_m), tuple(header["elements"]))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError, HbimError) as error:
        raise HbimError(f"Cannot read the correction {path} ({error}). Restore it, or delete it.") from error
