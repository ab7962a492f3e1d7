"""Labelled clouds on several grids and in several lights, so that the trees cannot learn any one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hbim.clouds.whole import grid_of
from hbim.core.arrays import Ints
from hbim.core.progress import step
from hbim.core.spill import Shelf
from hbim.geometry.frames import Grid, turn
from hbim.segmentation.folds import balanced_folds, octree_blocks
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.forest.scene import Scene
from hbim.segmentation.segmenter import Example

FOLDS = 3
_MOST_GRAINS = 16_000_000  # In all views together, beyond the first of each example.
_STRETCH = 0.1


@dataclass(frozen=True, slots=True)
class View:
    """One example on one grid, with a label for each grain and each cell, and a fold for each cell."""

    scene: Scene
    grain_labels: Ints
    cell_labels: Ints
    cell_folds: Ints


def make_views(
    examples: Sequence[Example],
    grain_m: float,
    channels: int,
    rounds: int,
    deadline: Deadline,
    rng: np.random.Generator,
    shelf: Shelf,
) -> list[View]:
    """Each example as prediction will see it, then up to `rounds - 1` disturbed copies of each."""
    views: list[View] = []
    grids = [grid_of(example.cloud, grain_m) for example in examples]
    # With enough scans, whole ones are held out: blocks of one scan share its habits.
    folds = [
        np.broadcast_to(np.int8(number % FOLDS), len(example.cloud))
        if len(examples) >= 4 * FOLDS
        else balanced_folds(
            octree_blocks(grid.place(example.cloud.xyz_m), example.labels, 8 * FOLDS), example.labels, FOLDS
        )
        for number, (example, grid) in enumerate(zip(examples, grids))
    ]
    with step("Describing the points", rounds * len(examples)) as advance:
        for number in range(rounds):
            grains = sum(len(view.grain_labels) for view in views) * (number + 1) / max(number, 1)
            if number and (deadline.has_passed or grains > _MOST_GRAINS):
                break
            for example, grid, fold_of_point in zip(examples, grids, folds):
                cloud = example.cloud
                if number:
                    angle = rng.uniform(0, np.pi) if number % 3 == 2 else rng.normal(0, 0.03)
                    axes = grid.axes @ turn(angle) * np.exp(rng.uniform(-_STRETCH, _STRETCH, 3))
                    grid = Grid(grid.origin_m + rng.uniform(0, 128 * grain_m, 3), axes)
                if number and cloud.colour is not None:
                    cast = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.03, 3)).astype(np.float32)
                    cloud = replace(cloud, colour=np.minimum(cloud.colour * cast, 255).astype(np.uint8))
                views.append(shelf.put(_labelled(Scene(cloud, grain_m, grid, channels), example.labels, fold_of_point)))
                advance()
    return views


def _labelled(scene: Scene, labels: Ints, folds: Ints) -> View:
    pyramid, is_labelled = scene.pyramid, labels >= 0
    grain_labels, cell_folds = np.full(len(pyramid.grains), -1, np.int16), np.empty(len(pyramid), np.int8)
    grain_labels[pyramid.grains.of_member[is_labelled]] = labels[is_labelled]
    cell_folds[pyramid.cell_of_grain] = folds[pyramid.grains.first]
    return View(scene, grain_labels, commonest(pyramid.cell_of_grain, grain_labels, len(pyramid)), cell_folds)


def commonest(cell: Ints, labels: Ints, cells: int) -> Ints:
    """The commonest label among each cell's members, however few have one; -1 where none has."""
    width = int(labels.max()) + 2
    counts = np.bincount(cell * np.int64(width) + labels + 1, minlength=cells * width)
    counts[::width] = 0
    return counts.reshape(-1, width).argmax(axis=1) - 1
