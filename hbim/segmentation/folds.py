"""Cross-validation folds made of whole blocks, since neighbouring points give each other's labels away."""

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.voxels import voxelise

_FINEST_BLOCK_M = 0.25


def octree_blocks(xyz_m: Floats, labels: Ints, fewest: int) -> Ints:
    """Each point's block: the largest octree nodes of which at least `fewest` hold labelled points."""
    level = voxelise(xyz_m, _FINEST_BLOCK_M)
    of_point = level.of_member
    block: Ints = np.arange(len(level))
    labelled = np.flatnonzero(np.bincount(of_point[labels >= 0]))
    # Eight nodes meet at the origin at every size, so never ask for fewer than nine.
    while len(np.unique(level.coarser.of_member[block[labelled]])) >= max(fewest, 9):
        level = level.coarser
        block = level.of_member[block]
    return block[of_point]


def balanced_folds(block: Ints, labels: Ints, folds: int) -> Ints:
    """Deal whole blocks to folds so that each gets a like share of every class; returns each point's fold."""
    classes, is_labelled = int(labels.max()) + 1, labels >= 0
    pairs = block[is_labelled].astype(np.int64) * classes + labels[is_labelled]
    counts = np.bincount(pairs, minlength=(int(block.max()) + 1) * classes).reshape(-1, classes)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    dealt, fold_of_block = np.zeros((folds, classes)), np.zeros(len(shares), np.int16)
    # The blocks that hold most of some class go first, each to the fold that has least of what it brings.
    for b in np.argsort(-shares.max(axis=1), kind="stable"):
        fold_of_block[b] = np.argmin(dealt @ shares[b] + 1e-9 * dealt.sum(axis=1))
        dealt[fold_of_block[b]] += shares[b]
    return fold_of_block[block]
