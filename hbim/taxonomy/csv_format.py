"""A taxonomy as a table: `id,name[,parent,match]`, and optionally `code`, `colour` and `definition`."""

import re
from collections import Counter
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.taxonomy.building import UNICLASS_CODE, Row, build_taxonomy
from hbim.taxonomy.loading import HUB, built_in_names, is_built_in, load_taxonomy
from hbim.taxonomy.names import nearest, plain
from hbim.taxonomy.ontology import concept_called, concept_named
from hbim.taxonomy.tables import cell_under, read_table, table_text
from hbim.taxonomy.tree import LINKS, TaxonClass, Taxonomy

_ID = ("id", "classid", "labelid", "value")
_NAME = ("name", "classname", "labelname", "class", "label")
_OPTIONAL = {"code": ("code",), "colour": ("colour", "color"), "definition": ("definition", "description")}
_UNLABELLED = {plain(name) for name in ("unlabelled", "unlabeled", "never classified", "undefined", "no label")}
_UNLABELLED_AT_ZERO = {plain(name) for name in ("unclassified", "none", "ignore", "void")}


def read_csv(path: Path) -> Taxonomy:
    """Read a table. A row without a `match` is matched by its name."""
    rows, parents, faults, head = [], [], [], {"name": path.stem}
    for line, record in read_table(path, "taxonomy", (_ID, _NAME), "id,name,parent,match").items():
        row: Row = {"id": _whole_number(cell_under(record, _ID)), "name": cell_under(record, _NAME)}
        row |= {key: cell for key, headings in _OPTIONAL.items() if (cell := cell_under(record, headings))}
        match = cell_under(record, ("match",))
        if row["id"] is None:
            faults.append(f"line {line}: the id {cell_under(record, _ID)!r} is not a whole number from 0 to 65535")
        elif not match and "unlabelled_id" not in head and _is_unlabelled(row):
            head["unlabelled_id"] = row["id"]
        else:
            try:
                row |= links_of(match) if match else links_by_name(row["name"], row.get("code", ""))
            except HbimError as error:
                faults.append(f"line {line}: {error}")
            rows.append(row)
            parents.append((line, cell_under(record, ("parent", "parentid", "parentname"))))
    index = _index(rows)
    for row, (line, parent) in zip(rows, parents):
        found = next(
            (index[key] for key in (_whole_number(parent), parent, (plain(parent),)) if parent and key in index), []
        )
        if len(found) == 1:
            row["parent_id"] = found[0]["id"]
        elif found:
            faults.append(f"line {line}: several classes are called {parent!r}; give the parent's id")
        elif parent and _whole_number(parent) != head.get("unlabelled_id", 0):  # That id may mark a root.
            others = ", ".join(nearest(parent, (other["name"] for other in rows if other is not row)))
            faults.append(f"line {line}: {row['name']} is an orphan: no class is {parent!r}; the nearest are {others}")
    share_concepts(rows)
    return build_taxonomy(head | {"classes": rows}, tuple(faults))


def _whole_number(cell: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?", cell)) else None


def _is_unlabelled(row: Row) -> bool:
    return plain(row["name"]) in _UNLABELLED or (row["id"] == 0 and plain(row["name"]) in _UNLABELLED_AT_ZERO)


def _index(rows: list[Row]) -> dict[object, list[Row]]:
    """The rows by id, by name or code as written, and by plain name."""
    index: dict[object, list[Row]] = {}
    for row in rows:
        index.setdefault(row["id"], [row])
        for key in {row["name"], row.get("code"), (plain(row["name"]),)} - {None}:
            index.setdefault(key, []).append(row)
    return index


def links_of(match: str) -> Row:
    """The links meant by a hub label, a Uniclass code or `taxonomy:class`."""
    name, colon, label = (part.strip() for part in match.partition(":"))
    if not colon:
        name, label = "uniclass" if UNICLASS_CODE.fullmatch(match) else HUB, match
    if name.casefold() not in built_in_names():
        raise HbimError(f"The match {match!r} names no built-in taxonomy. They are: {', '.join(built_in_names())}.")
    if name.casefold() == HUB and not label.isdecimal():
        return {"exact": [concept_named(label).key]}
    taxonomy = load_taxonomy(name)
    found = taxonomy.find(label)
    links: Row = {link: list(keys) for link in LINKS if (keys := getattr(found, link))}
    if (meaning := taxonomy.meaning(found.id)) and meaning[1] == "broader":
        links["broader"] = [meaning[0]]
    return links | {"same_as": f"{taxonomy.name}:{found.id}"}


def links_by_name(name: str, code: str = "") -> Row:
    """The links of a class that states none: those of its Uniclass code, or of the concept that it is named after."""
    for text in (code, name.split(" ")[0]):
        if UNICLASS_CODE.fullmatch(text) and text in load_taxonomy("uniclass").by_code:
            return links_of(text)
    return {"exact": [found.key]} if (found := concept_called(name)) else {}


def share_concepts(rows: list[Row]) -> None:
    """Classes that match one concept cannot all equal it: each is a kind of it, but for one that bears its name."""
    sharing: dict[str, list[Row]] = {}
    for row in rows:
        for key in row.get("exact", ()):
            sharing.setdefault(key, []).append(row)
    for key, group in sharing.items():
        children = Counter(row.get("parent_id") for row in group)
        heads = (
            [row for row in group if children[row["id"]] and row.get("parent_id") not in {r["id"] for r in group}]
            or [row for row in group if plain(row["name"]) == plain(key)]
            or [row for row in group if concept_called(row["name"]) == concept_named(key)]
        )
        for row in group if len(group) > 1 else ():
            if heads != [row]:
                row["broader"] = row.pop("exact")
                row.pop("same_as", None)


def to_csv(taxonomy: Taxonomy) -> str:
    """A table to start one's own from. It has no place for synonyms, and for links only as one `match`."""

    def match(each: TaxonClass) -> str:
        if is_built_in(taxonomy):
            return f"{taxonomy.name}:{each.code or each.name}"
        return each.same_as or (taxonomy.meaning(each.id) or ("",))[0]

    rows = (
        (each.id, each.name, each.parent_id, match(each), each.code, f"#{bytes(each.colour).hex()}", each.definition)
        for each in taxonomy.classes
    )
    return table_text([("id", "name", "parent", "match", "code", "colour", "definition"), *rows])
