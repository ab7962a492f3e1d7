"""Rooms: the parts of a floor that its walls divide, and that have something overhead."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from hbim.core.shapes import Mesh
from hbim.geometry.groups import median
from hbim.geometry.outlines import offset, outline_of, without_slivers
from hbim.geometry.rasters import Raster, bounds_m, closed, without_holes
from hbim.geometry.solids import mesh_of, to_manifold
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import Evidence

_CUT_M = 1.4  # The height over the floor at which walls divide it.
_SMALLEST_M2 = 1.5


@dataclass(eq=False)
class Room:
    """`drafts` bound it or stand in it, and `rows` are their rows in the site."""

    plan: shapely.Polygon
    floor_m: float
    height_m: float
    drafts: list[Draft] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)


def find_rooms(
    evidence: Evidence, floors: list[Draft], parts: list[tuple[Draft, Mesh, shapely.Geometry]]
) -> list[Room]:
    """The rooms of a building, given each of its drafts with its mesh and its hull in plan."""
    plans, heights_m = (
        shapely.STRtree([plan for *_, plan in parts]),
        np.array([bounds_m(mesh.vertices_m)[:, 2] for _, mesh, _ in parts]),
    )
    # Walls are cut as they were before their openings, so that a doorway does not join two rooms.
    walls = {
        row: to_manifold(mesh_of(draft.shapes)) for row, (draft, _, _) in enumerate(parts) if draft.kind.shape == "wall"
    }
    rooms: list[Room] = []
    for floor in sorted(floors, key=lambda floor: -len(floor.samples)):
        top_m = evidence.xyz_m[floor.samples[evidence.kind[floor.samples] == floor.kind.index]].astype(float)
        if len(top_m) < evidence.count_of(_SMALLEST_M2):
            continue
        floor_m, raster = median(top_m[:, 2]), Raster.around(top_m, evidence.cell_m)
        plan = offset(outline_of(raster, without_holes(closed(raster.mask(top_m), raster.cells(0.5)))), 0.12)
        sections = [
            shapely.make_valid(shapely.Polygon(ring))
            for row in plans.query(plan, "intersects")
            if row in walls
            for ring in walls[row].slice(floor_m + _CUT_M).to_polygons()
        ]
        taken = [room.plan for room in rooms if abs(room.floor_m - floor_m) < _CUT_M]
        for polygon in without_slivers(plan - shapely.union_all(sections + taken), 0.5, _SMALLEST_M2):
            if height_m := _headroom_m(evidence, polygon, floor_m):
                rooms.append(Room(polygon, floor_m, height_m))
    for room in rooms:
        for row in np.sort(plans.query(room.plan, "dwithin", 0.3)):
            draft, (low_m, high_m) = parts[row][0], heights_m[row] - room.floor_m
            if draft.kind.shape in ("slab", "ceiling", "roof", "vault"):
                is_near = (
                    low_m < room.height_m + 0.3
                    and high_m > -0.3
                    and (parts[row][2] & room.plan).area > 0.3 * min(room.plan.area, parts[row][2].area)
                )
            else:
                is_bound = draft.kind.shape in ("wall", "door", "window")
                is_near = (
                    low_m < room.height_m - 0.1
                    and high_m > 0.2
                    and (is_bound or room.plan.contains(parts[row][2].centroid))
                )
            if is_near:
                room.drafts.append(draft)
    return rooms


def _headroom_m(evidence: Evidence, plan: shapely.Polygon, floor_m: float) -> float | None:
    """The usual height of what covers the plan or, if its ceiling was not scanned, of the walls all round it."""
    west_m, south_m, east_m, north_m = plan.bounds
    box_m = np.array([(west_m - 0.3, south_m - 0.3, floor_m + _CUT_M), (east_m + 0.3, north_m + 0.3, floor_m + 40)])
    rows, xyz_m = evidence.lattice.within(np.zeros(3), np.eye(3), *box_m)
    raster = Raster.around(box_m, max(0.4, evidence.cell_m))
    over_m = xyz_m[evidence.having("ceiling", "vault", "roof", "slab", "beam")[evidence.kind[rows]]]
    lowest_m = np.full(raster.shape, np.inf)
    np.minimum.at(lowest_m.reshape(-1), raster.index(over_m), over_m[:, 2])
    inside_m = lowest_m.ravel()[shapely.contains_xy(plan, *raster.centres_m(np.ones(raster.shape, bool)).T)]
    if np.isfinite(inside_m).sum() > 0.5 * len(inside_m):
        return median(inside_m[np.isfinite(inside_m)]) - floor_m
    wall_m, highest_m = xyz_m[evidence.having("wall")[evidence.kind[rows]]], np.zeros(raster.shape)
    np.maximum.at(highest_m.reshape(-1), raster.index(wall_m), wall_m[:, 2] - floor_m)
    round_m = raster.at(highest_m, shapely.get_coordinates(shapely.segmentize(plan.exterior, 0.2)))
    is_walled = np.mean(round_m > 1.9) > 0.7 and plan.area < 80
    return median(round_m[round_m > 1.9]) if is_walled else None
