"""A taxonomy from OWL classes or SKOS concepts: hbim's own export, or anyone's ontology."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from pyoxigraph import Literal, NamedNode

from hbim.core.errors import HbimError
from hbim.taxonomy.building import Row, build_taxonomy
from hbim.taxonomy.linking import links_by_name, share_concepts
from hbim.taxonomy.loading import HUB
from hbim.taxonomy.ontology import concepts
from hbim.taxonomy.owl_writing import SKOS_LINKS
from hbim.taxonomy.tree import Taxonomy
from hbim.taxonomy.turtle import PREFIXES, concept_term, read_rdf

log = logging.getLogger(__name__)


def _iri(term: str) -> str:
    prefix, _, name = term.partition(":")
    return PREFIXES[prefix] + name


class _Resource:
    """What a file says of one IRI, in an order that does not depend on the parser."""

    def __init__(self) -> None:
        self.objects: dict[str, list[Any]] = defaultdict(list)

    def iris(self, *predicates: str) -> list[str]:
        return [
            iri for p in predicates for iri in sorted(o.value for o in self.objects[_iri(p)] if type(o) is NamedNode)
        ]

    def texts(self, predicate: str, *languages: str) -> list[str]:
        """The literals in the first of `languages` that has any; "" is no language and "*" is any."""
        found = [each for each in self.objects[_iri(predicate)] if type(each) is Literal]
        for language in languages or ("en", "", "*"):
            if texts := [each.value for each in found if language in ("*", (each.language or "").partition("-")[0])]:
                return sorted(texts)
        return []

    def text(self, *predicates: str) -> str:
        return next((text for predicate in predicates for text in self.texts(predicate)), "")


def read_owl(path: Path) -> Taxonomy:
    """Read an ontology. Classes that state no id are numbered in the order of their IRIs, and matched by name."""
    things: dict[str, _Resource] = defaultdict(_Resource)
    for subject, predicate, value, _ in read_rdf(path, "taxonomy"):
        if type(subject) is NamedNode:
            things[subject.value].objects[predicate.value].append(value)
    if imports := [iri for thing in things.values() for iri in thing.iris("owl:imports")]:
        log.warning("%s imports %s. hbim fetches nothing, so classes defined there are left out.", path, imports[0])
    kinds = {_iri(term) for term in ("owl:Class", "rdfs:Class", "skos:Concept")}
    members = {iri: things[iri] for iri in sorted(things) if kinds.intersection(things[iri].iris("rdf:type"))}
    if not members:
        raise HbimError(f"The taxonomy {path} has no owl:Class, rdfs:Class or skos:Concept. Name an ontology.")
    ours = next((thing for thing in things.values() if thing.iris("hbim:describes")), None)
    if ours is None:
        members = {iri: thing for iri, thing in members.items() if not iri.startswith(PREFIXES["hbim"])}
        rows = _rows(members, by_name=True)
        share_concepts(rows)
        return build_taxonomy({"name": path.stem, "classes": rows})
    iri = ours.iris("hbim:describes")[0]
    scheme = things[iri]
    rows = _rows({key: thing for key, thing in members.items() if iri in thing.iris("skos:inScheme")}, by_name=False)
    head = {
        "version": _number(ours.text("hbim:formatVersion")),
        "name": scheme.text("rdfs:label"),
        "title": scheme.text("skos:definition"),
        "credit": scheme.text("hbim:credit"),
        "scheme": scheme.text("hbim:scheme"),
        "unlabelled_id": _number(scheme.text("hbim:unlabelledId")),
        "withdrawn": {code: now for text in scheme.texts("hbim:withdrawn") for code, _, now in [text.partition(" ")]},
    }
    if iri == f"urn:hbim:taxonomy:{HUB}":
        rows = [row | {"exact": [row["code"]]} if row["code"] in concepts() else row for row in rows]
    return build_taxonomy(head | {"classes": rows})


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _rows(members: Mapping[str, _Resource], *, by_name: bool) -> list[Row]:
    stated = {iri: _number(thing.text("hbim:id", "skos:notation")) for iri, thing in members.items()}
    taken = set(stated.values())
    free = (number for number in count(1) if number not in taken)
    ids = {iri: next(free) if number is None else number for iri, number in stated.items()}
    keys = {_iri(concept_term(key)): key for key in concepts()}
    rows = []
    for iri, thing in members.items():
        # A tree has room for one parent. Links to the hub are also subclass axioms, but lead outside `members`.
        parents = [each for each in thing.iris("skos:broader", "rdfs:subClassOf") if each in members and each != iri]
        row: Row = {
            "id": ids[iri],
            "name": thing.text("skos:prefLabel", "rdfs:label") or re.split(r"[#/:]", iri.rstrip("/#"))[-1],
            "code": thing.text("skos:notation"),
            "parent_id": ids[parents[0]] if parents else None,
            "definition": thing.text("skos:definition", "rdfs:comment"),
            "name_zh": next(iter(thing.texts("skos:prefLabel", "zh") + thing.texts("rdfs:label", "zh")), ""),
            "synonyms": thing.texts("skos:altLabel"),
            "same_as": thing.text("hbim:sameAs"),
        }
        if colour := thing.text("hbim:colour"):
            row["colour"] = colour
        axioms = {"exact": ["owl:equivalentClass"], "broader": ["rdfs:subClassOf"]} if by_name else {}
        links = {
            link: list(dict.fromkeys(found))
            for link, skos in SKOS_LINKS.items()
            if (found := [keys[each] for each in thing.iris(f"skos:{skos}", *axioms.get(link, ())) if each in keys])
        }
        rows.append(row | (links or (links_by_name(row["name"], row["code"]) if by_name else {})))
    return rows
