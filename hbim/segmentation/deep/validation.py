"""Blocks of the labelled scans that a network never learns from, and its score on them."""

from collections.abc import Sequence

import numpy as np

from hbim.core.arrays import Array, Ints, Mask
from hbim.segmentation.folds import balanced_folds, octree_blocks
from hbim.segmentation.segmenter import Example

_BLOCKS_PER_FOLD = 12
_MOST_HELD = 0.5


def held_out(examples: Sequence[Example], folds: int = 10) -> list[Mask]:
    """For each example, the points in whole blocks that hold about one in `folds` of each class's labels.

    A class that would lose more than half of its labels keeps them all for training, so the masks may be empty.
    """
    blocks, count = [], 0
    for example in examples:
        fewest = -(-_BLOCKS_PER_FOLD * folds // len(examples))
        blocks.append(count + octree_blocks(example.cloud.xyz_m, example.labels, fewest))
        count = int(blocks[-1].max()) + 1
    labels = np.concatenate([example.labels for example in examples])
    # The first folds take the blocks that hold most of a rare class, and the last takes none of them.
    is_held = balanced_folds(np.concatenate(blocks), labels, folds) == folds - 1
    is_scarce = np.bincount(labels + 1, is_held) > _MOST_HELD * np.bincount(labels + 1)
    return np.split(is_held & ~is_scarce[labels + 1], np.cumsum([len(block) for block in blocks[:-1]]))


def confusion(truth: Ints, predicted: Ints, classes: int) -> Ints:
    """(true, predicted) counts, leaving out the points whose truth is -1. Add these up, then take `mean_iou`."""
    pairs = truth[truth >= 0].astype(np.int64) * classes + predicted[truth >= 0]
    return np.bincount(pairs, minlength=classes * classes).reshape(classes, classes)


def mean_iou(counts: Array) -> float:
    """In percent, over the classes that the truth holds."""
    right, true = np.diag(counts), counts.sum(axis=1)
    return float(100 * np.mean(right[true > 0] / (true + counts.sum(axis=0) - right)[true > 0])) if true.any() else 0.0
