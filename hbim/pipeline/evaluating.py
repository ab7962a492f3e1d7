"""`hbim evaluate`."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, Scan
from hbim.core import spill
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_folder
from hbim.pipeline.arguments import Models, as_scan, load_models
from hbim.segmentation.evaluation import Evaluation
from hbim.segmentation.scoring import count_pairs, score, score_tiers
from hbim.taxonomy import TaxonClass, Taxonomy, load_taxonomy, map_ids

_SAME_POINT_M = 0.05


def evaluate(
    predicted: PathLike | Scan,
    truth: PathLike | Iterable[PathLike] | Scan,
    *,
    label_field: str,
    predicted_field: str = "class_id",
    taxonomy: PathLike | Taxonomy | None = None,
    model: Models = None,
    device: str = "auto",
    plots: PathLike | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Score a segmented scan against the true labels of the same points.

    `taxonomy` is that of the true labels, by default the one that `predicted` was written under. With the `model`,
    true routing classifies every point under its true parent, and the feature importances are given; so are the 2D
    scores of a model that segments images. Several models are averaged, and then have no 2D scores.

    >>> evaluate("labelled.laz", "test.laz", label_field="label").miou
    """
    loaded = None if model is None else load_models(model, device)
    stated = None if taxonomy is None else load_taxonomy(taxonomy)
    found, true = as_scan(predicted, options), as_scan(truth, options)
    _require_same_points(found, true)
    own = found.taxonomy or stated or (loaded.taxonomy if loaded else None)
    own = own or _bare_ids(found.field(predicted_field), true.field(label_field))
    target = stated or own
    true_ids, found_ids = true.labels(label_field, target), found.labels(predicted_field, own)
    pairs = count_pairs(true_ids, found_ids if own == target else map_ids(found_ids, own, target), target)
    if not pairs:
        raise HbimError(f"No point of {true.name} has a label in {label_field!r}. Name the field that holds the truth.")
    if loaded is None:
        evaluation = Evaluation(score(pairs, target), score_tiers(pairs, target))
    elif loaded.taxonomy != target:
        raise HbimError(
            f"The model's taxonomy is {loaded.taxonomy.name} and the truth's is {target.name}, so it cannot be routed "
            "by the truth. Leave out --model, or map the truth first with `hbim map`."
        )
    else:
        from hbim.segmentation.mk3dnet.scoring import predict_and_score_views
        from hbim.segmentation.routing import routed_labels

        part = true.working_part()
        cloud, true_ids = part.cloud(), true_ids if part is true else part.labels(label_field, target)
        beliefs, images = predict_and_score_views(loaded, cloud, true_ids)
        routed = routed_labels(loaded, cloud, true_ids, beliefs)
        known = {each.id for class_id in loaded.class_ids for each in target.lineage(class_id)}
        evaluation = Evaluation(
            score(pairs, target),
            score_tiers(pairs, target, [count_pairs(true_ids, labels, target) for labels in routed]),
            is_rerouted=True,
            untrained=tuple(map(target.name_of, sorted({true_id for true_id, _ in pairs} - known))),
            importances=loaded.segmenter.importances(),
            images=images,
        )
    if plots is not None:
        write_evaluation(evaluation, Path(plots))
    return evaluation


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    from hbim.segmentation.plots import write_plots

    with staged_folder(folder) as scratch:
        write_plots(evaluation, scratch)
        (scratch / "scores.json").write_text(json.dumps(evaluation.to_data(), indent=1), encoding="utf-8")


def _require_same_points(found: Scan, true: Scan) -> None:
    remedy = "Give as the truth the scan that was segmented, with its points in the same order."
    if len(found) != len(true):
        raise HbimError(f"{found.name} has {len(found):,} points and {true.name} has {len(true):,}. {remedy}")
    if np.abs(found.sample_xyz() - true.sample_xyz()).max() * true.units_m[0] > _SAME_POINT_M:
        raise HbimError(f"The points of {found.name} do not lie where those of {true.name} do. {remedy}")


def _bare_ids(*fields: np.ndarray) -> Taxonomy:
    """A flat taxonomy of whatever ids occur, for files that do not say what theirs mean."""
    found = (each for values in fields for rows in spill.blocks(len(values)) for each in np.unique(values[rows]))
    ids = {int(each) for each in found if 0 < each < 1 << 16}
    return Taxonomy("ids", tuple(TaxonClass(each, f"class {each}") for each in sorted(ids)))
