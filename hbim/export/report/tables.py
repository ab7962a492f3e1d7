"""The report's figures, class by class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hbim.checking.accuracy import LOA_BANDS_M, loa
from hbim.core.site import Element, Site
from hbim.export.classes import UNLABELLED_COLOUR, class_colour, class_name
from hbim.taxonomy import Taxonomy, concept, uniclass_references


@dataclass(frozen=True, slots=True)
class Group:
    """The elements of one class and concept. `p95_m` is the median element's and `bands` counts them by LOA."""

    name: str
    colour: tuple[int, int, int]
    entity: str
    uniclass: str
    count: int
    area_m2: float
    volume_m3: float
    p95_m: float | None
    worst_m: float | None
    bands: dict[str, int]
    coverage: float | None
    assumed: dict[str, int]


@dataclass(frozen=True, slots=True)
class Labelled:
    """The scan's points of one class."""

    name: str
    colour: tuple[int, int, int]
    points: int
    unmodelled: int


def titles_of(site: Site, taxonomy: Taxonomy) -> dict[tuple[int, int], str]:
    """By concept id and class id: the class's name, and the concept's too where the class has several."""
    names = {(each.concept_id, each.class_id): class_name(taxonomy, each) for each in site.elements}
    sharing = Counter(class_id for _, class_id in names)
    for (concept_id, class_id), name in names.items():
        if sharing[class_id] > 1 and name.casefold() != concept(concept_id).name.casefold():
            names[concept_id, class_id] = f"{name} ({concept(concept_id).name})"
    return names


def groups_of(site: Site, taxonomy: Taxonomy) -> list[Group]:
    members: dict[tuple[int, int], list[Element]] = defaultdict(list)
    for element in site.elements:
        members[element.concept_id, element.class_id].append(element)
    groups, titles = [], titles_of(site, taxonomy)
    for (concept_id, class_id), elements in sorted(members.items()):
        deviations_m = [e.survey.p95_m for e in elements if e.survey.p95_m is not None]
        bands = Counter(map(loa, deviations_m))
        assumed = Counter(key for e in elements for key, size in e.dimensions.items() if not size.measured)
        groups.append(
            Group(
                titles[concept_id, class_id],
                class_colour(taxonomy, elements[0]),
                concept(concept_id).ifc_entity,
                next((code for code, _ in uniclass_references(taxonomy, class_id, concept_id)), ""),
                len(elements),
                _total(elements, "area_m2"),
                _total(elements, "volume_m3"),
                median(deviations_m),
                max(deviations_m, default=None),
                {band: bands[band] for band in LOA_BANDS_M if bands[band]},
                median([e.survey.coverage for e in elements if e.survey.coverage is not None]),
                dict(assumed),
            )
        )
    return groups


def labelled_points(site: Site, taxonomy: Taxonomy) -> list[Labelled]:
    """The commonest class first."""
    rows = []
    for class_id, points in sorted(site.points.items(), key=lambda item: -item[1]):
        own = taxonomy.get(class_id)
        colour = own.colour if own else UNLABELLED_COLOUR
        rows.append(Labelled(taxonomy.name_of(class_id), colour, points, site.unmodelled_points.get(class_id, 0)))
    return [row for row in rows if row.points]


def median(values: Sequence[float]) -> float | None:
    """The upper one of two, so that it is a real element's and never flatters."""
    return sorted(values)[len(values) // 2] if values else None


def _total(elements: list[Element], key: str) -> float:
    return sum(element.dimensions[key].value for element in elements if key in element.dimensions)
