"""An element of a settlement, before it is measured against its points."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh, Shape
from hbim.core.site import Dimension, Element, Survey
from hbim.geometry.deviation import coverage, deviation_of
from hbim.geometry.groups import spread
from hbim.geometry.solids import mesh_of
from hbim.geometry.triangles import TriangleTree
from hbim.settlement.plan import Plan
from hbim.taxonomy import concept_named


@dataclass(eq=False)
class Piece:
    """`key` names its concept, and `points` are rows of the plan's cloud."""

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


def element_of(piece: Piece, class_id: int, plan: Plan, confidence: Floats | None) -> Element:
    """The piece with its survey record."""
    some, survey = spread(piece.points, 600), Survey(0, coverage=0.0)
    if len(some):
        mesh = piece.mesh
        deviation = deviation_of(TriangleTree(mesh.vertices_m, mesh.faces).nearest(plan.xyz_m[some]).distance_m)
        thinned = spread(piece.points, 6000)
        reach_m = max(2 * plan.spacing_m * np.sqrt(len(piece.points) / len(thinned)), 0.1)
        colour = None if plan.cloud.colour is None else plan.cloud.colour[some].mean(axis=0).round()
        survey = Survey(
            len(piece.points),
            round(deviation.rms_m, 4),
            round(deviation.p95_m, 4),
            round(coverage(mesh, plan.xyz_m[thinned], reach_m), 2),
            confidence=None if confidence is None else round(float(confidence[some].mean()), 3),
            colour=None if colour is None else (int(colour[0]), int(colour[1]), int(colour[2])),
        )
    return Element(
        piece.global_id, piece.name, concept_named(piece.key).id, class_id, tuple(piece.shapes), survey, piece.storey,
        axis_m=piece.axis_m, is_external=True if piece.storey else None, dimensions=piece.dimensions,
    )  # fmt: skip
