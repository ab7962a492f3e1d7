"""What the user knows about elements, buildings and rooms, kept as a table in the run's folder."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.site import FINDINGS, Building, Element, Site, Space, Stead
from hbim.export.run_files import ATTRIBUTES, USUAL_ATTRIBUTES
from hbim.taxonomy.names import nearest
from hbim.taxonomy.tables import Record, cell_under, heading, read_table, table_text

_ID = ("globalid", "guid", "ifcguid", "ifcglobalid")
_NAME = ("name", "elementname", "element")
_BY_NAME = "name:"  # Starts the key of a row that has no GlobalId and names no one element.

Known = dict[str, tuple[str, Record]]  # By GlobalId: the element's name and its values, all as the user wrote them.
Describable = Building | Space | Element


def describable(site: Site) -> list[Describable]:
    """The elements, the buildings and the rooms."""
    rooms = (space for building in site.buildings for storey in building.storeys for space in storey.spaces)
    return [*site.elements, *site.buildings, *rooms]


def given_to(thing: Describable) -> Record:
    """The attributes that came from the user."""
    return {name: str(value) for name, value in thing.attributes.items() if name not in FINDINGS}


def with_attributes(site: Site, run_folder: Path) -> Site:
    """The site with the table in `run_folder` joined to its elements; unchanged if the folder has none."""
    path = run_folder / ATTRIBUTES
    if not path.exists():
        return site
    known, _ = read_attributes(path, site)
    present, steads = {each.global_id for each in describable(site)}, {each.global_id: each for each in site.retired}
    if lost := [key for key, (_, values) in known.items() if key not in present and any(values.values())]:
        what, rows = ("1 element", "Its row is") if len(lost) == 1 else (f"{len(lost):,} elements", "Their rows are")
        names = [(known[key][0] or key) + (_where(steads[key], site) if key in steads else "") for key in lost[:10]]
        if len(lost) > 10:
            is_placed = not steads.keys().isdisjoint(lost[10:])
            names.append(f"and {len(lost) - 10:,} more" + " (see `retired` in site.json)" * is_placed)
        logging.getLogger(__name__).warning(
            "%s describes %s that this run does not have: %s. %s kept. To give a row to another element, change its "
            "GlobalId.",
            *(path, what, "; ".join(names), rows),
        )
    return joined(site, known)


def _where(stead: Stead, site: Site) -> str:
    x, y = (stead.outline_m.min(axis=0) + stead.outline_m.max(axis=0)) / 2 / site.frame.plan_unit_m
    z = (stead.base_m + stead.top_m) / 2 / site.frame.height_unit_m
    return f", which stood at {x:.1f} {y:.1f}" + f" {z:.1f}" * (stead.kind not in ("Building", "Section"))


def joined(site: Site, known: Known) -> Site:
    """The site with exactly these attributes, beside the fitters' own."""

    def described[Thing: (Building, Space, Element)](thing: Thing) -> Thing:
        _, values = known.get(thing.global_id, ("", {}))
        found = {name: value for name, value in thing.attributes.items() if name in FINDINGS}
        return replace(thing, attributes=found | {name: value for name, value in values.items() if value})

    def with_rooms(building: Building) -> Building:
        storeys = (replace(each, spaces=tuple(described(room) for room in each.spaces)) for each in building.storeys)
        return replace(described(building), storeys=tuple(storeys))

    elements = tuple(described(each) for each in site.elements)
    return replace(site, elements=elements, buildings=tuple(map(with_rooms, site.buildings)))


def read_attributes(path: Path, site: Site) -> tuple[Known, list[str]]:
    """A table keyed by GlobalId or by name, and a line about each row that names no one element of the site.

    A GlobalId outranks a name, since a new run may give a name to another element.
    """
    by_id = {thing.global_id: thing for thing in describable(site)}
    by_name: dict[str, list[Describable]] = {}
    for thing in by_id.values():
        by_name.setdefault(_loosely(thing.name), []).append(thing)
    known: Known = {}
    strays: list[str] = []
    for line, record in read_table(
        path, "attribute table", [_ID + _NAME], f"GlobalId,{','.join(USUAL_ATTRIBUTES)}"
    ).items():
        key, name = cell_under(record, _ID), cell_under(record, _NAME)
        if not key and not name:
            raise HbimError(f"{path}, line {line}: the row has no GlobalId and no name. Say which element it is about.")
        named = by_name.get(_loosely(name), [])
        if not key and len(named) == 1:
            key = named[0].global_id
        if key in by_id:
            name = by_id[key].name
        elif len(strays) < 10:  # Finding the nearest names is slow, and ten make the point.
            strays.append(f"line {line}: {_why_stray(key, name, named, by_id)}")
        values = {_column(title): cell for title, cell in record.items() if heading(title) not in _ID + _NAME}
        _, earlier = known.setdefault(key or f"{_BY_NAME}{name}", (name, {}))
        for column, cell in values.items():
            if cell and earlier.get(column) not in (None, "", cell):
                raise HbimError(
                    f"{path}, line {line}: {name} has the {column} {earlier[column]!r} above and {cell!r} here. "
                    "Keep one of them."
                )
            earlier[column] = cell or earlier.get(column, "")
    return known, strays


def _loosely(name: str) -> str:
    return " ".join(name.casefold().split())


def _column(title: str) -> str:
    if title in FINDINGS:
        return f"your_{title}"
    return heading(title) if heading(title) in USUAL_ATTRIBUTES else title


def _why_stray(key: str, name: str, named: list[Describable], elements: Mapping[str, Describable]) -> str:
    if key:
        return f"no element has the GlobalId {key}"
    if named:
        return f"{len(named)} elements are called {name!r}; give the GlobalId"
    names = nearest(name, (element.name for element in elements.values()))
    return f"no element is called {name!r}; the nearest are {', '.join(names)}"


def merged(stored: Known, new: Known) -> Known:
    """`new` laid over `stored`. An empty cell leaves the stored value, so that a partial table loses nothing."""
    spelling = {heading(column): column for _, values in stored.values() for column in values}
    return stored | {
        key: (
            name,
            stored.get(key, ("", {}))[1]
            | {spelling.get(heading(column), column): cell for column, cell in values.items() if cell},
        )
        for key, (name, values) in new.items()
    }


def reconciled(before: Known, source: Known, own: Known) -> Known:
    """`own`, with the changes that were made to `source` since it was `before`."""
    known = {key: (name, dict(values)) for key, (name, values) in own.items()}
    for key, (name, _) in (before | source).items():
        old, new = (table.get(key, ("", {}))[1] for table in (before, source))
        values = known.setdefault(key, (name, {}))[1]
        for column in old | new:
            was, now, here = (each.get(column, "") for each in (old, new, values))
            if now != was and here not in (was, now):
                raise HbimError(
                    f"The {column} of {name} has been changed to {now!r} in the run and to {here!r} in its mapped "
                    f"copy. Make the two {ATTRIBUTES} agree on it, or map into a new folder."
                )
            values[column] = here if now == was else now
    return known


def attribute_table(site: Site, known: Known) -> str:
    """A row to be filled in for every element, building and room, then the rows of those that the site has lost."""
    rows: Known = {thing.global_id: (thing.name, {}) for thing in describable(site)}
    rows |= {key: (name, values) for key, (name, values) in known.items() if any(values.values())}
    columns = list(dict.fromkeys([*USUAL_ATTRIBUTES, *(column for _, values in known.values() for column in values)]))
    body = (
        ["" if key.startswith(_BY_NAME) else key, name, *(values.get(column, "") for column in columns)]
        for key, (name, values) in rows.items()
    )
    return table_text([["GlobalId", "name", *columns], *body])
