"""From a model's probabilities to labels in any taxonomy."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.density import sample_rows
from hbim.segmentation.model import Model
from hbim.segmentation.segmenter import Beliefs
from hbim.taxonomy import Taxonomy, map_class
from hbim.taxonomy.points import warn_of_losses

_SUREST = 0.999  # A confidence of 1 marks a label that the user gave.
_FAMILIAR = 0.8


@dataclass(frozen=True, slots=True)
class Labels:
    """For each point: its class in `taxonomy`, its hub concept, and the chance that the class is right.

    `doubts` are sentences for the user, where the scan is unlike what the model knows.
    """

    taxonomy: Taxonomy
    class_ids: Ints
    concept_ids: Ints
    confidence: Floats
    doubts: tuple[str, ...] = ()


class Choices(NamedTuple):
    """`Labels`' arrays, after the number of the model's own class that each point was mapped from."""

    numbers: Ints
    class_ids: Ints
    concept_ids: Ints
    confidence: Floats


CHOICE_TYPES = (np.uint8, np.uint16, np.uint16, np.float32)


def decide(beliefs: Beliefs, model: Model, taxonomy: Taxonomy, min_confidence: float = 0.0) -> Labels:
    """Each point's label, by `choose`."""
    choices = choose(beliefs, model, taxonomy, min_confidence)
    return labels_of(choices, model, taxonomy, beliefs.doubts, beliefs.reliability is not None)


def labels_of(
    choices: Choices, model: Model, taxonomy: Taxonomy, doubts: tuple[str, ...], is_calibrated: bool
) -> Labels:
    """A whole scan's choices as labels, with a warning of what the mapping lost and a doubt if the scan is strange."""
    if taxonomy != model.taxonomy:
        counts = zip(model.class_ids, spill.tally(choices.numbers).tolist())
        counted = [(map_class(each, model.taxonomy, taxonomy), count) for each, count in counts if count]
        warn_of_losses(counted, model.taxonomy, taxonomy)
    # Trees agree on what they have seen, so wide disagreement marks a scan that is new to them.
    if is_calibrated and (confidence := sample_rows(choices.confidence, 100_000).mean()) < _FAMILIAR:
        doubts += (f"This scan is unlike those that the model knows: its mean confidence is only {confidence:.0%}.",)
    return Labels(taxonomy, choices.class_ids, choices.concept_ids, choices.confidence, doubts)


def choose(beliefs: Beliefs, model: Model, taxonomy: Taxonomy, min_confidence: float) -> Choices:
    """Choose the class that has most probability once the model's classes are mapped to `taxonomy`.

    A point below `min_confidence` climbs to the nearest ancestor whose classes together reach it, or is unlabelled.
    """
    answers = [map_class(class_id, model.taxonomy, taxonomy) for class_id in model.class_ids]
    lines = [[each.id for each in reversed(taxonomy.lineage(answer.class_id))] for answer in answers]
    # For each step up the tree: each model class's id there, and which model classes fall under that id.
    ids = [np.array([answer.class_id for answer in answers], np.uint16)]
    under = [ids[0][:, None] == ids[0]]
    for up in range(1, max(map(len, lines)) if min_confidence else 0):
        ids.append(np.array([line[min(up, len(line) - 1)] if line else taxonomy.unlabelled_id for line in lines], "u2"))
        under.append(np.array([[ancestor in line for line in lines] for ancestor in ids[-1]]))
    rows = len(beliefs.probabilities)
    best, class_ids, confidence = np.empty(rows, np.uint8), np.empty(rows, np.uint16), np.empty(rows, np.float32)

    calibrated = partial(_calibrated, reliability=beliefs.reliability)

    def choose_in(block: slice) -> None:
        shares = beliefs.probabilities[block]
        # The slight lead of its own probability picks the concept among model classes that map to one class.
        pooled = shares @ (under[0] + 1e-4 * np.eye(len(answers))).astype(np.float32)
        best[block] = choice = pooled.argmax(axis=1)
        chosen, chance = ids[0][choice], calibrated(pooled[np.arange(len(choice)), choice])
        for step_ids, step_under in zip(ids[1:], under[1:]):
            unsure = np.flatnonzero(chance < min_confidence)
            chosen[unsure] = step_ids[choice[unsure]]
            chance[unsure] = calibrated((shares[unsure] * step_under[choice[unsure]]).sum(axis=1))
        class_ids[block], confidence[block] = np.where(chance < min_confidence, taxonomy.unlabelled_id, chosen), chance

    thread_map(choose_in, row_blocks(rows))
    concept_ids = np.array([model.taxonomy.concept_id(class_id) for class_id in model.class_ids], np.uint16)[best]
    for step_ids in [*ids[1:], np.array([taxonomy.unlabelled_id])] if min_confidence else []:
        for ancestor in np.unique(step_ids).tolist():
            concept_ids[(class_ids == ancestor) & (ids[0][best] != ancestor)] = taxonomy.concept_id(ancestor)
    tables: list[Array] = [best, class_ids, concept_ids, confidence]
    return Choices(*thread_map(lambda table: table[beliefs.row_of_point], tables))


def _calibrated(probability: Floats, reliability: Floats | None) -> Floats:
    if reliability is not None:
        probability = np.interp(probability, np.linspace(0, 1, len(reliability)), reliability)
    return np.minimum(probability, _SUREST)
