"""Which points are for training and which for validation: whole scenes, since views of one place are alike."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.reconstruction.partition import Scene
from hbim.segmentation.folds import octree_blocks

_MOST_OF_A_CLASS = 0.6  # That validation may take.


@dataclass(frozen=True, slots=True)
class Split:
    """`name` is train, val or test, and `rows` are its points."""

    name: str
    rows: Ints


def home_scenes(xyz_m: Floats, scenes: list[Scene]) -> Ints:
    """For each point the smallest scene that holds it, and outside only if no other does; -1 for a stray."""
    homes = np.full(len(xyz_m), -1, np.int32)
    ranks = [(scene.kind != "outside", -np.ptp(scene.box_m, axis=0)[:2].prod()) for scene in scenes]
    for row in sorted(range(len(scenes)), key=ranks.__getitem__):
        homes[scenes[row].rows(xyz_m)] = row
    return homes


def splits_of(xyz_m: Floats, homes: Ints, labels: Ints | None, val_share: float) -> list[Split]:
    """Splits that share no point. `labels` are -1 where unknown; without any, all is for prediction."""
    rows = np.flatnonzero(homes >= 0)
    if labels is None:
        return [Split("test", rows)]
    labels = labels[rows]
    is_val = _held_out(homes[rows], labels, val_share)
    if val_share and is_val[labels >= 0].mean() < val_share / 2:  # There are too few scenes, or too large ones.
        is_val = _held_out(octree_blocks(xyz_m[rows], labels, round(4 / val_share)), labels, val_share)
    return [split for split in (Split("train", rows[~is_val]), Split("val", rows[is_val])) if len(split.rows)]


def _held_out(block: Ints, labels: Ints, share: float) -> Mask:
    """Take blocks while they bring each class nearer to its share, and leave most of every class to train on."""
    classes, is_labelled = int(labels.max()) + 1, labels >= 0
    pairs = block[is_labelled].astype(np.int64) * classes + labels[is_labelled]
    counts = np.bincount(pairs, minlength=(int(block.max()) + 1) * classes).reshape(-1, classes)
    counts = counts[:, counts.any(axis=0)]
    # The whole counts as much as all the classes together.
    shares = np.column_stack([counts / counts.sum(axis=0), counts.sum(axis=1) / counts.sum()])
    weights = np.append(np.ones(counts.shape[1]), counts.shape[1])
    is_taken, taken = np.zeros(len(shares), bool), np.zeros(shares.shape[1])
    while True:
        misses = (taken + shares - share) ** 2 @ weights
        misses[is_taken | (taken + shares > _MOST_OF_A_CLASS).any(axis=1)] = np.inf
        best = int(misses.argmin())
        if misses[best] >= (taken - share) ** 2 @ weights - 1e-12:
            return is_taken[block]
        is_taken[best], taken = True, taken + shares[best]
