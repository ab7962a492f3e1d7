"""Where the doors and windows are: from their labels, and from the holes in walls, since glass returns nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Ints
from hbim.geometry.groups import commonest, median, quantile, spread
from hbim.geometry.outlines import offset
from hbim.geometry.rasters import bounds_m, grown, opened
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.evidence import FILLERS, Cluster, Evidence, Kind
from hbim.reconstruction.plates import Plate
from hbim.reconstruction.profiles import Profile, profile_of
from hbim.taxonomy import concept

_PROUD_M = 0.15  # How far a frame may stand out of its wall.
_WIDEST_BARE_DOOR_M = 2.2  # A wider way through a wall, with no leaf to be seen, is only a passage.
_SMALLEST_M = {"door": (0.45, 1.2), "window": (0.25, 0.25)}


@dataclass(eq=False)
class Opening:
    """`local_m` are the labelled `points` in the plate's frame. A bare hole has none, and no kind yet."""

    plate: Plate
    kind: Kind | None
    profile: Profile
    points: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    local_m: Floats = field(default_factory=lambda: np.empty((0, 3)))

    def absorb(self, other: "Opening") -> None:
        """Take the other's points."""
        self.points, self.local_m = np.r_[self.points, other.points], np.r_[self.local_m, other.local_m]


def find_openings(evidence: Evidence, plates: list[Plate], kind_of: Callable[[str], Kind]) -> list[Opening]:
    """The wanted openings, which each plate's outline then takes in; all other holes are left out of it.

    `kind_of` gives the kind of a hub concept by its key.
    """
    hosts = [plate for plate in plates if not plate.is_trim]
    reaches = shapely.STRtree([_plan_reach(plate) for plate in hosts])
    parts: dict[Plate, list[Opening]] = defaultdict(list)
    for kind in evidence.of_shape(*FILLERS):
        for cluster in evidence.clusters(kind, 0.12, 0.1 if evidence.is_predicted else 0.02):
            near = np.sort(reaches.query(shapely.box(*bounds_m(cluster.xyz_m[:, :2]).ravel()), "intersects"))
            if plate := _host([hosts[k] for k in near], cluster):
                local_m = to_local(plate.placement, evidence.cloud_m[cluster.points])
                parts[plate] += _split(evidence, plate, kind, cluster.points, local_m)
    for plate, other in combinations([plate for plate in hosts if parts[plate]], 2):
        if abs(plate.face.normal @ other.face.normal) > 0.999:
            _across_joint(evidence, plate, parts[plate], parts[other])
    openings = []
    for plate in hosts:
        if plate.outline.is_empty:
            continue
        found = _with_holes(evidence, plate, _merged(evidence, plate, parts[plate]))
        found = [opening for opening in found if not _is_repeat(opening, openings)]
        if found:
            plate.outline = shapely.union_all([plate.outline, *(_surround(opening) for opening in found)])
        for opening in found:
            opening.kind = _kind(evidence, opening, kind_of)
            _clear_way(opening, [hosts[k] for k in np.sort(reaches.query(_plan_reach(plate), "intersects"))])
            is_passage = opening.kind.shape == "door" and np.ptp(opening.profile.ring_m[:, 0]) > _WIDEST_BARE_DOOR_M
            if opening.kind.is_wanted and not (is_passage and len(opening.points) * evidence.spacing_m**2 < 1.5):
                openings.append(opening)
            else:
                plate.outline -= opening.profile.polygon
    return openings


def _is_repeat(opening: Opening, earlier: list[Opening]) -> bool:
    """Whether it is an earlier opening again, seen in a second plate of the same thick wall. That one absorbs it."""
    plate, profile = opening.plate, opening.profile
    middle_m = to_site(plate.placement, np.array([*(profile.low_m + profile.high_m) / 2, plate.leaves[-1].depth_m / 2]))
    for other in earlier:
        if abs(other.plate.face.normal @ plate.face.normal) > 0.97:
            local_m, depth_m = (
                to_local(other.plate.placement, middle_m),
                max(leaf.depth_m for leaf in other.plate.leaves),
            )
            if -0.3 < local_m[2] < depth_m + 0.3 and shapely.contains_xy(other.profile.polygon, *local_m[:2]):
                opening.local_m = to_local(other.plate.placement, to_site(plate.placement, opening.local_m))
                other.absorb(opening)
                plate.outline -= profile.polygon
                return True
    return False


def _clear_way(opening: Opening, others: list[Plate]) -> None:
    """A void cuts only its host, so a plate that backs onto the host must leave the opening out of its outline."""
    host = opening.plate
    ring_m = to_site(host.placement, opening.profile.ring_m @ np.eye(2, 3))
    for other in others:
        if other is not host and abs(other.face.normal @ host.face.normal) > 0.97:
            local_m = to_local(other.placement, ring_m)[:, :2]
            inside_m = (local_m + local_m.mean(axis=0)) / 2
            if (
                other.outline.intersects(shapely.multipoints(inside_m))
                and other.raster.at(other.seen, inside_m).mean() < 0.6
            ):
                other.outline -= shapely.Polygon(local_m)


def _kind(evidence: Evidence, opening: Opening, kind_of: Callable[[str], Kind]) -> Kind:
    """A given label stands. Otherwise an opening is a door if it can be walked through."""
    kind = opening.kind
    is_either = kind is not None and concept(kind.concept_id).key == "opening"
    if kind and not is_either and not evidence.is_predicted:
        return kind
    (width_m, height_m), sill_m = opening.profile.high_m - opening.profile.low_m, _sill_m(evidence, opening)
    may_have_step = 0.8 < width_m < 2.2 or (kind is not None and kind.shape == "door" and 0.8 < width_m < 2.6)
    has_leaf = (
        kind is not None
        and kind.shape == "door"
        and len(opening.points) * evidence.spacing_m**2 > 0.6 * width_m * height_m
    )
    named = kind_of(
        "door" if height_m > 1.5 and sill_m < (0.8 if has_leaf else 0.35 if may_have_step else 0.07) else "window"
    )
    if kind and is_either:
        return replace(kind, concept_id=named.concept_id, shape=named.shape)
    return kind if kind and kind.shape == named.shape else named


def _sill_m(evidence: Evidence, opening: Opening) -> float:
    """How far the opening begins above the higher floor beside it, or above the foot of its wall."""
    plate, low_m, high_m = opening.plate, opening.profile.low_m, opening.profile.high_m
    box_m = np.array([(low_m[0], low_m[1] - 0.35, -0.6), (high_m[0], low_m[1] + 0.3, plate.leaves[-1].depth_m + 0.6)])
    near, near_m = evidence.lattice.within(np.array(plate.placement.origin_m), axes_of(plate.placement), *box_m)
    floor_m = near_m[evidence.having("slab", "surface", "stair")[evidence.kind[near]]]
    sides_m = floor_m[floor_m[:, 2] < -0.05, 1], floor_m[floor_m[:, 2] > plate.leaves[-1].depth_m + 0.05, 1]
    levels_m = [median(side_m) for side_m in sides_m if plate.is_upright and len(side_m) > evidence.count_of(0.1)]
    return float(low_m[1] - max(levels_m, default=plate.outline.bounds[1]))


def is_in_wall(plate: Plate, local_m: Floats) -> Floats:
    """Which points lie within the plate's thickness, or nearly."""
    return (local_m[:, 2] > -_PROUD_M) & (local_m[:, 2] < max(leaf.depth_m for leaf in plate.leaves) + _PROUD_M)


def _plan_reach(plate: Plate) -> shapely.Geometry:
    depth_m = max(leaf.depth_m for leaf in plate.leaves)
    (u0, v0), (u1, v1) = plate.raster.low_m, plate.raster.high_m
    corners_m = np.array([(u, v, w) for u in (u0, u1) for v in (v0, v1) for w in (-_PROUD_M, depth_m + _PROUD_M)])
    return shapely.convex_hull(shapely.multipoints(to_site(plate.placement, corners_m)[:, :2]))


def _host(plates: list[Plate], cluster: Cluster) -> Plate | None:
    """The plate with most of the cluster in a gap of its own. A leaf that stands open along a wall is not in it."""
    xyz_m, best, best_score = spread(cluster.xyz_m, 400), None, 0.015
    for plate in plates:
        if not plate.is_upright and (cluster.kind.shape == "door" or plate.face.kind.shape == "slab"):
            continue
        local_m, raster = to_local(plate.placement, xyz_m), plate.raster
        is_near = (local_m[:, :2] > raster.low_m - (0, 3.0 * plate.is_upright)) & (local_m[:, :2] < raster.high_m)
        local_m = local_m[is_in_wall(plate, local_m) & is_near.all(axis=1)]
        if len(local_m):
            is_under = np.logical_or.accumulate(plate.seen[:, ::-1], axis=1)[:, ::-1]
            weights = np.where(~grown(~plate.seen), 0.1, np.where(is_under, 1.0, 0.3))
            if (score := raster.at(weights, local_m).sum() / len(xyz_m)) > best_score:
                best, best_score = plate, score
    return best


def _part(plate: Plate, kind: Kind, points: Ints, local_m: Floats) -> Opening:
    is_set = is_in_wall(plate, local_m)
    low_m, high_m = quantile(local_m[is_set, :2] if is_set.any() else local_m[:, :2], 0.004, 0.996)
    return Opening(plate, kind, Profile(low_m, np.maximum(high_m, low_m + 0.01)), points, local_m)


def _is_divided(evidence: Evidence, plate: Plate, low_m: Floats, high_m: Floats, axis: int) -> bool:
    """Whether a pier, a post or a frame runs along the strip between two parts, which lie apart along `axis`."""
    margin_m = np.eye(2)[1 - axis] * 0.15 * (high_m - low_m)
    depth_m = max(leaf.depth_m for leaf in plate.leaves)
    box_m = np.array([(*(low_m + margin_m), -0.08), (*(high_m - margin_m), depth_m + 0.08)])
    rows, local_m = evidence.lattice.within(np.array(plate.placement.origin_m), axes_of(plate.placement), *box_m)
    along_m = local_m[evidence.having("wall", "column", "object", "beam")[evidence.kind[rows]], 1 - axis]
    return len(np.unique(along_m // evidence.cell_m)) * evidence.cell_m > 0.3 * np.ptp(box_m[:, 1 - axis])


def _split(evidence: Evidence, plate: Plate, kind: Kind, points: Ints, local_m: Floats) -> Iterator[Opening]:
    """Neighbouring frames cluster together, so they are parted wherever a strip of wall shows between them."""
    whole = _part(plate, kind, points, local_m)
    for axis in (0, 1) if plate.is_upright else ():
        sorted_m = np.sort(local_m[is_in_wall(plate, local_m), axis])
        for k in np.flatnonzero(np.diff(sorted_m) > 1.5 * evidence.grain_m):
            low_m, high_m = whole.profile.low_m.copy(), whole.profile.high_m.copy()
            low_m[axis], high_m[axis] = sorted_m[k : k + 2]
            if min(k, len(sorted_m) - k) > 8 and _is_divided(evidence, plate, low_m, high_m, axis):
                for side in (local_m[:, axis] <= sorted_m[k], local_m[:, axis] > sorted_m[k]):
                    yield from _split(evidence, plate, kind, points[side], local_m[side])
                return
    yield whole


def _across_joint(evidence: Evidence, plate: Plate, parts: list[Opening], others: list[Opening]) -> None:
    """Move to the plate those parts of another, in line with it, that belong with one of its own."""
    for other in list(others):
        local_m = to_local(plate.placement, evidence.cloud_m[other.points])
        if other.kind and is_in_wall(plate, local_m).any():
            moved = _part(plate, other.kind, other.points, local_m)
            if any(part.kind == moved.kind and _are_one(evidence, plate, part, moved) for part in parts):
                others.remove(other)
                parts.append(moved)


def _merged(evidence: Evidence, plate: Plate, parts: list[Opening]) -> list[Opening]:
    """Leaves and sashes with nothing but air between them share one opening."""
    is_changing = True
    while is_changing:
        is_changing = False
        for a, b in combinations(parts, 2):
            if a in parts and b in parts and a.kind and a.kind == b.kind and _are_one(evidence, plate, a, b):
                a.absorb(b)
                a.profile, is_changing = _part(plate, a.kind, a.points, a.local_m).profile, True
                parts.remove(b)
    return parts


def _are_one(evidence: Evidence, plate: Plate, a: Opening, b: Opening) -> bool:
    low_m, high_m = np.maximum(a.profile.low_m, b.profile.low_m), np.minimum(a.profile.high_m, b.profile.high_m)
    shared_m, axis = high_m - low_m, int((high_m - low_m).argmin())
    smaller_m = np.minimum(a.profile.high_m - a.profile.low_m, b.profile.high_m - b.profile.low_m)
    if shared_m[1 - axis] < 0.6 * smaller_m[1 - axis] or shared_m[axis] < (-3.0, -1.5)[axis]:
        return False
    if shared_m[axis] > 0:
        return True
    low_m[axis], high_m[axis] = high_m[axis], low_m[axis]
    return not _is_divided(evidence, plate, low_m, high_m, axis)


def _with_holes(evidence: Evidence, plate: Plate, parts: list[Opening]) -> list[Opening]:
    """Labels give an opening where they fill its hole. Otherwise the hole does, and labels about it give its class."""
    openings = []
    for hole in plate.holes:
        low_m, high_m = np.reshape(hole.bounds, (2, 2))
        about = shapely.box(*(low_m - 0.3), *(high_m + 0.3))
        near = [part for part in parts if (part.profile.polygon & about).area > 0.4 * part.profile.polygon.area]
        # Predicted labels run on over piers, so one that reaches well beyond the hole does not speak for it.
        fillers = [part for part in parts if not evidence.is_predicted or about.contains(part.profile.polygon)]
        filled = shapely.union_all([part.profile.polygon for part in fillers if _is_plausible(evidence, part)])
        if not filled.is_empty and (filled & hole).area > 0.6 * hole.area:
            continue
        profile = profile_of(hole.convex_hull, low_m, high_m)
        if (
            (high_m - low_m).min() < 0.3
            or hole.area < 0.7 * profile.polygon.area
            or not (near or (high_m - low_m).min() < 3.0)
        ):
            plate.outline -= hole
            continue
        profile = _to_reveals(evidence, plate, profile)
        opening = Opening(plate, max(near, key=lambda part: len(part.points)).kind if near else None, profile)
        for part in near:
            opening.absorb(part)
            parts.remove(part)
        openings.append(opening)
    for part in sorted(parts, key=lambda part: -len(part.points)):
        own = part.profile.polygon
        shared_m2 = shapely.area(shapely.intersection(own, [other.profile.polygon for other in openings]))
        if shared_m2.sum() > 0.25 * own.area:
            openings[shared_m2.argmax()].absorb(part)
            continue
        part.profile = _clear_part(part)
        if _is_plausible(evidence, part):
            hull = shapely.convex_hull(shapely.linestrings(part.local_m[is_in_wall(plate, part.local_m), :2]))
            part.profile = profile_of(hull, part.profile.low_m, part.profile.high_m)
            openings.append(part)
    return openings


def _to_reveals(evidence: Evidence, plate: Plate, profile: Profile) -> Profile:
    """Move each straight side of a hole from its cells onto the reveal beside it."""
    ends_m, reach_m = np.array([profile.low_m, profile.high_m]), 1.5 * evidence.cell_m
    depth_m = plate.depth_at_m(ends_m.mean(axis=0))
    box_m = np.column_stack([ends_m + np.array([[-reach_m], [reach_m]]), (0.1 * depth_m, 0.9 * depth_m)])
    rows, local_m = evidence.lattice.within(np.array(plate.placement.origin_m), axes_of(plate.placement), *box_m)
    facing, moved_m = np.abs(evidence.normals[rows] @ axes_of(plate.placement).T), ends_m.copy()
    for side, axis in product((0, 1), (0, 1)):
        is_beside = (local_m[:, 1 - axis] > ends_m[0, 1 - axis]) & (local_m[:, 1 - axis] < ends_m[1, 1 - axis])
        out_m = (local_m[is_beside & (facing[:, axis] > 0.9), axis] - ends_m[side, axis]) * (2 * side - 1)
        out_m = out_m[out_m > -min(reach_m, 0.3 * np.ptp(ends_m[:, axis]))]
        if len(out_m) >= 4 and (profile.form == "square" or (profile.form == "arched" and (side, axis) != (1, 1))):
            moved_m[side, axis] += (2 * side - 1) * quantile(out_m, 0.35)[0]
    sizes_m = moved_m[1] - moved_m[0]
    return Profile(moved_m[0], moved_m[1], profile.form, min(profile.rise_m, sizes_m[0] / 2, sizes_m[1] - 0.05))


def _clear_part(part: Opening) -> Profile:
    """Labels spread over splayed reveals and stained plaster, so they are cut back to the gap in the wall's faces."""
    raster, low_m, high_m = part.plate.raster, part.profile.low_m, part.profile.high_m
    first, last = (
        np.clip((end_m - raster.low_m) / raster.cell_m, 0, np.subtract(raster.shape, 1)).astype(int)
        for end_m in (low_m, high_m)
    )
    is_clear = ~part.plate.seen[first[0] : last[0] + 1, first[1] : last[1] + 1]
    gap, gaps = ndimage.label(opened(is_clear))
    if gaps == 0 or is_clear.mean() > 0.65 or (low_m < raster.low_m).any():
        return part.profile
    box = ndimage.find_objects(gap)[commonest(gap[gap > 0]) - 1]
    ends_m = raster.low_m + (first + np.array([(span.start - 0.5, span.stop + 0.5) for span in box]).T) * raster.cell_m
    return Profile(np.maximum(low_m, ends_m[0]), np.minimum(high_m, ends_m[1]))


def _is_plausible(evidence: Evidence, part: Opening) -> bool:
    """Of a size that can be used, and not just a stain or an open leaf on a wall that carries on behind it."""
    plate, sizes_m = part.plate, part.profile.high_m - part.profile.low_m
    if part.kind is None or (sizes_m < _SMALLEST_M[part.kind.shape]).any() or is_in_wall(plate, part.local_m).sum() < 4:
        return False
    spots_m = part.profile.low_m + sizes_m * np.stack(np.mgrid[0.1:0.9:6j, 0.1:0.9:6j], axis=-1).reshape(-1, 2)
    walled = plate.raster.at(plate.seen, spots_m).mean()
    return bool(
        walled < 0.5 and sizes_m.min() > 0.35 and sizes_m.max() < 5.5 if evidence.is_predicted else walled < 0.85
    )


def _surround(opening: Opening) -> shapely.Geometry:
    """The opening, with the strips between it and the wall about it, which its frame hid."""
    own = opening.profile.polygon.envelope
    near = opening.plate.outline & offset(own, 0.5)
    return own | (offset(offset(near | own, 0.16), -0.16) & offset(own, 0.3))
