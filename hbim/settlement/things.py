"""The points that the ordinary fitters get: plants, rocks, bridges, and walls that belong to no building."""

import numpy as np

from hbim.core.arrays import Ints, Mask
from hbim.geometry.clusters import connected_clusters
from hbim.settlement.houses import House
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.taxonomy import concept, concept_named

_PASSING_M = 2.2


def things_in(plan: Plan, houses: list[House], is_path: Mask, concept_ids: Ints) -> Ints:
    """Their rows. Low things of no known class that stand on a path are taken to be passing, and left out."""
    is_wanted = plan.having(Role.THING, Role.PLANT, Role.FENCE, Role.BRIDGE)
    walls = [each for each in np.flatnonzero(np.bincount(concept_ids))[1:] if concept(int(each)).shape == "wall"]
    is_free = plan.having(Role.BUILT) & np.isin(concept_ids, walls)
    for house in houses:
        is_free[house.points] = False
    unknown = np.flatnonzero(is_wanted & (concept_ids == concept_named("other").id))
    if len(unknown):
        cluster = connected_clusters(plan.xyz_m[unknown], max(0.3, plan.spacing_m))
        sizes = np.bincount(cluster)
        is_low = np.bincount(cluster, plan.above_m[unknown] > _PASSING_M) == 0
        is_wanted[unknown] = ~(is_low & (np.bincount(cluster, is_path.ravel()[plan.cell[unknown]]) > 0.5 * sizes))[
            cluster
        ]
    return np.flatnonzero(is_wanted | is_free)
