"""How closely a scan's points lie, and which lie far from all the rest."""

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.geometry.voxels import morton_keys

_POINTS_PER_VOXEL = 8
_STRAY_SHARE = 0.005
_STRAY_MARGIN_M = 100.0


def sample_rows(values: Array, count: int) -> Array:
    """About `count` rows, always the same ones, chosen at random so that scan lines leave no pattern."""
    return values if len(values) <= count else spill.take(values, sampled(len(values), count))


def sampled(total: int, count: int) -> Ints:
    """The numbers of the rows that `sample_rows` takes."""
    rows = np.cumsum(np.random.default_rng(0).geometric(min(count / total, 1), min(count, total))) - 1
    return rows[rows < total]


def body_bounds_m(xyz_m: Floats) -> Floats:
    """(2, 3): the box of the points without the outermost half percent on each side."""
    return np.quantile(sample_rows(xyz_m, 50_000), (_STRAY_SHARE, 1 - _STRAY_SHARE), axis=0, method="nearest")


def strays(xyz_m: Floats) -> Mask:
    """Points outside the scan's body by more than its own size, and by more than 100 m."""
    is_stray = spill.zeros(len(xyz_m), bool)
    if len(xyz_m):
        low_m, high_m = body_bounds_m(xyz_m)
        margin_m = max((high_m - low_m).max(), _STRAY_MARGIN_M)
        for rows in spill.blocks(len(xyz_m)):
            for along_m, least_m, most_m in zip(xyz_m[rows].T, low_m - margin_m, high_m + margin_m):
                is_stray[rows] |= (along_m < least_m) | (along_m > most_m)
    return is_stray


def spacing_m(xyz_m: Floats) -> float:
    """The side of the square of surface that one point stands for; 0 when the points do not spread.

    It comes from the voxel size at which an occupied voxel holds eight points, so it needs no neighbour search.
    """
    if len(xyz_m) < 2:
        return 0.0
    sample_m = sample_rows(xyz_m, 1_000_000)
    low_m, high_m = body_bounds_m(sample_m)
    extent_m = float((high_m - low_m).max())
    if extent_m == 0:
        return 0.0
    finest_m = extent_m / (1 << 18)
    # An odd shift keeps square-set walls off the voxels' faces, where each would count twice.
    keys = np.sort(morton_keys(sample_m - (low_m + 0.3819 * extent_m), finest_m))
    differing_bits = keys[1:] ^ keys[:-1]
    voxels = np.array([1 + np.count_nonzero(differing_bits >= 1 << 3 * level) for level in range(19)])
    # Counting from the finest voxels rather than from the points ignores duplicates.
    level = np.interp(np.log(_POINTS_PER_VOXEL), np.log(voxels[0] / voxels), np.arange(19))
    return float(finest_m * 2**level * np.sqrt(len(sample_m) / len(xyz_m) / _POINTS_PER_VOXEL))
