"""Regions of a roofscape and the borders between them, joined a pair at a time."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.clusters import components


@dataclass(slots=True)
class Region:
    """`height_m` is the median of its cells, and `spread_m` lies between their quartiles."""

    area_m2: float
    outline_m: float
    height_m: float
    spread_m: float


@dataclass(slots=True)
class Border:
    """`creased` is the length of it that runs along a crease."""

    length_m: float
    creased: float


class Regions:
    """Regions and their borders, which can be joined."""

    def __init__(self, region: Ints, near: Ints, is_crease: Mask, heights_m: Floats, cell_m: float) -> None:
        count, other = int(region.max()) + 1, np.where(near >= 0, region[near], -1)
        rows, sides = np.nonzero(other != region[:, None])
        sizes, outlines = np.bincount(region), np.bincount(region[rows], minlength=count)
        order, starts = np.lexsort((heights_m, region)), np.cumsum(sizes) - sizes
        low_m, middle_m, high_m = (
            heights_m[order[starts + (share * sizes).astype(int)]] for share in (0.25, 0.5, 0.75)
        )
        facts = zip(sizes * cell_m**2, outlines * cell_m, middle_m, high_m - low_m)
        self._regions = [Region(*map(float, each)) for each in facts]
        self._parent = np.arange(count)
        is_once = other[rows, sides] > region[rows]
        rows, sides = rows[is_once], sides[is_once]
        pairs, pair = np.unique(region[rows].astype(np.int64) * count + other[rows, sides], return_inverse=True)
        creased = np.bincount(pair, is_crease[rows] | is_crease[near[rows, sides]]) * cell_m
        self._borders: dict[int, dict[int, Border]] = defaultdict(dict)
        for key, length_m, creased_m in zip(pairs.tolist(), (np.bincount(pair) * cell_m).tolist(), creased.tolist()):
            a, b = divmod(key, count)
            self._borders[a][b] = self._borders[b][a] = Border(length_m, creased_m)

    def join(self, cost: Callable[[Region, Region, Border], float]) -> None:
        """Join pairs whose cost, either way round, is negative, the cheapest first."""

        def priced(a: int, b: int) -> tuple[float, int, int]:
            one, other, border = self._regions[a], self._regions[b], self._borders[a][b]
            return min(cost(one, other, border), cost(other, one, border)), a, b

        queue = [priced(a, b) for a, others in self._borders.items() for b in others if a < b]
        heapq.heapify(queue)
        while queue and queue[0][0] < 0:
            _, a, b = was = heapq.heappop(queue)
            if b in self._borders[a] and priced(a, b) == was:
                self._absorb(a, b)
                for other in self._borders[a]:
                    heapq.heappush(queue, priced(a, other))

    def numbers(self) -> Ints:
        """For each first region, the number from 1 of the one that now holds it."""
        return components(self._parent.astype(np.int32)[:, None]) + 1

    def _absorb(self, a: int, b: int) -> None:
        one, other, shared = self._regions[a], self._regions[b], self._borders[a].pop(b)
        if other.area_m2 > one.area_m2:
            one.height_m, one.spread_m = other.height_m, other.spread_m
        one.area_m2 += other.area_m2
        one.outline_m += other.outline_m - 2 * shared.length_m
        self._parent[b] = a
        for c, border in self._borders.pop(b).items():
            if c != a:
                del self._borders[c][b]
                kept = self._borders[c][a] = self._borders[a].setdefault(c, Border(0.0, 0.0))
                kept.length_m += border.length_m
                kept.creased += border.creased
