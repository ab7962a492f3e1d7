"""Map the labels of many points at once."""

import logging
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hbim.core.arrays import Ints
from hbim.core.files import PathLike
from hbim.taxonomy.building import LARGEST_ID
from hbim.taxonomy.loading import load_taxonomy
from hbim.taxonomy.mapping import Answer, Overrides, map_class
from hbim.taxonomy.tree import Taxonomy


def count_ids(ids: Ints, taxonomy: Taxonomy) -> dict[int, int]:
    """How many points have each id, all of which the taxonomy must know."""
    if ids.size and not 0 <= ids.min() <= ids.max() <= LARGEST_ID:
        taxonomy.require_ids(np.unique(ids))
    counts = np.bincount(ids.ravel().astype(np.intp, copy=False))
    present = np.flatnonzero(counts)
    taxonomy.require_ids(present)
    return dict(zip(present.tolist(), counts[present].tolist()))


def map_ids(
    ids: Ints,
    source: PathLike | Taxonomy,
    target: PathLike | Taxonomy,
    *,
    tier: int | None = None,
    overrides: Overrides | None = None,
    warn: bool = True,
) -> NDArray[np.uint16]:
    """The target's id for each of the source's. Unlabelled stays unlabelled; a warning counts what lost detail."""
    source, target = load_taxonomy(source), load_taxonomy(target)
    counts = count_ids(ids, source)
    answers = [map_class(i, source, target, tier=tier, overrides=overrides) for i in counts if source.get(i)]
    if warn:
        warn_of_losses(answers, counts, source, target)
    return _look_up(ids, {answer.source.id: answer.class_id for answer in answers}, target.unlabelled_id)


def to_concepts(ids: Ints, taxonomy: Taxonomy) -> NDArray[np.uint16]:
    """Each point's hub concept, to keep beside its class. Nothing is lost, so nothing is said."""
    return _look_up(ids, {each: taxonomy.concept_id(each) for each in count_ids(ids, taxonomy)}, 0)


def _look_up(ids: Ints, new_ids: Mapping[int, int], default: int) -> NDArray[np.uint16]:
    table = np.full(LARGEST_ID + 1, default, np.uint16)
    table[list(new_ids)] = list(new_ids.values())
    return table[ids]


def warn_of_losses(
    answers: list[Answer], counts: Mapping[int, int], source: Taxonomy, target: Taxonomy, unit: str = "points"
) -> None:
    """Say, class by class, how many points the target describes less well than the source did."""
    lines, lost = [], 0
    for answer in sorted(answers, key=lambda answer: -counts[answer.source.id]):
        chosen = target.get(answer.class_id)
        rivals = [str(match.target) for match in answer.matches if match.relation == answer.relation]
        if answer.relation == "narrower" or len(rivals) > 1:
            why = f"could be {' or '.join(rivals[:4])}{' or others' * (len(rivals) > 4)}"
        elif answer.relation == "exact" or (
            answer.relation == "close" and chosen and target.meaning(chosen.id) in _as_good(answer, source)
        ):
            continue
        else:
            why = "no match" if answer.relation == "none" else answer.relation
        lost += counts[answer.source.id]
        lines.append(f"  {answer.source} -> {target.name_of(answer.class_id)} ({why}): {counts[answer.source.id]:,}")
    if lines:
        head = f"{lost:,} of {sum(counts.values()):,} {unit} lose detail from {source.name} to {target.name}:"
        logging.getLogger(__name__).warning("\n".join([head, *lines]))


def _as_good(answer: Answer, source: Taxonomy) -> list[tuple[str, str]]:
    """The meanings that say all that the source class did."""
    key, relation = source.meaning(answer.source.id) or ("", "broader")
    return [] if relation == "broader" else [(key, "exact"), (key, "close")]
