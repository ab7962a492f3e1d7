"""Planar regions of points, grown over a table of neighbours."""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.eigen import MOMENTS, PLANE_COLUMNS, add_moment, fill_planes

ANY_KIND = 0  # Points of this kind join a region of any other.
ROUGH = 9.0  # The roughness of a point without a normal.
_LEAST_FACING = 0.8  # The cosine between a region's normal and that of a point which joins it.


def crisp_normals(xyz_m: Floats, links: Ints, kind: Ints, wanted: Mask, cell_m: float) -> tuple[Floats, Floats]:
    """Each wanted point's unit normal, upwards, and its roughness in cells, among neighbours of its kind.

    At a corner or on a thin wall the normal is that of the plane through the point that holds most neighbours, since
    the mean of two faces describes neither.
    """
    normals, roughness = np.zeros((len(xyz_m), 3), np.float32), np.full(len(xyz_m), ROUGH, np.float32)
    thread_map(
        lambda rows: _normals(xyz_m, links, kind, wanted, cell_m, rows.start, rows.stop, normals, roughness),
        row_blocks(len(xyz_m), 1 << 15),
    )
    return normals, roughness


def grow_planes(
    xyz_m: Floats, links: Ints, kind: Ints, normals: Floats, roughness: Floats, reach_m: Floats, least: int
) -> Ints:
    """Number each point's region, or -1. Regions have `least` points, within their kind's `reach_m` of one plane."""
    seeds = np.flatnonzero(roughness < 0.25)
    # Coarse ranks sort in linear time, and the smoothest points of a known kind go first.
    rank = (roughness[seeds] * 200).astype(np.uint8) + np.uint8(64) * (kind[seeds] == ANY_KIND)
    return _grow(xyz_m, links, kind, normals, seeds[np.argsort(rank, kind="stable")], reach_m, least)


def contacts(links: Ints, region: Ints) -> Ints:
    """Rows of (point, other region) wherever a region's point touches another region."""
    blocks = thread_map(lambda rows: _contacts(links, region, rows.start, rows.stop), row_blocks(len(links)))
    return np.concatenate([np.empty((0, 2), np.int32), *blocks])


@numba.njit(cache=True, nogil=True)
def same_kind_links(links: Ints, kind: Ints) -> Ints:
    """The first half of a symmetric table of neighbours, without the links between different kinds."""
    same = np.empty((len(links), links.shape[1] // 2), np.int32)
    for i in range(len(same)):
        for k in range(same.shape[1]):
            same[i, k] = links[i, k] if kind[links[i, k]] == kind[i] else -1
    return same


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _normals(
    xyz_m: Floats,
    links: Ints,
    kind: Ints,
    wanted: Mask,
    cell_m: float,
    first: int,
    stop: int,
    normals: Floats,
    roughness: Floats,
) -> None:
    near, moments, plane = np.empty((27, 3)), np.empty((1, MOMENTS)), np.empty((1, PLANE_COLUMNS), np.float32)
    for i in range(first, stop):
        if not wanted[i]:
            continue
        count = 0
        for j in links[i]:
            if j >= 0 and kind[j] == kind[i]:
                for axis in range(3):
                    near[count, axis] = (xyz_m[j, axis] - xyz_m[i, axis]) / cell_m
                count += 1
        if count < 4:
            continue
        moments[:] = 0.0
        for k in range(count):
            add_moment(near, k, moments, 0)
        fill_planes(moments, plane)
        penalty = 0.0
        if plane[0, 11] > 0.14:
            best, best_x, best_y, best_z = 0.0, 0.0, 0.0, 0.0
            for a in range(min(count, 14)):
                b = (a + 2 + a % 3) % count
                x = near[a, 1] * near[b, 2] - near[a, 2] * near[b, 1]
                y = near[a, 2] * near[b, 0] - near[a, 0] * near[b, 2]
                z = near[a, 0] * near[b, 1] - near[a, 1] * near[b, 0]
                length = np.sqrt(x * x + y * y + z * z)
                if length > 0.3:
                    x, y, z, score = x / length, y / length, z / length, 0.0
                    for k in range(count):
                        score += max(0.2 - abs(near[k, 0] * x + near[k, 1] * y + near[k, 2] * z), 0.0)
                    if score > best:
                        best, best_x, best_y, best_z = score, x, y, z
            if best > 0.9:
                moments[:] = 0.0
                for k in range(count):
                    if abs(near[k, 0] * best_x + near[k, 1] * best_y + near[k, 2] * best_z) < 0.2:
                        add_moment(near, k, moments, 0)
                fill_planes(moments, plane)
                penalty = 0.1
        for axis in range(3):
            normals[i, axis] = plane[0, 3 + axis]
        roughness[i] = plane[0, 11] + penalty + (0.1 if moments[0, 0] < 7 else 0.0) + (plane[0, 10] < 0.25)


@numba.njit(cache=True, nogil=True, inline="always")
def _offset_m(xyz_m: Floats, i: int, planes: Floats, r: int) -> float:
    return abs(
        (xyz_m[i, 0] - planes[r, 0]) * planes[r, 3]
        + (xyz_m[i, 1] - planes[r, 1]) * planes[r, 4]
        + (xyz_m[i, 2] - planes[r, 2]) * planes[r, 5]
    )


@numba.njit(cache=True, nogil=True)
def _grow(xyz_m: Floats, links: Ints, kind: Ints, normals: Floats, seeds: Ints, reach_m: Floats, least: int) -> Ints:
    region, queue = np.full(len(xyz_m), -1, np.int32), np.empty(len(xyz_m), np.int32)
    is_tried, moments = np.zeros(len(xyz_m), np.bool_), np.empty((1, MOMENTS))
    planes, r = np.empty((len(xyz_m) // least + 1, PLANE_COLUMNS), np.float32), 0
    for seed in seeds:
        if region[seed] >= 0 or is_tried[seed]:
            continue
        for axis in range(3):
            planes[r, axis], planes[r, 3 + axis] = xyz_m[seed, axis], normals[seed, axis]
        moments[:] = 0.0
        queue[0], region[seed], head, size, refit = seed, r, 0, 1, 12
        while head < size:
            i = queue[head]
            head += 1
            add_moment(xyz_m, i, moments, 0)
            if head == refit:
                fill_planes(moments, planes[r : r + 1])
                refit += refit // 3
            for j in links[i]:
                if j < 0 or region[j] >= 0 or (kind[j] != kind[seed] and kind[j] != ANY_KIND):
                    continue
                facing = normals[j, 0] * planes[r, 3] + normals[j, 1] * planes[r, 4] + normals[j, 2] * planes[r, 5]
                if abs(facing) > _LEAST_FACING and _offset_m(xyz_m, j, planes, r) < reach_m[kind[seed]]:
                    region[j], queue[size] = r, j
                    size += 1
        if size >= least:
            fill_planes(moments, planes[r : r + 1])
            r += 1
        else:
            for i in queue[:size]:
                region[i], is_tried[i] = -1, True
    # Points at edges have poor normals, so they go to the nearest plane that they touch.
    widened = region.copy()
    for i in range(len(xyz_m)):
        if region[i] < 0 and reach_m[kind[i]] > 0:
            best_m = 1.3 * reach_m[kind[i]]
            for j in links[i]:
                if j >= 0 and region[j] >= 0 and kind[j] == kind[i] and _offset_m(xyz_m, i, planes, region[j]) < best_m:
                    best_m, widened[i] = _offset_m(xyz_m, i, planes, region[j]), region[j]
    return widened


@numba.njit(cache=True, nogil=True)
def _contacts(links: Ints, region: Ints, first: int, stop: int) -> Ints:
    found, count = np.empty((2 * (stop - first), 2), np.int32), 0
    for i in range(first, stop):
        start = count
        if region[i] >= 0:
            for j in links[i]:
                is_other = j >= 0 and region[j] >= 0 and region[j] != region[i]
                if is_other and (count == start or (count == start + 1 and found[start, 1] != region[j])):
                    found[count, 0], found[count, 1] = i, region[j]
                    count += 1
    return found[:count].copy()
