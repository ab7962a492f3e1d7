"""A scan's own frame: on its centre and along its walls."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import sample_rows, spacing_m, strays
from hbim.geometry.eigen import NORMAL, SPREAD, moments_by, planes_of
from hbim.geometry.voxels import voxelise


@dataclass(frozen=True, slots=True)
class Grid:
    """Where the voxel grid lies: `(point - origin_m) @ axes` is a point on it."""

    origin_m: Floats
    axes: Floats

    def place(self, xyz_m: Floats) -> Floats:
        placed_m, origin_m, axes = np.empty(xyz_m.shape, np.float32), self.origin_m.astype("f4"), self.axes.astype("f4")
        thread_map(
            lambda rows: _place(np.ascontiguousarray(xyz_m[rows]), origin_m, axes, placed_m[rows]),
            row_blocks(len(xyz_m)),
        )
        return placed_m


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _place(xyz_m: Floats, origin_m: Floats, axes: Floats, placed_m: Floats) -> None:
    """numpy's product is many times slower on rows as short as three."""
    for i in range(len(xyz_m)):
        x, y, z = xyz_m[i, 0] - origin_m[0], xyz_m[i, 1] - origin_m[1], xyz_m[i, 2] - origin_m[2]
        for c in range(3):
            placed_m[i, c] = y * axes[1, c] + x * axes[0, c] + z * axes[2, c]


def turn(radians: float) -> Floats:
    """Axes turned anticlockwise in plan, as columns."""
    cosine, sine = np.cos(radians), np.sin(radians)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def own_grid(xyz_m: Floats, grain_m: float) -> Grid:
    """A grid on the scan's centre and along its walls, so that moving or turning the scan carries the grid along."""
    sample_m = sample_rows(xyz_m, 200_000)
    sample_m = sample_m[~strays(sample_m)].astype(np.float64)
    origin_m = sample_m.mean(axis=0)
    plan = (sample_m - origin_m) @ (1, 1j, 0)
    longest = Grid(origin_m, turn(float(np.angle(np.mean(plan**2))) / 2))
    sample_m = longest.place(sample_m)
    voxels = voxelise(sample_m, 2 * max(spacing_m(sample_m), grain_m))
    planes = planes_of(voxels.pool(moments_by(sample_m, voxels.of_member, len(voxels))))
    is_flat = planes[:, SPREAD][:, 2] < 0.15 * planes[:, SPREAD][:, 1]
    # The fourth power makes walls at right angles agree, and silences level surfaces.
    walls = np.sum((planes[is_flat, NORMAL] @ (1, 1j, 0)) ** 4)
    return Grid(origin_m, longest.axes @ turn(float(np.angle(walls)) / 4))
