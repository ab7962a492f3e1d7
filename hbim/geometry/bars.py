"""Straight members in a tangle of points: beams, rafters, rails and posts."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.eigen import MOMENTS, PLANE_COLUMNS, add_moment, fill_planes

_SIDE = 25  # Cells across the grid in which a member's section is found.
_STEPS = 63  # Steps along the member that the grid tells apart, one bit each.


@dataclass(frozen=True, slots=True)
class Bar:
    """The rows of its points, and the unit direction in which it runs."""

    rows: Ints
    direction: Floats


def find_bars(
    xyz_m: Floats, grain_m: float, look_m: float, shortest_m: float, gap_m: float, steadiness: float = 0.45
) -> list[Bar]:
    """Members at least `shortest_m` long, followed across gaps of up to `gap_m`.

    A member is first recognised by the longest straight line on its surface within `look_m`. Its section is then
    whatever stays in the same place all along that line, which a member that only crosses it does not:
    a part of the section must be occupied at least `steadiness` times as often as the most occupied.
    """
    xyz_m = np.ascontiguousarray(xyz_m, np.float64)
    is_free, bars = np.ones(len(xyz_m), bool), []
    seeds = np.random.default_rng(0).permutation(len(xyz_m))[::3]
    # Long members go first, so that the stub of one beyond a wall is not taken for a member of its own.
    for least_m, tried in ((2 * look_m, seeds[: len(seeds) // 6]), (shortest_m, seeds)):
        is_tried = np.zeros(len(xyz_m), bool)
        for seed in tried.tolist():
            if is_free[seed] and not is_tried[seed]:
                rows, direction = _follow(xyz_m, is_free, is_tried, seed, grain_m, look_m, least_m, gap_m, steadiness)
                if len(rows):
                    is_free[rows] = False
                    bars.append(Bar(rows, direction))
    return [_with_ends(bar, xyz_m, is_free, grain_m, 1.5 * gap_m) for bar in bars] if is_free.any() else bars


def _with_ends(bar: Bar, xyz_m: Floats, is_free: Mask, grain_m: float, reach_m: float) -> Bar:
    """The bar with the unclaimed points that lie in line with it, such as its end beyond a wall."""
    own_m, free = xyz_m[bar.rows], np.flatnonzero(is_free)
    centre_m = own_m.mean(axis=0)
    offsets_m = own_m - centre_m, xyz_m[free] - centre_m
    own_along_m, along_m = (offset_m @ bar.direction for offset_m in offsets_m)
    own_across_m, across_m = (np.linalg.norm(np.cross(offset_m, bar.direction), axis=1) for offset_m in offsets_m)
    ends = free[
        (across_m < own_across_m.max() + grain_m)
        & (along_m > own_along_m.min() - reach_m)
        & (along_m < own_along_m.max() + reach_m)
    ]
    if len(ends) == 0:
        return bar
    is_free[ends] = False
    return Bar(np.r_[bar.rows, ends], bar.direction)


@numba.njit(cache=True, nogil=True, inline="always")
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _longest_line(near_m: Floats, grain_m: float, look_m: float) -> tuple[float, float, float, float]:
    """The direction from the origin along which points lie most steadily, and the length that they cover."""
    step_m, best, stride = max(2 * look_m / _STEPS, 2.5 * grain_m), (0.0, 0.0, 0.0, 0.0), len(near_m) // 96 + 1
    for k in range(0, len(near_m), stride):
        x, y, z = near_m[k, 0], near_m[k, 1], near_m[k, 2]
        length_m = np.sqrt(x * x + y * y + z * z)
        if length_m < 0.2 * look_m:
            continue
        x, y, z, bits = x / length_m, y / length_m, z / length_m, 0
        for j in range(len(near_m)):
            along_m = near_m[j, 0] * x + near_m[j, 1] * y + near_m[j, 2] * z
            if near_m[j, 0] ** 2 + near_m[j, 1] ** 2 + near_m[j, 2] ** 2 - along_m**2 < (1.3 * grain_m) ** 2:
                bits |= 1 << min(int((along_m + look_m) / step_m), _STEPS - 1)
        covered_m = _ones(bits & bits >> 1) * step_m  # Only unbroken stretches count.
        if covered_m > best[3]:
            best = (x, y, z, covered_m)
    return best


@numba.njit(cache=True, nogil=True)
def _section(
    local_m: Floats, cell_m: float, start_m: float, stop_m: float, steadiness: float
) -> tuple[float, float, float, float]:
    """The bounds across the member of the cells that are occupied along much of it and joined to the line."""
    bits, counts = np.zeros((_SIDE, _SIDE), np.int64), np.zeros((_SIDE, _SIDE), np.int64)
    step_m = (4 if steadiness < 0.5 else 1.7) * cell_m
    start_m, stop_m = max(start_m, -_STEPS * step_m / 2), min(stop_m, _STEPS * step_m / 2)
    for k in range(len(local_m)):
        if start_m <= local_m[k, 2] < stop_m:
            i, j = int(local_m[k, 0] / cell_m + _SIDE / 2), int(local_m[k, 1] / cell_m + _SIDE / 2)
            bits[i, j] |= 1 << min(int((local_m[k, 2] - start_m) / step_m), _STEPS - 1)
    middle, most, stack = _SIDE // 2, 0, np.empty(_SIDE * _SIDE + 1, np.int64)
    for i in range(_SIDE):
        for j in range(_SIDE):
            counts[i, j] = _ones(bits[i, j])
            if max(abs(i - middle), abs(j - middle)) <= 4 and counts[i, j] > most:
                most = counts[i, j]
    low_i, high_i, low_j, high_j, size, stack[0] = middle, middle, middle, middle, 1, middle * _SIDE + middle
    jump = 2 if cell_m < 0.04 else 1  # Over a weak cell, but not over the gap to the next member.
    while size:
        size -= 1
        here_i, here_j = stack[size] // _SIDE, stack[size] % _SIDE
        low_i, high_i, low_j, high_j = min(low_i, here_i), max(high_i, here_i), min(low_j, here_j), max(high_j, here_j)
        for i in range(max(here_i - jump, 0), min(here_i + jump + 1, _SIDE)):
            for j in range(max(here_j - jump, 0), min(here_j + jump + 1, _SIDE)):
                if counts[i, j] > max(steadiness * most, 1.0):
                    counts[i, j], stack[size] = 0, i * _SIDE + j
                    size += 1
    half = _SIDE / 2
    return (
        (low_i - half - 0.5) * cell_m,
        (high_i - half + 1.5) * cell_m,
        (low_j - half - 0.5) * cell_m,
        (high_j - half + 1.5) * cell_m,
    )


@numba.njit(cache=True, nogil=True)
def _run(is_occupied: Mask, start: int, stride: int, gap: int) -> int:
    """The last step of the member. What lies beyond a gap counts only if it goes on, as a crossing member does not."""
    last, empty, streak, step, is_broken = start, 0, 0, start + stride, False
    while 0 <= step < len(is_occupied) and empty <= gap:
        if is_occupied[step]:
            empty, streak = 0, streak + 1
            if not is_broken or streak > 3:
                last, is_broken = step, False
        else:
            empty += 1
            if empty > 1:
                streak, is_broken = 0, True
        step += stride
    return last


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _follow(
    xyz_m: Floats,
    is_free: Mask,
    is_tried: Mask,
    seed: int,
    grain_m: float,
    look_m: float,
    shortest_m: float,
    gap_m: float,
    steadiness: float,
) -> tuple[Ints, Floats]:
    rows, local_m, count = np.empty(len(xyz_m), np.int64), np.empty((len(xyz_m), 3)), 0
    cx, cy, cz = xyz_m[seed, 0], xyz_m[seed, 1], xyz_m[seed, 2]
    for row in range(len(xyz_m)):
        x, y, z = xyz_m[row, 0] - cx, xyz_m[row, 1] - cy, xyz_m[row, 2] - cz
        if is_free[row] and x * x + y * y + z * z < look_m**2:
            is_tried[row] |= x * x + y * y + z * z < (4 * grain_m) ** 2
            local_m[count, 0], local_m[count, 1], local_m[count, 2] = x, y, z
            count += 1
    dx, dy, dz, covered_m = _longest_line(local_m[:count], grain_m, look_m)
    direction = np.zeros(3)
    if covered_m < 0.6 * min(shortest_m, look_m):
        return rows[:0], direction
    moments, plane = np.empty((1, MOMENTS)), np.empty((1, PLANE_COLUMNS), np.float32)
    cell_m, step_m, is_occupied = 1.2 * grain_m, 3 * grain_m, np.empty(1024, np.bool_)
    start_m, stop_m, reach_m = -look_m, look_m, (_SIDE - 1) * cell_m / 2
    for _ in range(4):
        level = np.sqrt(dx * dx + dy * dy)
        ux, uy, uz = (-dy / level, dx / level, 0.0) if level > 0.1 else (dz, 0.0, -dx)
        vx, vy, vz, count = dy * uz - dz * uy, dz * ux - dx * uz, dx * uy - dy * ux, 0
        for row in range(len(xyz_m)):
            x, y, z = xyz_m[row, 0] - cx, xyz_m[row, 1] - cy, xyz_m[row, 2] - cz
            u, v, w = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz, x * dx + y * dy + z * dz
            if is_free[row] and max(abs(u), abs(v)) < reach_m and abs(w) < 511 * step_m:
                rows[count], local_m[count, 0], local_m[count, 1], local_m[count, 2] = row, u, v, w
                count += 1
        left_m, right_m, below_m, above_m = _section(local_m[:count], cell_m, start_m, stop_m, steadiness)
        is_occupied[:], kept = False, 0
        for k in range(count):
            if left_m < local_m[k, 0] < right_m and below_m < local_m[k, 1] < above_m:
                is_occupied[int(local_m[k, 2] / step_m + 512)] = True
                rows[kept], local_m[kept, 2] = rows[k], local_m[k, 2]
                kept += 1
        start_m = (_run(is_occupied, 512, -1, int(gap_m / step_m)) - 512) * step_m
        stop_m = (_run(is_occupied, 512, 1, int(gap_m / step_m)) - 511) * step_m
        moments[:], count = 0.0, 0
        for k in range(kept):
            if start_m <= local_m[k, 2] < stop_m:
                add_moment(xyz_m, rows[k], moments, 0)
                rows[count] = rows[k]
                count += 1
        if count < 8:
            return rows[:0], direction
        fill_planes(moments, plane)
        if plane[0, 6] * dx + plane[0, 7] * dy + plane[0, 8] * dz < 0:
            start_m, stop_m = -stop_m, -start_m
        dx, dy, dz = np.float64(plane[0, 6]), np.float64(plane[0, 7]), np.float64(plane[0, 8])
    direction[0], direction[1], direction[2] = dx, dy, dz
    is_bar = stop_m - start_m >= shortest_m and plane[0, 9] > 1.8 * plane[0, 10]
    for row in rows[:count]:
        is_tried[row] = True
    return rows[: count if is_bar else 0].copy(), direction
