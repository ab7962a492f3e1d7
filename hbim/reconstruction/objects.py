"""Loose things and plants: each cluster a box if it is one, and otherwise a light mesh."""

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.shapes import Extrusion, Shape
from hbim.geometry.groups import quantile, spread
from hbim.geometry.outlines import rectangle_m
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import to_local
from hbim.geometry.wraps import wrapped
from hbim.reconstruction.drafts import UP, Draft, fits, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind

_CELLS_OVER_SURFACE = 450  # About how many cells an object's skin gets, which sets its weight in triangles.


def fit_objects(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each cluster."""
    clusters = evidence.clusters(kind, 0.07, 0.5 if evidence.is_predicted else 0.03)
    return [as_found(evidence, cluster) for cluster in clusters]


def fit_plants(evidence: Evidence, kind: Kind) -> list[Draft]:
    """A coarse envelope for each tree or thicket."""
    drafts, cell_m = [], max(0.45, 2 * evidence.cell_m)
    for samples in evidence.sample_clusters(np.flatnonzero(evidence.kind == kind.index), 0.25, 2.5):
        xyz_m = evidence.xyz_m[samples].astype(float)
        height_m = np.ptp(xyz_m[:, 2])
        drafts.append(Draft(kind, [wrapped(xyz_m, cell_m)], samples=samples, dimensions=measured(height_m=height_m)))
    return drafts


def as_found(evidence: Evidence, cluster: Cluster) -> Draft:
    """The cluster as it is, whatever its class."""
    xyz_m, kind = cluster.xyz_m, cluster.kind
    box = upright_box(xyz_m)
    sizes_m = np.array([*np.ptp(box.outline_m, axis=0), box.depth_m])
    shape: Shape = box
    if not _is_box(box, sizes_m, spread(xyz_m, 3000), kind):
        cell_m = evidence.grain_m * np.sqrt(len(xyz_m) / _CELLS_OVER_SURFACE)
        least_m = max(1.5 * evidence.grain_m, kind.tolerance_m)
        shape = wrapped(xyz_m, float(np.clip(cell_m, least_m, 3 * least_m)), bridge=False)
    dimensions = measured(length_m=sizes_m[:2].max(), width_m=sizes_m[:2].min(), height_m=sizes_m[2])
    return Draft(kind, [shape], points=cluster.points, dimensions=dimensions)


def upright_box(xyz_m: Floats, least_m: float = 0.02) -> Extrusion:
    """The upright box with the smallest plan about the points, but for a few outliers."""
    corners_m = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(spread(xyz_m, 2000)[:, :2])))
    side_m = max(np.diff(corners_m, axis=0), key=np.linalg.norm, default=np.zeros(2))
    placement = placed(bounds_m(xyz_m)[0], UP, (*side_m, 0.0) if side_m.any() else (1.0, 0.0, 0.0))
    low_m, high_m = quantile(to_local(placement, xyz_m), 0.003, 0.997)
    short_m = np.maximum(least_m - (high_m - low_m), 0.0) / 2
    placement = placed(np.array(placement.origin_m) + UP * (low_m - short_m)[2], UP, placement.x_axis)
    return Extrusion(
        placement, rectangle_m(low_m - short_m, high_m + short_m), float((high_m - low_m + 2 * short_m)[2])
    )


def _is_box(box: Extrusion, sizes_m: Floats, xyz_m: Floats, kind: Kind) -> bool:
    """The points must lie on the box, closely for a small one, and cover one of its broad sides, as a table does not."""
    local_m = to_local(box.placement, xyz_m) - (*box.outline_m[0], 0.0)
    inset_m = np.minimum(local_m, sizes_m - local_m)
    strictness = max(kind.tolerance_m / (0.06 * np.median(sizes_m)), 1.0)
    if not fits(inset_m.min(axis=1) * strictness, kind):
        return False
    for side in (0, 1):
        on_side = local_m[inset_m[:, side] < kind.tolerance_m][:, (1 - side, 2)] / sizes_m[[1 - side, 2]]
        if len(np.unique(np.clip(on_side * 5, 0, 4).astype(int) @ (5, 1))) >= 22:
            return True
    return False
