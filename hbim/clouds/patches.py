"""A scan as small flat patches, each standing for about the same area whatever the density."""

import numpy as np

from hbim.core.arrays import Floats
from hbim.geometry.density import sample_rows, spacing_m
from hbim.geometry.eigen import CENTRE, COUNT, SPREAD, moments_by, planes_of
from hbim.geometry.voxels import voxelise

_SMALLEST_M = 0.25
_OFF_GRID_M = np.float32(0.0917)  # Keeps walls at round coordinates from being split along their own plane.


def flat_patches(xyz_m: Floats, most_points: int) -> tuple[Floats, float]:
    """A plane table (see `planes_of`) of the voxels whose points are flat, and the voxels' size."""
    sample_m = sample_rows(xyz_m, most_points) + _OFF_GRID_M
    size_m = max(_SMALLEST_M, 5 * spacing_m(sample_m))
    voxels = voxelise(sample_m, size_m)
    planes = planes_of(moments_by(sample_m, voxels.of_member, len(voxels)))
    _, width_m, depth_m = planes[:, SPREAD].T
    planes[:, CENTRE] -= _OFF_GRID_M
    return planes[(planes[:, COUNT] >= 8) & (width_m > size_m / 8) & (depth_m < width_m / 3)], size_m
