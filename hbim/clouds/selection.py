"""Choosing points: inside a box or a polygon, not outliers, one to a voxel."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from hbim.core.arrays import Floats, Mask
from hbim.core.errors import HbimError
from hbim.core.files import require_file
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import body_bounds_m
from hbim.geometry.voxels import HALF_SPAN, voxelise

_NEIGHBOURS = 8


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


def are_outliers(xyz_m: Floats, sigmas: float) -> Mask:
    """Points whose mean distance to their eight nearest lies over `sigmas` deviations above the scan's mean."""
    if len(xyz_m) <= _NEIGHBOURS:
        return np.zeros(len(xyz_m), bool)
    # Copies of a point are judged once: they would vouch for each other, and slow the search.
    places = voxelise(xyz_m, max(float(np.ptp(body_bounds_m(xyz_m), axis=0).max()), 1e-3) / HALF_SPAN * 4)
    points_m = xyz_m[places.first]
    tree, count = KDTree(points_m, balanced_tree=False), min(_NEIGHBOURS + 1, len(points_m))
    blocks = row_blocks(len(points_m))
    distance_m = np.concatenate(
        thread_map(lambda rows: tree.query(points_m[rows], [*range(1, count + 1)])[0].mean(1), blocks)
    )
    # One stray at 20,000 km would otherwise set the deviation, and hide every other outlier.
    usual_m = distance_m[distance_m <= 100 * np.median(distance_m)]
    # On a regular grid the deviation is nearly nothing, and edges would go: twice the mean is always kept.
    return (distance_m > max(usual_m.mean() + sigmas * usual_m.std(), 2 * usual_m.mean()))[places.of_member]


def nearest_voxel_centres(xyz_m: Floats, size_m: float) -> Mask:
    """In each occupied voxel of a grid through the origin, the first of the points nearest its centre."""
    if np.abs(body_bounds_m(xyz_m)).max() > size_m * HALF_SPAN:
        raise HbimError(
            f"A voxel of {size_m:g} m is too fine for a scan this wide. Give --voxel in metres, as in 0.02."
        )
    voxels = voxelise(xyz_m, size_m)
    inside = np.divide(xyz_m, size_m, dtype=np.float64) % 1 - 0.5
    distance = np.einsum("ij,ij->i", inside, inside)[voxels.order]
    is_nearest = distance == np.minimum.reduceat(distance, voxels.starts[:-1]).repeat(voxels.counts)
    keep = np.zeros(len(xyz_m), bool)
    keep[np.minimum.reduceat(np.where(is_nearest, voxels.order, len(xyz_m)), voxels.starts[:-1])] = True
    return keep
