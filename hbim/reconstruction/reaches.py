"""A long wall that wanders off one plane is often a few straight reaches, each within the tolerance."""

from itertools import pairwise

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import CENTRE, NORMAL, SPREAD, moments_by, planes_of
from hbim.geometry.groups import rows_by
from hbim.geometry.solids import to_local, to_site
from hbim.reconstruction.drafts import placed
from hbim.reconstruction.evidence import Evidence
from hbim.reconstruction.regions import kinds_by_region, planes_by_region

_SHORTEST_M, _STRIP_M = 3.0, 0.5
_STRAIGHT_SHARE = 0.97  # More than an element needs, which leaves some for its far side and its trim.


def in_reaches(evidence: Evidence, region: Ints) -> tuple[Ints, Ints, dict[int, list[Floats]]]:
    """The regions with such walls cut at upright joints, each new region's old one, and the old ones' joints."""
    planes, region = planes_by_region(evidence, region), region.copy()
    whole, joints_m = list(range(len(planes))), dict[int, list[Floats]]()
    for index, (samples, kind) in enumerate(zip(rows_by(region), kinds_by_region(evidence, region))):
        plane, tolerance_m = planes[index], evidence.kinds[kind].tolerance_m
        is_wall = evidence.kinds[kind].shape == "wall" and abs(plane[NORMAL][2]) < 0.5
        if not is_wall or plane[SPREAD][2] < tolerance_m / 4 or len(samples) < evidence.count_of(4 * _SHORTEST_M):
            continue
        placement = placed(plane[CENTRE], plane[NORMAL])
        local_m = to_local(placement, evidence.xyz_m[samples])
        strip = ((local_m[:, 0] - local_m[:, 0].min()) / _STRIP_M).astype(np.int32)
        sums = np.cumsum(moments_by(local_m, strip + 1, int(strip.max()) + 2), axis=0)
        reaches = _reaches(local_m, strip, sums, 0, int(strip.max()) + 1, tolerance_m)
        for (_, was_straight), (start, is_straight) in pairwise(reaches):
            if was_straight or is_straight:
                region[samples[strip >= start]] = len(whole)
                whole.append(index)
                u_m = local_m[:, 0].min() + start * _STRIP_M
                ends_m = np.array([(u_m, local_m[:, 1].min(), 0), (u_m, local_m[:, 1].max(), 0)])
                joints_m.setdefault(index, []).append(to_site(placement, ends_m)[None])
    return region, np.array(whole), joints_m


def _reaches(
    local_m: Floats, strip: Ints, sums: Floats, start: int, stop: int, tolerance_m: float
) -> list[tuple[int, bool]]:
    """The first strip of each reach between two strips, and whether it is straight."""
    plane = planes_of((sums[stop] - sums[start])[None])[0]
    offsets_m = (local_m[(strip >= start) & (strip < stop)] - plane[CENTRE]) @ plane[NORMAL]
    is_straight = bool(np.mean(np.abs(offsets_m) <= tolerance_m) >= _STRAIGHT_SHARE)
    cuts = np.arange(start + round(_SHORTEST_M / _STRIP_M), stop + 1 - round(_SHORTEST_M / _STRIP_M))
    cuts = cuts[(sums[cuts, 0] - sums[start, 0] > 50) & (sums[stop, 0] - sums[cuts, 0] > 50)]
    # A joint belongs in plain wall, and a strip with few samples has a door or a window in it.
    counts = np.diff(sums[:, 0])
    plain = cuts[np.minimum(counts[cuts - 1], counts[cuts]) > 0.85 * np.median(counts[start:stop])]
    cuts = plain if len(plain) else cuts
    if is_straight or len(cuts) == 0:
        return [(start, is_straight)]
    squares = sum(
        planes_of(side)[:, SPREAD][:, 2] ** 2 * side[:, 0]
        for side in (sums[cuts] - sums[start], sums[stop] - sums[cuts])
    )
    cut = int(cuts[np.argmin(squares)])
    return _reaches(local_m, strip, sums, start, cut, tolerance_m) + _reaches(
        local_m, strip, sums, cut, stop, tolerance_m
    )
