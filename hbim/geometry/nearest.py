"""Exact k nearest neighbours, searched in the octree's 3 x 3 x 3 blocks."""

from functools import partial

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import spacing_m
from hbim.geometry.voxels import Voxels, voxelise


def nearest_neighbours(xyz_m: Floats, k: int) -> Ints:
    """(n, k): each point's nearest points, closest first and itself included. `k` is at most the number of points."""
    if not 0 < k <= len(xyz_m):
        raise ValueError(f"Cannot find {k} neighbours among {len(xyz_m)} points.")
    level = voxelise(xyz_m, max(0.55 * np.sqrt(k) * spacing_m(xyz_m), 1e-4))
    order, starts = level.order, level.starts
    sorted_m = np.ascontiguousarray(xyz_m[order].T, np.float32)
    near, is_pending = np.empty((len(order), k), np.int32), np.ones(len(order), bool)

    def search(level: Voxels, starts: Ints, voxels: Ints) -> None:
        reach_m = level.size_m if len(level) > 1 else np.inf
        _search(sorted_m, order, starts, voxels, level.neighbours_of(voxels), level.size_m, reach_m, is_pending, near)

    # A point whose k-th neighbour might lie outside its block tries again one level up.
    while len(voxels := np.flatnonzero(np.logical_or.reduceat(is_pending, starts[:-1]))):
        thread_map(partial(search, level, starts), [voxels[rows] for rows in row_blocks(len(voxels), 1 << 13)])
        level = level.coarser
        starts = starts[level.starts]
    return near


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _search(
    sorted_m: Floats,
    order: Ints,
    starts: Ints,
    voxels: Ints,
    blocks: Ints,
    size_m: float,
    reach_m: float,
    is_pending: Ints,
    near: Ints,
) -> None:
    k, capacity = near.shape[1], 0
    for row in range(len(voxels)):
        count = 0
        for v in blocks[row]:
            count += starts[v + 1] - starts[v] if v >= 0 else 0
        capacity = max(capacity, count)
    xs, ys, zs = np.empty((3, capacity), np.float32)
    squares, who, keys = np.empty(capacity, np.float32), np.empty(capacity, np.int32), np.empty(capacity + 1, np.int64)
    bits = squares.view(np.int32)
    for row in range(len(voxels)):
        count = 0
        for v in blocks[row]:
            if v >= 0:
                for j in range(starts[v], starts[v + 1]):
                    xs[count], ys[count], zs[count], who[count] = (
                        sorted_m[0, j],
                        sorted_m[1, j],
                        sorted_m[2, j],
                        order[j],
                    )
                    count += 1
        for i in range(starts[voxels[row]], starts[voxels[row] + 1]):
            if count < k or not is_pending[i]:
                continue
            x, y, z = sorted_m[0, i], sorted_m[1, i], sorted_m[2, i]
            edge = 0.5
            for along in (x / size_m, y / size_m, z / size_m):
                edge = min(edge, abs(along - np.rint(along)))
            for j in range(count):
                squares[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2
            sure, found = np.float32((reach_m * (1 + edge)) ** 2), 0
            for j in range(count):  # Positive floats sort as their bits do, so a distance and a point make one key.
                keys[found] = np.int64(bits[j]) << 32 | who[j]
                found += squares[j] <= sure
            if found < k:
                continue
            if found > 128:
                keys[:k] = np.sort(keys[:found])[:k]
                found = k
            for j in range(found):  # Counting has no branches, and beats sorting so few.
                rank = 0
                for other in range(found):
                    rank += keys[other] < keys[j]
                if rank < k:
                    near[order[i], rank] = keys[j] & 0xFFFFFFFF
            is_pending[i] = False
