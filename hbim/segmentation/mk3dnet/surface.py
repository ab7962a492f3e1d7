"""A cloud made ready to be pictured at one pixel size."""

from dataclasses import replace

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import spacing_m
from hbim.geometry.eigen import COUNT, MOMENTS, NORMAL, PLANE_COLUMNS, SPREAD, fill_planes, moments_by
from hbim.geometry.lattice import Lattice
from hbim.geometry.rendering import Camera
from hbim.geometry.voxels import MINIMUM, SUM, Voxels, pool_rows, voxelise

FINEST_PIXEL_M = 0.03  # Finer pixels would leave a view too small to hold a door and its wall.
GRAIN_PIXELS, PATCH_PIXELS = 0.75, 3
REACH_PIXELS = 18 * PATCH_PIXELS  # How far away along x or y a point can change what is known of a grain.
_FEWEST_GRAINS = 6  # In the block about a patch, for it to be a surface and not noise.


def pixel_size_m(cloud: Cloud) -> float:
    """The pixel that suits a scan: about one for each point of a surface."""
    return max(round(cloud.whole.spacing_m if cloud.whole else spacing_m(cloud.xyz_m), 3), FINEST_PIXEL_M)


class Surface:
    """The cloud as grains, which are voxels a little smaller than a pixel. Pictures show grains, and votes go to them.

    Facets, twice as wide, hold the `normals`. Patches, twice as wide again, hold the plane through their surroundings
    and the `datums_m`. All of it depends only on nearby points and on a lattice through the cloud's origin.
    """

    def __init__(self, cloud: Cloud, pixel_m: float | None = None) -> None:
        self.pixel_m = pixel_m or pixel_size_m(cloud)
        grains = voxelise(cloud.xyz_m, GRAIN_PIXELS * self.pixel_m)
        facets, patches = grains.coarser, grains.coarser.coarser
        # One point stands for each grain in the maps of labels and indices.
        self.grain_of_point, self.point_of_grain = grains.of_member, grains.first
        self.facet_of_grain, self.patch_of_facet = facets.of_member, patches.of_member
        self.xyz_m = grains.means(cloud.xyz_m).astype(np.float32, copy=False)
        self.colour = None if cloud.colour is None else (grains.means(cloud.colour) + 0.5).astype(np.uint8)

        moments = moments_by(self.xyz_m, facets.of_member, len(facets))
        planes = _block_planes(facets, moments)
        moments = patches.reduce(moments)
        self.patch_planes = _block_planes(patches, moments)
        self.patch_xyz_m = (moments[:, 1:4] / moments[:, :1]).astype(np.float32)
        self.normals, self.creases = np.ascontiguousarray(planes[:, NORMAL]), roughness(planes)
        is_lone = self.patch_planes[:, COUNT] < _FEWEST_GRAINS
        self.datums_m = _datums_m(self.patch_xyz_m, is_lone, patches.size_m)

        # Splats are a little wider than the gaps between the grains thereabouts. A lone point stays small.
        radii_m = np.clip(1.2 * 3 * facets.size_m / np.sqrt(planes[:, COUNT]), self.pixel_m, 2.2 * self.pixel_m)
        radii_m[is_lone[patches.of_member]] = 0.75 * self.pixel_m
        self.radii_m = radii_m.astype(np.float32)[facets.of_member]

        self.patches = replace(
            patches, starts=facets.starts[patches.starts], order=np.arange(len(grains), dtype=np.int32)
        )
        bricks = patches.coarser.coarser
        self._starts = self.patches.starts[patches.coarser.starts[bricks.starts]]
        corners = np.floor(self.xyz_m[self._starts[:-1]].astype(np.float64) / bricks.size_m)
        self._bricks = Lattice((corners + 0.5) * bricks.size_m, bricks.size_m)

    def __len__(self) -> int:
        return len(self.xyz_m)

    def clarity(self, patches: Ints, towards: Floats) -> Floats:
        """From 0 to 1: how well patches show when seen from a direction. The ground from below tells little."""
        planes = self.patch_planes[patches]
        clarity = np.maximum(np.abs(planes[:, NORMAL] @ towards.astype(np.float32)), roughness(planes))
        is_ground = self.patch_xyz_m[patches, 2] - self.datums_m[patches, 0] < PATCH_PIXELS * self.pixel_m
        return np.where(is_ground & (towards[2] < 0), clarity / 8, clarity)

    def runs_in(self, camera: Camera) -> Ints:
        """(k, 2): the first and stop rows of the grains that a camera with both cuts may see."""
        (left_m, top_m), margin_m = camera.corner_m, self._bricks.cell_m / 2 * np.abs(camera.axes).sum(axis=1)
        margin_m += 3 * self.pixel_m
        low_m = np.array([left_m, top_m - camera.height * camera.pixel_m, camera.back_m]) - margin_m
        high_m = np.array([left_m + camera.width * camera.pixel_m, top_m, camera.front_m]) + margin_m
        bricks = np.sort(self._bricks.within(np.zeros(3), camera.axes, low_m, high_m)[0])
        return np.column_stack([self._starts[bricks], self._starts[bricks + 1]])


def roughness(planes: Floats) -> Floats:
    """From 0 on a flat surface towards 1 at a corner or in foliage."""
    return planes[:, SPREAD][:, 2] / (planes[:, SPREAD][:, 1] + np.float32(1e-6))


def _block_planes(voxels: Voxels, moments: Floats) -> Floats:
    """The plane through the block about each voxel, a part at a time, since the tables are large."""
    planes = np.empty((len(voxels), PLANE_COLUMNS), np.float32)
    voxels.neighbours_of(np.empty(0, np.intp))  # Builds the coarser levels before the threads ask for them.

    def fit(rows: slice) -> None:
        pooled = np.empty((rows.stop - rows.start, MOMENTS))
        pool_rows(moments, voxels.neighbours_of(np.arange(rows.start, rows.stop)), SUM, pooled)
        fill_planes(pooled, planes[rows])

    thread_map(fit, row_blocks(len(voxels), 1 << 13))
    return planes


def _datums_m(xyz_m: Floats, is_lone: Mask, size_m: float) -> Floats:
    """(n, 4): the lowest height and the highest, negated, close by in plan; then both over a wider area."""
    plan = voxelise(xyz_m * np.array([1, 1, 0], "f4"), size_m)
    extremes_m = plan.reduce(np.where(is_lone[:, None], np.inf, xyz_m[:, 2:] * np.array([1, -1], "f4")), MINIMUM)
    column = plan.of_member
    close_m = plan.pool(extremes_m, MINIMUM)[column]
    for _ in range(3):
        plan = plan.coarser
        extremes_m, column = plan.reduce(extremes_m, MINIMUM), plan.of_member[column]
    return np.hstack([close_m, plan.pool(extremes_m, MINIMUM)[column]])
