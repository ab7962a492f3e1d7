"""The starter model's recipe. `python -m hbim.pipeline.starter` trains it on generated scenes alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hbim import __version__
from hbim.core.cloud import Cloud
from hbim.core.progress import show_progress, step
from hbim.segmentation.forest.cascade import Forest
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.training import train_cascade
from hbim.segmentation.learning import Labelled, examples_of
from hbim.segmentation.model import STARTER, Model
from hbim.synthetic.echoes import returns_of
from hbim.synthetic.scanning import GeneratedScan
from hbim.synthetic.scenes import buildings, hamlet, interior, town
from hbim.taxonomy import hub

FIRST_SEED = 1000  # Seeds below are left for the demo and the tests.
_CLOSE = Recipe(
    first_trees=28,
    context_trees=36,
    border_trees=16,
    rows=300_000,
    views=1,
    grain_m=0.036,
    leaf_rows=9,
    blind_every=2,
    denial=0.15,
    balance=0.45,
)
_AERIAL = replace(_CLOSE, first_trees=24, context_trees=32, border_trees=16, rows=60_000, grain_m=0.24, blind_every=4)

Scenes = tuple[Callable[[int, float], GeneratedScan], int, tuple[float, float]]  # A generator, a count and spacings.
_RECIPES: list[tuple[Recipe, list[Scenes]]] = [
    (_CLOSE, [(buildings, 54, (0.028, 0.055)), (interior, 30, (0.028, 0.06)), (hamlet, 15, (0.05, 0.1))]),
    (_AERIAL, [(town, 30, (0.2, 0.5)), (hamlet, 9, (0.11, 0.25))]),
]


def _generate(scenes: list[Scenes], has_returns: bool) -> list[Labelled]:
    labelled: list[Labelled] = []
    with step("Generating scenes", sum(count for _, count, _ in scenes)) as advance:
        for generator, count, spacings_m in scenes:
            for spacing_m in np.geomspace(*spacings_m, count):
                scan = generator(FIRST_SEED + len(labelled), spacing_m)
                returns = returns_of(scan, np.random.default_rng(len(labelled))) if has_returns else None
                cloud = Cloud(scan.xyz_m.astype(np.float32), colour=scan.colour, returns=returns)
                labelled.append((cloud, scan.concept_ids))
                advance()
    return labelled


def train_starter() -> Model:
    """One cascade for tripod and drone scans, and one for airborne ones."""
    sets = [_generate(scenes, has_returns=recipe is not _CLOSE) for recipe, scenes in _RECIPES]
    examples, class_ids = examples_of([each for labelled in sets for each in labelled], hub())
    cascades = []
    for (recipe, _), labelled in zip(_RECIPES, sets):
        cascades.append(train_cascade(examples[: len(labelled)], len(class_ids), recipe))
        examples = examples[len(labelled) :]
    settings = {"method": "rf", "trained_on": "generated scenes", "hbim": __version__}
    return Model("starter", Forest(tuple(cascades)), hub(), class_ids, settings)


if __name__ == "__main__":
    with show_progress():
        train_starter().save(STARTER)
