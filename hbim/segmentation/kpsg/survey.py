"""A cloud as the network sees it: one point to each voxel of its grid, with what is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hbim.clouds.whole import grid_of
from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.geometry.density import sample_rows
from hbim.geometry.lattice import Lattice
from hbim.geometry.voxels import HALF_SPAN
from hbim.segmentation.forest.columns import COLOUR, INTENSITY, RETURNS
from hbim.segmentation.forest.features.appearance import channels_in, find_looks
from hbim.segmentation.forest.features.height import find_datums
from hbim.segmentation.forest.features.shape import SHAPE, shape_table
from hbim.segmentation.forest.pyramid import Pyramid

# Each channel's columns. One more is a flag for its absence, so that a scan may lack it.
_LOOK_COLUMNS = {COLOUR: 3, INTENSITY: 1, RETURNS: 2}
HEIGHTS = 16  # The forest's first datums, from blocks of up to 96 grids.
_SHAPE_LEVELS = 2
CONTEXT = HEIGHTS + len(SHAPE) * (2 + _SHAPE_LEVELS)


def look_columns(channels: int) -> dict[int, slice]:
    """Where each channel lies among the looks, its flag last."""
    slices, start = {}, 0
    for channel, width in _LOOK_COLUMNS.items():
        if channel & channels:
            slices[channel], start = slice(start, start + width + 1), start + width + 1
    return slices


class Survey:
    """`xyz` is in grids, on the scan's own lattice, which its tiles share. `lacking` are channels that it lacks."""

    def __init__(self, cloud: Cloud, grid_m: float, channels: int, has_context: bool) -> None:
        pyramid, columns = Pyramid(cloud, grid_m, grid_of(cloud, grid_m / 2)), look_columns(channels)
        self.of_point: Ints = pyramid.grains.of_member
        # The farthest strays are drawn in to where the lattice can still find them.
        self.lattice = Lattice((pyramid.grain_xyz_m / np.float32(grid_m)).clip(-HALF_SPAN, HALF_SPAN), 1.5)
        self.xyz: Floats = self.lattice.xyz_m
        self.looks = np.zeros((len(self), max((each.stop for each in columns.values()), default=0)), np.float32)
        for look in find_looks(pyramid, channels):
            self.looks[:, columns[look.channel]][:, :-1] = look.grains
        self.columns, self.lacking = columns, channels & ~channels_in(cloud)
        self.cell_of = pyramid.cell_of_grain
        self.datums, self.shapes, self.grid_m = None, np.empty((len(pyramid), 0), np.float32), grid_m
        if has_context:
            self.datums = find_datums(pyramid)
            wide = [shape_table(level.planes)[level.of_cell] for level in pyramid.levels[:_SHAPE_LEVELS]]
            self.shapes = np.hstack([shape_table(pyramid.own_planes), shape_table(pyramid.planes), *wide])

    def __len__(self) -> int:
        return len(self.xyz)

    def context(self, rows: Ints) -> Floats:
        """The heights and shapes at some points. None of them changes when the scan turns in plan."""
        cells = self.cell_of[rows]
        if self.datums is None:
            return self.shapes[cells]
        heights = self.datums.heights(self.xyz[rows, 2] * np.float32(self.grid_m), cells, HEIGHTS)
        return np.hstack([heights, self.shapes.take(cells, axis=0)])


@dataclass(frozen=True, slots=True)
class Standard:
    """The mean and spread of each column of the looks and then the context, in the scans that the network knows."""

    means: Floats
    spreads: Floats

    @staticmethod
    def of(surveys: Sequence[Survey]) -> Standard:
        samples = [(each, sample_rows(np.arange(len(each)), 100_000 // len(surveys))) for each in surveys]
        table = np.vstack([np.hstack([each.looks[rows], each.context(rows)]) for each, rows in samples])
        return Standard(table.mean(axis=0, dtype="f8").astype("f4"), table.std(axis=0).clip(0.01).astype("f4"))
