"""A taxonomy as a table: `id,name[,parent,match]`, and optionally `code`, `colour` and `definition`."""

import re
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.taxonomy.building import Row, build_taxonomy
from hbim.taxonomy.linking import links_by_name, links_of, share_concepts
from hbim.taxonomy.loading import is_built_in
from hbim.taxonomy.names import nearest, plain
from hbim.taxonomy.ontology import colour_text
from hbim.taxonomy.tables import cell_under, read_table, table_text
from hbim.taxonomy.tree import TaxonClass, Taxonomy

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


def to_csv(taxonomy: Taxonomy) -> str:
    """A table to start one's own from. It has no place for synonyms, and for links only as one `match`."""

    def match(each: TaxonClass) -> str:
        if is_built_in(taxonomy):
            return f"{taxonomy.name}:{each.code or each.name}"
        return each.same_as or (taxonomy.meaning(each.id) or ("",))[0]

    rows = (
        (each.id, each.name, each.parent_id, match(each), each.code, colour_text(each.colour), each.definition)
        for each in taxonomy.classes
    )
    return table_text([("id", "name", "parent", "match", "code", "colour", "definition"), *rows])
