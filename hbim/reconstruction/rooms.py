"""Spaces: the covered parts of a floor that its fitted walls divide, and the scenes that no walls enclose."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.geometry.density import strays
from hbim.geometry.groups import median
from hbim.geometry.outlines import offset, outline_of, without_slivers
from hbim.geometry.rasters import Raster, closed, without_holes
from hbim.geometry.solids import mesh_of, to_manifold
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import Evidence
from hbim.reconstruction.partition.areas import Area
from hbim.reconstruction.partition.naming import is_passage
from hbim.reconstruction.partition.scenes import areas_in, wall_angle

_CUT_M = 1.4  # The height over the floor at which walls divide it.
_SMALLEST_M2 = 1.5


@dataclass(eq=False)
class Room:
    """`rows` are those of the drafts that bound it or stand in it."""

    plan: shapely.Polygon
    floor_m: float
    height_m: float
    kind: str = "room"
    rows: list[int] = field(default_factory=list)


def scene_areas(evidence: Evidence) -> list[Area]:
    """The scene partition of the labelled samples."""
    rows = np.flatnonzero(~evidence.having("plant", "none")[evidence.kind] & ~strays(evidence.xyz_m))
    if len(rows) == 0:
        return []
    xyz_m, concept_ids = evidence.xyz_m[rows], np.array([kind.concept_id for kind in evidence.kinds], np.uint16)
    return areas_in(xyz_m, concept_ids[evidence.kind[rows]], wall_angle(xyz_m), 1.25 * max(evidence.cell_m, 0.1))


def find_rooms(
    evidence: Evidence, floors: list[Draft], walls: list[tuple[Draft, shapely.Geometry]], areas: list[Area]
) -> list[Room]:
    """The spaces of a building, given its walls with their hulls in plan. No two of them overlap."""
    hulls = shapely.STRtree([hull for _, hull in walls])
    # Walls are cut as they were before their openings, so that a doorway does not join two rooms.
    solids = [to_manifold(mesh_of(wall.shapes)) for wall, _ in walls]
    rooms: list[Room] = []

    def rooms_on(plan: shapely.Geometry, floor_m: float) -> list[shapely.Polygon]:
        plans = np.array([room.plan for room in rooms if abs(room.floor_m - floor_m) < _CUT_M], object)
        return list(plans[shapely.intersects(plan, plans)])

    def free_parts(plan: shapely.Geometry, floor_m: float) -> list[shapely.Polygon]:
        sections = [
            shapely.make_valid(shapely.Polygon(ring))
            for row in hulls.query(plan, "intersects")
            for ring in solids[row].slice(floor_m + _CUT_M).to_polygons()
        ]
        return without_slivers(plan - shapely.union_all(sections + rooms_on(plan, floor_m)), 0.5, _SMALLEST_M2)

    for floor in sorted(floors, key=lambda floor: -len(floor.samples)):
        top_m = evidence.xyz_m[floor.samples[evidence.kind[floor.samples] == floor.kind.index]].astype(float)
        if len(top_m) < evidence.count_of(_SMALLEST_M2):
            continue
        floor_m, raster = median(top_m[:, 2]), Raster.around(top_m, evidence.cell_m)
        plan = offset(outline_of(raster, without_holes(closed(raster.mask(top_m), raster.cells(0.5)))), 0.12)
        for polygon in free_parts(plan, floor_m):
            if height_m := _headroom_m(evidence, polygon, floor_m):
                rooms.append(Room(polygon, floor_m, height_m))
    scenes = shapely.STRtree([area.plan for area in areas])
    kinds = [_kind(room, [areas[row] for row in np.sort(scenes.query(room.plan))]) for room in rooms]
    rooms = [replace(room, kind=kind) for room, kind in zip(rooms, kinds) if kind]
    for area in sorted(areas, key=lambda area: not area.is_covered):
        taken_m2 = sum((plan & area.plan).area for plan in rooms_on(area.plan, area.floor_m))
        if taken_m2 < (0.3 if area.is_covered else 0.6) * area.plan.area:
            parts = [part for part in free_parts(area.plan, area.floor_m) if part.area > 0.25 * area.plan.area]
            rooms += [Room(part, area.floor_m, area.height_m, area.kind) for part in parts]
    return rooms


def _kind(room: Room, areas: list[Area]) -> str | None:
    """The kind of the scene that the room is, or None if it is a floor that the column grid divides further."""
    shared_m2 = {area: (room.plan & area.plan).area for area in areas if abs(room.floor_m - area.floor_m) < _CUT_M}
    held = {area: m2 for area, m2 in shared_m2.items() if m2 > 0.5 * min(area.plan.area, room.plan.area)}
    same = next((area for area, m2 in held.items() if m2 > max(0.7 * room.plan.area, 0.5 * area.plan.area)), None)
    if same and not (same.is_open and len(same.columns_m)):
        return same.kind
    # A covered room within a yard is a shed that the partition missed.
    if any(area.is_open and (area.is_covered or m2 > 0.5 * area.plan.area) for area, m2 in held.items()):
        return None
    return "corridor" if is_passage(room.plan) else "room"


def furnish(rooms: list[Room], drafts: list[Draft], hulls: shapely.STRtree, heights_m: Floats) -> None:
    """Note what bounds each room or stands in it, given each draft's hull in plan and its lowest and highest point."""
    for room in rooms:
        for row in np.sort(hulls.query(room.plan, "dwithin", 0.3)).tolist():
            shape, hull, (low_m, high_m) = drafts[row].kind.shape, hulls.geometries[row], heights_m[row] - room.floor_m
            if shape in ("slab", "ceiling", "roof", "vault"):
                is_level = high_m > -0.3 and low_m < 0.3 + room.height_m * (room.kind != "courtyard")
                is_near = is_level and (hull & room.plan).area > 0.3 * min(room.plan.area, hull.area)
            else:
                is_about = shape in ("wall", "door", "window") or room.plan.contains(hull.centroid)
                is_near = is_about and shape != "surface" and low_m < room.height_m - 0.1 and high_m > 0.2
            if is_near:
                room.rows.append(row)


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
