"""Make a taxonomy from JSON data, whatever file it came from: find its faults and fill in what it leaves out."""

import colorsys
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from hbim.core.errors import HbimError
from hbim.taxonomy.ontology import Colour, concept_called, concepts, nearest_concepts, parse_colour, uniclass_titles
from hbim.taxonomy.tree import FORMAT, LINKS, VERSION, TaxonClass, Taxonomy

LARGEST_ID = 65535
UNICLASS_CODE = re.compile(r"[A-Z][A-Za-z](_\d{2,3})+")
_TEXTS, _LISTS = ("name", "code", "definition", "name_zh", "same_as", "colour"), (*LINKS, "synonyms")

Row = dict[str, Any]


class FaultyTaxonomy(HbimError):
    """A taxonomy that cannot be used, with everything that is wrong with it. `rest` is its classes as a flat list."""

    def __init__(self, name: object, faults: list[str], rest: Taxonomy | None = None) -> None:
        more = [f"and {len(faults) - 10} more; `hbim taxonomy check` lists them all"] if len(faults) > 10 else []
        super().__init__("\n  ".join([f"The taxonomy {name} cannot be used:", *faults[:10], *more]))
        self.faults, self.rest = faults, rest


def build_taxonomy(data: Mapping[str, Any], faults: tuple[str, ...] = ()) -> Taxonomy:
    """The taxonomy that `data` describes. `faults` are those that its reader has found already."""
    name = str(data.get("name", "taxonomy"))
    if data.get("format", FORMAT) != FORMAT or data.get("version", VERSION) != VERSION:
        raise HbimError(f"The taxonomy {name} is not in version {VERSION} of the format {FORMAT}. Upgrade hbim.")
    rows = data.get("classes")
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows) or not (rows or faults):
        raise HbimError(f"The taxonomy {name} has no classes. List them, each with an id and a name.")
    if mistyped := [fault for row in rows for fault in _type_faults(row)]:
        raise FaultyTaxonomy(name, [*faults, *mistyped])
    withdrawn = data.get("withdrawn", {})
    if not isinstance(withdrawn, dict) or not all(isinstance(now, str) for now in withdrawn.values()):
        raise FaultyTaxonomy(name, ["withdrawn must give, for each code, the text of what replaces it"])
    rows = sorted(map(_with_keys, rows), key=lambda row: row["id"])
    if data.get("scheme") == "uniclass":
        rows = _with_uniclass(rows)
    unlabelled_id = data.get("unlabelled_id", LARGEST_ID if any(row["id"] == 0 for row in rows) else 0)
    if found := [*faults, *_tree_faults(rows, unlabelled_id)]:
        flat = {row["id"]: _class_of({"name": ""} | row | {"parent_id": None}) for row in rows}
        raise FaultyTaxonomy(name, found, Taxonomy(name, tuple(flat.values()), scheme=str(data.get("scheme", ""))))
    classes = tuple(map(_class_of, rows))
    texts = {key: str(data.get(key, "")) for key in ("title", "credit", "scheme")}
    bare = Taxonomy(name, classes, unlabelled_id, withdrawn=tuple(sorted(withdrawn.items())), **texts)
    return replace(bare, classes=tuple(_dressed(bare, rows)))


def _with_keys(row: Row) -> Row:
    """A link may name its concept by any of the concept's labels."""

    def key(label: str) -> str:
        return found.key if (found := concepts().get(label) or concept_called(label)) else label

    return row | {link: [key(label) for label in row[link]] for link in LINKS if link in row}


def _class_of(row: Row) -> TaxonClass:
    """Lists that mean sets are sorted, so that a class is the same whatever format it has passed through."""
    lists: Row = {key: tuple(sorted(set(row[key]))) for key in _LISTS if key in row}
    return TaxonClass(**{key: value for key, value in row.items() if key != "colour"} | lists)


def _type_faults(row: Row) -> Iterator[str]:
    where = f"class {row.get('name') or row.get('code') or row.get('id')!r}"
    if not _is_id(row.get("id")):
        yield f"{where}: the id must be a whole number from 0 to {LARGEST_ID}, not {row.get('id')!r}"
    for key, value in row.items():
        if key not in TaxonClass.__slots__:
            yield f"{where}: unknown field {key!r}; the fields are {', '.join(TaxonClass.__slots__)}"
        elif key in _TEXTS and not isinstance(value, str):
            yield f"{where}: {key} must be text"
        elif key in _LISTS and not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            yield f"{where}: {key} must be a list of texts"
        elif key == "parent_id" and value is not None and not _is_id(value):
            yield f"{where}: parent_id must be another class's id"
        elif key == "colour" and not re.fullmatch(r"#?[0-9a-fA-F]{6}", value):
            yield f"{where}: write the colour {value!r} as #rrggbb"


def _is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= LARGEST_ID


def _tree_faults(rows: list[Row], unlabelled_id: Any) -> Iterator[str]:
    by_id = {row["id"]: row for row in rows}
    if not _is_id(unlabelled_id) or unlabelled_id in by_id:
        yield f"the unlabelled id {unlabelled_id!r} must be a number from 0 to {LARGEST_ID} that no class has"
    for key in ("id", "code"):
        for value, count in Counter(row[key] for row in rows if row.get(key, "") != "").items():
            if count > 1:
                names = ", ".join(repr(row.get("name")) for row in rows if row.get(key) == value)
                yield f"duplicate {key} {value}: {names}; give each class its own"
    for row in rows:
        where = f"class {row['id']} ({row.get('name')})"
        if not row.get("name", "").strip():
            yield f"class {row['id']} has no name"
        for key in (key for link in LINKS for key in row.get(link, ()) if key not in concepts()):
            keys = ", ".join(name.replace(" ", "_") for name in nearest_concepts(key))
            yield f"{where}: the hub has no concept {key!r}; the nearest are {keys}"
        line = [row["id"]]
        while (parent := by_id[line[-1]].get("parent_id")) in by_id and parent not in line:
            line.append(parent)
        if parent == row["id"] == min(line):
            yield f"cycle of parents: {' -> '.join(by_id[each].get('name', '') for each in [*line, parent])}"
        elif parent is not None and len(line) == 1 and parent not in by_id:
            yield f"{where} is an orphan: no class has its parent's id, {parent}"


@cache
def _uniclass_links() -> Mapping[str, Mapping[str, list[str]]]:
    """The hub's links to Uniclass, turned to run from each code."""
    links: dict[str, dict[str, list[str]]] = {}
    for each in concepts().values():
        for code, relation in each.uniclass_links:
            if link := {"exact": "exact", "close": "close", "broader": "narrower"}.get(relation):
                links.setdefault(code, {}).setdefault(link, []).append(each.key)
    return links


def _with_uniclass(rows: list[Row]) -> list[Row]:
    """A Uniclass code says what its parent, title and concepts are, so a file need not."""
    ids = {row.get("code"): row["id"] for row in rows if row.get("code")}
    return [
        {"name": uniclass_titles().get(code, ""), "parent_id": ids.get(code.rpartition("_")[0])}
        | dict(_uniclass_links().get(code, {}))
        | row
        for row in rows
        for code in [row.get("code", "")]
    ]


def _dressed(taxonomy: Taxonomy, rows: list[Row]) -> Iterator[TaxonClass]:
    """Classes take the colour and definition of the concept that they equal, and otherwise a colour of their own."""
    taken = set()
    for each, row in zip(taxonomy.classes, rows):
        key, relation = taxonomy.meaning(each.id) or (None, "broader")
        meant = concepts()[key] if key else None
        if "colour" in row:
            colour = parse_colour(row["colour"])
        elif meant and meant.colour not in taken:
            colour = meant.colour
        else:
            colour = _shade(meant.colour if meant else None, each.id)
        taken.add(colour)
        borrowed = meant.definition if meant and relation != "broader" else ""
        yield replace(each, colour=colour, definition=each.definition or borrowed)


def _shade(base: Colour | None, class_id: int) -> Colour:
    """A colour near `base`, or anywhere without one. Steps of the golden ratio keep neighbouring ids apart."""
    turn = class_id * 0.618034 % 1
    hue, light, saturation = turn, 0.4 + 0.25 * (class_id * 0.414214 % 1), 0.55
    if base:
        hue, _, saturation = colorsys.rgb_to_hls(*(part / 255 for part in base))
        hue, light = (hue + 0.12 * (class_id * 0.414214 % 1 - 0.5)) % 1, 0.3 + 0.5 * turn
    red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(hue, light, saturation))
    return red, green, blue
