"""Shaded pictures of points and of the model."""

import math

import numpy as np
from PIL import Image, ImageChops

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.export.points import greys
from hbim.export.scene import Scene
from hbim.geometry.density import sample_rows
from hbim.geometry.rendering import Camera, Seen, draw_points, draw_triangles

_LIGHT = np.array([-0.42, 0.57, 0.71])  # In the camera's axes: from the upper left.
_CUT_SHADE = 0.3
_EDGE_SHADE = 0.55
_CREASE_COSINE = math.cos(math.radians(35))


class ModelView:
    """The model from one camera, to be coloured in several ways. `face` and `element` are each pixel's, or -1."""

    def __init__(self, scene: Scene, camera: Camera) -> None:
        self._camera, self._seen = camera, draw_triangles(camera, scene.mesh.vertices_m, scene.mesh.faces)
        self.face, is_seen = self._seen.index, np.zeros(len(scene.normals) + 1, bool)
        is_seen[self.face] = is_seen[-1] = True
        # From here `face` counts only the faces that are seen, and then the sky: a large model has many more.
        shown, face = np.flatnonzero(is_seen[:-1]), (np.cumsum(is_seen, dtype=np.int32) - 1).take(self.face)
        normals = np.vstack([scene.normals[shown] @ camera.axes.T, np.zeros(3)]).astype(np.float32)
        self._facing = np.abs(normals[:, 2]).take(face)
        shade = np.where(normals[:, 2] < -0.01, _CUT_SHADE, 0.7 + 0.33 * np.clip(normals @ _LIGHT, -0.4, 0.9))
        shade[-1] = 1.0
        self.element = np.append(scene.element_of_face[shown], -1).astype(np.int32).take(face)
        self._shade = shade.astype(np.float32).take(face)
        edge = np.zeros(face.shape, bool)
        for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            changes = face[here] != face[there]
            creased = (normals[face[here][changes]] * normals[face[there][changes]]).sum(axis=1) < _CREASE_COSINE
            edge[here][changes] |= creased | (self.element[here][changes] != self.element[there][changes])
        self._shade[edge] *= _EDGE_SHADE

    def picture(self, colours: Ints, choice: Ints | None = None) -> Image.Image:
        """Each element in its colour, or each pixel in the colour that `choice` picks for it."""
        return _painted(
            colours, self.element if choice is None else np.where(self.element < 0, -1, choice), self._shade
        )

    def scanned(self, xyz_m: Floats, reach_m: float) -> Mask:
        """The pixels whose surface has a point within about `reach_m`."""
        to_pixels, (height, width) = self._camera.projection().astype(np.float32), self.element.shape
        column, row, nearness_m = to_pixels[:, :3] @ xyz_m.T + to_pixels[:, 3:]
        pixel = row.clip(0, height - 1).astype(np.intp) * width + column.clip(0, width - 1).astype(np.intp)
        behind_m = np.abs(self._seen.nearness_m.take(pixel) - nearness_m).clip(max=1e6)
        has_point = np.zeros(self.element.shape, bool)
        has_point.ravel()[pixel[behind_m * self._facing.take(pixel).clip(0.1) < reach_m]] = True
        for _ in range(math.ceil(min(reach_m / self._camera.pixel_m, 20))):
            for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
                has_point[here] |= has_point[there]
                has_point[there] |= has_point[here]
        return has_point


class PointView:
    """Points from one camera, to be coloured in several ways. `index` is the point that each pixel shows, or -1."""

    def __init__(self, xyz_m: Floats, camera: Camera, spacing_m: float, thorough: bool = False) -> None:
        seen = _see_points(xyz_m, camera, spacing_m, thorough)
        self.index = seen.index
        self._shade = _depth_shade(seen, camera.pixel_m)

    def picture(self, point_colours: Ints, relief: float = 1.0) -> Image.Image:
        """`relief` is how strongly steps in depth are shaded, from 0 to 1."""
        return _painted(point_colours, self.index, 1 - relief * (1 - self._shade))

    def picture_of(self, values: Ints | Mask, palette: Ints) -> Image.Image:
        """Each point in the colour that its value picks from the palette."""
        return _painted(palette, np.where(self.index < 0, -1, values.take(self.index).astype(np.intp)), self._shade)


def scan_colours(cloud: Cloud) -> Ints:
    """The scan's colour; without it, its intensity as grey; without that, one grey."""
    if cloud.colour is not None:
        return cloud.colour
    intensity = np.zeros(len(cloud), np.uint8) if cloud.intensity is None else cloud.intensity
    limits = np.quantile(sample_rows(intensity, 50_000), (0.01, 0.99)) if len(cloud) else (0, 0)
    return np.repeat(greys(intensity, *limits)[:, None], 3, axis=1)


def _see_points(xyz_m: Floats, camera: Camera, spacing_m: float, thorough: bool) -> Seen:
    """Points at full sharpness, with the gaps between them closed so that nothing shows through a surface."""
    size = int(np.clip(round(2 * spacing_m / camera.pixel_m), 2, 12))
    step_m = 3 * size * camera.pixel_m
    seen, broad = draw_points(camera, xyz_m), draw_points(camera, xyz_m, size)
    seen = _patched(seen, broad, seen.nearness_m < broad.nearness_m - step_m)
    if thorough:  # Thinly scanned parts need wider points, but only inside a surface, or its outline would swell.
        from scipy.ndimage import grey_closing

        closed_m = grey_closing(seen.nearness_m, size + 2)
        seen = _patched(seen, draw_points(camera, xyz_m, 2 * size + 2), seen.nearness_m < closed_m - step_m)
    return seen


def _patched(seen: Seen, patch: Seen, gap: Mask) -> Seen:
    return Seen(np.where(gap, patch.index, seen.index), np.where(gap, patch.nearness_m, seen.nearness_m))


def _depth_shade(seen: Seen, pixel_m: float) -> Floats:
    """Eye-dome lighting: a pixel is darker the further it lies behind its neighbours."""
    empty = seen.index < 0
    padded_m = np.pad(seen.nearness_m, 2, constant_values=-np.inf)
    here_m = np.where(empty, np.inf, seen.nearness_m)
    behind = np.zeros_like(here_m)
    for weight, near_m in (
        (1.5, padded_m[:-4, 2:-2]),
        (0.5, padded_m[4:, 2:-2]),
        (1.5, padded_m[2:-2, :-4]),
        (0.5, padded_m[2:-2, 4:]),
    ):
        behind += weight * np.clip((near_m - here_m) / pixel_m, 0, 25)
    return 0.35 + 0.65 * np.exp(-0.025 * behind)


def _painted(colours: Ints, index: Ints, shade: Floats) -> Image.Image:
    """White where the index is -1."""
    words = np.full((len(colours) + 1, 4), 255, np.uint8)  # A pixel as one word is gathered several times faster.
    words[:-1, :3] = colours
    picture = Image.frombytes("RGB", index.shape[::-1], words.view(np.uint32).take(index).data, "raw", "RGBX")
    return ImageChops.multiply(picture, Image.fromarray((255 * shade).astype(np.uint8)).convert("RGB"))
