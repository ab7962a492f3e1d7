"""Walls: plates that stand, with an axis and a lean."""

from collections.abc import Iterator

import numpy as np

from hbim.geometry.groups import median, quantile
from hbim.geometry.solids import to_site
from hbim.geometry.wraps import wrapped
from hbim.reconstruction.corners import join_corners
from hbim.reconstruction.drafts import Draft, measured
from hbim.reconstruction.evidence import Kind
from hbim.reconstruction.leaves import drafts_of
from hbim.reconstruction.plates import Habit, Plate
from hbim.reconstruction.plating import Plating

_ASSUMED_M = 0.3


def wall_plates(plating: Plating) -> list[Plate]:
    """The plates of all walls, joined at their corners."""
    # Outer faces go early: a facade then stays one plane, and the changes of thickness behind it fall indoors.
    faces = sorted(plating.faces.of_shape("wall"), key=lambda face: -len(face.samples) * (3 if face.is_outdoors else 1))
    plates = plating.build(faces, _habit(plating))
    join_corners(plating.evidence, plates)
    return plates


def wall_drafts(plating: Plating, plates: list[Plate]) -> list[Draft]:
    """The walls, once their openings are settled, and a skin over any rubble that has no face."""
    drafts = [draft for kind in plating.evidence.of_shape("wall") for draft in _rubble(plating, kind)]
    for head, draft in drafts_of(plates):
        left_m, bottom_m, right_m, top_m = head.outline.bounds
        middle_m = head.leaves[-1].depth_m / 2
        draft.dimensions |= measured(length_m=right_m - left_m, height_m=top_m - bottom_m)
        if head.is_upright:
            draft.axis_m = to_site(
                head.placement, np.array([(left_m, bottom_m, middle_m), (right_m, bottom_m, middle_m)])
            )
            draft.lean_deg = float(
                np.degrees(np.arcsin(max(abs(face.normal[2]) for face in (head.face, *head.leaves[-1].faces[:1]))))
            )
        drafts.append(draft)
    return drafts


def _rubble(plating: Plating, kind: Kind) -> Iterator[Draft]:
    evidence = plating.evidence
    left = np.flatnonzero((evidence.kind == kind.index) & ~plating.is_explained)
    for samples in evidence.sample_clusters(left, 0.0, 4.0 if evidence.is_predicted else 1.5):
        xyz_m = evidence.xyz_m[samples].astype(float)
        if np.linalg.eigvalsh(np.cov(xyz_m.T))[1] > 0.15**2:  # More than a fringe along the edge of a plate.
            mesh = wrapped(xyz_m, 2 * evidence.cell_m, 0.5 * kind.tolerance_m)
            yield Draft(kind, [mesh], samples=samples, dimensions=measured(height_m=np.ptp(xyz_m[:, 2])))


def _habit(plating: Plating) -> Habit:
    """A wall seen from one side is taken to be as thick as its like that were seen from both."""
    faces, enough = plating.faces, plating.evidence.count_of(1.5)
    is_outdoors = np.array([face.is_outdoors for face in faces.all], bool)
    pairs = []  # Thickness, samples, and whether either side is outdoors.
    for face in faces.of_shape("wall"):
        paired = face.samples[faces.behind[face.samples] >= 0]
        if abs(face.normal[2]) < 0.5 and face.width_m > 1.2 and len(paired) > enough:
            is_outer = face.is_outdoors or is_outdoors[faces.of_sample[faces.behind[paired]]].mean() > 0.5
            pairs.append((round(median(faces.depth_m[paired]), 2), len(paired), is_outer))
    if not pairs:
        return Habit("wall", ("wall",), 1.2, _ASSUMED_M, _ASSUMED_M)
    depths_m, counts, outer = np.array(pairs).T
    all_m, inner_m = np.repeat(depths_m, (counts / enough).astype(int)), depths_m[outer == 0]
    outdoors_m = median(depths_m[outer == 1]) if outer.any() else _ASSUMED_M
    # The walls that hide a side are mostly those of closets and passages, which are the thinner ones.
    indoors_m = float(quantile(inner_m, 0.3)[0]) if len(inner_m) else outdoors_m
    # Beyond about twice the usual thickness, two faces have an unseen room between them.
    return Habit("wall", ("wall",), max(2 * float(quantile(all_m, 0.8)[0]), 0.7), indoors_m, outdoors_m)
