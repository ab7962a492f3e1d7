"""What decides a single grain near the border between two classes."""

from collections.abc import Sequence

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import PLANE_COLUMNS, fill_planes
from hbim.segmentation.forest.columns import COLOUR, Columns
from hbim.segmentation.forest.features.appearance import Look
from hbim.segmentation.forest.features.height import Datums
from hbim.segmentation.forest.features.shape import PLACE, SHAPE, fill_places, shape_table
from hbim.segmentation.forest.pyramid import Pyramid

_DATUMS = 11


def grain_columns(
    pyramid: Pyramid, fronts: Floats, datums: Datums, looks: Sequence[Look], probabilities: Floats, grains: Ints
) -> list[Columns]:
    """Columns with one row for each of `grains`, which are in ascending order."""
    xyz_m, cells = pyramid.grain_xyz_m[grains], pyramid.cell_of_grain[grains]
    halves = pyramid.halves.of_member[grains]
    is_new = np.r_[True, halves[1:] != halves[:-1]]
    of_grain = (np.cumsum(is_new) - 1).astype(np.int32)
    planes = np.empty((of_grain[-1] + 1, PLANE_COLUMNS), np.float32)
    fill_planes(pyramid.half_blocks(halves[is_new].astype(np.int64)), planes)
    columns = [
        Columns("grain", SHAPE, shape_table(planes), of_grain),
        Columns("grain", datums.names[:_DATUMS], datums.heights(xyz_m[:, 2], cells, _DATUMS)),
    ]
    grain_fronts = fronts[cells]
    scales = [(planes, of_grain), (pyramid.planes, cells)]
    scales += [(level.planes, level.of_cell[cells]) for level in pyramid.levels[1:3]]
    for number, (scale_planes, plane_of) in enumerate(scales):
        places = np.empty((len(grains), len(PLACE)), np.float32)
        fill_places(xyz_m, grain_fronts, scale_planes, plane_of, places)
        columns.append(Columns("grain", [f"{name}{number}" for name in PLACE], places))
    classes = range(probabilities.shape[1])
    columns.append(Columns("vote", [f"cell{c}" for c in classes], probabilities, cells))

    def votes(own: Floats, others: Floats) -> Floats:
        near, size_m = pyramid.cells.neighbours, pyramid.cells.size_m
        return _vote(xyz_m, cells, own, near, pyramid.centres_m, pyramid.planes, others, probabilities, size_m)

    plain = np.empty((0, 0), np.float32)
    columns.append(Columns("vote", [f"near{c}" for c in classes], votes(plain, plain)))
    for look in looks:
        own = look.grains[grains]
        names = [*look.names, *(f"against_cell_{name}" for name in look.names)]
        columns.append(Columns(look.family, names, np.hstack([own, own - look.cells[cells]]), channel=look.channel))
        if look.channel == COLOUR:
            columns.append(Columns(look.family, [f"vote{c}" for c in classes], votes(own, look.cells), channel=COLOUR))
    return columns


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _vote(
    xyz_m: Floats,
    cells: Ints,
    hues: Floats,
    near: Ints,
    centres_m: Floats,
    planes: Floats,
    cell_hues: Floats,
    probabilities: Floats,
    size_m: float,
) -> Floats:
    """The belief of the cells about each grain, weighted to those that are close, level with it and of its hue."""
    votes = np.zeros((len(cells), probabilities.shape[1]), np.float32)
    found, count, scale = np.empty(28, np.int32), 0, np.float32(1 / size_m**2)
    for i in range(len(cells)):
        if i == 0 or cells[i] != cells[i - 1]:
            count = 0
            for j in near[cells[i]]:
                found[count] = j
                count += j >= 0
        total, sums = np.float32(0), votes[i]
        for j in found[:count]:
            x, y, z = xyz_m[i, 0] - centres_m[j, 0], xyz_m[i, 1] - centres_m[j, 1], xyz_m[i, 2] - centres_m[j, 2]
            offset_m = x * planes[j, 3] + y * planes[j, 4] + z * planes[j, 5]
            cost = np.float32(0.5) + (x * x + y * y + z * z + np.float32(8) * offset_m * offset_m) * scale
            for c in range(hues.shape[1]):
                cost += np.float32(100) * (hues[i, c] - cell_hues[j, c]) ** 2
            weight = np.float32(1) / (cost * cost * cost + np.float32(1e-6)) + np.float32(1e-30)
            total += weight
            belief = probabilities[j]
            for c in range(len(sums)):
                sums[c] += weight * belief[c]
        for c in range(len(sums)):
            sums[c] /= total
    return votes
