"""`hbim segment`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from hbim.clouds import ReadOptions, Scan, check_output, read_scan, write_scan
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, refuse_to_replace
from hbim.core.progress import step
from hbim.segmentation.deciding import Labels, decide
from hbim.segmentation.model import Model, load_model
from hbim.taxonomy import Taxonomy, load_taxonomy, map_ids


def segment(
    scans: PathLike | Iterable[PathLike] | Scan,
    output: PathLike | None = None,
    *,
    model: PathLike | Model | None = None,
    taxonomy: PathLike | Taxonomy | None = None,
    min_confidence: float = 0.0,
    classification: bool = False,
    options: ReadOptions | None = None,
) -> Labels:
    """Label every point, and write the scan with `class_id` and `confidence` if `output` is given.

    `model` defaults to the starter model and `taxonomy` to the model's own. A point that is less sure than
    `min_confidence` stops at a parent class. `classification` also fills LAS's standard field.

    >>> labels = segment("church.laz", "labelled.laz", taxonomy="uniclass")
    """
    require_confidence(min_confidence)
    if output is not None:
        check_output(output)
        refuse_to_replace(files_among(model, taxonomy), [Path(output)])
    loaded = load_model(model)
    target = loaded.taxonomy if taxonomy is None else load_taxonomy(taxonomy)
    scan = as_scan(scans, options)
    refuse_to_replace(scan.paths, files_among(output))
    labels = predict(scan.cloud(), loaded, target, min_confidence)
    if output is not None:
        write_labelled(scan, Path(output), labels, classification)
    return labels


def as_scan(scans: PathLike | Iterable[PathLike] | Scan, options: ReadOptions | None) -> Scan:
    return scans if isinstance(scans, Scan) else read_scan(scans, options or ReadOptions())


def files_among(*sources: object) -> list[Path]:
    """Those of the arguments that may name files."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def require_confidence(min_confidence: float) -> None:
    if not 0 <= min_confidence <= 1:
        raise HbimError(f"A confidence of {min_confidence:g} is outside 0 to 1. Give a share, as in 0.8.")


def predict(cloud: Cloud, model: Model, taxonomy: Taxonomy, min_confidence: float) -> Labels:
    with step(f"Classifying {len(cloud):,} points"):
        return decide(model.segmenter.predict(cloud), model, taxonomy, min_confidence)


def write_labelled(
    scan: Scan, path: Path, labels: Labels, classification: bool, more: Mapping[str, Array] | None = None
) -> None:
    standard = labels.class_ids if labels.taxonomy.scheme == "asprs" or labels.taxonomy.name == "asprs" else None
    if classification and standard is None:
        standard = map_ids(labels.concept_ids, "heritage", "asprs", warn=False)
    added = {"class_id": labels.class_ids, "confidence": labels.confidence, **(more or {})}
    write_scan(scan, path, added, standard, taxonomy=labels.taxonomy)
