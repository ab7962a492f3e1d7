"""Closed, light meshes between two surfaces that each have one height over a polygon."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import Delaunay

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Mesh
from hbim.geometry.rasters import Raster, grown

_LEAST_EDGE_M, _LEAST_HEIGHT_M = 0.004, 0.0008  # Twice and four times what Revit's importer needs.


def triangulated(
    polygon: shapely.Polygon, raster: Raster, surfaces_m: Sequence[Floats], error_m: float, finest: int = 2
) -> tuple[Floats, Ints]:
    """Vertices and anticlockwise triangles over the polygon, dense only where a surface bends by more than `error_m`.

    No two inner vertices are nearer than `finest` cells.
    """
    inner_m = raster.centres_m(_needed(surfaces_m, error_m, finest))
    step_m = 2 * finest * raster.cell_m
    inner_m = inner_m[shapely.contains_xy(polygon.buffer(-0.45 * step_m, quad_segs=2), *inner_m.T)]
    rings = shapely.get_rings(shapely.segmentize(polygon, step_m))
    uv_m = np.concatenate([*(shapely.get_coordinates(ring)[:-1] for ring in rings), inner_m])
    if len(uv_m) < 4:
        return uv_m[:0], np.empty((0, 3), np.int64)
    faces = Delaunay(uv_m - uv_m[0]).simplices.astype(np.int64)
    a, b, c = uv_m[faces.T]
    twice_m2 = (b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]
    longest_m = np.maximum(np.hypot(*(b - a).T), np.maximum(np.hypot(*(c - b).T), np.hypot(*(a - c).T)))
    shapely.prepare(polygon)
    faces = faces[(twice_m2 > 2 * _LEAST_HEIGHT_M * longest_m) & shapely.contains_xy(polygon, *((a + b + c) / 3).T)]
    # Triangles that touch only at a vertex would not be manifold.
    while (is_pinched := np.bincount(_rim(faces)[:, 0], minlength=len(uv_m)) > 1).any():
        faces = faces[~is_pinched[faces].any(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    return uv_m[used], faces.reshape(-1, 3)


def between(lower_m: Floats, upper_m: Floats, faces: Ints) -> Mesh:
    """The solid between two copies of a triangulation, whose triangles face from the lower towards the upper."""
    count, (start, end) = len(lower_m), _rim(faces).T
    sides = np.column_stack([start, end, end + count, start, end + count, start + count]).reshape(-1, 3)
    return sound(Mesh(np.concatenate([lower_m, upper_m]), np.concatenate([faces[:, ::-1], faces + count, sides])))


def sound(mesh: Mesh) -> Mesh:
    """The mesh with the corners of any sliver eased apart, by millimetres."""
    vertices_m, faces = mesh.vertices_m.astype(float), mesh.faces
    for attempt in range(30):
        corners_m = vertices_m[faces]
        sides_m = corners_m[:, (1, 2, 0)] - corners_m
        lengths_m = np.sqrt(np.einsum("fki,fki->kf", sides_m, sides_m))
        heights_m = np.linalg.norm(np.cross(sides_m[:, 0], sides_m[:, 1]), axis=1) / (lengths_m.max(axis=0) + 1e-12)
        moved = np.unique(faces[(lengths_m.min(axis=0) < _LEAST_EDGE_M) | (heights_m < _LEAST_HEIGHT_M)])
        if len(moved) == 0:
            break
        vertices_m[moved] += np.random.default_rng(attempt).normal(0, _LEAST_EDGE_M / 2, (len(moved), 3))
    return Mesh(vertices_m, faces)


def _rim(faces: Ints) -> Ints:
    """The directed edges that only one triangle has."""
    start, end = faces.ravel(), faces[:, (1, 2, 0)].ravel()
    is_rim = ~np.isin(end << 32 | start, start << 32 | end, assume_unique=True)
    return np.column_stack([start[is_rim], end[is_rim]])


def _needed(surfaces_m: Sequence[Floats], error_m: float, finest: int) -> Mask:
    """The nodes of a quadtree that is split wherever interpolating between a block's corners would miss."""
    shape = surfaces_m[0].shape
    is_needed = np.zeros(shape, bool)
    is_needed[:: 16 * finest, :: 16 * finest] = True
    for step in (8 * finest, 4 * finest, 2 * finest, finest):
        u, v = np.arange(shape[0]) / (2 * step), np.arange(shape[1]) / (2 * step)
        is_missed = np.zeros(shape, bool)
        for heights_m in surfaces_m:
            coarse_m = np.pad(heights_m, (0, 2 * step), "edge")[:: 2 * step, :: 2 * step]
            rows_m = coarse_m[u.astype(int)] * (1 - u % 1)[:, None] + coarse_m[u.astype(int) + 1] * (u % 1)[:, None]
            miss_m = rows_m[:, v.astype(int)] * (1 - v % 1) + rows_m[:, v.astype(int) + 1] * (v % 1) - heights_m
            is_missed |= np.abs(ndimage.uniform_filter(miss_m, max(step // 2, 1))) > error_m
        is_needed[::step, ::step] |= grown(is_missed, step // 2)[::step, ::step]
    return is_needed
