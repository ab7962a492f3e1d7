"""Large scans made from a small one, written a copy at a time."""

import math
from pathlib import Path

import laspy
import numpy as np


def wider(source: Path, copies: int, target: Path, rows: int | None = None) -> Path:
    """Copies side by side, in a block that is about square unless `rows` says otherwise."""
    las = laspy.read(source)
    pitch = (1.05 * np.array([np.ptp(las.X), np.ptp(las.Y)])).astype(np.int32)
    rows = rows or max(1, round(math.sqrt(copies * pitch[0] / pitch[1])))
    with laspy.open(target, "w", header=las.header) as writer:
        for copy in range(copies):
            records = las.points.array.copy()
            records["X"] += copy // rows * pitch[0]
            records["Y"] += copy % rows * pitch[1]
            writer.write_points(laspy.PackedPointRecord(records, las.point_format))
    return target


def denser(source: Path, copies: int, target: Path, noise_m: float = 0.005) -> Path:
    """The same building scanned again and again, each time with new noise."""
    las, rng = laspy.read(source), np.random.default_rng(0)
    with laspy.open(target, "w", header=las.header) as writer:
        for _ in range(copies):
            records = las.points.array.copy()
            for axis, scale in zip("XYZ", las.header.scales):
                records[axis] += np.rint(rng.standard_normal(len(records), np.float32) * (noise_m / scale)).astype("i4")
            writer.write_points(laspy.PackedPointRecord(records, las.point_format))
    return target
