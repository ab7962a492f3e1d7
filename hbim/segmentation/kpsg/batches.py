"""Spheres made ready for the network: all subsampling and searching is done here, before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hbim.core.arrays import Floats, Ints
from hbim.geometry.balls import ball_query
from hbim.geometry.voxels import voxelise
from hbim.segmentation.kpsg.enrichment import enrich
from hbim.segmentation.kpsg.kernel import KERNEL_POINTS, RADIUS, influences
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.sparse import Sparse
from hbim.segmentation.kpsg.spheres import Sphere

_PITCH = 1024  # Grids between spheres that are laid in a row to be subsampled at once.
CENTRE = _PITCH / 2 + 16 / 3  # At every level this is a third into a voxel, so a level floor is not cut in two.
_VOXEL_DIAGONAL = 1.74


@dataclass(frozen=True, slots=True)
class Level:
    """`around` sums a level's features at its kernel points.

    From the level before, `strided` does the same and `pooled` takes each voxel's mean. `raised` gives that level the
    features of its nearest points in this.
    """

    around: Sparse
    strided: Sparse | None = None
    pooled: Sparse | None = None
    raised: Sparse | None = None


@dataclass(frozen=True, slots=True)
class Batch:
    """The network answers for the points `rows`, which `picked` selects; `members[s, r]` is 1 if r is in sphere s.

    Each level ends in a few rows that belong to nothing, so that few sizes occur: 16-bit products compile for each.
    """

    inputs: Tensor
    context: Tensor
    levels: tuple[Level, ...]
    rows: Ints
    picked: Sparse
    members: Tensor


def make_batch(spheres: Sequence[Sphere], recipe: Recipe, kernel: Floats, learns: bool = False) -> Batch:
    points = np.vstack([sphere.xyz for sphere in spheres])
    groups = np.repeat(np.arange(len(spheres), dtype=np.int32), [len(sphere.xyz) for sphere in spheres])
    rows = np.arange(0, len(points), recipe.score_every if learns else 1)
    members = np.zeros((len(spheres), _padded(len(rows))), np.float32)
    members[groups[rows], np.arange(len(rows))] = 1

    def kernel_sums(queries: Floats, points: Floats, found: tuple[Ints, Ints]) -> Sparse:
        shape = _padded(len(queries)) * KERNEL_POINTS, _padded(len(points))
        return Sparse.of(*influences(queries, points, *found, kernel), shape, learns)

    def picking(rows: Ints, among: int) -> Sparse:
        shape = _padded(len(rows)), _padded(among)
        return Sparse.of(np.arange(len(rows) + 1), rows, np.ones(len(rows), np.float32), shape, learns)

    found = ball_query(points, groups, points, groups, RADIUS, recipe.neighbours)
    columns = [np.ones((len(points), 1), np.float32), np.vstack([sphere.looks for sphere in spheres])]
    if recipe.sfe:
        units = np.repeat((recipe.radius, RADIUS), (6, 4))
        columns.append(np.divide(enrich(points, *found), units, dtype=np.float32))
    inputs, context = _table(np.hstack(columns)), _table(np.vstack([sphere.context for sphere in spheres]))
    picked, levels = picking(rows, len(points)), [Level(kernel_sums(points, points, found))]

    in_a_row = points.astype(np.float64) + CENTRE
    in_a_row[:, 0] += _PITCH * groups
    voxels, answering = voxelise(in_a_row, 2.0), rows
    for _ in recipe.widths[1:]:
        means, owners = voxels.means(points), groups[voxels.order[voxels.starts[:-1]]]
        strided = kernel_sums(means, points, ball_query(means, owners, points, groups, RADIUS, recipe.neighbours))
        shape = _padded(len(means)), _padded(len(points))
        pooled = Sparse.of(voxels.starts, voxels.order, np.repeat(1 / voxels.counts, voxels.counts), shape, learns)
        nearest = ball_query(points[answering], groups[answering], means, owners, 2 * _VOXEL_DIAGONAL, 1)[1]
        points, groups, voxels, answering = means / 2, owners, voxels.coarser, np.arange(len(means))
        around = kernel_sums(points, points, ball_query(points, groups, points, groups, RADIUS, recipe.neighbours))
        levels.append(Level(around, strided, pooled, picking(nearest, len(points))))
    return Batch(inputs, context, tuple(levels), rows, picked, torch.from_numpy(members))


def _padded(count: int) -> int:
    """The next of eight sizes to a doubling."""
    unit = 1 << max(count.bit_length() - 4, 1)
    return -(-count // unit) * unit


def _table(values: Floats) -> Tensor:
    table = np.zeros((_padded(len(values)), values.shape[1]), np.float32)
    table[: len(values)] = values
    return torch.from_numpy(table)
