"""The element network in the words of BOT, BEO, GeoSPARQL, PROV and CIDOC CRM."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import networkx as nx

from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.site import Site
from hbim.export.crs import describe_crs
from hbim.export.rdf.classes import Classifier
from hbim.taxonomy import Taxonomy
from hbim.taxonomy.turtle import Pairs, document, listed, literal, local_name, prefixes_with, scheme_iri, statements

FORMAT_VERSION = 1
_ZONE_TYPES = {
    "Site": "bot:Site, crm:E27_Site",
    "Building": "bot:Building, crm:E24_Physical_Human-Made_Thing",
    "Storey": "bot:Storey",
    "Space": "bot:Space",
    "Spot": "hbim:ScenicSpot, crm:E53_Place",
}
_CONTAINS = {"Building": "bot:hasBuilding", "Storey": "bot:hasStorey", "Space": "bot:hasSpace"}
_PREDICATES = {
    "contains": "bot:containsElement",
    "bounded_by": "bot:adjacentElement",
    "hosts": "hbim:hosts",
    "has_part": "bot:hasSubElement",
    "adjacent": "hbim:adjacentTo",
    "supports": "hbim:supports",
} | {relation: f"hbim:{relation}" for relation in ("neighbour", "joins", "beside", "at")}
_STRUCTURAL = {"kind", "name", "concept", "class_id", "assumed", "footprint"}


def to_turtle(graph: nx.MultiDiGraph, site: Site) -> str:
    """A Turtle document of `element_graph(site)`."""
    taxonomy = Taxonomy.from_data(site.taxonomy)
    classifier, in_crs = Classifier(taxonomy), _wkt_writer(site.frame)
    run = _term(global_id(site.global_id, "run"))
    parts = []
    for key, facts in graph.nodes(data=True):
        is_element = facts["kind"] == "Element"
        pairs: list[tuple[str, str | None]] = [
            *(classifier.pairs(facts["class_id"], facts["concept"], facts.get("ifcEntity")) if is_element else ()),
            ("a", _ZONE_TYPES.get(facts["kind"])),
            ("rdfs:label", literal(facts["name"] or key)),
            ("hbim:globalId", literal(key)),
            *((_predicate(name), literal(value)) for name, value in facts.items() if name not in _STRUCTURAL),
            ("hbim:assumed", listed(map(literal, facts.get("assumed", "").split()))),
            *_relations(graph, key),
            ("prov:wasGeneratedBy", run if is_element or key == site.global_id else None),
        ]
        if "footprint" in facts:
            geometry = f"{_term(key)}.footprint"
            pairs.append(("geo:hasGeometry", geometry))
            parts.append(statements(geometry, [("a", "geo:Geometry"), ("geo:asWKT", in_crs(facts["footprint"]))]))
        parts.append(statements(_term(key), pairs))
    about = [("hbim:formatVersion", literal(FORMAT_VERSION)), ("hbim:taxonomy", f"<{scheme_iri(taxonomy)}>")]
    if site.frame.crs_wkt:
        crs = describe_crs(site.frame)
        about += [("hbim:crs", literal(crs.code)), ("hbim:verticalCrs", literal(crs.vertical))]
    head = statements(_term(site.global_id), [*about, ("rdfs:comment", listed(map(literal, site.notes)))])
    return document(prefixes_with(taxonomy), [head, *_provenance(site, run), *parts, *classifier.hierarchy()])


def _term(key: str) -> str:
    return f"id:{local_name(key)}"


@cache
def _predicate(name: str) -> str:
    prefix, colon, rest = name.partition(":")
    return f"{prefix}:{local_name(rest.replace(' ', '_'))}" if colon else f"hbim:{local_name(name)}"


def _relations(graph: nx.MultiDiGraph, key: str) -> Pairs:
    objects = defaultdict(list)
    for other, relations in graph.adj[key].items():
        for relation in relations:
            zone = _CONTAINS.get(graph.nodes[other]["kind"]) if relation == "contains" else None
            objects[zone or _PREDICATES[relation]].append(_term(other))
    # BOT's own word for hosting is deprecated in favour of sub-elements.
    objects["bot:hasSubElement"] += objects.get("hbim:hosts", [])
    return ((predicate, listed(terms)) for predicate, terms in objects.items())


def _wkt_writer(frame: Frame) -> Callable[[str], str]:
    """WKT without a CRS means longitude and latitude, and with one follows that system's own order of axes."""
    iri, north_first = "urn:hbim:crs:local-grid", False
    if frame.crs_wkt and (code := re.fullmatch(r"EPSG:(\d+)", describe_crs(frame).code)):
        from pyproj import CRS

        iri = f"http://www.opengis.net/def/crs/EPSG/0/{code[1]}"
        north_first = [axis.direction for axis in CRS(code[0]).axis_info[:2]] == ["north", "east"]

    def in_crs(wkt: str) -> str:
        wkt = re.sub(r"([-\d.]+) ([-\d.]+)", r"\2 \1", wkt) if north_first else wkt
        return f'"<{iri}> {wkt}"^^geo:wktLiteral'

    return in_crs


def _provenance(site: Site, run: str) -> Iterator[str]:
    made = site.provenance
    used: Mapping[str, Any] = {
        f"{run}.{kind.casefold()}{number}": [("a", f"prov:Entity, hbim:{kind}"), ("rdfs:label", literal(name))]
        for kind, names in (("Scan", made.scans), ("Model", [made.model] if made.model else []))
        for number, name in enumerate(names, 1)
    }
    settings = {
        f"{run}.setting{number}": [("a", "hbim:Setting"), ("rdfs:label", literal(name)), ("rdf:value", literal(value))]
        for number, (name, value) in enumerate(made.settings.items(), 1)
    }
    agent = made.version and _term(f"hbim-{made.version}")
    yield statements(
        run,
        [
            ("a", "prov:Activity"),
            ("prov:used", listed(used)),
            ("hbim:setting", listed(settings)),
            ("prov:wasAssociatedWith", agent),
            ("prov:endedAtTime", made.created and f"{literal(made.created)}^^xsd:{_time_type(made.created)}"),
        ],
    )
    if agent:
        yield statements(agent, [("a", "prov:SoftwareAgent"), ("rdfs:label", literal(f"hbim {made.version}"))])
    yield from (statements(term, pairs) for term, pairs in {**used, **settings}.items())


def _time_type(iso_time: str) -> str:
    return "dateTime" if "T" in iso_time else "date"
