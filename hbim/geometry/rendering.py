"""Orthographic z-buffers: which point or triangle each pixel sees."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints

_BLOCK = 1024  # Points are projected a block at a time, which the processor can vectorise.
_EMPTY = -0x7F800001 << 32  # The key of no point: its nearness is -inf and its row is -1.
_WIDEST = 3  # A splat reaches at most this many pixels from the one that its point is in.
_DOME = 1.5  # How far a splat falls back at one pixel from its centre, in pixels.


@dataclass(frozen=True, slots=True)
class Camera:
    """`axes` has the rows right, up and towards the viewer; `corner_m` is the picture's top left in the first two.

    Whatever lies beyond `front_m` on the third axis is cut away, and so are points behind `back_m`.
    """

    axes: Floats
    corner_m: tuple[float, float]
    pixel_m: float
    width: int
    height: int
    front_m: float = math.inf
    back_m: float = -math.inf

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
    points_m, to_pixels = np.ascontiguousarray(xyz_m, np.float32).reshape(-1, 3), camera.projection()
    to_pixels[:2, 3] += (size - 1) / 2
    keys = np.full((camera.height + size - 1, camera.width + size - 1), _EMPTY)
    cuts_m = np.array([camera.back_m, camera.front_m], np.float32)
    _draw_points(points_m, to_pixels.astype(np.float32), cuts_m, keys)
    if size > 1:
        keys = _best_in_squares(keys, size)
    return Seen(keys, _unpack(keys))


def draw_splats(camera: Camera, xyz_m: Floats, radii_m: Floats, runs: Ints | None = None) -> Seen:
    """Each point covers a disc, so that far surfaces do not show between the points of a near one.

    The discs are domed: within one surface a pixel goes to the closest point, not to a nearer neighbour's rim.
    The camera needs both cuts. `runs` (k, 2) holds the first and stop rows of the points to draw; by default all
    are drawn.
    """
    runs = np.array([[0, len(xyz_m)]]) if runs is None else np.ascontiguousarray(runs, np.int64)
    if len(radii_m) != len(xyz_m) or (len(runs) and not 0 <= runs.min() <= runs.max() <= len(xyz_m)):
        raise ValueError(f"Need a radius for each of {len(xyz_m)} points, and runs among them.")
    if not 0 <= camera.front_m - camera.back_m < math.inf:
        raise ValueError("Splats need a camera with a front and a back.")
    seen, cuts_m = _blank(camera), (float(camera.back_m), float(camera.front_m))
    points = np.ascontiguousarray(xyz_m, np.float32), np.ascontiguousarray(radii_m, np.float32), runs
    _draw_splats(*points, camera.projection(), cuts_m, float(camera.pixel_m), seen.index, seen.nearness_m)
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


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _project(xyz_m: Floats, to_pixels: Floats, us: Floats, vs: Floats, nears_m: Floats) -> None:
    (ux, uy, uz, u0), (vx, vy, vz, v0), (nx, ny, nz, _) = to_pixels[0], to_pixels[1], to_pixels[2]
    flat_m = xyz_m.reshape(-1)
    for i in range(len(xyz_m)):
        x, y, z = flat_m[3 * i], flat_m[3 * i + 1], flat_m[3 * i + 2]
        us[i], vs[i], nears_m[i] = (
            ux * x + uy * y + uz * z + u0,
            vx * x + vy * y + vz * z + v0,
            nx * x + ny * y + nz * z,
        )


@numba.njit(cache=True, nogil=True)
def _draw_points(xyz_m: Floats, to_pixels: Floats, cuts_m: Floats, keys: Ints) -> None:
    """A key holds a point's nearness above its row, so that the greatest key wins a pixel without a branch."""
    us, vs, nears_m = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    pixels, bids, bits = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.int64), nears_m.view(np.int32)
    height, width, flat = np.float32(keys.shape[0]), np.float32(keys.shape[1]), keys.reshape(-1)
    back_m, front_m, stride = cuts_m[0], cuts_m[1], np.int32(keys.shape[1])
    for first in range(0, len(xyz_m), _BLOCK):
        count = min(_BLOCK, len(xyz_m) - first)
        _project(xyz_m[first : first + count], to_pixels, us, vs, nears_m)
        for i in range(count):
            u, v, near_m = us[i], vs[i], nears_m[i]
            is_in = (u >= 0) & (u < width) & (v >= 0) & (v < height) & (near_m >= back_m) & (near_m <= front_m)
            pixels[i] = np.int32(v) * stride + np.int32(u) if is_in else 0
            bids[i] = _ordered(bits[i]) << 32 | ~(first + i) & 0xFFFFFFFF if is_in else _EMPTY
        for i in range(count):
            flat[pixels[i]] = max(flat[pixels[i]], bids[i])


@numba.njit(cache=True, nogil=True)
def _best_in_squares(keys: Ints, size: int) -> Ints:
    """Each pixel takes the best of the points whose squares cover it. Rows are rewritten in place, in the cache."""
    height, width = keys.shape[0] - size + 1, keys.shape[1] - size + 1
    columns, flat = np.empty(keys.shape[1], np.int64), keys.reshape(-1)
    for row in range(height):
        columns[:] = _EMPTY
        for below in range(size):
            _keep_greater(columns, keys[row + below])
        best = flat[row * width : (row + 1) * width]
        best[:] = _EMPTY
        for right in range(size):
            _keep_greater(best, columns[right:])
    return flat[: height * width].reshape(height, width)


@numba.njit(cache=True, nogil=True)
def _keep_greater(best: Ints, keys: Ints) -> None:
    for i in range(len(best)):
        best[i] = max(best[i], keys[i])


@numba.njit(cache=True, nogil=True, inline="always")
def _ordered(bits: int) -> int:
    """A float32's bits as an integer that sorts as the float does, and back."""
    return bits ^ bits >> 31 & 0x7FFFFFFF


@numba.njit(cache=True, nogil=True)
def _unpack(keys: Ints) -> Floats:
    """Turn keys into rows, in place, and return their nearness."""
    flat, bits = keys.reshape(-1), np.empty(keys.size, np.int32)
    for pixel in range(len(flat)):
        bits[pixel], flat[pixel] = _ordered(flat[pixel] >> 32), np.int32(~flat[pixel])
    return bits.view(np.float32).reshape(keys.shape)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _draw_splats(
    xyz_m: Floats,
    radii_m: Floats,
    runs: Ints,
    to_pixels: Floats,
    cuts_m: tuple[float, float],
    pixel_m: float,
    index: Ints,
    nearness_m: Floats,
) -> None:
    (height, width), (back_m, front_m) = index.shape, cuts_m
    steps_per_m = (1 << 29) / (front_m - back_m + 64 * pixel_m)
    dome = _DOME * pixel_m * steps_per_m
    us, vs, nears_m = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    # A dome's height and its point make one integer, so that a pixel is won without a branch.
    keys = np.full((height + 4 * _WIDEST, width + 4 * _WIDEST), -1, np.int64)
    for run in range(len(runs)):
        for first in range(runs[run, 0], runs[run, 1], _BLOCK):
            stop = min(first + _BLOCK, runs[run, 1])
            _project(xyz_m[first:stop], to_pixels, us, vs, nears_m)
            for i in range(stop - first):
                u, v, near_m = us[i] + 2 * _WIDEST, vs[i] + 2 * _WIDEST, nears_m[i]
                is_framed = (u >= _WIDEST) & (u < width + 3 * _WIDEST) & (v >= _WIDEST) & (v < height + 3 * _WIDEST)
                if is_framed & (near_m >= back_m) & (near_m <= front_m):
                    radius, top = radii_m[first + i] / pixel_m, (near_m - back_m) * steps_per_m + (1 << 29)
                    if radius < 1.5:  # The usual case, unrolled by the compiler.
                        _splat(keys, u, v, radius, 1, top, dome, first + i)
                    else:
                        _splat(keys, u, v, radius, min(int(radius + 0.5), _WIDEST), top, dome, first + i)
    for row in range(height):
        for column in range(width):
            key = keys[row + 2 * _WIDEST, column + 2 * _WIDEST]
            if key >= 0:
                point = index[row, column] = key & 0xFFFFFFFF
                x, y, z = xyz_m[point, 0], xyz_m[point, 1], xyz_m[point, 2]
                nearness_m[row, column] = to_pixels[2, 0] * x + to_pixels[2, 1] * y + to_pixels[2, 2] * z


@numba.njit(cache=True, nogil=True, inline="always")
def _splat(keys: Ints, u: float, v: float, radius: float, reach: int, top: float, dome: float, point: int) -> None:
    for down in range(-reach, reach + 1):
        for across in range(-reach, reach + 1):
            row, column = int(v) + down, int(u) + across
            square = (column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2
            key = (int(top - dome * square) << 32 | point) | -np.int64(square > radius * radius)
            keys[np.uint64(row), np.uint64(column)] = max(keys[np.uint64(row), np.uint64(column)], key)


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
