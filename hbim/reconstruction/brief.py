"""What the client asked to have modelled, and how closely."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hbim.core.errors import HbimError
from hbim.taxonomy import Taxonomy

TOLERANCE_RANGE_M = (0.005, 1.0)


@dataclass(frozen=True)
class Brief:
    """An element is a parametric solid where 95% of its points lie within its tolerance of one, and else faceted.

    `classes` limits the model to some classes, and `class_tolerances_m` gives some their own tolerance. Both take
    ids, codes or names of the run's taxonomy, and a class stands for its descendants too.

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
        """Refuse a class that the taxonomy lacks."""
        for label in (*self.classes, *self.class_tolerances_m):
            taxonomy.find(label)

    def wants(self, class_id: int, taxonomy: Taxonomy) -> bool:
        """Whether the class is to be modelled."""
        chosen = {taxonomy.find(label).id for label in self.classes}
        return not chosen or not chosen.isdisjoint(_lineage(class_id, taxonomy))

    def tolerance_of_m(self, class_id: int, taxonomy: Taxonomy) -> float:
        """The tolerance of the class, or of its nearest ancestor that has one."""
        return taxonomy.inherited(class_id, self.class_tolerances_m, self.tolerance_m)


def _lineage(class_id: int, taxonomy: Taxonomy) -> list[int]:
    return [] if class_id == taxonomy.unlabelled_id else [taxon.id for taxon in taxonomy.lineage(class_id)]
