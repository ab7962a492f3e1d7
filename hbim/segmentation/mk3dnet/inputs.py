"""What a network is shown of a view: colour, and the geometry that the paper left as future work."""

from collections.abc import Collection

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.segmentation.mk3dnet.maps import Maps

# Colour comes first, where a pretrained network expects it. Channel SHOWN says whether the pixel shows anything.
CHANNELS, SHOWN = 16, 4
CHANNELS_OF = {
    "colour": slice(0, 4),  # Red, green, blue, and whether there is any.
    "depth": slice(5, 10),  # Behind the cut; above the lowest and below the highest surface, close by and further.
    "normals": slice(10, 13),  # Right and up in the picture, and up in the world.
    "edges": slice(13, 16),  # Jumps in depth, creases, and relief against the surroundings.
}
_MEAN, _SPREAD = np.array([123.7, 116.3, 103.5]), np.array([58.4, 57.1, 57.4])  # ImageNet's.
_DEPTH_PIXELS, _JUMP_PIXELS = 64.0, 6.0


def picture_of(maps: Maps, inputs: Collection[str], tint: Floats | None = None) -> Floats:
    """(h, w, CHANNELS), zero in the channels of other inputs. `tint` is a 3 x 4 affine change of the colours."""
    surface, camera = maps.surface, maps.camera
    picture = np.zeros((*maps.grain.shape, CHANNELS), np.float32)
    if surface.colour is not None and "colour" in inputs:
        to_inputs = ((np.eye(3, 4) if tint is None else tint) - np.outer(_MEAN, [0, 0, 0, 1])) / _SPREAD[:, None]
        _fill_colour(maps.grain, surface.colour, to_inputs, picture)
    facets = surface.facet_of_grain, surface.normals, surface.creases
    patches = surface.patch_of_facet, surface.patch_planes, surface.datums_m
    view = maps.grain, maps.nearness_m, camera.axes, camera.front_m, camera.pixel_m
    _fill_geometry(*view, surface.xyz_m, *facets, *patches, picture)
    for name in CHANNELS_OF.keys() - {"colour", *inputs}:
        picture[..., CHANNELS_OF[name]] = 0
    return picture


@numba.njit(cache=True, nogil=True)
def _fill_colour(grains: Ints, colour: Ints, to_inputs: Floats, picture: Floats) -> None:
    for row in range(grains.shape[0]):
        for column in range(grains.shape[1]):
            grain = grains[row, column]
            if grain >= 0:
                red, green, blue = colour[grain, 0], colour[grain, 1], colour[grain, 2]
                for c in range(3):
                    mixed = to_inputs[c, 0] * red + to_inputs[c, 1] * green + to_inputs[c, 2] * blue
                    picture[row, column, c] = mixed + to_inputs[c, 3]
                picture[row, column, 3] = 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fill_geometry(
    grains: Ints,
    nearness_m: Floats,
    axes: Floats,
    front_m: float,
    pixel_m: float,
    xyz_m: Floats,
    facet_of_grain: Ints,
    normals: Floats,
    creases: Floats,
    patch_of_facet: Ints,
    planes: Floats,
    datums_m: Floats,
    picture: Floats,
) -> None:
    (height, width), per_m = grains.shape, 1 / pixel_m
    for row in range(height):
        for column in range(width):
            grain = grains[row, column]
            if grain < 0:
                continue
            facet, near_m = facet_of_grain[grain], nearness_m[row, column]
            patch = patch_of_facet[facet]
            picture[row, column, SHOWN] = 1
            picture[row, column, 5] = min((front_m - near_m) * per_m / _DEPTH_PIXELS, 4) - 1
            for c in range(4):  # The root gives most of the range to a step's or a table's height.
                height_m = (1 - 2 * (c & 1)) * xyz_m[grain, 2] - datums_m[patch, c]
                picture[row, column, 6 + c] = np.sqrt(min(max(height_m, 0.0), 16.0)) - 1

            right = up = facing = patch_facing = offset_m = 0.0
            for axis in range(3):
                right += normals[facet, axis] * axes[0, axis]
                up += normals[facet, axis] * axes[1, axis]
                facing += normals[facet, axis] * axes[2, axis]
                patch_facing += planes[patch, 3 + axis] * axes[2, axis]
                offset_m += planes[patch, 3 + axis] * (xyz_m[grain, axis] - planes[patch, axis])
            side = np.copysign(2.0, facing)
            picture[row, column, 10], picture[row, column, 11] = side * right, side * up
            picture[row, column, 12] = side * normals[facet, 2]

            jump = 0.0
            for k in range(4):
                step = 2 * (k & 1) - 1
                other_row, other_column = row + step * (k >> 1), column + step * (1 - (k >> 1))
                other_m = nearness_m[min(max(other_row, 0), height - 1), min(max(other_column, 0), width - 1)]
                jump += min(max((near_m - other_m) * per_m, -_JUMP_PIXELS), _JUMP_PIXELS)
            picture[row, column, 13], picture[row, column, 14] = jump / _JUMP_PIXELS, 4 * creases[facet] - 1
            picture[row, column, 15] = min(max(np.copysign(per_m, patch_facing) * offset_m, -3.0), 3.0)
