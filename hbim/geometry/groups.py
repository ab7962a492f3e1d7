"""Rows gathered by a number that they share."""

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Array, Ints


def rows_by(group: Ints, groups: int = 0) -> list[Ints]:
    """The rows of each group from 0, in order, for at least `groups` groups. Negative groups are left out."""
    shifted = np.maximum(group.astype(np.intp) + 1, 0)
    counts = np.bincount(shifted, minlength=groups + 1)
    order = np.argsort(shifted.astype(np.uint16) if len(counts) <= 1 << 16 else shifted, kind="stable")
    return [*np.split(order, np.cumsum(counts)[:-1])[1:]]


def drawn_from_each(group: Ints, counts: Ints, most: int) -> Ints:
    """Ascending rows, always the same: all of a group that `counts` at most `most`, and about so many of a larger."""
    chance, rng = np.r_[most / np.maximum(counts, 1), 0].astype(np.float32), np.random.default_rng(0)
    return np.concatenate(
        [
            rows.start + np.flatnonzero(rng.random(rows.stop - rows.start, np.float32) < chance[group[rows]])
            for rows in spill.blocks(len(group))
        ]
    )


def counts_by(group: Ints, groups: int) -> Ints:
    """How many rows each group from 0 has. The group -1 is left out."""
    each = (np.bincount(group[rows] + 1, minlength=groups + 1) for rows in spill.blocks(len(group)))
    return sum(each, np.zeros(groups + 1, np.int64))[1:]


def spread(values: Array, count: int) -> Array:
    """At most `count` rows, evenly spaced."""
    return values if len(values) <= count else values[(np.arange(count) * (len(values) / count)).astype(int)]


def commonest(values: Ints) -> int:
    """The most frequent of some small whole numbers that are not negative."""
    return int(np.bincount(values).argmax())


def quantile(values: Array, *shares: float) -> Array:
    """The values at the given shares of their order; several times quicker than numpy's on short arrays."""
    return np.sort(values, axis=0)[[round(share * (len(values) - 1)) for share in shares]]


def median(values: Array) -> float:
    """The middle one of some values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
