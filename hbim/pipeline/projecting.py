"""`hbim views export` and `hbim views import`."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, Scan, check_output
from hbim.clouds.labels import taxonomy_of
from hbim.clouds.thinning import thinned
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, files_among, refuse_to_replace, staged_folder
from hbim.core.progress import step
from hbim.core.resources import current, resumable, writing
from hbim.core.site import Site
from hbim.pipeline.arguments import as_scan
from hbim.pipeline.modelling import Modeller
from hbim.pipeline.segmenting import given_labels, predict, write_labelled
from hbim.reconstruction import Brief
from hbim.reconstruction.partition import Scene, partition
from hbim.segmentation.corrections import point_keys
from hbim.segmentation.deciding import Labels
from hbim.segmentation.mk3dnet import dataset as stored
from hbim.segmentation.mk3dnet.dataset import Dataset, Subject
from hbim.segmentation.mk3dnet.dataset_configs import write_configs
from hbim.segmentation.mk3dnet.dataset_masks import VALUES, MaskReader, find_masks, lift, refuse_ids
from hbim.segmentation.mk3dnet.dataset_split import home_scenes, splits_of
from hbim.segmentation.mk3dnet.surface import Surface, pixel_size_m
from hbim.segmentation.mk3dnet.views import PAPER_PIXELS, VIEW_PIXELS
from hbim.segmentation.model import load_model
from hbim.settlement import SettlementOptions
from hbim.taxonomy import Taxonomy, hub, load_taxonomy, to_concepts

_SIZES = range(64, 1025, 32)
_DISK_BYTES_PER_POINT = 65
_COARSER = 1.2
_SUREST = 0.999  # A confidence of 1 marks a label that the user gave.
_log = logging.getLogger(__name__)


def export_views(
    scans: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    taxonomy: PathLike | Taxonomy | None = None,
    label_field: str | None = None,
    instance_field: str | None = None,
    preset: str = "default",
    size: int | None = None,
    val_share: float = 0.2,
    drawings: bool = True,
    options: ReadOptions | None = None,
) -> Dataset:
    """Write a scan's views, their maps, each scene's line drawings and mmsegmentation configs into `output`.

    A scan with labels is split into train and val by whole scenes. One without is all test, for prediction.
    The `preset` "paper" gives 24 views of each scene, and "default" views of `size` pixels that cover every surface.

    >>> export_views("temple.laz", "views", taxonomy="rw-mapcd", label_field="label").scenes
    """
    folder, size = Path(output), _view_size(preset, size)
    if not 0 <= val_share <= 0.5:
        raise HbimError(f"A validation share of {val_share:g} is outside 0 to 0.5. Give a share, as in 0.2.")
    if held := [name for name in (stored.MANIFEST, *stored.FOLDERS) if (folder / name).exists()]:
        raise HbimError(f"{folder} already holds {held[0]}, which may have your edits. Choose a new folder.")
    target = None if taxonomy is None else load_taxonomy(taxonomy)
    with writing(folder, _DISK_BYTES_PER_POINT):
        whole = as_scan(scans, options)
        digest, (scan, rows, _, finest_m) = _digest(whole), _pictured(whole)
    target, labels = _own_labels(scan, target, label_field)
    palette, instances = stored.palette_of(target) if target else None, _own_instances(scan, instance_field)
    cloud, site = scan.cloud(), None
    if drawings or (labels and instances is None):
        with resumable(folder, 0):
            site, elements = _model(scan, cloud, labels)
        instances = elements if labels and instances is None else instances
    with step("Finding the scenes"):
        scenes = partition(cloud.xyz_m, labels.concept_ids if labels else None)
        homes = home_scenes(cloud.xyz_m, scenes)
    numbers = stored.numbers_of(labels.class_ids, labels.taxonomy) if labels else None
    known = None if numbers is None else np.where(numbers == stored.IGNORED, -1, numbers.astype(np.int16))
    subject = Subject(cloud, rows, pixel_size_m(cloud), scenes, homes, numbers, palette, instances)
    if finest_m and subject.pixel_m > _COARSER * finest_m:
        _log.warning(f"The scan was thinned to pixels of {subject.pixel_m:g} m. More --memory allows finer ones.")
    with staged_folder(folder) as scratch:
        splits = splits_of(cloud.xyz_m, homes, known, val_share)
        records = [record for split in splits for record in stored.write_views(subject, split, size, digest, scratch)]
        views = {record["name"]: record["split"] for record in records}
        if not views or (labels and "train" not in views.values()):
            raise HbimError(f"{scan.name} has too few points to make a view of. See `hbim info` for its size.")
        if labels and val_share and "val" not in views.values():
            _log.warning("No part of the scan could be held out and leave enough of every class. All is for training.")
        # Relative paths let the scan and the folder move together.
        files = tuple(Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix() for path in whole.paths)
        stated = {key: getattr(scan.options, key) for key in ("units", "up", "crs")}
        names = tuple(scene.name for scene in scenes)
        dataset = Dataset(folder, files, stated, len(whole), digest, subject.pixel_m, target, views, names)
        stored.write_manifest(dataset, subject, records, scratch / stored.MANIFEST)
        if target and palette is not None:
            write_configs(scratch / "configs", target, palette, size or PAPER_PIXELS, "val" in views.values())
        if drawings and site:
            _draw(site, scenes, scratch / "drawings")
    return dataset


def import_views(
    folder: PathLike,
    masks: PathLike,
    output: PathLike | None = None,
    *,
    scans: PathLike | Iterable[PathLike] | None = None,
    taxonomy: PathLike | Taxonomy | None = None,
    values: str | None = None,
    classification: bool = False,
) -> Labels:
    """Lift masks of an exported folder's views onto its scan, and write that with `class_id` and `confidence`.

    Masks hold the classes' colours or else `values`: "numbers" from 0 in the taxonomy's order (the default), or "ids".
    `taxonomy` defaults to the export's, and `scans` to the files that it was made from.

    >>> import_views("views", "views/masks", "labelled.laz").class_ids
    """
    if values is not None and (values := values.strip().casefold()) not in VALUES:
        raise HbimError(f"--values is {values!r}. Choose from {', '.join(VALUES)}.")
    if output is not None:
        check_output(output)
    dataset = Dataset.in_folder(Path(folder))
    target = dataset.taxonomy if taxonomy is None else load_taxonomy(taxonomy)
    if target is None:
        raise HbimError(f"{folder} was exported without a taxonomy. Name that of the masks with --taxonomy.")
    found, reader = find_masks(Path(masks), dataset), MaskReader(target, values or "numbers")
    if values is None and target == dataset.taxonomy:
        refuse_ids(dataset, found, target)
    with writing(output, _DISK_BYTES_PER_POINT):
        scan = _exported_scan(dataset, scans)
        refuse_to_replace([*scan.paths, *files_among(taxonomy)], files_among(output))
        part, _, stand_ins, _ = _pictured(scan)
        surface = Surface(part.cloud(), dataset.pixel_m)
        grain_of_point = spill.mapped(surface.grain_of_point.take, stand_ins)
        numbers, shares = lift(dataset, found, reader, surface, grain_of_point)
        ids = np.full(stored.IGNORED + 1, target.unlabelled_id, np.uint16)
        ids[: len(target.classes)] = [each.id for each in target.classes]
        confidence = np.minimum(shares, np.float32(_SUREST)) * (numbers != stored.IGNORED)
        of_grains = (ids[numbers], to_concepts(ids[numbers], target), confidence)
        class_ids, concept_ids, confidence = (spill.mapped(values.take, grain_of_point) for values in of_grains)
        labels = Labels(target, class_ids, concept_ids, confidence)
        if output is not None:
            write_labelled(scan, Path(output), labels, classification)
    return labels


def _pictured(scan: Scan) -> tuple[Scan, Ints, Ints, float | None]:
    """The points that fit in memory, their rows in the scan, and for each point of the scan its stand-in among them.

    Last, if it was thinned, comes the pixel size that the whole scan would have allowed.
    """
    if len(scan) <= current().fitted_points:
        rows = np.arange(len(scan), dtype=np.int32)
        return scan, rows, rows, None
    cloud = scan.cloud()
    is_kept, stand_ins = thinned(cloud, current().fitted_points)
    kept = [block.start + np.flatnonzero(is_kept[block]) for block in spill.blocks(len(scan))]
    return scan.take(is_kept), np.concatenate(kept), stand_ins, pixel_size_m(cloud)


def _view_size(preset: str, size: int | None) -> int | None:
    """None for the paper's views."""
    preset = preset.strip().casefold()
    if preset not in ("default", "paper"):
        raise HbimError(f"--preset is {preset!r}. Choose default or paper.")
    if preset == "paper":
        if size not in (None, PAPER_PIXELS):
            raise HbimError(f"The paper's views are {PAPER_PIXELS} pixels wide. Leave out --size or --preset.")
        return None
    if size is not None and size not in _SIZES:
        raise HbimError(f"--size is {size}. Give a multiple of {_SIZES.step} from {_SIZES[0]} to {_SIZES[-1]}.")
    return size or VIEW_PIXELS


def _own_labels(scan: Scan, taxonomy: Taxonomy | None, field: str | None) -> tuple[Taxonomy | None, Labels | None]:
    """Labels are sought in the usual fields only when their taxonomy is known, since ids alone name nothing."""
    if field is None:
        known = taxonomy or scan.taxonomy
        field = next((name for name in (known or hub()).usual_fields if scan.has_field(name)), None)
        if field and known is None:
            _log.warning(f"The field {field} is not exported as labels, since no --taxonomy names its ids.")
        if field is None or known is None:
            return taxonomy, None
    labels = given_labels(scan, field, taxonomy or taxonomy_of(scan, field))
    if not labels.confidence.any():
        _log.warning(f"No point has a label in the field {field}, so the views are for prediction only.")
        return labels.taxonomy, None
    return labels.taxonomy, labels


def _own_instances(scan: Scan, field: str | None) -> Ints | None:
    field = field or next(filter(scan.has_field, ("instance", "element_id")), None)
    if field is None:
        return None
    if not scan.has_field(field):
        raise HbimError(f"The scan {scan.name} has no field {field!r}. Its fields are: {', '.join(scan.field_names)}.")
    values = np.nan_to_num(scan.field(field))
    if values.ndim != 1 or np.abs(values).max() >= 1 << 31 or (values != values.astype(np.int32)).any():
        raise HbimError(f"The field {field} does not hold whole numbers of 32 bits. Name one with --instance-field.")
    return values.astype(np.int32)


def _model(scan: Scan, cloud: Cloud, given: Labels | None) -> tuple[Site, Ints]:
    """The fitted elements, and each point's from 1. A scan without labels gets the starter model's."""
    labels = given or predict(scan, cloud, load_model(None), hub(), 0.0, "auto")
    modeller = Modeller(cloud, "building", SettlementOptions(), Brief(), scan.name)
    fitted = modeller.model(labels, [span for _, span in scan.spans()], is_predicted=given is None)
    return fitted.site, fitted.element_of_point + 1


def _draw(site: Site, scenes: list[Scene], folder: Path) -> None:
    from hbim.export.drawings.scenes import views_within
    from hbim.export.drawings.svg import to_svg
    from hbim.export.scene import scene_of

    folder.mkdir()
    model = scene_of(site)
    with step("Making the line drawings", len(scenes)) as advance:
        for scene in scenes if site.elements else ():
            is_open = scene.kind in ("corridor", "courtyard")
            if views := views_within(model, scene.name, scene.axes, scene.box_m, scene.floor_m, is_open):
                scale = 50 if np.ptp(scene.box_m, axis=0).max() < 12 else 100
                (folder / f"{stored.file_stem(scene)}.svg").write_text(to_svg(views, scale), encoding="utf-8")
            advance()


def _digest(scan: Scan) -> str:
    """Of the points' places and their order, which are all that an index depends on."""
    digest = hashlib.blake2b(digest_size=16)
    for part in scan.parts:
        for rows in spill.blocks(len(part), spill.WRITTEN_ROWS):
            digest.update(point_keys(part.xyz(rows)).data)
    return digest.hexdigest()


def _exported_scan(dataset: Dataset, scans: PathLike | Iterable[PathLike] | None) -> Scan:
    if scans is None:
        scans = [(dataset.folder / path).resolve() for path in dataset.scans]
        if missing := [path for path in scans if not path.exists()]:
            raise HbimError(f"The views were made from {missing[0]}, which is not there now. Name it with --scan.")
    scan = as_scan(scans, ReadOptions(**dataset.options))
    if len(scan) != dataset.points or _digest(scan) != dataset.digest:
        change = "its points have been moved, rounded or put in another order"
        if len(scan) != dataset.points:
            change = f"it has {len(scan):,} points, not {dataset.points:,}"
        raise HbimError(
            f"{scan.name} is not the scan that the views in {dataset.folder} were made from: {change}. "
            "Name the original with --scan, or export this one."
        )
    return scan
