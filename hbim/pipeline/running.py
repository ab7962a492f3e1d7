"""`hbim run`."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hbim import __version__, clouds
from hbim.clouds import ReadOptions, Scan
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, refuse_to_replace, staged_folder
from hbim.core.progress import step
from hbim.core.site import Provenance, Site, Value
from hbim.export.attributes import with_attributes
from hbim.export.geojson import write_geojson
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.export.report import write_report
from hbim.export.scene import scene_of
from hbim.export.site_file import write_site
from hbim.geometry.density import strays
from hbim.pipeline.segmenting import as_scan, files_among, given_labels, predict, require_confidence, write_labelled
from hbim.reconstruction import Brief, reconstruct
from hbim.segmentation.deciding import Labels
from hbim.segmentation.model import Model, load_model
from hbim.settlement import SettlementOptions, is_settlement
from hbim.taxonomy import Taxonomy, load_taxonomy

if TYPE_CHECKING:
    from hbim.pipeline.settling import Settler

OUTPUTS = ("labelled.laz", "model.ifc", "graph.ttl", "site.json", "report.html")
LAYERS = {"buildings.geojson": "buildings", "paths.geojson": "paths"}  # What a settlement has besides.
KINDS = ("auto", "building", "settlement")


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
    model: PathLike | Model | None = None,
    label_field: str | None = None,
    brief: Brief | None = None,
    name: str | None = None,
    kind: str = "auto",
    settlement: SettlementOptions | None = None,
    min_confidence: float = 0.0,
    classification: bool = False,
    options: ReadOptions | None = None,
) -> Run:
    """Label a site's scans, fit elements, and write the points, IFC, graph, site file and report into `output`.

    With `label_field` the scans' own labels are used; otherwise `model`, by default the starter, predicts them.
    `kind` is `building` or `settlement`; by default the scan decides, unless there are `settlement` options.

    >>> len(run(["outside.laz", "inside.e57"], "church", taxonomy="uniclass").site.elements)
    """
    folder, brief = Path(output), brief or Brief()
    require_confidence(min_confidence)
    settlement = settlement or SettlementOptions()
    kind = _stated_kind(kind, settlement)
    if label_field is not None and model is not None:
        raise HbimError("--label-field uses the scan's own labels and --model predicts new ones. Give one of them.")
    if folder.exists() and not folder.is_dir():
        raise HbimError(f"The output {folder} is a file, and a run needs a folder. Choose another name.")
    loaded = load_model(model) if label_field is None else None
    target = None if taxonomy is None else load_taxonomy(taxonomy)
    scan = as_scan(scans, options)
    inputs = [*scan.paths, *files_among(model, taxonomy), *settlement.files]
    refuse_to_replace(inputs, [folder / each for each in (*OUTPUTS, *LAYERS)])
    if target is None:
        target = (
            loaded.taxonomy if loaded else (label_field == "class_id" and scan.taxonomy) or load_taxonomy("heritage")
        )
    brief.check(target)
    given = None if label_field is None else given_labels(scan, label_field, target)
    cloud = scan.cloud()
    settler = _settler(settlement, cloud) if kind == "settlement" else None
    overlaps = clouds.check_overlaps(scan, cloud, brief.tolerance_m, label_field) if len(scan.paths) > 1 else []
    notes = [str(overlap) for overlap in overlaps]
    if scan.invalid:
        notes.append(f"{scan.invalid:,} records have no position and are left out.")
    if stray_count := int(strays(cloud.xyz_m).sum()):
        notes.append(f"{stray_count:,} stray points lie far from the rest and are not modelled.")
        logging.getLogger(__name__).warning(notes[-1])
    if loaded:
        labels = predict(scan, cloud, loaded, target, min_confidence)
        notes += labels.doubts
    else:
        assert given is not None
        labels = given

    name = name or (scan.paths[0].stem if len(scan.paths) == 1 else _shared_name(scan))
    if kind == "auto" and is_settlement(cloud.xyz_m, labels.concept_ids):
        settler = _settler(settlement, cloud)
    if settler:
        site, element_of_point = settler.model(scan, labels, loaded is not None, name, brief)
    else:
        confidence = labels.confidence if loaded else None
        fitted = reconstruct(
            cloud, labels.concept_ids, labels.class_ids, target, name=name, confidence=confidence, brief=brief
        )
        site, element_of_point = fitted.site, fitted.element_of_point
        labels = replace(labels, class_ids=fitted.class_ids, concept_ids=fitted.concept_ids)
    if not site.elements:
        raise HbimError(
            f"No element could be fitted to {scan.name}: it has too few points of any class that is modelled. "
            "See `hbim info` for its size, spacing and labels, or `hbim segment` for labels alone."
        )
    stated = {
        "kind": "settlement" if settler else "building",
        "detail": ", ".join(settlement.detail) or None,
        "your_files": ", ".join(path.name for path in settlement.files) or None,
        "label_field": label_field,
        "min_confidence": min_confidence or None,
        "classes": ", ".join(brief.classes) or None,
    }
    stated |= {key: getattr(scan.options, key) for key in ("units", "up", "crs")}
    settings: dict[str, Value] = {"taxonomy": target.name, "tolerance_m": brief.tolerance_m}
    settings |= {f"tolerance_m of {label}": value for label, value in brief.class_tolerances_m.items()}
    provenance = Provenance(
        scans=tuple(path.name for path in scan.paths),
        model=loaded.name if loaded else None,
        settings=settings | {key: value for key, value in stated.items() if value is not None},
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
    )
    site = replace(site, provenance=provenance, notes=(*notes, *site.notes))
    site = with_attributes(site, folder)
    more = {"concept_id": labels.concept_ids, "element_id": (element_of_point + 1).astype(np.uint32)}
    with staged_folder(folder) as scratch, step("Writing the results"), ThreadPoolExecutor(1) as background:
        # Compression runs outside Python, so the other writers run beside it.
        points = background.submit(write_labelled, scan, scratch / "labelled.laz", labels, classification, more)
        write_ifc(site, scratch / "model.ifc")
        scene = scene_of(site)  # While it is held, the graph and the report share it.
        write_graph(scene.site, scratch / "graph.ttl")
        write_site(site, scratch / "site.json")
        write_report(site, scratch / "report.html", cloud, labels.class_ids, element_of_point)
        for file_name, layer in LAYERS.items() if settler else ():
            write_geojson(site, scratch / file_name, layer, wgs84=settlement.wgs84)
        points.result()
    return Run(folder, site, labels)


def _stated_kind(kind: str, settlement: SettlementOptions) -> str:
    kind, has_options = kind.strip().casefold(), settlement != SettlementOptions()
    if kind not in KINDS:
        raise HbimError(f"--kind is {kind!r}. Choose from {', '.join(KINDS)}.")
    if kind == "building" and has_options:
        raise HbimError(
            "--footprints, --spots, --overrides, --detail and --wgs84 are for a settlement, and --kind is building. "
            "Leave one or the other out."
        )
    return "settlement" if has_options else kind


def _settler(options: SettlementOptions, cloud: Cloud) -> "Settler":
    from hbim.pipeline.settling import Settler  # A single building need not load it.

    return Settler(options, cloud)


def _shared_name(scan: Scan) -> str:
    """Several files are named after their folder."""
    return (scan.paths[0].resolve().parent.name if scan.paths else "") or "Site"
