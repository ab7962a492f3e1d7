"""The report's and the twin's costs, and the twin in the validators and in CesiumJS (see browsers.py for those)."""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.browsers import CHROMIUM, cesium_page, npm_package, validator_faults
from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim
from hbim.export.scene import scene_of
from hbim.export.site_file import read_site
from hbim.geometry.triangles import TriangleTree

VILLAGE = DATA / "generated/village/test.laz"
RUNS = {
    "farm": (DATA / "real/farm/train.laz", DATA / "real/farm/test.laz"),
    "village": (VILLAGE, "--taxonomy", "taoping", "--label-field", "label"),
}
_PLACES = {"farm": ("--at", "40.6,16.6,200"), "village": ("--geoid", "-35")}
_TIMED_RUN = """
import time
from hbim import cli
from hbim.export import report
def timed(*given, write=report.write_report, **named):
    start = time.perf_counter()
    write(*given, **named)
    print("report:", time.perf_counter() - start)
report.write_report = timed
cli.main()
"""


def utm_degrees(east_m: float, north_m: float, zone: int) -> tuple[float, float]:
    """Longitude and latitude of a northern UTM position by Krüger's series, good to a millimetre, without PROJ."""
    n = 1 / (2 * 298.257223563 - 1)
    radius_m = 0.9996 * 6378137 / (1 + n) * (1 + n**2 / 4 + n**4 / 64)
    plane = complex(north_m, east_m - 500_000) / radius_m
    to_sphere = n / 2 - 2 * n**2 / 3 + 37 * n**3 / 96, n**2 / 48 + n**3 / 15, 17 * n**3 / 480
    sphere = plane - sum(term * np.sin(2 * j * plane) for j, term in enumerate(to_sphere, 1))
    conformal = math.asin(math.sin(sphere.real) / math.cosh(sphere.imag))
    to_latitude = 2 * n - 2 * n**2 / 3 - 2 * n**3, 7 * n**2 / 3 - 8 * n**3 / 5, 56 * n**3 / 15
    latitude = conformal + sum(term * math.sin(2 * j * conformal) for j, term in enumerate(to_latitude, 1))
    return 6 * zone - 183 + math.degrees(math.atan2(math.sinh(sphere.imag), math.cos(sphere.real))), math.degrees(
        latitude
    )


def apart_m(one: list[float], other: list[float]) -> float:
    """The distance between two near places, given as longitude, latitude and height."""
    return float(np.linalg.norm(np.subtract(one, other) * (111_320 * math.cos(math.radians(one[1])), 111_000, 1)))


def figures(scratch: Path) -> Iterator[Figure]:
    for name, arguments in RUNS.items():
        run, tileset = scratch / f"twin-{name}", scratch / f"twin-{name}-tiles" / "tileset.json"
        yield from _report_costs(name, arguments, run)
        floor = floor_seconds(run / "labelled.laz")
        seconds = best_seconds(lambda: hbim("export", run, "-o", tileset, *_PLACES[name]))  # noqa: B023
        size_mb = sum(each.stat().st_size for each in tileset.parent.rglob("*.glb")) / 1e6
        detail = f"{seconds:.1f} s, {size_mb:.0f} MB"
        yield Figure(f"{name}: tiling over laspy's read and write", seconds / floor, at_most=5, detail=detail)
        for output in (run / "model.glb", run / "model.3d.html"):
            seconds = best_seconds(lambda: hbim("export", run, "-o", output), 1)  # noqa: B023
            yield Figure(f"{name}: {output.name}, MB", output.stat().st_size / 1e6, detail=f"{seconds:.1f} s")
        if npm_package("3d-tiles-validator"):
            faults = validator_faults(tileset) + validator_faults(run / "model.glb")
            detail = "; ".join(faults[:2])
            yield Figure(f"{name}: validators' errors and warnings", len(faults), at_most=0, detail=detail)
    if CHROMIUM and npm_package("cesium"):
        yield from in_cesium(scratch / "twin-village", tileset, 48, -35, scratch / "cesium.png")


def _report_costs(name: str, arguments: tuple[object, ...], run: Path) -> Iterator[Figure]:
    """The report is timed inside the run, where it shares the cores with the other writers."""
    command, timings = [sys.executable, "-c", _TIMED_RUN, "run", *map(str, arguments), "-o", str(run)], []
    for _ in range(2):
        start = time.perf_counter()
        told = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        timings.append((time.perf_counter() - start, float(told.split("report:")[1].split()[0])))
    whole, own = min(timings)
    detail = f"{own:.2f} s of {whole:.1f} s"
    yield Figure(f"{name}: the report's share of a run", own / whole, at_most=0.2, detail=detail)
    yield Figure(f"{name}: report.html, MB", (run / "report.html").stat().st_size / 1e6, at_most=10)


def in_cesium(run: Path, tileset: Path, zone: int, geoid_m: float, screenshot: Path) -> Iterator[Figure]:
    """Look straight down on the outermost buildings from places worked out here, and ask Cesium what it shows."""
    scene = scene_of(read_site(run))
    site, tree = scene.site, TriangleTree(scene.mesh.vertices_m, scene.mesh.faces)
    middles_m = np.array([building.footprint_m[0][:, :2].mean(axis=0) for building in site.buildings])
    over_m = np.pad(middles_m[[*middles_m.argmin(axis=0), *middles_m.argmax(axis=0)]], ((0, 0), (0, 1)))
    over_m[:, 2] = 1000
    hits = tree.cast(over_m, np.tile((0.0, 0.0, -1.0), (len(over_m), 1)))
    over_m[:, 2] -= hits.distance_m
    places = [[*utm_degrees(x, y, zone), z + geoid_m] for x, y, z in (over_m + site.frame.origin_m).tolist()]
    with cesium_page(tileset.parent, (201, 201)) as page:
        page.evaluate("load('twin/tileset-tiles/model.json')")
        found = [page.evaluate("place => below(place)", [*place[:2], place[2] + 5]) for place in places]
        page.set_viewport_size({"width": 900, "height": 600})
        page.evaluate("load('twin/tileset.json')")
        page.evaluate("places => overview(places)", places)
        page.screenshot(path=screenshot)
    expected = [site.elements[row].global_id for row in scene.element_of_face[hits.face]]
    wrong = sum(each["properties"]["global_id"] != name for each, name in zip(found, expected))
    yield Figure("village in CesiumJS: picks that find another GlobalId", wrong, at_most=0, detail=f"of {len(found)}")
    worst_m = max(apart_m(each["place"], place) for each, place in zip(found, places))
    yield Figure("village in CesiumJS: worst distance from the true place, m", worst_m, at_most=0.05)
