"""Models from the scans' own labels and from none, scored from their IFC files, and the time that fitting takes."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import ifcopenshell
import numpy as np

from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim, tool
from hbim import pipeline
from hbim.clouds import read_scan
from hbim.core.shapes import Cylinder
from hbim.export.ifc import write_ifc
from hbim.export.site_file import read_site
from hbim.reconstruction import reconstruct
from hbim.taxonomy import concept, load_taxonomy, to_concepts

CLASSES = DATA / "classes.csv"
FARM = [DATA / "real/farm/train.laz", DATA / "real/farm/test.laz"]
COURTYARD = DATA / "generated/courtyard"
HOUSE_TARGETS = {
    "within_2cm": 0.95,
    "within_5cm": 0.90,
    "parametric_within_5cm": 0.95,
    "wall_volume_iou": 0.85,
    "door_f1": 0.90,
    "window_f1": 0.90,
    "beam_f1": 0.80,
    "hosted_openings": 1.0,
}
TARGETS = {
    "fzk_house": HOUSE_TARGETS,
    "duplex": HOUSE_TARGETS,
    "masonry": {"within_5cm": 0.95, "parametric_within_5cm": 0.90, "wall_volume_iou": 0.75},
}
UNLABELLED_TARGETS = {"within_5cm": 0.92, "wall_volume_iou": 0.75, "door_f1": 0.75, "window_f1": 0.75}
COUNTED = ("Door", "Window", "Censer", "Lantern", "Other", "Plaque", "Stone Lion", "Stool", "Table", "Tributary")


def figures(scratch: Path) -> Iterator[Figure]:
    for name, targets in TARGETS.items():
        scan = DATA / f"virtual/{name}.laz"
        scores = tool("score_ifc.py", _run(scratch / name, CLASSES, scan) / "model.ifc", scan, "--truth", _truth(scan))
        for key, target in targets.items():
            if scores[key] is not None:
                yield Figure(f"{name}: {key}", scores[key], at_least=target)
        yield _speed(name, scratch, CLASSES, scan)
    yield from _farm(scratch)
    yield from _courtyard(scratch)
    yield from _without_labels(scratch)


def _truth(scan: Path) -> Path:
    return DATA / "ifc" / json.loads(scan.with_suffix(".json").read_text())["source"]


def _run(folder: Path, taxonomy: Path | str, *scans: Path) -> Path:
    hbim("run", *scans, "--taxonomy", taxonomy, "--label-field", "label", "-o", folder)
    return folder


def _speed(name: str, scratch: Path, taxonomy_name: Path | str, *scans: Path) -> Figure:
    """From the labelled points in memory to the IFC file on disk."""
    scan, taxonomy = read_scan(scans), load_taxonomy(taxonomy_name)
    cloud, labels = scan.cloud(), scan.labels("label", taxonomy)

    def fit_and_write() -> None:
        site = reconstruct(cloud, to_concepts(labels, taxonomy), labels, taxonomy, name=name).site
        write_ifc(site, scratch / "timed.ifc")

    seconds, floor = best_seconds(fit_and_write, 2), floor_seconds(*scans)
    detail = f"{seconds:.1f} s against {floor:.2f} s"
    return Figure(
        f"{name}: fit and write IFC, times laspy's read and write", seconds / floor, at_most=10, detail=detail
    )


def _farm(scratch: Path) -> Iterator[Figure]:
    run = _run(scratch / "farm", CLASSES, *FARM)
    scores, site = tool("score_ifc.py", run / "model.ifc", *FARM), read_site(run)
    yield Figure("farm: within_5cm", scores["within_5cm"], at_least=0.93)
    yield Figure("farm: parametric_within_5cm", scores["parametric_within_5cm"], at_least=0.55)
    yield Figure("farm: elements", scores["elements"], at_most=300)
    yield Figure("farm: triangles", scores["triangles"], at_most=150_000)
    by_shape = Counter[str]()
    for element in site.elements:
        by_shape[concept(element.concept_id).shape] += element.survey.points
    vault_points = site.points[load_taxonomy(CLASSES).find("vault").id]
    yield Figure("farm: share of vault points in vaults", by_shape["vault"] / vault_points)
    hosted = [e.host is not None for e in site.elements if concept(e.concept_id).shape in ("door", "window")]
    yield Figure("farm: doors and windows hosted", float(np.mean(hosted)), at_least=1.0, detail=f"of {len(hosted)}")
    yield _speed("farm", scratch, CLASSES, *FARM)


def _courtyard(scratch: Path) -> Iterator[Figure]:
    site = read_site(_run(scratch / "courtyard", "rw-mapcd", COURTYARD / "test.laz"))
    truth, taxonomy = json.loads((COURTYARD / "truth.json").read_text()), load_taxonomy("rw-mapcd")
    columns = [
        e for e in site.elements if concept(e.concept_id).shape == "column" and isinstance(e.shapes[0], Cylinder)
    ]
    centres_m = np.array([np.mean(column.axis_m, axis=0)[:2] for column in columns]) + site.frame.origin_m[:2]
    radii_m = np.array([column.shapes[0].radius_m for column in columns])
    is_found = [
        np.any((np.hypot(*(centres_m - pillar["centre"]).T) <= 0.03) & (np.abs(radii_m - pillar["radius_m"]) <= 0.03))
        for pillar in truth["pillars"]
    ]
    yield Figure("courtyard: pillars within 3 cm in centre and radius", float(np.mean(is_found)), at_least=0.95)
    counts = Counter(element.class_id for element in site.elements)
    for name in COUNTED:
        found, true = counts[taxonomy.find(name).id], truth["counts"][name]
        yield Figure(
            f"courtyard: error in the count of {name}", abs(found / true - 1), at_most=0.1, detail=f"{found} of {true}"
        )
    yield _speed("courtyard", scratch, "rw-mapcd", COURTYARD / "test.laz")


def _without_labels(scratch: Path) -> Iterator[Figure]:
    for name in ("fzk_house", "duplex"):
        scan, run = DATA / f"virtual/{name}.laz", scratch / f"{name}_unlabelled"
        hbim("run", scan, "-o", run)
        scores = tool("score_ifc.py", run / "model.ifc", scan, "--truth", _truth(scan))
        for key, target in UNLABELLED_TARGETS.items():
            yield Figure(f"{name}, no labels: {key}", scores[key], at_least=target)
        labels = json.loads(hbim("evaluate", run / "labelled.laz", "--truth", scan, "--label-field", "label", "--json"))
        yield Figure(f"{name}, no labels: mIoU of the corrected labels", labels["miou"], at_least=70)
    run_s, floor_s = (
        best_seconds(lambda: hbim("run", *FARM, "-o", scratch / "farm_unlabelled"), 2),
        floor_seconds(*FARM),
    )
    detail = f"{run_s:.1f} s against {floor_s:.2f} s"
    yield Figure(
        "farm, no labels: the whole run, times laspy's read and write", run_s / floor_s, at_most=25, detail=detail
    )
    scores = tool("score_ifc.py", scratch / "farm_unlabelled/model.ifc", *FARM)
    yield Figure("farm, no labels: within_5cm", scores["within_5cm"], at_least=0.85)
    labels = pipeline.evaluate(scratch / "farm_unlabelled/labelled.laz", FARM, label_field="label")
    yield Figure("farm, no labels: overall accuracy", labels.oa, at_least=80, detail=f"mIoU {labels.miou:.1f}")
    walls = pipeline.query(scratch / "farm_unlabelled", "SELECT (COUNT(?wall) AS ?n) { ?wall a beo:Wall }").records()[
        0
    ]["n"]
    in_ifc = len(ifcopenshell.open(scratch / "farm_unlabelled/model.ifc").by_type("IfcWall"))
    yield Figure(
        "farm, no labels: walls in only one of the graph and the IFC",
        abs(walls - in_ifc),
        at_most=0,
        detail=f"of {in_ifc}",
    )
    delft = [DATA / f"real/delft/{half}.laz" for half in ("train", "test")]
    hbim("run", *delft, "--taxonomy", DATA / "real/delft/classes.csv", "-o", scratch / "delft")
    for each in pipeline.evaluate(scratch / "delft/labelled.laz", delft, label_field="label").overall.classes:
        if each.name in ("ground", "building"):
            yield Figure(f"delft, no labels: IoU of {each.name}", each.iou, at_least=85)
