"""Beams, rafters and rails: straight members at any slope, round or rectangular."""

from dataclasses import dataclass, replace

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Cylinder, Extrusion
from hbim.geometry.bars import find_bars
from hbim.geometry.circles import fit_tube
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.groups import quantile, rows_by, spread
from hbim.geometry.outlines import rectangle_m
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.drafts import UP, Draft, assumed, fits, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind
from hbim.reconstruction.objects import as_found
from hbim.taxonomy import concept_named

_TANGLED_M = 0.02
_SEEN_M = 0.025  # A section thinner than this shows one face only.


@dataclass(frozen=True, slots=True)
class Member:
    """`offsets_m` are its points' distances from its sides. `is_whole` is false if its depth had to be assumed."""

    shape: Extrusion | Cylinder
    rows: Ints
    offsets_m: Floats
    is_whole: bool = True


def fit_beams(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each straight member, and one for each curved brace or bracket that is left."""
    drafts = []
    for cluster in evidence.clusters(kind, 0.6, 0.05):
        members = members_in(cluster.xyz_m, evidence.grain_m, 1.5, 1.2 if evidence.is_predicted else 0.6, 0.8)
        is_left = np.ones(len(cluster.xyz_m), bool)
        for member in members:
            is_left[member.rows] = False
            if not evidence.is_predicted or len(member.rows) * evidence.grain_m**2 > max(
                0.25, 0.08 * member.shape.depth_m
            ):
                drafts.append(_beam(evidence, cluster.part(member.rows), member))
        if not evidence.is_predicted and len(left := np.flatnonzero(is_left)):
            groups = rows_by(connected_clusters(cluster.xyz_m[left], 2 * evidence.grain_m))
            drafts += [
                as_found(evidence, cluster.part(left[rows]))
                for rows in groups
                if len(rows) * evidence.grain_m**2 > 0.25
            ]
    return drafts


def fit_frames(evidence: Evidence, kind: Kind) -> list[Draft]:
    """For a class that holds both: a member that stands is a column, and any other straight one a beam."""
    drafts = fit_beams(evidence, kind)
    for draft in drafts:
        if slope := draft.dimensions.get("slope_deg"):
            what = concept_named("column" if slope.value > 75 else "beam")
            draft.kind = replace(kind, concept_id=what.id, shape=what.shape)
    return drafts


def _beam(evidence: Evidence, cluster: Cluster, member: Member) -> Draft:
    shape = member.shape
    is_straight = fits(member.offsets_m, cluster.kind)
    draft = Draft(cluster.kind, [shape], points=cluster.points) if is_straight else as_found(evidence, cluster)
    draft.axis_m = to_site(shape.placement, np.outer((0, shape.depth_m), UP))
    slope_deg = np.degrees(np.arcsin(min(abs(shape.placement.z_axis[2]), 1.0)))
    draft.dimensions = measured(length_m=shape.depth_m, slope_deg=slope_deg)
    if isinstance(shape, Cylinder):
        draft.dimensions |= measured(radius_m=shape.radius_m)
    else:
        width_m, height_m = np.ptp(shape.outline_m, axis=0)
        draft.dimensions |= measured(width_m=width_m) | {"height_m": assumed(height_m, member.is_whole)}
    return draft


def members_in(xyz_m: Floats, grain_m: float, look_m: float, shortest_m: float, gap_m: float) -> list[Member]:
    """The straight members among the points."""
    members = []
    for bar in find_bars(xyz_m, grain_m, look_m, shortest_m, gap_m):
        found = [_member(xyz_m[bar.rows], bar.rows, bar.direction)]
        if np.abs(found[0].offsets_m).mean() > _TANGLED_M:  # Close rafters can pass for part of their purlin.
            parts = find_bars(xyz_m[bar.rows], grain_m, look_m, shortest_m, gap_m, steadiness=0.65)
            strict = [_member(xyz_m[bar.rows[part.rows]], bar.rows[part.rows], part.direction) for part in parts]
            found = max(
                found,
                strict,
                key=lambda tried: sum(np.count_nonzero(np.abs(each.offsets_m) < _TANGLED_M) for each in tried),
            )
        members += found
    return members


def _member(xyz_m: Floats, rows: Ints, direction: Floats) -> Member:
    if abs(direction[2]) < 0.004:
        direction = direction * (1, 1, 0)
    placement = placed(xyz_m.mean(axis=0), direction)
    local_m = to_local(placement, xyz_m)
    (low_m, high_m), start_m, stop_m = quantile(local_m[:, :2], 0.02, 0.98), local_m[:, 2].min(), local_m[:, 2].max()
    offsets_m = np.abs(np.maximum(low_m - local_m[:, :2], local_m[:, :2] - high_m).max(axis=1))
    miss_m = np.minimum(offsets_m, 0.03).mean()
    if (
        miss_m > 0.006
        and (tube := fit_tube(spread(local_m, 400)))
        and tube.miss_m < 0.7 * miss_m
        and tube.radius_m < 0.62 * (high_m - low_m).max()
    ):
        about = placed(to_site(placement, tube.centre_m), tube.direction @ axes_of(placement))
        local_m = to_local(about, xyz_m)
        about = placed(to_site(about, UP * local_m[:, 2].min()), np.array(about.z_axis))
        offsets_m = np.hypot(*local_m[:, :2].T) - tube.radius_m
        return Member(Cylinder(about, tube.radius_m, float(np.ptp(local_m[:, 2]))), rows, offsets_m)
    sizes_m = np.maximum(high_m - low_m, _SEEN_M)
    is_whole = bool(high_m[1] - low_m[1] > _SEEN_M or sizes_m[0] < 2 * _SEEN_M)
    if not is_whole:  # Only the underside shows, as of a rafter between boards.
        sizes_m[1] = sizes_m[0]
    about = placed(to_site(placement, np.array([*(low_m + sizes_m / 2), start_m])), direction)
    return Member(
        Extrusion(about, rectangle_m(-sizes_m / 2, sizes_m / 2), float(stop_m - start_m)), rows, offsets_m, is_whole
    )
