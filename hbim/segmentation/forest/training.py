"""Train the cascade. Each stage learns from what the one before believed about blocks that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.tree import ExtraTreeClassifier

from hbim.core.arrays import Floats, Ints
from hbim.core.progress import step
from hbim.geometry.density import sample_rows, spacing_m
from hbim.segmentation.forest.cascade import Cascade
from hbim.segmentation.forest.columns import COLOUR, GEOMETRY, Columns, channels_of, gather, names_of
from hbim.segmentation.forest.features.appearance import channels_in
from hbim.segmentation.forest.growing import NEVER, Deadline, Fitted, grow_stage
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.forest.views import FOLDS, View, make_views
from hbim.segmentation.segmenter import Example

_FINEST_GRAIN_M = 0.025
_BALANCE = 0.3  # A class gets rows in proportion to this power of its size.


@dataclass(frozen=True, slots=True)
class Recipe:
    """The trees of each stage (0 leaves it out), the rows that they learn from and the views that those come from.

    The grain is `grain_spacings` times the scan's spacing unless `grain_m` fixes it. A split tries the share `tries`
    of the features. `without` names families of features to leave out, to measure what they add.
    """

    first_trees: int = 24
    context_trees: int = 40
    border_trees: int = 16
    rows: int = 70_000
    views: int = 9
    grain_spacings: float = 0.7
    grain_m: float | None = None
    leaf_rows: int = 2
    tries: float = 0.15
    without: tuple[str, ...] = ()


PRESETS = {
    "default": Recipe(),
    "fast": Recipe(first_trees=16, context_trees=0, border_trees=8, rows=50_000, views=6, grain_spacings=1.2),
}


def train_cascade(
    examples: Sequence[Example], classes: int, recipe: Recipe, seed: int = 0, deadline: Deadline = NEVER
) -> Cascade:
    rng = np.random.default_rng(seed)
    spacing = float(np.median([spacing_m(example.cloud.xyz_m) for example in examples]))
    grain_m = recipe.grain_m or max(recipe.grain_spacings * spacing, _FINEST_GRAIN_M)
    channels = int(np.bitwise_and.reduce([channels_in(example.cloud) for example in examples]))
    views = make_views(examples, grain_m, channels, recipe.views, deadline.part(0.2), rng)
    trainer, stages = _Trainer(views, classes, channels, recipe, rng), {}
    with step("Learning shapes"):
        columns = [view.scene.columns for view in views]
        stages["first"], beliefs = trainer.on_cells(columns, recipe.first_trees, deadline.part(0.2))
    if recipe.context_trees:
        with step("Learning context"):
            columns = [view.scene.with_context(belief) for view, belief in zip(views, beliefs)]
            stages["context"], beliefs = trainer.on_cells(columns, recipe.context_trees, deadline.part(0.4))
    beliefs = [view.scene.smoothed(belief) for view, belief in zip(views, beliefs)]
    spares: list[Stage] = []
    if recipe.border_trees:
        with step("Learning borders"):
            stages["border"], spares = trainer.on_grains(beliefs, deadline.part(0.5))
    with step("Calibrating"):
        count = 200_000 // len(examples)
        checks = [_check(view, belief, spares, count) for view, belief in zip(views[: len(examples)], beliefs)]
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
    channels: int
    recipe: Recipe
    rng: np.random.Generator

    def on_cells(
        self, columns: Sequence[Sequence[Columns]], trees: int, deadline: Deadline
    ) -> tuple[Stage, list[Floats]]:
        """A stage, and for each view what it would believe of cells whose block it had not seen."""
        rows = self._sample([view.cell_labels for view in self.views])
        stage, spares = self._grow(
            columns[0],
            np.vstack([gather(part, cells) for part, cells in zip(columns, rows)]),
            np.concatenate([view.cell_labels[cells] for view, cells in zip(self.views, rows)]),
            np.concatenate([view.cell_folds[cells] for view, cells in zip(self.views, rows)]),
            trees,
            deadline,
        )
        beliefs = [np.empty((len(view.cell_folds), self.classes), np.float32) for view in self.views]
        for view, part, belief in zip(self.views, columns, beliefs):
            for fold, spare in enumerate(spares):
                cells = np.flatnonzero(view.cell_folds == fold)
                belief[cells] = spare.classify(part, cells)
        return stage, beliefs

    def on_grains(self, beliefs: Sequence[Floats], deadline: Deadline) -> tuple[Stage, list[Stage]]:
        """The border stage and its spares."""
        unsure = [
            np.where(view.scene.is_unsure(belief)[view.scene.pyramid.cell_of_grain], view.grain_labels, -1)
            for view, belief in zip(self.views, beliefs)
        ]
        # A few sure grains too: the labels may be patches that touch no border, and every class must be known.
        extra = self._sample([view.grain_labels for view in self.views], 0.1)
        rows = [np.union1d(*both) for both in zip(self._sample(unsure), extra)]
        used = [(view, belief, grains) for view, belief, grains in zip(self.views, beliefs, rows) if len(grains)]
        columns = [view.scene.of_grains(belief, grains) for view, belief, grains in used]
        return self._grow(
            columns[0],
            np.vstack([gather(part, np.arange(len(grains))) for part, (_, _, grains) in zip(columns, used)]),
            np.concatenate([view.grain_labels[grains] for view, _, grains in used]),
            np.concatenate([view.cell_folds[view.scene.pyramid.cell_of_grain[grains]] for view, _, grains in used]),
            self.recipe.border_trees,
            deadline,
        )

    def _sample(self, labels: Sequence[Ints], share: float = 1.0) -> list[Ints]:
        """Rows of each view, with rare classes favoured."""
        counts = np.sum([np.bincount(each + 1, minlength=self.classes + 1) for each in labels], axis=0)[1:]
        wanted = counts**_BALANCE
        chance = np.append(share * self.recipe.rows * wanted / max(wanted.sum(), 1) / np.maximum(counts, 1), 0)
        return [np.flatnonzero(self.rng.random(len(each), np.float32) < chance[each]) for each in labels]

    def _grow(
        self, layout: Sequence[Columns], matrix: Floats, labels: Ints, folds: Ints, trees: int, deadline: Deadline
    ) -> tuple[Stage, list[Stage]]:
        """A stage from all rows, and a smaller spare without each fold."""
        names, needs, recipe = names_of(layout), channels_of(layout), self.recipe
        is_wanted = np.array([name.partition(".")[0] not in recipe.without for name in names])
        # Every fourth tree does without appearance, and is what a scan that lacks it is left with.
        pattern = (self.channels, GEOMETRY, self.channels, self.channels & COLOUR or self.channels)
        subsets = {each: np.flatnonzero(is_wanted & (needs & ~each == 0)) for each in pattern}
        tables = {each: np.asfortranarray(matrix[:, subset]) for each, subset in subsets.items()}

        def fit(weights: Floats, seed: int, number: int) -> Fitted:
            each = pattern[number % len(pattern)]
            tree = ExtraTreeClassifier(
                max_features=recipe.tries, min_samples_leaf=recipe.leaf_rows, random_state=seed + number
            )
            tree.fit(tables[each], labels, sample_weight=weights, check_input=False)
            return tree, subsets[each], tree.classes_

        def stage(weights: Floats, count: int, deadline: Deadline) -> Stage:
            return grow_stage(
                names, self.classes, partial(fit, weights, int(self.rng.integers(1 << 30))), count, deadline
            )

        spares = []
        for fold in range(FOLDS):
            # A class that lies in this fold alone stays in: unlearnt, it would teach the next stage to ignore it.
            is_used = (folds != fold) | ~np.isin(labels, labels[folds != fold])
            spares.append(stage(is_used * 1.0, max(trees // 4, 4), deadline.part(0.15)))
        return stage(np.ones(len(labels)), trees, deadline), spares
