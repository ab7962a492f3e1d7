"""Whether a scan shows a settlement, or one building with its outbuildings."""

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints
from hbim.geometry.density import sample_rows, spacing_m, strays
from hbim.geometry.rasters import Raster, opened
from hbim.settlement.roles import Role, roles_of
from hbim.taxonomy import concept

_INDOOR_SHAPES = ("slab", "ceiling", "vault", "column", "beam", "frame")
_INDOOR_SHARE = 0.15
_LEAST_BLOCKS = 4
_TOWN_M2 = 3000.0  # This much roof is a settlement even if it is all one block.


def is_settlement(xyz_m: Floats, concept_ids: Ints) -> bool:
    """True for several separate roofed blocks, or a great area of roofs, that were scanned mostly from outside."""
    rows = sample_rows(np.arange(len(xyz_m)), 300_000)
    rows = rows[(roles_of(concept_ids[rows]) == Role.BUILT) & ~strays(xyz_m[rows])]
    if len(rows) < 100:
        return False
    present, of_row = np.unique(concept_ids[rows], return_inverse=True)
    shapes = np.array([concept(int(each)).shape for each in present])[of_row]
    roofs_m = xyz_m[rows[np.isin(shapes, ("roof", "mass"))]]
    if len(roofs_m) < 100 or np.isin(shapes, _INDOOR_SHAPES).mean() > _INDOOR_SHARE:
        return False
    raster = Raster.around(roofs_m, max(1.0, 2 * spacing_m(roofs_m)))
    is_roofed = opened(raster.mask(roofs_m))
    blocks = ndimage.label(is_roofed)[1]
    least = 2 if (shapes == "mass").mean() > 0.5 else _LEAST_BLOCKS  # Whole buildings have no elements to fit.
    return bool(blocks >= least or is_roofed.sum() * raster.cell_m**2 >= _TOWN_M2)
