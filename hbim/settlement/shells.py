"""A building at LoD200: walls of an assumed thickness under plane roofs, with any passage left open."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.ids import global_id
from hbim.core.shapes import Cylinder, Extrusion, Placement, Shape
from hbim.core.site import Building, Dimension, Storey
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.groups import median, rows_by
from hbim.geometry.outlines import offset
from hbim.geometry.solids import joined, mesh_of, to_local
from hbim.geometry.triangles import TriangleTree
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.drafts import UP, assumed, measured, placed, vector
from hbim.settlement.footprints import sturdy
from hbim.settlement.grids import rings_of
from hbim.settlement.houses import House, Volume
from hbim.settlement.pieces import Piece
from hbim.settlement.plan import Plan

_WALL_M, _DECK_M = 0.4, 0.2
_REACH_M = 1.0  # A point further than this from its building's shell is not modelled.
_ON_SHELL_M = 0.4
_Clips = tuple[Placement, ...]
_Part = tuple[str, list[Shape], dict[str, Dimension]]


def shell_of(plan: Plan, house: House, guid: str, code: str) -> tuple[Building, list[Piece]]:
    """The building and its elements, each with its points."""
    count = int(house.facts["storeys"])
    rise_m = max(float(house.facts["eaves_m"]), 1.0) / count
    storeys = tuple(
        Storey(global_id(guid, "storey", k), f"{code} level {k}", round(house.ground_m + k * rise_m, 2))
        for k in range(count)
    )
    masses: list[Shape] = []
    parts = list(_posts(plan, house)) if house.is_open_sided else []
    for volume in house.volumes:
        if volume.taper < 1:
            parts += _tower(house, volume, masses)
            continue
        parts += _roof(volume, volume.facets)
        if house.is_open_sided:
            masses += parts[-1][1]
        else:
            parts += _walls(house, volume, masses)
    pieces: list[Piece] = []
    for key, shapes, dimensions in parts:
        number = 1 + sum(each.key == key for each in pieces)
        piece = Piece(global_id(guid, key, number), f"{code} {{}} {number}", key, shapes, dimensions)
        if len(piece.mesh.faces):
            foot_m = piece.mesh.vertices_m[:, 2].min() + _DECK_M + 0.3
            piece.storey = next((each for each in storeys[::-1] if each.elevation_m <= foot_m), storeys[0]).global_id
            pieces.append(piece)
    _share_points(plan, house, pieces)
    return Building(guid, code, storeys, rings_of(house.footprint), tuple(masses), house.facts), pieces


def _extruded(polygon: shapely.Polygon, placement: Placement, depth_m: float, clips: _Clips = ()) -> Extrusion:
    outline_m, *holes_m = rings_of(polygon)
    return Extrusion(placement, outline_m, round(depth_m, 3), tuple(holes_m), clips=clips)


def _prisms(plan: shapely.Geometry, from_m: float, to_m: float, clips: _Clips = ()) -> list[Shape]:
    if to_m - from_m < 0.05:
        return []
    foot = Placement(vector(UP * from_m))
    return [_extruded(each, foot, to_m - from_m, clips) for each in sturdy(plan, 0.1, 0.1)]


def _rim(plan: shapely.Geometry) -> shapely.Geometry:
    return plan.difference(offset(plan, -_WALL_M))


def _deck(row: Floats, near: shapely.Point) -> tuple[Placement, Placement]:
    """The frames of a roof plane's underside and of its top."""
    (a, b, c), (x_m, y_m) = row.tolist(), shapely.get_coordinates(near)[0].tolist()
    normal, top_m = np.array([-a, -b, 1.0]) / math.hypot(a, b, 1.0), (x_m, y_m, a * x_m + b * y_m + c)
    under = placed(top_m - _DECK_M * normal, normal)
    return under, Placement(top_m, under.x_axis, under.z_axis)


def _lifted(polygon: shapely.Polygon, row: Floats, frame: Placement) -> shapely.Polygon:
    """A polygon of the plan, raised onto a plane and seen in that plane's frame."""
    return shapely.transform(
        polygon, lambda xy_m: to_local(frame, np.column_stack([xy_m, xy_m @ row[:2] + row[2]]))[:, :2]
    )


def _roof(volume: Volume, facets: list[shapely.Geometry]) -> list[_Part]:
    shapes: list[Shape] = []
    area_m2 = 0.0
    for row, facet in zip(volume.roof.planes, facets):
        for polygon in sturdy(facet, 0.1, 0.1):
            under, _ = _deck(row, polygon.centroid)
            sloped = _lifted(polygon, row, under)
            shapes.append(_extruded(sloped, under, _DECK_M))
            area_m2 += sloped.area
    return [
        ("roof", shapes, measured(area_m2=area_m2, slope_deg=volume.roof.pitch_deg) | {"thickness_m": assumed(_DECK_M)})
    ]


def _walls(house: House, volume: Volume, masses: list[Shape]) -> Iterator[_Part]:
    plan = volume.outline if house.footprint is house.outline else volume.outline.intersection(house.footprint)
    if plan.area < 0.5:
        return
    is_level, centre = volume.top_m == volume.eaves_m, plan.centroid
    under, over = ((), ()) if is_level else zip(*(_deck(row, centre) for row in volume.roof.planes))
    from_m, thickness = house.base_m, {"thickness_m": assumed(_WALL_M)}
    if house.passage and house.passage.intersects(plan):
        from_m, piers = house.soffit_m, offset(offset(plan.difference(house.passage), -0.15), 0.15)
        masses += _prisms(piers, house.base_m, from_m)
        yield "wall", _prisms(_rim(piers), house.base_m, from_m), measured(height_m=from_m - house.ground_m) | thickness
        yield "floor", _prisms(offset(plan, -_WALL_M), from_m, from_m + _DECK_M), {"thickness_m": assumed(_DECK_M)}
    masses += _prisms(plan, from_m, volume.top_m + (not is_level), over)
    walls = _prisms(_rim(plan), from_m, volume.top_m - _DECK_M if is_level else volume.top_m + 1, under)
    yield "wall", walls, measured(length_m=plan.length, height_m=volume.top_m - max(from_m, house.ground_m)) | thickness


def _tower(house: House, volume: Volume, masses: list[Shape]) -> list[_Part]:
    """Walls that lean in towards the top."""
    centre_m, top_m = np.array(volume.outline.centroid.coords[0]), volume.top_m - _DECK_M

    def tapered(prisms: list[Shape]) -> list[Shape]:
        meshes = [mesh_of([prism]) for prism in prisms]
        for mesh in meshes:
            is_top = mesh.vertices_m[:, 2] > top_m - 0.01
            mesh.vertices_m[is_top, :2] = centre_m + volume.taper * (mesh.vertices_m[is_top, :2] - centre_m)
        return list[Shape](meshes)

    masses += tapered(_prisms(volume.outline, house.base_m, volume.top_m))
    sizes = measured(length_m=volume.outline.length, height_m=top_m - house.ground_m) | {
        "thickness_m": assumed(_WALL_M)
    }
    crown = shapely.transform(volume.outline, lambda xy_m: centre_m + volume.taper * (xy_m - centre_m))
    return [
        ("wall", tapered(_prisms(_rim(volume.outline), house.base_m, top_m)), sizes),
        *_roof(volume, volume.roof.facets(crown)),
    ]


def _posts(plan: Plan, house: House) -> Iterator[_Part]:
    xyz_m = plan.xyz_m[house.points[plan.at_eye[house.points]]].astype(float)
    for rows in rows_by(connected_clusters(xyz_m, 0.25)) if len(xyz_m) else []:
        centre_m = xyz_m[rows, :2].mean(axis=0)
        radius_m = max(median(np.hypot(*(xyz_m[rows, :2] - centre_m).T)), 0.05)
        length_m = float(house.volumes[0].roof.heights_m(centre_m[None])[0]) - _DECK_M - house.base_m
        if len(rows) >= 8 and radius_m < 0.5 and length_m > 1:
            post = Cylinder(placed(np.array([*centre_m, house.base_m]), UP), radius_m, length_m)
            yield "column", [post], measured(radius_m=radius_m, height_m=length_m)


def _share_points(plan: Plan, house: House, pieces: list[Piece]) -> None:
    if not pieces or len(house.points) == 0:
        return
    mesh = joined([piece.mesh for piece in pieces])
    of_face = np.repeat([*range(len(pieces)), -1], [*(len(piece.mesh.faces) for piece in pieces), 1])
    points = np.concatenate([house.points, house.near])
    xyz_m = plan.xyz_m[points]
    voxels = voxelise(xyz_m, 0.3)
    hits = TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m[voxels.first], _REACH_M)
    owner, near = of_face[hits.face][voxels.of_member], slice(len(house.points), None)
    owner[near][hits.distance_m[voxels.of_member[near]] > _ON_SHELL_M] = -1
    for piece, rows in zip(pieces, rows_by(owner, len(pieces))):
        piece.points = points[rows]
