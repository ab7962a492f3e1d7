"""Kinds: the pairs of class and concept that points and elements have.

The page colours and hides by kind, so another taxonomy is only another small table.
"""

import threading
from collections import Counter
from typing import Any

import numpy as np

from hbim.core.arrays import Ints
from hbim.core.errors import HbimError
from hbim.export.classes import UNLABELLED_COLOUR
from hbim.taxonomy import Taxonomy
from hbim.taxonomy.mapping import map_labelled

KIND_BITS = 12


class Kinds:
    """Numbers each pair, `class << 16 | concept`, when it is first met. Kind 0 is the empty sky."""

    def __init__(self, taxonomy: Taxonomy | None) -> None:
        self.taxonomy, self.pairs, self._lock = taxonomy, [0], threading.Lock()
        self._numbers: dict[int, int] = {}

    def of(self, pairs: Ints) -> Ints:
        distinct = np.unique(pairs)
        with self._lock:
            for pair in distinct.tolist():
                if pair not in self._numbers:
                    if len(self.pairs) >> KIND_BITS:
                        raise HbimError(f"The viewer shows at most {len(self.pairs) - 1} classes. Roll some up.")
                    self._numbers[pair] = len(self.pairs)
                    self.pairs.append(pair)
        return np.array([self._numbers[pair] for pair in distinct.tolist()], np.uint32)[
            np.searchsorted(distinct, pairs)
        ]

    def class_in(self, pair: int, shown: Taxonomy) -> int:
        class_id, concept_id = divmod(pair, 1 << 16)
        if self.taxonomy is None or self.taxonomy is shown:
            return class_id
        answer = map_labelled(class_id, concept_id, self.taxonomy, shown)
        return answer.class_id if answer else shown.unlabelled_id

    def legend(self, shown: Taxonomy, counts: Counter[int]) -> dict[str, Any]:
        """The classes of a taxonomy, and each kind's class and points."""
        self.of(np.array(list(counts), np.uint32))
        pairs = self.pairs.copy()
        classes = [
            {"id": each.id, "name": str(each), "parent": each.parent_id, "colour": each.colour, "note": each.definition}
            for each in shown.classes
        ]
        classes.append({"id": shown.unlabelled_id, "name": "Unlabelled", "parent": None, "colour": UNLABELLED_COLOUR})
        kinds = [{"class": self.class_in(pair, shown), "points": counts[pair]} for pair in pairs[1:]]
        return {"classes": classes, "kinds": [None, *kinds], "credit": shown.credit}
