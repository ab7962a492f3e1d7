"""The network's stretches as coded sections, with their attributes and their paving."""

from collections import defaultdict
from dataclasses import replace

import networkx as nx
import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.core.site import Section, Value
from hbim.geometry.groups import commonest, median, rows_by
from hbim.reconstruction.drafts import measured
from hbim.settlement.grids import cells_in, rings_of, window_about
from hbim.settlement.land import sheets_on
from hbim.settlement.network import Stretch
from hbim.settlement.pieces import Ids, Piece
from hbim.settlement.plan import Plan
from hbim.settlement.roles import GROUND
from hbim.settlement.rules import PATH
from hbim.settlement.stations import ENCLOSURES, Stations
from hbim.settlement.ways import Ways

_TREAD_BIN_M = 0.1
_STEPS_SPACING_M = 0.13  # In a sparser scan a flight cannot be told from a ramp.


def sections_of(plan: Plan, ways: Ways, stretches: list[Stretch], ids: Ids) -> tuple[list[Section], list[Piece], Ints]:
    """The sections, their elements, and each cell's section from 1. Codes and lines lead away from the lowest end."""
    stretches = _in_walking_order(stretches)
    label = np.zeros(plan.raster.shape, np.int32)
    for number, stretch in enumerate(stretches, 1):
        raster, window = window_about(plan.raster, stretch.outline)
        label[window][cells_in(raster, stretch.outline)] = number
    ground = np.flatnonzero(plan.having(*GROUND) & (np.abs(plan.z_m - ways.walk_m.ravel()[plan.cell]) < 0.5))
    points = rows_by(label.ravel()[plan.cell[ground]] - 1, len(stretches))
    sections, pieces, at_end = list[Section](), [], defaultdict(list)
    for row, stretch in enumerate(stretches):
        if not (shapes := sheets_on(plan.raster, stretch.outline, ways.walk_m, 0.04)):
            continue
        guid, code = ids.at("section", stretch.outline.centroid.coords[0]), f"P{len(sections) + 1:03}"
        facts = _facts(plan, ways, stretch, plan.xyz_m[ground[points[row]]])
        lines_m = tuple(_light(line.xyz_m) for line in stretch.lines)
        sections.append(Section(guid, code, rings_of(stretch.outline), lines_m, facts))
        key = "road" if facts["surface"] == "road" else "square" if stretch.kind == "square" else "lane"
        sizes = measured(**{name: float(facts[name]) for name in ("length_m", "width_m", "area_m2")})
        pieces.append(Piece(guid, code, key, shapes, sizes, ground[points[row]]))
        for line_m in lines_m:
            for end in (0, -1):
                at_end[tuple(line_m[end])].append(guid)
    joins = defaultdict[str, set[str]](set)
    for guids in at_end.values():
        for guid in guids:
            joins[guid] |= set(guids) - {guid}
    sections = [replace(each, joins=tuple(sorted(joins[each.global_id]))) for each in sections]
    return sections, pieces, label


def _light(xyz_m: Floats) -> Floats:
    """A station every metre is enough to walk by."""
    return xyz_m[np.unique([*range(0, len(xyz_m) - 1, 2), len(xyz_m) - 1])].round(3)


def _in_walking_order(stretches: list[Stretch]) -> list[Stretch]:
    graph = nx.Graph()
    for line in (line for stretch in stretches for line in stretch.lines):
        graph.add_edge(tuple(line.xyz_m[0]), tuple(line.xyz_m[-1]), weight=line.length_m)
    walked: dict[tuple[float, ...], tuple[int, float]] = {}
    for number, part in enumerate(sorted(nx.connected_components(graph), key=len, reverse=True)):
        entrance = min(part, key=lambda node: (graph.degree[node] != 1, node[2]))
        walked |= {node: (number, m) for node, m in nx.single_source_dijkstra_path_length(graph, entrance).items()}
    for stretch in stretches:
        stretch.lines = [
            line if walked[tuple(line.xyz_m[0])] <= walked[tuple(line.xyz_m[-1])] else line.reversed()
            for line in stretch.lines
        ]
        stretch.lines.sort(key=lambda line: walked[tuple(line.xyz_m[0])])
    return sorted(stretches, key=lambda stretch: walked[tuple(stretch.lines[0].xyz_m[0])])


def _facts(plan: Plan, ways: Ways, stretch: Stretch, ground_m: Floats) -> dict[str, Value]:
    lines, measures = stretch.lines, stretch.measures
    xyz_m, circle_m, gaps_m, is_covered, enclosure = (
        np.concatenate([getattr(line, name) for line in lines])
        for name in ("xyz_m", "circle_m", "gaps_m", "is_covered", "enclosure")
    )
    length_m, (east, north, rise_m) = sum(line.length_m for line in lines), xyz_m[-1] - xyz_m[0]
    if is_hub := stretch.kind in ("square", "intersection"):
        # Its gradient is that of its plane, towards the arm that leads furthest on.
        spots_m = ground_m.astype(float) if len(ground_m) > 20 else xyz_m
        spots_m = spots_m - spots_m.mean(axis=0)
        tilt = np.linalg.lstsq(spots_m[:, :2], spots_m[:, 2], rcond=0.05)[0]
        east, north = tilt * (1 if tilt @ (east, north) >= 0 else -1) if tilt.any() else (east, north)
        slope_percent = 100 * float(tilt @ (east, north) / max(np.hypot(east, north), 1e-9))
    else:
        slope_percent = 100 * float(rise_m) / max(length_m, 0.1)
    bearing_deg = round(float(np.degrees(np.arctan2(east, north)))) % 360
    is_wide = is_hub or stretch.kind == "expansion_contraction"
    is_closed, on = np.isfinite(gaps_m).mean(axis=0), lambda mask: plan.raster.at(mask, xyz_m).mean() > 0.5
    facts: dict[str, Value] = {
        "type": stretch.kind,
        "type_because": _why(stretch),
        "gradient": "flat"
        if abs(slope_percent) < PATH.sloped_percent
        else "uphill"
        if slope_percent > 0
        else "downhill",
        "gradient_because": f"{slope_percent:+.1f}% towards {bearing_deg} degrees from north",
        "section": ENCLOSURES[commonest(enclosure)],
        "section_because": f"closed along {is_closed[0]:.0%} of the left and {is_closed[1]:.0%} of the right, "
        f"{is_covered.mean():.0%} covered",
        "width_m": round(float(circle_m.max()) if is_wide else median(circle_m), 2),
        "length_m": round(length_m, 2),
        "area_m2": round(stretch.outline.area, 1),
        "slope_percent": round(slope_percent, 1),
        "bearing_deg": bearing_deg,
        "surface": "bridge"
        if on(ways.is_bridge)
        else "road"
        if on(ways.is_road)
        else "open ground"
        if ways.is_inferred
        else "paving",
    }
    facts |= {name: int(value) if name == "arms" else round(value, 2) for name, value in measures.items()}
    if plan.spacing_m <= _STEPS_SPACING_M and len(ground_m):
        facts["steps"] = sum(_steps(line, ground_m) for line in lines)
    facts["step_free"] = facts["steps"] == 0 if "steps" in facts else abs(slope_percent) < PATH.stair_percent
    return facts


def _why(stretch: Stretch) -> str:
    return {
        "square": "holds a circle of {circle_m:.1f} m, where lanes are {usual_width_m:.1f} m wide",
        "intersection": "{arms} arms meet",
        "turn": "bends by {bend_deg:.0f} degrees",
        "expansion_contraction": "its width changes {width_ratio:.1f} times",
        "straight": "bends by at most {bend_deg:.0f} degrees, and its width changes at most {width_ratio:.1f} times",
    }[stretch.kind].format(**stretch.measures)


def _steps(line: Stations, ground_m: Floats) -> int:
    """Count the sudden rises along a line that have nearly level ground on both sides."""
    track = shapely.linestrings(line.xyz_m[:, :2])
    near_m = ground_m[shapely.contains_xy(track.buffer(0.35, cap_style="flat"), *ground_m[:, :2].T)]
    bins = (shapely.line_locate_point(track, shapely.points(near_m[:, :2])) / _TREAD_BIN_M).astype(int)
    counts = np.bincount(bins)
    if np.count_nonzero(counts) < 6:
        return 0
    seen = np.flatnonzero(counts)
    middle_m = near_m[np.lexsort((near_m[:, 2], bins)), 2][(np.cumsum(counts) - (counts + 1) // 2)[seen]]
    rises_m = np.abs(np.diff(middle_m))
    treads_m = np.minimum(np.r_[rises_m[1:], 0], np.r_[0, rises_m[:-1]])
    is_riser = (rises_m - treads_m * np.diff(seen) >= PATH.riser_m) & (np.diff(seen) <= 2)
    return int(np.count_nonzero(is_riser & ~np.r_[False, is_riser[:-1]]))
