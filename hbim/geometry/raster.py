"""Orthographic z-buffers: which point or triangle each pixel sees."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class Camera:
    """`axes` has the rows right, up and towards the viewer; `corner_m` is the picture's top left in the first two.

    Whatever lies beyond `front_m` on the third axis is cut away.
    """

    axes: Floats
    corner_m: tuple[float, float]
    pixel_m: float
    width: int
    height: int
    front_m: float = math.inf

    def projection(self) -> Floats:
        """The 3 x 4 matrix from a point to its column, its row and its nearness in metres."""
        left_m, top_m = self.corner_m
        return np.column_stack([self.axes, [-left_m, -top_m, 0.0]]) / [[self.pixel_m], [-self.pixel_m], [1.0]]


@dataclass(frozen=True, slots=True)
class Seen:
    """For each pixel, the row of the point or triangle in front and its nearness; -1 and -inf where it is empty."""

    index: Ints
    nearness_m: Floats


def view_axes(bearing_deg: float, dip_deg: float) -> Floats:
    """A camera's axes. It looks along a bearing, clockwise from y, and down by `dip_deg`."""
    bearing, dip = math.radians(bearing_deg), math.radians(dip_deg)
    right = np.array([math.cos(bearing), -math.sin(bearing), 0.0])
    back = np.array([-math.sin(bearing) * math.cos(dip), -math.cos(bearing) * math.cos(dip), math.sin(dip)])
    return np.array([right, np.cross(back, right), back])


def framing(xyz_m: Floats, axes: Floats, width: int, height: int, front_m: float = math.inf) -> Camera:
    """A camera of the given size that holds all the points, with a narrow margin."""
    seen_m = xyz_m @ axes[:2].T
    low_m, high_m = seen_m.min(axis=0), seen_m.max(axis=0)
    pixel_m = max(1.04 * float(((high_m - low_m) / (width, height)).max()), 1e-4)
    x_m, y_m = ((low_m + high_m) / 2).tolist()
    return Camera(axes, (x_m - pixel_m * width / 2, y_m + pixel_m * height / 2), pixel_m, width, height, front_m)


def draw_points(camera: Camera, xyz_m: Floats, size: int = 1) -> Seen:
    """Each point covers a square of `size` pixels."""
    seen = _blank(camera)
    points_m = np.ascontiguousarray(xyz_m, np.float32).reshape(-1, 3)
    _draw_points(points_m, camera.projection(), float(camera.front_m), int(size), seen.index, seen.nearness_m)
    return seen


def draw_triangles(camera: Camera, vertices_m: Floats, faces: Ints) -> Seen:
    """Triangles are drawn from both sides, in the pixels whose centres they cover."""
    seen, projection = _blank(camera), camera.projection()
    corners = (vertices_m @ projection[:, :3].T + projection[:, 3])[faces]
    _draw_triangles(corners, float(camera.front_m), seen.index, seen.nearness_m)
    return seen


def _blank(camera: Camera) -> Seen:
    shape = camera.height, camera.width
    return Seen(np.full(shape, -1, np.int64), np.full(shape, -np.inf, np.float32))


@numba.njit(cache=True, nogil=True)
def _draw_points(xyz_m: Floats, to_pixels: Floats, front_m: float, size: int, index: Ints, nearness_m: Floats) -> None:
    height, width = index.shape
    for i in range(len(xyz_m)):
        x, y, z = xyz_m[i, 0], xyz_m[i, 1], xyz_m[i, 2]
        u = to_pixels[0, 0] * x + to_pixels[0, 1] * y + to_pixels[0, 2] * z + to_pixels[0, 3] - (size - 1) / 2
        v = to_pixels[1, 0] * x + to_pixels[1, 1] * y + to_pixels[1, 2] * z + to_pixels[1, 3] - (size - 1) / 2
        near_m = to_pixels[2, 0] * x + to_pixels[2, 1] * y + to_pixels[2, 2] * z
        if not (near_m <= front_m and -size < u < width and -size < v < height):
            continue
        left, top = math.floor(u), math.floor(v)
        for row in range(max(top, 0), min(top + size, height)):
            for column in range(max(left, 0), min(left + size, width)):
                if near_m > nearness_m[row, column]:
                    nearness_m[row, column], index[row, column] = near_m, i


@numba.njit(cache=True, nogil=True)
def _draw_triangles(corners: Floats, front_m: float, index: Ints, nearness_m: Floats) -> None:
    height, width = index.shape
    for t in range(len(corners)):
        ax, ay, az = corners[t, 0, 0] - 0.5, corners[t, 0, 1] - 0.5, corners[t, 0, 2]
        bx, by, bz = corners[t, 1, 0] - 0.5, corners[t, 1, 1] - 0.5, corners[t, 1, 2]
        cx, cy, cz = corners[t, 2, 0] - 0.5, corners[t, 2, 1] - 0.5, corners[t, 2, 2]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not abs(area) > 1e-9 or min(az, bz, cz) > front_m:
            continue
        left, right = math.ceil(max(min(ax, bx, cx), 0.0)), math.floor(min(max(ax, bx, cx), width - 1.0))
        top, bottom = math.ceil(max(min(ay, by, cy), 0.0)), math.floor(min(max(ay, by, cy), height - 1.0))
        inverse = 1 / area
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                b = ((column - ax) * (cy - ay) - (row - ay) * (cx - ax)) * inverse
                c = ((bx - ax) * (row - ay) - (by - ay) * (column - ax)) * inverse
                if b >= -1e-9 and c >= -1e-9 and b + c <= 1 + 1e-9:
                    near_m = az + b * (bz - az) + c * (cz - az)
                    if nearness_m[row, column] < near_m <= front_m:
                        nearness_m[row, column], index[row, column] = near_m, t
