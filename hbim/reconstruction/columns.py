"""Columns: round or rectangular shafts, plumb or leaning, with any base and capital."""

from collections.abc import Iterator

import numpy as np

from hbim.core.arrays import Floats
from hbim.core.shapes import Cylinder, Extrusion, Shape
from hbim.geometry.circles import fit_tube
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.groups import median, quantile, rows_by, spread
from hbim.geometry.outlines import rectangle_m
from hbim.geometry.solids import to_local, to_site
from hbim.reconstruction.drafts import UP, Draft, fits, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind
from hbim.reconstruction.objects import as_found, upright_box

_COURSE_M = 0.08


def fit_columns(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each stack of clusters."""
    drafts = []
    for cluster in _stacks(evidence, kind):
        xyz_m = spread(cluster.xyz_m, 3000)
        foot_m, head_m = quantile(xyz_m[:, 2], 0.001, 0.999)
        shaft_m = xyz_m[np.abs(xyz_m[:, 2] - (foot_m + head_m) / 2) < 0.36 * (head_m - foot_m)]
        if len(shaft_m) < 12 or head_m - foot_m < (1.2 if evidence.is_predicted else 0.4):
            continue
        tried = [_round(xyz_m, shaft_m, kind), _square(xyz_m, shaft_m, kind)]
        _, draft, offsets_m = min((each for each in tried if each), key=lambda each: each[0])
        if fits(offsets_m, kind):
            draft.points = cluster.points
            drafts.append(draft)
        else:
            drafts.append(as_found(evidence, cluster))
    return drafts


def _stacks(evidence: Evidence, kind: Kind) -> Iterator[Cluster]:
    """Beams and walls hide stretches of a column, so clusters that stand one over another are one, up to a floor."""
    clusters = list(evidence.clusters(kind, 0.08, 0.01))
    if not clusters:
        return
    starts = np.cumsum([0] + [len(cluster.xyz_m) for cluster in clusters[:-1]])
    stack = connected_clusters(
        np.concatenate([cluster.xyz_m for cluster in clusters]) * (1, 1, 0), max(0.13, 2 * evidence.spacing_m)
    )
    for rows in rows_by(stack[starts]):
        runs: list[list[Cluster]] = []
        top_m = -np.inf
        for cluster in sorted((clusters[row] for row in rows), key=lambda cluster: cluster.xyz_m[:, 2].min()):
            foot_m = np.array([*cluster.xyz_m[:, :2].mean(axis=0), cluster.xyz_m[:, 2].min()])
            if foot_m[2] > top_m + 2.0 or (foot_m[2] > top_m and _is_on_floor(evidence, foot_m)):
                runs.append([])
            runs[-1].append(cluster)
            top_m = max(top_m, cluster.xyz_m[:, 2].max())
        for run in runs:
            xyz_m = np.concatenate([cluster.xyz_m for cluster in run])
            if len(xyz_m) * evidence.grain_m**2 > (0.6 if evidence.is_predicted else 0.05):
                points, own = np.concatenate([each.points for each in run]), np.concatenate([each.own for each in run])
                yield Cluster(kind, points, own, xyz_m)


def _is_on_floor(evidence: Evidence, foot_m: Floats) -> bool:
    near, _ = evidence.lattice.within(foot_m, np.eye(3), np.array([-0.8, -0.8, -0.2]), np.array([0.8, 0.8, 0.2]))
    return bool(evidence.having("slab")[evidence.kind[near]].sum() > evidence.count_of(0.3))


def _round(xyz_m: Floats, shaft_m: Floats, kind: Kind) -> tuple[float, Draft, Floats] | None:
    """The shaft's mean miss, the draft, and each point's offset from it."""
    tube = fit_tube(shaft_m)
    if tube is None:
        return None
    placement = placed(tube.centre_m, tube.direction)
    foot_m, head_m = quantile(to_local(placement, xyz_m)[:, 2], 0.001, 0.999)
    placement = placed(to_site(placement, UP * foot_m), tube.direction)
    local_m, height_m = to_local(placement, xyz_m), float(head_m - foot_m)
    radii_m = np.hypot(local_m[:, 0], local_m[:, 1])
    drums = _drums(local_m[:, 2], radii_m, tube.radius_m, height_m, 0.6 * kind.tolerance_m)
    shapes: list[Shape] = [
        Cylinder(placed(to_site(placement, UP * start_m), tube.direction), radius_m, stop_m - start_m)
        for start_m, stop_m, radius_m in drums
    ]
    # A point on the top of a base is as near to the solid as one on its side.
    offsets_m: Floats = np.minimum.reduce([_to_drum_m(local_m[:, 2], radii_m, *drum) for drum in drums])
    draft = Draft(kind, shapes, dimensions=measured(radius_m=tube.radius_m, height_m=height_m), placement=placement)
    draft.axis_m = to_site(placement, np.outer((0, height_m), UP))
    draft.lean_deg = float(np.degrees(np.arccos(min(tube.direction[2], 1.0))))
    draft.form, draft.sizes_m = f"round {len(drums)}", (2 * tube.radius_m, height_m)
    return tube.miss_m, draft, offsets_m


def _drums(
    z_m: Floats, radii_m: Floats, shaft_m: float, height_m: float, step_m: float
) -> list[tuple[float, float, float]]:
    """(start, stop, radius) of each stretch of one girth. The longest is the shaft, and comes first."""
    courses = max(round(height_m / _COURSE_M), 1)
    drums: list[tuple[float, float, float]] = []
    for k, rows in enumerate(rows_by(np.clip(z_m / height_m * courses, 0, courses - 1).astype(int), courses)):
        radius_m = median(radii_m[rows]) if len(rows) >= 6 else shaft_m
        radius_m = shaft_m if abs(radius_m - shaft_m) < step_m else max(radius_m, 0.02)
        start_m, stop_m = k * height_m / courses, (k + 1) * height_m / courses
        if drums and abs(drums[-1][2] - radius_m) < step_m and (radius_m == shaft_m) == (drums[-1][2] == shaft_m):
            start_m, _, radius_m = drums.pop()
        drums.append((start_m, stop_m, radius_m))
    return sorted(drums, key=lambda drum: drum[0] - drum[1])


def _to_drum_m(z_m: Floats, radii_m: Floats, start_m: float, stop_m: float, radius_m: float) -> Floats:
    return np.abs(np.maximum(radii_m - radius_m, np.maximum(start_m - z_m, z_m - stop_m)))


def _square(xyz_m: Floats, shaft_m: Floats, kind: Kind) -> tuple[float, Draft, Floats]:
    box = upright_box(shaft_m, least_m=0.06)
    (foot_m, head_m), middle_m = quantile(xyz_m[:, 2], 0.001, 0.999), box.outline_m.mean(axis=0)
    placement = placed(
        np.array([*to_site(box.placement, np.array([*middle_m, 0]))[:2], foot_m]), UP, box.placement.x_axis
    )
    half_m, height_m = box.outline_m[2] - middle_m, float(head_m - foot_m)
    # How far each point is outside the shaft stands in for a radius.
    shaft_offsets_m, girths_m = (
        (np.abs(to_local(placement, points_m)[:, :2]) - half_m).max(axis=1) for points_m in (shaft_m, xyz_m)
    )
    z_m, radii_m = xyz_m[:, 2] - foot_m, girths_m + half_m.min()
    drums = _drums(z_m, radii_m, half_m.min(), height_m, 0.6 * kind.tolerance_m)
    shapes: list[Shape] = [
        Extrusion(
            placed(to_site(placement, UP * start_m), UP, placement.x_axis),
            rectangle_m(*np.outer((-1, 1), half_m + radius_m - half_m.min())),
            stop_m - start_m,
        )
        for start_m, stop_m, radius_m in drums
    ]
    offsets_m: Floats = np.minimum.reduce([_to_drum_m(z_m, radii_m, *drum) for drum in drums])
    draft = Draft(kind, shapes, placement=placement, lean_deg=0.0)
    draft.dimensions = measured(width_m=2 * half_m[0], depth_m=2 * half_m[1], height_m=height_m)
    draft.axis_m = to_site(placement, np.outer((0, height_m), UP))
    draft.form, draft.sizes_m = f"square {len(drums)}", (*(2 * half_m), height_m)
    return float(np.minimum(np.abs(shaft_offsets_m), 0.03).mean()), draft, offsets_m
