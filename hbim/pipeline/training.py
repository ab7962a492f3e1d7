"""`hbim train`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, Scan
from hbim.clouds.labels import taxonomy_of
from hbim.clouds.reading import SCAN_SUFFIXES
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, as_paths, files_among, refuse_to_replace, staged_file
from hbim.core.progress import step
from hbim.core.resources import writing
from hbim.pipeline.arguments import as_scan
from hbim.pipeline.evaluating import write_evaluation
from hbim.pipeline.patches import CACHE, Patches
from hbim.segmentation.corrections import Corrections, point_keys
from hbim.segmentation.deep.curve import Curve, Trained
from hbim.segmentation.evaluation import Evaluation
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.forest.tuned import Tuned
from hbim.segmentation.learning import cross_validate, learn
from hbim.segmentation.model import Model, load_model
from hbim.segmentation.sampling import teaching_tiles
from hbim.segmentation.settings import Settings
from hbim.taxonomy import Taxonomy, hub, load_taxonomy, map_ids

_MOST_FOLDS = 20
_LEAST_CHANGE, _SWEEPING_CHANGE = 0.002, 0.2
_DISK_BYTES_PER_POINT = 45


@dataclass(frozen=True, slots=True)
class Training:
    """The model, and its cross-validation if one was asked for."""

    model: Model
    evaluation: Evaluation | None = None

    @property
    def curve(self) -> Curve | None:
        """A network's losses and validation scores."""
        return self.model.segmenter.curve if isinstance(self.model.segmenter, Trained) else None

    @property
    def changes(self) -> list[tuple[str, str, float]]:
        """With `start_from`: the class before, the class after and the share of the scans, the largest first."""
        segmenter, names = self.model.segmenter, [*map(self.model.taxonomy.name_of, self.model.class_ids)]
        if not isinstance(segmenter, Tuned) or segmenter.changes is None:
            return []
        pairs = np.argwhere(segmenter.changes >= _LEAST_CHANGE)
        moved = [(names[old], names[new], float(segmenter.changes[old, new])) for old, new in pairs if old != new]
        return sorted(moved, key=lambda change: -change[2])


@dataclass(frozen=True, slots=True)
class _Source:
    """One site's labelled files: whole scans, or patches of one."""

    files: Scan | list[Path]
    patches: Patches | None = None


def train(
    scans: PathLike | Iterable[PathLike] | Scan,
    output: PathLike | None = None,
    *,
    label_field: str | None = None,
    taxonomy: PathLike | Taxonomy | None = None,
    label_taxonomies: Sequence[PathLike | Taxonomy] = (),
    tier: int | None = None,
    start_from: PathLike | Model | None = None,
    method: str = "rf",
    preset: str = "default",
    resampling: str = "under",
    steps: int | None = None,
    without: str | Iterable[str] = (),
    backbone: str | None = None,
    device: str = "auto",
    minutes: float | None = None,
    folds: int | None = None,
    plots: PathLike | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> Training:
    """Train a model on labelled scans or patches, and save it if `output` is given. Each file or folder is one site.

    Labels are ids of `taxonomy`, or of `label_taxonomies` (one for all scans, or one each), and `tier` rolls them up.
    `start_from` ("starter" or a model) corrects that model instead of learning from nothing. `minutes` caps the time.
    `folds` also cross-validates, and `plots` names a folder for its scores and pictures.

    The networks ("kpsg" and "mk3dnet") take `steps` on `device`, `without` some of their parts ("sfe,gfa"), and draw
    their loss in `plots`. Until it ends, their training is kept in `output` + ".checkpoint"; the same call resumes it.

    >>> train("nave.laz", "church.hbim", label_field="label", taxonomy="classes.csv").model.class_ids
    """
    deadline = Deadline.after(minutes)
    parts = (without if isinstance(without, str) else ",".join(without)).lower().replace(",", " ").split()
    settings = Settings(method, preset, resampling, seed, steps, tuple(sorted({*parts})), backbone, device)
    _refuse_bad_options(output, minutes, folds, plots, settings, start_from is not None)
    checkpoint = None if output is None or method == "rf" else Path(f"{output}.checkpoint")
    base, sources = None if start_from is None else load_model(start_from), list(_sources(scans, label_field))
    known = (source.patches.taxonomy for source in sources if source.patches)
    taxonomy = taxonomy or next(known, base.taxonomy if base else None)
    if taxonomy is None and label_field and not label_taxonomies:
        with writing(output, _DISK_BYTES_PER_POINT):
            sources[0] = _Source(first := as_scan(sources[0].files, options))
        taxonomy = taxonomy_of(first, label_field)
    target = load_taxonomy(taxonomy or hub())
    if len(label_taxonomies) not in (0, 1, len(sources)):
        raise HbimError(
            f"There are {len(sources)} scans and {len(label_taxonomies)} label taxonomies. Give one, or one each."
        )
    labelled, caches, names, given = [], [], [], [inherited_corrections(base, target)]
    for source, labelled_under in zip(sources, [*map(load_taxonomy, label_taxonomies or [target])] * len(sources)):
        with writing(output, _DISK_BYTES_PER_POINT):
            scan, class_ids = _read(source, label_field, labelled_under, options)
        inputs = [*scan.paths, *(source.patches.files() if source.patches else ())]
        refuse_to_replace([*inputs, *files_among(taxonomy, start_from, *label_taxonomies)], files_among(output))
        if labelled_under != target or tier is not None:
            class_ids = map_ids(class_ids, labelled_under, target, tier=tier, warn=labelled_under != target)
        with writing(output):
            tiles = teaching_tiles(scan.cloud(), class_ids, target.unlabelled_id, settings)
        labelled += tiles
        caches += [source.patches.folder / CACHE if source.patches and len(tiles) == 1 else None] * len(tiles)
        names += [path.name for path in scan.paths]
        is_labelled = spill.mapped(lambda ids: ids != target.unlabelled_id, class_ids)
        if (base or source.patches) and spill.count_of(is_labelled):
            given.append((spill.mapped(point_keys, scan.take(is_labelled).xyz()), spill.take(class_ids, is_labelled)))

    try:
        with writing(output):
            model = learn(labelled, target, settings, deadline.part(1 / (1 + (folds or 0))), base, caches, checkpoint)
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            logging.getLogger(__name__).warning("The same command will resume the training from %s.", checkpoint)
        raise
    keys, class_ids = map(np.concatenate, zip(*given))
    record = {"scans": names, "label_field": label_field, "minutes": minutes, "start_from": base.name if base else None}
    model = replace(
        model,
        name=Path(output or model.name).name,
        settings={**model.settings, **record},
        corrections=Corrections.of(keys, class_ids) if len(keys) else None,
    )
    if output is not None:
        model.save(output)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if plots is not None and isinstance(model.segmenter, Trained):
        with staged_file(Path(plots) / "loss.png") as scratch:
            model.segmenter.curve.draw(scratch)
    for old, new, share in Training(model).changes:
        if share > _SWEEPING_CHANGE:
            logging.getLogger(__name__).warning(
                f"These labels turn {share:.0%} of the scan from {old} into {new}. If you did not mean that, look for "
                f"{old} that is labelled {new}, or also label some {old} as it is."
            )
    if folds is None:
        return Training(model)
    evaluation = cross_validate(labelled, target, settings, folds, deadline, base)
    evaluation = replace(evaluation, importances=model.segmenter.importances())
    if plots is not None:
        write_evaluation(evaluation, Path(plots))
    return Training(model, evaluation)


def _refuse_bad_options(
    output: PathLike | None,
    minutes: float | None,
    folds: int | None,
    plots: PathLike | None,
    settings: Settings,
    has_base: bool,
) -> None:
    if minutes is not None and not minutes > 0:
        raise HbimError(f"There is no time to train in {minutes:g} minutes. Give more than 0.")
    if folds is not None and not 2 <= folds <= _MOST_FOLDS:
        raise HbimError(f"Cannot cross-validate with {folds} folds. Give --folds from 2 to {_MOST_FOLDS}.")
    if plots is not None and folds is None and settings.method == "rf":
        raise HbimError("--plots shows a cross-validation. Add --folds 5.")
    if has_base and (settings.method, settings.preset) != ("rf", "default"):
        option = "--preset" if settings.method == "rf" else "--method"
        raise HbimError(f"--start-from corrects a model and {option} makes a new one. Give one of them.")
    if output is not None and Path(output).suffix.lower() in SCAN_SUFFIXES:
        raise HbimError(f"The output {output} is named like a scan, which it might replace. End it with .hbim.")
    if output is not None and Path(output).is_dir():
        raise HbimError(f"The output {output} is a folder. Name a file, such as {Path(output) / 'model.hbim'}.")


def _sources(scans: PathLike | Iterable[PathLike] | Scan, label_field: str | None) -> Iterator[_Source]:
    if isinstance(scans, Scan):
        yield _Source(scans)
        return
    by_site: dict[Path, _Source] = {}
    for path in as_paths(scans):
        patches = Patches.in_folder(path if path.is_dir() else path.parent)
        if patches and path.resolve() in patches.scans:
            patches = None
        # Patches, and files named after their classes, are the pieces of one site.
        is_piece = not path.is_dir() and (patches is not None or label_field == "filename")
        source = by_site.setdefault((path.parent if is_piece else path).resolve(), _Source([], patches))
        assert isinstance(source.files, list)
        source.files.extend(patches.files() if patches and path.is_dir() else [path])
    if not by_site:
        raise HbimError("No scan was given. Name one or more files or folders.")
    yield from by_site.values()


def _read(source: _Source, field: str | None, taxonomy: Taxonomy, options: ReadOptions | None) -> tuple[Scan, Ints]:
    if source.patches and isinstance(source.files, list):
        scan = source.patches.read_scans()
        with step("Reading the patches"):
            return scan, source.patches.labels_on(scan, source.files, field or "class_id", taxonomy)
    scan = as_scan(source.files, options)
    if field is None:
        raise HbimError(
            f"Name the field of {scan.name} that holds the labels with --label-field: {', '.join(scan.field_names)}."
        )
    return scan, scan.labels(field, taxonomy)


def inherited_corrections(base: Model | None, taxonomy: Taxonomy) -> tuple[Ints, Ints]:
    """The keys and class ids of the corrections that a new model takes over."""
    if base is None or base.corrections is None:
        return np.empty(0, np.uint64), np.empty(0, np.uint16)
    class_ids = map_ids(base.corrections.class_ids, base.taxonomy, taxonomy, warn=False)
    is_kept = class_ids != taxonomy.unlabelled_id
    return base.corrections.keys[is_kept], class_ids[is_kept]
