"""Where to look from: the paper's ring of views about each scene, or views chosen to cover every surface."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import thread_map
from hbim.geometry.groups import rows_by
from hbim.geometry.lattice import Lattice
from hbim.geometry.rendering import Camera, draw_points, view_axes
from hbim.geometry.voxels import voxelise
from hbim.segmentation.mk3dnet.surface import PATCH_PIXELS, Surface, roughness

PAPER_PIXELS = 512
# The paper does not list its 24 Euler angles. These go round the scene from above, level and from below.
PAPER_ANGLES_DEG = tuple((tilt, 0, turn) for tilt in (-45, -90, -135) for turn in range(0, 360, 45))
VIEW_PIXELS = 192
CELL_SHARE = 2 / 3  # A cell's side in a view's.
DEPTH_CELLS = 0.8  # How far a view reaches before and behind its cell's centre.

_DIRECTIONS = np.array(
    [view_axes(bearing + 11, 8) for bearing in range(0, 360, 45)]
    + [view_axes(bearing + dip, dip) for dip in (42, -38) for bearing in range(0, 360, 60)]
    + [view_axes(20, 80), view_axes(200, -80)]
)
_CUT_STEP_PIXELS = 26
_PROBE_PIXELS = 4
_FEWEST_PATCHES = 6
_WORTH = 0.012  # The new surface that a view must show, as a share of its picture.
_MOST_VIEWS = 16


@dataclass(frozen=True, slots=True)
class View:
    """A camera. With `scene`, it draws those grains alone and one pixel to each, as the paper does."""

    camera: Camera
    scene: Ints | None = None


def centred_camera(
    axes: Floats, centre_m: Floats, pixel_m: float, size: int, ahead_m: float, behind_m: float
) -> Camera:
    """A square picture about a point, which keeps `ahead_m` of what is before that point and `behind_m` behind it."""
    (x_m, y_m, near_m), half_m = (axes @ centre_m).tolist(), size * pixel_m / 2
    return Camera(axes, (x_m - half_m, y_m + half_m), pixel_m, size, size, near_m + ahead_m, near_m - behind_m)


def euler_rotation(x_deg: float, y_deg: float, z_deg: float) -> Floats:
    """The paper's equation 2."""
    (cx, cy, cz), (sx, sy, sz) = (each(np.radians([x_deg, y_deg, z_deg])) for each in (np.cos, np.sin))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    return about_x @ np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]]) @ np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])


def paper_views(surface: Surface, scene: Ints, angles_deg: Iterable[Iterable[float]] = PAPER_ANGLES_DEG) -> list[View]:
    """Equations 2-5 for a scene's grains, which are centred and scaled to fill the unit sphere."""
    if not len(scene):
        return []
    xyz_m = surface.xyz_m[scene].astype(np.float64)
    centre_m = xyz_m.mean(axis=0)
    radius_m = 1.0001 * max(float(np.linalg.norm(xyz_m - centre_m, axis=1).max()), surface.pixel_m)
    frame = centre_m, 2 * radius_m / PAPER_PIXELS, PAPER_PIXELS, radius_m, radius_m
    return [View(centred_camera(euler_rotation(*angles), *frame), scene) for angles in angles_deg]


def scenes_of(surface: Surface) -> list[Ints]:
    """The grains of each scene, in order. Scenes are cut along the columns that the points alone suggest."""
    from hbim.reconstruction.partition import partition

    scenes = (np.sort(scene.rows(surface.xyz_m)) for scene in partition(surface.xyz_m))
    return [grains for grains in scenes if len(grains)]


def plan_views(surface: Surface, preset: str) -> list[View]:
    """The views of the preset "paper" or "default"."""
    if preset == "paper":
        return [view for scene in scenes_of(surface) for view in paper_views(surface, scene)]
    return covering_views(surface)


def covering_views(surface: Surface, size: int = VIEW_PIXELS) -> list[View]:
    """Outside, inside and cut-away views that together show every surface, most of it from two sides or more.

    Space is cut into cubic cells, and each cell's views depend only on the points about it.
    """
    cell_m = CELL_SHARE * size * surface.pixel_m
    cells = voxelise(surface.patch_xyz_m, cell_m)
    members = [rows for rows in rows_by(cells.of_member) if len(rows) >= _FEWEST_PATCHES]
    cover = partial(_cover_cell, surface, Lattice(surface.patch_xyz_m, 2 * PATCH_PIXELS * surface.pixel_m), size)
    return [View(camera) for cameras in thread_map(cover, members) for camera in cameras]


def _cover_cell(surface: Surface, patches: Lattice, size: int, own: Ints) -> list[Camera]:
    """Take the candidate that shows most of what is still wanted, again and again."""
    own_m = surface.patch_xyz_m[own]
    centre_m = (own_m.min(axis=0) + own_m.max(axis=0)).astype(np.float64) / 2
    depth_m, probe_m = DEPTH_CELLS * CELL_SHARE * size * surface.pixel_m, _PROBE_PIXELS * surface.pixel_m
    half_m = np.array([size * surface.pixel_m / 2] * 2 + [depth_m])
    cameras, gains = [], []
    for axes in _DIRECTIONS:
        about_m = patches.within(centre_m, axes, -half_m, half_m)[1].astype(np.float32)
        seen_m = ((own_m - centre_m) @ axes.T).astype(np.float32)
        probes = size // _PROBE_PIXELS
        column, row = ((half_m[:2] + seen_m[:, :2] * (1, -1)) // probe_m).astype(np.intp).T
        is_framed = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < probes) & (seen_m[:, 2] > -depth_m)
        pixel = np.where(is_framed, row * probes + column, 0)
        quality = is_framed * surface.clarity(own, axes[2])
        for ahead_m in np.arange(depth_m, seen_m[:, 2].min(), -_CUT_STEP_PIXELS * surface.pixel_m).tolist():
            probe = centred_camera(np.eye(3), np.zeros(3), probe_m, probes, ahead_m, depth_m)
            front_m = draw_points(probe, about_m).nearness_m.ravel()[pixel]
            gains.append(quality * ((seen_m[:, 2] <= ahead_m) & (seen_m[:, 2] > front_m - 1.25 * probe_m)))
            cameras.append(centred_camera(axes, centre_m, surface.pixel_m, size, ahead_m, depth_m))
    # Small things are rough at the scale of a patch, and need more looks than a wall does.
    wanted, table = 0.5 + 2 * roughness(surface.patch_planes[own]), np.array(gains)
    least = _WORTH * (size / PATCH_PIXELS) ** 2
    chosen: list[Camera] = []
    while len(chosen) < _MOST_VIEWS:
        worth = table @ wanted
        best = int(worth.argmax())
        if chosen and worth[best] < least:
            break
        chosen.append(cameras[best])
        wanted *= 1 - 0.9 * table[best]
        table[best] = 0
    return chosen
