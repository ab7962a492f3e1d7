"""Facts about a whole scan, which its tiles carry along instead of measuring them on themselves."""

import numpy as np

from hbim.core.arrays import Floats
from hbim.core.cloud import Cloud, Whole
from hbim.geometry.density import sample_rows, spacing_m
from hbim.geometry.frames import Grid, own_grid

RANKS = np.linspace(0, 1, 33)


def whole_of(cloud: Cloud, spacing_m: float, grain_m: float) -> Whole:
    """The facts for tiles of this cloud."""
    grid = grid_of(cloud, grain_m)
    return Whole(spacing_m, grid.origin_m, grid.axes, None if cloud.intensity is None else intensities_of(cloud))


def spacing_of(cloud: Cloud) -> float:
    """The scan's spacing in metres."""
    return cloud.whole.spacing_m if cloud.whole else spacing_m(cloud.xyz_m)


def grid_of(cloud: Cloud, grain_m: float) -> Grid:
    """The scan's own grid."""
    return Grid(cloud.whole.origin_m, cloud.whole.axes) if cloud.whole else own_grid(cloud.xyz_m, grain_m)


def intensities_of(cloud: Cloud) -> Floats:
    """The scan's intensity at each of RANKS."""
    if cloud.whole and cloud.whole.intensities is not None:
        return cloud.whole.intensities
    assert cloud.intensity is not None
    return np.quantile(sample_rows(cloud.intensity, 100_000), RANKS)
