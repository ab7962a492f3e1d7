"""Which element each scan point is a sample of, and how far it lies from it."""

from dataclasses import dataclass

import numpy as np

from hbim.checking.reading import Part
from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.eigen import NORMAL, moments_by, planes_of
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
    parts: list[Part], xyz_m: Floats, concept_ids: Ints | None, spacing_m: float, tolerance_m: float, reach_m: float
) -> Matches:
    """A point belongs to the nearest surface within the tolerance, or within reach if the two are parallel and face
    one another. A labelled point looks first among the elements of its own kind, and never at others beyond the
    tolerance, so that a cupboard does not count against the wall behind it.
    """
    voxels = voxelise(xyz_m, max(2 * spacing_m, 0.03))
    normals = planes_of(voxels.pool(moments_by(xyz_m, voxels.of_member, len(voxels))))[voxels.of_member, NORMAL]
    matches = Matches(np.full(len(xyz_m), -1, np.int32), np.full(len(xyz_m), np.nan, np.float32), normals)

    def match(wanted: Mask, members: list[int], most_m: float, any_way_m: float) -> None:
        rows = voxels.order[wanted[voxels.order]]  # Neighbours in a row are quicker to look up.
        if not members or not len(rows):
            return
        mesh = joined([parts[member].mesh for member in members])
        hits = TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m[rows], most_m)
        near = hits.face >= 0
        rows, face, distance_m = rows[near], hits.face[near], hits.distance_m[near]
        a, b, c = mesh.vertices_m[mesh.faces.T].astype(np.float32)
        outwards = np.cross(b - a, c - a)
        outwards = (outwards / np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1e-20))[face]
        height_m = np.einsum("ij,ij->i", xyz_m[rows] - a[face], outwards)
        parallel = np.abs(np.einsum("ij,ij->i", normals[rows], outwards)) > _PARALLEL_COSINE
        kept = (distance_m <= any_way_m) | (parallel & (np.abs(height_m) > _PARALLEL_COSINE * distance_m))
        owner = np.repeat(members, [len(parts[member].mesh.faces) for member in members])
        matches.part[rows[kept]] = owner[face[kept]]
        matches.deviation_m[rows[kept]] = np.copysign(distance_m, height_m)[kept]

    everything = list(range(len(parts)))
    if concept_ids is None:
        match(np.ones(len(xyz_m), bool), everything, reach_m, tolerance_m)
        return matches
    family_of_concept = np.full(1 << 16, -1, np.int8)
    for each in concepts().values():
        family_of_concept[each.id] = next((k for k, f in enumerate(_FAMILIES) if each.ifc_entity in f), len(_FAMILIES))
    family_of_point = family_of_concept[concept_ids]
    family_of_part = [
        next((k for k, family in enumerate(_FAMILIES) if any(map(part.entity.is_a, family))), len(_FAMILIES))
        for part in parts
    ]
    for family in set(family_of_part):
        match(family_of_point == family, [k for k in everything if family_of_part[k] == family], reach_m, reach_m)
    match(matches.part < 0, everything, tolerance_m, tolerance_m)
    return matches
