"""Connected clusters of points."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.voxels import voxelise


def connected_clusters(xyz_m: Floats, gap_m: float) -> Ints:
    """Number each point's cluster from 0. Points within `gap_m` always join, as may any in touching voxels."""
    voxels = voxelise(xyz_m, gap_m)
    return components(voxels.neighbours)[voxels.of_member]


@numba.njit(cache=True, nogil=True)
def components(links: Ints) -> Ints:
    """Number the connected components of a graph given as (nodes, k) neighbours, with -1 for none."""
    root = np.arange(len(links)).astype(np.int32)
    for node in range(len(links)):
        for other in links[node]:
            if other < 0:
                continue
            a, b = node, other
            while root[a] != a:
                root[a] = root[root[a]]
                a = root[a]
            while root[b] != b:
                root[b] = root[root[b]]
                b = root[b]
            root[max(a, b)] = min(a, b)
    count = 0
    for node in range(len(links)):  # A parent precedes its children, so it already holds their number.
        if root[node] == node:
            root[node] = count
            count += 1
        else:
            root[node] = root[root[node]]
    return root
