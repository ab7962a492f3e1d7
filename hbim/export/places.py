"""What every export says about a settlement's buildings, sections and spots."""

import numpy as np

from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.site import Building, Element, Section, Settlement, Site, Space, Spot, Value


def settlement_of(site: Site) -> Settlement:
    """The site's settlement, or a message if it has none."""
    if site.settlement is None:
        raise HbimError(
            f"{site.name} was modelled as a building, so it has no footprints, paths or terrain. "
            "Run it again with --kind settlement."
        )
    return site.settlement


def places_of(site: Site) -> list[Building | Section | Spot]:
    """A settlement's buildings, sections and spots; nothing for another site."""
    return [*site.buildings, *site.settlement.sections, *site.settlement.spots] if site.settlement else []


def users_facts(thing: Building | Space | Element) -> dict[str, Value]:
    """Its attributes, under names that no measured fact has."""
    return {f"user:{key}": value for key, value in thing.attributes.items()}


def facts_of(site: Site) -> dict[str, dict[str, Value]]:
    """By GlobalId: each place's facts, its links as lists of codes, and the spots that belong to it."""
    places = places_of(site)
    names = {place.global_id: place.name for place in places}
    facts = {place.global_id: dict(place.facts) for place in places}
    for place in places:
        if isinstance(place, Building):
            facts[place.global_id] |= users_facts(place)
        for link in ("neighbours", "joins", "beside", "places"):
            if linked := getattr(place, link, ()):
                facts[place.global_id][link] = " ".join(sorted(names[other] for other in linked))
        for other in getattr(place, "places", ()):
            for key, text in (("scenic_spot", place.name), ("history", place.facts.get("history"))):
                if text:
                    facts[other][key] = f"{facts[other][key]}; {text}" if key in facts[other] else text
    return facts


def to_survey(frame: Frame, local_m: Floats) -> Floats:
    """(n, 2) or (n, 3) local points in the survey's coordinates."""
    axes = local_m.shape[1]
    return (local_m + frame.origin_m[:axes]) / np.array([frame.plan_unit_m] * 2 + [frame.height_unit_m])[:axes]
