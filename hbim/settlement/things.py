"""The points that the ordinary fitters get: plants, rocks, bridges, and walls that belong to no building."""

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Ints, Mask
from hbim.geometry.clusters import connected_clusters
from hbim.settlement.correcting import Relabelling
from hbim.settlement.houses import House
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.settlement.splitting import Roofscape
from hbim.taxonomy import concept_named

_PASSING_M = 2.2
_CLINGING_M = 0.6


def things_in(plan: Plan, scape: Roofscape, houses: list[House], is_path: Mask, labels: Relabelling) -> Ints:
    """Their rows. Low things of no known class that stand on a path are taken to be passing, and left out."""
    is_wanted = plan.having(Role.THING, Role.PLANT, Role.FENCE, Role.BRIDGE)
    is_free = plan.having(Role.BUILT) & labels.of_shape("wall")
    for house in houses:
        is_free[house.points] = False
    if plan.is_predicted:  # Rubble masonry is taken for foliage, so plants that cling to a shell are not believed.
        roof_m = np.where(scape.building > 0, scape.roof_m, -np.inf)
        roof_m = ndimage.maximum_filter(roof_m, 2 * plan.raster.cells(_CLINGING_M) + 1)
        is_wanted &= (plan.role != Role.PLANT) | (plan.z_m > roof_m.ravel()[plan.cell] + _CLINGING_M)
    unknown = np.flatnonzero(is_wanted & (labels.concept_ids == concept_named("other").id))
    if len(unknown):
        cluster = connected_clusters(plan.xyz_m[unknown], max(0.3, plan.spacing_m))
        sizes = np.bincount(cluster)
        is_low = np.bincount(cluster, plan.above_m[unknown] > _PASSING_M) == 0
        is_wanted[unknown] = ~(is_low & (np.bincount(cluster, is_path.ravel()[plan.cell[unknown]]) > 0.5 * sizes))[
            cluster
        ]
    return np.flatnonzero(is_wanted | is_free)
