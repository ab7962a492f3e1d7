"""The page's requests about one state of a subject. A new run into the folder makes a new edition."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hbim.core.arrays import Array, Mask
from hbim.core.errors import HbimError
from hbim.pipeline.correcting import Correction, Ledger
from hbim.pipeline.recipes import read_recipe
from hbim.taxonomy import Taxonomy, built_in_names, load_taxonomy
from hbim.viewer.cards import Card, element_cards, point_card
from hbim.viewer.index import label_pairs, meets
from hbim.viewer.labels import ShownPoints
from hbim.viewer.lasso import Lasso
from hbim.viewer.queries import Queries
from hbim.viewer.scenery import Scenery
from hbim.viewer.subject import Subject

Data = dict[str, Any]


class Edition:
    """A taxonomy is named by its place in `taxonomies`, since the user's may have the name of a built-in one."""

    REQUESTS = ("outline", "triangles", "nodes", "vertices", "legend", "cards", "floor", "query")
    EDITS = ("select_lasso", "select_element", "deselect", "correct", "undo", "redo")

    def __init__(self, subject: Subject, shown: Taxonomy | None, disk: Path) -> None:
        recipe = read_recipe(subject.folder) if subject.folder else None
        self.subject, self.key, self.points = subject, secrets.token_hex(8), ShownPoints(subject, disk)
        self._queries = Queries(subject.folder) if subject.folder else None
        self.revision = 0
        self.taxonomies: list[Taxonomy] = []
        for each in (subject.taxonomy, shown, *map(load_taxonomy, built_in_names())) if subject.taxonomy else ():
            if each and each not in self.taxonomies:
                self.taxonomies.append(each)
        self._opened_under = self.taxonomies.index(shown) if shown in self.taxonomies else 0
        self._fitted = recipe.corrections if recipe else ()
        self._whole_elements: set[int] = set()

    def close(self) -> None:
        if self._queries:
            self._queries.close()
        self.points.index.close()

    def status(self) -> Data:
        index, ledger = self.points.index, self.points.ledger
        names = tuple(ledger.corrections) if ledger else ()
        return {
            "edition": self.key,
            "revision": self.revision,
            "read": index.points_read,
            "sorted": index.tree is not None,
            "failure": index.failure,
            "selected": self.points.selected_count,
            "corrections": [
                [len(each.xyz_m), each.taxonomy.name_of(each.class_id)] for each in self.points.corrections
            ],
            "canRedo": bool(ledger and ledger.can_redo),
            "isFitted": names == self._fitted,
        }

    def outline(self) -> Data:
        subject = self.subject
        about: Data = {
            "name": subject.name,
            "count": subject.count,
            "isRun": subject.site is not None,
            "hasConfidence": subject.has_confidence,
            "taxonomies": [[each.name, each.title] for each in self.taxonomies],
            "taxonomy": self._opened_under,
        }
        if subject.box_m is not None:
            return about | {"box": subject.box_m.tolist()}
        from hbim.query.catalogue import named_queries, query_text

        queries = [[name, asks, query_text(name)] for name, asks in named_queries().items()]
        return about | self._scenery.outline() | {"queries": queries}

    def triangles(self) -> bytes:
        return self._scenery.triangles()

    def nodes(self) -> Data:
        """The tree from its root; or, until it is built, the pieces of the preview."""
        index = self.points.index
        tree = index.tree
        nodes = tree.root.walk() if tree else [node for key, node in index.nodes.items() if key < 0]
        listed = [
            {"id": node.start, "count": node.count, "spacing": node.spacing_m, "box": node.box_m.round(3).tolist(),
             "children": [child.start for child in node.children]}
            for node in nodes
        ]  # fmt: skip
        return {"isTree": tree is not None, "spacing": index.spacing_m, "nodes": listed}

    def vertices(self, node: int, deviation: bool = False) -> bytes:
        return self.points.vertices(self.points.index.nodes[node], self._scenery.deviation if deviation else None)

    def legend(self, taxonomy: int) -> Data:
        elements = self.points.kinds.of(np.array(self._element_pairs(), np.uint32)).tolist()
        return self.points.kinds.legend(self.taxonomies[taxonomy], self.points.counts()) | {"elements": [0, *elements]}

    def cards(self, position: list[float] | None, element: int, kind: int, taxonomy: int) -> list[Card]:
        """About what was clicked: a point of some `kind`, or else the model's surface."""

        def class_of(pair: int) -> str:
            shown = self.taxonomies[taxonomy]
            return shown.name_of(self.points.kinds.class_in(pair, shown))

        own, cards = self.subject.taxonomy, []
        if element and own:
            cards = element_cards(self._scenery, element, own, class_of(self._element_pairs()[element - 1]))
        named = class_of(self.points.kinds.pairs[kind]) if kind and own else None
        return [*cards, point_card(self.subject, np.array(position), named)] if position else cards

    def floor(self, position: list[float]) -> float | None:
        return self.points.index.floor_m(*position) if self.points.index.tree else None

    def query(self, sparql: str) -> Data:
        scenery = self._scenery  # It refuses a bare scan.
        assert self._queries
        answer = self._queries.answer(sparql)
        meant = [scenery.meant_by(words) for words in answer["words"]]
        rows, elements = list(zip(answer["cells"], meant)), sorted(set().union(*meant))
        return {"columns": answer["columns"], "rows": rows, "count": len(meant), "elements": elements}

    def select_lasso(self, lasso: Data, hidden: list[int], mode: str) -> Data:
        """`hidden` are the kinds that are switched off."""
        outline, hidden_pairs = Lasso.from_data(lasso), [self.points.kinds.pairs[kind] for kind in hidden]

        def chooses(points: Array) -> Mask:
            return outline.holds(points["xyz_m"]) & ~np.isin(label_pairs(points), hidden_pairs)

        changed = self.points.select(outline.reaches, chooses, mode)
        if mode != "add":
            self._whole_elements = set()
        return {"changed": changed}

    def select_element(self, element: int, mode: str) -> Data:
        chosen = self._scenery.site.elements[element - 1]
        if not chosen.survey.points:
            raise HbimError(f"{chosen.name} was inferred, and has no points to correct. Draw around those near it.")
        margin_m = 1 + 10 * (chosen.survey.p95_m or 0)
        box_m = self._scenery.scene.boxes_m[element - 1] + [[-margin_m], [margin_m]]
        changed = self.points.select(lambda node: meets(node, box_m), lambda each: each["element_id"] == element, mode)
        others = set() if mode == "replace" else self._whole_elements
        self._whole_elements = others - {element} if mode == "remove" else others | {element}
        return {"changed": changed}

    def deselect(self) -> Data:
        self._whole_elements = set()
        return {"changed": self.points.deselect()}

    def correct(self, taxonomy: int, class_id: int) -> Data:
        ledger, shown, elements = self._ledger, self.taxonomies[taxonomy], self._scenery.site.elements
        shown.require_ids([class_id])
        whole = tuple(elements[number - 1].global_id for number in sorted(self._whole_elements))
        correction = Correction(shown, class_id, self.points.selected_xyz_m(), self.subject.frame.origin_m, whole)
        ledger.add(correction)
        self.deselect()
        own, text = self.taxonomies[0], f"Saved: {len(correction.xyz_m):,} points are {shown.name_of(class_id)}."
        if shown is not own:
            text += f" In the run's taxonomy, {own.name}, that is {own.name_of(correction.label_in(own)[0])}."
        return {"changed": self.points.changed_by(correction), "text": text}

    def undo(self) -> Data:
        self.points.index.whole()
        correction = self._ledger.undo()
        return {"changed": self.points.changed_by(correction), "text": f"Undone, for {len(correction.xyz_m):,} points."}

    def redo(self) -> Data:
        self.points.index.whole()
        correction = self._ledger.redo()
        return {"changed": self.points.changed_by(correction), "text": f"Redone, for {len(correction.xyz_m):,} points."}

    def _element_pairs(self) -> list[int]:
        """Each element's class and concept. One that was corrected whole shows its new class until the refit."""
        ledger, elements = self.points.ledger, self.subject.site.elements if self.subject.site else ()
        waiting = [each for name, each in ledger.corrections.items() if name not in self._fitted] if ledger else []
        given = {key: self.points.label_of(each) for each in waiting for key in each.elements}
        labels = (given.get(each.global_id, (each.class_id, each.concept_id)) for each in elements)
        return [class_id << 16 | concept_id for class_id, concept_id in labels]

    @property
    def _ledger(self) -> Ledger:
        if self.points.ledger is None:
            raise HbimError("Corrections are kept beside a run. Make one with `hbim run`, and view its folder.")
        return self.points.ledger

    @cached_property
    def _scenery(self) -> Scenery:
        if self.subject.site is None or self.subject.taxonomy is None:
            raise HbimError("A scan has no model. Make one with `hbim run`, and view its folder.")
        return Scenery(self.subject.site, self.subject.taxonomy)
