"""Where a scan, seen from above, has no points although it has some all around."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hbim.core import spill
from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.geometry.rasters import Raster, closed, without_holes

_FINEST_CELL_M = 0.25
_SPACINGS_PER_CELL = 4  # A cell that should hold sixteen points is not empty by chance.


@dataclass(frozen=True, slots=True)
class Holes:
    """`share` is of the area inside the scan's outline. Holes narrower than `least_width_m` are not counted.

    `largest_at` is the place in the largest hole that is furthest from any point, in survey coordinates.
    """

    count: int
    area_m2: float
    share: float
    least_width_m: float
    largest_m2: float = 0.0
    largest_at: list[float] | None = None


def holes_in_plan(xyz_m: Floats, spacing_m: float, frame: Frame) -> Holes:
    """Of points without strays. All are used, since a sample would make holes wherever the scan is thin."""
    corners_m = np.array([spill.extremes(xyz_m[:, axis]) for axis in (0, 1)]).T
    raster = Raster.around(corners_m, max(_SPACINGS_PER_CELL * spacing_m, _FINEST_CELL_M))
    is_seen = np.zeros(raster.shape, bool)
    spill.each_block(lambda rows: is_seen.put(raster.index(xyz_m[rows]), True), len(xyz_m))
    is_seen = closed(is_seen)
    is_inside = without_holes(is_seen)
    hole, count = ndimage.label(is_inside & ~is_seen)
    least_width_m, cell_m2 = round(3 * raster.cell_m, 2), raster.cell_m**2
    if not count:
        return Holes(0, 0.0, 0.0, least_width_m)
    cells = np.bincount(hole.ravel())[1:]
    depth = ndimage.distance_transform_cdt(hole == cells.argmax() + 1)
    deepest_m = raster.centres_m(depth == depth.max())
    at = (deepest_m[len(deepest_m) // 2] + frame.origin_m[:2]) / frame.plan_unit_m
    area_m2, largest_m2 = (round(float(each * cell_m2), 1) for each in (cells.sum(), cells.max()))
    share = round(float(cells.sum() / is_inside.sum()), 4)
    return Holes(int(count), area_m2, share, least_width_m, largest_m2, at.round(1).tolist())
