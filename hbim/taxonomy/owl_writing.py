"""A taxonomy as OWL classes that are also SKOS concepts, together with the hub that they are linked to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from hbim.taxonomy.loading import hub
from hbim.taxonomy.ontology import DATA, Concept, colour_text, concepts
from hbim.taxonomy.tree import LINKS, VERSION, TaxonClass, Taxonomy
from hbim.taxonomy.turtle import (
    class_terms,
    concept_term,
    document,
    listed,
    literal,
    prefix_of,
    prefixes_with,
    scheme_iri,
    statements,
)

SKOS_LINKS = {"exact": "exactMatch", "close": "closeMatch", "broader": "broadMatch", "narrower": "narrowMatch"}


def to_owl(taxonomy: Taxonomy, *, punned: bool = True) -> str:
    """A Turtle document that needs no other file, and from which `read_owl` gets the same taxonomy.

    `punned` also makes each class an instance of skos:Concept. SKOS tools need that, but owlready2 then takes the
    classes for individuals, and drops what a reasoner finds about them.
    """
    scheme = f"<{scheme_iri(taxonomy)}>"
    ontology = statements(
        f"<{scheme_iri(taxonomy)}:ontology>",
        [("a", "owl:Ontology"), ("hbim:describes", scheme), ("hbim:formatVersion", literal(VERSION))],
    )
    schemes = [hub()] if prefix_of(taxonomy) == "hbim" else [taxonomy, hub()]
    parts = [
        ontology,
        *(part for each in schemes for part in _scheme(each, punned)),
        *map(_concept, concepts().values()),
    ]
    return document(prefixes_with(taxonomy), parts) + (DATA / "ontology" / "vocabulary.ttl").read_text(encoding="utf-8")


def _scheme(taxonomy: Taxonomy, punned: bool) -> Iterator[str]:
    scheme, terms = f"<{scheme_iri(taxonomy)}>", class_terms(taxonomy)
    yield statements(
        scheme,
        [
            ("a", "skos:ConceptScheme"),
            ("rdfs:label", literal(taxonomy.name)),
            ("skos:definition", literal(taxonomy.title)),
            ("hbim:credit", literal(taxonomy.credit)),
            ("hbim:scheme", literal(taxonomy.scheme)),
            ("hbim:unlabelledId", literal(taxonomy.unlabelled_id)),
            ("hbim:withdrawn", listed(literal(f"{code} {now}") for code, now in taxonomy.withdrawn)),
        ],
    )
    for each in taxonomy.classes:
        # The hub's classes are the concepts, so have no links to them.
        links = {link: [concept_term(key) for key in getattr(each, link)] for link in LINKS if taxonomy is not hub()}
        yield statements(
            terms[each.id],
            [
                ("a", "owl:Class, skos:Concept" if punned else "owl:Class"),
                *class_outline(each, terms, scheme),
                ("skos:prefLabel", literal(each.name_zh, "zh")),
                ("skos:altLabel", listed(literal(name, "en") for name in each.synonyms)),
                ("skos:definition", literal(each.definition, "en")),
                ("hbim:colour", literal(colour_text(each.colour))),
                ("hbim:sameAs", literal(each.same_as)),
                *((f"skos:{SKOS_LINKS[link]}", listed(found)) for link, found in links.items()),
                ("owl:equivalentClass", listed(links.get("exact", ()))),
                ("rdfs:subClassOf", listed(links.get("broader", ()))),
            ],
        )
        yield from (statements(term, [("rdfs:subClassOf", terms[each.id])]) for term in links.get("narrower", ()))
    for group in _exclusive_groups(taxonomy):
        members = " ".join(terms[each.id] for each in group)
        yield statements("[]", [("a", "owl:AllDisjointClasses"), ("owl:members", f"( {members} )")])


def class_outline(each: TaxonClass, terms: Mapping[int, str], scheme: str) -> list[tuple[str, str | None]]:
    """A class's name and its place in its tree."""
    parent = None if each.parent_id is None else terms[each.parent_id]
    return [
        ("skos:inScheme", scheme),
        ("hbim:id", literal(each.id)),
        ("skos:notation", literal(each.code)),
        ("skos:prefLabel", literal(each.name, "en")),
        ("skos:broader", parent),
        ("rdfs:subClassOf", parent),
    ]


def _exclusive_groups(taxonomy: Taxonomy) -> list[list[TaxonClass]]:
    """Siblings share no points, which is what lets a reasoner find a wrong mapping.

    A flat list may hold both `furniture` and `table`; the wider one then means "the rest", and is left out. NBS does
    not say that its codes exclude each other, so neither does hbim.
    """
    siblings = defaultdict(list)
    for each in taxonomy.classes if taxonomy.scheme != "uniclass" else ():
        siblings[each.parent_id].append(each)
    groups = []
    for group in siblings.values():
        wider = {kind for each in group for key in each.exact + each.narrower for kind in concepts()[key].kinds[1:]}
        wider |= {kind for each in group for key in each.broader for kind in concepts()[key].kinds}
        groups.append([each for each in group if not wider.intersection(each.exact + each.narrower)])
    return [group for group in groups if len(group) > 1]


def _concept(each: Concept) -> str:
    """What the hub knows of a concept beyond its place in the tree."""
    return statements(
        concept_term(each.key),
        [
            ("hbim:usuallyPartOf", each.part_of and concept_term(each.part_of)),
            ("skos:related", listed(map(concept_term, each.close))),
            ("hbim:shape", literal(each.shape)),
            ("hbim:ifcEntity", literal(each.ifc_entity)),
            ("hbim:ifcPredefinedType", literal(each.predefined_type)),
            ("hbim:ifc4x3", literal(".".join(filter(None, each.ifc4x3)))),
            ("hbim:beoClass", literal(each.beo)),
            ("hbim:uniclass", listed(literal(f"{code} {relation}") for code, relation in each.uniclass_links)),
            ("rdfs:seeAlso", each.aat and f"aat:{each.aat}"),
        ],
    )
