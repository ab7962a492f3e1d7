"""The shortest walk between two places."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise

import networkx as nx
import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.site import Section, Site, Spot
from hbim.export.places import settlement_of
from hbim.settlement.places import Directory, shape_of

_FURTHEST_M = 30.0
_DOORSTEP_M = 1.0  # Every bit of path that is nearly as close to a building as the closest may be its way in.
_COORDINATES = re.compile(r"\s*(-?\d+\.?\d*)\s*[, ]\s*(-?\d+\.?\d*)\s*")


@dataclass(frozen=True, slots=True)
class Route:
    """`line_m` is (n, 3) in local metres, and `legs` are the sections in order with the metres walked in each."""

    line_m: Floats
    legs: tuple[tuple[Section, float], ...]

    @property
    def length_m(self) -> float:
        return sum(length_m for _, length_m in self.legs)

    @property
    def climb_m(self) -> float:
        return float(np.maximum(np.diff(self.line_m[:, 2]), 0).sum())


def find_route(
    site: Site, start: str, end: str, *, step_free: bool = False, most_slope_percent: float | None = None
) -> Route:
    """Walk between codes, spots or `east,north` survey coordinates, by no steps and no steeper sections if so asked."""
    graph = nx.Graph()
    for section in settlement_of(site).sections:
        for line_m in section.lines_m:
            for here, there in pairwise(map(tuple, line_m.tolist())):
                graph.add_edge(here, there, weight=float(np.linalg.norm(np.subtract(here, there))), section=section)
    if not graph:
        raise HbimError(f"No path was found in {site.name}, so there is no route. Label its paving and run it again.")
    starts, ends = (_doorsteps(site, graph, name) for name in (start, end))

    def is_usable(section: Section) -> bool:
        is_gentle = most_slope_percent is None or abs(float(section.facts["slope_percent"])) <= most_slope_percent
        return is_gentle and (bool(section.facts["step_free"]) or not step_free)

    lengths_m, walks = nx.multi_source_dijkstra(
        graph, starts, weight=lambda _, __, edge: edge["weight"] if is_usable(edge["section"]) else None
    )
    if not (reached := ends & lengths_m.keys()):
        is_joined = any(
            not ends.isdisjoint(part) and not starts.isdisjoint(part) for part in nx.connected_components(graph)
        )
        cause = (
            "has steps or is too steep. Allow them, or a steeper slope"
            if is_joined
            else "is broken in the scan. Scan the gap"
        )
        raise HbimError(f"Every way from {start} to {end} {cause}.")
    walk = walks[min(reached, key=lambda node: (lengths_m[node], node))]
    runs = [
        list(run)
        for _, run in groupby((graph.edges[pair] for pair in pairwise(walk)), lambda edge: edge["section"].global_id)
    ]
    return Route(np.array(walk), tuple((run[0]["section"], sum(edge["weight"] for edge in run)) for run in runs))


def _doorsteps(site: Site, graph: nx.Graph, name: str) -> set[tuple[float, ...]]:
    if numbers := _COORDINATES.fullmatch(name):
        shape, slack_m = (
            shapely.Point(np.array(numbers.groups(), float) * site.frame.plan_unit_m - site.frame.origin_m[:2]),
            0.0,
        )
    elif isinstance(place := Directory(site).named(name), Section):
        shape, slack_m = (
            shapely.multilinestrings([shapely.linestrings(line_m) for line_m in place.lines_m]).centroid,
            0.0,
        )
    else:
        shape, slack_m = shape_of(place), 0.0 if isinstance(place, Spot) else _DOORSTEP_M
    nodes = list(graph)
    away_m = shapely.distance(shape, shapely.points(np.array(nodes)[:, :2]))
    if away_m.min() > _FURTHEST_M:
        raise HbimError(
            f"{name} is {away_m.min():,.0f} m from the nearest path. Choose a place within {_FURTHEST_M:g} m of one."
        )
    return {nodes[row] for row in np.flatnonzero(away_m <= away_m.min() + slack_m)}
