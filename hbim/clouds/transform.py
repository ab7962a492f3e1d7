"""Centring and aligning a scan, with a record that leads back to the survey's coordinates."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hbim.clouds.localising import in_lengths
from hbim.clouds.merging import reprojected, upright_metres
from hbim.clouds.names import NORMALS
from hbim.clouds.part import Part
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.files import require_file

_FORMAT, _VERSION = "hbim-transform", 1


@dataclass(frozen=True, slots=True)
class Transform:
    """`matrix` (4 x 4) takes coordinates in `crs_wkt`, or in the local grid, to the prepared ones in metres.

    `source_crs_wkt` differs from `crs_wkt` where the survey was in degrees and had to be projected first.
    """

    matrix: Floats
    crs_wkt: str | None
    source_crs_wkt: str | None

    def to_json(self) -> str:
        facts = {"matrix": self.matrix.tolist(), "crs_wkt": self.crs_wkt, "source_crs_wkt": self.source_crs_wkt}
        return json.dumps({"format": _FORMAT, "version": _VERSION, **facts}, indent=1)


def read_transform(path: Path) -> Transform:
    require_file(path, "transform")
    try:
        data = json.loads(path.read_bytes())
        matrix = np.array(data["matrix"], np.float64).reshape(4, 4)
        if (data["format"], data["version"]) != (_FORMAT, _VERSION) or not np.isfinite(np.linalg.inv(matrix)).all():
            raise ValueError(f"it is not version {_VERSION} of {_FORMAT}")
        return Transform(matrix, data["crs_wkt"], data["source_crs_wkt"])
    except (ValueError, LookupError, TypeError) as error:
        raise HbimError(
            f"The transform {path} cannot be read ({error}). Name the .transform.json that hbim prepare wrote."
        ) from error


def normalised(scan: Scan, centre: bool, axes: int) -> tuple[Scan, Transform]:
    """Turn about the centroid so that the 0, 2 (in plan) or 3 principal axes lie along x, y and z, longest first."""
    from hbim.geometry.density import strays  # It loads numba, which reading and writing never need.

    source, scan = scan, in_lengths(scan)
    upright = upright_metres(scan.up, scan.units_m)
    xyz_m = spill.mapped(lambda xyz: xyz @ upright.T, scan.xyz())
    is_stray = strays(xyz_m)

    def bodies_m() -> Iterator[Floats]:
        return (xyz_m[rows][~is_stray[rows]] for rows in spill.blocks(len(xyz_m)))

    count = len(xyz_m) - spill.count_of(is_stray)
    centroid_m, rotation = np.sum([body_m.sum(axis=0) for body_m in bodies_m()], axis=0) / count, np.eye(3)
    if axes and count > 1:
        scatter = np.sum([(body_m - centroid_m).T @ (body_m - centroid_m) for body_m in bodies_m()], axis=0)
        principal = np.linalg.eigh(scatter[:axes, :axes])[1].T[::-1]
        # Eigenvectors have no sign of their own: take the least turn, keep up up, and never mirror.
        rotation[:axes, :axes] = principal * np.where(principal.diagonal() < 0, -1, 1)[:, None]
        rotation[1] = np.cross(rotation[2], rotation[0])
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation @ upright, (0 if centre else centroid_m) - rotation @ centroid_m
    parts = (replace(_moved(part, matrix), crs=None, units_m=(1.0, 1.0), up=None) for part in scan.parts)
    return Scan(tuple(parts)), Transform(matrix, *(one.crs.to_wkt() if one.crs else None for one in (scan, source)))


def in_upright_metres(scan: Scan) -> Scan:
    """A scan in a local grid, with only its units and up axis changed."""
    matrix = np.pad(upright_metres(scan.up, scan.units_m), (0, 1))
    return Scan(tuple(replace(_moved(part, matrix), units_m=(1.0, 1.0), up=None) for part in scan.parts))


def undone(scan: Scan, transform: Transform) -> Scan:
    """A prepared scan, with whatever fields it has gained since, back in the survey's coordinates and CRS."""
    if scan.crs:
        raise HbimError(
            f"The scan {scan.name} has a CRS, so it is already in survey coordinates. Name a prepared scan."
        )
    inverse = np.linalg.inv(transform.matrix)
    unit_m = float(np.linalg.norm(transform.matrix[:3, 0]))
    parts = [replace(_moved(part, inverse), units_m=(unit_m, unit_m)) for part in scan.parts]
    if transform.crs_wkt:
        from hbim.clouds.crs import crs_units_m, stated_crs

        crs = stated_crs(transform.crs_wkt)
        parts = [replace(part, crs=crs, units_m=crs_units_m(crs)) for part in parts]
        if transform.source_crs_wkt != transform.crs_wkt:
            parts = [reprojected(part, stated_crs(transform.source_crs_wkt)) for part in parts]
    return Scan(tuple(parts))


def _moved(part: Part, matrix: Floats) -> Part:
    linear, shift = matrix[:3, :3], matrix[:3, 3]
    part = part.moved(lambda xyz: xyz @ linear.T + shift)
    if not all(name in part.fields for name in NORMALS):
        return part
    left, _, right = np.linalg.svd(linear)  # Normals turn with the points, but take no change of unit.
    normals = spill.mapped(
        lambda *along: (np.column_stack(along) @ (left @ right).T).astype(np.float32),
        *(part.fields[name] for name in NORMALS),
    )
    return replace(part, fields={**part.fields, **dict(zip(NORMALS, normals.T))})
