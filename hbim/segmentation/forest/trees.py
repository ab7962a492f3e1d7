"""Trees fitted by scikit-learn, flattened to arrays and walked in compiled code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numba
import numpy as np

from hbim.core.arrays import Array, Floats, Ints

_FEATURE_BITS = 12
_ROWS = 256  # Rows walked together, so that the processor overlaps their waits for memory.
_STRIDE = 8  # Levels walked before the rows that have reached a leaf are set aside, which costs more than a level.


@dataclass(frozen=True)
class Trees:
    """Nodes in breadth-first order, tree after tree; tree t is nodes `roots[t]` to `roots[t + 1]`.

    A node sends a row to its second child when column `feature` exceeds `threshold`. A leaf has feature -1, and the
    k-th leaf votes row `leaves[k]` of `votes`, in 255ths. Children are not stored: a tree's k-th split has its nodes
    2k + 1 and 2k + 2.
    """

    roots: Ints
    feature: Ints
    threshold: Floats
    leaves: Ints
    votes: Ints

    def __len__(self) -> int:
        return len(self.roots) - 1

    @staticmethod
    def flatten(fitted: Sequence[tuple[Any, Ints, Ints]], class_count: int) -> Trees:
        """From scikit-learn trees, each with the columns that it was given and the classes that it saw."""
        features, thresholds, votes = [], [], []
        for estimator, columns, seen in fitted:
            tree, layers = estimator.tree_, [np.zeros(1, np.intp)]
            children = np.column_stack([tree.children_left, tree.children_right])
            while len(layers[-1]):
                below = children[layers[-1]].ravel()
                layers.append(below[below >= 0])
            order = np.concatenate(layers)
            is_leaf = children[order, 0] < 0
            features.append(np.where(is_leaf, -1, columns[np.maximum(tree.feature[order], 0)]))
            limits = tree.threshold[order[~is_leaf]]
            rounded = limits.astype(np.float32)  # Rounded down, it parts float32 values exactly as the original does.
            thresholds.append(np.where(rounded > limits, np.nextafter(rounded, -np.inf), rounded))
            votes.append(np.zeros((is_leaf.sum(), class_count), np.uint8))
            votes[-1][:, seen] = np.rint(255 * tree.value[order[is_leaf], 0])
        distinct, leaves = np.unique(np.concatenate(votes).view(f"V{class_count}").ravel(), return_inverse=True)
        return Trees(
            roots=np.cumsum([0, *map(len, features)]),
            feature=np.concatenate(features).astype(np.int16),
            threshold=np.concatenate(thresholds),
            leaves=leaves.astype(np.int32),
            votes=distinct.view(np.uint8).reshape(-1, class_count),
        )

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}/{field.name}": getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], prefix: str, columns: int) -> Trees:
        """Raises ValueError unless every walk stays inside the arrays, since the kernel checks no bounds."""
        trees = Trees(**{field.name: arrays[f"{prefix}/{field.name}"] for field in fields(Trees)})
        open_ends = np.cumsum(np.where(trees.feature < 0, -1, 1)) + np.repeat(
            np.arange(len(trees)), np.diff(trees.roots)
        )
        splits = np.count_nonzero(trees.feature >= 0)
        is_whole = (
            trees.roots[0] == 0
            and np.array_equal(np.flatnonzero(open_ends < 0) + 1, trees.roots[1:])
            and trees.feature.max() < columns
            and 0 <= trees.leaves.min() <= trees.leaves.max() < len(trees.votes)
        )
        if not is_whole or (len(trees.threshold), len(trees.leaves)) != (splits, len(trees.feature) - splits):
            raise ValueError("its trees are inconsistent")
        return trees

    @cached_property
    def _nodes(self) -> tuple[Ints, Floats, Ints]:
        """Each node's code and threshold, which share eight bytes, and its row of votes or else -1.

        A code is the first child and the feature. A leaf is its own first child, so a row may walk on from it.
        """
        is_split, root = self.feature >= 0, np.repeat(self.roots[:-1], np.diff(self.roots))
        before: Ints = np.cumsum(is_split) - is_split
        child = np.where(is_split, 2 * (before - before[root]) + 1, np.arange(len(root)) - root)
        if child.max() >> 32 - _FEATURE_BITS or self.feature.max() >> _FEATURE_BITS > 0:
            raise ValueError("a tree is too large")
        thresholds, leaves = np.full(2 * len(root), np.inf, np.float32), np.full(len(root), -1, np.int32)
        codes = thresholds.view(np.uint32)[1:]
        thresholds[::2][is_split], leaves[~is_split] = self.threshold, self.leaves
        codes[::2] = child << _FEATURE_BITS | np.maximum(self.feature, 0)
        return codes, thresholds, leaves

    @cached_property
    def _packed_votes(self) -> Ints:
        """Four 16-bit counts to a word, so that one addition serves four classes."""
        padded = np.zeros((len(self.votes), -(-self.votes.shape[1] // 4) * 4), np.uint16)
        padded[:, : self.votes.shape[1]] = self.votes
        return padded.view(np.uint64)

    def reading(self, columns: Ints) -> Trees:
        """The trees that still work when feature f is found in `columns[f]`, which is -1 for one that is missing."""
        feature = np.where(self.feature < 0, -1, columns[self.feature]).astype(np.int16)
        is_usable = ~np.logical_or.reduceat((feature < 0) & (self.feature >= 0), self.roots[:-1])
        sizes = np.diff(self.roots)
        is_kept = np.repeat(is_usable, sizes)
        thresholds, leaves = self.threshold[is_kept[self.feature >= 0]], self.leaves[is_kept[self.feature < 0]]
        if not is_usable.any():
            raise ValueError("No tree works without the missing features.")
        return Trees(np.cumsum([0, *sizes[is_usable]]), feature[is_kept], thresholds, leaves, self.votes)

    def predict(self, matrix: Floats, patience: int = 0) -> Floats:
        """The mean vote of the trees (at most 257) on each row of float32 features.

        With `patience`, a row on which that many trees all but agree is shown to no more of them.
        """
        sums = np.zeros((len(matrix), self._packed_votes.shape[1]), np.uint64)
        counts = sums.view(np.uint16)
        _walk(matrix, *self._nodes, self.roots[:-1], self._packed_votes, patience, sums, counts)
        return _shares(counts, self.votes.shape[1])


@numba.njit(cache=True, nogil=True)
def _walk(
    matrix: Floats,
    codes: Ints,
    thresholds: Floats,
    leaves: Ints,
    roots: Ints,
    votes: Ints,
    patience: int,
    sums: Ints,
    counts: Ints,
) -> None:
    # Unsigned indices spare numba's test for negative ones, and no branch depends on a row's path.
    values, width, u = matrix.ravel(), np.uint64(matrix.shape[1]), np.uint64
    live, rows = np.empty(_ROWS, np.uint32), np.empty(_ROWS, np.uint32)
    at, ended = np.empty(_ROWS, np.uint32), np.empty(len(matrix), np.int32)
    for start in range(0, len(matrix), _ROWS):
        lives = min(_ROWS, len(matrix) - start)
        for i in range(lives):
            live[i] = start + i
        for t in range(len(roots)):
            tree_codes, tree_thresholds = codes[2 * roots[t] :], thresholds[2 * roots[t] :]
            tree_leaves, walking = leaves[roots[t] :], lives
            for i in range(lives):
                rows[i], at[i] = live[i], 0
            while walking:
                for _ in range(_STRIDE):
                    for i in range(walking):
                        slot = u(2) * at[u(i)]
                        code = u(tree_codes[slot])
                        value = values[rows[u(i)] * width + (code & u((1 << _FEATURE_BITS) - 1))]
                        at[u(i)] = (code >> u(_FEATURE_BITS)) + u(value > tree_thresholds[slot])
                kept = u(0)
                for i in range(walking):
                    row, node = rows[u(i)], at[u(i)]
                    leaf = tree_leaves[node]
                    rows[kept], at[kept], ended[row] = row, node, leaf
                    kept += u(leaf < 0)
                walking = np.int64(kept)  # type: ignore[assignment]
            for i in range(lives):
                row, leaf = live[u(i)], u(ended[live[u(i)]])
                for word in range(votes.shape[1]):
                    sums[row, u(word)] += votes[leaf, u(word)]
            if patience and (t + 1) % patience == 0:
                undecided = 0
                for i in range(lives):
                    live[undecided] = live[i]
                    undecided += counts[live[i]].max() < 240 * (t + 1)
                lives = undecided


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _shares(counts: Ints, classes: int) -> Floats:
    shares = np.empty((len(counts), classes), np.float32)
    for row in range(len(counts)):
        scale = np.float32(1 / max(counts[row].sum(), 1))
        for c in range(classes):
            shares[row, c] = counts[row, c] * scale
    return shares
