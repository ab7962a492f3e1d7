"""Time and memory at 12 and 120 million points, and on the largest scan that fits. It takes over an hour."""

import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import laspy
import numpy as np

from benchmarks.forest import FARM, miou, train
from benchmarks.harness import Figure, hbim, seconds_and_gigabytes
from benchmarks.large import denser, wider
from hbim import pipeline
from hbim.clouds import read_scan
from hbim.segmentation.deciding import decide
from hbim.segmentation.model import load_model

SOURCE = FARM / "test.laz"
_DISK_BYTES_PER_POINT = 115  # With the scan itself.
# The farm's classes in three tiers, each with a choice to make.
TIERS = """id,name,parent
101,built,
102,site,
111,enclosure,built
112,frame,built
113,opening,built
114,fitting,built
1,wall,enclosure
2,floor,enclosure
3,ceiling,enclosure
4,roof,enclosure
14,vault,enclosure
5,column,frame
6,beam,frame
7,door,opening
8,window,opening
9,stair,fitting
10,railing,fitting
11,furniture,fitting
12,ground,site
13,vegetation,site
15,other,site
"""


def growth(scratch: Path, command: str, *options: object) -> Iterator[Figure]:
    """One command on both shapes of scan, at both sizes."""
    output = scratch / ("out.laz" if command == "segment" else "run")
    for grow in (denser, wider):
        small_s, small_gb = seconds_and_gigabytes(command, _scan(scratch, grow.__name__, 8), "-o", output, *options)
        large_s, large_gb = seconds_and_gigabytes(command, _scan(scratch, grow.__name__, 80), "-o", output, *options)
        what = f"{command}, {grow.__name__}"
        yield Figure(
            f"{what}: 120 / 12 million", large_s / small_s, at_most=11, detail=f"{large_s:.0f} s / {small_s:.1f} s"
        )
        yield Figure(f"{what}: GB at 120 million", large_gb, at_most=3, detail=f"{small_gb:.2f} at 12")


def agreement(scratch: Path, model: Path) -> Iterator[Figure]:
    """Tiles against one piece, which the segmenter itself always takes."""
    scan, loaded = read_scan(_scan(scratch, "wider", 8)), load_model(model)
    whole = decide(loaded.segmenter.predict(scan.cloud()), loaded, loaded.taxonomy).class_ids
    tiled, truth = pipeline.segment(scan, model=loaded).class_ids, scan.field("label")
    right = [100 * np.mean(labels[truth > 0] == truth[truth > 0]) for labels in (tiled, whole)]
    detail = "overall accuracy {:.2f} against {:.2f}".format(*right)
    yield Figure(
        "labels the same in tiles as in one piece, %", 100 * np.mean(tiled == whole), at_least=100, detail=detail
    )


def capped(scratch: Path) -> Iterator[Figure]:
    """The whole run on 21 million points, where the system refuses the process more than 2 GB."""
    command = [sys.executable, "-m", "hbim", "run", _scan(scratch, "wider", 14), "-o", scratch / "capped"]
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    done = subprocess.run([*command, "--kind", "building"], preexec_fn=cap, capture_output=True, text=True)
    yield Figure(
        "run under a 2 GB cap: exit status",
        abs(done.returncode),
        at_most=0,
        detail=done.stderr[-200:] * bool(done.returncode),
    )


def training(scratch: Path) -> Iterator[Figure]:
    (scratch / "tiers.csv").write_text(TIERS)
    seconds, gigabytes = seconds_and_gigabytes(
        "train", _scan(scratch, "wider", 80), "--taxonomy", scratch / "tiers.csv", "--label-field", "label",
        "--preset", "paper", "-o", scratch / "tiers.hbim",
    )  # fmt: skip
    yield Figure("three-tier paper training on 120 million, GB", gigabytes, at_most=4, detail=f"{seconds:.0f} s")


def accuracy_from_tiles(scratch: Path) -> Iterator[Figure]:
    """The default forest, trained on ten copies of the farm's training half, of which it sees only some tiles."""
    for grow in (wider, denser):
        large, model = grow(FARM / "train.laz", 10, scratch / "train.laz"), scratch / "tiles.hbim"
        labels = ("--taxonomy", FARM / "classes.csv", "--label-field", "label")
        detail = "{:.0f} s, {:.1f} GB".format(*seconds_and_gigabytes("train", large, *labels, "-o", model))
        yield Figure(f"trained on tiles, {grow.__name__}: mIoU", miou("real/farm", model, scratch), 52, detail=detail)


def largest(scratch: Path, model: Path) -> Iterator[Figure]:
    """A block of 18 farms, scanned as often as the disk allows, up to a billion points."""
    block = wider(SOURCE, 18, scratch / "block.laz")
    with laspy.open(block) as reader:
        points = reader.header.point_count
    times = int(min(shutil.disk_usage(scratch).free / _DISK_BYTES_PER_POINT, 1e9) // points)
    scan = denser(block, times, scratch / "largest.laz")
    seconds, gigabytes = seconds_and_gigabytes("segment", scan, "--model", model, "-o", scratch / "out.laz")
    yield Figure(f"segment {times * points:,} points: GB", gigabytes, at_most=3, detail=f"{seconds:.0f} s")


def figures(scratch: Path) -> Iterator[Figure]:
    model = train("real/farm", "default", scratch)[0]
    hbim("run", _scan(scratch, "denser", 8), "-o", scratch / "run")  # Compiles the kernels.
    yield from growth(scratch, "segment", "--model", model)
    yield from growth(scratch, "run", "--kind", "building")
    yield from capped(scratch)
    yield from training(scratch)
    yield from accuracy_from_tiles(scratch)
    yield from agreement(scratch, model)
    yield from largest(scratch, model)


def _scan(scratch: Path, shape: str, copies: int) -> Path:
    path = scratch / f"{shape}{copies}.laz"
    return path if path.exists() else {"wider": wider, "denser": denser}[shape](SOURCE, copies, path)
