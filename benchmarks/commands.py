"""Every command beside its function, on generated inputs that nothing was tuned to and on ten times as much."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ifcopenshell
import rdflib

from benchmarks.harness import Figure, best_seconds, floor_seconds, hbim
from benchmarks.large import wider
from hbim import pipeline, viewer
from hbim.clouds import scan_from_arrays, write_scan
from hbim.synthetic import scenes
from hbim.taxonomy import hub

PLACE_M = (421_000, 233_000, 100)
SEED = 613  # Neither the starter model nor any test has seen it.
EXPORTS = ("m.ifc", "m.ttl", "m.csv", "m.json", "m.html", "m.svg", "m.dxf", "m.png", "m.glb", "m.3d.html")


@dataclass(frozen=True)
class Job:
    """A command line, and the call that does the same. `floor` names the plain work that it is set against."""

    name: str
    floor: str
    words: tuple[object, ...]
    call: Callable[[], object]
    makes: Path | None = None  # Removed first, since the command would add to it or refuse.


def inputs(folder: Path, copies: int) -> Path:
    """Write a scan of buildings, one of a town and a taxonomy of 200 classes, each `copies` times over."""
    folder.mkdir(exist_ok=True)
    for name, scene in (("scan", scenes.buildings(SEED, 0.04)), ("town", scenes.town(SEED, 0.25))):
        xyz_m = scene.xyz_m + PLACE_M
        scan = scan_from_arrays(xyz_m, scene.colour, {"label": scene.concept_ids}, "EPSG:27700")
        write_scan(scan, folder / "one.laz", taxonomy=hub())
        wider(folder / "one.laz", copies, folder / f"{name}.laz")
    rows = [f"{n},part {n},part {n // 10}" if n > 9 else f"{n},part {n},wall" for n in range(1, 200 * copies)]
    (folder / "classes.csv").write_text("\n".join(["id,name,parent", "9999,wall,", *rows]))
    return folder


def jobs(at: Path) -> Iterator[Job]:
    """In an order in which each finds what it reads."""
    p, scan, out, run, model = pipeline, at / "scan.laz", at / "out.laz", at / "run", at / "model.hbim"
    labels, labelled, ifc = ("--label-field", "label"), at / "labelled.laz", run / "model.ifc"
    yield Job("info", "LAZ", ("info", scan), partial(p.info, scan))
    yield Job(
        "prepare, three steps", "LAZ", ("prepare", scan, "-o", out, "--outliers", "--voxel", 0.05, "--align"),
        partial(p.prepare, scan, out, outlier_sigmas=3, voxel_m=0.05, align=True),
    )  # fmt: skip
    yield Job("segment", "LAZ", ("segment", scan, "-o", labelled), partial(p.segment, scan, labelled))
    yield Job(
        "evaluate", "LAZ", ("evaluate", labelled, "--truth", scan, *labels),
        partial(p.evaluate, labelled, scan, label_field="label"),
    )  # fmt: skip
    yield Job(
        "map SCAN", "LAZ", ("map", labelled, "--to", "uniclass", "-o", out),
        partial(p.map_scan, labelled, None, "uniclass", out),
    )  # fmt: skip
    yield Job("train", "LAZ", ("train", scan, *labels, "-o", model), partial(p.train, scan, model, label_field="label"))
    patches, views = at / "patches", at / "views"
    yield Job(
        "label suggest", "LAZ", ("label", "suggest", scan, "-o", patches),
        partial(p.suggest_patches, scan, patches), patches,
    )  # fmt: skip
    yield Job(
        "train --start-from", "LAZ", ("train", patches, "--start-from", "starter", "-o", model),
        partial(p.train, patches, model, start_from="starter"),
    )  # fmt: skip
    yield Job(
        "views export", "LAZ", ("views", "export", scan, "-o", views), partial(p.export_views, scan, views), views
    )
    yield Job(
        "views import", "LAZ", ("views", "import", views, views / "ann_dir", "-o", out),
        partial(p.import_views, views, views / "ann_dir", out),
    )  # fmt: skip
    yield Job("run", "LAZ", ("run", scan, "-o", run, "--kind", "building"), partial(p.run, scan, run, kind="building"))
    yield Job("refit", "LAZ", ("refit", run), partial(p.refit, run))
    yield Job("view, until it serves", "LAZ", ("view", run, "--no-browser"), partial(_serve, run))
    yield Job(
        "map DIR", "LAZ", ("map", run, "--to", "uniclass", "-o", at / "ef"),
        partial(p.map_run, run, "uniclass", at / "ef"), at / "ef",
    )  # fmt: skip
    for name in (*EXPORTS, "tiles/tileset.json"):
        floor = "LAZ" if name.endswith((".html", ".png", ".glb", "tileset.json")) else "IFC"
        title = f"export {Path(name).name.removeprefix('m')}"
        yield Job(title, floor, ("export", run, "-o", at / name), partial(p.export, run, at / name))
    yield Job("check", "IFC", ("check", ifc), partial(p.check, ifc))
    yield Job(
        "check --quick SCAN", "LAZ", ("check", ifc, scan, "--quick"), partial(p.check, ifc, scan, express_rules=False)
    )
    yield Job("query DIR", "IFC", ("query", run, "inventory"), partial(p.query, run, "inventory"))
    yield Job("query IFC", "IFC", ("query", ifc, "inventory"), partial(p.query, ifc, "inventory"))
    yield Job("attributes", "IFC", ("attributes", run), partial(p.annotate, run))
    town, village = at / "town.laz", at / "village"
    yield Job(
        "run --kind settlement", "town", ("run", town, "-o", village, *labels, "--kind", "settlement"),
        partial(p.run, town, village, label_field="label", kind="settlement"),
    )  # fmt: skip
    yield Job("route", "town", ("route", village, "P001", "P002"), partial(p.route, village, "P001", "P002"))
    table, owl = at / "classes.csv", at / "classes.ttl"
    yield Job(
        "taxonomy export", "OWL", ("taxonomy", "export", table, "-o", owl), partial(p.export_taxonomy, table, owl)
    )
    yield Job("taxonomy import", "OWL", ("taxonomy", "import", owl), partial(p.import_taxonomy, owl))
    yield Job("taxonomy show", "OWL", ("taxonomy", "show", table), partial(p.show_taxonomy, table))
    yield Job("taxonomy check", "OWL", ("taxonomy", "check", table), partial(p.check_taxonomy, table))
    yield Job("map, every class", "OWL", ("map", "--from", table, "--to", "arch"), partial(p.map_table, table, "arch"))


def _serve(run: Path) -> None:
    with viewer.view(run):
        pass


def _command(*words: object) -> None:
    if words[0] != "view":
        hbim(*words)
        return
    command = [sys.executable, "-m", "hbim", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        address = process.stdout and process.stdout.readline()
        process.terminate()
    if not address:
        raise RuntimeError("The viewer did not start.")


def _floor_seconds(kind: str, at: Path) -> float:
    """A library reading and writing the same input: laspy, IfcOpenShell or rdflib."""
    if kind == "IFC":
        return best_seconds(lambda: ifcopenshell.open(at / "run/model.ifc").write(at / "floor.ifc"))
    if kind == "OWL":
        return best_seconds(lambda: rdflib.Graph().parse(at / "classes.ttl").serialize(format="nt"))
    return floor_seconds(at / ("scan.laz" if kind == "LAZ" else "town.laz"))


def _seconds(job: Job, way: Callable[[], object]) -> float:
    """The best of up to three runs, as for the floor. Long jobs vary less, and run once."""
    times_s: list[float] = []
    while len(times_s) < 3 and sum(times_s) < 3:
        if job.makes:
            shutil.rmtree(job.makes, ignore_errors=True)
        times_s.append(best_seconds(way, 1))
    return min(times_s)


def figures(scratch: Path) -> Iterator[Figure]:
    logging.getLogger("hbim").setLevel(logging.ERROR)
    folders, floors_s = [inputs(scratch / "small", 1), inputs(scratch / "large", 10)], dict[str, list[float]]()
    for pair in zip(*map(jobs, folders)):
        name, floor = pair[0].name, pair[0].floor
        _seconds(pair[0], pair[0].call)  # Imports, and compiles the kernels.
        calls_s = [_seconds(job, job.call) for job in pair]
        commands_s = [_seconds(job, partial(_command, *job.words)) for job in pair]
        floors_s[floor] = floors_s.get(floor) or [_floor_seconds(floor, folder) for folder in folders]
        ratios = [seconds / floor_s for seconds, floor_s in zip(calls_s, floors_s[floor])]
        detail = "command {:.2f}, {:.2f} s; function {:.2f}, {:.2f} s: {:.1f}, {:.1f} times the floor".format(
            *commands_s, *calls_s, *ratios
        )
        yield Figure(f"{name}: ten times the input", calls_s[1] / calls_s[0], at_most=11, detail=f"{detail} ({floor})")
    yield from (
        Figure(f"floor, {kind}: s", large_s, detail=f"{small_s:.3f} small")
        for kind, (small_s, large_s) in floors_s.items()
    )
