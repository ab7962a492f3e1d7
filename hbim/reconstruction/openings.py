"""Where the doors and windows are: from their labels, and from the holes in walls, since glass returns nothing."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import shapely
from scipy import ndimage

from hbim.geometry.groups import commonest, median, quantile
from hbim.geometry.outlines import offset
from hbim.geometry.rasters import opened
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.evidence import Evidence, Kind
from hbim.reconstruction.hosting import Opening, in_plan, is_in_wall, labelled_openings, plan_reach
from hbim.reconstruction.plates import Plate
from hbim.reconstruction.profiles import Profile, profile_of
from hbim.taxonomy import concept

_WIDEST_BARE_DOOR_M = 2.2  # A wider way through a wall, with no leaf to be seen, is only a passage.
_SMALLEST_M = {"door": (0.45, 1.2), "window": (0.25, 0.25)}
_REPEAT_M = 0.3  # How far outside a plate another's opening may lie, and still be its own.
_SQUARE_M = 4.0
_Squares = defaultdict[tuple[int, ...], list[Opening]]  # The openings that reach into each square of the plan.


def find_openings(evidence: Evidence, plates: list[Plate], kind_of: Callable[[str], Kind]) -> list[Opening]:
    """The wanted openings, which each plate's outline then takes in; all other holes are left out of it.

    `kind_of` gives the kind of a hub concept by its key.
    """
    hosts = [plate for plate in plates if not plate.is_trim]
    reaches = shapely.STRtree([plan_reach(plate) for plate in hosts])
    parts = labelled_openings(evidence, hosts, reaches)
    openings, squares = list[Opening](), _Squares(list)
    for plate in hosts:
        if plate.outline.is_empty:
            continue
        found = _with_holes(evidence, plate, parts[plate])
        found = [opening for opening in found if not _is_repeat(opening, squares)]
        if found:
            plate.outline = shapely.union_all([plate.outline, *(_surround(opening) for opening in found)])
        for opening in found:
            opening.kind = _kind(evidence, opening, kind_of)
            _clear_way(opening, [hosts[k] for k in np.sort(reaches.query(plan_reach(plate), "intersects"))])
            is_passage = opening.kind.shape == "door" and np.ptp(opening.profile.ring_m[:, 0]) > _WIDEST_BARE_DOOR_M
            if opening.kind.is_wanted and not (is_passage and len(opening.points) * evidence.spacing_m**2 < 1.5):
                openings.append(opening)
                _note(opening, squares)
            else:
                plate.outline -= opening.profile.polygon
    return openings


def _note(opening: Opening, squares: _Squares) -> None:
    reach = in_plan(opening.plate, opening.profile.polygon.bounds, _REPEAT_M)
    west, south, east, north = (int(edge_m // _SQUARE_M) for edge_m in reach.bounds)
    for square in product(range(west, east + 1), range(south, north + 1)):
        squares[square].append(opening)


def _is_repeat(opening: Opening, earlier: _Squares) -> bool:
    """Whether it is an earlier opening again, seen in a second plate of the same thick wall. That one absorbs it."""
    plate, profile = opening.plate, opening.profile
    middle_m = to_site(plate.placement, np.array([*(profile.low_m + profile.high_m) / 2, plate.leaves[-1].depth_m / 2]))
    for other in earlier[tuple(int(at_m // _SQUARE_M) for at_m in middle_m[:2])]:
        if abs(other.plate.face.normal @ plate.face.normal) > 0.97:
            u_m, v_m, w_m = to_local(other.plate.placement, middle_m)
            is_level = -_REPEAT_M < w_m < other.plate.deepest_m + _REPEAT_M
            if is_level and shapely.contains_xy(other.profile.polygon, u_m, v_m):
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
    if kind and not is_either and (not evidence.is_predicted or evidence.is_vouched(opening.points)):
        return kind
    (width_m, height_m), sill_m = opening.profile.high_m - opening.profile.low_m, _sill_m(evidence, opening)
    may_have_step = 0.9 < width_m < 2.2 or (kind is not None and kind.shape == "door" and 0.9 < width_m < 2.6)
    is_middle = (
        (opening.local_m[:, :2] > opening.profile.low_m + 0.2) & (opening.local_m[:, :2] < opening.profile.high_m - 0.2)
    ).all(axis=1)
    has_leaf = (
        kind is not None and kind.shape == "door" and is_middle.sum() * evidence.spacing_m**2 > 0.3 * width_m * height_m
    )
    named = kind_of(
        "door" if height_m > 1.5 and sill_m < (0.8 if has_leaf else 0.35 if may_have_step else 0.05) else "window"
    )
    if kind and is_either:
        return replace(kind, concept_id=named.concept_id, shape=named.shape)
    return kind if kind and kind.shape == named.shape else named


def _sill_m(evidence: Evidence, opening: Opening) -> float:
    """How far the opening begins above the higher floor beside it, or above the foot of its wall."""
    plate, low_m, high_m = opening.plate, opening.profile.low_m, opening.profile.high_m
    box_m = np.array([(low_m[0], low_m[1] - 0.35, -0.6), (high_m[0], low_m[1] + 0.3, plate.leaves[-1].depth_m + 0.6)])
    near, near_m = evidence.within(plate.placement, box_m)
    floor_m = near_m[evidence.having("slab", "surface", "stair")[evidence.kind[near]]]
    sides_m = floor_m[floor_m[:, 2] < -0.05, 1], floor_m[floor_m[:, 2] > plate.leaves[-1].depth_m + 0.05, 1]
    levels_m = [median(side_m) for side_m in sides_m if plate.is_upright and len(side_m) > evidence.count_of(0.1)]
    return float(low_m[1] - max(levels_m, default=plate.outline.bounds[1]))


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
    rows, local_m = evidence.within(plate.placement, box_m)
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
    gap, gaps = ndimage.label(opened(is_clear) if opened(is_clear).any() else is_clear)
    if gaps == 0 or np.count_nonzero(is_clear) < 4 or is_clear.mean() > 0.65 or (low_m < raster.low_m).any():
        return part.profile
    box = ndimage.find_objects(gap)[commonest(gap[gap > 0]) - 1]
    ends_m = raster.low_m + (first + np.array([(span.start - 0.8, span.stop + 0.8) for span in box]).T) * raster.cell_m
    return Profile(np.maximum(low_m, ends_m[0]), np.minimum(high_m, ends_m[1]))


def _is_plausible(evidence: Evidence, part: Opening) -> bool:
    """Of a size that can be used, and not just a stain or an open leaf on a wall that carries on behind it."""
    plate, sizes_m = part.plate, part.profile.high_m - part.profile.low_m
    if part.kind is None or (sizes_m < _SMALLEST_M[part.kind.shape]).any() or is_in_wall(plate, part.local_m).sum() < 4:
        return False
    spots_m = part.profile.low_m + sizes_m * (np.indices((6, 6)).reshape(2, -1).T + 0.6) / 6.2
    walled = plate.raster.at(plate.seen, spots_m).mean()
    return bool(
        walled < 0.62 and sizes_m.min() > 0.35 and sizes_m.max() < 5.5 if evidence.is_predicted else walled < 0.85
    )


def _surround(opening: Opening) -> shapely.Geometry:
    """The opening, with the strips between it and the wall about it, which its frame hid."""
    own = opening.profile.polygon.envelope
    near = opening.plate.outline & offset(own, 0.5)
    return own | (offset(offset(near | own, 0.16), -0.16) & offset(own, 0.3))
