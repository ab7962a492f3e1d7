"""Labels against the truth: per class and per tier, in percent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.taxonomy import Taxonomy

Pairs = Mapping[tuple[int, int], int]  # Points by (true id, predicted id).


@dataclass(frozen=True, slots=True)
class ClassScore:
    """`points` truly have the class and `predicted` were given it. What they leave undefined is None."""

    id: int
    name: str
    points: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None
    iou: float | None


@dataclass(frozen=True, slots=True)
class Scores:
    """Means are over the classes that the truth holds. `confusion[t][p]` follows the order of `classes`."""

    points: int
    miou: float | None
    oa: float | None
    balanced_accuracy: float | None
    classes: tuple[ClassScore, ...]
    confusion: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class TierScores:
    """One tier with errors carried down from above, and with each point sent to its true parent."""

    tier: int
    predicted_routing: Scores
    true_routing: Scores


def count_pairs(truth: Ints, predicted: Ints, taxonomy: Taxonomy) -> Counter[tuple[int, int]]:
    """Count the points that have a true label."""
    pairs: Counter[tuple[int, int]] = Counter()
    for rows in spill.blocks(len(truth)):
        both = truth[rows].astype(np.uint32) << 16 | predicted[rows]
        keys, counts = np.unique(both[truth[rows] != taxonomy.unlabelled_id], return_counts=True)
        pairs.update({divmod(key, 1 << 16): count for key, count in zip(keys.tolist(), counts.tolist())})
    return pairs


def score(pairs: Pairs, taxonomy: Taxonomy, tier: int | None = None, listed: Sequence[int] = ()) -> Scores:
    """Score at a tier, or as labelled. A prediction below a coarser true class is right. `listed` ids always appear."""
    rolled: Counter[tuple[int, int]] = Counter()
    for (true_id, predicted_id), count in pairs.items():
        true_line, line = (_line(each, taxonomy)[:tier] for each in (true_id, predicted_id))
        rolled[true_line[-1], true_line[-1] if true_line[-1] in line else line[-1]] += count
    ids = sorted({*listed, *(each for pair in rolled for each in pair)})
    confusion = np.array([[rolled[true_id, each] for each in ids] for true_id in ids], np.int64).reshape(
        len(ids), len(ids)
    )
    classes = tuple(
        ClassScore(
            class_id,
            taxonomy.name_of(class_id),
            points,
            predicted,
            precision=_percent(hits, predicted),
            recall=_percent(hits, points),
            f1=_percent(2 * hits, points + predicted) if points else None,
            iou=_percent(hits, points + predicted - hits) if points else None,
        )
        for class_id, hits, points, predicted in zip(
            ids, confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), confusion.sum(axis=0).tolist()
        )
    )
    return Scores(
        points=rolled.total(),
        miou=_mean([each.iou for each in classes]),
        oa=_percent(int(confusion.trace()), rolled.total()),
        balanced_accuracy=_mean([each.recall for each in classes]),
        classes=classes,
        confusion=tuple(map(tuple, confusion.tolist())),
    )


def score_tiers(pairs: Pairs, taxonomy: Taxonomy, routed: Sequence[Pairs] = ()) -> tuple[TierScores, ...]:
    """`routed` has each tier's pairs under true routing. Without it, those that reached their parent serve."""
    tiers = []
    for tier in range(1, max(len(_line(true_id, taxonomy)) for true_id, _ in pairs) + 1):
        reached = {
            pair: count
            for pair, count in pairs.items()
            if len({_line(each, taxonomy)[: tier - 1] for each in pair}) == 1
        }
        true_routing = routed[tier - 1] if tier <= len(routed) else reached
        tiers.append(TierScores(tier, score(pairs, taxonomy, tier), score(true_routing, taxonomy, tier)))
    return tuple(tiers)


def _line(class_id: int, taxonomy: Taxonomy) -> tuple[int, ...]:
    return tuple(each.id for each in taxonomy.lineage(class_id)) or (class_id,)


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return round(fmean(defined), 2) if defined else None
