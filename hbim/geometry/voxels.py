"""A sparse octree: voxels in Morton order, so that each coarser voxel is a run of finer ones."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.threads import row_blocks, thread_map

HALF_SPAN = 1 << 20  # Voxels either side of the origin. Points beyond share the outermost voxels.
OFFSETS = np.array([(x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1)])
SELF = 13  # The row of OFFSETS that is (0, 0, 0).
SUM, MINIMUM, MAXIMUM = range(3)

# For each of a parent's eight children and each offset: which of the parent's neighbours, and which child of it.
_STEPS = np.array([(child >> 2, child >> 1 & 1, child & 1) for child in range(8)])[:, None] + OFFSETS
_UNCLE = ((_STEPS >> 1) + 1) @ (9, 3, 1)
_COUSIN = (_STEPS & 1) @ (4, 2, 1)


@dataclass(frozen=True)
class Voxels:
    """The occupied voxels of one size. Voxel v holds the members `order[starts[v]:starts[v + 1]]`.

    Members are the points given to `voxelise` or, for a `coarser` level, the voxels of the level below.
    """

    size_m: float
    keys: Ints
    starts: Ints
    order: Ints

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def counts(self) -> Ints:
        """The members in each voxel."""
        return np.diff(self.starts)

    @cached_property
    def of_member(self) -> Ints:
        """Each member's voxel."""
        voxel = np.empty(len(self.order), np.int32)
        thread_map(lambda rows: _scatter(self.order, self.starts, rows.start, rows.stop, voxel), row_blocks(len(self)))
        return voxel

    @cached_property
    def first(self) -> Ints:
        """Each voxel's lowest-numbered member."""
        return np.minimum.reduceat(self.order, self.starts[:-1]) if len(self) else self.order

    @cached_property
    def coarser(self) -> Voxels:
        """The level of twice the size."""
        return _group(2 * self.size_m, self.keys >> 3, np.arange(len(self), dtype=np.int32))

    @cached_property
    def children(self) -> Ints:
        """(parents, 8): the voxel in each octant of each coarser voxel, or -1."""
        children = np.full((len(self.coarser), 8), -1, np.int32)
        children[self.coarser.of_member, self.keys & 7] = np.arange(len(self), dtype=np.int32)
        return children

    @cached_property
    def neighbours(self) -> Ints:
        """(voxels, 27): the voxel at each of OFFSETS, or -1."""
        near = np.empty((len(self), 27), np.int32)
        if len(self) <= 1:
            near[:] = np.where(np.arange(27) == SELF, 0, -1)
            return near
        parent, uncles, children = self.coarser.of_member, self.coarser.neighbours, self.children
        thread_map(
            lambda rows: _neighbours(self.keys[rows], parent[rows], uncles, children, near[rows]),
            row_blocks(len(self)),
        )
        return near

    def neighbours_of(self, voxels: Ints) -> Ints:
        """Some rows of `neighbours`, without the memory of the whole table."""
        near = np.empty((len(voxels), 27), np.int32)
        _neighbours(self.keys[voxels], self.coarser.of_member[voxels], self.coarser.neighbours, self.children, near)
        return near

    def reduce(self, values: Array, how: int = SUM) -> Floats:
        """The SUM, MINIMUM or MAXIMUM of the members' values, (n,) or (n, k), in each voxel."""
        table = _table(values, len(self.order))
        out = np.empty((len(self), table.shape[1]), table.dtype)
        thread_map(
            lambda rows: _reduce(table, self.order, self.starts[rows.start : rows.stop + 1], how, out[rows]),
            row_blocks(len(self)),
        )
        return out.reshape(len(self), *values.shape[1:])

    def means(self, values: Array) -> Floats:
        """The mean of the members' values in each voxel."""
        sums = self.reduce(values)
        sums /= self.counts.astype(sums.dtype).reshape(-1, *[1] * (sums.ndim - 1))
        return sums

    def pool(self, values: Array, how: int = SUM) -> Floats:
        """The SUM, MINIMUM or MAXIMUM of the voxels' values over the 3 x 3 x 3 block about each."""
        table, near = _table(values, len(self)), self.neighbours
        out = np.empty_like(table)
        thread_map(lambda rows: pool_rows(table, near[rows], how, out[rows]), row_blocks(len(self), 1 << 14))
        return out.reshape(values.shape)


def voxelise(xyz_m: Floats, size_m: float) -> Voxels:
    """Group (n, 3) points into cubes on a grid through the origin."""
    keys = morton_keys(xyz_m, size_m)
    order = np.argsort(keys).astype(np.int32)
    keys.sort()  # Faster than gathering by `order`.
    return _group(size_m, keys, order)


def morton_keys(xyz_m: Floats, size_m: float) -> Ints:
    """Each point's voxel as one integer, the bits of x, y and z interleaved."""
    if xyz_m.ndim != 2 or xyz_m.shape[1] != 3 or not size_m > 0:
        raise ValueError(f"Need (n, 3) points and a positive size; got {xyz_m.shape} and {size_m}.")
    table, keys = _table(xyz_m, len(xyz_m)), np.empty(len(xyz_m), np.int64)
    thread_map(lambda rows: _morton(table[rows], float(size_m), keys[rows]), row_blocks(len(keys), 1 << 19))
    return keys


def _table(values: Array, rows: int) -> Floats:
    """Values as the kernels take them; float64 stays and all else becomes float32."""
    if len(values) != rows:
        raise ValueError(f"Need {rows} rows of values; got {len(values)}.")
    table: Array = np.ascontiguousarray(values, np.float64 if values.dtype == np.float64 else np.float32)
    return table[:, None] if table.ndim == 1 else table


def _group(size_m: float, sorted_keys: Ints, order: Ints) -> Voxels:
    is_start = np.ones(len(sorted_keys) + 1, bool)
    np.not_equal(sorted_keys[1:], sorted_keys[:-1], out=is_start[1:-1])
    starts = np.flatnonzero(is_start).astype(np.int32)
    return Voxels(size_m, sorted_keys[is_start[:-1]], starts, order)


@numba.njit(cache=True, nogil=True)
def _morton(xyz_m: Floats, size_m: float, keys: Ints) -> None:
    for i in range(len(xyz_m)):
        key = 0
        for axis in range(3):
            bits = int(min(max(np.floor(xyz_m[i, axis] / size_m), -HALF_SPAN), HALF_SPAN - 1)) + HALF_SPAN
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            key = key << 1 | (bits | bits << 2) & 0x1249249249249249
        keys[i] = key


@numba.njit(cache=True, nogil=True)
def _scatter(order: Ints, starts: Ints, first: int, stop: int, voxel: Ints) -> None:
    for v in range(first, stop):
        for member in range(starts[v], starts[v + 1]):
            voxel[order[member]] = v


@numba.njit(cache=True, nogil=True)
def _neighbours(keys: Ints, parent: Ints, uncles: Ints, children: Ints, near: Ints) -> None:
    for v in range(len(keys)):
        octant = keys[v] & 7
        for k in range(27):
            uncle = uncles[parent[v], _UNCLE[octant, k]]
            near[v, k] = children[max(uncle, 0), _COUSIN[octant, k]] | uncle >> 31  # -1 without a branch.


@numba.njit(cache=True, nogil=True, inline="always")
def _pair(a: float, b: float, how: int) -> float:
    return a + b if how == SUM else min(a, b) if how == MINIMUM else max(a, b)


@numba.njit(cache=True, nogil=True, inline="always")
def _combine(flat: Floats, width: int, rows: Ints, first: int, stop: int, how: int, out: Floats, v: int) -> None:
    """Reduce `rows[first:stop]` of a flattened table into row v. Four columns at a time stay in registers."""
    u = np.uint64
    for column in range(0, width, 4):
        c0, c1 = u(column), u(min(column + 1, width - 1))
        c2, c3 = u(min(column + 2, width - 1)), u(min(column + 3, width - 1))
        at = u(rows[u(first)] * width)
        a, b, c, d = flat[at + c0], flat[at + c1], flat[at + c2], flat[at + c3]
        for member in range(first + 1, stop):
            at = u(rows[u(member)] * width)
            a, b = _pair(a, flat[at + c0], how), _pair(b, flat[at + c1], how)
            c, d = _pair(c, flat[at + c2], how), _pair(d, flat[at + c3], how)
        at = u(v * width)
        out[at + c0], out[at + c1], out[at + c2], out[at + c3] = a, b, c, d


@numba.njit(cache=True, nogil=True)
def _reduce(values: Floats, order: Ints, starts: Ints, how: int, out: Floats) -> None:
    flat, flat_out = values.reshape(values.size), out.reshape(out.size)
    for v in range(len(out)):
        _combine(flat, values.shape[1], order, starts[v], starts[v + 1], how, flat_out, v)


@numba.njit(cache=True, nogil=True)
def pool_rows(values: Floats, near: Ints, how: int, out: Floats) -> None:
    """Reduce contiguous (voxels, k) values over each row of a neighbour table."""
    flat, flat_out, found = values.reshape(values.size), out.reshape(out.size), np.empty(28, np.int32)
    for v in range(len(out)):
        found[0], count = near[v, SELF], 1
        for k in range(27):  # Packing first spares the processor 27 branches that it cannot predict.
            found[np.uint64(count)] = near[v, k]
            count += (near[v, k] >= 0) & (k != SELF)
        _combine(flat, values.shape[1], found, 0, count, how, flat_out, v)
