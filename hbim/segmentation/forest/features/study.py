"""The Uniclass study's features: 14 from the covariance of a point's 12 nearest neighbours, and its colour."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.eigen import MOMENTS, PLANE_COLUMNS, add_moment, fill_planes
from hbim.geometry.nearest import nearest_neighbours
from hbim.segmentation.forest.columns import COLOUR, Columns

NEIGHBOURS = 12
# The study counts the normal as one feature; it is given as its z, the one part that does not turn with the scan.
NAMES = (
    "normal_z", "curvature", "verticality", "linearity", "planarity", "sphericity", "anisotropy",
    "demantke_verticality", "density", "eigenentropy", "omnivariance", "scattering", "eigenvalue_sum",
    "surface_variation",
)  # fmt: skip


def study_columns(cloud: Cloud) -> list[Columns]:
    xyz_m = np.ascontiguousarray(cloud.xyz_m, np.float32)
    near = nearest_neighbours(xyz_m, min(NEIGHBOURS, len(cloud)))
    table = np.empty((len(cloud), len(NAMES)), np.float32)

    def describe(rows: slice) -> None:
        moments = _moments(xyz_m, near[rows])
        planes = np.empty((len(moments), PLANE_COLUMNS), np.float32)
        fill_planes(moments, planes)
        _features(planes, xyz_m, near[rows], table[rows])

    thread_map(describe, row_blocks(len(cloud), 1 << 13))
    columns = [Columns("study", NAMES, table)]
    if cloud.colour is not None:
        columns.append(Columns("colour", ("red", "green", "blue"), cloud.colour.astype(np.float32), channel=COLOUR))
    return columns


@numba.njit(cache=True, nogil=True)
def _moments(xyz_m: Floats, near: Ints) -> Floats:
    moments = np.zeros((len(near), MOMENTS))
    for i in range(len(near)):
        for k in range(near.shape[1]):
            add_moment(xyz_m, near[i, k], moments, i)
    return moments


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _features(planes: Floats, xyz_m: Floats, near: Ints, table: Floats) -> None:
    for i in range(len(planes)):
        first, second, third = planes[i, 9] ** 2 + 1e-12, planes[i, 10] ** 2 + 1e-12, planes[i, 11] ** 2 + 1e-12
        total = first + second + third
        # Demantke's verticality: how upright the eigenvectors are, their sizes added axis by axis.
        squares, upright = 0.0, 0.0
        for axis in range(3):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            middle = planes[i, 3 + a] * planes[i, 6 + b] - planes[i, 3 + b] * planes[i, 6 + a]
            upright = first * abs(planes[i, 6 + axis]) + second * abs(middle) + third * abs(planes[i, 3 + axis])
            squares += upright**2
        radius_m2 = 1e-8
        for axis in range(3):
            radius_m2 += (xyz_m[near[i, -1], axis] - xyz_m[near[i, 0], axis]) ** 2
        table[i, 0], table[i, 1], table[i, 2] = planes[i, 5], third / total, 1 - planes[i, 5]
        table[i, 3], table[i, 4], table[i, 5] = (first - second) / first, (second - third) / first, third / first
        table[i, 6], table[i, 7] = (first - third) / first, upright / np.sqrt(squares)
        table[i, 8] = near.shape[1] / (4 / 3 * np.pi * radius_m2 * np.sqrt(radius_m2))
        table[i, 9] = np.log(total) - (first * np.log(first) + second * np.log(second) + third * np.log(third)) / total
        table[i, 10] = np.cbrt(first * second * third) / total
        table[i, 11], table[i, 12], table[i, 13] = np.sqrt(third / first), total, third / total
