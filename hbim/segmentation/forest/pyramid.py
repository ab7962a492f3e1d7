"""A scan as an octree on its own grid.

Grains are voxels of about the scan's spacing: they even out its density and are the finest thing labelled. Cells, four
grains wide, are classified first. Coarser levels give the context.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.threads import row_blocks, side_by_side, thread_map
from hbim.geometry.density import strays
from hbim.geometry.eigen import CENTRE, moments_by, planes_of
from hbim.geometry.frames import Grid
from hbim.geometry.voxels import HALF_SPAN, SUM, Voxels, pool_rows, voxelise

LEVELS = 6


@dataclass(frozen=True, slots=True)
class Level:
    """The voxels of one size, each cell's voxel among them, and the plane through the 3 x 3 x 3 block about each."""

    voxels: Voxels
    of_cell: Ints
    planes: Floats


class Pyramid:
    """The grains and cells of a cloud, and the levels from the cells up."""

    def __init__(self, cloud: Cloud, grain_m: float, grid: Grid) -> None:
        xyz_m = grid.place(cloud.xyz_m)
        # Strays are set aside, or one far below would be the ground for everything above it.
        xyz_m[strays(xyz_m), 0] += grain_m * HALF_SPAN / 2
        self.cloud, self.grains = cloud, voxelise(xyz_m, grain_m)
        self.grain_xyz_m = self.grains.means(xyz_m)
        del xyz_m
        self.halves = self.grains.coarser
        self.cells = self.halves.coarser
        half_of_grain = self.halves.of_member
        self.half_moments, self.cell_of_grain = side_by_side(
            lambda: moments_by(self.grain_xyz_m, half_of_grain, len(self.halves)),
            lambda: self.cells.of_member[half_of_grain],
        )
        moments = self.cells.reduce(self.half_moments)
        self.own_planes = planes_of(moments)
        self.centres_m = np.ascontiguousarray(self.own_planes[:, CENTRE])
        self.levels: list[Level] = []
        voxels = self.cells
        of_cell: Ints = np.arange(len(self.cells), dtype=np.int32)
        for _ in range(LEVELS):
            self.levels.append(Level(voxels, of_cell, planes_of(voxels.pool(moments))))
            voxels = voxels.coarser
            moments, of_cell = voxels.reduce(moments), voxels.of_member[of_cell]

    def __len__(self) -> int:
        return len(self.cells)

    def half_blocks(self, halves: Ints) -> Floats:
        """The moments of the 3 x 3 x 3 block about some of the voxels between grains and cells."""
        moments = np.empty((len(halves), self.half_moments.shape[1]))
        pool_rows(self.half_moments, self.halves.neighbours_of(halves), SUM, moments)
        return moments

    @cached_property
    def planes(self) -> Floats:
        """Each cell's plane, from points weighted towards the cell: sharper at edges than its whole block's."""
        starts = self.cells.starts

        def moments(rows: slice) -> Floats:
            first, stop = starts[rows.start], starts[rows.stop]
            blocks = self.half_blocks(np.arange(first, stop))
            return np.add.reduceat(blocks, starts[rows] - first)

        return planes_of(np.concatenate(thread_map(moments, row_blocks(len(self), 1 << 13))))

    @cached_property
    def grain_counts(self) -> Floats:
        """How many grains each cell holds."""
        return self.cells.reduce(self.halves.counts)

    def cell_sums(self, grain_values: Floats) -> Floats:
        """The sum of the grains' values in each cell."""
        return self.cells.reduce(self.halves.reduce(grain_values))

    def block_means(self, cell_values: Floats, levels: tuple[int, ...]) -> list[Floats]:
        """For each of `levels`, the mean of the cells' (n, k) values over the block about each of its voxels."""
        sums = np.column_stack([cell_values, np.ones(len(self), np.float32)])
        means: list[Floats] = []
        for number, level in enumerate(self.levels[: max(levels) + 1]):
            sums = level.voxels.reduce(sums) if number else sums
            if number in levels:
                pooled = level.voxels.pool(sums)
                means.append(pooled[:, :-1] / pooled[:, -1:])
        return means
