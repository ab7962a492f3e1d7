"""Buildings, their storeys and their rooms, and which of them each element belongs to."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.shapes import Mesh
from hbim.geometry.groups import median, rows_by
from hbim.geometry.rasters import bounds_m
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import Evidence
from hbim.reconstruction.partition.areas import Area
from hbim.reconstruction.rooms import Room, find_rooms, furnish

_FABRIC = ("wall", "slab", "ceiling", "roof", "vault", "arch", "column", "beam", "mass")
_OUTDOORS = ("surface", "plant")
_STOREY_M, _SPLIT_LEVEL_M, _SPLIT_LEVEL_M2 = 1.9, 0.7, 8.0


@dataclass(eq=False)
class Level:
    """A storey, with the rows of its drafts."""

    elevation_m: float
    rows: list[int] = field(default_factory=list)
    rooms: list[Room] = field(default_factory=list)


@dataclass(eq=False)
class Block:
    """A building."""

    plan: shapely.Geometry
    levels: list[Level]


def find_blocks(evidence: Evidence, drafts: list[Draft], meshes: list[Mesh], areas: list[Area]) -> list[Block]:
    """Fabric that stands together is one building, largest first. The landscape and what stands in it are in none."""
    if not drafts:
        return []
    plans = np.array([shapely.convex_hull(shapely.linestrings(mesh.vertices_m[:, :2])) for mesh in meshes])
    heights_m = np.array([bounds_m(mesh.vertices_m)[:, 2] for mesh in meshes])
    shapes = np.array([draft.kind.shape for draft in drafts])
    is_fabric = np.isin(shapes, _FABRIC)
    wholes = shapely.get_parts(shapely.union_all(shapely.buffer(plans[is_fabric], 0.5, quad_segs=1)))
    wholes = wholes[np.argsort(-shapely.area(wholes), kind="stable")]
    # A stray wall or post is not a building of its own.
    wholes = wholes[: max(np.count_nonzero(shapely.area(wholes) > 25), 1)]
    if len(wholes) == 0:
        return []
    (_, nearest), away_m = shapely.STRtree(wholes).query_nearest(plans, return_distance=True, all_matches=False)
    nearest[np.isin(shapes, _OUTDOORS) | (~is_fabric & (away_m > 2.0))] = -1
    blocks, tree, areas_of = [], shapely.STRtree(plans), rows_by(_homes(areas, wholes), len(wholes))
    for plan, rows, own_areas in zip(wholes, rows_by(nearest, len(wholes)), areas_of):
        if not is_fabric[rows].any():
            continue
        floors = [drafts[row] for row in rows if shapes[row] == "slab" and len(drafts[row].samples)]
        elevations_m = _elevations_m(evidence, floors, heights_m[rows[is_fabric[rows]]])
        levels = [Level(elevation_m) for elevation_m in elevations_m]
        for row in rows:
            at_m = _floor_m(evidence, drafts[row]) if drafts[row] in floors else heights_m[row, 0]
            if shapes[row] in ("ceiling", "roof", "vault", "arch", "beam", "window"):
                at_m -= (
                    0.5 if shapes[row] == "window" else 1.5
                )  # What hangs or spans belongs with the floor beneath it.
            levels[_level_at(elevations_m, at_m)].rows.append(int(row))
        walls = [(drafts[row], plans[row]) for row in rows if shapes[row] == "wall"]
        rooms = find_rooms(evidence, floors, walls, [areas[row] for row in own_areas])
        furnish(rooms, drafts, tree, heights_m)
        for room in rooms:
            levels[_level_at(elevations_m, room.floor_m)].rooms.append(room)
        blocks.append(Block(plan, levels))
    return blocks


def _homes(areas: list[Area], wholes: Array) -> Ints:
    """Each area's building, or -1. A yard lies outside its building's plan, and within its hull."""
    hulls, homes = shapely.STRtree(shapely.convex_hull(wholes)), np.full(len(areas), -1)
    for row, area in enumerate(areas):
        at = area.plan.representative_point()
        if len(about := np.sort(hulls.query(at, "within"))):
            homes[row] = about[shapely.distance(wholes[about], at).argmin()]
    return homes


def _level_at(elevations_m: list[float], height_m: float) -> int:
    """A storey takes in what begins somewhat below its floor: a sunken room, or a wall on falling ground."""
    return int(np.searchsorted(elevations_m[1:] - np.minimum(0.45 * np.diff(elevations_m), 1.5), height_m))


def _floor_m(evidence: Evidence, floor: Draft) -> float:
    is_top = evidence.kind[floor.samples] == floor.kind.index
    return median(evidence.xyz_m[floor.samples[is_top] if is_top.any() else floor.samples, 2])


def _elevations_m(evidence: Evidence, floors: list[Draft], heights_m: Floats) -> list[float]:
    """The largest floors set the levels. One between two storeys is a split level, if it is more than a landing."""
    elevations_m: list[float] = []
    for floor in sorted(floors, key=lambda floor: -floor.dimensions["area_m2"].value):
        level_m, area_m2 = _floor_m(evidence, floor), floor.dimensions["area_m2"].value
        apart_m = min((abs(level_m - other_m) for other_m in elevations_m), default=np.inf)
        if (apart_m > _STOREY_M and area_m2 > 3) or (apart_m > _SPLIT_LEVEL_M and area_m2 > _SPLIT_LEVEL_M2):
            elevations_m.append(round(level_m, 3))
    # Walls that go on far below the lowest floor show a storey whose own floor was not seen.
    lowest_m = float(np.quantile(heights_m[:, 0], 0.05))
    if lowest_m < min(elevations_m, default=np.inf) - 2.5:
        elevations_m.append(round(lowest_m, 3))
    return sorted(elevations_m)
