"""Train the Uniclass study's hierarchy with its forest settings and its resampling."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import EditedNearestNeighbours, RandomUnderSampler
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hbim.clouds.tables import load_cloud, save_cloud
from hbim.core.arrays import Floats, Ints
from hbim.core.progress import step
from hbim.core.resources import scratch_folder
from hbim.core.tasks import by_path, running
from hbim.segmentation.forest.columns import gather, names_of
from hbim.segmentation.forest.features.study import study_columns
from hbim.segmentation.forest.growing import Deadline, Fitted, grow_stage
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.forest.tiers import Tiers, children_by_parent, subsample
from hbim.segmentation.segmenter import Example, Lineage

_TREES = 200
_ROWS_PER_CLASS = 5000  # A tree of depth 8 has at most 256 leaves, and gains nothing from more.


def train_tiers(
    examples: Sequence[Example], lineages: tuple[Lineage, ...], resampling: str, seed: int, deadline: Deadline
) -> Tiers:
    """A label teaches every tier down to its own, so labels may be given at any tier."""
    depth, rng = max(map(len, lineages)), np.random.default_rng(seed)
    stages: dict[int, Stage] = {}
    families = [{p: ids for p, ids in children_by_parent(lineages, t).items() if len(ids) > 1} for t in range(depth)]
    forests, tiers = sum(map(len, families)), [tier for tier, family in enumerate(families) if family]
    ids_by_tier = np.array([*((*lineage, *[-1] * depth)[:depth] for lineage in lineages), [-1] * depth]).T
    with scratch_folder() as folder:
        shared = [
            by_path(each, folder / f"{number}.npz", partial(save_cloud, each.cloud, labels=each.labels), _example_in)
            for number, each in enumerate(examples)
        ]
        tasks = [(each, tier, ids_by_tier[tier], int(rng.integers(1 << 30))) for tier in tiers for each in shared]
        with running("Describing the points", _rows, tasks, folder) as results:
            described = list(results)
    names = min((names for names, _, _ in described), key=len)  # Colour counts only if every example has it.
    for number, tier in enumerate(tiers):
        with step(f"Learning tier {tier + 1}"):
            parts = described[number * len(examples) : (number + 1) * len(examples)]
            matrix = np.vstack([values[:, : len(names)] for _, values, _ in parts])
            ids, family = np.concatenate([each for _, _, each in parts]), families[tier]
            for parent, children in family.items():
                rows = np.isin(ids, children)
                features, labels = _balanced(matrix[rows], np.searchsorted(children, ids[rows]), resampling, seed)
                fit = partial(_fit_tree, np.asfortranarray(features, np.float32), labels, int(rng.integers(1 << 30)))
                share = 0.9 / (forests - len(stages))
                stages[parent] = grow_stage(names, len(children), fit, _TREES, deadline.part(share))
    return Tiers(lineages, stages)


def _example_in(path: Path) -> Example:
    cloud, more = load_cloud(path)
    return Example(cloud, more["labels"])


def _rows(example: Example, tier: int, id_of_label: Ints, seed: int) -> tuple[list[str], Floats, Ints]:
    """The names and values of the features, and the class ids, for rows of every class."""
    kept, voxel_of_point = subsample(example.cloud, tier)
    labels, is_labelled = example.labels[kept], example.labels >= 0
    # A class so small that no kept point has it takes over the voxels that its points lie in.
    is_lost = is_labelled & ~np.isin(example.labels, labels)
    labels[voxel_of_point[is_lost]] = example.labels[is_lost]
    tier_ids, rng = id_of_label[labels], np.random.default_rng(seed)
    chosen = [rng.permutation(np.flatnonzero(tier_ids == each)) for each in np.unique(tier_ids) if each >= 0]
    rows = np.concatenate([np.empty(0, int), *(each[:_ROWS_PER_CLASS] for each in chosen)])
    columns = study_columns(example.cloud.take(kept))
    return names_of(columns), gather(columns, rows), tier_ids[rows]


def _balanced(matrix: Floats, labels: Ints, resampling: str, seed: int) -> tuple[Floats, Ints]:
    """Under-sample the common classes and fill the rare ones by SMOTE; `enn` then drops rows among other classes."""
    counts = dict(zip(*np.unique(labels, return_counts=True)))
    if len(counts) < 2:
        return matrix, labels
    size = min(max(counts.values()), _ROWS_PER_CLASS)
    scaler = StandardScaler().fit(matrix)  # Neighbours in raw features would be neighbours in density alone.
    fewer = RandomUnderSampler(sampling_strategy={c: min(n, size) for c, n in counts.items()}, random_state=seed)
    scaled, labels = fewer.fit_resample(scaler.transform(matrix), labels)
    if rare := {c: size for c, n in counts.items() if 5 < n < size}:
        scaled, labels = SMOTE(sampling_strategy=rare, random_state=seed).fit_resample(scaled, labels)
    if resampling == "enn" and size > 3:
        scaled, labels = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode").fit_resample(scaled, labels)
    return scaler.inverse_transform(scaled), labels


def _fit_tree(features: Floats, labels: Ints, seed: int, number: int) -> Fitted:
    draws = np.random.default_rng(seed + number).integers(len(labels), size=len(labels))
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_depth=8,
        min_samples_leaf=6,
        min_samples_split=12,
        max_features="sqrt",
        random_state=seed + number,
    )
    tree.fit(features, labels, sample_weight=np.bincount(draws, minlength=len(labels)) * 1.0, check_input=False)
    return tree, np.arange(features.shape[1]), tree.classes_
