"""Which side of a face is air. A scan seldom says where the scanner stood, so the scene must."""

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import CENTRE, NORMAL
from hbim.geometry.groups import rows_by, spread
from hbim.geometry.planes import contacts
from hbim.reconstruction.evidence import Evidence

_REACH_M = 7.0
# How surely there is air above a surface of each shape; negative where the air is below.
_AIR_ABOVE = {"slab": 0.5, "surface": 1.0, "ceiling": -0.8, "vault": -1.0, "roof": 0.15}
# Things that stand in the air.
_IN_AIR = ("object", "plant", "column", "beam", "stair", "railing", "none")


def look_around(evidence: Evidence, region: Ints, planes: Floats, kinds: Ints) -> tuple[Floats, Floats]:
    """Each region's normal turned towards the air, and the share of its upward view that is open sky.

    Rays leave both sides of each region. A ray joins two sides that are in the same medium, so the knowledge that
    there is air over a floor and under a ceiling spreads from face to face. Masonry is also seldom metres thick.
    """
    normals = planes[:, NORMAL]
    picked = [spread(rows, min(max(len(rows) // 8, 6), 40)) for rows in rows_by(region)]
    starts = np.concatenate(picked).repeat(2)
    own, side = region[starts], np.tile([1.0, -1.0], len(starts) // 2)
    # A ray's direction depends on its rank in its own region alone, so that a change elsewhere changes nothing here.
    scatter = np.random.default_rng(0).normal(size=(80, 3))
    scatter *= 0.9 / np.linalg.norm(scatter, axis=1, keepdims=True)
    rays = normals[own] * side[:, None] + scatter[np.concatenate([np.arange(2 * len(rows)) for rows in picked])]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    hits = evidence.lattice.first_hits(starts, rays, _REACH_M, region)
    is_hit, met = hits >= 0, np.where(hits >= 0, region[hits], -1)

    air_above = np.array([_AIR_ABOVE.get(kind.shape, 0.0) for kind in evidence.kinds])
    from_front = -np.sign((rays * np.where(met[:, None] >= 0, normals[met], evidence.normals[hits])).sum(axis=1))
    kind = evidence.kind[hits]
    known = np.where(met < 0, air_above[kind] * from_front + 0.6 * evidence.having(*_IN_AIR)[kind], 0.0)
    length_m = np.linalg.norm(evidence.xyz_m[hits] - evidence.xyz_m[starts], axis=1)
    known = np.where(is_hit, known + np.clip((length_m - 1.0) / 3, -0.3, 0.3), 0.12)
    prior, counts = air_above[kinds] * normals[:, 2] * 2, np.bincount(own) / 2
    prior += _footing(evidence, region, planes, kinds)
    belief = np.tanh(2 * prior)
    for _ in range(12):
        air = known + np.where(met >= 0, belief[met] * from_front, 0.0)
        belief = (belief + np.tanh(2 * (prior + np.bincount(own, air * side) / counts))) / 2
    sign = np.where(belief < 0, -1.0, 1.0)
    is_skyward = (side == sign[own]) & (rays[:, 2] > 0.25)
    sky = np.bincount(own, is_skyward & ~is_hit) / np.maximum(np.bincount(own, is_skyward), 1)
    return normals * sign[:, None], sky


def _footing(evidence: Evidence, region: Ints, planes: Floats, kinds: Ints) -> Floats:
    """From -1 to 1: the side on which a floor runs up to a wall's foot, or a ceiling to its head.

    It settles thin partitions, through which rays can slip.
    """
    (sample, wall), normals = contacts(evidence.links, region).T, planes[:, NORMAL]
    rise = 1.0 * evidence.having("ceiling")[kinds] - evidence.having("slab")[kinds]
    offsets_m = evidence.xyz_m[sample] - planes[wall, CENTRE]
    is_foot = (rise[region[sample]] * offsets_m[:, 2] > 0.3) & (np.abs(normals[wall, 2]) < 0.3)
    sides = np.sign((offsets_m * normals[wall]).sum(axis=1)) * is_foot
    return np.bincount(wall, sides, len(normals)) / (np.bincount(wall, is_foot, len(normals)) + 10)
