"""A settlement's maps for the report, as shapes for the template to write as SVG."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.site import Site
from hbim.export.places import facts_of, settlement_of
from hbim.export.terrain import contours
from hbim.geometry.outlines import polygons_in
from hbim.geometry.rasters import bounds_m

_PLAIN = "#d8d3c8"
_BUILDINGS = {
    "detached": "#dcc7a1",
    "terraced": "#c07a52",
    "watchtower": "#8e2f3c",
    "street_crossing": "#6b7fc4",
    "landscape_pavilion": "#5fa274",
}
# For each map: its title, and the attribute of paths that it shows, with its colours.
_MAPS = {
    "Types of buildings and paths": (
        "type",
        {
            "straight": "#f4f1ea",
            "turn": "#f2b84b",
            "expansion_contraction": "#6cc5cf",
            "intersection": "#e8706a",
            "square": "#c9d16b",
        },
    ),
    "Enclosure": (
        "section",
        {"open": "#f6e9a6", "single_sided": "#8cc7a1", "double_sided": "#3f8fb5", "enclosed": "#2b2f6b"},
    ),
    "Gradient, walking away from the lowest entrance": (
        "gradient",
        {"flat": "#f4f1ea", "uphill": "#d6604d", "downhill": "#4393c3"},
    ),
}


@dataclass(frozen=True, slots=True)
class Patch:
    """A building or a section: its SVG path, where its code goes, and its facts."""

    code: str
    outline: str
    x: float
    y: float
    room_m: float
    facts: dict[str, Any]


def map_of(site: Site) -> dict[str, Any]:
    """Everything that the template's maps and tables need. SVG's y runs south."""
    settlement, facts = settlement_of(site), facts_of(site)

    lanes = shapely.STRtree(
        [shapely.make_valid(shapely.Polygon(each.outline_m[0], each.outline_m[1:])) for each in settlement.sections]
    )

    def patch(guid: str, code: str, rings_m: tuple[Floats, ...]) -> Patch:
        polygon = shapely.Polygon(rings_m[0], rings_m[1:])
        if "headroom_m" in facts[guid]:  # The lane through it has its own code in the middle.
            piers = polygons_in(
                shapely.make_valid(polygon).difference(shapely.union_all(lanes.geometries[lanes.query(polygon)]))
            )
            polygon = max(piers, key=lambda pier: pier.area, default=polygon)
        x, y = (polygon.centroid if polygon.contains(polygon.centroid) else polygon.point_on_surface()).coords[0]
        return Patch(
            code,
            "".join(f"{_line(ring_m)}Z" for ring_m in rings_m),
            round(x, 1),
            round(-y, 1),
            polygon.area**0.5,
            facts[guid],
        )

    low_m, high_m = bounds_m(settlement.terrain.vertices_m)
    width_m, height_m, rise_m = high_m - low_m
    interval_m = next(step for step in (1, 2, 5, 10, 50, 500, 1e9) if rise_m / step <= 40)
    return {
        "box": [round(value, 1) for value in (low_m[0], -high_m[1], width_m, height_m)],
        "unit": round(max(width_m, height_m) / 1000, 4),
        "bar_m": max(step for step in (0.1, 1, 2, 5, 10, 20, 50, 100, 200, 500) if step <= max(width_m / 4, 0.1)),
        "interval_m": interval_m,
        "contours": "".join(_line(line_m) for _, lines_m in contours(site, interval_m) for line_m in lines_m),
        "buildings": [patch(each.global_id, each.name, each.footprint_m) for each in site.buildings],
        "sections": [patch(each.global_id, each.name, each.outline_m) for each in settlement.sections],
        "spots": [(each, facts[each.global_id]) for each in settlement.spots],
        "maps": _MAPS,
        "colours": _BUILDINGS,
        "plain": _PLAIN,
    }


def _line(points_m: Floats) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in (points_m[:, :2] * np.array([1, -1])).tolist())
