"""The several returns that an airborne laser gets from one pulse."""

import numpy as np

from hbim.core.arrays import Ints
from hbim.geometry.voxels import MAXIMUM, MINIMUM, voxelise
from hbim.synthetic.scanning import GeneratedScan
from hbim.taxonomy import concept_named

_FOOTPRINT_M = 0.6
_SEPARABLE_M = 1.2  # Echoes closer than this come back as one.


def returns_of(scan: GeneratedScan, rng: np.random.Generator) -> Ints:
    """Each point's return number and its pulse's count. Foliage splits most pulses, and a roof's edge some."""
    z_m, is_plant = scan.xyz_m[:, 2], scan.concept_ids == concept_named("vegetation").id
    plan = voxelise(scan.xyz_m * (1, 1, 0), _FOOTPRINT_M)
    below_m = z_m - plan.pool(plan.reduce(z_m, MINIMUM), MINIMUM)[plan.of_member]
    above_m, leaves_m = (
        plan.reduce(heights_m, MAXIMUM)[plan.of_member] - z_m for heights_m in (z_m, np.where(is_plant, z_m, -np.inf))
    )
    in_leaves, at_edges, at_random = rng.uniform((0.4, 0.05, 0.0), (0.95, 0.35, 0.04))
    goes_on = np.where(is_plant, in_leaves, at_edges) * (below_m > _SEPARABLE_M) + at_random
    is_late = np.where(leaves_m > _SEPARABLE_M, in_leaves, 2 * at_edges) * (above_m > _SEPARABLE_M) + at_random
    number = 1 + (rng.random(len(z_m)) < is_late)
    return np.column_stack([number, number + (rng.random(len(z_m)) < goes_on)]).astype(np.uint8)
