"""Which element each scan point is a sample of, and how far it lies from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hbim.checking.parts import Part
from hbim.clouds.tables import Table, load_table, save_table
from hbim.clouds.tiled import by_tiles
from hbim.core import spill
from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.tasks import by_path
from hbim.geometry.eigen import NORMAL, moments_by, planes_of
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.geometry.voxels import voxelise
from hbim.taxonomy import concepts

# Entities that may stand for one another: a ceiling's points are on the slab above in many models.
_FAMILIES = (
    ("IfcWall", "IfcChimney", "IfcFooting"),
    ("IfcSlab", "IfcCovering", "IfcRoof"),
    ("IfcColumn",),
    ("IfcBeam", "IfcMember"),
    ("IfcDoor", "IfcWindow", "IfcPlate", "IfcCurtainWall"),
    ("IfcStair", "IfcStairFlight", "IfcRamp", "IfcRampFlight"),
    ("IfcRailing",),
)
_PARALLEL_COSINE = 0.85


@dataclass(frozen=True, slots=True)
class Matches:
    """For each point: its part or -1; its distance from that, negative inside and NaN for none; the scan's normal."""

    part: Ints
    deviation_m: Floats
    normals: Floats


def match_points(
    parts: list[Part], cloud: Cloud, concept_ids: Ints | None, spacing_m: float, tolerance_m: float, reach_m: float
) -> Matches:
    """A point belongs to the nearest surface within the tolerance, or within reach if the two are parallel and face
    one another. A labelled point looks first among the elements of its own kind, and never at others beyond the
    tolerance, so that a cupboard does not count against the wall behind it.
    """
    mesh, voxel_m = joined([part.mesh for part in parts]), max(2 * spacing_m, 0.03)
    part_of_face = np.repeat(np.arange(len(parts)), [len(part.mesh.faces) for part in parts])
    family_of_part = np.array([_family(part.entity.is_a) for part in parts])
    faces = {"vertices_m": mesh.vertices_m, "faces": mesh.faces, "part": part_of_face}
    faces["family"], more = family_of_part[part_of_face], {}
    if concept_ids is not None:
        family_of_concept = np.full(1 << 16, -1, np.int8)
        for each in concepts().values():
            family_of_concept[each.id] = _family(lambda entity, each=each: entity == each.ifc_entity)  # type: ignore[misc]
        more["family"] = spill.mapped(family_of_concept.take, concept_ids)

    def arguments(folder: Path | None) -> tuple[object, ...]:
        shared = by_path(faces, folder / "faces.npz", partial(save_table, faces), load_table) if folder else faces
        return shared, voxel_m, tolerance_m, reach_m

    return Matches(*by_tiles("Measuring the tiles", _matched, cloud, 2 * voxel_m, voxel_m, more, arguments))


def _family(is_a: Callable[[str], bool]) -> int:
    return next((number for number, family in enumerate(_FAMILIES) if any(map(is_a, family))), len(_FAMILIES))


def _matched(
    cloud: Cloud, more: Table, model: Table, voxel_m: float, tolerance_m: float, reach_m: float
) -> tuple[Ints, Floats, Floats]:
    xyz_m, voxels = cloud.xyz_m, voxelise(cloud.xyz_m, voxel_m)
    normals = planes_of(voxels.pool(moments_by(xyz_m, voxels.of_member, len(voxels))))[voxels.of_member, NORMAL]
    part, deviation_m = np.full(len(xyz_m), -1, np.int32), np.full(len(xyz_m), np.nan, np.float32)
    corners_m, (low_m, high_m) = model["vertices_m"][model["faces"].T], bounds_m(xyz_m)
    is_near = ((corners_m.max(axis=0) >= low_m - reach_m) & (corners_m.min(axis=0) <= high_m + reach_m)).all(axis=1)

    def match(wanted: Mask, faces: Ints, most_m: float, any_way_m: float) -> None:
        rows = voxels.order[wanted[voxels.order]]  # Neighbours in a row are quicker to look up.
        if not len(faces) or not len(rows):
            return
        hits = TriangleTree(model["vertices_m"], model["faces"][faces]).nearest(xyz_m[rows], most_m)
        near = hits.face >= 0
        rows, face, distance_m = rows[near], hits.face[near], hits.distance_m[near]
        a, b, c = corners_m[:, faces].astype(np.float32)
        outwards = np.cross(b - a, c - a)
        outwards = (outwards / np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1e-20))[face]
        height_m = np.einsum("ij,ij->i", xyz_m[rows] - a[face], outwards)
        parallel = np.abs(np.einsum("ij,ij->i", normals[rows], outwards)) > _PARALLEL_COSINE
        kept = (distance_m <= any_way_m) | (parallel & (np.abs(height_m) > _PARALLEL_COSINE * distance_m))
        part[rows[kept]] = model["part"][faces[face[kept]]]
        deviation_m[rows[kept]] = np.copysign(distance_m, height_m)[kept]

    if "family" not in more:
        match(np.ones(len(xyz_m), bool), np.flatnonzero(is_near), reach_m, tolerance_m)
        return part, deviation_m, normals
    for family in np.unique(model["family"]).tolist():
        match(more["family"] == family, np.flatnonzero(is_near & (model["family"] == family)), reach_m, reach_m)
    match(part < 0, np.flatnonzero(is_near), tolerance_m, tolerance_m)
    return part, deviation_m, normals
