"""Ragged rings of cells made into clean polygons, their edges on known lines where there are any."""

import numpy as np
import shapely

from hbim.core.arrays import Floats, Mask
from hbim.core.shapes import Extrusion, Placement
from hbim.geometry.rasters import Raster

NO_LINES = np.empty((0, 2, 2))
_SHORTEST_EDGE_M = 0.006
Line = tuple[float, float, float]  # a u + b v = c, with (a, b) of unit length


def outline_of(raster: Raster, mask: Mask, lines_m: Floats = NO_LINES, least_m2: float = 0.0) -> shapely.Geometry:
    """The cells as polygons. Edges move onto the (n, 2, 2) segments `lines_m`, or square to the raster, if close."""
    polygons = []
    for rings in raster.rings_m(mask):
        shell, *holes = (_straightened(ring, raster, lines_m) for ring in rings)
        if len(shell) >= 3:
            holes_m = [np.round(hole, 4) for hole in holes if len(hole) >= 3]
            polygons.append(_valid(shapely.Polygon(np.round(shell, 4), holes_m)))
    whole = polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)
    return shapely.MultiPolygon(polygons_in(whole, least_m2))


def _valid(geometry: shapely.Geometry) -> shapely.Geometry:
    """A repair leaves hairline spikes that break later overlays, unless it is snapped to a grid."""
    if geometry.is_valid:
        return geometry
    repaired = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    return shapely.set_precision(shapely.set_precision(repaired, 1e-4), 0)


def polygons_in(geometry: shapely.Geometry, least_m2: float = 0.0) -> list[shapely.Polygon]:
    """The polygons of any geometry that are larger than `least_m2`."""
    if isinstance(geometry, shapely.Polygon):
        return [geometry] if geometry.area > least_m2 else []
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return list(parts[shapely.area(parts) > least_m2])


def offset(geometry: shapely.Geometry, distance_m: float) -> shapely.Geometry:
    """The geometry grown or shrunk, with sharp corners."""
    with np.errstate(all="ignore"):  # GEOS divides by zero at a straight vertex, and copes.
        return _valid(shapely.buffer(geometry, distance_m, join_style="mitre", mitre_limit=3.0))


def without_slivers(geometry: shapely.Geometry, width_m: float, least_m2: float = 0.0) -> list[shapely.Polygon]:
    """Polygons with no part narrower than `width_m`, no crack, no rings that touch and no very short edge."""
    solid = offset(offset(offset(geometry, -width_m / 2), width_m / 2 + _SHORTEST_EDGE_M), -_SHORTEST_EDGE_M)
    solid = shapely.simplify(solid, _SHORTEST_EDGE_M / 2)
    polygons = []
    for polygon in polygons_in(solid, least_m2):
        shell, *holes = (_spaced(ring) for ring in open_rings_m(polygon))
        if len(shell) >= 3:
            polygons.append(shapely.Polygon(shell, [hole for hole in holes if len(hole) >= 3]))
    return [polygon for polygon in polygons if polygon.is_valid]


def extruded(polygon: shapely.Polygon, placement: Placement, depth_m: float) -> Extrusion:
    """The polygon as the profile of an extrusion."""
    outline_m, *holes_m = open_rings_m(shapely.orient_polygons(polygon))
    return Extrusion(placement, outline_m, float(depth_m), tuple(holes_m))


def rectangle_m(low_m: Floats, high_m: Floats) -> Floats:
    """The four corners, anticlockwise."""
    return np.array([low_m[:2], (high_m[0], low_m[1]), high_m[:2], (low_m[0], high_m[1])], float)


def open_rings_m(polygon: shapely.Polygon) -> list[Floats]:
    """The outer ring and then the holes, without their repeated last points."""
    if not shapely.get_num_interior_rings(polygon):
        return [shapely.get_coordinates(polygon)[:-1]]
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygon)]


def _spaced(ring_m: Floats) -> Floats:
    while len(ring_m) >= 3:
        lengths_m = np.hypot(*(ring_m - np.concatenate([ring_m[-1:], ring_m[:-1]])).T)
        if lengths_m.min() >= _SHORTEST_EDGE_M:
            break
        ring_m = np.delete(ring_m, lengths_m.argmin(), axis=0)
    return ring_m


def _straightened(ring_m: Floats, raster: Raster, lines_m: Floats) -> list[tuple[float, float]]:
    cell_m = raster.cell_m
    first = int((ring_m[:-1, 0] + ring_m[:-1, 1]).argmin())  # Starting at a corner leaves no vertex in mid-edge.
    ring_m = np.concatenate([ring_m[first:-1], ring_m[: first + 1]])
    line = shapely.linestrings(ring_m[:, 0], ring_m[:, 1], np.arange(len(ring_m)))  # z carries each vertex's row.
    corners = shapely.get_coordinates(shapely.simplify(line, 1.15 * cell_m, preserve_topology=False), include_z=True)
    if len(corners) < 5:
        corners = shapely.get_coordinates(shapely.simplify(line, 0.3 * cell_m, preserve_topology=False), include_z=True)
    if len(corners) < 4:
        return []
    rows, points = corners[:, 2].astype(int).tolist(), corners[:, :2].tolist()
    edges: list[tuple[Line, list[float], list[float]]] = []
    followed = _known_lines(corners[:, :2], cell_m, lines_m)
    for k, known in enumerate(followed):
        (u0, v0), (u1, v1) = points[k : k + 2]
        length_m = ((u1 - u0) ** 2 + (v1 - v0) ** 2) ** 0.5
        before, after = followed[k - 1], followed[(k + 1) % len(followed)]
        is_corner = before is not None and after is not None and abs(before[0] * after[0] + before[1] * after[1]) < 0.7
        if known is None and length_m < (6.5 if is_corner else 2.2 * (len(points) > 7)) * cell_m:
            continue  # A corner that the cells have cut off.
        own = known or _own_line(ring_m[rows[k] : rows[k + 1] + 1], length_m, raster)
        if edges and edges[-1][0] == own:
            edges[-1] = (own, edges[-1][1], points[k + 1])
        else:
            edges.append((own, points[k], points[k + 1]))
    if len(edges) < 3:
        return [(u, v) for u, v in points[:-1]]
    return [vertex for k in range(len(edges)) for vertex in _meeting(edges[k - 1], edges[k], cell_m)]


def _known_lines(corners_m: Floats, cell_m: float, lines_m: Floats) -> list[Line | None]:
    """For each edge, the segment that it follows."""
    if len(lines_m) == 0:
        return [None] * (len(corners_m) - 1)
    along = lines_m[:, 1] - lines_m[:, 0]
    lengths_m = np.maximum(np.hypot(*along.T), 1e-9)
    along = along / lengths_m[:, None]
    across = along[:, ::-1] * (-1, 1)
    offsets_m = (across * lines_m[:, 0]).sum(axis=1)
    away_m, on_m = corners_m @ across.T - offsets_m, corners_m @ along.T - (along * lines_m[:, 0]).sum(axis=1)
    run_m = np.abs(on_m[1:] - on_m[:-1])
    shared_m = np.minimum(np.maximum(on_m[1:], on_m[:-1]), lengths_m + cell_m) - np.maximum(
        np.minimum(on_m[1:], on_m[:-1]), -cell_m
    )
    follows = (
        (np.maximum(np.abs(away_m[1:]), np.abs(away_m[:-1])) < 2 * cell_m)
        & (np.abs(away_m[1:] - away_m[:-1]) < 0.6 * run_m)
        & (shared_m > 0.25 * run_m)
    )
    cost = np.where(follows, np.abs(away_m[1:] + away_m[:-1]) / cell_m - 2 * shared_m / (run_m + 1e-9), np.inf)
    table = np.column_stack([across, offsets_m])
    return [tuple(table[best].tolist()) if follows[k, best] else None for k, best in enumerate(cost.argmin(axis=1))]


def _own_line(run_m: Floats, length_m: float, raster: Raster) -> Line:
    middle_m = run_m.sum(axis=0) / len(run_m)
    (du, dv), (u, v) = (run_m[-1] - run_m[0]).tolist(), middle_m.tolist()
    if min(abs(du), abs(dv)) < min(1.2 * raster.cell_m, 0.35 * length_m):
        axis = int(abs(dv) < abs(du))
        # The outermost points fix an edge more closely than the cells that hold them.
        ends_m = [] if raster.extent_m is None else raster.extent_m[:, axis].tolist()
        at_m = next(
            (end_m for end_m in ends_m if abs(end_m - middle_m[axis]) < 0.6 * raster.cell_m), float(middle_m[axis])
        )
        return 1.0 - axis, float(axis), at_m
    return -dv / length_m, du / length_m, (du * v - dv * u) / length_m


def _meeting(
    before: tuple[Line, list[float], list[float]], after: tuple[Line, list[float], list[float]], cell_m: float
) -> list[tuple[float, float]]:
    """Where two edges meet: at the crossing of their lines if that is near, and otherwise by a short step."""
    ((a, b, c), _, end), ((d, e, f), start, _) = before, after
    if abs(determinant := a * e - b * d) > 1e-6:
        u, v = (c * e - b * f) / determinant, (a * f - c * d) / determinant
        if np.hypot(u - (end[0] + start[0]) / 2, v - (end[1] + start[1]) / 2) < 3.5 * cell_m:
            return [(u, v)]
    from_end_m, from_start_m = a * end[0] + b * end[1] - c, d * start[0] + e * start[1] - f
    return [
        (end[0] - a * from_end_m, end[1] - b * from_end_m),
        (start[0] - d * from_start_m, start[1] - e * from_start_m),
    ]
