"""A taxonomy: a tree of numbered classes, each linked to concepts of the hub."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hbim.core.errors import HbimError
from hbim.taxonomy.names import nearest, plain
from hbim.taxonomy.ontology import Colour, colour_text, concept_called, concepts

FORMAT, VERSION = "hbim-taxonomy", 1
LINKS = ("exact", "close", "broader", "narrower")


@dataclass(frozen=True, slots=True)
class TaxonClass:
    """One class. Its links hold hub keys, and say what the concept is to the class: `broader` means that the concept
    holds the class. `same_as` names a built-in class with the same meaning, as `taxonomy:id`.
    """

    id: int
    name: str
    code: str = ""
    parent_id: int | None = None
    colour: Colour = (127, 127, 127)
    definition: str = ""
    name_zh: str = ""
    synonyms: tuple[str, ...] = ()
    exact: tuple[str, ...] = ()
    close: tuple[str, ...] = ()
    broader: tuple[str, ...] = ()
    narrower: tuple[str, ...] = ()
    same_as: str = ""

    def __str__(self) -> str:
        return f"{self.code} {self.name}" if self.code[:3] in ("EF_", "Ss_", "Pr_") else self.name


@dataclass(frozen=True)
class Taxonomy:
    """Classes with unique uint16 ids. Under the scheme `uniclass`, every code is an official one.

    `withdrawn` pairs each code that is no longer in use with the codes and titles that replace it.
    """

    name: str
    classes: tuple[TaxonClass, ...]
    unlabelled_id: int = 0
    title: str = ""
    credit: str = ""
    scheme: str = ""
    withdrawn: tuple[tuple[str, str], ...] = ()

    @cached_property
    def _by_id(self) -> Mapping[int, TaxonClass]:
        return {each.id: each for each in self.classes}

    @cached_property
    def by_code(self) -> Mapping[str, TaxonClass]:
        """The classes that have a code."""
        return {each.code: each for each in self.classes if each.code}

    @cached_property
    def borrowed(self) -> tuple[TaxonClass, ...]:
        """The classes that are said to be the same as a built-in one."""
        return tuple(each for each in self.classes if each.same_as)

    @cached_property
    def linked(self) -> Mapping[tuple[str, str], list[TaxonClass]]:
        """The classes with each link, by (kind of link, hub key)."""
        found: dict[tuple[str, str], list[TaxonClass]] = {}
        for each in self.classes:
            for link in LINKS:
                for key in getattr(each, link):
                    found.setdefault((link, key), []).append(each)
        return found

    @property
    def catch_all(self) -> TaxonClass | None:
        """The class for whatever no other class describes."""
        return next(iter(self.linked.get(("exact", "other"), []) + self.linked.get(("close", "other"), [])), None)

    @property
    def usual_fields(self) -> tuple[str, ...]:
        """Where a scan keeps these labels unless the user says otherwise."""
        return ("classification", "class_id") if self.scheme == "las" else ("class_id", "label")

    def get(self, class_id: int) -> TaxonClass | None:
        """The class with this id; None for the unlabelled id or an unknown one."""
        return self._by_id.get(class_id)

    def name_of(self, class_id: int) -> str:
        """What to call an id in a message."""
        return str(self.get(class_id) or ("unlabelled" if class_id == self.unlabelled_id else class_id))

    def lineage(self, class_id: int) -> tuple[TaxonClass, ...]:
        """A class and its ancestors, root first; empty for the unlabelled id."""
        line: tuple[TaxonClass, ...] = ()
        found = self.get(class_id)
        while found:
            line = (found, *line)
            found = None if found.parent_id is None else self._by_id[found.parent_id]
        return line

    def meaning(self, class_id: int) -> tuple[str, str] | None:
        """The key of the most specific concept that surely holds for a class, and its relation to the class."""
        for each in reversed(self.lineage(class_id)):
            for link in ("exact", "broader", "close"):
                if keys := getattr(each, link):
                    return keys[0], link if each.id == class_id else "broader"
        return None

    def concept_id(self, class_id: int) -> int:
        """The hub id of a class's meaning: `other` if it matches nothing, and 0 for the unlabelled id."""
        if class_id == self.unlabelled_id:
            return 0
        key, _ = self.meaning(class_id) or ("other", "")
        return concepts()[key].id

    def find(self, label: str | int) -> TaxonClass:
        """The class with this id, code, name or synonym."""
        text = str(label).strip()
        if text.isdecimal() and (numbered := self.get(int(text))):
            return numbered
        if found := self._called(text):
            if len(found) == 1:
                return found[0]
            listed = ", ".join(f"{each.id} ({each})" for each in found)
            raise HbimError(f"{text!r} names several classes of {self.name}: {listed}. Give the id.")
        if successors := next((now for code, now in self.withdrawn if plain(code) == plain(text)), None):
            raise HbimError(f"The code {text} has been withdrawn. It is replaced by: {successors}.")
        if text.isdecimal():
            raise HbimError(f"{self.name} has no class {text}. {self._known_ids()}")
        names = {label: str(each) for each in self.classes for label in (each.name, each.code) if label}
        listed = ", ".join(dict.fromkeys(names[label] for label in nearest(text, names)))
        raise HbimError(f"{self.name} has no class {text!r}. The nearest are: {listed}.")

    def _called(self, text: str) -> list[TaxonClass]:
        """The classes that best answer to a label: as written, then loosely, then by a synonym here or in the hub."""
        wanted, meant = plain(text), concept_called(text)
        key = meant.key if meant else ""
        return (
            [each for each in self.classes if text in (each.code, each.name, str(each)) and text]
            or [each for each in self.classes if wanted in (plain(each.code), plain(each.name)) and wanted]
            or [each for each in self.classes if wanted in map(plain, (each.name_zh, *each.synonyms)) and wanted]
            or self.linked.get(("exact", key))
            or self.linked.get(("close", key), [])
        )

    def require_ids(self, ids: Iterable[int]) -> None:
        """Refuse ids that are neither a class nor the unlabelled id."""
        unknown = sorted({int(each) for each in ids} - self._by_id.keys() - {self.unlabelled_id})
        if unknown:
            listed = ", ".join(map(str, unknown[:12])) + (f" and {len(unknown) - 12} more" * (len(unknown) > 12))
            raise HbimError(
                f"The labels hold ids that the taxonomy {self.name} lacks: {listed}. {self._known_ids()} "
                "Name the taxonomy that the labels were made under, or add these ids to yours."
            )

    def _known_ids(self) -> str:
        ids = sorted(self._by_id)
        listed = ", ".join(map(str, ids)) if len(ids) <= 20 else f"between {ids[0]} and {ids[-1]}"
        return f"Its ids are {listed}, and {self.unlabelled_id} is unlabelled."

    def to_data(self) -> dict[str, Any]:
        """The taxonomy as JSON data, leaving out what is empty."""
        head = {"title": self.title, "credit": self.credit, "scheme": self.scheme, "withdrawn": dict(self.withdrawn)}
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "unlabelled_id": self.unlabelled_id,
            **{key: value for key, value in head.items() if value},
            "classes": [_class_data(each) for each in self.classes],
        }

    @staticmethod
    def from_data(data: Mapping[str, Any]) -> Taxonomy:
        """The inverse of `to_data`."""
        from hbim.taxonomy.building import build_taxonomy  # It imports this module.

        return build_taxonomy(data)


def _class_data(each: TaxonClass) -> dict[str, Any]:
    data = {field: getattr(each, field) for field in TaxonClass.__slots__} | {"colour": colour_text(each.colour)}
    return {key: list(v) if isinstance(v, tuple) else v for key, v in data.items() if v not in ("", (), None)}
