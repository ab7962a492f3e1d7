"""How far points lie from a solid, and how much of its surface they cover."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats
from hbim.core.shapes import Mesh
from hbim.geometry.groups import quantile
from hbim.geometry.solids import triangle_areas_m2

_SPOTS = 400


@dataclass(frozen=True, slots=True)
class Deviation:
    """The root mean square and the 95th percentile of distances."""

    rms_m: float
    p95_m: float


def deviation_of(distances_m: Floats) -> Deviation:
    """Sum up one or more distances."""
    return Deviation(float(np.sqrt(np.mean(np.square(distances_m)))), float(quantile(distances_m, 0.95)[0]))


def spots_on(mesh: Mesh, count: int = _SPOTS) -> Floats:
    """Points spread evenly over the mesh, always the same ones."""
    areas_m2, k = np.cumsum(triangle_areas_m2(mesh)), np.arange(count) + 0.5
    a, b, c = mesh.vertices_m[mesh.faces[np.searchsorted(areas_m2, k / count * areas_m2[-1])].T]
    s, t = np.sqrt(k * 0.7548777 % 1)[:, None], (k * 0.5698403 % 1)[:, None]  # The plastic number's even sequence.
    return a + s * (b - a + t * (c - b))


def coverage(mesh: Mesh, xyz_m: Floats, reach_m: float) -> float:
    """The share of the mesh's surface that is within `reach_m` of a point."""
    if len(mesh.faces) == 0 or len(xyz_m) == 0:
        return 0.0
    return _covered(spots_on(mesh), np.ascontiguousarray(xyz_m, np.float64), reach_m + 0.0) / _SPOTS


@numba.njit(cache=True, nogil=True)
def _covered(spots_m: Floats, xyz_m: Floats, reach_m: float) -> int:
    """The spots are few, so they are binned along a skew line, which no wall is square to, and the points pass by."""
    along_m = 0.64 * spots_m[:, 0] + 0.48 * spots_m[:, 1] + 0.6 * spots_m[:, 2]
    low_m, bins = along_m.min(), len(spots_m)
    bin_m = max((along_m.max() - low_m) / (bins - 1), reach_m, 1e-9)
    first, following = np.full(bins + 1, -1), np.empty(bins, np.int64)
    for spot in range(bins):
        own = int((along_m[spot] - low_m) / bin_m)
        following[spot], first[own] = first[own], spot
    count = 0
    for x, y, z in xyz_m:
        own = int((0.64 * x + 0.48 * y + 0.6 * z - low_m) / bin_m)
        for near in range(max(own - 1, 0), min(own + 2, bins)):
            before, spot = -1, first[near]
            while spot >= 0:
                if (spots_m[spot, 0] - x) ** 2 + (spots_m[spot, 1] - y) ** 2 + (
                    spots_m[spot, 2] - z
                ) ** 2 >= reach_m**2:
                    before = spot
                elif before < 0:
                    first[near], count = following[spot], count + 1
                else:
                    following[before], count = following[spot], count + 1
                spot = following[spot]
    return count
