"""What each ingredient of the default forest adds: the mIoU on each real test set without it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, Figure
from hbim.clouds import read_scan
from hbim.segmentation.deciding import decide
from hbim.segmentation.forest.cascade import Cascade, Forest
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.training import train_cascade
from hbim.segmentation.learning import examples_of
from hbim.segmentation.model import Model
from hbim.segmentation.scoring import count_pairs, score
from hbim.taxonomy import load_taxonomy

RETRAINED = {
    "without the context stage": Recipe(context_trees=0),
    "without rays and surfaces": Recipe(without=("sight", "surface")),
    "without heights": Recipe(without=("height",)),
    "with one view": Recipe(views=1),
}


def _figures_of(folder: Path) -> Iterator[Figure]:
    taxonomy, train, test = (
        load_taxonomy(folder / "classes.csv"),
        *(read_scan(folder / f"{n}.laz") for n in ("train", "test")),
    )
    examples, class_ids = examples_of([(train.cloud(), train.labels("label", taxonomy))], taxonomy)
    cloud, truth = test.cloud(), test.labels("label", taxonomy)

    def figure(name: str, cascade: Cascade) -> Figure:
        labels = decide(cascade.predict(cloud), Model(name, Forest((cascade,)), taxonomy, class_ids, {}), taxonomy)
        scores, is_scored = score(count_pairs(truth, labels.class_ids, taxonomy), taxonomy), truth > 0
        surplus = (labels.confidence - (labels.class_ids == truth))[is_scored]
        error = np.abs(np.bincount((labels.confidence[is_scored] * 10).astype(int), surplus)).sum() / len(surplus)
        return Figure(
            f"{folder.name}, {name}: mIoU", scores.miou, detail=f"OA {scores.oa:.1f}; calibration error {error:.1%}"
        )

    default = train_cascade(examples, len(class_ids), Recipe())
    yield figure("the default", default)
    yield figure(
        "without the border stage", replace(default, stages={n: default.stages[n] for n in ("first", "context")})
    )
    if default.channels:
        yield figure("on a target without colour, intensity or returns", replace(default, channels=0))
    for name, recipe in RETRAINED.items():
        yield figure(name, train_cascade(examples, len(class_ids), recipe))


def figures(scratch: Path) -> Iterator[Figure]:
    for name in ("facades", "delft", "farm"):
        yield from _figures_of(DATA / "real" / name)
