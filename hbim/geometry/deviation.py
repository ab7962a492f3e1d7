"""How far points lie from a solid, and how much of its surface they cover."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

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
    tree = cKDTree(xyz_m, leafsize=64, balanced_tree=False, compact_nodes=False)
    return float(np.isfinite(tree.query(spots_on(mesh), distance_upper_bound=reach_m)[0]).mean())
