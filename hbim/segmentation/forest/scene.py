"""A cloud described for the three passes of the cascade."""

from functools import partial

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.threads import row_blocks, side_by_side, thread_map
from hbim.geometry.frames import Grid
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.features.appearance import appearance_columns, find_looks
from hbim.segmentation.forest.features.context import context_columns
from hbim.segmentation.forest.features.grain import grain_columns
from hbim.segmentation.forest.features.height import find_datums, height_columns
from hbim.segmentation.forest.features.shape import shape_columns
from hbim.segmentation.forest.features.sight import look
from hbim.segmentation.forest.features.surface import Surfaces, surface_columns
from hbim.segmentation.forest.pyramid import Pyramid

_SURE = 0.5


class Scene:
    """`columns` describe the cells for the first pass; the later passes add what the earlier ones believed."""

    def __init__(self, cloud: Cloud, grain_m: float, grid: Grid, channels: int) -> None:
        self.pyramid = pyramid = Pyramid(cloud, grain_m, grid)
        # Each family has steps that use one core, so they run side by side.
        self.datums, self.looks, self.sight, self.surfaces = side_by_side(
            partial(find_datums, pyramid),
            partial(find_looks, pyramid, channels),
            partial(look, pyramid),
            partial(Surfaces, pyramid),
        )
        families = side_by_side(
            partial(shape_columns, pyramid, self.sight.fronts),
            partial(height_columns, pyramid, self.datums),
            lambda: [self.sight.columns],
            partial(surface_columns, pyramid, self.surfaces, self.sight.fronts),
            *(partial(appearance_columns, pyramid, self.surfaces, each) for each in self.looks),
        )
        self.columns: list[Columns] = [part for family in families for part in family]

    def context(self, probabilities: Floats) -> list[Columns]:
        return context_columns(self.pyramid, self.surfaces, self.sight, probabilities)

    def with_context(self, probabilities: Floats) -> list[Columns]:
        return [*self.columns, *self.context(probabilities)]

    def smoothed(self, probabilities: Floats) -> Floats:
        return (probabilities + self.surfaces.blur(probabilities, 1)) / 2

    def is_unsure(self, probabilities: Floats) -> Mask:
        """The cells that are doubtful themselves or touch another class."""
        label, near = probabilities.argmax(axis=1).astype(np.int16), self.pyramid.cells.neighbours

        def check(rows: slice) -> Mask:
            differs = (label[near[rows]] != label[rows, None]) & (near[rows] >= 0)
            return differs.any(axis=1) | (probabilities[np.arange(rows.start, rows.stop), label[rows]] < _SURE)

        return np.concatenate(thread_map(check, row_blocks(len(label), 1 << 14)))

    def of_grains(self, probabilities: Floats, grains: Ints) -> list[Columns]:
        return grain_columns(self.pyramid, self.sight.fronts, self.datums, self.looks, probabilities, grains)
