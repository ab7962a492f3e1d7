"""The forests' speed on 12 million points, beside laspy and the baselines in the same run."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.forest import FARM, train
from benchmarks.harness import Figure, best_seconds, floor_seconds, hbim, seconds_and_gigabytes, tool
from benchmarks.large import wider


def _ratio(name: str, over_s: float, under_s: float, **target: float) -> Figure:
    return Figure(name, over_s / under_s, **target, detail=f"{over_s:.1f} s / {under_s:.1f} s")


def figures(scratch: Path) -> Iterator[Figure]:
    small, large = FARM / "test.laz", wider(FARM / "test.laz", 8, scratch / "large.laz", rows=1)
    train_s, small_s, large_s, floor_s = {}, {}, {}, floor_seconds(large)
    for preset in ("fast", "default", "paper"):
        model, train_s[preset] = train("real/farm", preset, scratch)
        segment = ("segment", "--model", model, "-o", scratch / "out.laz")
        small_s[preset] = best_seconds(partial(hbim, *segment, small), 2)
        large_s[preset], gigabytes = min(seconds_and_gigabytes(*segment, large) for _ in range(2))
        target = {"fast": {"at_most": 4}, "default": {"at_most": 8}, "paper": {}}[preset]
        yield _ratio(f"segment 12 million, {preset} / floor", large_s[preset], floor_s, **target)
        yield Figure(f"segment 12 million, {preset}: most memory, GB", gigabytes)
    yield _ratio("segment, default: 12 million / 1.5 million", large_s["default"], small_s["default"], at_most=8)
    paper = tool("baselines.py", "paper", FARM, "--time", large)
    for preset in ("default", "paper"):
        yield _ratio(f"segment 12 million, `paper` baseline / {preset}", paper["seconds"], large_s[preset], at_least=2)
    yield _ratio("train on farm, `paper` baseline / paper", paper["train_seconds"], train_s["paper"], at_least=2)
    stack = tool("baselines.py", "stack", FARM, "--time", large)
    yield _ratio("segment 12 million, `stack` baseline / default", stack["seconds"], large_s["default"], at_least=10)
    yield _ratio("train on farm, default / `stack` baseline", train_s["default"], stack["train_seconds"], at_most=2)
