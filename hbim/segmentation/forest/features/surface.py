"""The smooth surface that each cell lies on: its size, its edges, and a blur that stays on it."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.clusters import components
from hbim.geometry.eigen import moments_by, planes_of
from hbim.geometry.voxels import OFFSETS, SELF
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.features.shape import PLACE, SHAPE, fill_places, shape_table
from hbim.segmentation.forest.pyramid import Pyramid

_LINKS = 14
_FIRM = 0.75
_RUN_CELLS = 32
_RUNS = ("up", "down", "tall", "near_end", "far_end", "long", "narrow")


class Surfaces:
    """Links between neighbouring cells, weighted by how well they continue each other, and the patches so joined."""

    def __init__(self, pyramid: Pyramid) -> None:
        count, near, planes = len(pyramid), pyramid.cells.neighbours, pyramid.planes
        self.links, self.weights = np.empty((count, _LINKS), np.int32), np.zeros((count, _LINKS), np.float32)
        self.onward = np.full((count, 6), -1, np.int32)
        thread_map(
            lambda rows: _link(
                pyramid.centres_m, planes, near[rows], pyramid.cells.size_m,
                self.links[rows], self.weights[rows], self.onward[rows],
            ),
            row_blocks(count, 1 << 14),
        )  # fmt: skip
        self.patch = components(np.where(self.weights > _FIRM, self.links, np.int32(-1)))

    def blur(self, values: Floats, steps: int) -> Floats:
        """Average the cells' (n, k) values along the surface, but not round its corners or across its steps."""
        for _ in range(steps):
            source, values = np.ascontiguousarray(values, np.float32), np.empty(values.shape, np.float32)
            thread_map(
                lambda rows, source=source, out=values: _blur(source, self.links, self.weights, rows.start, out[rows]),  # type: ignore[misc]
                row_blocks(len(values), 1 << 15),
            )
        return values


def surface_columns(pyramid: Pyramid, surfaces: Surfaces, fronts: Floats) -> list[Columns]:
    runs = np.empty((len(pyramid), len(_RUNS)), np.float32)
    thread_map(lambda rows: _runs(surfaces.onward, rows.start, runs[rows]), row_blocks(len(pyramid), 1 << 14))
    return [
        Columns("surface", _RUNS, runs),
        Columns("surface", [f"blurred_{name}" for name in _RUNS], surfaces.blur(runs, 2)),
        *group_columns("surface", pyramid, surfaces.patch, fronts),
    ]


def group_columns(family: str, pyramid: Pyramid, group: Ints, fronts: Floats) -> list[Columns]:
    """The shape of the group of cells that each cell belongs to, and its place in it."""
    planes = planes_of(moments_by(pyramid.centres_m, group, int(group.max()) + 1))
    shapes, places = shape_table(planes), np.empty((len(pyramid), len(PLACE)), np.float32)
    for name in ("length", "count"):
        shapes[:, SHAPE.index(name)] = np.log(shapes[:, SHAPE.index(name)] + 0.05)
    fill_places(pyramid.centres_m, fronts, planes, group, places)
    return [
        Columns(family, SHAPE, shapes, group),
        Columns(family, PLACE, places),
        Columns(family, ["above_foot", "below_top", "height"], _within(pyramid.centres_m, group, len(planes))),
    ]


@numba.njit(cache=True, nogil=True)
def group_means(values: Floats, group: Ints) -> Floats:
    """The mean of the cells' (n, k) values in each group."""
    means = np.zeros((group.max() + 1, values.shape[1]), np.float32)
    counts = np.zeros(len(means), np.float32)
    for i in range(len(group)):
        counts[group[i]] += 1
        for c in range(values.shape[1]):
            means[group[i], c] += (values[i, c] - means[group[i], c]) / counts[group[i]]
    return means


@numba.njit(cache=True, nogil=True)
def _within(centres_m: Floats, group: Ints, groups: int) -> Floats:
    low_m, high_m = np.full(groups, np.inf), np.full(groups, -np.inf)
    for i in range(len(group)):
        low_m[group[i]], high_m[group[i]] = (
            min(low_m[group[i]], centres_m[i, 2]),
            max(high_m[group[i]], centres_m[i, 2]),
        )
    table = np.empty((len(group), 3), np.float32)
    for i in range(len(group)):
        above_m, below_m = centres_m[i, 2] - low_m[group[i]], high_m[group[i]] - centres_m[i, 2]
        table[i, 0], table[i, 1], table[i, 2] = np.sqrt(above_m), np.sqrt(below_m), np.sqrt(above_m + below_m)
    return table


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _link(
    centres_m: Floats, planes: Floats, near: Ints, size_m: float, links: Ints, weights: Floats, onward: Ints
) -> None:
    best = np.empty(6)
    for row in range(len(near)):
        i, count = near[row, SELF], 0
        links[row], best[:] = i, 0.0
        for k in range(27):
            j = near[row, k]
            if j < 0 or k == SELF:
                continue
            facing, from_i_m, from_j_m = 0.0, 0.0, 0.0
            for axis in range(3):
                facing += planes[i, 3 + axis] * planes[j, 3 + axis]
                from_i_m += planes[i, 3 + axis] * (centres_m[j, axis] - centres_m[i, axis])
                from_j_m += planes[j, 3 + axis] * (centres_m[j, axis] - centres_m[i, axis])
            # Halved by a step of a fifth of a cell, or by a bend of 18 degrees.
            weight = 1 / (1 + (from_i_m**2 + from_j_m**2) / (0.08 * size_m**2) + 10 * (1 - facing**2))
            slot = count if count < _LINKS else np.argmin(weights[row])
            if weight > max(0.1, weights[row, slot]):
                links[row, slot], weights[row, slot] = j, weight
                count += 1
            if weight > 0.5:
                straight = weight + 3 - abs(OFFSETS[k, 0]) - abs(OFFSETS[k, 1]) - abs(OFFSETS[k, 2])
                for axis in range(3):
                    way = 2 * axis + (OFFSETS[k, axis] < 0)
                    advance_m = (centres_m[j, axis] - centres_m[i, axis]) * OFFSETS[k, axis]
                    if advance_m > 0.3 * size_m and straight > best[way]:
                        best[way], onward[row, way] = straight, j


@numba.njit(cache=True, nogil=True, fastmath=True)
def _blur(values: Floats, links: Ints, weights: Floats, first: int, out: Floats) -> None:
    for row in range(len(out)):
        i, total, sums = first + row, np.float32(1), out[row]
        for c in range(len(sums)):
            sums[c] = values[i, c]
        for k in range(_LINKS):
            weight = weights[i, k]
            if weight == 0:
                break
            total += weight
            other = values[links[i, k]]
            for c in range(len(sums)):
                sums[c] += weight * other[c]
        for c in range(len(sums)):
            sums[c] *= np.float32(1) / total


@numba.njit(cache=True, nogil=True)
def _runs(onward: Ints, first: int, table: Floats) -> None:
    """How many cells the surface goes on for along each axis of the grid."""
    steps = np.empty(6, np.int64)
    for row in range(len(table)):
        for way in range(6):
            cell, steps[way] = onward[first + row, way], 0
            while cell >= 0 and steps[way] < _RUN_CELLS:
                cell = onward[cell, way]
                steps[way] += 1
        along = 0 if steps[0] + steps[1] >= steps[2] + steps[3] else 2
        a, b, narrow = steps[along], steps[along + 1], steps[2 - along] + steps[3 - along]
        for c, run in enumerate((steps[4], steps[5], steps[4] + steps[5], min(a, b), max(a, b), a + b, narrow)):
            table[row, c] = np.sqrt(run)
