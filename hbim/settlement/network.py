"""The ways cut into squares, intersections and stretches that each have one type, gradient and enclosure."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx
import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints
from hbim.geometry.outlines import offset, polygons_in
from hbim.settlement.footprints import largest
from hbim.settlement.rules import PATH
from hbim.settlement.skeleton import Skeleton
from hbim.settlement.stations import STEP_M, Gauge, Stations
from hbim.settlement.ways import Ways

_END_M = 1.5  # Nearer than this to the end of a line, its direction and width say little.


@dataclass(eq=False)
class Stretch:
    """`measures` holds what decided its type."""

    kind: str
    lines: list[Stations] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    outline: shapely.Polygon = field(default_factory=shapely.Polygon)


def cut_network(ways: Ways, gauge: Gauge) -> list[Stretch]:
    """Every stretch of the ways. Those that meet share the end of a line."""
    skeletons = [Skeleton(polygon, 6.0 if ways.is_inferred else 2.0) for polygon in ways.polygons]
    usual_m = _usual_widths_m(skeletons, ways, gauge)
    stretches = []
    for polygon, skeleton in zip(ways.polygons, skeletons):
        found = _cut(polygon, skeleton, usual_m, ways, gauge)
        _share_out(polygon, found)
        stretches += [each for each in found if each.outline.area > 0.2]
    return stretches


def _usual_widths_m(skeletons: list[Skeleton], ways: Ways, gauge: Gauge) -> Floats:
    """The median width of lanes, and of roads."""
    rows = [np.column_stack([each.xy_m[list(each.graph)], 2 * each.radius_m[list(each.graph)]]) for each in skeletons]
    nodes = np.concatenate([np.empty((0, 3)), *rows])
    is_road = gauge.raster.at(ways.is_road, nodes)
    return np.array([np.median(nodes[mask, 2]) if mask.any() else 0.0 for mask in (~is_road, is_road)])


def _cut(polygon: shapely.Polygon, skeleton: Skeleton, usual_m: Floats, ways: Ways, gauge: Gauge) -> list[Stretch]:
    graph, xy_m, radius_m = skeleton.graph, skeleton.xy_m, skeleton.radius_m
    nodes = np.array(list(graph), int)
    hub_of: dict[int, Stretch] = {}
    own_m = usual_m[gauge.raster.at(ways.is_road, xy_m[nodes]).astype(int)]
    wide = nodes[2 * radius_m[nodes] >= np.maximum(PATH.square_lanes * own_m, PATH.square_m)]
    for zone in _zones(polygon, xy_m[wide], radius_m[wide], usual_m[0]):
        inside = nodes[shapely.contains_xy(zone, *xy_m[nodes].T)]
        circle_m = 2 * float(radius_m[inside].max(initial=0))
        if 2 * shapely.minimum_bounding_radius(zone) < PATH.square_length * circle_m:
            square = Stretch(
                "square", [], {"circle_m": circle_m, "usual_width_m": float(usual_m[0] or usual_m[1])}, zone
            )
            hub_of |= dict.fromkeys(inside.tolist(), square)
    forks = [node for node in graph if graph.degree[node] > 2 and node not in hub_of]
    crossing = set[int]()
    for fork in forks:
        reach = nx.single_source_dijkstra_path_length(
            graph, fork, radius_m[fork] + 0.6, lambda a, b, _: None if b in hub_of else np.hypot(*(xy_m[a] - xy_m[b]))
        )
        crossing.update(reach)
    for members in nx.connected_components(graph.subgraph(crossing)):
        hub_of |= dict.fromkeys(members, Stretch("intersection"))
    gates = frozenset(node for node in hub_of if any(hub_of.get(other) is not hub_of[node] for other in graph[node]))
    stretches = list(dict.fromkeys(hub_of.values()))
    for chain in skeleton.chains(stops=gates):
        line = gauge.stations(xy_m[chain], radius_m[chain])
        first, second, last = (hub_of.get(chain[k]) for k in (0, 1, -1))
        inner = first if second is first else None
        if hub := inner or ((first or last) if line.length_m < _END_M else None):
            hub.lines.append(line)
        else:
            stretches += _stretches(line)
    exits = defaultdict[Stretch, set[int]](set)
    for gate in gates:
        exits[hub_of[gate]].update(other for other in graph[gate] if hub_of.get(other) is not hub_of[gate])
    for hub in dict.fromkeys(hub_of.values()):
        hub.measures["arms"] = len(exits[hub])
    return [each for each in stretches if each.lines]


def _zones(polygon: shapely.Polygon, xy_m: Floats, radius_m: Floats, lane_m: float) -> list[shapely.Polygon]:
    """The ground about the wide circles, out to its corners but not into the lanes that leave it."""
    circles = shapely.union_all(shapely.buffer(shapely.points(xy_m), radius_m * 1.5, quad_segs=4))
    zones = []
    for near in polygons_in(circles):
        inset_m = min(max(lane_m, 1.5), 0.8 * float(radius_m.min()))
        broad = offset(offset(polygon.intersection(near), -inset_m), inset_m)
        zones += polygons_in(broad.intersection(polygon), np.pi * (PATH.square_m / 2) ** 2)
    return zones


def _stretches(line: Stations) -> list[Stretch]:
    """Cut one line between hubs."""
    count, step_m = len(line), max(line.length_m / (len(line) - 1), 1e-3)
    here, points = np.arange(count), line.xyz_m[:, :2] @ (1, 1j)
    is_inner = np.minimum(here, count - 1 - here) * step_m >= _END_M
    reach = max(round(PATH.reach_m / step_m), 1)
    before, after = points - points[np.maximum(here - reach, 0)], points[np.minimum(here + reach, count - 1)] - points
    bend_deg = np.degrees(np.abs(np.angle(after * np.conj(before)))) * is_inner
    reach = min(round(PATH.widening_reach_m / step_m), count)
    widths_m = np.lib.stride_tricks.sliding_window_view(np.pad(line.circle_m, reach, "edge"), reach + 1)
    narrowest_m, widest_m = widths_m.min(axis=1), widths_m.max(axis=1)
    bulge = line.circle_m / np.maximum(narrowest_m[:count], narrowest_m[reach:])
    neck = np.minimum(widest_m[:count], widest_m[reach:]) / line.circle_m
    # A line widens where it meets a hub, which makes no neck of what lies between.
    is_neck = (neck >= PATH.widening + 0.4) & (np.minimum(here, count - 1 - here) > reach + 2 / step_m)
    is_turn, is_wide = bend_deg >= PATH.turn_deg, ((bulge >= PATH.widening) | is_neck) & is_inner
    kind = np.zeros(count, int)
    for code, mask in ((1, is_turn), (2, is_wide), (1, bend_deg >= 2 * PATH.turn_deg)):
        kind[ndimage.binary_dilation(mask, iterations=2)] = code
    least = round(PATH.least_section_m / STEP_M)
    kind = _without_short_runs(kind, np.where(np.arange(3) == 0, 3, 0))
    slope = np.digitize(line.slope_percent, (-PATH.sloped_percent, PATH.sloped_percent))
    state = kind * 100
    for start, end in _runs(kind):
        if kind[start] == 0:
            enclosure = _without_short_runs(line.enclosure[start:end], np.full(4, least))
            state[start:end] = enclosure * 3
            for first, last in _runs(enclosure):
                rows = slice(start + first, start + last)
                state[rows] += _without_short_runs(slope[rows], np.full(3, least))
    stretches = []
    for start, end in _runs(state):
        if start < count - 1:
            ratio = np.where(is_neck, neck, bulge)[start:end].max()
            measures = {"bend_deg": float(bend_deg[start:end].max()), "width_ratio": float(ratio)}
            name = ("straight", "turn", "expansion_contraction")[kind[start]]
            stretches.append(Stretch(name, [line.part(slice(start, end + 1))], measures))
    return stretches


def _runs(values: Array) -> list[tuple[int, int]]:
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return list(pairwise(edges))


def _without_short_runs(values: Ints, least: Ints) -> Ints:
    """Give the runs that are shorter than their value's `least` to the longer run beside them, shortest first."""
    values = values.copy()
    while len(runs := _runs(values)) > 1:
        short = [(end - start, k) for k, (start, end) in enumerate(runs) if end - start < least[values[start]]]
        if not short:
            break
        k = min(short)[1]
        beside = max((runs[j] for j in (k - 1, k + 1) if 0 <= j < len(runs)), key=lambda run: run[1] - run[0])
        values[slice(*runs[k])] = values[beside[0]]
    return values


def _share_out(polygon: shapely.Polygon, stretches: list[Stretch]) -> None:
    """Give each stretch the ground that is nearest to its lines. Squares have theirs."""
    owner: dict[tuple[float, ...], int] = {}
    for row, stretch in enumerate(stretches):
        for line in stretch.lines:
            middles_m = (line.xyz_m[1:, :2] + line.xyz_m[:-1, :2]) / 2
            owner |= dict.fromkeys(map(tuple, middles_m.round(2).tolist()), row)
    squares = [each.outline for each in stretches if each.kind == "square"]
    cells = defaultdict(list)
    # Among points in exact rows, GEOS can return crossed cells that cover the whole network.
    shaken_m = np.reshape(list(owner), (-1, 2)) + np.random.default_rng(0).uniform(-1e-4, 1e-4, (len(owner), 2))
    diagram = (
        shapely.voronoi_polygons(shapely.multipoints(shaken_m), extend_to=polygon, ordered=True) if owner else None
    )
    for row, cell in zip(owner.values(), shapely.get_parts(diagram)):
        cells[row].append(cell)
    tree = shapely.STRtree(squares)
    for row, stretch in enumerate(stretches):
        if cells[row]:
            near = shapely.union_all(shapely.make_valid(cells[row]))
            ground = near.intersection(polygon)
            for square in tree.geometries[tree.query(ground)]:
                ground = ground.difference(square)
            joined = offset(
                shapely.union(ground, stretch.outline), 0.03
            )  # This closes hairline cracks, and the next, spikes.
            stretch.outline = largest(offset(offset(joined, -0.06), 0.035))
        stretch.outline = shapely.simplify(stretch.outline, 0.02)
