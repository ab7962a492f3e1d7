"""The rigid kernel: where its points lie, and how much each takes from each neighbour. Lengths are in grids."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

KERNEL_POINTS = 15
EXTENT = 1.0  # A kernel point's influence falls linearly to nothing at this distance.
SHELL = 1.5
RADIUS = 2.5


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


@numba.njit(cache=True, nogil=True, error_model="numpy")
def influences(queries: Floats, points: Floats, starts: Ints, near: Ints, kernel: Floats) -> tuple[Ints, Ints, Floats]:
    """The starts, columns and weights of a sparse matrix with a row for each query and kernel point.

    A neighbour is in reach of only one or two of the 15 kernel points, so a dense table would be nearly all zeros.
    """
    most = 0
    for q in range(len(queries)):
        most = max(most, starts[q + 1] - starts[q])
    row_starts, room = np.zeros(len(queries) * KERNEL_POINTS + 1, np.int32), 2 * len(near) + most * KERNEL_POINTS
    columns, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    squares, count, limit = np.empty((most, 16), np.float32), np.uint32(0), np.float32(EXTENT**2)
    lanes = np.zeros((3, 16), np.float32)
    for k in range(KERNEL_POINTS):
        lanes[0, k], lanes[1, k], lanes[2, k] = kernel[k, 0], kernel[k, 1], kernel[k, 2]
    for q in range(len(queries)):
        own = near[starts[q] : starts[q + 1]]
        if count + most * KERNEL_POINTS >= len(columns):
            columns, weights = np.concatenate((columns, columns)), np.concatenate((weights, weights))
        for j in range(len(own)):
            p = own[j]
            x, y, z = points[p, 0] - queries[q, 0], points[p, 1] - queries[q, 1], points[p, 2] - queries[q, 2]
            for k in range(16):
                squares[j, k] = (x - lanes[0, k]) ** 2 + (y - lanes[1, k]) ** 2 + (z - lanes[2, k]) ** 2
        for k in range(KERNEL_POINTS):
            for j in range(len(own)):  # Writing all and keeping some has no branch to mispredict.
                columns[count], weights[count] = own[j], squares[j, k]
                count += np.uint32(squares[j, k] < limit)
            row_starts[q * KERNEL_POINTS + k + 1] = count
    for entry in range(count):
        weights[entry] = np.float32(1) - np.sqrt(weights[entry]) * np.float32(1 / EXTENT)
    return row_starts, columns[:count], weights[:count]
