"""Drone and tripod scans of one place."""

from collections.abc import Sequence

import numpy as np

from hbim.core.arrays import Floats, Mask
from hbim.geometry.voxels import voxelise

_VOXEL_M = 0.4
_DENSER = 2.0  # Scans of like density are both kept, since each fills the other's gaps.


def outvoted(xyz_m: Floats, spans: Sequence[slice]) -> Mask:
    """The points that lie where another scan is much denser. `spans` are each scan's rows."""
    voxels = voxelise(xyz_m, _VOXEL_M)
    most = np.zeros(len(voxels), np.int64)
    for span in spans:
        np.maximum(most, np.bincount(voxels.of_member[span], minlength=len(most)), out=most)
    is_outvoted = np.zeros(len(xyz_m), bool)
    for span in spans:
        voxel = voxels.of_member[span]
        is_outvoted[span] = most[voxel] > _DENSER * np.bincount(voxel)[voxel] + 4
    return is_outvoted
