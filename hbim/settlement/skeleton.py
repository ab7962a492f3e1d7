"""The centre lines of a polygon."""

from collections.abc import Iterator
from itertools import pairwise

import networkx as nx
import numpy as np
import shapely
from scipy.spatial import Delaunay, cKDTree

from hbim.core.arrays import Floats

_STEP_M = 0.5


class Skeleton:
    """The medial axis: a graph whose nodes are rows of `xy_m`, each `radius_m` from the nearest edge."""

    def __init__(self, polygon: shapely.Polygon, spur_m: float) -> None:
        """A branch that reaches less than `spur_m` past its junction only points at a corner, and is left out."""
        rim_m = np.unique(shapely.get_coordinates(shapely.segmentize(polygon, _STEP_M)), axis=0)
        # Points on one circle, as along two parallel edges, would have no single triangulation.
        mesh = Delaunay(rim_m + np.random.default_rng(0).normal(0, 1e-3, rim_m.shape))
        a, b, c = (mesh.points @ (1, 1j))[mesh.simplices.T]
        b, c = b - a, c - a
        centre = (np.abs(b) ** 2 * c - np.abs(c) ** 2 * b) / (2j * (np.conj(b) * c).imag)
        self.radius_m: Floats = np.abs(centre)
        self.xy_m: Floats = np.column_stack([(a + centre).real, (a + centre).imag])
        shapely.prepare(polygon)
        is_inside = shapely.contains_xy(polygon, *self.xy_m.T) & (self.radius_m > 0.6 * _STEP_M)
        one, side = np.nonzero(mesh.neighbors > np.arange(len(centre))[:, None])
        other = mesh.neighbors[one, side]
        is_kept = is_inside[one] & is_inside[other]
        self.graph = nx.Graph(np.column_stack([one, other])[is_kept].tolist())
        while self._prune(spur_m):
            pass
        self._subdivide(rim_m)
        self._trim()

    def chains(self, stops: frozenset[int] = frozenset()) -> Iterator[list[int]]:
        """The runs of nodes between ends, junctions and `stops`. A lone loop starts anywhere."""
        near = {node: list(others) for node, others in self.graph.adjacency()}
        ends = {node for node, others in near.items() if len(others) != 2 or node in stops}
        walked: set[tuple[int, int]] = set()
        for start in (*sorted(ends), *near):
            for node in near[start]:
                if (start, node) in walked:
                    continue
                chain = [start, node]
                while chain[-1] not in ends and chain[-1] != start:
                    one, other = near[chain[-1]]
                    chain.append(other if one == chain[-2] else one)
                walked.update(pairwise(chain), pairwise(chain[::-1]))
                yield chain

    def length_m(self, chain: list[int]) -> float:
        return float(np.hypot(*np.diff(self.xy_m[chain], axis=0).T).sum())

    def _subdivide(self, rim_m: Floats) -> None:
        """Between two corners, as at the mouth of a square, one edge can be metres long."""
        added_m, count = [np.empty((0, 2))], len(self.xy_m)
        edges = np.array(self.graph.edges, int).reshape(-1, 2)
        parts = (np.hypot(*np.subtract(*self.xy_m[edges.T]).T) / _STEP_M).round().astype(int)
        for (start, end), steps in zip(edges[parts > 1].tolist(), parts[parts > 1].tolist()):
            added_m.append(np.linspace(self.xy_m[start], self.xy_m[end], steps + 1)[1:-1])
            self.graph.remove_edge(start, end)
            nx.add_path(self.graph, [start, *range(count, count + steps - 1), end])
            count += steps - 1
        self.radius_m = np.r_[self.radius_m, cKDTree(rim_m).query(np.concatenate(added_m))[0]]
        self.xy_m = np.concatenate([self.xy_m, *added_m])

    def _trim(self) -> None:
        """At a lane's end the line turns off into a corner, so it is cut back to where it has the lane's width."""
        for chain in list(self.chains()):
            for way in (chain, chain[::-1]):
                if (
                    way[0] in self.graph
                    and self.graph.degree[way[0]] == 1
                    and len(way := [node for node in way if node in self.graph]) > 3
                ):
                    along_m = np.r_[0, np.cumsum(np.hypot(*np.diff(self.xy_m[way], axis=0).T))]
                    radius_m = self.radius_m[way]
                    # Into a corner the radius falls at least half as fast as the line advances.
                    shoulder = int((radius_m - 0.3 * along_m)[:-2].argmax())
                    self.graph.remove_nodes_from(way[:shoulder])

    def _prune(self, spur_m: float) -> bool:
        """Take off the shortest spur at each junction, so that of a fork at a lane's end one prong stays."""
        spurs: dict[int, tuple[float, list[int]]] = {}
        for chain in self.chains():
            chain = chain if self.graph.degree[chain[0]] == 1 else chain[::-1]
            if self.graph.degree[chain[0]] == 1 and self.graph.degree[root := chain[-1]] > 2:
                reach_m = self.length_m(chain) + self.radius_m[chain[0]] - 1.3 * self.radius_m[root]
                if reach_m < spur_m:
                    spurs[root] = min(spurs.get(root, (np.inf, [])), (reach_m, chain))
        self.graph.remove_nodes_from(node for _, chain in spurs.values() for node in chain[:-1])
        return bool(spurs)
