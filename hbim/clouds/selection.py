"""Choosing points: inside a box or a polygon, not outliers, one to a voxel."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from hbim.clouds.tables import Table
from hbim.clouds.tiled import by_tiles
from hbim.core import spill
from hbim.core.arrays import Floats, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import require_file
from hbim.core.resources import current
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import body_bounds_m, sample_rows, spacing_m
from hbim.geometry.voxels import HALF_SPAN, voxelise

_NEIGHBOURS = 8
_HALO_SPACINGS = 50  # Neighbours further off than this make a point an outlier whichever they are.


def in_box(xyz: Floats, box: Sequence[float]) -> Mask:
    """`box` is xmin, ymin, xmax, ymax, or the same with zmin and zmax after each pair. Its faces are inside."""
    low, high = np.reshape(box, (2, -1))
    return ((xyz[:, : len(low)] >= low) & (xyz[:, : len(low)] <= high)).all(axis=1)


def in_polygon(xy: Floats, polygon: Any) -> Mask:
    """Inside a shapely polygon or on its edge."""
    shapely.prepare(polygon)
    return np.asarray(shapely.intersects_xy(polygon, xy[:, 0], xy[:, 1]))


def read_polygon(path: Path) -> Any:
    """All the polygons of a GeoJSON or WKT file, as one shape."""
    require_file(path, "polygon")
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    try:
        shapes = shapely.from_geojson(json.dumps(json.loads(text))) if text[:1] == "{" else shapely.from_wkt(text)
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise HbimError(f"The polygon {path} cannot be read ({error}). Save it as GeoJSON or WKT.") from error
    polygon = shapely.union_all(shapely.make_valid(shapely.get_parts(shapes)))
    if not polygon.area > 0:
        raise HbimError(f"The file {path} holds no polygon. Draw the area to keep as a closed shape.")
    return polygon


def are_outliers(cloud: Cloud, sigmas: float) -> Mask:
    """Points whose mean distance to their eight nearest lies over `sigmas` deviations above the scan's mean."""
    if len(cloud) <= _NEIGHBOURS:
        return np.zeros(len(cloud), bool)
    # Copies of a point are judged once: they would vouch for each other, and slow the search.
    same_m = max(float(np.ptp(body_bounds_m(cloud.xyz_m), axis=0).max()), 1e-3) / HALF_SPAN * 4
    halo_m = _HALO_SPACINGS * spacing_m(cloud.xyz_m) if len(cloud) > current().tile_points else 0
    distance_m, is_first = by_tiles(
        "Finding outliers", _neighbour_distances, Cloud(cloud.xyz_m), halo_m, same_m, arguments=lambda _: (same_m,)
    )
    usual_m = sample_rows(spill.take(distance_m, is_first), 10_000_000)
    # One stray at 20,000 km would otherwise set the deviation, and hide every other outlier.
    usual_m = usual_m[usual_m <= 100 * np.median(usual_m)]
    # On a regular grid the deviation is nearly nothing, and edges would go: twice the mean is always kept.
    most_m = max(usual_m.mean() + sigmas * usual_m.std(), 2 * usual_m.mean())
    return spill.mapped(lambda some_m: some_m > most_m, distance_m)


def _neighbour_distances(cloud: Cloud, _: Table, same_m: float) -> tuple[Floats, Mask]:
    """Each point's mean distance to its nearest, and whether it is the first at its place."""
    places = voxelise(cloud.xyz_m, same_m)
    points_m = cloud.xyz_m[places.first]
    tree, ranks = KDTree(points_m, balanced_tree=False), [*range(1, min(_NEIGHBOURS + 1, len(points_m)) + 1)]
    means_m = thread_map(lambda rows: tree.query(points_m[rows], ranks)[0].mean(1), row_blocks(len(points_m)))
    return np.concatenate(means_m)[places.of_member], places.first[places.of_member] == np.arange(len(cloud))


def nearest_voxel_centres(xyz_m: Floats, size_m: float) -> Mask:
    """In each occupied voxel of a grid through the origin, the first of the points nearest its centre."""
    if np.abs(body_bounds_m(xyz_m)).max() > size_m * HALF_SPAN:
        raise HbimError(
            f"A voxel of {size_m:g} m is too fine for a scan this wide. Give --voxel in metres, as in 0.02."
        )
    return by_tiles("Thinning", _nearest_centres, Cloud(xyz_m), 0, size_m, arguments=lambda _: (size_m,))[0]


def _nearest_centres(cloud: Cloud, _: Table, size_m: float) -> tuple[Mask]:
    xyz_m = cloud.xyz_m
    voxels = voxelise(xyz_m, size_m)
    inside = np.divide(xyz_m, size_m, dtype=np.float64) % 1 - 0.5
    distance = np.einsum("ij,ij->i", inside, inside)[voxels.order]
    is_nearest = distance == np.minimum.reduceat(distance, voxels.starts[:-1]).repeat(voxels.counts)
    keep = np.zeros(len(xyz_m), bool)
    keep[np.minimum.reduceat(np.where(is_nearest, voxels.order, len(xyz_m)), voxels.starts[:-1])] = True
    return (keep,)
