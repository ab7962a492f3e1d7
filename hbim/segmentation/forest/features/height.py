"""Heights above the ground and below the skyline, over ever wider parts of the plan."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import COUNT
from hbim.geometry.voxels import MAXIMUM, MINIMUM, voxelise
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.features.shape import signed_root
from hbim.segmentation.forest.pyramid import Pyramid

_WIDTHS = 6
_FEWEST_GRAINS = 4


@dataclass(frozen=True, slots=True)
class Datums:
    """For each upright column of cells, the heights that points in it are measured from."""

    names: list[str]
    z_m: Floats
    of_cell: Ints
    stacked: Floats

    def heights(self, z_m: Floats, cells: Ints, count: int | None = None) -> Floats:
        """The signed square root of each height above the first `count` datums."""
        return _heights(np.ascontiguousarray(z_m), self.z_m, self.of_cell[cells], count or len(self.names))


@numba.njit(cache=True, nogil=True)
def _heights(z_m: Floats, datums_m: Floats, columns: Ints, count: int) -> Floats:
    heights = np.empty((len(z_m), count), np.float32)
    for i in range(len(z_m)):
        for c in range(count):
            heights[i, c] = signed_root(z_m[i] - datums_m[columns[i], c])
    return heights


def find_datums(pyramid: Pyramid) -> Datums:
    plan = voxelise(pyramid.centres_m * np.array([1, 1, 0], np.float32), pyramid.cells.size_m)
    z_m = pyramid.grain_xyz_m[:, 2]
    own_low_m, own_high_m = (pyramid.cells.reduce(pyramid.halves.reduce(z_m, how), how) for how in (MINIMUM, MAXIMUM))
    # A lone return, such as a reflection under the ground, is no datum.
    is_lone = pyramid.levels[0].planes[:, COUNT] < _FEWEST_GRAINS
    low_m = plan.reduce(np.where(is_lone, np.inf, own_low_m), MINIMUM)
    high_m = plan.reduce(np.where(is_lone, -np.inf, own_high_m), MAXIMUM)
    stacked = np.column_stack([plan.counts, plan.pool(plan.counts)])
    datums = {"lowest": low_m, "highest": high_m}
    voxels = plan
    of_column: Ints = np.arange(len(plan))
    sums = np.column_stack([np.nan_to_num(low_m, posinf=0), np.isfinite(low_m)])
    for width in range(_WIDTHS):
        lowest_m = voxels.pool(low_m, MINIMUM)
        datums[f"lowest{width}"] = lowest_m[of_column]
        # The highest of the lowest cuts away anything narrower than the block and keeps slopes: a terrain.
        datums[f"terrain{width}"] = voxels.pool(np.nan_to_num(lowest_m, posinf=-np.inf), MAXIMUM)[of_column]
        datums[f"highest{width}"] = voxels.pool(high_m, MAXIMUM)[of_column]
        if width % 2 == 0:
            pooled = voxels.pool(sums)
            datums[f"mean_lowest{width}"] = np.where(
                pooled[:, 1] > 0, pooled[:, 0] / np.maximum(pooled[:, 1], 1), np.inf
            )[of_column]
        voxels = voxels.coarser
        low_m, high_m, sums = voxels.reduce(low_m, MINIMUM), voxels.reduce(high_m, MAXIMUM), voxels.reduce(sums)
        of_column = voxels.of_member[of_column]
    table_m = np.column_stack(list(datums.values()))
    table_m = np.where(np.isfinite(table_m), table_m, plan.reduce(own_low_m, MINIMUM)[:, None])
    return Datums(list(datums), table_m, plan.of_member, np.sqrt(stacked, dtype="f4"))


def height_columns(pyramid: Pyramid, datums: Datums) -> list[Columns]:
    heights = datums.heights(pyramid.centres_m[:, 2], pyramid.levels[0].of_cell)
    spans = np.sqrt(datums.z_m[:, 1:2] - datums.z_m[:, :1])
    return [
        Columns("height", datums.names, heights),
        Columns("height", ["stacked", "stacked0", "span"], np.hstack([datums.stacked, spans]), datums.of_cell),
    ]
