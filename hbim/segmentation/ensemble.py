"""Several models as one, by the mean of their probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hbim.core.arrays import Array, Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.threads import row_blocks
from hbim.segmentation.model import Model
from hbim.segmentation.segmenter import Beliefs, Scales, Segmenter


@dataclass(frozen=True, slots=True)
class Averaged:
    """Each member comes with the places of its classes among all `classes`."""

    members: tuple[tuple[Segmenter, Ints], ...]
    classes: int

    def predict(self, cloud: Cloud) -> Beliefs:
        means, doubts = np.zeros((len(cloud), self.classes), np.float32), list[str]()
        for segmenter, columns in self.members:
            beliefs = segmenter.predict(cloud)
            for rows in row_blocks(len(cloud)):
                means[rows, columns] += beliefs.probabilities[beliefs.row_of_point[rows]] / len(self.members)
            doubts += beliefs.doubts
            del beliefs
        return Beliefs(means, np.arange(len(cloud), dtype=np.int32), doubts=tuple(dict.fromkeys(doubts)))

    def scales(self, spacing_m: float) -> Scales:
        scales = [segmenter.scales(spacing_m) for segmenter, _ in self.members]
        return Scales(min(each.grain_m for each in scales), max(each.reach_m for each in scales))

    def importances(self) -> dict[str, dict[str, float]]:
        return {part: shares for segmenter, _ in self.members for part, shares in segmenter.importances().items()}

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        members = []
        for number, (segmenter, columns) in enumerate(self.members):
            own: dict[str, Array] = {}
            members.append({"segmenter": segmenter.store(own), "columns": columns.tolist()})
            arrays.update({f"{number}/{key}": values for key, values in own.items()})
        return {"kind": "average", "classes": self.classes, "members": members}

    @staticmethod
    def restore(
        data: Mapping[str, Any],
        arrays: Mapping[str, Array],
        restore: Callable[[Mapping[str, Any], Mapping[str, Array]], Segmenter],
    ) -> Averaged:
        members = []
        for number, member in enumerate(data["members"]):
            own = {key.partition("/")[2]: arrays[key] for key in arrays if key.startswith(f"{number}/")}
            members.append((restore(member["segmenter"], own), np.array(member["columns"])))
        return Averaged(tuple(members), data["classes"])


def average(models: Sequence[Model]) -> Model:
    """One model from several of the same taxonomy. The user's own labels are those of the first that has any."""
    first, *others = models
    if not others:
        return first
    if unlike := next((each for each in others if each.taxonomy != first.taxonomy), None):
        raise HbimError(
            f"{first.name} and {unlike.name} have different taxonomies ({first.taxonomy.name} and "
            f"{unlike.taxonomy.name}), so they cannot be averaged. Train both with the same --taxonomy."
        )
    class_ids = tuple(sorted({class_id for each in models for class_id in each.class_ids}))
    members = tuple((each.segmenter, np.searchsorted(class_ids, each.class_ids)) for each in models)
    return replace(
        first,
        name=" + ".join(each.name for each in models),
        segmenter=Averaged(members, len(class_ids)),
        class_ids=class_ids,
        settings={"averaged": [dict(each.settings) for each in models]},
        corrections=next((each.corrections for each in models if each.corrections), None),
    )
