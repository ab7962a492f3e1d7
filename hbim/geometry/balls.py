"""Ball queries: the nearest few points within a radius, for many small clouds at once."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

_CELLS_PER_POINT = 32


def ball_query(
    queries: Floats, query_groups: Ints, points: Floats, groups: Ints, radius: float, most: int
) -> tuple[Ints, Ints]:
    """`starts` and `near`: `near[starts[q]:starts[q + 1]]` are the points of query q's group within `radius` of it.

    Where there are more than `most`, they are the nearest. Groups are numbered from 0 and may overlap in space.
    """
    if len(queries) != len(query_groups) or len(points) != len(groups) or not radius > 0 or most < 1:
        raise ValueError(f"Need a group for each row, a positive radius and room for a point; got {radius}, {most}.")
    if not len(queries) or not len(points):
        return np.zeros(len(queries) + 1, np.int32), np.empty(0, np.int32)
    if min(groups.min(), query_groups.min()) < 0:
        raise ValueError("Groups are numbered from 0.")
    queries, points = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(points, np.float32)
    query_groups, groups = query_groups.astype(np.int32, copy=False), groups.astype(np.int32, copy=False)
    count = int(max(groups.max(), query_groups.max())) + 1
    return _search(queries, query_groups, points, groups, count, float(radius), most)


@numba.njit(cache=True, nogil=True, inline="always")
def _cell(xyz: Floats, row: int, group: int, low: Floats, side: float, shape: Ints) -> int:
    """Cells run along z, and each group has a rim of empty ones."""
    cell = np.int64(group)
    for axis in range(3):
        cell = cell * shape[axis] + 1 + int(min(max((xyz[row, axis] - low[axis]) / side, 0), shape[axis] - 3))
    return int(cell)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _search(
    queries: Floats, query_groups: Ints, points: Floats, groups: Ints, group_count: int, radius: float, most: int
) -> tuple[Ints, Ints]:
    low, high, shape = np.full(3, np.inf), np.full(3, -np.inf), np.empty(3, np.int64)
    for p in range(len(points)):
        for axis in range(3):
            low[axis], high[axis] = min(low[axis], points[p, axis]), max(high[axis], points[p, axis])
    side = radius
    while True:  # Wider cells are slower to search and as exact, so a sparse cloud needs no vast grid.
        cells = float(group_count)
        for axis in range(3):
            shape[axis] = int((high[axis] - low[axis]) / side) + 3
            cells *= shape[axis]
        if cells <= _CELLS_PER_POINT * (len(points) + group_count):
            break
        side *= 1.25
    first, cell_of = np.zeros(int(cells) + 2, np.uint32), np.empty(len(points), np.int64)
    for p in range(len(points)):
        cell_of[p] = _cell(points, p, groups[p], low, side, shape)
        first[cell_of[p] + 2] += 1
    for cell in range(1, len(first)):
        first[cell] += first[cell - 1]
    table, who = np.empty((len(points), 3), np.float32), np.empty(len(points), np.int32)
    for p in range(len(points)):
        slot = first[cell_of[p] + 1]
        first[cell_of[p] + 1] += 1
        table[slot, 0], table[slot, 1], table[slot, 2], who[slot] = points[p, 0], points[p, 1], points[p, 2], p

    # Queries in one cell share their candidates, so take them cell by cell.
    head, following = np.full(int(cells), -1, np.int32), np.empty(len(queries), np.int32)
    for q in range(len(queries)):
        cell = _cell(queries, q, query_groups[q], low, side, shape)
        following[q], head[cell] = head[cell], q
    room, limit = len(points) + 1, np.float32(radius * radius)
    xs, ys, zs = np.empty(room, np.float32), np.empty(room, np.float32), np.empty(room, np.float32)
    squares, ids, keys = np.empty(room, np.float32), np.empty(room, np.int32), np.empty(room, np.int64)
    bits, near = squares.view(np.int32), np.empty((len(queries), most + 1), np.int32)
    starts = np.zeros(len(queries) + 1, np.int32)
    for cell in range(len(head)):
        q, count = head[cell], 0
        if q < 0:
            continue
        for column in range(9):
            middle = cell + ((column // 3 - 1) * shape[1] + column % 3 - 1) * shape[2]
            for slot in range(first[middle - 1], first[middle + 2]):
                xs[count], ys[count], zs[count], ids[count] = table[slot, 0], table[slot, 1], table[slot, 2], who[slot]
                count += 1
        while q >= 0:
            x, y, z, found = queries[q, 0], queries[q, 1], queries[q, 2], np.uint32(0)
            for j in range(count):
                squares[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2
            for j in range(count):  # Positive floats sort as their bits do, so a distance and a point make one key.
                keys[found] = np.int64(bits[j]) << 32 | ids[j]
                found += np.uint32(squares[j] <= limit)
            if found <= most:
                for j in range(found):
                    near[q, j] = keys[j] & 0xFFFFFFFF
            elif most == 1:
                least = keys[0]
                for j in range(found):
                    least = min(least, keys[j])
                near[q, 0] = least & 0xFFFFFFFF
            else:
                for j in range(found):  # Counting has no branches, and beats sorting so few.
                    rank = 0
                    for other in range(found):
                        rank += keys[other] < keys[j]
                    near[q, min(rank, most)] = keys[j] & 0xFFFFFFFF
            starts[q + 1], q = min(int(found), most), following[q]
    packed = near.reshape(-1)
    for q in range(len(queries)):
        for j in range(starts[q + 1]):
            packed[starts[q] + j] = near[q, j]
        starts[q + 1] += starts[q]
    return starts, packed[: starts[-1]]
