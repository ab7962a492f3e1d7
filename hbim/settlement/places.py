"""Finding a settlement's buildings, sections and spots by what the user calls them."""

import math
import re
from collections import defaultdict

import shapely

from hbim.core.errors import HbimError
from hbim.core.site import Building, Section, Site, Spot
from hbim.export.places import places_of
from hbim.taxonomy.names import nearest

Place = Building | Section | Spot


class Directory:
    """A site's places by name."""

    def __init__(self, site: Site) -> None:
        self._by_id = {place.global_id: place for place in places_of(site)}
        self._by_name = defaultdict[str, list[Place]](list)
        for place in self._by_id.values():
            self._by_name[_loosely(place.name)].append(place)

    def named(self, name: str, where: str = "") -> Place:
        """The place with a code, a GlobalId or a spot's name. `b7` is `B007`. `where` starts any message."""
        if place := self._by_id.get(name.strip()):
            return place
        found = self._by_name[_loosely(name)]
        if len(found) > 1:
            raise HbimError(f"{where}{len(found)} places are called {name!r}. Give a code or a GlobalId.")
        if not found:
            similar = nearest(name, [each.name for each in self._by_id.values()])
            raise HbimError(
                f"{where}No building, section or spot is called {name!r}. The nearest names are "
                f"{', '.join(similar)}. The report's map shows the codes."
            )
        return found[0]


def _loosely(name: str) -> str:
    return re.sub(r"^([bp]) ?0*(?=\d+$)", r"\1", " ".join(name.casefold().split()))


def shape_of(place: Place) -> shapely.Geometry:
    """Its outline or its point, in local metres."""
    if isinstance(place, Spot):
        return shapely.Point(place.position_m)
    shell, *holes = place.footprint_m if isinstance(place, Building) else place.outline_m
    return shapely.Polygon(shell, holes)


def number_in(text: str, where: str) -> float:
    """A number with a decimal point or comma."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise HbimError(f"{where}: {text!r} is not a number. Write it as 1234.5, with no unit.")
    return number
