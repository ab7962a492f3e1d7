"""The shape of the surface about a place at each scale, and where the place lies on it."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.eigen import COUNT
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.pyramid import Pyramid

SHAPE = ("level", "upright", "length", "width", "roughness", "count")
PLACE = ("proud", "off_plane", "higher", "aside", "parallel")


def shape_columns(pyramid: Pyramid, fronts: Floats) -> list[Columns]:
    cells = pyramid.levels[0].of_cell
    near = shape_table(pyramid.planes)
    columns = [
        Columns("shape", [f"own_{name}" for name in SHAPE], shape_table(pyramid.own_planes)),
        Columns("shape", [f"near_{name}" for name in SHAPE], near),
        Columns("shape", [f"near_{name}" for name in PLACE], _places(pyramid, fronts, pyramid.planes, cells)),
    ]
    for number, level in enumerate(pyramid.levels):
        columns.append(
            Columns("shape", [f"{name}{number}" for name in SHAPE], shape_table(level.planes), level.of_cell)
        )
        if number < 5:
            places = _places(pyramid, fronts, level.planes, level.of_cell)
            columns.append(Columns("shape", [f"{name}{number}" for name in PLACE], places))
    texture = near[:, [SHAPE.index("level"), SHAPE.index("roughness")]]
    for number, means in zip((0, 1, 3), pyramid.block_means(texture, (0, 1, 3))):
        names = [f"mean_level{number}", f"mean_roughness{number}"]
        columns.append(Columns("shape", names, means, pyramid.levels[number].of_cell))
    return columns


def _places(pyramid: Pyramid, fronts: Floats, planes: Floats, of_cell: Ints) -> Floats:
    table = np.empty((len(pyramid), len(PLACE)), np.float32)
    thread_map(
        lambda rows: fill_places(pyramid.centres_m[rows], fronts[rows], planes, of_cell[rows], table[rows]),
        row_blocks(len(pyramid)),
    )
    return table


@numba.njit(cache=True, nogil=True, error_model="numpy")
def shape_table(planes: Floats) -> Floats:
    """SHAPE for each plane. Nothing in it changes when the scan turns in plan."""
    table = np.empty((len(planes), len(SHAPE)), np.float32)
    for i in range(len(planes)):
        length_m, width_m, depth_m = planes[i, 9], planes[i, 10], planes[i, 11]
        table[i, 0], table[i, 1], table[i, 2] = planes[i, 5], planes[i, 8] * (1 - width_m / (length_m + 1e-6)), length_m
        # The square root spreads out the small values that tell plaster from rubble.
        table[i, 3], table[i, 4] = width_m / (length_m + 1e-6), np.sqrt(depth_m / (length_m + 1e-6))
        table[i, 5] = np.sqrt(planes[i, COUNT])
    return table


@numba.njit(cache=True, nogil=True, inline="always")
def signed_root(value: float) -> float:
    """Trees cut at random within a feature's range, so give the small lengths most of it."""
    return np.copysign(np.sqrt(abs(value)), value)


@numba.njit(cache=True, nogil=True)
def fill_places(xyz_m: Floats, fronts: Floats, planes: Floats, plane_of: Ints, table: Floats) -> None:
    """PLACE for each point against its plane."""
    for i in range(len(xyz_m)):
        p = plane_of[i]
        x, y, z = xyz_m[i, 0] - planes[p, 0], xyz_m[i, 1] - planes[p, 1], xyz_m[i, 2] - planes[p, 2]
        offset_m = x * planes[p, 3] + y * planes[p, 4] + z * planes[p, 5]
        facing = fronts[i, 0] * planes[p, 3] + fronts[i, 1] * planes[p, 4] + fronts[i, 2] * planes[p, 5]
        table[i, 0] = signed_root(offset_m if facing >= 0 else -offset_m)
        table[i, 1] = np.sqrt(abs(offset_m) / (planes[p, 11] + 1e-3))
        table[i, 2], table[i, 3], table[i, 4] = signed_root(z), np.sqrt(x * x + y * y), abs(facing)
