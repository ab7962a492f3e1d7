"""The scene partition, and the round trip of a scan's own labels through `hbim views`."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DATA, Figure, best_seconds, hbim
from hbim.clouds import read_scan
from hbim.reconstruction.partition import partition

SCANS = (("generated/courtyard", "rw-mapcd", 95), ("real/farm", DATA / "real/farm/classes.csv", 90))


def figures(scratch: Path) -> Iterator[Figure]:
    for name, taxonomy, least_miou in SCANS:
        scan, folder = DATA / name / "test.laz", scratch / f"views-{Path(name).name}"
        xyz_m = read_scan(scan).cloud().xyz_m
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(s.kind for s in partition(xyz_m)).items())
        yield Figure(f"{name}: scenes without labels, s", best_seconds(lambda m=xyz_m: partition(m)), detail=kinds)
        start = time.perf_counter()
        views = hbim("views", "export", scan, "-o", folder, "--taxonomy", taxonomy).splitlines()[-1]
        yield Figure(f"{name}: views export, s", time.perf_counter() - start, detail=views)
        out = scratch / "lifted.laz"
        seconds = best_seconds(lambda f=folder, o=out: hbim("views", "import", f, f / "ann_dir", "-o", o), 2)
        yield Figure(f"{name}: views import, s", seconds)
        scores = json.loads(hbim("evaluate", out, "--truth", scan, "--label-field", "label", "--json"))
        yield Figure(f"{name}: true masks through the files, mIoU", scores["miou"], at_least=least_miou)
        train, val = (_shown(folder / "index_dir" / split, len(xyz_m)) for split in ("train", "val"))
        detail = f"val has {val.sum() / (train | val).sum():.0%} of the points shown"
        yield Figure(f"{name}: points in both train and val", float((train & val).sum()), at_most=0, detail=detail)


def _shown(folder: Path, points: int) -> np.ndarray:
    is_shown = np.zeros(points + 1, bool)
    for path in folder.iterdir():
        is_shown[np.asarray(Image.open(path))] = True
    return is_shown[:-1]
