"""How many of each class's elements miss the tolerance that they were fitted to."""

from collections import defaultdict
from dataclasses import dataclass

from hbim.core.site import Site


@dataclass(frozen=True, slots=True)
class Compliance:
    """Of a class's elements, `held` have a tolerance and `beyond` have a p95 over theirs.

    A class has a range of tolerances where it holds several concepts, or mapping has merged classes.
    """

    range_m: tuple[float, float]
    held: int
    beyond: int

    @property
    def tolerance_text(self) -> str:
        return " to ".join(f"{each_m * 1000:g}" for each_m in dict.fromkeys(self.range_m)) + " mm"


def has_shells(site: Site) -> bool:
    """Whether some buildings are only a settlement's shells, to which no tolerance applies."""
    return site.settlement is not None and not all(each.facts.get("detailed") for each in site.buildings)


def compliance_by_class(site: Site) -> dict[int, Compliance]:
    """By class id, leaving out elements with no tolerance or no points."""
    pairs_m = defaultdict(list)
    for element in site.elements:
        if element.survey.tolerance_m is not None and element.survey.p95_m is not None:
            pairs_m[element.class_id].append((element.survey.tolerance_m, element.survey.p95_m))
    return {
        class_id: Compliance(
            (min(pairs)[0], max(pairs)[0]),
            len(pairs),
            sum(p95_m > limit_m for limit_m, p95_m in pairs),
        )
        for class_id, pairs in sorted(pairs_m.items())
    }
