"""The rows that trees learn from."""

import threading
from collections.abc import Sequence

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from hbim.core.arrays import Floats, Ints
from hbim.segmentation.forest.columns import COLOUR, GEOMETRY, Columns, channels_of, names_of
from hbim.segmentation.forest.growing import Deadline, Fitted, grow_stage
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.stage import Stage

_MEMORABLE = ("height", "sight", "surface", "object")


def sample_by_class(
    labels: Sequence[Ints], classes: int, rows: int, balance: float, rng: np.random.Generator
) -> list[Ints]:
    """At most about `rows` labelled rows from among several arrays, with rare classes favoured."""
    counts = np.sum([np.bincount(each + 1, minlength=classes + 1) for each in labels], axis=0)[1:]
    wanted = counts**balance
    chance = np.append(rows * wanted / max(wanted.sum(), 1) / np.maximum(counts, 1), 0)
    return [np.flatnonzero(rng.random(len(each), np.float32) < chance[each]) for each in labels]


class Table:
    """Labelled rows of features, of which each tree is shown only some families."""

    def __init__(self, layout: Sequence[Columns], matrix: Floats, labels: Ints, classes: int, recipe: Recipe) -> None:
        self._names, self._labels, self._classes, self._recipe = names_of(layout), labels, classes, recipe
        self._by_column, self._needs = np.ascontiguousarray(matrix.T), channels_of(layout)
        self._families = np.array([name.partition(".")[0] for name in self._names])

    def _columns(self, number: int, rng: np.random.Generator) -> Ints:
        every = int(np.bitwise_or.reduce(self._needs))
        channels = (every, GEOMETRY, every & ~COLOUR or every, every & COLOUR or every)[
            number % self._recipe.blind_every
        ]
        # A few buildings can be told apart by their heights or surfaces alone. Trees denied those must learn more.
        denied = [family for family in _MEMORABLE if rng.random() < self._recipe.denial]
        return np.flatnonzero(
            (self._needs & ~channels == 0) & ~np.isin(self._families, [*denied, *self._recipe.without])
        )

    def grow(self, weights: Floats, trees: int, rng: np.random.Generator, deadline: Deadline) -> Stage:
        """Extremely randomised trees on the rows that have weight."""
        seed, recipe = int(rng.integers(1 << 30)), self._recipe
        shown = [self._columns(number, rng) for number in range(trees)]
        own = threading.local()

        def fit(number: int) -> Fitted:
            tree = ExtraTreeClassifier(
                max_features=recipe.tries, min_samples_leaf=recipe.leaf_rows, random_state=seed + number
            )
            if not hasattr(own, "room"):  # New memory for each tree would cost ten times the copying.
                own.room = np.empty_like(self._by_column)
            columns = self._by_column.take(shown[number], 0, own.room[: len(shown[number])], "clip")
            tree.fit(columns.T, self._labels, sample_weight=weights, check_input=False)
            return tree, shown[number], tree.classes_

        return grow_stage(self._names, self._classes, fit, trees, deadline)
