"""The labelling loop on the farm, with the true labels standing in for the user, beside random patches."""

import time
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np

from benchmarks.harness import DATA, Figure
from hbim import pipeline
from hbim.clouds import read_scan, scan_from_arrays
from hbim.segmentation.scoring import count_pairs, score
from hbim.taxonomy import load_taxonomy

FARM, CLASSES = DATA / "real/farm", DATA / "classes.csv"
ROUNDS, PATCHES, BUDGET, RANDOM_DRAWS = 5, 4, 0.01, 3


def miou(model: object, scan: Path) -> float:
    test, taxonomy = read_scan(scan), load_taxonomy(CLASSES)
    predicted = pipeline.segment(test, model=model, taxonomy=taxonomy).class_ids
    return score(count_pairs(test.labels("label", taxonomy), predicted, taxonomy), taxonomy).miou


def suggested(scratch: Path, scored: Path) -> tuple[list[float], list[list[int]], list[float]]:
    """After each round: the mIoU, the sizes of its patches, and the seconds that suggesting and training took."""
    model, scores, sizes, seconds = None, [], [], []
    left = BUDGET * len(read_scan(FARM / "train.laz"))
    for _ in range(ROUNDS):
        start = time.perf_counter()
        paths = pipeline.suggest_patches(
            FARM / "train.laz", scratch / "patches", model=model, taxonomy=CLASSES, patches=PATCHES
        )
        sizes.append([])
        for path in paths:
            patch = laspy.read(path)
            if len(patch.points) > left:
                path.unlink()
                continue
            patch.class_id, left = patch.label, left - len(patch.points)
            patch.write(path)
            sizes[-1].append(len(patch.points))
        model = pipeline.train(scratch / "patches", start_from="starter").model
        seconds.append(time.perf_counter() - start)
        scores.append(miou(model, scored))
    return scores, sizes, seconds


def random_patches(sizes: list[list[int]], seed: int, scored: Path, is_blind: bool = False) -> Iterator[float]:
    """The mIoU after each round of patches of the same sizes about random points.

    A fifth of the farm has no true label. Suggested and blind patches may fall there, and spend their points for
    nothing. The target is set against the stronger rival, whose patches are centred on labelled points.
    """
    scan, rng = read_scan(FARM / "train.laz"), np.random.default_rng(seed)
    xyz, truth = scan.xyz(), scan.field("label")
    given, pool = np.zeros_like(truth), np.arange(len(truth)) if is_blind else np.flatnonzero(truth)
    for round_sizes in sizes:
        for size in round_sizes:
            distances = np.linalg.norm(xyz - xyz[rng.choice(pool)], axis=1)
            nearest = np.argpartition(distances, size)[:size]
            given[nearest] = truth[nearest]
        partly = scan_from_arrays(xyz, scan.colour(), {"label": given})
        yield miou(pipeline.train(partly, label_field="label", taxonomy=CLASSES, start_from="starter").model, scored)


def plot(curves: dict[str, list[float]], shares: list[float], whole: float, path: Path) -> None:
    from matplotlib.figure import Figure as Plot

    axes = Plot((6, 3.6), layout="constrained").subplots()
    for name, scores in curves.items():
        axes.plot(shares, scores, "o-", label=name)
    axes.axhline(whole, color="grey", linestyle="--", label="a new model from every label")
    axes.set(xlabel="% of the training scan labelled", ylabel="mIoU on the other half")
    axes.legend(frameon=False)
    axes.figure.savefig(path, dpi=110)


def figures(scratch: Path) -> Iterator[Figure]:
    test = FARM / "test.laz"
    start = miou(None, test)
    whole = miou(pipeline.train(FARM / "train.laz", label_field="label", taxonomy=CLASSES).model, test)
    scores, sizes, seconds = suggested(scratch, test)
    chance = np.mean([list(random_patches(sizes, seed, test)) for seed in range(RANDOM_DRAWS)], axis=0).tolist()
    in_one = [[size for round_sizes in sizes for size in round_sizes]]
    blind = np.mean([next(random_patches(in_one, seed, test, is_blind=True)) for seed in range(RANDOM_DRAWS)])
    shares = (100 * np.cumsum([0, *map(sum, sizes)]) / len(read_scan(FARM / "train.laz"))).tolist()
    curves = {"suggested patches": [start, *scores], f"random patches (mean of {RANDOM_DRAWS})": [start, *chance]}
    plot(curves, shares, whole, scratch / "labelling.png")
    yield Figure("labelled in five rounds, % of points", shares[-1], at_most=100 * BUDGET)
    yield Figure("mIoU after five rounds", scores[-1], whole - 4, detail=f"starter {start:.1f}; all labels {whole:.1f}")
    yield Figure("lead over random patches, mIoU", scores[-1] - chance[-1], 0, detail=f"random {chance[-1]:.1f}")
    yield Figure("lead over blind random patches, mIoU", scores[-1] - float(blind), detail=f"random {blind:.1f}")
    yield Figure("a further round, s", float(np.median(seconds[1:])), detail=f"the first takes {seconds[0]:.1f} s")
