"""The user's own values for the attributes of buildings and sections."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.site import Building, Site, Spot, Value
from hbim.export.places import places_of, settlement_of
from hbim.settlement.places import Directory, number_in
from hbim.settlement.rules import VALUES
from hbim.taxonomy.tables import Record, cell_under, heading, read_table

_KEYS = ("globalid", "code")
_TRUTHS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
Overrides = Mapping[str, Record]  # By the row's place in its file.


def read_overrides(path: Path) -> Overrides:
    """A table with a `code` or `global_id` column, and one for each attribute."""
    table = read_table(path, "override table", [_KEYS], "code,type")
    return {f"{path}, line {line}": record for line, record in table.items()}


def with_overrides(site: Site, overrides: Overrides) -> Site:
    """The site with these values. What was found is kept beside each, and a new column becomes a new attribute."""
    settlement = settlement_of(site)
    facts = {each.global_id: dict(each.facts) for each in places_of(site) if not isinstance(each, Spot)}
    keys = {key for known in facts.values() for key in known}
    spelling = {heading(re.sub(r"_(m|m2|deg|percent)$", "", key)): key for key in keys} | {
        heading(key): key for key in keys
    }
    given: dict[tuple[str, str], Value] = {}
    directory = Directory(site)
    for where, record in overrides.items():
        place = directory.named(next((cell for key in _KEYS if (cell := cell_under(record, [key]))), ""), f"{where}: ")
        if place.global_id not in facts:
            raise HbimError(f"{where}: {place.name} is a spot. Change it in the file of spots.")
        own, allowed = facts[place.global_id], VALUES["building" if isinstance(place, Building) else "path"]
        alike = site.buildings if isinstance(place, Building) else settlement.sections
        for title, cell in record.items():
            if not cell or heading(title) in _KEYS:
                continue
            key = spelling.get(heading(title), f"user:{title}")
            like = next(
                (each.facts[key] for each in alike if key in each.facts), "" if key.startswith("user:") else None
            )
            if like is None:
                raise HbimError(f"{where}: {place.name} has no {key}. Leave that cell empty.")
            value = _value(cell, like, allowed.get(key), f"{where}, {title}")
            if isinstance(value, float | int) and value < 0 and key != "slope_percent":
                raise HbimError(f"{where}: {key} cannot be negative. Correct it.")
            if given.setdefault((place.global_id, key), value) != value:
                raise HbimError(f"{where}: {place.name} was given another {title} above. Keep one of them.")
            if key in own and own[key] != value:
                because = f" ({own[f'{key}_because']})" if f"{key}_because" in own else ""
                own[f"{key}_because"] = f"given by the user; the scan gave {own[key]}{because}"
            own[key] = value
    return replace(
        site,
        buildings=tuple(replace(each, facts=facts[each.global_id]) for each in site.buildings),
        settlement=replace(
            settlement, sections=tuple(replace(each, facts=facts[each.global_id]) for each in settlement.sections)
        ),
    )


def _value(cell: str, like: Value, allowed: list[str] | None, where: str) -> Value:
    choices: Mapping[str, Value] = (
        _TRUTHS if isinstance(like, bool) else {heading(each): each for each in allowed or ()}
    )
    if choices:
        if heading(cell) not in choices:
            raise HbimError(
                f"{where}: {cell!r} is not one of {', '.join(allowed or ('yes', 'no'))}. Choose from these."
            )
        return choices[heading(cell)]
    if isinstance(like, str):
        return cell
    number = number_in(cell, where)
    return int(number) if isinstance(like, int) and number.is_integer() else number
