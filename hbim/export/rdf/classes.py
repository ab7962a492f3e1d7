"""An element's classes in every taxonomy, so that a query in any of their terms needs no reasoner."""

import re
from collections.abc import Iterator, Mapping

from hbim.taxonomy import TaxonClass, Taxonomy, built_in_names, concept_named, hub, load_taxonomy, uniclass_references
from hbim.taxonomy.mapping import map_labelled
from hbim.taxonomy.owl_writing import class_outline
from hbim.taxonomy.turtle import class_terms, concept_term, listed, literal, scheme_iri, statements

_SURE = ("exact", "broader")
_CLASS = "owl:Class, skos:Concept, crm:E55_Type"
_BEO_ENTITIES = {
    *("Beam", "Chimney", "Column", "Covering", "CurtainWall", "Door", "Footing", "Member", "Pile", "Plate", "Railing"),
    *("Ramp", "RampFlight", "Roof", "ShadingDevice", "Slab", "Stair", "StairFlight", "Wall", "Window"),
}


class Classifier:
    """Answers once for each pair of class and concept, and remembers the classes that it has named."""

    def __init__(self, own: Taxonomy) -> None:
        self._own = own
        others = [load_taxonomy(name) for name in built_in_names()]
        self._terms = [(each, class_terms(each)) for each in (own, *others)]
        self._answers: dict[tuple[int, str, str | None], list[tuple[str, str]]] = {}
        self._named: dict[str, str] = {}
        # Only the graph knows a user's classes, and one with no elements must not pass for a misspelling.
        own_terms = self._terms[0][1]
        for each in own.classes:
            if own_terms[each.id].startswith("my:"):
                self._name(each, own, own_terms)

    def _name(self, taxon: TaxonClass, taxonomy: Taxonomy, terms: Mapping[int, str]) -> None:
        outline = [("a", _CLASS), *class_outline(taxon, terms, f"<{scheme_iri(taxonomy)}>")]
        self._named.setdefault(terms[taxon.id], statements(terms[taxon.id], outline))

    def pairs(self, class_id: int, key: str, entity: str | None = None) -> list[tuple[str, str]]:
        """`a` has the run's own class and every class that surely holds. `crm:P2_has_type` has the label that
        `hbim map` gives in each taxonomy, which may be only close, or the whole that the element is part of. `entity`
        is given for an element read from IFC.
        """
        if (class_id, key, entity) not in self._answers:
            self._answers[class_id, key, entity] = self._classify(class_id, key, entity)
        return self._answers[class_id, key, entity]

    def _classify(self, class_id: int, key: str, entity: str | None) -> list[tuple[str, str]]:
        meant = concept_named(key)
        types = ["bot:Element", "geo:Feature", "prov:Entity", _crm_class(meant.kinds)]
        types += _beo_classes(meant.beo, entity)
        labels = [meant.aat and f"aat:{meant.aat}"]
        for taxonomy, terms in self._terms:
            answer = map_labelled(class_id, meant.id, self._own, taxonomy)
            if taxonomy is self._own or taxonomy is hub():
                label, is_sure = class_id if taxonomy is self._own else meant.id, True
            else:
                label = answer.class_id if answer else taxonomy.unlabelled_id
                is_sure = bool(answer and answer.relation in _SURE)
            for each in taxonomy.lineage(label):
                self._name(each, taxonomy, terms)
                types += [terms[each.id]] * is_sure
            labels.append(terms.get(label))
        sure = {code for kind in meant.kinds for code, link in concept_named(kind).uniclass_links if link in _SURE}
        for code, title in uniclass_references(self._own, class_id, meant.id):
            if code in sure and not code.startswith("EF"):
                facts = [("a", _CLASS), ("skos:notation", literal(code)), ("skos:prefLabel", literal(title, "en"))]
                self._named.setdefault(f"uniclass:{code}", statements(f"uniclass:{code}", facts))
                types.append(f"uniclass:{code}")
        return [("a", listed(types)), ("hbim:concept", concept_term(key)), ("crm:P2_has_type", listed(labels))]

    def hierarchy(self) -> Iterator[str]:
        """The classes named so far, with their labels and parents."""
        yield from self._named.values()
        for taxonomy, _ in self._terms:
            facts = [("rdfs:label", literal(taxonomy.name)), ("hbim:credit", literal(taxonomy.credit))]
            yield statements(f"<{scheme_iri(taxonomy)}>", [("a", "skos:ConceptScheme"), *facts])


def _beo_classes(beo: str | None, entity: str | None) -> list[str]:
    """BEO mirrors IFC, so a roof that its file holds as a slab is a slab here."""
    names = [beo.partition("-")[0], beo] if beo else []
    if entity and (stated := re.sub("^Ifc|(Standard|Elemented)Case$", "", entity)) not in names:
        names = [stated] if stated in _BEO_ENTITIES else []
    return [f"beo:{name}" for name in names]


def _crm_class(kinds: tuple[str, ...]) -> str:
    if "pavement" in kinds:
        return "crm:E25_Human-Made_Feature"
    if "vegetation" in kinds:
        return "crm:E20_Biological_Object"
    if "landscape" in kinds:
        return "crm:E26_Physical_Feature"
    return "crm:E18_Physical_Thing" if "other" in kinds else "crm:E22_Human-Made_Object"
