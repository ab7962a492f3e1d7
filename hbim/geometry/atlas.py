"""Bake points' colours into one texture for some solids.

A chart is a connected patch of a solid that faces one of its six sides, and is flattened by dropping that axis. Each
gets about a texel for every point on it, so the texture is as sharp as the scan and the unseen takes no room.
"""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Mesh
from hbim.geometry.clusters import components

_POINTS_PER_TEXEL = 1.2
_MOST_TEXELS_PER_POINT = 4  # For a chart that fills little of its rectangle.
_FINEST_M = 0.002
_LONGEST = 2040
_GUTTER = 1


@dataclass(frozen=True, slots=True)
class Atlas:
    """The mesh cut along its seams: each vertex's `source` row in it and its `uv`, and `faces` in the same order."""

    source: Ints
    faces: Ints
    uv: Floats
    picture: Ints


def bake(mesh: Mesh, solid_of_face: Ints, plain: Ints, xyz_m: Floats, face: Ints, colours: Ints) -> Atlas:
    """Paint each point's colour on its face. Gaps take the colours about them, and unseen charts a solid's `plain`."""
    a, b, c = mesh.vertices_m[mesh.faces.T]
    across = np.cross(b - a, c - a)
    axes = _own_axes(across, solid_of_face, len(plain))
    along = np.einsum("nij,nj->ni", axes[solid_of_face], across)
    side = np.argmax(np.hstack([along, -along]), axis=1)
    source, faces = split_vertices(mesh.faces, side)
    links = np.vstack([np.full((len(source), 3), -1), faces]).astype(np.int32)
    chart = components(links)[len(source) :]
    points = np.bincount(chart[face], minlength=chart.max() + 1)
    # All that is unseen of a solid shares one texel.
    names, one, chart = np.unique(np.where(points[chart], chart, -1 - solid_of_face), True, True)
    points = np.where(names < 0, 0, points[np.maximum(names, 0)])
    to_flat = axes[solid_of_face[one, None], np.array([(1, 2), (0, 2), (0, 1)])[side[one] % 3]]
    chart_of_vertex = np.empty(len(source), np.intp)
    chart_of_vertex[faces] = chart[:, None]
    flat_m = np.einsum("nij,nj->ni", to_flat[chart_of_vertex], mesh.vertices_m[source])
    low_m, high_m = np.full((len(names), 2), np.inf), np.full((len(names), 2), -np.inf)
    np.minimum.at(low_m, chart_of_vertex, flat_m)
    np.maximum.at(high_m, chart_of_vertex, flat_m)

    spans_m = high_m - low_m
    areas_m2 = np.bincount(chart, np.abs(along).max(axis=1) / 2)
    room_m2 = np.maximum(areas_m2 * _POINTS_PER_TEXEL, spans_m.prod(axis=1) / _MOST_TEXELS_PER_POINT)
    texel_m = np.maximum(np.sqrt(room_m2 / np.maximum(points, 1)), spans_m.max(axis=1) / _LONGEST).clip(_FINEST_M)
    per_m = (points > 0) / texel_m
    sizes = np.ceil(spans_m * per_m[:, None]).clip(1).astype(np.int64) + 2 * _GUTTER
    corners, (width, height) = _shelved(sizes)
    # From a point in space to its texel in its chart.
    to_texel = np.dstack(
        [to_flat * per_m[:, None, None], np.where(points[:, None], _GUTTER, 1.5) - low_m * per_m[:, None]]
    )
    texels = (flat_m * per_m[chart_of_vertex, None] + (to_texel[..., 3] + corners)[chart_of_vertex]) / (width, height)

    sums = np.zeros((height, width, 4), np.float32)
    rectangles = np.hstack([corners, sizes])
    _splat(np.ascontiguousarray(xyz_m), np.ascontiguousarray(colours), chart[face], to_texel, rectangles, sums)
    picture = np.full((height, width, 3), 128, np.uint8)
    _spread(sums, rectangles, np.asarray(plain, np.float32)[solid_of_face[one]], picture)
    return Atlas(source, faces, texels.astype(np.float32), picture)


def split_vertices(faces: Ints, group: Ints) -> tuple[Ints, Ints]:
    """Give faces of different groups their own vertices. Returns each new vertex's old row, and the new faces."""
    groups = int(group.max(initial=0)) + 1
    keys, renumbered = np.unique(faces.astype(np.int64) * groups + group[:, None], return_inverse=True)
    return keys // groups, renumbered.reshape(-1, 3)


def _own_axes(across: Floats, solid_of_face: Ints, solids: int) -> Floats:
    """(solids, 3, 3): upright axes, turned to each solid's upright faces. Four times the angle makes them agree."""
    outwards = across[:, 0] + 1j * across[:, 1]
    votes = np.abs(outwards) * np.exp(4j * np.angle(outwards))
    turn = np.arctan2(*(np.bincount(solid_of_face, part, solids) for part in (votes.imag, votes.real))) / 4
    cosine, sine, zero = np.cos(turn), np.sin(turn), np.zeros(solids)
    return np.moveaxis(np.array([(cosine, sine, zero), (-sine, cosine, zero), (zero, zero, zero + 1)]), 2, 0)


def _shelved(sizes: Ints) -> tuple[Ints, tuple[int, int]]:
    """Pack rectangles on shelves, the tallest first: their corners, and the size of the whole."""
    order = np.argsort(-sizes[:, 1], kind="stable")
    width = int(max(sizes[:, 0].max(), 1.1 * np.sqrt(sizes.prod(axis=1).sum())))
    edges, corners = np.r_[0, np.cumsum(sizes[order, 0])], np.empty_like(sizes)
    first = height = 0
    while first < len(order):
        stop = int(np.searchsorted(edges, edges[first] + width, "right")) - 1
        corners[order[first:stop], 0], corners[order[first:stop], 1] = edges[first:stop] - edges[first], height
        first, height = stop, height + int(sizes[order[first], 1])
    return corners, (width, height)


@numba.njit(cache=True, nogil=True)
def _splat(xyz_m: Floats, colours: Ints, chart: Ints, to_texel: Floats, rectangles: Ints, sums: Floats) -> None:
    for i in range(len(xyz_m)):
        k, x, y, z = chart[i], xyz_m[i, 0], xyz_m[i, 1], xyz_m[i, 2]
        u = to_texel[k, 0, 0] * x + to_texel[k, 0, 1] * y + to_texel[k, 0, 2] * z + to_texel[k, 0, 3]
        v = to_texel[k, 1, 0] * x + to_texel[k, 1, 1] * y + to_texel[k, 1, 2] * z + to_texel[k, 1, 3]
        column = rectangles[k, 0] + min(max(int(u), 0), rectangles[k, 2] - 1)
        row = rectangles[k, 1] + min(max(int(v), 0), rectangles[k, 3] - 1)
        for channel in range(3):
            sums[row, column, channel] += colours[i, channel]
        sums[row, column, 3] += 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _spread(sums: Floats, rectangles: Ints, plain: Floats, picture: Ints) -> None:
    """Each chart is halved down to one texel; on the way back up, an empty texel takes the blend of the level above."""
    for k in range(len(rectangles)):
        left, top, width, height = rectangles[k]
        levels = [sums[top : top + height, left : left + width].copy()]
        while max(levels[-1].shape[:2]) > 1:
            fine = levels[-1]
            coarse = np.zeros(((fine.shape[0] + 1) // 2, (fine.shape[1] + 1) // 2, 4), np.float32)
            for row in range(fine.shape[0]):
                for column in range(fine.shape[1]):
                    for channel in range(4):
                        coarse[row >> 1, column >> 1, channel] += fine[row, column, channel]
            levels.append(coarse)
        above = plain[k].copy().reshape(1, 1, 3)
        while levels:
            level = levels.pop()
            for row in range(level.shape[0]):
                near, far = row >> 1, min(max((row >> 1) + 2 * (row & 1) - 1, 0), above.shape[0] - 1)
                for column in range(level.shape[1]):
                    own, next_ = column >> 1, min(max((column >> 1) + 2 * (column & 1) - 1, 0), above.shape[1] - 1)
                    for channel in range(3):
                        if level[row, column, 3]:
                            level[row, column, channel] /= level[row, column, 3]
                        else:
                            sides = above[far, own, channel] + above[near, next_, channel]
                            blend = 9 * above[near, own, channel] + 3 * sides + above[far, next_, channel]
                            level[row, column, channel] = blend / 16
            above = level
        for row in range(height):
            for column in range(width):
                for channel in range(3):
                    picture[top + row, left + column, channel] = above[row, column, channel] + 0.5
