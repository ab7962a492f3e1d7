"""From labelled clouds to a model, and to its cross-validated scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from hbim import __version__
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.segmentation.deciding import decide
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.evaluation import Evaluation
from hbim.segmentation.folds import balanced_folds, octree_blocks
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.model import Model, lineages_of
from hbim.segmentation.routing import routed_labels
from hbim.segmentation.scoring import count_pairs, score, score_tiers
from hbim.segmentation.segmenter import Example, Segmenter
from hbim.segmentation.settings import Settings
from hbim.taxonomy import Taxonomy, map_class

Labelled = tuple[Cloud, Ints]  # A cloud and each point's class id.
MOST_CLASSES = 200


def examples_of(
    labelled: Sequence[Labelled], taxonomy: Taxonomy, also: Sequence[int] = ()
) -> tuple[list[Example], tuple[int, ...]]:
    """The clouds that have labels, with their classes numbered from 0, and the id of each number, `also` these."""
    present = [set(np.flatnonzero(np.bincount(ids)).tolist()) - {taxonomy.unlabelled_id} for _, ids in labelled]
    class_ids = tuple(sorted(set(also).union(*present) - {taxonomy.unlabelled_id}))
    if len(class_ids) < 2 or not any(present):
        held = f"only {taxonomy.name_of(class_ids[0])}" if any(present) else "no class"
        raise HbimError(f"The labels hold {held}, and training needs two or more. Check the label field and taxonomy.")
    if len(class_ids) > MOST_CLASSES:
        raise HbimError(
            f"The labels hold {len(class_ids)} classes; the limit is {MOST_CLASSES}. Roll them up with --tier."
        )
    number_of = np.full(1 << 16, -1, np.int16)
    number_of[list(class_ids)] = range(len(class_ids))
    return [Example(cloud, number_of[ids]) for (cloud, ids), held in zip(labelled, present) if held], class_ids


def learn(
    labelled: Sequence[Labelled],
    taxonomy: Taxonomy,
    settings: Settings,
    deadline: Deadline,
    base: Model | None = None,
    caches: Sequence[Path | None] = (),
    checkpoint: Path | None = None,
) -> Model:
    """A new model, or `base` corrected. `caches` may name a file for each cloud, to keep the base's opinion in.

    A network keeps its unfinished training in the file `checkpoint`, and resumes from it.
    """
    inherited = [map_class(each, base.taxonomy, taxonomy).class_id for each in base.class_ids] if base else []
    examples, class_ids = examples_of(labelled, taxonomy, inherited)
    lineages = lineages_of(taxonomy, class_ids)
    # A training may resume on another device.
    saved = Checkpoint.of(checkpoint, examples, (replace(settings, device="auto"), lineages)) if checkpoint else None
    segmenter: Segmenter
    if base:
        from hbim.segmentation.tuning import tune

        kept = {id(cloud): cache for (cloud, _), cache in zip(labelled, caches)}
        is_same = np.equal.outer(inherited, class_ids).astype(np.float32)
        segmenter = tune(
            examples, [kept.get(id(e.cloud)) for e in examples], base.segmenter, is_same, settings.seed, deadline
        )
    elif settings.method == "kpsg":
        from hbim.segmentation.kpsg.training import train_kpsg

        segmenter = train_kpsg(examples, lineages, settings, deadline, saved)
    elif settings.method == "mk3dnet":
        from hbim.segmentation.mk3dnet.training import train_mk3dnet

        segmenter = train_mk3dnet(examples, lineages, settings, deadline, saved)
    elif settings.preset == "paper":
        from hbim.segmentation.forest.tier_training import train_tiers

        segmenter = train_tiers(examples, lineages, settings.resampling, settings.seed, deadline)
    else:
        from hbim.segmentation.forest.cascade import Forest
        from hbim.segmentation.forest.recipe import PRESETS
        from hbim.segmentation.forest.training import train_cascade

        segmenter = Forest(
            (train_cascade(examples, len(class_ids), PRESETS[settings.preset], settings.seed, deadline),)
        )
    return Model("model", segmenter, taxonomy, class_ids, asdict(settings) | {"hbim": __version__})


def cross_validate(
    labelled: Sequence[Labelled],
    taxonomy: Taxonomy,
    settings: Settings,
    folds: int,
    deadline: Deadline,
    base: Model | None = None,
) -> Evaluation:
    """Score each fold of octree blocks by a model that saw, and resampled, only the other folds' labels."""
    examples, class_ids = examples_of(labelled, taxonomy)
    blocks, count = [], 0
    for example in examples:
        blocks.append(count + octree_blocks(example.cloud.xyz_m, example.labels, -(-8 * folds // len(examples))))
        count = int(blocks[-1].max()) + 1
    dealt = balanced_folds(np.concatenate(blocks), np.concatenate([each.labels for each in examples]), folds)
    fold_of_points = np.split(dealt, np.cumsum([len(block) for block in blocks[:-1]]))
    id_of = np.array([*class_ids, taxonomy.unlabelled_id], np.uint16)
    pairs: list[Counter[tuple[int, int]]] = [Counter() for _ in range(folds)]
    routed: list[Counter[tuple[int, int]]] = [Counter() for _ in range(max(map(len, lineages_of(taxonomy, class_ids))))]
    untrained: set[int] = set()
    for fold in range(folds):
        with step(f"Fold {fold + 1} of {folds}"):
            seen = [(e.cloud, id_of[np.where(of != fold, e.labels, -1)]) for e, of in zip(examples, fold_of_points)]
            model = learn(seen, taxonomy, settings, deadline.part(1 / (folds - fold)), base)
            untrained |= {*class_ids} - {*model.class_ids}
            for example, of_point in zip(examples, fold_of_points):
                truth = id_of[np.where(of_point == fold, example.labels, -1)]
                beliefs = model.segmenter.predict(example.cloud)
                pairs[fold] += count_pairs(truth, decide(beliefs, model, taxonomy).class_ids, taxonomy)
                tiers = routed_labels(model, example.cloud, truth, beliefs)
                for tier, counter in enumerate(routed):
                    counter += count_pairs(truth, tiers[min(tier, len(tiers) - 1)], taxonomy)
    total = sum(pairs, Counter())
    return Evaluation(
        overall=score(total, taxonomy),
        tiers=score_tiers(total, taxonomy, routed),
        is_rerouted=True,
        untrained=tuple(map(taxonomy.name_of, sorted(untrained))),
        folds=tuple(score(each, taxonomy, listed=class_ids) for each in pairs),
    )
