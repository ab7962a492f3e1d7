"""Named feature columns, kept where they were computed and gathered a block of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

# What a column needs of a scan, as bits. Every scan has geometry.
GEOMETRY, COLOUR, INTENSITY, RETURNS = 0, 1, 2, 4
CHANNEL_NAMES = {COLOUR: "colour", INTENSITY: "intensity", RETURNS: "returns"}


@dataclass(frozen=True, slots=True)
class Columns:
    """Features of one family: row `through[r]` of `table` describes row r, or row r itself without `through`."""

    family: str
    names: Sequence[str]
    table: Floats
    through: Ints | None = None
    channel: int = GEOMETRY


def names_of(columns: Sequence[Columns]) -> list[str]:
    return [f"{part.family}.{name}" for part in columns for name in part.names]


def channels_of(columns: Sequence[Columns]) -> Ints:
    return np.array([part.channel for part in columns for _ in part.names])


def gather(columns: Sequence[Columns], rows: Ints) -> Floats:
    """The float32 feature matrix of some rows."""
    matrix, start = np.empty((len(rows), sum(len(part.names) for part in columns)), np.float32), 0
    for part in columns:
        source = rows if part.through is None else part.through[rows]
        _copy(np.ascontiguousarray(part.table, np.float32), source.astype(np.int32, copy=False), matrix, start)
        start += len(part.names)
    return matrix


@numba.njit(cache=True, nogil=True)
def _copy(table: Floats, rows: Ints, matrix: Floats, start: int) -> None:
    for i in range(len(rows)):
        source, target = table[rows[i]], matrix[i, start:]
        for c in range(len(source)):
            target[c] = source[c]
