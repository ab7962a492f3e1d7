"""Predicted labels after fitting: a point takes the class of the element that explains it."""

import numpy as np

from hbim.core.arrays import Ints
from hbim.core.shapes import Mesh
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import Evidence


def corrected(evidence: Evidence, drafts: list[Draft], meshes: list[Mesh], of_point: Ints) -> tuple[Ints, Ints]:
    """Each point's concept and class. Points on an element of another class also become its own in `of_point`."""
    is_free = (of_point < 0) & ~evidence.having("none")[evidence.kind_of_point]
    is_free[evidence.pinned] = False
    free, mesh = np.flatnonzero(is_free), joined(meshes)
    draft_of_face = np.repeat(np.arange(len(meshes)), [len(each.faces) for each in meshes])
    hits = TriangleTree(mesh.vertices_m, mesh.faces).nearest(evidence.cloud_m[free], evidence.kinds[0].tolerance_m)
    of_point[free] = np.append(draft_of_face, -1)[hits.face]
    kinds = [*evidence.kinds, *(draft.kind for draft in drafts)]
    row = np.where(of_point >= 0, of_point + len(evidence.kinds), evidence.kind_of_point)
    # The underside of a floor or a roof is still a ceiling.
    is_soffit = (
        evidence.having("ceiling")[evidence.kind_of_point]
        & np.array([kind.shape in ("slab", "roof") for kind in kinds])[row]
    )
    row[is_soffit] = evidence.kind_of_point[is_soffit]
    row[evidence.pinned] = evidence.pinned_kind
    concept_ids, class_ids = np.array([(kind.concept_id, kind.class_id) for kind in kinds], np.uint16).T
    return concept_ids[row], class_ids[row]
