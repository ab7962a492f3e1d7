"""A closed, light mesh drawn tight about any cluster of points."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.shapes import Mesh
from hbim.geometry.rasters import bounds_m
from hbim.geometry.sheets import sound
from hbim.geometry.solids import from_manifold, to_manifold

_MOST_CELLS = 3_000_000
_CRUMB_CELLS = 8  # A loose part smaller than this would only float beside the rest.
_OCTANTS = list(product((0, 1), repeat=3))


def wrapped(xyz_m: Floats, cell_m: float, error_m: float, is_soft: bool = False) -> Mesh:
    """The skin of the cells that hold points, pulled onto those points and simplified by about `error_m`.

    It spans gaps of a cell or two. A soft skin is also rounded, as suits foliage.
    """
    low_m, high_m = bounds_m(xyz_m)
    while np.prod((high_m - low_m) / cell_m + 5) > _MOST_CELLS:
        cell_m *= 1.26
    shape = np.floor((high_m - low_m) / cell_m).astype(int) + 5
    low_m = (low_m + high_m - shape * cell_m) / 2
    cells = (xyz_m - low_m) / cell_m
    index = np.ravel_multi_index(tuple(cells.astype(int).T), shape)
    counts = np.bincount(index, minlength=shape.prod()).reshape(shape)
    is_solid = ndimage.minimum_filter(ndimage.maximum_filter(counts > 0, 3), 3)
    part, _ = ndimage.label(is_solid, np.ones((3, 3, 3)))
    sizes = np.bincount(part.ravel())
    is_solid = _well_composed(is_solid & (sizes >= min(_CRUMB_CELLS, int(sizes[1:].max())))[part])
    nodes, quads = np.unique(_skin(is_solid), return_inverse=True)
    grid = np.column_stack(np.unravel_index(nodes, shape)).astype(float)
    # A node lies at the low corner of its own cell, and eight cells meet there.
    around = nodes[:, None] - np.ravel_multi_index(tuple(np.array(_OCTANTS).T), shape)
    weights = counts.ravel()[around].sum(axis=1)[:, None]
    sums = np.column_stack([np.bincount(index, axis, shape.prod())[around].sum(axis=1) for axis in cells.T])
    quads = quads.reshape(-1, 4)
    # Some of the cell is kept so that the two sides of a thin part stay apart.
    vertices = np.where(weights > 0, 0.3 * grid + 0.7 * sums / np.maximum(weights, 1), grid)
    stiffness = np.where(weights > 0, 0.5 if is_soft else 1.0, 0.0)
    for _ in range(2):
        ahead = vertices[quads[:, (1, 2, 3, 0)].ravel()]
        sums = np.column_stack([np.bincount(quads.ravel(), axis) for axis in ahead.T])
        vertices = stiffness * vertices + (1 - stiffness) * sums / np.bincount(quads.ravel())[:, None]
    mesh = Mesh(low_m + vertices * cell_m, quads[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3))
    # Simplifying removes what is thinner than its tolerance, and thin parts are 0.3 of a cell.
    light = from_manifold(to_manifold(mesh).simplify(min(error_m, 0.2 * cell_m)))
    return sound(light if len(light.faces) else mesh)


def _well_composed(is_solid: Mask) -> Mask:
    """Add cells until there is no cavity and no two cells, solid or empty, touch only at an edge or a corner."""
    nx, ny, nz = is_solid.shape
    while True:
        blocks = [is_solid[i : nx - 1 + i, j : ny - 1 + j, k : nz - 1 + k] for i, j, k in _OCTANTS]
        pattern = sum(block.view(np.uint8) << bit for bit, block in enumerate(blocks))
        spots = np.nonzero(_repairs()[pattern])
        if len(spots[0]) == 0:
            air, _ = ndimage.label(~is_solid)
            return air != air[0, 0, 0]
        added = _repairs()[np.asarray(pattern)[spots]]
        for bit, block in enumerate(blocks):
            block[spots] |= (added >> bit & 1).astype(bool)


@cache
def _repairs() -> Array:
    """For each pattern of 2 x 2 x 2 cells, the fewest to add so that the solid and the empty are each connected."""

    def is_connected(pattern: int) -> bool:
        reached = pattern & -pattern
        for _ in range(6):
            for shift, low in ((1, 0x55), (2, 0x33), (4, 0x0F)):
                reached |= ((reached & low) << shift | reached >> shift & low) & pattern
        return reached == pattern

    good = sorted((p for p in range(256) if is_connected(p) and is_connected(255 - p)), key=int.bit_count)
    return np.array([next(g for g in good if g & p == p) & ~p for p in range(256)], np.uint8)


def _skin(is_solid: Mask) -> Ints:
    """The outward quadrilaterals between solid and empty cells, as flat indices of nodes."""
    strides = (is_solid.shape[1] * is_solid.shape[2], is_solid.shape[2], 1)
    flat, quads = is_solid.ravel(), []
    for axis in range(3):
        ahead, u, v = strides[axis], strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        ring = np.array([0, u, u + v, v]) + ahead
        quads += [np.flatnonzero(flat[:-ahead] & ~flat[ahead:])[:, None] + ring]
        quads += [np.flatnonzero(~flat[:-ahead] & flat[ahead:])[:, None] + ring[::-1]]
    return np.concatenate(quads)
