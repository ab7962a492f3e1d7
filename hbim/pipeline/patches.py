"""A folder of patches: small pieces of a scan for the user to correct, and a note of where they came from."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hbim.clouds import ReadOptions, Scan, read_scan
from hbim.clouds.reading import SCAN_SUFFIXES
from hbim.core.arrays import Ints
from hbim.core.errors import HbimError
from hbim.taxonomy import Taxonomy

FORMAT, VERSION = "hbim-patches", 1
MANIFEST, LEGEND, CACHE = "patches.json", "classes.csv", ".features.npz"
_SAME_POINT_M = 0.005


@dataclass(frozen=True, slots=True)
class Patches:
    """The scans that the patches were cut from, the patches' taxonomy, and each one's centre in the scans' cloud."""

    folder: Path
    scans: tuple[Path, ...]
    options: ReadOptions
    taxonomy: Taxonomy
    centres_m: tuple[tuple[float, ...], ...] = ()

    @staticmethod
    def in_folder(folder: Path) -> Patches | None:
        if not (folder / MANIFEST).is_file():
            return None
        try:
            data = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            if (data["format"], data["version"]) != (FORMAT, VERSION):
                raise ValueError("it is of another format or a later version")
            scans = tuple((folder / path).resolve() for path in data["scans"])
            taxonomy, centres_m = Taxonomy.from_data(data["taxonomy"]), tuple(map(tuple, data["centres_m"]))
            return Patches(folder, scans, ReadOptions(**data["options"]), taxonomy, centres_m)
        except (KeyError, TypeError, ValueError) as error:
            raise HbimError(f"Cannot read {folder / MANIFEST} ({error}). Restore it, or upgrade hbim.") from error

    def manifest(self) -> str:
        # Relative paths let the scan and the folder move together.
        scans = [Path(os.path.relpath(path, self.folder.resolve())).as_posix() for path in self.scans]
        head = {"format": FORMAT, "version": VERSION, "scans": scans, "options": asdict(self.options)}
        return json.dumps(head | {"centres_m": self.centres_m, "taxonomy": self.taxonomy.to_data()}, indent=1)

    def files(self) -> list[Path]:
        """Every cloud in the folder but the scans themselves, oldest first, so that the latest correction stands."""
        found = (path for path in self.folder.iterdir() if path.suffix.lower() in SCAN_SUFFIXES and path.name != LEGEND)
        return sorted(
            (path for path in found if path.resolve() not in self.scans and not path.name.startswith(".")),
            key=lambda path: (path.stat().st_mtime_ns, path.name),
        )

    def read_scans(self) -> Scan:
        if missing := [path for path in self.scans if not path.exists()]:
            raise HbimError(
                f"The patches were cut from {missing[0]}, which is gone and is needed as their surroundings. "
                f"Put it back, or correct its path in {self.folder / MANIFEST}."
            )
        return read_scan(self.scans, self.options).working_part()

    def labels_on(self, scan: Scan, files: list[Path], field: str, taxonomy: Taxonomy) -> Ints:
        """The files' labels on the scan's own points, matched by position since editors reorder and split them."""
        labels, xyz = np.full(len(scan), taxonomy.unlabelled_id, np.uint16), scan.xyz()
        reach = _SAME_POINT_M / scan.units_m[0]
        for path in files:
            patch = read_scan(path)
            given, patch_xyz = patch.labels(field, taxonomy), patch.xyz()
            near = np.flatnonzero(
                (xyz[:, 0] >= patch_xyz[:, 0].min() - reach) & (xyz[:, 0] <= patch_xyz[:, 0].max() + reach)
            )
            distances, rows = KDTree(patch_xyz).query(xyz[near], distance_upper_bound=reach)
            is_found = np.isfinite(distances)
            if len(np.unique(rows[is_found])) < 0.9 * len(np.unique(patch_xyz, axis=0)):
                raise HbimError(
                    f"The points of {path} are not those of {scan.name}. Save the patch without moving or rounding "
                    "it (in CloudCompare, keep the global shift), or take it out of the folder."
                )
            labels[near[is_found]] = given[rows[is_found]]
        return labels
