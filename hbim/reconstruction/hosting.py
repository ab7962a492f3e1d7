"""Door and window points, given to the wall that they stand in and parted into one group for each opening."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.groups import quantile, spread
from hbim.geometry.rasters import bounds_m, grown
from hbim.geometry.solids import to_local, to_site
from hbim.reconstruction.evidence import FILLERS, Cluster, Evidence, Kind
from hbim.reconstruction.faces import THICKEST_M
from hbim.reconstruction.plates import Plate
from hbim.reconstruction.profiles import Profile

_PROUD_M = 0.15  # How far a frame may stand out of its wall.
_APART_M = (3.0, 1.5)  # The widest gap between parts of one opening, along a wall and up it.


@dataclass(eq=False)
class Opening:
    """`local_m` are the labelled `points` in the plate's frame. A bare hole has none, and no kind yet."""

    plate: Plate
    kind: Kind | None
    profile: Profile
    points: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    local_m: Floats = field(default_factory=lambda: np.empty((0, 3)))

    def absorb(self, other: Opening) -> None:
        """Take the other's points."""
        self.points, self.local_m = np.r_[self.points, other.points], np.r_[self.local_m, other.local_m]


def labelled_openings(evidence: Evidence, hosts: list[Plate], reaches: shapely.STRtree) -> dict[Plate, list[Opening]]:
    """Each host's door and window points, one group for each opening. `reaches` holds each host's `plan_reach`."""
    parts: dict[Plate, list[Opening]] = defaultdict(list)
    for kind in evidence.of_shape(*FILLERS):
        for cluster in evidence.clusters(kind, 0.12, 0.1 if evidence.is_predicted else 0.02):
            near = np.sort(reaches.query(_plan_box(cluster.xyz_m), "intersects"))
            if plate := _host([hosts[k] for k in near], cluster):
                local_m = to_local(plate.placement, evidence.cloud_m[cluster.points])
                parts[plate] += _split(evidence, plate, kind, cluster.points, local_m)
    _join_in_line(evidence, [plate for plate in hosts if parts[plate]], parts)
    return {plate: _merged(evidence, plate, parts[plate]) for plate in hosts}


def is_in_wall(plate: Plate, local_m: Floats) -> Mask:
    """Which points lie within the plate's thickness, or nearly."""
    return (local_m[:, 2] > -_PROUD_M) & (local_m[:, 2] < plate.deepest_m + _PROUD_M)


def plan_reach(plate: Plate) -> shapely.Geometry:
    """The part of the plan in which its doors and windows may lie."""
    return in_plan(plate, (*plate.raster.low_m, *plate.raster.high_m), _PROUD_M)


def in_plan(plate: Plate, box_m: Sequence[float], proud_m: float) -> shapely.Geometry:
    """A rectangle of the plate's face seen from above, through its thickness and `proud_m` past each side."""
    corners_m = np.array(list(product(box_m[::2], box_m[1::2], (-proud_m, plate.deepest_m + proud_m))))
    return shapely.convex_hull(shapely.multipoints(to_site(plate.placement, corners_m)[:, :2]))


def _plan_box(xyz_m: Floats) -> shapely.Polygon:
    return shapely.box(*bounds_m(xyz_m[:, :2]).ravel())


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
    box_m = np.array([(*(low_m + margin_m), -0.08), (*(high_m - margin_m), plate.deepest_m + 0.08)])
    rows, local_m = evidence.within(plate.placement, box_m)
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


def _join_in_line(evidence: Evidence, plates: list[Plate], parts: dict[Plate, list[Opening]]) -> None:
    """Give an opening that runs across a joint to the earlier plate. It may run on from there across the next."""
    boxes = [_plan_box(evidence.cloud_m[np.concatenate([part.points for part in parts[each]])]) for each in plates]
    tree, reach_m = shapely.STRtree(boxes), max(_APART_M) + THICKEST_M + 2 * _PROUD_M
    later = [{k for k in tree.query(box, "dwithin", reach_m).tolist() if k > row} for row, box in enumerate(boxes)]
    for plate, waiting in zip(plates, later):
        while waiting:
            waiting.remove(row := min(waiting))
            other, before = plates[row], len(parts[plate])
            if abs(plate.face.normal @ other.face.normal) > 0.999:
                _across_joint(evidence, plate, parts[plate], parts[other])
            if len(parts[plate]) > before:
                waiting |= later[row]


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
    if shared_m[1 - axis] < 0.6 * smaller_m[1 - axis] or shared_m[axis] < -_APART_M[axis]:
        return False
    if shared_m[axis] > 0:
        return True
    low_m[axis], high_m[axis] = high_m[axis], low_m[axis]
    return not _is_divided(evidence, plate, low_m, high_m, axis)
