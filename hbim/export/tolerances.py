"""Which tolerance each class was fitted to, and how many of its elements miss it."""

from collections import defaultdict
from dataclasses import dataclass

from hbim.checking.accuracy import tolerance_of
from hbim.core.site import Site
from hbim.export.classes import is_built
from hbim.taxonomy import Taxonomy

CLASS_TOLERANCE = "tolerance_m of "  # Before a class's label, in a run's settings.


@dataclass(frozen=True, slots=True)
class Compliance:
    """Of a class's elements, `held` are measured against `tolerance_m`, and `beyond` have a p95 over it."""

    tolerance_m: float
    held: int
    beyond: int


def class_tolerance_m(site: Site, taxonomy: Taxonomy, class_id: int) -> float:
    """A site that was mapped to another taxonomy has only its general tolerance, since its classes may have merged."""
    settings = site.provenance.settings
    own_m = {
        key.removeprefix(CLASS_TOLERANCE): float(value)
        for key, value in settings.items()
        if key.startswith(CLASS_TOLERANCE)
    }
    return taxonomy.inherited(class_id, own_m if settings.get("taxonomy") == taxonomy.name else {}, tolerance_of(site))


def shell_storeys(site: Site) -> set[str]:
    """The storeys of a settlement's buildings that are only shells, to which no tolerance applies."""
    shells = [each for each in site.buildings if site.settlement and not each.facts.get("detailed")]
    return {storey.global_id for building in shells for storey in building.storeys}


def compliance_by_class(site: Site, taxonomy: Taxonomy) -> dict[int, Compliance]:
    """By class id, leaving out ground, plants, shells and elements with no points."""
    shells, deviations_m = shell_storeys(site), defaultdict(list)
    for element in site.elements:
        if is_built(element) and element.storey not in shells and element.survey.p95_m is not None:
            deviations_m[element.class_id].append(element.survey.p95_m)
    found = {}
    for class_id, p95s_m in sorted(deviations_m.items()):
        limit_m = class_tolerance_m(site, taxonomy, class_id)
        found[class_id] = Compliance(limit_m, len(p95s_m), sum(p95_m > limit_m for p95_m in p95s_m))
    return found
