"""The rigid kernel: where its points lie, and how much each takes from each neighbour. Lengths are in grids."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

KERNEL_POINTS = 15
EXTENT = 1.0  # A kernel point's influence falls linearly to nothing at this distance.
SHELL = 1.5
RADIUS = 2.5
MOST_NEIGHBOURS = 32
_SLOTS = KERNEL_POINTS * MOST_NEIGHBOURS


def kernel_points() -> Floats:
    """(15, 3): one at the centre, one above it, one below, and the rest where all repel each other least."""
    from scipy.optimize import minimize

    def placed(free: Floats) -> Floats:
        return np.vstack([(0, 0, 0), (0, 0, free[0]), (0, 0, -free[0]), free[1:].reshape(-1, 3)])

    def energy(free: Floats) -> float:
        points, (one, other) = placed(free), np.triu_indices(KERNEL_POINTS, 1)
        return float(np.sum(1 / np.linalg.norm(points[one] - points[other], axis=1)) + np.sum(points**2))

    # Two staggered rings are the best arrangement's kind; a random start often ends in a worse one.
    turns = np.arange(KERNEL_POINTS - 3) * 2 * np.pi / (KERNEL_POINTS - 3)
    rings = np.column_stack([np.cos(turns), np.sin(turns), np.resize((0.5, -0.5), len(turns))])
    points = placed(minimize(energy, np.r_[1, rings.ravel()]).x)
    return (points * SHELL / np.linalg.norm(points[1:], axis=1).mean()).round(4).astype(np.float32)


def influences(queries: Floats, points: Floats, starts: Ints, near: Ints, kernel: Floats) -> tuple[Ints, Ints, Floats]:
    """The starts, columns and weights of a sparse matrix with a row for each query and kernel point.

    A neighbour is in reach of only one or two of the 15 kernel points, so a dense table would be nearly all zeros.
    """
    if np.diff(starts).max(initial=0) > MOST_NEIGHBOURS or kernel.shape != (KERNEL_POINTS, 3):
        raise ValueError(f"Need at most {MOST_NEIGHBOURS} neighbours each and {KERNEL_POINTS} kernel points.")
    row_starts, room = np.zeros(len(queries) * KERNEL_POINTS + 1, np.int32), 2 * len(near) + _SLOTS + 1
    while True:
        columns, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        if _fill(queries, points, starts, near, kernel, row_starts, columns, weights):
            return row_starts, columns[: row_starts[-1]], weights[: row_starts[-1]]
        room *= 2


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _fill(
    queries: Floats,
    points: Floats,
    starts: Ints,
    near: Ints,
    kernel: Floats,
    row_starts: Ints,
    columns: Ints,
    weights: Floats,
) -> bool:
    """False if the room ran out. Loops of fixed length and unsigned indices are what make this quick."""
    squares, offsets = np.empty(_SLOTS, np.float32), np.zeros((3, MOST_NEIGHBOURS), np.float32)
    own, count = np.empty(MOST_NEIGHBOURS, np.int32), np.uint64(0)
    for q in range(len(queries)):
        if np.int64(count) + _SLOTS >= len(columns):
            return False
        first, found = np.uint64(starts[q]), np.uint64(starts[q + 1] - starts[q])
        for j in range(found):
            own[j] = p = np.uint32(near[first + j])
            for axis in range(3):
                offsets[axis, j] = points[p, axis] - queries[q, axis]
        for k in range(KERNEL_POINTS):
            x, y, z = kernel[k, 0], kernel[k, 1], kernel[k, 2]
            for n in range(MOST_NEIGHBOURS):
                square = (offsets[0, n] - x) ** 2 + (offsets[1, n] - y) ** 2 + (offsets[2, n] - z) ** 2
                squares[k * MOST_NEIGHBOURS + n] = square
        for k in range(KERNEL_POINTS):
            for j in range(found):  # Writing all and keeping some has no branch to mispredict.
                square = squares[np.uint64(k * MOST_NEIGHBOURS) + j]
                columns[count], weights[count] = own[j], square
                count += np.uint64(square < np.float32(EXTENT**2))
            row_starts[q * KERNEL_POINTS + k + 1] = count
    for entry in range(count):
        weights[entry] = np.float32(1) - np.sqrt(weights[entry]) * np.float32(1 / EXTENT)
    return True
