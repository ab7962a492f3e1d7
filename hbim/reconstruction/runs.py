"""How long the patches of a mask are, which tells a wall from a post and a street from a yard."""

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.rasters import closed


def wall_lengths(walls: Mask) -> Ints:
    """For each cell, the longer side in cells of the box about its wall, whose small gaps are closed; else 0."""
    run, _ = ndimage.label(closed(walls), np.ones((3, 3)))
    return _sides(run).max(axis=1)[run]


def run_lengths(mask: Mask) -> Floats:
    """For each cell, the diagonal in cells of the box about its patch; else 0."""
    run, _ = ndimage.label(mask)
    return np.hypot(*_sides(run).T)[run]


def _sides(run: Ints) -> Ints:
    return np.array([(0, 0), *((u.stop - u.start, v.stop - v.start) for u, v in ndimage.find_objects(run))])
