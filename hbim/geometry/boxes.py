"""A plan cut again and again in two, into boxes that hold about as many points each."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

_TRIES = np.linspace(0.42, 0.58, 17)


@dataclass(frozen=True, slots=True)
class Node:
    """A box, (2, 2) with its low corner first and infinite at the edge of the plan, and the leaves under it."""

    box_m: Floats
    leaves: range
    children: tuple[Node, ...] = ()

    def holds(self, plan_m: Floats, margin_m: float = 0.0) -> np.ndarray:
        """Which points lie in the box, or within a margin of it."""
        (west_m, south_m), (east_m, north_m) = self.box_m + np.array([[-margin_m], [margin_m]])
        x_m, y_m = plan_m[:, 0], plan_m[:, 1]
        return (x_m >= west_m) & (x_m < east_m) & (y_m >= south_m) & (y_m < north_m)


class Boxes:
    """Cuts lie on whole multiples of `step_m`, so that none passes through a voxel of that size."""

    def __init__(self, sample_m: Floats, most: float, step_m: float, gap_m: float) -> None:
        """A leaf holds at most `most` of the (n, 2) sample. A cut prefers the line with least within `gap_m` of it."""
        self._most, self._step_m, self._gap_m = most, step_m, gap_m
        self._forks: list[tuple[int, int, int, int]] = []  # The axis, the cut in steps, and the two sides.
        self.leaves: list[Node] = []
        self.root, self._top = self._split(sample_m, np.array([[-np.inf] * 2, [np.inf] * 2]))

    def leaf_of(self, xyz_m: Floats) -> Ints:
        """Each point's leaf."""
        return _descend(xyz_m, self._step_m, np.array(self._forks, np.int64).reshape(-1, 4), self._top)

    def _split(self, sample_m: Floats, box_m: Floats) -> tuple[Node, int]:
        """A node, and its fork's number, or the complement of its leaf's."""
        first = len(self.leaves)
        if len(sample_m) > self._most:
            for axis in np.argsort(-np.ptp(np.quantile(sample_m, (0.05, 0.95), axis=0), axis=0)).tolist():
                along_m = np.sort(sample_m[:, axis].astype(np.float64))
                steps = np.rint(along_m[(_TRIES * len(along_m)).astype(int)] / self._step_m)
                below, above = np.searchsorted(along_m, steps * self._step_m + [[-self._gap_m], [self._gap_m]])
                cut = int(steps[np.argmin((above - below + 1) * (1 + 2 * np.abs(_TRIES - 0.5)))])
                is_low = np.floor(sample_m[:, axis].astype(np.float64) / self._step_m) < cut
                if is_low.any() and not is_low.all():
                    low_m, high_m = box_m.copy(), box_m.copy()
                    low_m[1, axis] = high_m[0, axis] = cut * self._step_m
                    low, high = self._split(sample_m[is_low], low_m), self._split(sample_m[~is_low], high_m)
                    self._forks.append((axis, cut, low[1], high[1]))
                    return Node(box_m, range(first, len(self.leaves)), (low[0], high[0])), len(self._forks) - 1
        self.leaves.append(Node(box_m, range(first, first + 1)))
        return self.leaves[-1], ~first


@numba.njit(cache=True, nogil=True)
def _descend(xyz_m: Floats, step_m: float, forks: Ints, top: int) -> Ints:
    leaves = np.empty(len(xyz_m), np.uint16)
    for i in range(len(xyz_m)):
        x, y, fork = np.floor(xyz_m[i, 0] / step_m), np.floor(xyz_m[i, 1] / step_m), top
        while fork >= 0:
            fork = forks[fork, 2] if (y if forks[fork, 0] else x) < forks[fork, 1] else forks[fork, 3]
        leaves[i] = ~fork
    return leaves


@numba.njit(cache=True, nogil=True)
def places_in_order(leaves: Ints, next_place: Ints) -> Ints:
    """Each row's place when rows are sorted by leaf, given each leaf's next free place, which moves on."""
    places = np.empty(len(leaves), np.int64)
    for i in range(len(leaves)):
        places[i] = next_place[leaves[i]]
        next_place[leaves[i]] += 1
    return places
