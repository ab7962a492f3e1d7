"""Loose things and plants: each cluster a box if it is one, and otherwise a light mesh."""

import numpy as np
import shapely
from scipy.spatial import cKDTree

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Extrusion, Mesh, Shape
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.groups import quantile, rows_by, spread
from hbim.geometry.outlines import rectangle_m
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import to_local, to_site
from hbim.geometry.wraps import wrapped
from hbim.reconstruction.drafts import UP, Draft, fits, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind

_GAPS_M = (0.16, 0.1, 0.06, 0.04)
_SIZE_TO_GAP = 20
_CELLS_OVER_SURFACE = 450  # About how many cells an object's skin gets, which sets its weight in triangles.


def fit_objects(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each separate thing."""
    least_m2 = 0.5 if evidence.is_predicted else 0.03
    clusters = list(evidence.clusters(kind, _GAPS_M[0], least_m2))
    for gap_m in dict.fromkeys(max(gap_m, 1.3 * evidence.grain_m) for gap_m in _GAPS_M[1:]):
        clusters = [part for cluster in clusters for part in _parted(cluster, gap_m, least_m2 / evidence.grain_m**2)]
    return [as_found(evidence, cluster) for cluster in clusters]


def _parted(cluster: Cluster, gap_m: float, least: float) -> list[Cluster]:
    """A gap parts things that stand side by side, unless it is so small for their size that it may be a shadow."""
    least = max(least, 8)
    if len(cluster.xyz_m) < 2 * least:
        return [cluster]
    groups = sorted(
        rows_by(connected_clusters(cluster.xyz_m - cluster.xyz_m.min(axis=0), gap_m)), key=len, reverse=True
    )
    cores: list[tuple[Ints, Floats]] = []
    for rows in groups:
        if len(rows) < max(least, 0.1 * len(groups[0])):
            break
        box_m = bounds_m(cluster.xyz_m[rows])
        middle_m = box_m.mean(axis=0)[:2]
        is_stacked = any(((middle_m > other_m[0, :2]) & (middle_m < other_m[1, :2])).all() for _, other_m in cores)
        if not is_stacked and (not cores or np.linalg.norm(np.ptp(cores[0][1], axis=0)) < _SIZE_TO_GAP * gap_m):
            cores.append((rows, box_m))
    if len(cores) < 2:
        return [cluster]
    members = np.concatenate([rows for rows, _ in cores])
    core = np.repeat(np.arange(len(cores)), [len(rows) for rows, _ in cores])
    return [cluster.part(rows) for rows in rows_by(core[cKDTree(cluster.xyz_m[members]).query(cluster.xyz_m)[1]])]


def fit_plants(evidence: Evidence, kind: Kind) -> list[Draft]:
    """A coarse envelope for each tree or thicket."""
    drafts, cell_m = [], max(0.45, 2 * evidence.cell_m)
    for samples in evidence.sample_clusters(np.flatnonzero(evidence.kind == kind.index), 0.25, 2.5):
        xyz_m = evidence.xyz_m[samples].astype(float)
        height_m = np.ptp(xyz_m[:, 2])
        drafts.append(
            Draft(
                kind,
                [wrapped(xyz_m, cell_m, 0.15 * cell_m, is_soft=True)],
                samples=samples,
                dimensions=measured(height_m=height_m),
            )
        )
    return drafts


def as_found(evidence: Evidence, cluster: Cluster) -> Draft:
    """The cluster as it is, whatever its class."""
    xyz_m, kind = cluster.xyz_m, cluster.kind
    box = upright_box(xyz_m)
    sizes_m = np.array([*np.ptp(box.outline_m, axis=0), box.depth_m])
    shape: Shape = box
    if not _is_box(box, sizes_m, spread(xyz_m, 3000), kind):
        cell_m = evidence.grain_m * np.sqrt(len(xyz_m) / _CELLS_OVER_SURFACE)
        least_m = max((2.0 if evidence.is_predicted else 1.5) * evidence.grain_m, kind.tolerance_m)
        cell_m = float(np.clip(cell_m, least_m, 3 * least_m))
        # In the thing's own frame its flat sides run along the cells.
        mesh = wrapped(to_local(box.placement, xyz_m), cell_m, 0.3 * kind.tolerance_m)
        shape = Mesh(to_site(box.placement, mesh.vertices_m), mesh.faces)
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
    """The points must lie on the box, closely for a small one, and cover one of its sides, as a table does not."""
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
