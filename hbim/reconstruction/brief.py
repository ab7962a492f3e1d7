"""What the client asked to have modelled, and how closely."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hbim.core.errors import HbimError
from hbim.core.site import Element
from hbim.taxonomy import Taxonomy, concept
from hbim.taxonomy.ontology import concept_called

TOLERANCE_RANGE_M = (0.005, 1.0)


@dataclass(frozen=True)
class Brief:
    """An element is a parametric solid where 95% of its points lie within its tolerance of one, and else faceted.

    `classes` limits the model to some classes, and `class_tolerances_m` gives some their own tolerance. Both take
    ids, codes or names of the run's taxonomy, and a class stands for its descendants too. Where the taxonomy
    has no such class, a hub concept serves: `beam` under Uniclass.

    >>> Brief(tolerance_m=0.03, classes=("wall", "vault"), class_tolerances_m={"vault": 0.015}).tolerance_m
    0.03
    """

    tolerance_m: float = 0.05
    classes: tuple[str, ...] = ()
    class_tolerances_m: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        least_m, most_m = TOLERANCE_RANGE_M
        for tolerance_m in (self.tolerance_m, *self.class_tolerances_m.values()):
            if not least_m <= tolerance_m <= most_m:
                raise HbimError(
                    f"A tolerance of {tolerance_m:g} m is outside {least_m:g} to {most_m:g} m. "
                    "Give it in metres, as in 0.05 for 5 cm."
                )

    def check(self, taxonomy: Taxonomy) -> None:
        """Refuse a label that is neither a class nor a concept."""
        for label in (*self.classes, *self.class_tolerances_m):
            _closeness(label, taxonomy.unlabelled_id, 0, taxonomy)

    def wants(self, class_id: int, concept_id: int, taxonomy: Taxonomy) -> bool:
        """Whether such things are to be modelled."""
        return not self.classes or any(_closeness(label, class_id, concept_id, taxonomy) for label in self.classes)

    def tolerance_of_m(self, class_id: int, concept_id: int, taxonomy: Taxonomy) -> float:
        """The tolerance whose label describes such things most closely."""
        own_m = {_closeness(label, class_id, concept_id, taxonomy): m for label, m in self.class_tolerances_m.items()}
        return own_m[closest] if (closest := max(own_m, default=0)) else self.tolerance_m

    def idle_labels(self, elements: Iterable[Element], taxonomy: Taxonomy) -> list[str]:
        """The labels that describe none of the elements."""
        kinds = {(each.class_id, each.concept_id) for each in elements}
        labels = dict.fromkeys((*self.classes, *self.class_tolerances_m))
        return [label for label in labels if not any(_closeness(label, *kind, taxonomy) for kind in kinds)]


def _closeness(label: str, class_id: int, concept_id: int, taxonomy: Taxonomy) -> int:
    """0 if the label does not describe such things, and more the deeper it lies. A concept outranks any class."""
    try:
        named, line = taxonomy.find(label), taxonomy.lineage(class_id)
        return line.index(named) + 1 if named in line else 0
    except HbimError:
        if (meant := concept_called(label)) is None:
            raise
        is_one = concept_id != 0 and meant.key in concept(concept_id).kinds
        return (len(taxonomy.classes) + len(meant.kinds)) * is_one
