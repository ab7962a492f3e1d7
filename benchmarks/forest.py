"""The forest's accuracy on each test set."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, Figure, hbim

# Each set's target for the default, and what the `stack` baseline scores, which `fast` must match.
SETS = {
    "real/farm": (52, 40.3),
    "real/facades": (90, 84.1),
    "real/delft": (65, 53.7),
    "generated/village": (80, 67.5),
    "generated/courtyard": (72, 54.0),
}
FARM = DATA / "real/farm"


def train(name: str, preset: str, scratch: Path, seed: int = 0) -> tuple[Path, float]:
    """The model for a set, and the seconds that the command took."""
    folder, model, start = DATA / name, scratch / f"{Path(name).name}-{preset}.hbim", time.perf_counter()
    labels = ("--taxonomy", folder / "classes.csv", "--label-field", "label")
    hbim("train", folder / "train.laz", *labels, "--preset", preset, "--seed", seed, "-o", model)
    return model, time.perf_counter() - start


def miou(name: str, model: Path, scratch: Path) -> float:
    test, labelled = DATA / name / "test.laz", scratch / "labelled.laz"
    hbim("segment", test, "--model", model, "-o", labelled)
    return float(json.loads(hbim("evaluate", labelled, "--truth", test, "--label-field", "label", "--json"))["miou"])


def changed_by_moving(model: Path, crop: bool) -> float:
    """The percentage of farm's labels that change when it is turned and moved, and perhaps trimmed at one end."""
    from hbim.clouds import read_scan, scan_from_arrays
    from hbim.geometry.frames import turn
    from hbim.pipeline import segment

    scan = read_scan(FARM / "test.laz")
    xyz_m, colour = scan.xyz(), scan.colour()
    kept = xyz_m[:, 1] >= np.quantile(xyz_m[:, 1], 0.01 * crop)
    moved = scan_from_arrays(
        (xyz_m @ turn(np.radians(27)) + (500_123.4, 5_600_056.7, 300)).round(3)[kept], colour[kept]
    )
    return 100 * float(np.mean(segment(moved, model=model).class_ids != segment(scan, model=model).class_ids[kept]))


def figures(scratch: Path) -> Iterator[Figure]:
    for name, (target, stack_miou) in SETS.items():
        for preset, least in (("default", target), ("fast", stack_miou)):
            model = train(name, preset, scratch)[0]
            yield Figure(f"{name}, {preset}: mIoU", miou(name, model, scratch), least)
            if (name, preset) == ("real/farm", "default"):
                yield Figure("labels changed by moving and turning, %", changed_by_moving(model, False), at_most=5)
                yield Figure("the same with 1% of the scan cut off, %", changed_by_moving(model, True))
        for seed in (1, 2):
            model = train(name, "default", scratch, seed)[0]
            yield Figure(f"{name}, default, seed {seed}: mIoU", miou(name, model, scratch), target)
    yield Figure("real/farm, paper: mIoU", miou("real/farm", train("real/farm", "paper", scratch)[0], scratch))
