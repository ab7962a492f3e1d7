"""The report's plans and sections, at scales that fit an A4 page."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hbim.core.arrays import Floats
from hbim.export.drawings.notes import extent_m, notes_for
from hbim.export.drawings.request import Request
from hbim.export.drawings.svg import to_svg
from hbim.export.drawings.views import View, views_of
from hbim.export.scene import Scene

_MOST_BUILDINGS = 3
_MOST_PLANS = 8
_MOST_BYTES = 5_000_000
_PAGE_MM = np.array([180, 225])
_SCALES = [int(factor * 10**power) for power in range(1, 6) for factor in (1, 1.5, 2, 2.5, 3, 4, 5)]


@dataclass(frozen=True, slots=True)
class Sheet:
    """A drawing that is at 1:`scale` when it is `width_mm` wide."""

    title: str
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
    views = [] if site.settlement or len(buildings) == 1 else views_of(scene, Request(("site",)))
    for name in dict.fromkeys(building.name for building in buildings[:_MOST_BUILDINGS]):
        views += views_of(scene, Request(("plan", "section"), name))
    sheets, room = [], _MOST_BYTES
    for view, plans in zip(views, np.cumsum([view.is_plan for view in views])):
        if not (view.is_plan and plans > _MOST_PLANS) and len((sheet := _sheet_of(view)).svg) <= room:
            sheets.append(sheet)
            room -= len(sheet.svg)
    return {"sheets": sheets, "undrawn": len(sheets) < len(views) or len(buildings) > _MOST_BUILDINGS}


def _sheet_of(view: View) -> Sheet:
    box_m = extent_m(view)

    def size_mm(scale: int) -> Floats:
        bare = replace(view, rooms=())  # Their names take long to place, and no room.
        return np.ptp(notes_for(bare, box_m, scale, state_scale=False).box_m, axis=0) * 1000 / scale

    scale = next((scale for scale in _SCALES if (size_mm(scale) <= _PAGE_MM).all()), _SCALES[-1])
    return Sheet(view.title, to_svg([view], scale, for_page=True), scale, float(size_mm(scale)[0]))
