"""Cells made into footprints with straight walls and, where they are nearly so, square corners."""

import cmath
import math
from itertools import pairwise

import numpy as np
import shapely

from hbim.core.arrays import Floats, Mask
from hbim.geometry.outlines import offset, polygons_in, without_slivers
from hbim.geometry.rasters import Raster
from hbim.settlement.rules import BUILDING

_SQUARE_DEG = 9.0


def regular_outline(raster: Raster, mask: Mask, bearing: float | None = None) -> shapely.Geometry:
    """The cells as polygons. Edges that nearly follow `bearing` (radians) or their commonest direction do so."""
    polygons = []
    for rings in raster.rings_m(mask):
        shell, *holes = (_regular(ring_m, raster.cell_m, bearing) for ring_m in rings)
        if len(shell) >= 3:
            polygon = shapely.Polygon(shell, [hole for hole in holes if len(hole) >= 3])
            polygons.append(shapely.make_valid(polygon, method="structure", keep_collapsed=False))
    return polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)


def sturdy(shape: shapely.Geometry, width_m: float, least_m2: float = 0.0) -> list[shapely.Polygon]:
    """As `without_slivers`. Most shapes have no vertex that near another edge, and are spared its three offsets."""
    if isinstance(shape, shapely.Polygon):
        plain = shapely.simplify(shape, 0.003, preserve_topology=False)
        if shapely.minimum_clearance(plain) >= width_m:
            return polygons_in(plain, least_m2)
    return without_slivers(shape, width_m, least_m2)


def largest(shape: shapely.Geometry) -> shapely.Polygon:
    """The largest polygon in a shape, or an empty one."""
    return max(polygons_in(shape), key=lambda polygon: polygon.area, default=shapely.Polygon())


def main_bearing(ring_m: Floats) -> float:
    """The direction, in radians from east, along or across which most of a closed ring runs."""
    sides = np.diff(ring_m, axis=0) @ (1, 1j)
    turns = np.exp(4j * np.angle(sides))  # Four times the angle makes sides at right angles agree.
    is_alike = np.abs(np.angle(turns[:, None] / turns)) < np.radians(4 * _SQUARE_DEG)
    weights = np.abs(sides) ** 1.5
    best = is_alike[(is_alike @ weights).argmax()]
    return float(np.angle(turns[best] @ weights[best])) / 4


def _regular(ring_m: Floats, cell_m: float, bearing: float | None) -> Floats:
    ring_m = ring_m[:-1]
    first = np.square(ring_m - ring_m.mean(axis=0)).sum(axis=1).argmax()
    ring_m = ring_m.take(np.arange(-1, len(ring_m) + 2) + first, axis=0, mode="wrap")
    smooth_m = (ring_m[:-2] + ring_m[1:-1] + ring_m[2:]) / 3
    line = shapely.linestrings(*smooth_m.T, np.arange(len(smooth_m)))  # z carries each vertex's row.
    corners = shapely.get_coordinates(shapely.simplify(line, 1.4 * cell_m, preserve_topology=False), include_z=True)
    if len(corners) < 5:
        return shapely.get_coordinates(shapely.simplify(line, 0.5 * cell_m))[:-1]
    bearing = main_bearing(corners[:, :2]) if bearing is None else bearing
    points = (smooth_m @ (1, 1j)).tolist()
    edges: list[tuple[complex, complex, int, int]] = []  # A direction, a point, and the rows that it runs between.
    for start, end in pairwise(corners[:, 2].astype(int).tolist()):
        if abs(points[end] - points[start]) < 3.5 * cell_m and len(corners) > 5:
            continue  # A corner that the cells have cut off.
        edge = _edge(points, start, end, cell_m, bearing)
        if (
            edges
            and abs(cmath.phase(edge[0] / edges[-1][0])) < 0.15
            and abs(((edge[1] - edges[-1][1]) / edge[0]).imag) < 1.5 * cell_m
        ):
            edge = _edge(points, edges.pop()[2], end, cell_m, bearing)
        edges.append(edge)
    is_square = [abs(math.sin(2 * (cmath.phase(edge[0]) - bearing))) < 1e-6 for edge in edges]
    if sum(is_square) >= 3 and len(edges) > 4:  # A short, skew edge is a corner that the scan or its labels missed.
        kept = [
            edge
            for edge, square in zip(edges, is_square)
            if square or abs(points[edge[3]] - points[edge[2]]) > 7 * cell_m
        ]
        edges = kept if len(kept) >= 4 else edges
    if len(edges) < 3:
        return corners[:-1, :2]
    vertices = []
    for (before, on_before, _, end), (after, on_after, start, _) in zip(edges[-1:] + edges, edges):
        sine = (before / after).imag
        crossing = on_before + before * ((on_after - on_before) / after).imag / sine if abs(sine) > 0.05 else np.inf
        if abs(crossing - (points[end] + points[start]) / 2) < 6 * cell_m:
            vertices.append(crossing)
        else:
            vertices.append(on_before + before * ((points[end] - on_before) / before).real)
            vertices.append(on_after + after * ((points[start] - on_after) / after).real)
    return np.column_stack([np.real(vertices), np.imag(vertices)])


def _edge(
    points: list[complex], start: int, end: int, cell_m: float, bearing: float
) -> tuple[complex, complex, int, int]:
    trim = min(2, (end - start) // 4)
    run, chord = points[start + trim : end + 1 - trim], points[end] - points[start]
    middle = sum(run) / len(run)
    along = cmath.sqrt(sum((point - middle) ** 2 for point in run))  # The axis of least squares.
    angle = cmath.phase(along if (along * chord.conjugate()).real > 0 else -along)
    square = bearing + round((angle - bearing) / (math.pi / 2)) * math.pi / 2
    off = abs(angle - square)
    is_square = off < math.radians(35) and math.sin(off) * abs(chord) < 2.2 * cell_m
    return cmath.rect(1, square if is_square else angle), middle, start, end


def morphology(footprint: shapely.Polygon) -> tuple[str, str]:
    """The plan's form, from the bites that the rectangle about it has lost, and the measurement behind it."""
    solid = shapely.Polygon(footprint.exterior)
    if (yard_m2 := solid.area - footprint.area) >= max(4.0, 0.03 * solid.area):
        return "courtyard", f"encloses a yard of {yard_m2:.0f} m2"
    turn = np.exp(-1j * main_bearing(shapely.get_coordinates(solid)))
    upright = shapely.transform(solid, lambda xy_m: xy_m @ [[turn.real, turn.imag], [-turn.imag, turn.real]])
    box = upright.envelope
    is_full = upright.area > 0.95 * box.area
    bites = [] if is_full else polygons_in(offset(offset(box.difference(upright), -0.4), 0.4), 0.05 * box.area)
    square = [bite for bite in bites if bite.area > 0.72 * bite.envelope.area]
    fill = upright.area / box.area
    because = f"fills {fill:.0%} of its rectangle, with {len(square)} square notches"
    if not square or len(square) < len(bites):
        return "rectangle" if fill >= BUILDING.rectangle_share else "irregular", because
    if fill + sum(bite.area for bite in bites) / box.area < BUILDING.rectangle_share:
        return "irregular", because
    sides = np.abs(shapely.bounds(bites) - box.bounds) < 0.6  # Which sides of the rectangle each bite touches.
    counts = sorted(sides.sum(axis=1).tolist())
    is_paired = counts == [2, 2] and (sides[0] & sides[1]).any()
    return "L" if counts == [2] else "U" if counts == [1] else "T" if is_paired else "irregular", because
