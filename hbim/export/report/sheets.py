"""The report's plans and sections, at scales that fit an A4 page."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hbim.export.drawings.notes import extent_m, notes_for
from hbim.export.drawings.request import Request
from hbim.export.drawings.svg import to_svg
from hbim.export.drawings.views import View, views_of
from hbim.export.scene import Scene

_MOST_BUILDINGS = 3
_MOST_PLANS = 8
_MOST_BYTES = 5_000_000
_MOST_FACES = 2_500_000  # The site plan of more would take a gigabyte to draw, and be too large to include.
_PAGE_MM = np.array([180, 215])
_SCALES = [int(factor * 10**power) for power in range(1, 5) for factor in (1, 1.5, 2, 2.5, 3, 4, 5)]


@dataclass(frozen=True, slots=True)
class Sheet:
    """A drawing that is at 1:`scale` when it is `width_mm` wide."""

    title: str
    is_plan: bool
    svg: str
    scale: int
    width_mm: float


def drawings(scene: Scene) -> dict[str, Any]:
    """Plans and sections of the largest buildings, after a site plan if there are others, and whether any are left out.

    A settlement has its map instead, and drawings only of the buildings that were modelled with rooms.
    """
    site, held = scene.site, Counter(element.storey for element in scene.site.elements)
    buildings = [each for each in site.buildings if not site.settlement or any(s.spaces for s in each.storeys)]
    buildings.sort(key=lambda building: -sum(held[storey.global_id] for storey in building.storeys))
    has_site_plan = not site.settlement and len(buildings) != 1
    is_too_large = has_site_plan and len(scene.mesh.faces) > _MOST_FACES
    views = views_of(scene, Request(("site",))) if has_site_plan and not is_too_large else []
    for name in dict.fromkeys(building.name for building in buildings[:_MOST_BUILDINGS]):
        views += views_of(scene, Request(("plan", "section"), name))
    plans_so_far = np.cumsum([view.is_plan for view in views])
    drawn = [view for view, plans in zip(views, plans_so_far) if plans <= _MOST_PLANS or not view.is_plan]
    widths_mm = [_widths_mm(view) for view in drawn]
    sheets, room = [], _MOST_BYTES
    for view, own in zip(drawn, widths_mm):
        # A building's sections share a scale, so that they can be compared.
        kin = [each for other, each in zip(drawn, widths_mm) if other.scene is view.scene and not other.is_plan]
        scale = max(map(min, [own] if view.is_plan else kin))
        if len(svg := to_svg([view], scale, for_page=True)) <= room:
            sheets.append(Sheet(view.title, view.is_plan, svg, scale, own[scale]))
            room -= len(svg)
    return {"sheets": sheets, "undrawn": is_too_large or len(sheets) < len(views) or len(buildings) > _MOST_BUILDINGS}


def _widths_mm(view: View) -> dict[int, float]:
    """The drawing's width with its notes, at each scale from the largest at which it fits the page."""
    box_m, bare = extent_m(view), replace(view, rooms=(), sections=())  # These take long to place, and no room.
    sizes_mm = {n: np.ptp(notes_for(bare, box_m, n, state_scale=False).box_m, axis=0) * 1000 / n for n in _SCALES}
    fitting = next((n for n, size in sizes_mm.items() if (size <= _PAGE_MM).all()), _SCALES[-1])
    return {n: float(size[0]) for n, size in sizes_mm.items() if n >= fitting}
