"""Scraps that touch nothing else in the model are left out of it."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from hbim.core.arrays import Floats
from hbim.core.shapes import Extrusion
from hbim.geometry.groups import spread
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import to_local
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import PLANAR, Evidence

_TOUCH_M = 0.25
_SCRAP_M2 = 3.0
_WIDEST_OPENING_M = 8.0


def without_strays(evidence: Evidence, drafts: list[Draft]) -> list[Draft]:
    """Given labels are believed for all but scraps of wall and deck, since a thing may stand on unlabelled ground."""
    supports_m = [
        np.concatenate([evidence.xyz_m[draft.samples[::4]], evidence.cloud_m[spread(draft.points, 400)]])
        for draft in drafts
    ]
    areas_m2 = np.array(
        [len(draft.samples) * evidence.cell_m**2 + len(draft.points) * evidence.spacing_m**2 for draft in drafts]
    )
    is_doubted = (areas_m2 < _SCRAP_M2) & np.array(
        [evidence.is_predicted or draft.kind.shape in PLANAR for draft in drafts], bool
    )
    if not is_doubted.any():
        return drafts
    is_reveal = np.zeros(len(drafts), bool)
    voids = [draft.opening for draft in drafts if draft.opening]
    corners = cKDTree(np.reshape([void.placement.origin_m for void in voids], (-1, 3)))
    for row in np.flatnonzero(is_doubted & evidence.is_predicted):
        if drafts[row].host is None and len(supports_m[row]):
            close = corners.query_ball_point(supports_m[row][0], _WIDEST_OPENING_M, p=np.inf)
            is_reveal[row] = _is_in_opening(supports_m[row], [voids[k] for k in close])
    voxels = voxelise(np.concatenate(supports_m), max(_TOUCH_M, 2 * evidence.cell_m))
    owner = np.repeat(np.arange(len(drafts)), [len(support_m) for support_m in supports_m])
    # A graph of drafts and voxels, in which a doubted draft reaches the voxels next to its own too.
    near = voxels.neighbours[voxels.of_member[is_doubted[owner]]]
    rows, columns = np.nonzero(near >= 0)
    ends = np.r_[owner, owner[is_doubted[owner]][rows]], len(drafts) + np.r_[voxels.of_member, near[rows, columns]]
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(drafts) + len(voxels),) * 2)
    group = connected_components(graph, directed=False)[1][: len(drafts)]
    is_kept = ~is_doubted | (np.bincount(group, areas_m2)[group] >= min(_SCRAP_M2, areas_m2.max()))
    kept = {draft for draft, keep in zip(drafts, is_kept & ~is_reveal) if keep}
    return [
        draft for draft in drafts if (draft.host or draft) in kept or (draft.host and not draft.host.kind.is_wanted)
    ]


def _is_in_opening(xyz_m: Floats, voids: list[Extrusion]) -> bool:
    """Whether points taken for a ceiling, a post or a beam are only the head, the jamb or the sill of an opening."""
    is_inside = np.zeros(len(xyz_m), bool)
    for void in voids:
        local_m, (low_m, high_m) = to_local(void.placement, xyz_m), bounds_m(void.outline_m)
        is_inside |= ((local_m > (*(low_m - 0.2), 0.1)) & (local_m < (*(high_m + 0.2), void.depth_m - 0.1))).all(axis=1)
    return bool(is_inside.sum() > 0.8 * len(xyz_m))
