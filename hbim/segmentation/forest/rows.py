"""The rows that trees learn from."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from hbim.core.arrays import Floats, Ints
from hbim.segmentation.forest.columns import COLOUR, GEOMETRY, Columns, channels_of, names_of
from hbim.segmentation.forest.growing import Deadline, Fitted, grow_stage
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.stage import Stage

_BALANCE = 0.3  # A class gets rows in proportion to this power of its size.


def sample_by_class(labels: Sequence[Ints], classes: int, rows: int, rng: np.random.Generator) -> list[Ints]:
    """At most about `rows` labelled rows from among several arrays, with rare classes favoured."""
    counts = np.sum([np.bincount(each + 1, minlength=classes + 1) for each in labels], axis=0)[1:]
    wanted = counts**_BALANCE
    chance = np.append(rows * wanted / max(wanted.sum(), 1) / np.maximum(counts, 1), 0)
    return [np.flatnonzero(rng.random(len(each), np.float32) < chance[each]) for each in labels]


class Table:
    """Labelled rows of features, laid out for each mix of channels that some of the trees are limited to."""

    def __init__(self, layout: Sequence[Columns], matrix: Floats, labels: Ints, classes: int, recipe: Recipe) -> None:
        self._names, self._labels, self._classes, self._recipe = names_of(layout), labels, classes, recipe
        needs = channels_of(layout)
        every = int(np.bitwise_or.reduce(needs))
        self._turns = (every, GEOMETRY, every, every & COLOUR or every)[: recipe.blind_every]
        is_wanted = np.array([name.partition(".")[0] not in recipe.without for name in self._names])
        self._columns = {each: np.flatnonzero(is_wanted & (needs & ~each == 0)) for each in self._turns}
        self._matrices = {each: np.asfortranarray(matrix[:, columns]) for each, columns in self._columns.items()}

    def grow(self, weights: Floats, trees: int, rng: np.random.Generator, deadline: Deadline) -> Stage:
        """Extremely randomised trees on the rows that have weight."""
        seed, recipe = int(rng.integers(1 << 30)), self._recipe

        def fit(number: int) -> Fitted:
            channels = self._turns[number % len(self._turns)]
            tree = ExtraTreeClassifier(
                max_features=recipe.tries, min_samples_leaf=recipe.leaf_rows, random_state=seed + number
            )
            tree.fit(self._matrices[channels], self._labels, sample_weight=weights, check_input=False)
            return tree, self._columns[channels], tree.classes_

        return grow_stage(self._names, self._classes, fit, trees, deadline)
