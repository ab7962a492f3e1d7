"""An element of a settlement, before it is measured against its points."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh, Shape
from hbim.core.site import Dimension, Element
from hbim.geometry.groups import spread
from hbim.geometry.solids import mesh_of
from hbim.reconstruction.survey import survey_of
from hbim.settlement.plan import Plan
from hbim.taxonomy import Taxonomy, concept_named
from hbim.taxonomy.sites import word_for

_MEASURED_POINTS, _COVERING_POINTS = 600, 6000


@dataclass(eq=False)
class Piece:
    """`key` names its concept, and `points` are rows of the plan's cloud. `{}` in `name` is the word for its class."""

    global_id: str
    name: str
    key: str
    shapes: Sequence[Shape]
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    points: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    storey: str | None = None
    axis_m: Floats | None = None
    _mesh: Mesh | None = None

    @property
    def mesh(self) -> Mesh:
        self._mesh = self._mesh or mesh_of(self.shapes)
        return self._mesh


class Ids:
    """GlobalIds from what a thing is and where it stands in the survey, so that a change elsewhere leaves them be."""

    def __init__(self, frame: Frame) -> None:
        self._origin_m, self._taken = np.array(frame.origin_m[:2]), set[str]()

    def at(self, what: str, xy_m: Sequence[float] | Floats) -> str:
        key = global_id("settlement", what, *np.floor((np.asarray(xy_m)[:2] + self._origin_m) / 2).astype(int).tolist())
        while key in self._taken:
            key = global_id(key)
        self._taken.add(key)
        return key


def element_of(piece: Piece, class_id: int, taxonomy: Taxonomy, plan: Plan, confidence: Floats | None) -> Element:
    """The piece with its survey record."""
    thinned = spread(piece.points, _COVERING_POINTS)
    reach_m = max(2 * plan.spacing_m * np.sqrt(len(piece.points) / max(len(thinned), 1)), 0.1)
    survey = survey_of(piece.mesh, plan.cloud, confidence, piece.points, _MEASURED_POINTS, plan.xyz_m[thinned], reach_m)
    concept_id = concept_named(piece.key).id
    name = piece.name.format(word_for(taxonomy, class_id, concept_id))
    return Element(
        piece.global_id, name[:1].upper() + name[1:], concept_id, class_id, tuple(piece.shapes), survey, piece.storey,
        axis_m=piece.axis_m, is_external=True if piece.storey else None, dimensions=piece.dimensions,
    )  # fmt: skip
