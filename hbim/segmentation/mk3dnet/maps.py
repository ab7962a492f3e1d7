"""What one view shows: its maps of point index, colour, depth, normals and labels."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Array, Floats, Ints
from hbim.geometry.frames import Grid
from hbim.geometry.rendering import Camera, draw_points, draw_splats
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.segmentation.mk3dnet.views import View

DEPTH_OFFSET, DEPTH_LAYERS = 0.3, 112  # The paper's b and D.


@dataclass(frozen=True, slots=True)
class Maps:
    """For each pixel, the grain in front and its nearness; -1 and -inf where it is empty."""

    surface: Surface
    camera: Camera
    grain: Ints
    nearness_m: Floats

    def point_index(self) -> Ints:
        """The row in the cloud of the point that each pixel shows, or -1."""
        return self._of_grains(self.surface.point_of_grain, -1)

    def of_points(self, values: Array, blank: int = 0) -> Array:
        """A map of any values of the cloud's points, such as their classes or instances."""
        picture = values[self.surface.point_of_grain[self.grain]]
        picture[self.grain < 0] = blank
        return picture

    def colour(self) -> Ints:
        """(h, w, 3) uint8, black where empty. A scan without colour is shaded grey by its normals."""
        if self.surface.colour is None:
            shade = (self.grain >= 0) * (140 + 115 * self.normals() @ np.array([-0.4, 0.5, 0.76]))
            return np.repeat(shade.astype(np.uint8)[..., None], 3, axis=2)
        return self._of_grains(self.surface.colour, 0)

    def depth(self) -> Ints:
        """uint8: the layer of equations 6 and 7, which rises towards the viewer; 0 where empty."""
        share = np.clip((self.nearness_m - self.camera.back_m) / (self.camera.front_m - self.camera.back_m), 0, 1)
        layer = np.ceil((share + DEPTH_OFFSET) / (1 + DEPTH_OFFSET) * (DEPTH_LAYERS - 2))
        return np.where(self.grain >= 0, layer, 0).astype(np.uint8)

    def normals(self) -> Floats:
        """(h, w, 3): right, up and towards the viewer, on the side that faces the viewer; 0 where empty."""
        normals = self.surface.normals.take(self.surface.facet_of_grain.take(self.grain.ravel()), axis=0)
        turned = Grid(np.zeros(3), self.camera.axes.T).place(normals).reshape(*self.grain.shape, 3)
        return turned * (np.where(turned[..., 2] < 0, np.float32(-1), np.float32(1)) * (self.grain >= 0))[..., None]

    def _of_grains(self, values: Array, blank: int) -> Array:
        picture = values.take(self.grain, axis=0)
        picture[self.grain < 0] = blank
        return picture


def render(surface: Surface, view: View) -> Maps:
    camera = view.camera
    if view.scene is None:
        seen = draw_splats(camera, surface.xyz_m, surface.radii_m, surface.runs_in(camera))
        return Maps(surface, camera, seen.index, seen.nearness_m)
    seen = draw_points(camera, surface.xyz_m.take(view.scene, axis=0))
    return Maps(surface, camera, np.where(seen.index >= 0, view.scene[seen.index], -1), seen.nearness_m)
