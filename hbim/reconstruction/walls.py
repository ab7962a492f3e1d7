"""Walls: plates that stand, with an axis and a lean."""

import numpy as np

from hbim.geometry.groups import median, quantile
from hbim.geometry.solids import to_site
from hbim.reconstruction.drafts import Draft, measured
from hbim.reconstruction.leaves import drafts_of
from hbim.reconstruction.plates import Habit, Plate, Plating

_ASSUMED_M = 0.3


def wall_plates(plating: Plating) -> list[Plate]:
    """The plates of all walls."""
    return plating.build(plating.faces.of_shape("wall"), _habit(plating))


def wall_drafts(plates: list[Plate]) -> list[Draft]:
    """The walls, once their openings are settled."""
    drafts = []
    for head, draft in drafts_of(plates):
        left_m, bottom_m, right_m, top_m = head.outline.bounds
        middle_m = head.leaves[-1].depth_m / 2
        draft.dimensions |= measured(length_m=right_m - left_m, height_m=top_m - bottom_m)
        if head.is_upright:
            draft.axis_m = to_site(
                head.placement, np.array([(left_m, bottom_m, middle_m), (right_m, bottom_m, middle_m)])
            )
            draft.lean_deg = float(np.degrees(np.arcsin(abs(head.face.normal[2]))))
        drafts.append(draft)
    return drafts


def _habit(plating: Plating) -> Habit:
    """A wall seen from one side is taken to be as thick as its like that were seen from both."""
    faces, outer, inner = plating.faces, [], []
    is_outdoors = np.array([face.is_outdoors for face in faces.all], bool)
    for face in faces.of_shape("wall"):
        paired = face.samples[faces.behind[face.samples] >= 0]
        if abs(face.normal[2]) < 0.5 and face.width_m > 1.2:
            is_outer = face.is_outdoors | is_outdoors[faces.of_sample[faces.behind[paired]]]
            outer.append(faces.depth_m[paired[is_outer]])
            inner.append(faces.depth_m[paired[~is_outer]])
    outer_m, inner_m = (np.concatenate([np.empty(0), *depths_m]) for depths_m in (outer, inner))
    enough = plating.evidence.count_of(4.0)
    outdoors_m = round(median(outer_m), 2) if len(outer_m) > enough else _ASSUMED_M
    indoors_m = round(median(inner_m), 2) if len(inner_m) > enough else outdoors_m
    # Beyond about twice the usual thickness, two faces have an unseen room between them.
    usual_m = quantile(np.r_[outer_m, inner_m], 0.8)[0] if len(outer_m) + len(inner_m) > enough else 0.6
    return Habit("wall", ("wall",), round(max(2 * usual_m, 0.7), 1), indoors_m, outdoors_m)
