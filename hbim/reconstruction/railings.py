"""Railings: posts, balusters and rails where it is made of them, and otherwise a mesh."""

import numpy as np

from hbim.reconstruction.beams import members_in
from hbim.reconstruction.drafts import Draft, measured
from hbim.reconstruction.evidence import Evidence, Kind
from hbim.reconstruction.objects import as_found

_MEMBER_SHARE = 0.8


def fit_railings(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each cluster."""
    drafts = []
    for cluster in evidence.clusters(kind, 0.25, 0.8 if evidence.is_predicted else 0.1):
        members = members_in(cluster.xyz_m, 0.7 * evidence.grain_m, 0.6, 0.3, 0.2)
        held = sum(np.count_nonzero(np.abs(member.offsets_m) < kind.tolerance_m) for member in members)
        is_slender = all(np.abs(member.offsets_m).mean() < 0.02 for member in members)
        draft = as_found(evidence, cluster) if held < _MEMBER_SHARE * len(cluster.xyz_m) or not is_slender else None
        draft = draft or Draft(kind, [member.shape for member in members], points=cluster.points)
        draft.dimensions |= measured(height_m=np.ptp(cluster.xyz_m[:, 2]))
        drafts.append(draft)
    return drafts
