"""Stairs: a block under each tread, straight or winding, with any strings and handrails as members."""

from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.shapes import Shape
from hbim.core.site import Dimension
from hbim.geometry.groups import median, rows_by
from hbim.geometry.outlines import extruded, offset, without_slivers
from hbim.geometry.planes import crisp_normals, grow_planes
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.beams import members_in
from hbim.reconstruction.drafts import UP, Draft, is_near, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind
from hbim.reconstruction.objects import as_found

_RISER_RANGE_M = (0.08, 0.35)
_STEPS_M = 1.5  # A flight lower than this is taken to be solid.
_STEP_SHARE = 0.85  # The rest is nosings, brackets and wear.


@dataclass(slots=True)
class _Tread:
    level_m: float
    plan: shapely.Polygon
    thickness_m: float | None = None  # Known where its underside was seen.


def fit_stairs(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each cluster."""
    return [
        _stair(evidence, cluster) for cluster in evidence.clusters(kind, 0.25, 1.5 if evidence.is_predicted else 0.15)
    ]


def _stair(evidence: Evidence, cluster: Cluster) -> Draft:
    xyz_m, kind = cluster.xyz_m, cluster.kind
    treads = _treads(xyz_m, evidence.grain_m)
    steps = [
        (upper.level_m - lower.level_m, shapely.distance(lower.plan.centroid, upper.plan.centroid))
        for k, upper in enumerate(treads)
        for lower in treads[:k]
        if _RISER_RANGE_M[0] < upper.level_m - lower.level_m < _RISER_RANGE_M[1]
        and shapely.dwithin(lower.plan, upper.plan, 0.15)
    ]
    riser_m, going_m = np.median(steps, axis=0) if steps else (0.17, 0.0)
    shapes: list[Shape] = [_block(tread, xyz_m, riser_m) for tread in treads]
    if len(left_m := xyz_m[~is_near(shapes, xyz_m, kind)]) > 0.1 * len(xyz_m) and steps:
        members = members_in(left_m, evidence.grain_m, 1.0, 0.7, 0.4)
        shapes += [member.shape for member in members if np.abs(member.offsets_m).mean() < 0.2 * kind.tolerance_m]
        left_m = left_m[~is_near(shapes, left_m, kind)]
    is_stepped = len(left_m) < (1 - _STEP_SHARE) * len(xyz_m)
    draft = Draft(kind, shapes, points=cluster.points) if is_stepped else as_found(evidence, cluster)
    if steps:
        rise_m = treads[-1].level_m - treads[0].level_m + riser_m
        draft.dimensions |= measured(riser_m=riser_m, going_m=going_m, height_m=rise_m)
        draft.dimensions["risers"] = Dimension(round(rise_m / riser_m))
    return draft


def _block(tread: _Tread, xyz_m: Floats, riser_m: float) -> Shape:
    """An open tread is a board. Any other goes down as far as the stair was seen beside it, or to its foot."""
    beside_m = xyz_m[shapely.contains_xy(offset(tread.plan, 0.04), *xyz_m[:, :2].T), 2]
    foot_m = (
        xyz_m[:, 2].min()
        if np.ptp(xyz_m[:, 2]) < _STEPS_M
        else beside_m[beside_m > tread.level_m - 2.0].min(initial=tread.level_m)
    )
    depth_m = tread.thickness_m or max(tread.level_m - float(foot_m), riser_m + 0.02)
    return extruded(tread.plan, placed(UP * (tread.level_m - depth_m), UP), depth_m)


def _treads(xyz_m: Floats, grain_m: float) -> list[_Tread]:
    """The level patches from the lowest up, without the undersides of open treads."""
    voxels = voxelise(xyz_m, 2 * grain_m)
    xyz_m, kind = xyz_m[voxels.first].astype(np.float32), np.ones(len(voxels), np.uint16)
    normals, roughness = crisp_normals(xyz_m, voxels.neighbours, kind, kind > 0, voxels.size_m)
    roughness[normals[:, 2] < 0.95] = np.inf
    region = grow_planes(xyz_m, voxels.neighbours, kind, normals, roughness, np.full(2, 0.02), 12)
    treads: list[_Tread] = []
    for rows in sorted(rows_by(region), key=lambda rows: -median(xyz_m[rows, 2])):
        level_m, hull = median(xyz_m[rows, 2]), shapely.convex_hull(shapely.linestrings(xyz_m[rows, :2]))
        box = shapely.oriented_envelope(hull)
        plan = box if hull.area > 0.8 * box.area else shapely.simplify(hull, grain_m)
        over = (tread for tread in treads if tread.level_m - level_m < _RISER_RANGE_M[0])
        if board := next((tread for tread in over if (tread.plan & plan).area > 0.5 * plan.area), None):
            board.thickness_m = max(board.level_m - level_m, 0.02)
        elif np.ptp(xyz_m[rows, 2]) < 0.1:
            treads += [_Tread(level_m, polygon) for polygon in without_slivers(offset(plan, 0.02), 0.1, 0.03)]
    return treads[::-1]
