"""What each hub concept is to a settlement."""

from enum import IntEnum
from functools import cache

import numpy as np

from hbim.core.arrays import Array, Ints, Mask
from hbim.taxonomy import concept, hub, is_a


class Role(IntEnum):
    IGNORED = 0
    THING = 1
    PLANT = 2
    FENCE = 3
    BUILT = 4
    BRIDGE = 5
    WATER = 6
    LAND = 7
    ROAD = 8
    PAVING = 9
    STAIR = 10


GROUND = (Role.WATER, Role.LAND, Role.ROAD, Role.PAVING)
_BY_CONCEPT = {
    "retaining_wall": Role.FENCE,
    "boundary_wall": Role.FENCE,
    "fence": Role.FENCE,
    "bridge": Role.BRIDGE,
    "water": Role.WATER,
    "road": Role.ROAD,
    "pavement": Role.PAVING,
    "circulation": Role.STAIR,
    "superstructure": Role.BUILT,
    "chimney": Role.BUILT,
    "trim": Role.BUILT,
}
_BY_SHAPE = {
    "none": Role.IGNORED,
    "plant": Role.PLANT,
    "surface": Role.LAND,
    "object": Role.THING,
    "railing": Role.THING,
}


def roles_of(concept_ids: Ints) -> Array:
    """Each point's role."""
    return _table()[concept_ids]


def among(roles: Array, *wanted: Role) -> Mask:
    """Which of the roles are wanted."""
    return np.isin(np.arange(len(Role)), wanted)[roles]


@cache
def _table() -> Array:
    table = np.zeros(1 << 16, np.uint8)
    for each in hub().classes:
        by_shape = _BY_SHAPE.get(concept(each.id).shape, Role.BUILT)
        table[each.id] = next((role for key, role in _BY_CONCEPT.items() if is_a(each.id, key)), by_shape)
    return table
