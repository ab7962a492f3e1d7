"""Local shape from moments: sums that add up over any set of points, and their closed-form eigensystem."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map

MOMENTS = 10  # count, x, y, z, xx, xy, xz, yy, yz, zz

# The columns of a plane table. Spreads are standard deviations along the principal axes, largest first.
CENTRE, NORMAL, DIRECTION, SPREAD = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
COUNT, PLANE_COLUMNS = 12, 13


def moments_by(xyz_m: Floats, group: Ints, groups: int) -> Floats:
    """(groups, 10) float64 moments of the points in each group; a negative group leaves a point out."""
    if len(group) != len(xyz_m) or (len(group) and group.max() >= groups):
        raise ValueError(f"Need one group below {groups} for each of {len(xyz_m)} points.")
    moments = np.zeros((groups, MOMENTS))
    _add_moments(xyz_m, group, moments)
    return moments


def planes_of(moments: Floats) -> Floats:
    """(n, 13) float32: CENTRE, unit NORMAL (upwards), main DIRECTION (upwards), SPREAD and COUNT of each row."""
    planes = np.empty((len(moments), PLANE_COLUMNS), np.float32)
    thread_map(lambda rows: fill_planes(moments[rows], planes[rows]), row_blocks(len(moments)))
    return planes


@numba.njit(cache=True, nogil=True, inline="always")
def add_moment(xyz_m: Floats, point: int, moments: Floats, row: int) -> None:
    """Add one point to one row of moments."""
    x, y, z = np.float64(xyz_m[point, 0]), np.float64(xyz_m[point, 1]), np.float64(xyz_m[point, 2])
    terms = (1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z)
    for c in range(MOMENTS):
        moments[row, c] += terms[c]


@numba.njit(cache=True, nogil=True)
def _add_moments(xyz_m: Floats, group: Ints, moments: Floats) -> None:
    for i in range(len(xyz_m)):
        if group[i] >= 0:
            add_moment(xyz_m, i, moments, group[i])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _eigenvector(
    xx: float, xy: float, xz: float, yy: float, yz: float, zz: float, value: float
) -> tuple[float, float, float]:
    """The longest cross product of two rows of (matrix - value), turned upwards."""
    xx, yy, zz = xx - value, yy - value, zz - value
    best, bx, by, bz = 0.0, 0.0, 0.0, 1.0
    for x, y, z in (
        (xy * yz - xz * yy, xz * xy - xx * yz, xx * yy - xy * xy),
        (xy * zz - xz * yz, xz * xz - xx * zz, xx * yz - xy * xz),
        (yy * zz - yz * yz, yz * xz - xy * zz, xy * yz - yy * xz),
    ):
        length = x * x + y * y + z * z
        if length > best:
            best, bx, by, bz = length, x, y, z
    if best == 0:
        return 0.0, 0.0, 1.0
    scale = (1.0 if bz >= 0 else -1.0) / np.sqrt(best)
    return bx * scale, by * scale, bz * scale


@numba.njit(cache=True, nogil=True, error_model="numpy")
def fill_planes(moments: Floats, planes: Floats) -> None:
    """The serial kernel of `planes_of`."""
    for i in range(len(moments)):
        share = 1.0 / max(moments[i, 0], 1e-30)
        x, y, z = moments[i, 1] * share, moments[i, 2] * share, moments[i, 3] * share
        xx, xy, xz = moments[i, 4] * share - x * x, moments[i, 5] * share - x * y, moments[i, 6] * share - x * z
        yy, yz, zz = moments[i, 7] * share - y * y, moments[i, 8] * share - y * z, moments[i, 9] * share - z * z
        # The trigonometric roots of the characteristic cubic.
        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        radius = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
        determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        cosine = np.cos(np.arccos(min(max(determinant / (2 * radius**3 + 1e-300), -1.0), 1.0)) / 3)
        largest = mean + 2 * radius * cosine
        smallest = mean - radius * (cosine + np.sqrt(3 * max(1 - cosine * cosine, 0.0)))
        planes[i, 0], planes[i, 1], planes[i, 2] = x, y, z
        planes[i, 3], planes[i, 4], planes[i, 5] = _eigenvector(xx, xy, xz, yy, yz, zz, smallest)
        planes[i, 6], planes[i, 7], planes[i, 8] = _eigenvector(xx, xy, xz, yy, yz, zz, largest)
        planes[i, 9] = np.sqrt(max(largest, 0.0))
        planes[i, 10] = np.sqrt(max(3 * mean - largest - smallest, 0.0))
        planes[i, 11] = np.sqrt(max(smallest, 0.0))
        planes[i, COUNT] = moments[i, 0]
