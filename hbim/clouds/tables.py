"""A cloud's columns and any others as one table of arrays by name, which can be cut, joined, merged and saved."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hbim.core.arrays import Array, Ints
from hbim.core.cloud import COLUMNS, Cloud, Frame, Whole
from hbim.geometry.voxels import Voxels

Table = dict[str, Array]
_MEANS = ("xyz_m", "colour", "intensity")


def merged(table: Table, voxels: Voxels, averaged: Sequence[str] = _MEANS) -> Table:
    """A row for each voxel: the means of its points in the `averaged` columns, and one point's other values."""
    if len(voxels) == len(voxels.order):
        return taken(table, voxels.order)
    # By a hash, since the first point would always come from the first file.
    lots = (voxels.order.astype(np.int64) * 2654435761 >> 7 & 0xFFFFFF) << 32 | voxels.order
    has_others = any(name not in averaged for name in table)
    chosen = np.minimum.reduceat(lots, voxels.starts[:-1]) & 0xFFFFFFFF if has_others else voxels.order

    def one(name: str, values: Array) -> Array:
        if name not in averaged:
            return values.take(chosen, axis=0)
        # In float32, the mean of many coordinates could leave their voxel.
        means = voxels.means(values.astype(np.float64) if name == "xyz_m" else values)
        return (means if values.dtype.kind == "f" else np.rint(means)).astype(values.dtype, copy=False)

    return {name: one(name, values) for name, values in table.items()}


def taken(table: Table, rows: Ints | slice) -> Table:
    """Some rows."""
    return {name: v[rows] if isinstance(rows, slice) else v.take(rows, axis=0) for name, v in table.items()}


def joined(tables: Sequence[Table]) -> Table:
    """The rows of one table after another."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def as_cloud(table: Table, frame: Frame, whole: Whole | None = None) -> tuple[Cloud, Table]:
    """The cloud in a table, and the other columns."""
    cloud = Cloud(table["xyz_m"], frame, table.get("colour"), table.get("intensity"), table.get("returns"), whole)
    return cloud, {name: values for name, values in table.items() if name not in COLUMNS}


def save_cloud(cloud: Cloud, path: Path, **more: Array) -> None:
    """Write a cloud's columns and any others, for `load_cloud` on another machine."""
    save_table(cloud.columns() | more, path)


def load_cloud(path: Path) -> tuple[Cloud, Table]:
    """The cloud that `save_cloud` wrote, in no particular frame, and the other columns."""
    return as_cloud(load_table(path), Frame())


def save_table(table: Table, path: Path) -> None:
    """Write arrays by name."""
    np.savez(path, allow_pickle=False, **table)


def load_table(path: Path, names: Sequence[str] = ()) -> Table:
    """All of a file's arrays, or those named."""
    with np.load(path) as arrays:
        return {name: arrays[name] for name in names or arrays}
