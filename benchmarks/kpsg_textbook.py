"""KP-SG's batches in the textbook form, to time ours against: k-d trees, padded neighbour tables, gather and einsum.

The same network runs on them. To be fair to this form, each level's influences are computed once, not in each layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from hbim.segmentation.kpsg.batches import CENTRE, Batch, Level
from hbim.segmentation.kpsg.kernel import EXTENT, RADIUS
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.spheres import Sphere

_APART = 1024  # Spheres lie in a row, so that one tree serves them all.


@dataclass
class KernelSums:
    """A missing neighbour is one past the last point."""

    queries: np.ndarray
    points: np.ndarray
    near: np.ndarray
    kernel: np.ndarray
    influences: Tensor | None = None

    def times(self, features: Tensor) -> Tensor:
        near = torch.tensor(self.near, device=features.device)
        if self.influences is None:
            queries, points, kernel = (
                torch.tensor(each, dtype=torch.float32, device=features.device)
                for each in (self.queries, np.vstack([self.points, (1e6, 1e6, 1e6)]), self.kernel)
            )
            offsets = points[near] - queries[:, None]
            distances = (offsets[:, :, None] - kernel).square().sum(dim=3).sqrt()
            self.influences = (1 - distances / EXTENT).clamp_min(0).to(features.dtype)
        padded = torch.cat([features, torch.zeros_like(features[:1])])
        gathered = padded.index_select(0, near.ravel()).view(*near.shape, -1)
        return torch.einsum("nhk,nhc->nkc", self.influences, gathered).contiguous()


@dataclass
class Means:
    voxel: np.ndarray

    def times(self, features: Tensor) -> Tensor:
        voxel = torch.tensor(self.voxel, device=features.device)
        counts = torch.bincount(voxel)[:, None]
        return features.new_zeros(len(counts), features.shape[1]).index_add(0, voxel, features) / counts


@dataclass
class Rows:
    rows: np.ndarray

    def times(self, features: Tensor) -> Tensor:
        return features.index_select(0, torch.tensor(self.rows, device=features.device))


def textbook_batch(spheres: Sequence[Sphere], recipe: Recipe, kernel: np.ndarray, learns: bool = False) -> Batch:
    points = np.vstack([sphere.xyz for sphere in spheres])
    group = np.repeat(np.arange(len(spheres)), [len(sphere.xyz) for sphere in spheres])
    rows = answering = np.arange(0, len(points), recipe.score_every if learns else 1)
    members = torch.tensor(group[rows] == np.arange(len(spheres))[:, None], dtype=torch.float32)
    placed = points + np.outer(group, (_APART, 0, 0))
    tree, cells = cKDTree(placed), np.floor(placed + CENTRE).astype(np.int64)
    near = tree.query(placed, recipe.neighbours, distance_upper_bound=RADIUS)[1]
    columns = [np.ones((len(points), 1), "f4"), np.vstack([sphere.looks for sphere in spheres])]
    if recipe.sfe:
        others = torch.tensor(points[np.where(near < len(points), near, near[:, :1])])
        own = torch.tensor(points)[:, None].expand_as(others)
        encoded = torch.cat([own, others, own - others, (own - others).norm(dim=2, keepdim=True)], dim=2)
        columns.append(encoded.amax(dim=1).numpy() / np.repeat((recipe.radius, RADIUS), (6, 4)).astype("f4"))
    levels = [Level(KernelSums(points, points, near, kernel))]
    for _ in recipe.widths[1:]:
        _, first, voxel = np.unique((cells >> 1) @ (1 << 40, 1 << 20, 1), return_index=True, return_inverse=True)
        means = np.column_stack([np.bincount(voxel, axis) for axis in points.T]) / np.bincount(voxel)[:, None]
        group, cells = group[first], cells[first] >> 1
        shifts = np.outer(group, (_APART / 2 ** (len(levels) - 1), 0, 0))
        below = tree.query(means + shifts, recipe.neighbours, distance_upper_bound=RADIUS)[1]
        strided, finer = KernelSums(means, points, below, kernel), tree.data[answering]
        points, tree, answering = means / 2, cKDTree((means + shifts) / 2), np.arange(len(means))
        near = tree.query(tree.data, recipe.neighbours, distance_upper_bound=RADIUS)[1]
        around = KernelSums(points, points, near, kernel)
        levels.append(Level(around, strided, Means(voxel), Rows(tree.query(finer / 2)[1])))
    context = torch.tensor(np.vstack([sphere.context for sphere in spheres]))
    return Batch(torch.tensor(np.hstack(columns)), context, tuple(levels), rows, Rows(rows), members)
