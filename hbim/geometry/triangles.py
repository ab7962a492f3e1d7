"""Distances and rays against triangles, through a tree of bounding boxes."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map

_LEAF = 4
_MAX_DEPTH = 60
Triple = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Hits:
    """For each query, the distance to a triangle and its row in `faces`; inf and -1 where none is in reach."""

    distance_m: Floats
    face: Ints


class TriangleTree:
    """Triangles in local metres, indexed for queries."""

    def __init__(self, vertices_m: Floats, faces: Ints) -> None:
        corners_m = np.asarray(vertices_m, np.float64)[np.asarray(faces, np.int64).reshape(-1, 3)]
        a, b, c = corners_m.swapaxes(0, 1)  # Pairs are much quicker than a reduction along so short an axis.
        self._boxes_m, self._nodes, self._order = _build(
            np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        )
        self._corners_m = corners_m[self._order]

    def nearest(self, xyz_m: Floats, reach_m: float = np.inf) -> Hits:
        """The triangle closest to each point. It is fastest with a short reach and neighbouring points in a row."""
        return self._search(xyz_m, np.empty((0, 3)), reach_m)

    def cast(self, origins_m: Floats, directions: Floats, reach_m: float = np.inf) -> Hits:
        """The first triangle along each ray. Directions are unit vectors, and one origin may serve them all."""
        return self._search(np.broadcast_to(origins_m, directions.shape), directions, reach_m)

    def _search(self, xyz_m: Floats, directions: Floats, reach_m: float) -> Hits:
        distance_m, found = np.full(len(xyz_m), np.inf), np.full(len(xyz_m), -1)

        def search(rows: slice) -> None:
            queries = np.array(xyz_m[rows], np.float64, order="C"), np.array(directions[rows], np.float64, order="C")
            _search(self._boxes_m, self._nodes, self._corners_m, *queries, reach_m + 0.0, distance_m[rows], found[rows])

        if len(self._order):
            thread_map(search, row_blocks(len(xyz_m), 1 << 14))
        return Hits(distance_m, np.append(self._order, -1)[found])


@numba.njit(cache=True, nogil=True)
def _build(low_m: Floats, high_m: Floats) -> tuple[Floats, Ints, Ints]:
    """Nodes are (first, stop, left child or 0, depth); the right child follows the left."""
    order = np.arange(len(low_m))
    boxes_m, nodes = np.empty((2 * len(order) + 1, 6)), np.zeros((2 * len(order) + 1, 4), np.int64)
    nodes[0, 1] = len(order)
    node, count = 0, 1
    while node < count:
        first, stop, depth = nodes[node, 0], nodes[node, 1], nodes[node, 3]
        widest, widest_m, cut_m = 0, 0.0, 0.0
        for axis in range(3):
            low, high, least, most = np.inf, -np.inf, np.inf, -np.inf
            for t in order[first:stop]:
                low, high = min(low, low_m[t, axis]), max(high, high_m[t, axis])
                least, most = min(least, low_m[t, axis] + high_m[t, axis]), max(most, low_m[t, axis] + high_m[t, axis])
            boxes_m[node, axis], boxes_m[node, axis + 3] = low - 1e-9, high + 1e-9
            if most - least > widest_m:
                widest, widest_m, cut_m = axis, most - least, (least + most) / 2
        if stop - first > _LEAF and depth < _MAX_DEPTH:
            middle = first
            for i in range(first, stop):
                if low_m[order[i], widest] + high_m[order[i], widest] < cut_m:
                    order[i], order[middle] = order[middle], order[i]
                    middle += 1
            if middle in (first, stop):
                middle = (first + stop) // 2
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1], nodes[count, 3] = first, middle, depth + 1
            nodes[count + 1, 0], nodes[count + 1, 1], nodes[count + 1, 3] = middle, stop, depth + 1
            count += 2
        node += 1
    return boxes_m[:count], nodes[:count], order


@numba.njit(cache=True, nogil=True)
def _minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit(cache=True, nogil=True)
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(cache=True, nogil=True)
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _to_triangle(a: Triple, b: Triple, c: Triple, direction: Triple, is_ray: bool) -> float:
    """From the origin: the distance along the ray, or else the squared distance."""
    ab, bc, ca = _cross(a, b), _cross(b, c), _cross(c, a)
    normal = _cross(_minus(b, a), _minus(c, a))
    way = direction if is_ray else normal
    u, v, w = _dot(way, ab), _dot(way, bc), _dot(way, ca)
    facing = _dot(way, normal)
    if (min(u, v, w) >= 0 or max(u, v, w) <= 0) and abs(facing) > 1e-20:
        along = _dot(a, normal) / facing
        if not is_ray:
            return along * along * facing
        return along if along > 0 else np.inf
    best = np.inf
    if not is_ray:
        for start, end in ((a, b), (b, c), (c, a)):
            edge = _minus(start, end)
            t = min(max(_dot(start, edge) / (_dot(edge, edge) + 1e-300), 0.0), 1.0)
            closest = _minus(start, (t * edge[0], t * edge[1], t * edge[2]))
            best = min(best, _dot(closest, closest))
    return best


@numba.njit(cache=True, nogil=True, inline="always")
def _corner(corners_m: Floats, t: int, k: int, point: Triple) -> Triple:
    return corners_m[t, k, 0] - point[0], corners_m[t, k, 1] - point[1], corners_m[t, k, 2] - point[2]


@numba.njit(cache=True, nogil=True, inline="always")
def _to_box(boxes_m: Floats, node: int, point: Triple, inverse: Triple, is_ray: bool) -> float:
    """As `_to_triangle`, for a node's box."""
    near, far = 0.0, np.inf
    for axis in range(3):
        low, high = boxes_m[node, axis] - point[axis], boxes_m[node, axis + 3] - point[axis]
        if is_ray:
            near = max(near, min(low * inverse[axis], high * inverse[axis]))
            far = min(far, max(low * inverse[axis], high * inverse[axis]))
        else:
            near += max(low, -high, 0.0) ** 2
    return near if near <= far else np.inf


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _search(
    boxes_m: Floats,
    nodes: Ints,
    corners_m: Floats,
    xyz_m: Floats,
    directions: Floats,
    reach_m: float,
    distance_m: Floats,
    found: Ints,
) -> None:
    is_ray = len(directions) > 0
    stack, bounds = np.empty(_MAX_DEPTH + 2, np.int64), np.empty(_MAX_DEPTH + 2)
    for i in range(len(xyz_m)):
        point = (xyz_m[i, 0], xyz_m[i, 1], xyz_m[i, 2])
        way = (directions[i, 0], directions[i, 1], directions[i, 2]) if is_ray else (1.0, 1.0, 1.0)
        inverse = (1 / (way[0] + 1e-30), 1 / (way[1] + 1e-30), 1 / (way[2] + 1e-30))
        best = reach_m if is_ray else reach_m**2
        stack[0], bounds[0], size = 0, 0.0, 1
        while size:
            size -= 1
            node = stack[size]
            if bounds[size] >= best:
                continue
            left = nodes[node, 2]
            if left:
                first, second = (
                    _to_box(boxes_m, left, point, inverse, is_ray),
                    _to_box(boxes_m, left + 1, point, inverse, is_ray),
                )
                swap = second < first  # The nearer child goes on top.
                stack[size], bounds[size] = left + 1 - swap, max(first, second)
                stack[size + 1], bounds[size + 1] = left + swap, min(first, second)
                size += 2
                continue
            for t in range(nodes[node, 0], nodes[node, 1]):
                a, b, c = (
                    _corner(corners_m, t, 0, point),
                    _corner(corners_m, t, 1, point),
                    _corner(corners_m, t, 2, point),
                )
                measure = _to_triangle(a, b, c, way, is_ray)
                if measure < best:
                    best, found[i] = measure, t
        if found[i] >= 0:
            distance_m[i] = best if is_ray else np.sqrt(best)
