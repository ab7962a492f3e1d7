"""Every run's IFC, in each schema, against `hbim check` and a second reader; and what the writers cost.

EXPRESS validation takes most of its time. web-ifc is used where Node can find it: `npm install web-ifc`,
and name its node_modules folder in NODE_PATH.
"""

import json
import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim
from hbim import pipeline
from hbim.checking.parts import read_parts
from hbim.checking.reading import read_ifc
from hbim.core.threads import thread_map
from hbim.export.ifc import write_ifc
from hbim.export.site_file import read_site
from hbim.geometry.solids import volume_m3

SCHEMAS = ("IFC2X3", "IFC4", "IFC4X3")
FARM = [DATA / "real/farm/train.laz", DATA / "real/farm/test.laz"]
RUNS = {
    "farm": (FARM, DATA / "classes.csv"),
    "courtyard": ([DATA / "generated/courtyard/test.laz"], DATA / "generated/courtyard/classes.csv"),
} | {name: ([DATA / f"virtual/{name}.laz"], DATA / "classes.csv") for name in ("fzk_house", "duplex", "masonry")}


def has_web_ifc() -> bool:
    find = ["node", "-e", "require.resolve('web-ifc')"]
    return bool(shutil.which("node")) and subprocess.run(find, capture_output=True).returncode == 0


def web_ifc_elements(model: Path) -> dict[str, Any]:
    """Each element that web-ifc builds, by GlobalId: its `entity`, `name`, `triangles` and `volume_m3`."""
    command = ["node", str(Path(__file__).with_name("web_ifc.cjs")), str(model)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def read_differently(path: Path) -> list[str]:
    """The elements that only one of web-ifc and IfcOpenShell builds, or whose entity or volume (by 5%) they dispute."""
    model, theirs = read_ifc(path), web_ifc_elements(path)
    differing = []
    for part in read_parts(model):
        other, volume = theirs.pop(part.entity.GlobalId, None), volume_m3(part.mesh)
        if (
            not other
            or other["entity"] != part.entity.is_a()
            or abs(other["volume_m3"] - volume) > 0.05 * volume + 1e-4
        ):
            differing.append(part.entity.Name)
    return differing + [other["name"] for other in theirs.values()]


def failed_checks(model: Path) -> list[str]:
    done = subprocess.run([sys.executable, "-m", "hbim", "check", model, "--json"], capture_output=True)
    return [f"{model.stem} {rule['id']}" for rule in json.loads(done.stdout)["rules"] if not rule["passed"]]


def figures(scratch: Path) -> Iterator[Figure]:
    for name, (scans, taxonomy) in RUNS.items():
        run = scratch / f"exports-{name}"
        hbim("run", *scans, "-o", run, "--taxonomy", taxonomy, "--label-field", "label")
        models = [pipeline.export(run, run / f"{schema}.ifc", schema=schema) for schema in SCHEMAS]
        failed = [rule for rules in thread_map(failed_checks, models) for rule in rules]
        yield Figure(f"{name}: failed checks in three schemas", len(failed), at_most=0, detail=", ".join(failed))
        if has_web_ifc():
            differing = [element for model in models for element in read_differently(model)]
            detail = ", ".join(sorted(set(differing))[:5])
            yield Figure(f"{name}: elements that web-ifc reads otherwise", len(differing), at_most=0, detail=detail)
    yield _true_model(scratch)
    yield from _costs(scratch / "exports-farm")


def _true_model(scratch: Path) -> Figure:
    """Someone else's IFC against its own virtual scan, without labels: only the scan's noise should show."""
    pose = json.loads((DATA / "virtual/fzk_house.json").read_bytes())
    model, yaw = read_ifc(DATA / "ifc/AC20-FZK-Haus.ifc"), math.radians(pose["yaw_degrees"])
    context, crs = model.by_type("IfcProject")[0].RepresentationContexts[0], model.createIfcProjectedCRS("EPSG:27700")
    model.createIfcMapConversion(context, crs, *map(float, pose["offset"]), math.cos(yaw), math.sin(yaw))
    model.write(scratch / "true.ifc")
    found = pipeline.check(scratch / "true.ifc", DATA / "virtual/fzk_house.laz", express_rules=False).elements
    worst_mm = 1000 * max(element.p95_m or 0 for element in found)
    return Figure(
        "check: worst p95 of the true FZK house against its scan, mm", worst_mm, detail=f"{len(found)} elements"
    )


def _costs(run: Path) -> Iterator[Figure]:
    site, floor = read_site(run), floor_seconds(*FARM)
    for schema in SCHEMAS[:2]:
        seconds = best_seconds(lambda schema=schema: write_ifc(site, run / "timed.ifc", schema))
        detail = f"{len(site.elements)} elements, {(run / 'timed.ifc').stat().st_size / 1e6:.1f} MB"
        yield Figure(f"farm: seconds to write {schema}", seconds, detail=detail)
    yield Figure("farm: report.html, MB", (run / "report.html").stat().st_size / 1e6, at_most=10)
    commands = {f"export {suffix}": ("export", run, "-o", run / f"timed{suffix}") for suffix in (".svg", ".png")}
    commands["check --quick against the scan"] = ("check", run / "model.ifc", *FARM, "--quick")
    for name, command in commands.items():
        seconds = best_seconds(lambda command=command: hbim(*command), 1)
        yield Figure(f"farm: hbim {name}, seconds", seconds, detail=f"{seconds / floor:.1f} x the floor")
