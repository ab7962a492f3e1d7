"""Predicted labels, corrected by the geometry before anything is fitted to them."""

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.clusters import components, connected_clusters
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, SPREAD
from hbim.geometry.groups import commonest, quantile, rows_by, spread
from hbim.geometry.planes import ANY_KIND, contacts, crisp_normals, grow_planes, same_kind_links
from hbim.geometry.solids import to_local
from hbim.reconstruction.doorways import doorways
from hbim.reconstruction.drafts import UP, placed
from hbim.reconstruction.evidence import FILLERS, Evidence
from hbim.reconstruction.regions import planes_by_region, reach_m

_SPECK_M2 = 0.4
_BROAD_M2 = 5.0  # A plane larger than this is more likely the building's than that of something in it.
_VENEER_SHARE = 0.35  # Of a patch's samples that touch a wall or a plant.
_DECKS = ("slab", "ceiling", "roof", "vault", "surface")


def tidy(evidence: Evidence) -> None:
    """Give each plane one kind, and each speck the kind about it. The user's corrections stand."""
    alike = np.ones(len(evidence.kind), np.uint16)  # The labels are in doubt, so planes and normals ignore them.
    normals, roughness = crisp_normals(evidence.xyz_m, evidence.links, alike, alike > 0, evidence.cell_m)
    reaches_m, least = (
        np.full(2, reach_m(evidence, evidence.kinds[0].tolerance_m)),
        max(int(evidence.count_of(0.6)), 12),
    )
    region = grow_planes(evidence.xyz_m, evidence.links, alike, normals, roughness, reaches_m, least)
    kind = _without_specks(evidence, _grounded(evidence, normals, _by_planes(evidence, normals, region)))
    sample = evidence.sample_of_point
    kind[sample[evidence.pinned]] = evidence.pinned_kind
    is_changed = (kind != evidence.kind)[sample] & (evidence.kind_of_point != ANY_KIND)
    evidence.kind_of_point[is_changed] = kind[sample[is_changed]]
    evidence.kind_of_point[evidence.pinned], evidence.kind = evidence.pinned_kind, kind


def _by_planes(evidence: Evidence, normals: Floats, region: Ints) -> Ints:
    kind, kinds = evidence.kind.copy(), len(evidence.kinds)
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
    winner = _by_structure(evidence, region, planes, votes)
    kind[samples] = winner[region[samples]]
    flush = samples[evidence.having(*FILLERS)[evidence.kind[samples]] & is_wall[kind[samples]]]
    for patch in evidence.sample_clusters(flush, 0.0, 0.6):
        own = commonest(region[patch])
        kind[_rectangle(evidence, patch, planes[own], region, own)] = commonest(evidence.kind[patch])
    is_door = evidence.having("door")
    is_tall = (
        (slope[:, 0] < 0.1) & (planes[:, COUNT] > evidence.count_of(1.5)) & evidence.having("wall", "door")[winner]
    )
    if is_door.any() and is_wall.any():
        door, wall = (((votes.sum(axis=0) + 1) * chosen).argmax() for chosen in (is_door, is_wall))
        members = rows_by(region)
        found = [
            each
            for k in np.flatnonzero(is_tall)
            for each in doorways(evidence, normals, members[k], planes[k, CENTRE], planes[k, NORMAL])
        ]
        for _, about in found:
            kind[about[evidence.having(*FILLERS)[kind[about]]]] = wall
        for leaf, _ in found:
            kind[leaf] = door
    return kind


def _by_structure(evidence: Evidence, region: Ints, planes: Floats, votes: Floats) -> Ints:
    """Each plane's kind: that with most votes, unless the planes about it rule that out."""
    winner, normals, centres_m = votes.argmax(axis=1), planes[:, NORMAL], planes[:, CENTRE]
    members = rows_by(region)
    low_m, high_m = np.array([quantile(evidence.xyz_m[rows, 2], 0.01, 0.99) for rows in members]).T
    area_m2, is_upright = planes[:, COUNT] * evidence.cell_m**2, np.abs(normals[:, 2]) < 0.1
    width_m = np.sqrt(np.maximum(12 * (planes[:, SPREAD][:, :2] ** 2).sum(axis=1) - (high_m - low_m) ** 2, 0))
    sample, other = contacts(evidence.links, region).T
    is_overhead = evidence.having("ceiling", "roof", "vault")[winner[other]] & (area_m2[other] > 1.5)
    is_at_top = evidence.xyz_m[sample, 2] > (high_m - 0.15)[region[sample]]
    meets_ceiling = np.bincount(region[sample], is_overhead & is_at_top, len(planes)) * evidence.cell_m > 0.4 * width_m

    def settle(chosen: Mask, shape: str) -> None:
        if (is_that := evidence.having(shape)).any():
            winner[chosen] = ((votes[chosen] + 1e-3) * is_that).argmax(axis=1)

    # A level plane is a floor if it is covered, whatever it looks like.
    starts = np.concatenate([spread(rows, 20) for rows in members])
    hits = evidence.lattice.first_hits(starts, np.tile(UP, (len(starts), 1)), 8.0, region)
    is_under = (hits >= 0) & evidence.having("ceiling", "vault", "roof", "beam")[evidence.kind[hits]]
    is_under &= evidence.xyz_m[hits, 2] > evidence.xyz_m[starts, 2] + 1.8
    is_covered = np.bincount(region[starts], is_under) > 0.7 * np.bincount(region[starts])
    settle(
        is_covered & (normals[:, 2] > 0.995) & (area_m2 > _BROAD_M2) & evidence.having("surface", "roof")[winner],
        "slab",
    )
    # Doors and cupboards stop short of the ceiling.
    settle(is_upright & meets_ceiling & (high_m - low_m > 1.9) & evidence.having(*FILLERS, "object")[winner], "wall")
    # A panel of a door's size that is set back in a wall, with that wall above it, is a door.
    is_leaf = is_upright & ~meets_ceiling & (np.abs(high_m - low_m - 2.15) < 0.4) & (np.abs(width_m - 1.1) < 0.55)
    for leaf in np.flatnonzero(is_leaf & evidence.having("wall", "object")[winner]):
        placement = placed(centres_m[leaf], normals[leaf])
        top_m = high_m[leaf] - centres_m[leaf, 2]
        box_m = np.array([(-0.25, top_m + 0.15, -0.6), (0.25, top_m + 0.45, 0.6)])
        over = region[evidence.within(placement, box_m)[0]]
        over = over[(over >= 0) & (np.abs(normals[over] @ normals[leaf]) > 0.99) & (low_m[over] < low_m[leaf] + 0.5)]
        offsets_m = ((centres_m[leaf] - centres_m[over]) * normals[over]).sum(axis=1) * np.sign(
            normals[over] @ normals[leaf]
        )
        if len(over) >= 4 and offsets_m.min() < 0.06 and offsets_m.max() > -0.06:
            settle(np.arange(len(planes)) == leaf, "door")
    return winner


def _rectangle(evidence: Evidence, patch: Ints, plane: Floats, region: Ints, own: int) -> Ints:
    """The samples of a door or window that is flush with its wall, if its label has the shape of one."""
    placement, step_m = placed(plane[CENTRE], plane[NORMAL]), evidence.cell_m
    local_m, box_m = to_local(placement, evidence.xyz_m[patch]), np.array([(0, 0, -0.06), (0, 0, 0.06)])
    for axis in (0, 1):  # A rectangle's rows are all about as full, and so are its columns.
        counts = np.bincount(((local_m[:, axis] - local_m[:, axis].min()) / step_m).astype(int))
        full = np.flatnonzero(counts > 0.3 * quantile(counts, 0.8)[0])
        box_m[:, axis] = local_m[:, axis].min() + step_m * np.array([full[0], full[-1] + 1])
    rows, _ = evidence.within(placement, box_m)
    rows, sizes_m = rows[region[rows] == own], np.ptp(box_m, axis=0)[:2]
    is_rectangle = np.isin(rows, patch).sum() > 0.9 * max(
        len(rows), 0.85 * len(patch), 0.6 * evidence.count_of(sizes_m.prod())
    )
    return rows if is_rectangle and sizes_m.max() < min(4 * sizes_m.min(), 3.2) else rows[:0]


def _grounded(evidence: Evidence, normals: Floats, kind: Ints) -> Ints:
    """Rock and scree pass for roofs and steps, but the ground runs into them all round and they have no treads."""
    is_ground = evidence.having("surface")
    doubted = np.flatnonzero(evidence.having("roof", "stair")[kind])
    if len(doubted) == 0 or not is_ground[kind].any():
        return kind
    patch, near = connected_clusters(evidence.xyz_m[doubted], evidence.cell_m), evidence.links[doubted]
    counts, rim = np.bincount(patch), np.bincount(patch, ((near >= 0) & is_ground[kind[near]]).any(axis=1))
    treads = np.bincount(patch, (normals[doubted, 2] > 0.99) & evidence.having("stair")[kind[doubted]])
    kind[doubted[((rim > 2.5 * np.sqrt(counts)) & (treads < 0.2 * counts))[patch]]] = commonest(kind[is_ground[kind]])
    return kind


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
    is_changed = (votes.sum(axis=1) > 0)[number] & (is_speck[doubted] | (on_wall > _VENEER_SHARE)[number])
    kind[doubted[is_changed]] = votes.argmax(axis=1)[number[is_changed]]
    return kind
