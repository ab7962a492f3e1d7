"""Map the labels of many points at once."""

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.files import PathLike
from hbim.taxonomy.building import LARGEST_ID
from hbim.taxonomy.loading import hub, load_taxonomy
from hbim.taxonomy.mapping import Answer, Overrides, agrees, map_class, map_labelled
from hbim.taxonomy.tree import Taxonomy


def count_ids(ids: Ints, taxonomy: Taxonomy) -> dict[int, int]:
    """How many points have each id, all of which the taxonomy must know."""
    if not np.can_cast(ids.dtype, np.uint16) and ids.size and not 0 <= ids.min() <= ids.max() <= LARGEST_ID:
        taxonomy.require_ids(np.unique(ids))
    counts = spill.tally(ids.reshape(-1))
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
        warn_of_losses([(answer, counts[answer.source.id]) for answer in answers], source, target)
    return _look_up(ids, {answer.source.id: answer.class_id for answer in answers}, target.unlabelled_id)


def map_labelled_ids(
    ids: Ints,
    concept_ids: Ints,
    source: Taxonomy,
    target: Taxonomy,
    tier: int | None = None,
    overrides: Overrides | None = None,
    warn: bool = True,
) -> NDArray[np.uint16]:
    """As `map_ids`, for the points of a run, which have a hub concept beside their class."""
    known = count_ids(ids, source)
    row_of_id = _look_up(ids, dict(zip(known, range(len(known)))), 0)
    width = max(count_ids(concept_ids, hub()), default=0) + 1
    pairs = spill.mapped(lambda rows, concepts: rows.astype(np.int32) * width + concepts, row_of_id, concept_ids)
    counts, class_ids = spill.tally(pairs), list(known)
    answers = {}
    for pair in np.flatnonzero(counts).tolist():
        if answer := map_point(class_ids[pair // width], pair % width, source, target, tier, overrides):
            answers[pair] = answer
    if warn:
        warn_of_losses([(answer, int(counts[pair])) for pair, answer in answers.items()], source, target)
    table = np.full(len(counts), target.unlabelled_id, np.uint16)
    table[list(answers)] = [answer.class_id for answer in answers.values()]
    return spill.mapped(table.take, pairs)


def map_point(
    class_id: int, concept_id: int, source: Taxonomy, target: Taxonomy, tier: int | None, overrides: Overrides | None
) -> Answer | None:
    """A point's concept counts only while it agrees with its class, which the user may have edited."""
    concept_id = concept_id if agrees(class_id, concept_id, source) else 0
    return map_labelled(class_id, concept_id, source, target, tier=tier, overrides=overrides)


def to_concepts(ids: Ints, taxonomy: Taxonomy, earlier: Ints | None = None) -> NDArray[np.uint16]:
    """Each point's hub concept, to keep beside its class. Those of an `earlier` run stand where they still agree."""
    concept_ids = _look_up(ids, {each: taxonomy.concept_id(each) for each in count_ids(ids, taxonomy)}, 0)
    if earlier is None:
        return concept_ids

    def settled(ids: Ints, earlier: Ints, concept_ids: Ints) -> Ints:
        pairs, pair_of_point = np.unique(ids.astype(np.uint32) << 16 | earlier, return_inverse=True)
        is_kept = np.array([agrees(pair >> 16, pair & 0xFFFF, taxonomy) for pair in pairs.tolist()])
        return np.where(is_kept[pair_of_point], earlier, concept_ids).astype(np.uint16)

    return spill.mapped(settled, ids, earlier, concept_ids)


def _look_up(ids: Ints, new_ids: Mapping[int, int], default: int) -> NDArray[np.uint16]:
    table = np.full(LARGEST_ID + 1, default, np.uint16)
    table[list(new_ids)] = list(new_ids.values())
    return spill.mapped(table.take, ids)


def warn_of_losses(counted: list[tuple[Answer, int]], source: Taxonomy, target: Taxonomy, unit: str = "points") -> None:
    """Say, class by class, how many points the target describes less well than the source did."""
    lost: Counter[str] = Counter()
    for answer, count in counted:
        if why := _loss(answer, target):
            lost[f"{answer.source} -> {target.name_of(answer.class_id)} ({why})"] += count
    if lost:
        total = sum(count for _, count in counted)
        head = f"{lost.total():,} of {total:,} labelled {unit} lose detail from {source.name} to {target.name}:"
        lines = (f"  {change}: {count:,}" for change, count in lost.most_common())
        logging.getLogger(__name__).warning("\n".join([head, *lines]))


def _loss(answer: Answer, target: Taxonomy) -> str | None:
    rivals = [str(match.target) for match in answer.matches if match.relation == answer.relation]
    if answer.relation == "narrower" or len(rivals) > 1:
        return f"could be {' or '.join(rivals[:4])}{' or others' * (len(rivals) > 4)}"
    if answer.relation == "close" and len(answer.matches) == 1:
        # One catch-all is as good as another.
        key, _ = target.meaning(answer.class_id) or ("", "")
        return None if key in answer.source.exact + answer.source.close and not answer.source.broader else "close"
    return {"exact": None, "none": "no match"}.get(answer.relation, answer.relation)
