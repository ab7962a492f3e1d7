"""The points as the page shows them: under the user's corrections, with the selection marked."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.geometry.octree import Node
from hbim.pipeline.correcting import Correction, Ledger
from hbim.viewer.index import Index, label_pairs, meets, tally
from hbim.viewer.legend import KIND_BITS, Kinds
from hbim.viewer.subject import Subject

MOST_SELECTED = 10_000_000
# As page/renderer.js reads it. `identity` is the element's number and the kind; `deviation` is a share of the reach.
VERTEX = np.dtype(
    [("xyz_m", "<f4", (3,)), ("colour", "u1", (3,)), ("confidence", "u1"), ("identity", "<u4"), ("deviation", "<u2"),
     ("is_selected", "<u2")]
)  # fmt: skip


class ShownPoints:
    """Whatever changes them returns the ids of the nodes that the page must fetch again."""

    def __init__(self, subject: Subject, disk: Path) -> None:
        self.ledger = Ledger(subject.folder) if subject.folder else None
        self.index, self.kinds = Index(subject, disk), Kinds(subject.taxonomy)
        self.selected: dict[Node, Ints] = {}
        self._subject = subject
        self._relabelled: dict[Node, Counter[int]] = {}  # How corrections change each node's counts.

    @property
    def corrections(self) -> list[Correction]:
        return list(self.ledger.corrections.values()) if self.ledger else []

    @property
    def selected_count(self) -> int:
        return sum(map(len, list(self.selected.values())))

    def read(self, node: Node) -> Array:
        points = self.index.read(node)
        if near := [each for each in self.corrections if meets(node, each.box_m - self._subject.frame.origin_m)]:
            points = points.copy()
            cloud = Cloud(np.ascontiguousarray(points["xyz_m"]), self._subject.frame)
            for correction in near:
                rows = correction.rows_in(cloud)
                points["class_id"][rows], points["concept_id"][rows] = self.label_of(correction)
                points["confidence"][rows] = 1
        return points

    def label_of(self, correction: Correction) -> tuple[int, int]:
        return correction.label_in(self._subject.taxonomy or correction.taxonomy)

    def vertices(self, node: Node, deviation: Callable[[Floats], Floats] | None) -> bytes:
        points = self.read(node)
        vertices = np.zeros(len(points), VERTEX)
        vertices["xyz_m"], vertices["colour"] = points["xyz_m"], points["colour"]
        vertices["confidence"] = np.nan_to_num(points["confidence"]).clip(0, 1) * 255
        vertices["identity"] = points["element_id"] << KIND_BITS | self.kinds.of(label_pairs(points))
        vertices["is_selected"][self.selected.get(node, [])] = 1
        if deviation:
            vertices["deviation"] = deviation(points["xyz_m"]) * 65535
        return vertices.tobytes()

    def counts(self) -> Counter[int]:
        """The points of each label pair, after corrections."""
        counts = self.index.counts.copy()
        for node in self._under(self.corrections) if self.index.tree else ():
            if (change := self._relabelled.get(node)) is None:
                change = tally(label_pairs(self.read(node)))
                change.subtract(tally(label_pairs(self.index.read(node))))
                self._relabelled[node] = change
            counts.update(change)
        return counts

    def select(self, reaches: Callable[[Node], bool], chooses: Callable[[Array], Mask], mode: str) -> list[int]:
        """Choose among all of the points, not only those drawn. `mode` is `replace`, `add` or `remove`."""
        selected = {} if mode == "replace" else self.selected.copy()
        total = sum(map(len, selected.values()))
        for node in self.index.reaching(reaches):
            is_chosen, earlier = chooses(self.read(node)), selected.pop(node, np.empty(0, np.int32))
            if mode == "remove":
                rows = earlier[~is_chosen[earlier]]
            else:
                is_chosen[earlier] = True
                rows = np.flatnonzero(is_chosen).astype(np.int32)
            if len(rows):
                selected[node] = rows
            if (total := total + len(rows) - len(earlier)) > MOST_SELECTED:
                raise HbimError(f"One correction holds at most {MOST_SELECTED:,} points. Select a smaller part.")
        return self._choose(selected)

    def deselect(self) -> list[int]:
        return self._choose({})

    def selected_xyz_m(self) -> Floats:
        if not self.selected:
            raise HbimError("No point is selected. Draw around some, or click an element.")
        return np.concatenate([self.index.read(node)["xyz_m"][rows] for node, rows in self.selected.items()])

    def changed_by(self, correction: Correction) -> list[int]:
        nodes = self._under([correction])
        self._relabelled = {node: change for node, change in list(self._relabelled.items()) if node not in nodes}
        return [node.start for node in nodes]

    def _under(self, corrections: Iterable[Correction]) -> set[Node]:
        boxes_m = [each.box_m - self._subject.frame.origin_m for each in corrections]
        return set(self.index.reaching(lambda node: any(meets(node, box_m) for box_m in boxes_m)) if boxes_m else ())

    def _choose(self, selected: dict[Node, Ints]) -> list[int]:
        earlier, self.selected = self.selected, selected
        return [node.start for node in earlier | selected if earlier.get(node) is not selected.get(node)]
