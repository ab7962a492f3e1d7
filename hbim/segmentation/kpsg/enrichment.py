"""Spatial feature enrichment: the paper's equations 1 and 2."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

ENRICHED = 10


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def enrich(points: Floats, starts: Ints, near: Ints) -> Floats:
    """(n, 10): the maximum over each point's neighbours of its place, theirs, its offset from them and their distance.

    Every point is among its own neighbours.
    """
    table = np.empty((len(points), ENRICHED), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        east, north, top, west, south, bottom, square = x, y, z, x, y, z, np.float32(0)
        for j in near[starts[i] : starts[i + 1]]:
            u, v, w = points[j, 0], points[j, 1], points[j, 2]
            east, north, top = max(east, u), max(north, v), max(top, w)
            west, south, bottom = min(west, u), min(south, v), min(bottom, w)
            square = max(square, (x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2)
        for column, value in enumerate((x, y, z, east, north, top, x - west, y - south, z - bottom, np.sqrt(square))):
            table[i, column] = value
    return table
