"""The hub's concepts, read from `ontology/heritage.toml`."""

import json
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hbim.core.errors import HbimError
from hbim.taxonomy.names import nearest, plain

Colour = tuple[int, int, int]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the data folders inside the package; a checkout has them beside it.
DATA = _PACKAGE if (_PACKAGE / "ontology").is_dir() else _PACKAGE.parent


@dataclass(frozen=True, slots=True)
class Concept:
    """A kind of thing, with how it is fitted and exported. Other concepts are named by their keys.

    `kinds` is its own key, then its parent's, up to the root. `uniclass` has the best (code, title) of each table,
    inherited where it has none of its own; `uniclass_links` has only its own codes, each with its relation.
    """

    id: int
    key: str
    name: str
    name_zh: str
    definition: str
    synonyms: tuple[str, ...]
    colour: Colour
    kinds: tuple[str, ...]
    part_of: str | None
    close: tuple[str, ...]
    shape: str
    ifc_entity: str
    predefined_type: str | None
    ifc4x3: tuple[str, str | None]
    beo: str | None
    aat: str | None
    uniclass: tuple[tuple[str, str], ...]
    uniclass_links: tuple[tuple[str, str], ...]

    @property
    def is_fabric(self) -> bool:
        """Whether it is built. Ground and plants are not, and no one holds them to a tolerance."""
        return self.shape not in ("plant", "surface")


def parse_colour(text: str) -> Colour:
    """Read `#rrggbb`."""
    red, green, blue = bytes.fromhex(text.removeprefix("#"))
    return red, green, blue


def colour_text(colour: Colour) -> str:
    """Write `#rrggbb`."""
    return f"#{bytes(colour).hex()}"


@cache
def uniclass_titles() -> Mapping[str, str]:
    """The official title of each Uniclass code that hbim cites."""
    return json.loads((DATA / "ontology" / "uniclass-titles.json").read_bytes())["titles"]


@cache
def concepts() -> Mapping[str, Concept]:
    """Every concept by its key, in order of id."""
    rows = tomllib.loads((DATA / "ontology" / "heritage.toml").read_text(encoding="utf-8"))
    return {key: _read_concept(key, rows) for key in rows}


def _read_concept(key: str, rows: Mapping[str, Any]) -> Concept:
    kinds = [key]
    while parent := rows[kinds[-1]].get("parent"):
        kinds.append(parent)

    def stating(field: str) -> Mapping[str, Any]:
        return next((rows[kind] for kind in kinds if field in rows[kind]), {})

    def entity_and_type(text: str) -> tuple[str, str | None]:
        entity, _, predefined = text.partition(".")
        return entity, predefined or None

    row, exported = rows[key], stating("ifc")
    ifc4 = exported.get("ifc", "IfcBuildingElementProxy.USERDEFINED")
    entity, predefined_type = entity_and_type(ifc4)
    by_table: dict[str, str] = {}
    for kind in kinds:
        for code in rows[kind].get("uniclass", ()):
            by_table.setdefault(code[:2], code)
    return Concept(
        id=row["id"],
        key=key,
        name=key.replace("_", " "),
        name_zh=row["zh"],
        definition=row["definition"],
        synonyms=tuple(row.get("synonyms", ())),
        colour=parse_colour(row["colour"]),
        kinds=tuple(kinds),
        part_of=stating("part_of").get("part_of") or None,
        close=tuple(row.get("close", ())),
        shape=stating("shape").get("shape", "object"),
        ifc_entity=entity,
        predefined_type=predefined_type,
        ifc4x3=entity_and_type(exported.get("ifc4x3", ifc4)),
        beo=exported.get("beo"),
        aat=row.get("aat"),
        uniclass=tuple((code, uniclass_titles()[code]) for t in ("EF", "Ss", "Pr") if (code := by_table.get(t))),
        uniclass_links=tuple(row.get("uniclass", {}).items()),
    )


@cache
def _by_id() -> Mapping[int, Concept]:
    return {each.id: each for each in concepts().values()}


@cache
def _by_label() -> Mapping[str, Concept]:
    return {plain(label): each for each in concepts().values() for label in (each.name, each.name_zh, *each.synonyms)}


def concept(concept_id: int) -> Concept:
    """The concept with this hub id."""
    if concept_id not in _by_id():
        raise HbimError(f"The hub has no concept {concept_id}. If a newer hbim made this file, upgrade hbim.")
    return _by_id()[concept_id]


def concept_called(label: str) -> Concept | None:
    """The concept with this English or Chinese name or synonym, if there is one. Accents do not count."""
    bare = "".join(letter for letter in unicodedata.normalize("NFD", label) if not unicodedata.combining(letter))
    return _by_label().get(plain(label)) or _by_label().get(plain(bare))


def nearest_concepts(label: str) -> list[str]:
    """The names of the concepts whose labels are most like `label`."""
    labels = {text: each.name for each in concepts().values() for text in (each.name, *each.synonyms)}
    return list(dict.fromkeys(labels[text] for text in nearest(label, labels)))


def concept_named(key: str) -> Concept:
    """The concept with this key, name or synonym."""
    if found := concepts().get(key) or concept_called(key):
        return found
    raise HbimError(f"The hub has no concept {key!r}. The nearest are: {', '.join(nearest_concepts(key))}.")


def is_a(concept_id: int, key: str) -> bool:
    """Whether a concept is the one named, or a kind of it: a lintel is a beam."""
    return concept_named(key).key in concept(concept_id).kinds
