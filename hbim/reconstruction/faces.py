"""The faces of walls, floors, ceilings and roofs: which way each looks, what it meets and what lies behind it."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, SPREAD
from hbim.geometry.groups import rows_by
from hbim.reconstruction.evidence import Evidence, Kind
from hbim.reconstruction.reaches import in_reaches
from hbim.reconstruction.regions import (
    grow_regions,
    join_in_line,
    join_touching,
    kinds_by_region,
    planes_by_region,
    seams_of,
    widened,
)
from hbim.reconstruction.sides import look_around

THICKEST_M = 2.2


@dataclass(frozen=True, slots=True)
class Face:
    """`normal` points into the air. `touching` counts its samples beside each other face, and `edges_m` holds the
    (n, 2, 3) segments along which it meets them."""

    index: int
    kind: Kind
    samples: Ints
    centre_m: Floats
    normal: Floats
    width_m: float
    is_outdoors: bool
    touching: dict[int, int]
    edges_m: Floats


@dataclass(frozen=True, slots=True)
class Faces:
    """For each sample: its face, and the opposite face's sample through the solid and its distance; else -1 and 0."""

    all: list[Face]
    of_sample: Ints
    behind: Ints
    depth_m: Floats

    def of_shape(self, *shapes: str) -> list[Face]:
        """The faces of the given shapes, largest first."""
        return sorted((face for face in self.all if face.kind.shape in shapes), key=lambda face: -len(face.samples))


def find_faces(evidence: Evidence) -> Faces:
    """Also sets the evidence's normals."""
    region = grow_regions(evidence)
    if region.max() < 0:
        return Faces([], region, region, np.zeros(len(region), np.float32))
    region = widened(evidence, join_touching(evidence, region))
    planes = planes_by_region(evidence, region)
    airward, sky = look_around(evidence, region, planes, kinds_by_region(evidence, region))
    group = join_in_line(evidence, region, airward)
    counts = planes[:, COUNT]
    airward = np.column_stack([np.bincount(group, counts * axis) for axis in airward.T])
    is_outdoors = np.bincount(group, counts * sky) > 0.3 * np.bincount(group, counts)
    region, whole, joints_m = in_reaches(evidence, np.append(group, -1).astype(np.int32)[region])
    planes, is_outdoors = planes_by_region(evidence, region), is_outdoors[whole]
    normals = planes[:, NORMAL] * np.where((planes[:, NORMAL] * airward[whole]).sum(axis=1) < 0, -1, 1)[:, None]
    touching, edges_m = _meetings(evidence, region, normals)
    edges_m = [np.concatenate([edges, *joints_m.get(whole[k], ())]) for k, edges in enumerate(edges_m)]
    widths_m = planes[:, SPREAD][:, 1] * 12**0.5
    faces = [
        Face(
            k,
            evidence.kinds[kind],
            samples,
            planes[k, CENTRE],
            normals[k],
            widths_m[k],
            bool(is_outdoors[k]),
            touching[k],
            edges_m[k],
        )
        for k, (kind, samples) in enumerate(zip(kinds_by_region(evidence, region), rows_by(region)))
    ]
    return Faces(faces, region, *_behind(evidence, region, normals))


def _meetings(evidence: Evidence, region: Ints, normals: Floats) -> tuple[list[dict[int, int]], list[Floats]]:
    if not (met := seams_of(evidence, region)):
        return [{} for _ in normals], [np.empty((0, 2, 3)) for _ in normals]
    first, second, back, counts, seam_m = met.first, met.second, met.back, met.counts, met.middle_m
    along = np.cross(normals[first], normals[second])
    sine = np.linalg.norm(along, axis=1)
    is_edge = (sine > 0.3) & (counts >= 3) & (second[back] == first)
    along /= np.maximum(sine, 0.3)[:, None]
    # Each plane is taken through its own samples at the seam, since a face may bulge elsewhere.
    across = np.cross(along, normals[first])
    slide_m = ((seam_m[back] - seam_m) * normals[second]).sum(axis=1) / np.maximum(sine, 0.3)
    through_m = seam_m + across * slide_m[:, None]
    on_m = ((met.xyz_m - np.repeat(through_m, counts, axis=0)) * np.repeat(along, counts, axis=0)).sum(axis=1)
    ends_m = np.column_stack([extreme.reduceat(on_m, met.starts) for extreme in (np.minimum, np.maximum)])
    edges_m = through_m[:, None] + ends_m[:, :, None] * along[:, None]
    pairs = rows_by(first, len(normals))
    touching = [dict(zip(second[rows].tolist(), counts[rows].tolist())) for rows in pairs]
    return touching, [edges_m[rows[is_edge[rows]]] for rows in pairs]


def _behind(evidence: Evidence, region: Ints, normals: Floats) -> tuple[Ints, Floats]:
    behind, depth_m = np.full(len(region), -1, np.int32), np.zeros(len(region), np.float32)
    samples, normals = np.flatnonzero(region >= 0), normals.astype(np.float32)
    inwards = -normals.take(region[samples], axis=0)
    hits = evidence.lattice.first_hits(samples, inwards, THICKEST_M, region)
    facing = np.einsum("ij,ij->i", inwards, normals.take(region[hits], axis=0))
    found = np.flatnonzero((hits >= 0) & (region[hits] >= 0) & (facing > 0.95))
    samples, hits = samples[found], hits[found]
    through_m = evidence.xyz_m.take(hits, axis=0) - evidence.xyz_m.take(samples, axis=0)
    behind[samples], depth_m[samples] = hits, np.einsum("ij,ij->i", through_m, inwards.take(found, axis=0))
    return behind, depth_m
