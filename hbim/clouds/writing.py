"""A `Scan` out, in the format of the file's suffix."""

import importlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbim.clouds import taxonomy_record
from hbim.clouds.scan import Scan
from hbim.clouds.sidecar import crs_file
from hbim.core import spill
from hbim.core.arrays import Array, Ints
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, refuse_to_replace, staged_file
from hbim.core.progress import step
from hbim.taxonomy.tree import Taxonomy

_WRITERS = {
    **dict.fromkeys((".laz", ".las"), "las_writer"),
    ".ply": "ply",
    ".e57": "e57",
    **dict.fromkeys((".txt", ".csv", ".tsv", ".xyz", ".asc"), "text_writer"),
}


def check_output(path: PathLike) -> None:
    """Refuse an output that cannot be written, before long work is spent on it."""
    path = Path(path)
    if path.is_dir():
        raise HbimError(f"The output {path} is a folder. Name a file, such as {path / 'labelled.laz'}.")
    if path.suffix.lower() not in _WRITERS:
        raise HbimError(f"Points cannot be written as {path.name}. End the name with one of {', '.join(_WRITERS)}.")
    if path.name.lower().endswith(".copc.laz"):
        raise HbimError(f"COPC is read but not written, as it reorders points. Name the output {path.name[:-9]}.laz.")


def write_scan(
    scan: Scan,
    path: PathLike,
    added: Mapping[str, Array] | None = None,
    classification: Ints | None = None,
    taxonomy: Taxonomy | None = None,
) -> None:
    """Write every point in order, with its fields and the CRS, whole or not at all.

    `added` holds more fields, which replace any of the same name. `classification` fills LAS's standard field.
    `taxonomy` is that of `class_id`; LAS and LAZ store it for `Scan.taxonomy`.

    >>> write_scan(read_scan("church.e57"), "church.laz", {"class_id": class_ids})
    """
    path = Path(path)
    check_output(path)
    refuse_to_replace(scan.paths, [path])
    added = {name: np.asarray(values) for name, values in (added or {}).items()}
    if classification is not None:
        if not spill.everywhere(lambda ids: (ids >= 0) & (ids <= 255), classification):
            raise HbimError("LAS's classification field holds ids 0 to 255. Choose a taxonomy within that, like asprs.")
        added["classification"] = spill.converted(classification, np.uint8)
    for name, values in added.items():
        if len(values) != len(scan):
            raise HbimError(f"The field {name!r} has {len(values):,} values for {len(scan):,} points. Give one each.")
    if taxonomy or "class_id" in added:
        stored = taxonomy_record.packed(taxonomy) if taxonomy else b""
        scan = replace(scan, parts=tuple(replace(part, taxonomy_json=stored) for part in scan.parts))
    writer = importlib.import_module(f"hbim.clouds.formats.{_WRITERS[path.suffix.lower()]}")
    with step(f"Writing {path.name}"), staged_file(path) as staged:
        writer.write(scan, staged, added)
    if scan.crs is None:
        crs_file(path).unlink(missing_ok=True)  # It described the file that has just been replaced.
