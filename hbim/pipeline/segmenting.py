"""`hbim segment`."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, Scan, check_output, write_scan
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud
from hbim.core.files import PathLike, files_among, refuse_to_replace
from hbim.core.resources import resumable
from hbim.pipeline.arguments import Models, as_scan, each_of, load_models, require_confidence
from hbim.segmentation.deciding import Labels
from hbim.segmentation.deep.curve import Trained
from hbim.segmentation.model import Model
from hbim.segmentation.tiling import label_cloud
from hbim.taxonomy import Taxonomy, hub, load_taxonomy, map_ids, to_concepts

_DISK_BYTES_PER_POINT = 65
_REMEDY = "Check its labels. To improve them, correct the patches of `hbim label suggest` and train with --start-from."
_NETWORK_REMEDY = "A network is also unsure when it has had too few --steps."


def segment(
    scans: PathLike | Iterable[PathLike] | Scan,
    output: PathLike | None = None,
    *,
    model: Models = None,
    taxonomy: PathLike | Taxonomy | None = None,
    min_confidence: float = 0.0,
    classification: bool = False,
    device: str = "auto",
    options: ReadOptions | None = None,
) -> Labels:
    """Label every point, and write the scan with `class_id` and `confidence` if `output` is given.

    `model`, or several to average, defaults to the starter and `taxonomy` to the model's own. A point that is less
    sure than `min_confidence` stops at a parent class. `classification` also fills LAS's standard field. A network
    runs on `device`: auto, cpu or cuda.

    >>> labels = segment("church.laz", "labelled.laz", taxonomy="uniclass")
    """
    require_confidence(min_confidence)
    if output is not None:
        check_output(output)
        refuse_to_replace(files_among(*each_of(model), taxonomy), [Path(output)])
    loaded = load_models(model, device)
    target = loaded.taxonomy if taxonomy is None else load_taxonomy(taxonomy)
    with resumable(output, _DISK_BYTES_PER_POINT):
        scan = as_scan(scans, options)
        refuse_to_replace(scan.paths, files_among(output))
        labels = predict(scan, scan.cloud(), loaded, target, min_confidence, device)
        if output is not None:
            write_labelled(scan, Path(output), labels, classification)
    return labels


def given_labels(scan: Scan, field: str, taxonomy: Taxonomy) -> Labels:
    """The scan's own labels. A file from an earlier run also has concepts, which may say more than its classes."""
    class_ids = scan.labels(field, taxonomy)
    is_rerun = field == "class_id" and scan.taxonomy == taxonomy and scan.has_field("concept_id")
    concept_ids = to_concepts(class_ids, taxonomy, scan.labels("concept_id", hub()) if is_rerun else None)
    confidence = spill.mapped(lambda ids: (ids != taxonomy.unlabelled_id).astype(np.float32), class_ids)
    return Labels(taxonomy, class_ids, concept_ids, confidence)


def predict(scan: Scan, cloud: Cloud, model: Model, taxonomy: Taxonomy, min_confidence: float, device: str) -> Labels:
    """The model's labels, overruled wherever the user labelled the same point."""
    labels = label_cloud(cloud, model, taxonomy, min_confidence, device)
    if labels.doubts:
        remedies = [_NETWORK_REMEDY] * isinstance(model.segmenter, Trained) + [_REMEDY]
        labels = replace(labels, doubts=(" ".join([*labels.doubts, *remedies]),))
        logging.getLogger(__name__).warning(labels.doubts[0])
    if model.corrections:
        for part, span in scan.spans():
            for rows in spill.blocks(len(part)):
                found, given = model.corrections.found_in(part.xyz(rows))
                points = span.start + rows.start + found
                labels.class_ids[points] = map_ids(given, model.taxonomy, taxonomy, warn=False)
                labels.concept_ids[points], labels.confidence[points] = to_concepts(given, model.taxonomy), 1
    return labels


def write_labelled(
    scan: Scan, path: Path, labels: Labels, classification: bool, more: Mapping[str, Array] | None = None
) -> None:
    standard = labels.class_ids if labels.taxonomy == load_taxonomy("asprs") else None
    if classification and standard is None:
        standard = map_ids(labels.concept_ids, "heritage", "asprs", warn=False)
    added: dict[str, Array] = {"class_id": labels.class_ids, "confidence": labels.confidence}
    if scan.has_field("element_id") and scan.taxonomy:  # Those of an earlier run would contradict the new classes.
        added |= {"concept_id": labels.concept_ids, "element_id": np.broadcast_to(np.uint32(0), len(scan))}
    added |= more or {}
    # Fields of the same names that hbim did not write are the user's own, as are classes that may have been edited.
    for name in list(added) if scan.taxonomy is None else ["class_id"]:
        kept = f"original_{name}"
        if scan.has_field(name) and not scan.has_field(kept) and not _same(scan.field(name), added[name]):
            logging.getLogger(__name__).warning("The scan's own field %s is kept as %s.", name, kept)
            added[kept] = scan.field(name)
    write_scan(scan, path, added, standard, taxonomy=labels.taxonomy)


def _same(one: Array, other: Array) -> bool:
    return one.shape == other.shape and all(np.array_equal(one[rows], other[rows]) for rows in spill.blocks(len(one)))
