"""Points that stand one to a voxel, indexed for rays and for boxes at any angle.

Its rays visit every voxel on their way, since a fitter must not miss the far face of a wall. Those of `occupancy`
stride, and are for features.
"""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map

_BIAS = 1 << 20  # Keeps a brick's indices positive in its key.


class Lattice:
    """Voxels are kept in dense bricks of 8 x 8 x 8, so that a ray seldom searches and empty space costs nothing."""

    def __init__(self, xyz_m: Floats, cell_m: float) -> None:
        self.xyz_m, self.cell_m = np.ascontiguousarray(xyz_m, np.float32), float(cell_m)
        keys, slots = _locate(self.xyz_m, self.cell_m)
        self._order = np.argsort(keys, kind="stable")
        keys = keys[self._order]
        self._starts = np.r_[np.flatnonzero(np.diff(keys, prepend=-1)), len(keys)]
        self._keys = keys[self._starts[:-1]]
        self._bricks = np.full((len(self._keys), 512), -1, np.int32)
        self._bricks[np.repeat(np.arange(len(self._keys)), np.diff(self._starts)), slots[self._order]] = self._order

    def first_hits(self, starts: Ints, directions: Floats, reach_m: float, group: Ints) -> Ints:
        """The first point that a ray from each point of `starts` meets outside its own group, or -1."""
        hits, directions = np.empty(len(starts), np.int32), np.ascontiguousarray(directions, np.float32)
        starts, index = starts.astype(np.int32), (self.xyz_m, self.cell_m, self._keys, self._bricks, group)
        thread_map(
            lambda rows: _march(*index, starts[rows], directions[rows], float(reach_m), hits[rows]),
            row_blocks(len(starts), 1 << 14),
        )
        return hits

    def within(self, origin_m: Floats, axes: Floats, low_m: Floats, high_m: Floats) -> tuple[Ints, Floats]:
        """The points inside a box, and their coordinates in its frame, whose axes are the rows of `axes`."""
        box = np.array([origin_m, *axes, low_m, high_m], np.float64)
        return _within(self.xyz_m, self.cell_m, self._keys, self._starts, self._order, box)


@numba.njit(cache=True, nogil=True, inline="always")
def _address(i: int, j: int, k: int) -> tuple[int, int]:
    key = ((i >> 3) + _BIAS) << 42 | ((j >> 3) + _BIAS) << 21 | ((k >> 3) + _BIAS)
    return key, (i & 7) << 6 | (j & 7) << 3 | k & 7


@numba.njit(cache=True, nogil=True, inline="always")
def _cell(xyz_m: Floats, row: int, axis: int, cell_m: float) -> int:
    return int(min(max(np.floor(xyz_m[row, axis] / cell_m), -_BIAS), _BIAS))


@numba.njit(cache=True, nogil=True)
def _locate(xyz_m: Floats, cell_m: float) -> tuple[Ints, Ints]:
    keys, slots = np.empty(len(xyz_m), np.int64), np.empty(len(xyz_m), np.int16)
    for n in range(len(xyz_m)):
        keys[n], slots[n] = _address(_cell(xyz_m, n, 0, cell_m), _cell(xyz_m, n, 1, cell_m), _cell(xyz_m, n, 2, cell_m))
    return keys, slots


@numba.njit(cache=True, nogil=True, inline="always")
def _rank(keys: Ints, key: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _march(
    xyz_m: Floats,
    cell_m: float,
    keys: Ints,
    bricks: Ints,
    group: Ints,
    starts: Ints,
    directions: Floats,
    reach_m: float,
    hits: Ints,
) -> None:
    cell, stride, next_m, step_m = np.empty(3, np.int64), np.empty(3, np.int64), np.empty(3), np.empty(3)
    last_key, brick = -1, -1
    for ray in range(len(starts)):
        start, hits[ray] = starts[ray], -1
        for axis in range(3):
            cell[axis], stride[axis] = _cell(xyz_m, start, axis, cell_m), 1 if directions[ray, axis] > 0 else -1
            step_m[axis] = cell_m / (abs(directions[ray, axis]) + 1e-9)
            next_m[axis] = abs(cell[axis] + (stride[axis] > 0) - xyz_m[start, axis] / cell_m) * step_m[axis]
        while True:
            axis = 0 if next_m[0] < min(next_m[1], next_m[2]) else 1 if next_m[1] < next_m[2] else 2
            if next_m[axis] > reach_m:
                break
            next_m[axis] += step_m[axis]
            cell[axis] += stride[axis]
            key, slot = _address(cell[0], cell[1], cell[2])
            if key != last_key:
                last_key, brick = key, _rank(keys, key)
                brick = brick if brick < len(keys) and keys[brick] == key else -1
            hit = bricks[brick, slot] if brick >= 0 else -1
            if hit >= 0 and group[hit] != group[start]:
                ahead_m = 0.0
                for axis in range(3):
                    ahead_m += (xyz_m[hit, axis] - xyz_m[start, axis]) * directions[ray, axis]
                if ahead_m > 0.35 * cell_m:
                    hits[ray] = hit
                    break


@numba.njit(cache=True, nogil=True, inline="always")
def _along(box: Floats, axis: int, x_m: float, y_m: float, z_m: float) -> float:
    return (
        (x_m - box[0, 0]) * box[axis + 1, 0]
        + (y_m - box[0, 1]) * box[axis + 1, 1]
        + (z_m - box[0, 2]) * box[axis + 1, 2]
    )


@numba.njit(cache=True, nogil=True)
def _within(xyz_m: Floats, cell_m: float, keys: Ints, starts: Ints, order: Ints, box: Floats) -> tuple[Ints, Floats]:
    brick_m, west_m, east_m = 8 * cell_m, box[0, 0], box[0, 0]
    for axis in range(3):
        west_m += min(box[4, axis] * box[axis + 1, 0], box[5, axis] * box[axis + 1, 0])
        east_m += max(box[4, axis] * box[axis + 1, 0], box[5, axis] * box[axis + 1, 0])
    first = _rank(keys, (int(np.floor(west_m / brick_m)) + _BIAS) << 42)
    stop = _rank(keys, (int(np.floor(east_m / brick_m)) + _BIAS + 1) << 42)
    near, near_count, room = np.empty(max(stop - first, 0), np.int64), 0, 0
    for brick in range(first, stop):
        x_m = ((keys[brick] >> 42) - _BIAS + 0.5) * brick_m
        y_m = ((keys[brick] >> 21 & 2 * _BIAS - 1) - _BIAS + 0.5) * brick_m
        z_m = ((keys[brick] & 2 * _BIAS - 1) - _BIAS + 0.5) * brick_m
        for axis in range(3):
            half_m = brick_m / 2 * (abs(box[axis + 1, 0]) + abs(box[axis + 1, 1]) + abs(box[axis + 1, 2]))
            if not box[4, axis] - half_m <= _along(box, axis, x_m, y_m, z_m) <= box[5, axis] + half_m:
                break
        else:
            near[near_count] = brick
            near_count += 1
            room += starts[brick + 1] - starts[brick]
    rows, local_m, count = np.empty(room, np.int64), np.empty((room, 3)), 0
    for brick in near[:near_count]:
        for row in order[starts[brick] : starts[brick + 1]]:
            is_inside = True
            for axis in range(3):
                local_m[count, axis] = _along(box, axis, xyz_m[row, 0], xyz_m[row, 1], xyz_m[row, 2])
                is_inside &= box[4, axis] <= local_m[count, axis] <= box[5, axis]
            rows[count] = row
            count += is_inside
    return rows[:count], local_m[:count]
