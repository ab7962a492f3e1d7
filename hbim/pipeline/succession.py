"""A new run takes over the GlobalIds, names and codes of the run that its folder holds."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hbim.core.errors import HbimError
from hbim.core.ids import global_id, mark_of
from hbim.core.site import Building, Element, Site, Stead
from hbim.export.run_files import SITE
from hbim.export.site_file import read_site
from hbim.pipeline.coinciding import coinciding, steads_of

_NUMBERED = re.compile(r"(.*?)(\d+)")
_SAME_PLACE_SHARE = 0.25  # Of the things that could be paired. Two sites in local grids share a few by chance.

Pairs = Mapping[str, Stead]  # By the GlobalId that a thing was fitted with, its predecessor.


class Succession:
    """Holds only where the earlier run's things stood, so that the run itself takes no memory."""

    def __init__(self, earlier: Site) -> None:
        self._standing, self._crs_wkt = steads_of(earlier), earlier.frame.crs_wkt
        self._steads = [*self._standing, *earlier.retired]
        self._is_same_place: bool | None = None

    def hand_over(self, site: Site) -> Site:
        """The site with its predecessors' ids and names, and with unused ones for all that is new.

        It may be given its own result again, with more elements.
        """
        steads = steads_of(site)
        pairs = coinciding(self._steads, steads)
        if self._is_same_place is None:
            self._is_same_place = self._shows_same_place(site, steads, len(pairs))
        earlier, pairs = (self._steads, pairs) if self._is_same_place else ([], {})
        ids = _ids(steads, pairs, {each.global_id for each in self._steads})
        kept = set(ids.values())
        retired = tuple(each for each in earlier if each.global_id not in kept)
        return replace(_relabelled(site, ids, _names(site, ids, pairs, earlier)), retired=retired)

    def _shows_same_place(self, site: Site, steads: list[Stead], paired: int) -> bool:
        if self._crs_wkt and site.frame.crs_wkt:
            from pyproj import CRS

            return paired > 0 and (self._crs_wkt == site.frame.crs_wkt or CRS(self._crs_wkt).equals(site.frame.crs_wkt))
        old, new = (Counter(each.kind for each in side) for side in (self._standing, steads))
        return paired > _SAME_PLACE_SHARE * (old & new).total()


def succession_in(folder: Path) -> Succession | None:
    """None if the folder holds no run that can be read."""
    if not (folder / SITE).exists():
        return None
    try:
        return Succession(read_site(folder))
    except (HbimError, OSError, ValueError, LookupError) as error:
        logging.getLogger(__name__).warning(
            "The earlier %s cannot be read, so GlobalIds and codes are given afresh. Check any attributes, overrides "
            "and --detail that name them. (%s)",
            *(folder / SITE, str(error).split(". ")[0]),
        )
        return None


def _ids(steads: Iterable[Stead], pairs: Pairs, used: set[str]) -> dict[str, str]:
    """A new thing keeps the id that it was fitted with, unless that was another thing's."""
    ids = {each.global_id: each.global_id for each in steads}
    taken = used | ids.keys()
    for key in ids:
        if key in pairs:
            ids[key] = pairs[key].global_id
        elif key in used:
            while ids[key] in taken:
                ids[key] = global_id(ids[key], "successor")
            taken.add(ids[key])
    return ids


def _names(site: Site, ids: Mapping[str, str], pairs: Pairs, earlier: list[Stead]) -> dict[str, str]:
    """By fitted id. A storey keeps the number that it was fitted with, which says where it lies in the building."""
    sections = site.settlement.sections if site.settlement else ()
    coded = {each.global_id: each.name for each in site.buildings if site.settlement or each.name != site.name}
    names = _renumbered(coded | {each.global_id: each.name for each in sections}, pairs, earlier)
    codes = {each.name: names[each.global_id] for each in site.buildings if site.settlement}

    def recoded(name: str) -> str:
        first, space, rest = name.partition(" ")
        return codes.get(first, first) + space + rest

    storeys = [storey for building in site.buildings for storey in building.storeys]
    names |= {each.global_id: recoded(each.name) for each in storeys}
    numbered = {space.global_id: space.name for storey in storeys for space in storey.spaces}
    for element in (each for each in site.elements if each.global_id not in names):
        label, _, mark = element.name.rpartition(" ")
        if mark == mark_of(element.global_id):
            names[element.global_id] = f"{label} {mark_of(ids[element.global_id])}"
        else:
            numbered[element.global_id] = recoded(element.name)
    return names | _renumbered(numbered, pairs, earlier)


def _renumbered(names: Mapping[str, str], pairs: Pairs, earlier: list[Stead]) -> dict[str, str]:
    """Names that end in a running number take their predecessor's, or else one that nothing has had."""
    parts = {key: found for key, name in names.items() if (found := _NUMBERED.fullmatch(name))}
    used, last = {each.name for each in earlier}, defaultdict[str, int](int)
    renamed, displaced = dict(names), []
    for key, part in parts.items():
        before = _NUMBERED.fullmatch(pairs[key].name) if key in pairs else None
        if before and before[1] == part[1]:
            renamed[key] = before[0]
        elif part[0] in used:
            displaced.append(key)
    for part in filter(None, map(_NUMBERED.fullmatch, used | set(renamed.values()))):
        last[part[1]] = max(last[part[1]], int(part[2]))
    for key in displaced:
        stem, digits = parts[key].groups()
        last[stem] += 1
        renamed[key] = f"{stem}{last[stem]:0{len(digits)}}"
    return renamed


def _relabelled(site: Site, ids: Mapping[str, str], names: Mapping[str, str]) -> Site:
    """The site with these ids and names, and every reference to them."""

    def own(thing: Any, *links: str, **more: object) -> Any:
        key = thing.global_id
        followed = {link: tuple(ids.get(each, each) for each in getattr(thing, link)) for link in links}
        return replace(thing, global_id=ids.get(key, key), name=names.get(key, thing.name), **followed, **more)

    def building(each: Building) -> Building:
        storeys = tuple(own(storey, spaces=tuple(map(own, storey.spaces))) for storey in each.storeys)
        return own(each, "neighbours", storeys=storeys)

    def element(each: Element) -> Element:
        return own(each, "spaces", storey=each.storey and ids[each.storey], host=each.host and ids[each.host])

    settlement = site.settlement and replace(
        site.settlement,
        sections=tuple(own(each, "joins", "beside") for each in site.settlement.sections),
        spots=tuple(own(each, "places") for each in site.settlement.spots),
    )
    buildings, elements = tuple(map(building, site.buildings)), tuple(map(element, site.elements))
    return replace(site, buildings=buildings, elements=elements, settlement=settlement)
