"""Walls that meet are made to join: the larger runs through the corner, and the smaller butts against it."""

from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.geometry.outlines import polygons_in
from hbim.geometry.solids import to_local, to_site
from hbim.reconstruction.evidence import Evidence
from hbim.reconstruction.plates import Plate

_REACH_M = 0.3  # How far short of a corner a wall may have been seen to stop.
_SLACK_M = 0.02
_HIDDEN_M = 5.0  # The longest stretch of wall that is taken to run on behind a room that was not scanned.


def join_corners(evidence: Evidence, plates: list[Plate]) -> None:
    """Change the outlines of plates given largest first. A corner's masonry is hidden, so only this can supply it."""
    walls = [plate for plate in plates if plate.is_upright and not plate.is_trim]
    runs = np.array([shapely.linestrings(_ends_m(wall)[:, :2]) for wall in walls], object)
    depths_m, normals = (
        np.array([wall.leaves[-1].depth_m for wall in walls]),
        np.array([wall.face.normal for wall in walls]),
    )
    for first, second in sorted(zip(*shapely.STRtree(runs).query(runs, "dwithin", _HIDDEN_M))):
        facing, depth_m = abs(normals[first] @ normals[second]), depths_m[first] + depths_m[second]
        if first < second and facing < 0.85 and runs[first].distance(runs[second]) < depth_m + 2 * _REACH_M:
            _join(walls[first], walls[second])
        elif first < second and facing > 0.9995 and abs(depths_m[first] - depths_m[second]) < 0.03:
            _span(evidence, walls[first], walls[second])


def _ends_m(wall: Plate) -> Floats:
    """The low left and high right corners of the wall's middle plane."""
    corners_m = np.reshape(wall.outline.bounds, (2, 2))
    return to_site(wall.placement, np.column_stack([corners_m, np.full(2, wall.leaves[-1].depth_m / 2)]))


def _span(evidence: Evidence, wall: Plate, other: Plate) -> None:
    """Two lengths of wall in line are one, if neither was seen to end and nothing was seen between them."""
    own_m, other_m = (np.sort(to_local(wall.placement, _ends_m(each)), axis=0) for each in (wall, other))
    (stop_m, bottom_m, _), (start_m, top_m, _) = np.maximum(own_m[0], other_m[0]), np.minimum(own_m[1], other_m[1])
    is_measured, depth_m = wall.leaves[-1].is_measured and other.leaves[-1].is_measured, wall.leaves[-1].depth_m
    if is_measured and stop_m - start_m > 0.3 and top_m - bottom_m > 1.5 and np.abs(own_m - other_m)[:, 2].max() < 0.03:
        box_m = np.array([(start_m - 0.2, bottom_m - 0.2, 0.25 * depth_m), (stop_m + 0.2, top_m + 0.2, 0.75 * depth_m)])
        rows, _ = evidence.within(wall.placement, box_m)
        if len(rows) < 5:
            wall.outline |= shapely.box(start_m - _SLACK_M, bottom_m, stop_m + _SLACK_M, top_m)


def _join(through: Plate, butting: Plate, may_swap: bool = True) -> None:
    heights_m = [np.array(wall.outline.bounds[1::2]) + wall.placement.origin_m[2] for wall in (through, butting)]
    low_m, high_m = max(span_m[0] for span_m in heights_m), min(span_m[1] for span_m in heights_m)
    if high_m - low_m < 0.5:
        return
    z_m, pairs = (low_m + high_m) / 2, ((through, butting), (butting, through))
    depths_m = [_depths_m(wall, _crossings_m(wall, other, z_m, 0, 0)[0, 0], low_m, high_m) for wall, other in pairs]
    across = _Block(through, butting, depths_m[0][2], depths_m[1][2])
    along = _Block(butting, through, depths_m[1][2], depths_m[0][2])
    spans_m = [block.span_m(z_m) for block in (across, along)]
    if min(span_m[1] - span_m[0] for span_m in spans_m) < 0.05:
        return
    sides = [_beside(wall, span_m) for wall, span_m in zip((through, butting), spans_m)]
    # A wall that carries on beyond the other, or that faces outdoors, is not to be interrupted.
    ranks = [
        (len({way for way, _, _ in parts}), wall.face.is_outdoors) for wall, parts in zip((through, butting), sides)
    ]
    if may_swap and ranks[1] > ranks[0]:
        return _join(butting, through, may_swap=False)
    for way, bottom_m, top_m in _shared(*sides):
        block = along.quad(bottom_m, top_m, 0, 0.0, 1)
        stop = way if (block & butting.outline).area > 0.9 * block.area else 1 - way
        _add(through, across.quad(bottom_m, top_m, way, _REACH_M, stop), top_m - bottom_m)
    thinnest = _Block(butting, through, float(depths_m[1].max()), float(depths_m[0].min()))
    for way, bottom_m, top_m in _shared(*sides[::-1]):
        _add(butting, along.quad(bottom_m, top_m, way, _REACH_M, way), top_m - bottom_m)
        filled = across.quad(bottom_m, top_m, 0, 0.0, 1)
        is_square = abs(through.face.normal @ butting.face.normal) < 0.1
        if is_square and (filled & through.outline).area > 0.93 * filled.area:
            is_end = all(side == way for side, _, _ in sides[1])
            twice = thinnest.quad(bottom_m - _SLACK_M, top_m + _SLACK_M, 1 - way, 0.1 * is_end, way)
            if _SLACK_M * (top_m - bottom_m) < (twice & butting.outline).area < 0.7 * butting.outline.area:
                butting.outline -= twice


@dataclass(frozen=True, slots=True)
class _Block:
    """Where a wall passes through the thickness of another, in its own plane. Side 0 is left and side 1 right."""

    wall: Plate
    other: Plate
    depth_m: float
    other_depth_m: float

    def span_m(self, z_m: float) -> tuple[float, float]:
        """The two sides at one height, kept within the other wall even where the two are askew."""
        ends_m = _crossings_m(self.wall, self.other, z_m, self.depth_m, self.other_depth_m)
        return float(ends_m.min(axis=1).max()), float(ends_m.max(axis=1).min())

    def quad(self, bottom_m: float, top_m: float, start: int, beyond_m: float, stop: int) -> shapely.Geometry:
        """From a little beyond one side to the same or the other side, leaning as the other wall does."""
        corners_m = []
        for z_m in (bottom_m, top_m):
            span_m, v_m = self.span_m(z_m), z_m - self.wall.placement.origin_m[2]
            corners_m += [(span_m[start] + (2 * start - 1) * beyond_m, v_m), (span_m[stop], v_m)]
        return shapely.convex_hull(shapely.linestrings(corners_m))


def _depths_m(wall: Plate, u_m: float, low_m: float, high_m: float) -> Floats:
    """The thickness at five heights."""
    heights_m = np.linspace(low_m + 0.2, high_m - 0.2, 5) - wall.placement.origin_m[2]
    return np.array([wall.depth_at_m(np.array([u_m, v_m])) for v_m in heights_m])


def _crossings_m(wall: Plate, other: Plate, z_m: float, depth_m: float, other_depth_m: float) -> Floats:
    """Where along the wall each of its two faces (rows) crosses each of the other's (columns), at one height."""
    origin_m, normal = np.array(wall.placement.origin_m), np.array(other.placement.z_axis)
    starts_m = to_site(wall.placement, np.array([(0, z_m - origin_m[2], 0), (0, z_m - origin_m[2], depth_m)]))
    ahead_m = ((other.placement.origin_m - starts_m) @ normal)[:, None] + (0, other_depth_m)
    return ahead_m / (normal @ wall.placement.x_axis)


def _beside(wall: Plate, span_m: tuple[float, float]) -> list[tuple[int, float, float]]:
    """The side and the heights of each part of the wall that comes up to a corner block."""
    parts, z_m = [], wall.placement.origin_m[2]
    for way, left_m in enumerate((span_m[0] - _REACH_M, span_m[1] + 0.06)):
        for part in polygons_in(wall.outline & shapely.box(left_m, -1e4, left_m + _REACH_M - 0.06, 1e4), 0.03):
            u0_m, v0_m, u1_m, v1_m = part.bounds
            # The mean height falls short of the greatest under a sloping top, which must not lift the corner.
            short_m = v1_m - v0_m - part.area / (u1_m - u0_m)
            if short_m < 0.3 * (v1_m - v0_m):
                parts.append((way, v0_m + z_m, v1_m + z_m - min(2 * short_m, 0.3)))
    return parts


def _shared(
    own: list[tuple[int, float, float]], others: list[tuple[int, float, float]]
) -> list[tuple[int, float, float]]:
    spans = [(way, max(low_m, other[1]), min(high_m, other[2])) for way, low_m, high_m in own for other in others]
    return [span for span in spans if span[2] - span[1] > 0.5]


def _add(wall: Plate, patch: shapely.Geometry, height_m: float) -> None:
    if (patch - wall.outline).area > _SLACK_M * height_m:
        wall.outline |= patch
