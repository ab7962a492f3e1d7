"""The forest's accuracy on each test set, and its speed beside the baselines."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np

from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim, tool

# Each set's target for the default, and what the `stack` baseline scores, which `fast` must match.
SETS = {
    "real/farm": (52, 40.3),
    "real/facades": (90, 84.1),
    "real/delft": (65, 53.7),
    "generated/village": (80, 67.5),
    "generated/courtyard": (72, 54.0),
}
FARM = DATA / "real/farm"


def train(name: str, preset: str, scratch: Path) -> tuple[Path, float]:
    """The model for a set, and the seconds that the command took."""
    folder, model, start = DATA / name, scratch / f"{Path(name).name}-{preset}.hbim", time.perf_counter()
    labels = ("--taxonomy", folder / "classes.csv", "--label-field", "label")
    hbim("train", folder / "train.laz", *labels, "--preset", preset, "-o", model)
    return model, time.perf_counter() - start


def miou(name: str, model: Path, scratch: Path) -> float:
    test, labelled = DATA / name / "test.laz", scratch / "labelled.laz"
    hbim("segment", test, "--model", model, "-o", labelled)
    return float(json.loads(hbim("evaluate", labelled, "--truth", test, "--label-field", "label", "--json"))["miou"])


def side_by_side(source: Path, copies: int, target: Path) -> Path:
    las = laspy.read(source)
    records = np.concatenate([las.points.array] * copies)
    records["X"] += np.repeat(np.arange(copies, dtype="i4") * int(1.05 * np.ptp(las.X)), len(las.points))
    las.points = laspy.PackedPointRecord(records, las.point_format)
    las.write(target)
    return target


def changed_by_moving(model: Path, scratch: Path, crop: bool) -> float:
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
    models, train_s = {}, {}
    for name, (target, stack_miou) in SETS.items():
        for preset, least in (("default", target), ("fast", stack_miou)):
            models[name, preset], train_s[name, preset] = train(name, preset, scratch)
            found = miou(name, models[name, preset], scratch)
            yield Figure(f"{name}, {preset}: mIoU", found, least, detail=f"trained in {train_s[name, preset]:.0f} s")
    models["real/farm", "paper"], train_s["real/farm", "paper"] = train("real/farm", "paper", scratch)
    yield Figure("real/farm, paper: mIoU", miou("real/farm", models["real/farm", "paper"], scratch))
    default = models["real/farm", "default"]
    yield Figure("labels changed by moving and turning, %", changed_by_moving(default, scratch, False), at_most=5)
    yield Figure("the same with 1% of the scan cut off, %", changed_by_moving(default, scratch, True))

    large = side_by_side(FARM / "test.laz", 8, scratch / "large.laz")
    floor_s = floor_seconds(large)
    seconds = {
        preset: best_seconds(
            lambda preset=preset: hbim(
                "segment", large, "--model", models["real/farm", preset], "-o", scratch / "out.laz"
            ),
            2,
        )
        for preset in ("default", "fast", "paper")
    }
    for preset, most in (("default", 8), ("fast", 4)):
        detail = f"{seconds[preset]:.1f} s / {floor_s:.2f} s"
        yield Figure(f"segment 12 million, {preset} / floor", seconds[preset] / floor_s, at_most=most, detail=detail)
    peers = {method: tool("baselines.py", method, FARM, "--time", large) for method in ("paper", "stack")}
    for method, preset, least in (("paper", "default", 2), ("stack", "default", 10), ("paper", "paper", 2)):
        peer_s, detail = peers[method]["seconds"], f"{peers[method]['seconds']:.1f} s / {seconds[preset]:.1f} s"
        yield Figure(
            f"segment 12 million, `{method}` baseline / {preset}", peer_s / seconds[preset], least, detail=detail
        )
    for method, preset, most in (("stack", "default", 2), ("paper", "paper", 0.5)):
        own_s, peer_s = train_s["real/farm", preset], peers[method]["train_seconds"]
        detail = f"{own_s:.1f} s / {peer_s:.1f} s"
        yield Figure(f"train on farm, {preset} / `{method}` baseline", own_s / peer_s, at_most=most, detail=detail)
