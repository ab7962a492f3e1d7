"""Train the cascade. Each stage learns from what the one before believed about blocks that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.isotonic import IsotonicRegression

from hbim.core.arrays import Floats, Ints
from hbim.core.progress import step
from hbim.core.resources import current
from hbim.core.spill import Shelf, in_turn
from hbim.geometry.density import sample_rows
from hbim.segmentation.forest.cascade import Cascade
from hbim.segmentation.forest.columns import Columns, gather
from hbim.segmentation.forest.growing import NEVER, Deadline
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.rows import Table, sample_by_class
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.forest.views import FOLDS, View, make_views
from hbim.segmentation.segmenter import Example


def train_cascade(
    examples: Sequence[Example], classes: int, recipe: Recipe, seed: int = 0, deadline: Deadline = NEVER
) -> Cascade:
    rng = np.random.default_rng(seed)
    grain_m, channels = recipe.scale_for([example.cloud for example in examples])
    shelf = Shelf(current().memory_bytes)
    views = make_views(examples, grain_m, channels, recipe.views, deadline.part(0.2), rng, shelf)
    trainer, stages = _Trainer(views, classes, recipe, rng), {}
    with step("Learning shapes"):
        columns = [view.scene.columns for view in views]
        stages["first"], beliefs = trainer.on_cells(columns, recipe.first_trees, deadline.part(0.2))
    if recipe.context_trees:
        with step("Learning context"):
            columns = [
                [*view.scene.columns, *shelf.put(view.scene.context(belief))]
                for view, belief in in_turn(zip(views, beliefs))
            ]
            stages["context"], beliefs = trainer.on_cells(columns, recipe.context_trees, deadline.part(0.4))
    beliefs = [view.scene.smoothed(belief) for view, belief in in_turn(zip(views, beliefs))]
    del columns
    spares: list[Stage] = []
    if recipe.border_trees:
        with step("Learning borders"):
            stages["border"], spares = trainer.on_grains(beliefs, deadline.part(0.5))
    with step("Calibrating"):
        count = 200_000 // len(examples)
        checks = [_check(view, belief, spares, count) for view, belief in in_turn(zip(views[: len(examples)], beliefs))]
    probability, is_right = np.hstack(checks)
    curve = IsotonicRegression(out_of_bounds="clip").fit(probability, is_right)
    return Cascade(grain_m, channels, stages, curve.predict(np.linspace(0, 1, 41)))


def _check(view: View, belief: Floats, spares: Sequence[Stage], count: int) -> Floats:
    """The best probability and whether it is right, for labelled grains classified without their own block."""
    grains = sample_rows(np.flatnonzero(view.grain_labels >= 0), count)
    cells = view.scene.pyramid.cell_of_grain[grains]
    probabilities, is_unsure = belief[cells], view.scene.is_unsure(belief)[cells]
    for fold, spare in enumerate(spares):
        chosen = is_unsure & (view.cell_folds[cells] == fold)
        probabilities[chosen] = spare.classify_lazily(partial(view.scene.of_grains, belief), grains[chosen])
    return np.array([probabilities.max(axis=1), probabilities.argmax(axis=1) == view.grain_labels[grains]])


@dataclass(frozen=True, slots=True)
class _Trainer:
    views: Sequence[View]
    classes: int
    recipe: Recipe
    rng: np.random.Generator

    def on_cells(
        self, columns: Sequence[Sequence[Columns]], trees: int, deadline: Deadline
    ) -> tuple[Stage, list[Floats]]:
        """A stage, and for each view what it would believe of cells whose block it had not seen."""
        rows = self._sample([view.cell_labels for view in self.views])
        stage, spares = self._grow(
            columns[0],
            np.vstack([gather(part, cells) for part, cells in in_turn(zip(columns, rows))]),
            np.concatenate([view.cell_labels[cells] for view, cells in zip(self.views, rows)]),
            np.concatenate([view.cell_folds[cells] for view, cells in zip(self.views, rows)]),
            trees,
            deadline,
        )
        beliefs = [np.empty((len(view.cell_folds), self.classes), np.float32) for view in self.views]
        for view, part, belief in in_turn(zip(self.views, columns, beliefs)):
            for fold, spare in enumerate(spares):
                cells = np.flatnonzero(view.cell_folds == fold)
                belief[cells] = spare.classify(part, cells)
        return stage, beliefs

    def on_grains(self, beliefs: Sequence[Floats], deadline: Deadline) -> tuple[Stage, list[Stage]]:
        """The border stage and its spares."""
        unsure = [
            np.where(view.scene.is_unsure(belief)[view.scene.pyramid.cell_of_grain], view.grain_labels, -1)
            for view, belief in in_turn(zip(self.views, beliefs))
        ]
        # A few sure grains too: the labels may be patches that touch no border, and every class must be known.
        extra = self._sample([view.grain_labels for view in self.views], 0.1)
        rows = [np.union1d(*both) for both in zip(self._sample(unsure), extra)]
        used = [(view, belief, grains) for view, belief, grains in zip(self.views, beliefs, rows) if len(grains)]
        columns = [view.scene.of_grains(belief, grains) for view, belief, grains in in_turn(used)]
        return self._grow(
            columns[0],
            np.vstack([gather(part, np.arange(len(grains))) for part, (_, _, grains) in zip(columns, used)]),
            np.concatenate([view.grain_labels[grains] for view, _, grains in used]),
            np.concatenate([view.cell_folds[view.scene.pyramid.cell_of_grain[grains]] for view, _, grains in used]),
            self.recipe.border_trees,
            deadline,
        )

    def _sample(self, labels: Sequence[Ints], share: float = 1.0) -> list[Ints]:
        return sample_by_class(labels, self.classes, round(share * self.recipe.rows), self.recipe.balance, self.rng)

    def _grow(
        self, layout: Sequence[Columns], matrix: Floats, labels: Ints, folds: Ints, trees: int, deadline: Deadline
    ) -> tuple[Stage, list[Stage]]:
        """A stage from all rows, and a smaller spare without each fold."""
        table, spares = Table(layout, matrix, labels, self.classes, self.recipe), []
        for fold in range(FOLDS):
            # A class that lies in this fold alone stays in: unlearnt, it would teach the next stage to ignore it.
            is_used = (folds != fold) | ~np.isin(labels, labels[folds != fold])
            spares.append(table.grow(is_used * 1.0, max(trees // 4, 4), self.rng, deadline.part(0.15)))
        return table.grow(np.ones(len(labels)), trees, self.rng, deadline), spares
