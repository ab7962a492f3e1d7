"""Settlements: the buildings and paths against their truth, and the time that a run takes."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import shapely

from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim, tool
from benchmarks.large import wider

VILLAGE, DELFT = DATA / "generated/village", DATA / "real/delft"
OWN = ("--taxonomy", "taoping", "--label-field", "label")
SCORES = ("building_f1", "building_type", "path_type", "path_gradient", "path_section")
COPIES = 5  # About Taoping's size.


def figures(scratch: Path) -> Iterator[Figure]:
    test, run = VILLAGE / "test.laz", scratch / "village"
    seconds = best_seconds(lambda: hbim("run", test, "-o", run, *OWN), 2)
    yield from _village("own labels", run, 0.9)
    yield Figure(
        "Village: run over laspy's read and write", seconds / floor_seconds(test), at_most=25, detail=f"{seconds:.1f} s"
    )
    yield Figure("Village: the IFC passes hbim check", _passes("-m", "hbim", "check", run / "model.ifc"), at_least=1)
    hbim("export", run, "-o", city := scratch / "village.city.json")
    yield Figure(
        "Village: the CityJSON loads in cjio",
        _passes("-c", "from cjio.cjio import cli; cli()", city, "info"),
        at_least=1,
    )

    hbim("train", VILLAGE / "train.laz", *OWN, "-o", scratch / "village.hbim")
    hbim("run", test, "-o", scratch / "predicted", "--model", scratch / "village.hbim")
    yield from _village("predicted labels", scratch / "predicted", 0.8)

    large = wider(test, COPIES, scratch / "large.laz", rows=1)
    long_seconds = best_seconds(lambda: hbim("run", large, "-o", scratch / "large", *OWN), 1)
    detail = f"{long_seconds:.0f} s for {len(_shapes(scratch / 'large/buildings.geojson'))} buildings"
    yield Figure(
        f"{COPIES} villages: time over {COPIES} times that of one",
        long_seconds / seconds / COPIES,
        at_most=1.1,
        detail=detail,
    )

    yield from _delft(scratch / "delft")
    hbim("run", DATA / "unlabelled/hamlet.laz", "-o", scratch / "hamlet")
    yield Figure("Hamlet, no labels: buildings", len(_shapes(scratch / "hamlet/buildings.geojson")))


def _village(labels: str, run: Path, least: float) -> Iterator[Figure]:
    scores = tool(
        "score_site.py", run, "--buildings", VILLAGE / "buildings.geojson", "--paths", VILLAGE / "paths.geojson"
    )
    yield from (Figure(f"Village, {labels}: {name}", scores[name], at_least=least) for name in SCORES)


def _delft(run: Path) -> Iterator[Figure]:
    scans, options = (
        (DELFT / "train.laz", DELFT / "test.laz"),
        ("--taxonomy", DELFT / "classes.csv", "--label-field", "label"),
    )
    seconds = best_seconds(lambda: hbim("run", *scans, "-o", run, *options), 1)
    scores = tool("score_site.py", run, "--buildings", DELFT / "footprints.geojson", "--partial")
    yield Figure("Delft: building_f1", scores["building_f1"], at_least=0.55)
    yield Figure("Delft: footprint_iou", scores["footprint_iou"], at_least=0.9)
    yield Figure(
        "Delft: run over laspy's read and write", seconds / floor_seconds(*scans), at_most=25, detail=f"{seconds:.1f} s"
    )
    streets, paths = (shapely.union_all(_shapes(path)) for path in (DELFT / "streets.geojson", run / "paths.geojson"))
    yield Figure(
        "Delft: share of the surveyed streets that is in a section", paths.intersection(streets).area / streets.area
    )
    hbim("export", run, "-o", run / "centrelines.geojson")
    lines = shapely.union_all(_shapes(run / "centrelines.geojson")).intersection(streets.convex_hull)
    along = lines.intersection(streets.buffer(1)).length / lines.length
    yield Figure(
        "Delft: share of the centre lines within 1 m of a surveyed street", along, detail="inside the streets' hull"
    )


def _shapes(path: Path) -> list[shapely.Geometry]:
    features = json.loads(path.read_text(encoding="utf-8"))["features"]
    return [shapely.make_valid(shapely.geometry.shape(each["geometry"])) for each in features]


def _passes(*arguments: object) -> int:
    return int(subprocess.run([sys.executable, *map(str, arguments)], capture_output=True).returncode == 0)
