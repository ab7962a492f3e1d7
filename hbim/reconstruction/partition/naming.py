"""What each area is: the six kinds of scene that the MK3DNet paper tells apart."""

import numpy as np
import shapely

from hbim.geometry.outlines import offset
from hbim.reconstruction.partition.areas import Area

_HALL_M2 = 30.0


def length_and_width_m(plan: shapely.Polygon) -> tuple[float, float]:
    """The sides of the rectangle with the same area and girth, so that a passage that turns is still long."""
    half_m = plan.exterior.length / 2
    spread_m = max(half_m**2 - 4 * plan.area, 0) ** 0.5
    widest_m = 2 * shapely.maximum_inscribed_circle(plan, 0.05).length  # Notches and rounded corners alter the girth.
    width_m = float(np.clip((half_m - spread_m) / 2, 0.8 * widest_m, widest_m))
    return plan.area / width_m, width_m


def is_passage(plan: shapely.Polygon, widest_m: float = 2.0) -> bool:
    """Whether a plan is narrow and long. A broad one must be longer still."""
    length_m, width_m = length_and_width_m(plan)
    return width_m <= widest_m and length_m >= max(3.0, width_m) * width_m


def named(areas: list[Area]) -> list[Area]:
    """One floor's areas with their kinds. The two halves of a gate house, which its doors divide, become one."""
    for area in areas:
        area.kind = _kind(area)
    for gate in [area for area in areas if _is_gate(area)]:
        gate.kind = "gate"
        if inner := next((other for other in gate.ways_m if other in areas and _is_other_half(gate, other)), None):
            gate.plan, gate.columns_m = (gate.plan | inner.plan).convex_hull, np.r_[gate.columns_m, inner.columns_m]
            areas = [area for area in areas if area is not inner]
    covered = [area for area in areas if area.kind in ("room", "foyer")]
    halls = [area for area in covered if area.plan.area >= _HALL_M2 and _free_columns(area) >= 2]
    usual_m2 = np.median([area.plan.area for area in covered] or [0])
    lofty = [area for area in covered if area.height_m >= 4 and area.plan.area >= max(2 * _HALL_M2, 2 * usual_m2)]
    if grandest := max(halls or lofty, key=lambda area: area.plan.area * area.height_m, default=None):
        grandest.kind = "lobby"
    return areas


def _free_columns(area: Area) -> int:
    return int(shapely.contains_xy(offset(area.plan, -0.8), *area.columns_m.T).sum())


def _kind(area: Area) -> str:
    if not area.is_covered:
        return "courtyard" if area.is_open or area.plan.area > _HALL_M2 else "room"  # Its roof is lost.
    is_open, leads_on = area.is_open, sum(bool(other and other.is_covered) for other in area.ways_m)
    if is_passage(area.plan, 4.0 if is_open else 3.0 if leads_on >= 3 else 1.8):
        return "corridor"
    is_entrance = area.plan.area < _HALL_M2 and len(area.ways_m) > leads_on >= (2 if None in area.ways_m else 3)
    return "foyer" if is_open or is_entrance else "room"


def _is_gate(area: Area) -> bool:
    """A broad covered way from the outside into a yard, at once or through the other half of its gate house."""
    if not area.is_covered or area.ways_m.get(None, 0) < 1.5:
        return False
    halves = [area, *(other for other in area.ways_m if other and _is_other_half(area, other))]
    return any(
        yard and not yard.is_covered and wide_m >= 1.5 for half in halves for yard, wide_m in half.ways_m.items()
    )


def _is_other_half(gate: Area, other: Area | None) -> bool:
    if other is None or not other.is_covered or not other.is_open or other.plan.area > 2 * gate.plan.area:
        return False
    both = offset(gate.plan, 0.3) | offset(other.plan, 0.3)
    return both.area > 0.9 * both.convex_hull.area
