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
from hbim.core.shapes import Mesh
from hbim.core.tasks import by_path
from hbim.geometry.eigen import NORMAL, moments_by, planes_of
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.geometry.voxels import morton_keys, voxelise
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
_BUNDLE_FACES = 1024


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
    faces = {"vertices_m": mesh.vertices_m, "faces": mesh.faces, "part": part_of_face} | bundles_of(mesh)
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


def bundles_of(mesh: Mesh) -> Table:
    """Neighbouring faces in bundles with a box each, so that a tile need not look at every face of a village."""
    low_m, high_m = bounds_m(mesh.vertices_m)
    cell_m = max((high_m - low_m).max(), 1.0) / (1 << 16)
    order = np.argsort(morton_keys(mesh.vertices_m - low_m, cell_m)[mesh.faces[:, 0]])
    starts, corners_m = np.arange(0, 3 * len(order), 3 * _BUNDLE_FACES), mesh.vertices_m[mesh.faces[order].ravel()]
    boxes_m = np.array([extreme.reduceat(corners_m, starts) for extreme in (np.minimum, np.maximum)])
    return {"bundled": order, "bundle_boxes_m": boxes_m}


def faces_near(model: Table, low_m: Floats, high_m: Floats) -> tuple[Ints, Floats]:
    """The faces whose boxes meet a box, in order, and their (n, 3, 3) corners."""

    def meets(least_m: Floats, most_m: Floats) -> Mask:
        return ((most_m >= low_m) & (least_m <= high_m)).all(axis=1)

    rows = (_BUNDLE_FACES * np.flatnonzero(meets(*model["bundle_boxes_m"]))[:, None] + np.arange(_BUNDLE_FACES)).ravel()
    faces = np.sort(model["bundled"][rows[rows < len(model["bundled"])]])
    corners_m = model["vertices_m"][model["faces"][faces]]
    is_near = meets(corners_m.min(axis=1), corners_m.max(axis=1))
    return faces[is_near], corners_m[is_near]


def _matched(
    cloud: Cloud, more: Table, model: Table, voxel_m: float, tolerance_m: float, reach_m: float
) -> tuple[Ints, Floats, Floats]:
    xyz_m, voxels = cloud.xyz_m, voxelise(cloud.xyz_m, voxel_m)
    normals = planes_of(voxels.pool(moments_by(xyz_m, voxels.of_member, len(voxels))))[voxels.of_member, NORMAL]
    part, deviation_m = np.full(len(xyz_m), -1, np.int32), np.full(len(xyz_m), np.nan, np.float32)
    low_m, high_m = bounds_m(xyz_m)
    near_faces, near_corners_m = faces_near(model, low_m - reach_m, high_m + reach_m)

    def match(wanted: Mask, chosen: Mask | slice, most_m: float, any_way_m: float) -> None:
        rows = voxels.order[wanted[voxels.order]]  # Neighbours in a row are quicker to look up.
        faces, corners_m = near_faces[chosen], near_corners_m[chosen]
        if not len(faces) or not len(rows):
            return
        hits = TriangleTree(corners_m.reshape(-1, 3), np.arange(3 * len(faces))).nearest(xyz_m[rows], most_m)
        near = hits.face >= 0
        rows, face, distance_m = rows[near], hits.face[near], hits.distance_m[near]
        a, b, c = corners_m.swapaxes(0, 1).astype(np.float32)
        outwards = np.cross(b - a, c - a)
        outwards = (outwards / np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1e-20))[face]
        height_m = np.einsum("ij,ij->i", xyz_m[rows] - a[face], outwards)
        parallel = np.abs(np.einsum("ij,ij->i", normals[rows], outwards)) > _PARALLEL_COSINE
        kept = (distance_m <= any_way_m) | (parallel & (np.abs(height_m) > _PARALLEL_COSINE * distance_m))
        part[rows[kept]] = model["part"][faces[face[kept]]]
        deviation_m[rows[kept]] = np.copysign(distance_m, height_m)[kept]

    if "family" not in more:
        match(np.ones(len(xyz_m), bool), slice(None), reach_m, tolerance_m)
        return part, deviation_m, normals
    families = model["family"][near_faces]
    for family in np.unique(families).tolist():
        match(more["family"] == family, families == family, reach_m, reach_m)
    match(part < 0, slice(None), tolerance_m, tolerance_m)
    return part, deviation_m, normals
