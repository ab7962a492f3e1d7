"""Predicted labels, corrected by the geometry before anything is fitted to them."""

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.clusters import components
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, SPREAD
from hbim.geometry.planes import ANY_KIND, crisp_normals, grow_planes, same_kind_links
from hbim.geometry.solids import to_local
from hbim.reconstruction.drafts import placed
from hbim.reconstruction.evidence import FILLERS, Evidence
from hbim.reconstruction.regions import planes_by_region, reach_m

_SPECK_M2 = 0.4
_BROAD_M2 = 5.0  # A plane larger than this is more likely the building's than that of something in it.
_VENEER_SHARE = 0.35  # Of a patch's samples that touch a wall or a plant.
_DECKS = ("slab", "ceiling", "roof", "vault", "surface")


def tidy(evidence: Evidence) -> None:
    """Give each plane one kind, and each speck the kind about it. The scan's own labels are not changed."""
    kind = _without_specks(evidence, _by_planes(evidence))
    sample = evidence.sample_of_point
    is_changed = (kind != evidence.kind)[sample] & (evidence.kind_of_point != ANY_KIND)
    evidence.kind_of_point[is_changed] = kind[sample[is_changed]]
    evidence.kind = kind


def _by_planes(evidence: Evidence) -> Ints:
    xyz_m, kind, kinds = evidence.xyz_m, evidence.kind.copy(), len(evidence.kinds)
    alike = np.ones(len(kind), np.uint16)
    normals, roughness = crisp_normals(xyz_m, evidence.links, alike, alike > 0, evidence.cell_m)
    reaches_m = np.full(2, reach_m(evidence, evidence.kinds[0].tolerance_m))
    region = grow_planes(
        xyz_m, evidence.links, alike, normals, roughness, reaches_m, max(int(evidence.count_of(0.6)), 12)
    )
    if region.max() < 0:
        return kind
    planes, samples = planes_by_region(evidence, region), np.flatnonzero(region >= 0)
    votes = np.bincount(region[samples] * kinds + kind[samples], minlength=len(planes) * kinds).reshape(-1, kinds) * 1.0
    slope = np.abs(planes[:, NORMAL][:, 2:])
    is_broad = (planes[:, COUNT, None] > evidence.count_of(_BROAD_M2)) & (planes[:, SPREAD][:, 1:2] > 0.35)
    is_wall, is_deck = evidence.having("wall", "mass"), evidence.having(*_DECKS, "mass")
    votes *= np.where(is_broad & np.where(slope < 0.3, is_wall, is_deck), 5.0, 1.0)
    votes *= np.where(
        ((slope < 0.15) & is_deck & ~is_wall) | (is_broad & (slope > 0.5) & is_wall & ~is_deck), 0.05, 1.0
    )
    votes[:, ANY_KIND] = 0.5
    winner = votes.argmax(axis=1)
    kind[samples] = winner[region[samples]]
    flush = samples[evidence.having(*FILLERS)[evidence.kind[samples]] & is_wall[kind[samples]]]
    for patch in evidence.sample_clusters(flush, 0.0, 0.6):
        if _is_rectangle(xyz_m[patch], planes[region[patch[0]]], evidence.cell_m):
            kind[patch] = evidence.kind[patch]
    return kind


def _is_rectangle(xyz_m: Floats, plane: Floats, cell_m: float) -> bool:
    """A door or window that is flush with its wall is believed if its label has the shape of one."""
    cells = np.floor(to_local(placed(plane[CENTRE], plane[NORMAL]), xyz_m)[:, :2] / (1.5 * cell_m)).astype(int)
    sizes = np.ptp(cells, axis=0) + 1
    return bool(len(np.unique(cells @ (1 << 20, 1))) > 0.85 * sizes.prod() and sizes.max() < 4 * sizes.min())


def _without_specks(evidence: Evidence, kind: Ints) -> Ints:
    """Also gives back to a wall or a plant the veneers of other things that are only its corners and fringes."""
    links, kinds = evidence.links, len(evidence.kinds)
    patch = components(same_kind_links(links, kind))
    counts = np.bincount(patch)
    is_speck: Mask = counts[patch] < max(evidence.count_of(_SPECK_M2), 4)
    may_be_veneer = evidence.having("column", "beam", "object", "railing", "stair", "roof", "vault")[kind]
    doubted = np.flatnonzero(is_speck | (may_be_veneer & (counts[patch] < evidence.count_of(_BROAD_M2))))
    near = links[doubted]
    is_other = (near >= 0) & ~is_speck[near] & (kind[near] != kind[doubted, None])
    rows, columns = np.nonzero(is_other)
    patches, number = np.unique(patch[doubted], return_inverse=True)
    votes = np.bincount(number[rows] * kinds + kind[near[rows, columns]], minlength=len(patches) * kinds).reshape(
        -1, kinds
    )
    on_wall = (
        np.bincount(number, (is_other & evidence.having("wall", "plant")[kind[near]]).any(axis=1)) / counts[patches]
    )
    is_changed = votes.any(axis=1)[number] & (is_speck[doubted] | (on_wall > _VENEER_SHARE)[number])
    kind[doubted[is_changed]] = votes.argmax(axis=1)[number[is_changed]]
    return kind
