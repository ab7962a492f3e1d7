"""`hbim run`."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from hbim import __version__, clouds
from hbim.clouds import ReadOptions, Scan
from hbim.clouds.labels import taxonomy_of
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, files_among, refuse_to_replace, require_writable, staged_folder
from hbim.core.memory import give_back
from hbim.core.progress import step
from hbim.core.resources import current, resumable
from hbim.core.site import Provenance, Site, Value
from hbim.export.attributes import with_attributes
from hbim.export.geojson import write_geojson
from hbim.export.ifc import write_ifc
from hbim.export.leftovers import update_settlement_files
from hbim.export.rdf import write_graph
from hbim.export.report import write_report
from hbim.export.run_files import GRAPH, LABELLED, LAYERS, MODEL, REPORT, SITE
from hbim.export.scene import scene_of
from hbim.export.site_file import write_site
from hbim.geometry.density import sampled, strays
from hbim.pipeline.arguments import Models, as_scan, each_of, load_models, require_confidence
from hbim.pipeline.correcting import Ledger
from hbim.pipeline.modelling import Modeller, stated_kind
from hbim.pipeline.recipes import Recipe
from hbim.pipeline.segmenting import given_labels, predict, write_labelled
from hbim.pipeline.succession import succession_in
from hbim.reconstruction import Brief
from hbim.segmentation.deciding import Labels
from hbim.segmentation.model import Model
from hbim.settlement import SettlementOptions
from hbim.taxonomy import Taxonomy, load_taxonomy

OUTPUTS = (LABELLED, MODEL, GRAPH, SITE, REPORT)
_DISK_BYTES_PER_POINT = 100


@dataclass(frozen=True, slots=True)
class Run:
    """The output folder, the site that its files describe, and the points' labels."""

    folder: Path
    site: Site
    labels: Labels


def run(
    scans: PathLike | Iterable[PathLike] | Scan,
    output: PathLike,
    *,
    taxonomy: PathLike | Taxonomy | None = None,
    model: Models = None,
    label_field: str | None = None,
    brief: Brief | None = None,
    name: str | None = None,
    kind: str = "auto",
    settlement: SettlementOptions | None = None,
    min_confidence: float = 0.0,
    classification: bool = False,
    device: str = "auto",
    options: ReadOptions | None = None,
) -> Run:
    """Label a site's scans, fit elements, and write the points, IFC, graph, site file and report into `output`.

    With `label_field` the scans' own labels are used; otherwise `model`, by default the starter, predicts them.
    Corrections that the viewer saved in `output` outrank both. An earlier run there hands on its GlobalIds and codes.
    `kind` is `building` or `settlement`; by default the scan decides, unless there are `settlement` options.

    >>> len(run(["outside.laz", "inside.e57"], "church", taxonomy="uniclass").site.elements)
    """
    folder, brief = Path(output), brief or Brief()
    require_confidence(min_confidence)
    settlement = settlement or SettlementOptions()
    kind = stated_kind(kind, settlement)
    if label_field is not None and model is not None:
        raise HbimError("--label-field uses the scan's own labels and --model predicts new ones. Give one of them.")
    if folder.exists() and not folder.is_dir():
        raise HbimError(f"The output {folder} is a file, and a run needs a folder. Choose another name.")
    require_writable(folder)
    loaded, ledger = load_models(model, device) if label_field is None else None, Ledger(folder)
    target = None if taxonomy is None else load_taxonomy(taxonomy)
    succession = succession_in(folder)
    with resumable(folder, _DISK_BYTES_PER_POINT):
        scan = as_scan(scans, options)
        inputs = [*scan.paths, *files_among(*each_of(model), taxonomy), *settlement.files]
        refuse_to_replace(inputs, [folder / each for each in (*OUTPUTS, *LAYERS)])
        if target is None:
            target = loaded.taxonomy if loaded else taxonomy_of(scan, label_field or "class_id")
        brief.check(target)
        labels = None if label_field is None else given_labels(scan, label_field, target)
        cloud = scan.cloud()
        modeller = Modeller(cloud, kind, settlement, brief, name or _name_of(scan), succession)
        notes = _notes_on(scan, cloud, brief, label_field)
        if loaded:
            labels = predict(scan, cloud, loaded, target, min_confidence, device)
        assert labels is not None
        notes += [*labels.doubts, *ledger.overrule(labels, cloud)]
        fitted = modeller.model(labels, [span for _, span in scan.spans()], loaded is not None)
        if not fitted.site.elements:
            wanted = " or ".join(brief.classes) or "any class that is modelled"
            raise HbimError(
                f"No element could be fitted to {scan.name}: it has too few points of {wanted}. "
                "See `hbim info` for its size, spacing and labels, or `hbim segment` for labels alone."
            )
        if idle := brief.idle_labels(fitted.site.elements, target):
            logging.getLogger(__name__).warning("No element is of %s, which the brief names.", " or ".join(idle))
        is_of_files = not any(isinstance(each, Scan | Model) for each in (scans, *each_of(model)))
        models = tuple(path if path.is_file() else None for path in files_among(*each_of(model)))
        recipe = Recipe(
            tuple(scan.paths) * is_of_files, models, label_field, brief, kind, settlement, min_confidence,
            classification, scan.options, tuple(ledger.corrections),
        )  # fmt: skip
        provenance = _provenance(scan, loaded, recipe, target, fitted.site.settlement is not None)
        site = with_attributes(replace(fitted.site, provenance=provenance, notes=(*notes, *fitted.site.notes)), folder)
        done = Run(folder, site, replace(labels, class_ids=fitted.class_ids, concept_ids=fitted.concept_ids))
        _write(done, scan, cloud, fitted.element_of_point, recipe)
    return done


def _name_of(scan: Scan) -> str:
    """One file gives its name, and several give their folder's."""
    if len(scan.paths) == 1:
        return scan.paths[0].stem
    return (scan.paths[0].resolve().parent.name if scan.paths else "") or "Site"


def _notes_on(scan: Scan, cloud: Cloud, brief: Brief, label_field: str | None) -> list[str]:
    overlaps = clouds.check_overlaps(scan, cloud, brief.tolerance_m, label_field) if len(scan.paths) > 1 else []
    notes = [str(overlap) for overlap in overlaps]
    if scan.invalid:
        notes.append(f"{scan.invalid:,} records have no position and are left out.")
    if stray_count := spill.count_of(strays(cloud.xyz_m)):
        notes.append(f"{stray_count:,} stray points lie far from the rest and are not modelled.")
        logging.getLogger(__name__).warning(notes[-1])
    return notes


def _provenance(scan: Scan, model: Model | None, recipe: Recipe, taxonomy: Taxonomy, is_settlement: bool) -> Provenance:
    brief, settlement = recipe.brief, recipe.settlement
    stated = {
        "kind": "settlement" if is_settlement else "building",
        "detail": ", ".join(settlement.detail) or None,
        "your_files": ", ".join(path.name for path in settlement.files) or None,
        "label_field": recipe.label_field,
        "min_confidence": recipe.min_confidence or None,
        "classes": ", ".join(brief.classes) or None,
    }
    stated |= {key: getattr(scan.options, key) for key in ("units", "up", "crs")}
    settings: dict[str, Value] = {"taxonomy": taxonomy.name, "tolerance_m": brief.tolerance_m}
    settings |= {f"tolerance_m of {label}": value for label, value in brief.class_tolerances_m.items()}
    return Provenance(
        scans=tuple(path.name for path in scan.paths),
        model=model.name if model else None,
        settings=settings | {key: value for key, value in stated.items() if value is not None},
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
    )


def _write(run: Run, scan: Scan, cloud: Cloud, element_of_point: Ints, recipe: Recipe) -> None:
    site, labels, most = run.site, run.labels, current().tile_points
    element_ids = spill.mapped(lambda rows: (rows + 1).astype(np.uint32), element_of_point)
    more = {"concept_id": labels.concept_ids, "element_id": element_ids}
    shown = slice(None) if len(cloud) <= most else sampled(len(cloud), most)
    with staged_folder(run.folder) as scratch, step("Writing the results"), ThreadPoolExecutor(1) as background:
        # Compression runs outside Python, so the other writers run beside it.
        job = partial(write_labelled, scan, scratch / LABELLED, labels, recipe.classification, more)
        points = background.submit(copy_context().run, job)
        write_ifc(site, scratch / MODEL)
        if len(cloud) > most:
            give_back()
        scene = scene_of(site)  # While it is held, the graph and the report share it.
        write_graph(scene.site, scratch / GRAPH)
        write_site(site, scratch / SITE)
        recipe.write(scratch, run.folder)
        class_ids, elements = spill.take(labels.class_ids, shown), spill.take(element_of_point, shown)
        write_report(site, scratch / REPORT, cloud.take(shown), class_ids, elements)
        for file_name, layer in LAYERS.items() if site.settlement else ():
            write_geojson(site, scratch / file_name, layer, wgs84=recipe.settlement.wgs84)
        points.result()
    update_settlement_files(run.folder, site.settlement is not None)
