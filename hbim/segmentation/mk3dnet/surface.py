"""A cloud made ready to be pictured at one pixel size."""

from functools import cached_property

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.geometry.density import spacing_m
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, SPREAD, moments_by, planes_of
from hbim.geometry.lattice import Lattice
from hbim.geometry.raster import Camera
from hbim.geometry.voxels import MINIMUM, voxelise

FINEST_PIXEL_M = 0.03  # Finer pixels would leave a view too small to hold a door and its wall.
REACH_PIXELS = 48  # How far away in plan a point can change a grain's heights.
_GRAIN_PIXELS = 0.75
_FEWEST_GRAINS = 3  # In a block, for it to be a surface and not noise.


def pixel_size_m(xyz_m: Floats) -> float:
    """The pixel that suits a scan: about one for each point of a surface."""
    return max(round(spacing_m(xyz_m), 3), FINEST_PIXEL_M)


class Surface:
    """The cloud as grains, which are voxels a little smaller than a pixel. Pictures show grains, and votes go to them.

    Everything here depends on nearby points alone, and on a lattice through the cloud's origin.
    """

    def __init__(self, cloud: Cloud, pixel_m: float | None = None) -> None:
        self.cloud, self.pixel_m = cloud, pixel_m or pixel_size_m(cloud.xyz_m)
        self.grains = voxelise(cloud.xyz_m, _GRAIN_PIXELS * self.pixel_m)
        self.xyz_m = self.grains.means(cloud.xyz_m).astype(np.float32, copy=False)
        self._fine = self.grains.coarser
        self.patches = self._fine.coarser

    def __len__(self) -> int:
        return len(self.grains)

    @property
    def grain_of_point(self) -> Ints:
        return self.grains.of_member

    @property
    def point_of_grain(self) -> Ints:
        """The point that stands for each grain in the maps of labels and indices."""
        return self.grains.first

    @cached_property
    def colour(self) -> Ints | None:
        return None if self.cloud.colour is None else (self.grains.means(self.cloud.colour) + 0.5).astype(np.uint8)

    @cached_property
    def normals(self) -> Floats:
        """Unit normals, turned upwards."""
        return self._planes[0][:, NORMAL][self._fine.of_member]

    @cached_property
    def creases(self) -> Floats:
        """From 0 on a flat surface to 1 at a corner or in foliage."""
        spreads_m = self._planes[0][:, SPREAD]
        return (spreads_m[:, 2] / (spreads_m[:, 1] + 1e-6))[self._fine.of_member]

    @cached_property
    def reliefs_m(self) -> Floats:
        """(n, 3): the step to each grain from the plane through its surroundings."""
        patch = self.patches.of_member[self._fine.of_member]
        normals = self.patch_planes[:, NORMAL][patch]
        return normals * np.einsum("ij,ij->i", self.xyz_m - self.patch_planes[:, CENTRE][patch], normals)[:, None]

    @cached_property
    def radii_m(self) -> Floats:
        """Splats that close the gaps between the grains thereabouts. A lone point stays small."""
        counts = self._planes[0][:, COUNT]
        radii_m = np.clip(1.2 * 3 * self._fine.size_m / np.sqrt(counts), self.pixel_m, 2.2 * self.pixel_m)
        is_lone = self.patch_planes[:, COUNT][self.patches.of_member] < 2 * _FEWEST_GRAINS
        return np.where(is_lone, 0.75 * self.pixel_m, radii_m).astype(np.float32)[self._fine.of_member]

    @cached_property
    def heights_m(self) -> Floats:
        """(n, 4): above the lowest and below the highest surface, close by in plan and then over a wider area."""
        centres_m = self.patch_xyz_m
        plan = voxelise(centres_m * np.array([1, 1, 0], np.float32), self.patches.size_m)
        is_lone = self.patch_planes[:, COUNT, None] < 2 * _FEWEST_GRAINS
        # Both are minima: of the height, and of the height turned over.
        extremes_m = plan.reduce(np.where(is_lone, np.inf, centres_m[:, 2:] * np.float32([1, -1])), MINIMUM)
        tables_m = [plan.pool(extremes_m, MINIMUM)[plan.of_member]]
        column = plan.of_member
        for _ in range(3):
            plan = plan.coarser
            extremes_m, column = plan.reduce(extremes_m, MINIMUM), plan.of_member[column]
        tables_m.append(plan.pool(extremes_m, MINIMUM)[column])
        datums_m = np.hstack(tables_m)[self.patches.of_member[self._fine.of_member]]
        return np.maximum(self.xyz_m[:, 2:] * np.float32([1, -1, 1, -1]) - datums_m, 0)

    @cached_property
    def patch_xyz_m(self) -> Floats:
        """The centres of the patches, which are voxels three pixels wide."""
        return self._planes[2]

    @property
    def patch_planes(self) -> Floats:
        return self._planes[1]

    def runs_in(self, camera: Camera) -> Ints:
        """(k, 2): the first and stop rows of the grains that a camera with both cuts may see."""
        bricks, starts = self._bricks
        (left_m, top_m), margin_m = camera.corner_m, 0.87 * bricks.cell_m + 3 * self.pixel_m
        low_m = np.array([left_m, top_m - camera.height * camera.pixel_m, camera.back_m]) - margin_m
        high_m = np.array([left_m + camera.width * camera.pixel_m, top_m, camera.front_m]) + margin_m
        near = np.sort(bricks.within(np.zeros(3), camera.axes, low_m, high_m)[0])
        return np.column_stack([starts[near], starts[near + 1]])

    @cached_property
    def _planes(self) -> tuple[Floats, Floats, Floats]:
        moments = moments_by(self.xyz_m, self._fine.of_member, len(self._fine))
        coarse = self.patches.reduce(moments)
        centres_m = (coarse[:, 1:4] / coarse[:, :1]).astype(np.float32)
        return planes_of(self._fine.pool(moments)), planes_of(self.patches.pool(coarse)), centres_m

    @cached_property
    def _bricks(self) -> tuple[Lattice, Ints]:
        """Cubes of 12 pixels, whose grains are consecutive."""
        level, starts = self._fine, self._fine.starts
        for _ in range(3):
            level = level.coarser
            starts = starts[level.starts]
        centres_m = (np.floor(self.xyz_m[starts[:-1]].astype(np.float64) / level.size_m) + 0.5) * level.size_m
        return Lattice(centres_m, level.size_m), starts
