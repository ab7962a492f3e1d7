"""From pictures back to points: sum what the views say of each grain, then let neighbours vote for the unseen."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.voxels import Voxels, voxelise
from hbim.segmentation.mk3dnet.surface import Surface

VOTERS = 5


class Votes:
    """Each grain's sum of class probabilities over the pixels that showed it."""

    def __init__(self, surface: Surface, classes: int) -> None:
        self._surface, self._sums = surface, np.zeros((len(surface), classes), np.float32)

    def add(self, grains: Ints, probabilities: Floats, weights: Floats | None = None) -> None:
        """Count a view: (h, w) grains with -1 where empty, (h, w, classes) probabilities and (h, w) weights."""
        if probabilities.shape != (*grains.shape, self._sums.shape[1]) or grains.max() >= len(self._sums):
            raise ValueError(f"Probabilities of {probabilities.shape} do not fit these grains and classes.")
        weights = np.ones(grains.size, np.float32) if weights is None else weights.reshape(grains.size)
        _add(grains.ravel(), probabilities.reshape(grains.size, -1), weights, self._sums)

    def add_labels(self, grains: Ints, labels: Ints) -> None:
        """Count a view's class numbers, from 0. A negative one casts no vote."""
        if labels.shape != grains.shape or labels.max() >= self._sums.shape[1] or grains.max() >= len(self._sums):
            raise ValueError(f"Labels of {labels.shape} do not fit these grains and classes.")
        _add_labels(grains.ravel(), labels.ravel(), self._sums)

    def filled(self) -> tuple[Floats, Mask]:
        """Every grain's probabilities, and whether a view showed it. This uses up the votes.

        If no view showed anything, all classes are equally likely.
        """
        shares, is_seen = self._sums, np.empty(len(self._sums), bool)
        del self._sums
        thread_map(lambda rows: _normalise(shares[rows], is_seen[rows]), row_blocks(len(shares)))
        if is_seen.any():
            fill(self._surface.xyz_m, shares, is_seen, self._surface.patches)
        else:
            shares[:] = 1 / shares.shape[1]
        return shares, is_seen


def fill(xyz_m: Floats, shares: Floats, is_seen: Mask, voxels: Voxels) -> None:
    """Give each unseen point, in place, the vote of its nearest seen points, weighted by their closeness.

    The voters come from the block of `voxels` about the point. Where it has none, the point's voxel is filled in the
    same way from coarser voxels, so a room that no view entered costs no more than a gap. Unseen shares start as 0.
    """
    size_m, is_known = voxels.size_m, is_seen.copy()
    pending = np.flatnonzero(~np.logical_and.reduceat(is_seen[voxels.order], voxels.starts[:-1]))
    voxels.neighbours_of(pending[:0])  # Builds the coarser levels before the threads ask for them.

    def vote(rows: slice) -> None:
        blocks = voxels.neighbours_of(pending[rows])
        _vote(xyz_m, voxels.order, voxels.starts, pending[rows], blocks, size_m, is_seen, is_known, shares)

    thread_map(vote, row_blocks(len(pending), 1 << 13))
    if not is_known.all():
        counts = voxels.reduce(is_known)
        coarse = voxels.reduce(shares)
        coarse /= np.maximum(counts, 1)[:, None]
        centres_m = voxels.means(xyz_m)
        fill(centres_m, coarse, counts > 0, voxelise(centres_m, 3 * size_m))
        shares[~is_known] = coarse[voxels.of_member[~is_known]]


@numba.njit(cache=True, nogil=True)
def _add(grains: Ints, probabilities: Floats, weights: Floats, sums: Floats) -> None:
    for pixel in range(len(grains)):
        if grains[pixel] >= 0:
            for c in range(sums.shape[1]):
                sums[grains[pixel], c] += weights[pixel] * probabilities[pixel, c]


@numba.njit(cache=True, nogil=True)
def _add_labels(grains: Ints, labels: Ints, sums: Floats) -> None:
    for pixel in range(len(grains)):
        if grains[pixel] >= 0 and labels[pixel] >= 0:
            sums[np.uint32(grains[pixel]), np.uint32(labels[pixel])] += np.float32(1)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _normalise(sums: Floats, is_seen: Mask) -> None:
    for row in range(len(sums)):
        total = np.float32(0)
        for c in range(sums.shape[1]):
            total += sums[row, c]
        is_seen[row] = total > 0
        scale = np.float32(1) / max(total, np.float32(1e-30))
        for c in range(sums.shape[1]):
            sums[row, c] *= scale


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _vote(
    xyz_m: Floats,
    order: Ints,
    starts: Ints,
    voxels: Ints,
    blocks: Ints,
    size_m: float,
    is_seen: Mask,
    is_known: Mask,
    shares: Floats,
) -> None:
    capacity = 0
    for row in range(len(voxels)):
        count = 0
        for v in blocks[row]:
            count += starts[v + 1] - starts[v] if v >= 0 else 0
        capacity = max(capacity, count)
    xs, ys, zs = np.empty((3, capacity + 1), np.float32)
    who, best = np.empty(capacity + 1, np.int32), np.empty(VOTERS, np.int64)
    squares, keys = np.empty(capacity + 1, np.float32), np.empty(capacity + 1, np.int64)
    bits, soft = squares.view(np.int32), np.float32((0.1 * size_m) ** 2)
    for row in range(len(voxels)):
        count = 0
        for v in blocks[row]:
            if v >= 0:
                for member in range(starts[v], starts[v + 1]):
                    j = order[member]
                    xs[count], ys[count], zs[count], who[count] = xyz_m[j, 0], xyz_m[j, 1], xyz_m[j, 2], j
                    count += is_seen[j]
        for member in range(starts[voxels[row]], starts[voxels[row] + 1]):
            i = order[member]
            if is_seen[i] or count == 0:
                continue
            x, y, z = xyz_m[i, 0], xyz_m[i, 1], xyz_m[i, 2]
            for j in range(count):
                squares[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2 + soft
            for j in range(count):  # Positive floats sort as their bits do, so a distance and a voter make one key.
                keys[j] = np.int64(bits[j]) << 32 | j
            for rank in range(min(count, VOTERS)):  # The processor vectorises a minimum, and not a sort.
                least = 1 << 62
                for j in range(count):
                    least = min(least, keys[j])
                best[rank], keys[least & 0xFFFFFFFF] = least, 1 << 62
            total = np.float32(0)
            for rank in range(min(count, VOTERS)):
                total += 1 / squares[best[rank] & 0xFFFFFFFF] ** 2
            for rank in range(min(count, VOTERS)):
                j = best[rank] & 0xFFFFFFFF
                weight, voter = np.float32(1 / (squares[j] ** 2 * total)), who[j]
                for c in range(shares.shape[1]):
                    shares[i, c] += weight * shares[voter, c]
            is_known[i] = True
