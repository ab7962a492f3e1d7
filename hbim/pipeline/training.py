"""`hbim train`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hbim.clouds import ReadOptions, Scan
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, as_paths, refuse_to_replace
from hbim.pipeline.evaluating import write_evaluation
from hbim.pipeline.segmenting import as_scan, files_among
from hbim.segmentation.evaluation import Evaluation
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.learning import Settings, cross_validate, learn
from hbim.segmentation.model import Model
from hbim.taxonomy import Taxonomy, load_taxonomy, map_ids

_MOST_FOLDS = 20


@dataclass(frozen=True, slots=True)
class Training:
    """The model, and its cross-validation if one was asked for."""

    model: Model
    evaluation: Evaluation | None = None


def train(
    scans: PathLike | Iterable[PathLike] | Scan,
    output: PathLike | None = None,
    *,
    label_field: str,
    taxonomy: PathLike | Taxonomy = "heritage",
    label_taxonomies: Sequence[PathLike | Taxonomy] = (),
    tier: int | None = None,
    method: str = "rf",
    preset: str = "default",
    resampling: str = "under",
    minutes: float | None = None,
    folds: int | None = None,
    plots: PathLike | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> Training:
    """Train a model on labelled scans, and save it if `output` is given. Each file or folder is a site of its own.

    Labels are ids of `taxonomy`, or of `label_taxonomies` (one for all scans, or one each), and `tier` rolls them up.
    `minutes` caps the time. `folds` also cross-validates, and `plots` names a folder for its scores and pictures.

    >>> train("nave.laz", "church.hbim", label_field="label", taxonomy="classes.csv").model.class_ids
    """
    if minutes is not None and not minutes > 0:
        raise HbimError(f"There is no time to train in {minutes:g} minutes. Give more than 0.")
    if folds is not None and not 2 <= folds <= _MOST_FOLDS:
        raise HbimError(f"Cannot cross-validate with {folds} folds. Give --folds from 2 to {_MOST_FOLDS}.")
    if plots is not None and folds is None:
        raise HbimError("--plots shows a cross-validation. Add --folds 5.")
    if output is not None and Path(output).is_dir():
        raise HbimError(f"The output {output} is a folder. Name a file, such as {Path(output) / 'model.hbim'}.")
    deadline, settings, target = (
        Deadline.after(minutes),
        Settings(method, preset, resampling, seed),
        load_taxonomy(taxonomy),
    )
    sites: list[Scan | list[Path]]
    if isinstance(scans, Scan):
        sites = [scans]
    else:
        paths = as_paths(scans)
        # Files named after their classes are the pieces of one site.
        sites = [paths] if label_field == "filename" and not paths[0].is_dir() else [[path] for path in paths]
    if len(label_taxonomies) not in (0, 1, len(sites)):
        raise HbimError(
            f"There are {len(sites)} scans and {len(label_taxonomies)} label taxonomies. Give one, or one each."
        )
    sources = [load_taxonomy(each) for each in label_taxonomies] or [target]
    labelled, names = [], []
    for site, source in zip(sites, sources * len(sites)):
        scan = as_scan(site, options)
        refuse_to_replace([*scan.paths, *files_among(taxonomy, *label_taxonomies)], files_among(output))
        class_ids = scan.labels(label_field, source)
        if source != target or tier is not None:
            class_ids = map_ids(class_ids, source, target, tier=tier, warn=source != target)
        labelled.append((scan.cloud(), class_ids))
        names += [path.name for path in scan.paths]
    model = learn(labelled, target, settings, deadline.part(1 / (1 + (folds or 0))), Path(output or "model").name)
    model = replace(model, settings={**model.settings, "scans": names, "label_field": label_field, "minutes": minutes})
    if output is not None:
        model.save(output)
    if folds is None:
        return Training(model)
    evaluation = cross_validate(labelled, target, settings, folds, deadline)
    evaluation = replace(evaluation, importances=model.segmenter.importances())
    if plots is not None:
        write_evaluation(evaluation, Path(plots))
    return Training(model, evaluation)
