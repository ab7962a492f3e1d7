"""The element graph, read by other libraries than the one that hbim uses."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pyoxigraph
import pyshacl
import pytest
import rdflib
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS
from rdflib.compare import isomorphic

from hbim.core.cloud import Frame
from hbim.core.shapes import Extrusion, Placement
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.export.rdf.contacts import REACH_M, Body, contacts
from hbim.export.rdf.relations import element_graph
from hbim.geometry.solids import mesh_of
from hbim.pipeline.querying import query
from hbim.taxonomy import Taxonomy, concept_named
from hbim.taxonomy.ontology import DATA
from hbim.taxonomy.turtle import PREFIXES
from tests.export.sites import changed, house, rectangle


def written(site, path):
    write_graph(site, path)
    return rdflib.Graph().parse(path)


def column(graph, sparql):
    return sorted(row[0].toPython() for row in graph.query(sparql, initNs=PREFIXES))


def conforms(graph):
    return pyshacl.validate(graph, shacl_graph=str(DATA / "ontology/shapes.ttl"))


def test_the_shapes_pass_and_can_fail(site, tmp_path):
    graph = written(site, tmp_path / "graph.ttl")
    assert conforms(graph)[0], conforms(graph)[2]
    graph.remove((None, rdflib.URIRef(PREFIXES["bot"] + "containsElement"), None))
    assert not conforms(graph)[0]


def test_every_syntax_holds_the_same_graph(site, tmp_path):
    turtle = written(site, tmp_path / "graph.ttl")
    assert isomorphic(turtle, written(site, tmp_path / "graph.jsonld"))
    assert column(turtle, "SELECT ?id { ?e a bot:Element ; hbim:globalId ?id }") == sorted(
        e.global_id for e in site.elements
    )


def test_every_borrowed_term_exists(site, tmp_path, shared):
    names = ("bot.ttl", "beo.ttl", "cidoc_crm_v7.1.3.rdf", "geosparql.ttl", "prov.nq", "skos.nq")
    paths = [DATA / "ontology/vocabulary.ttl", *(shared / "standards/data" / name for name in names)]
    official = {quad.subject.value for path in paths for quad in pyoxigraph.parse(path=path, lenient=True)}
    graph = written(site, tmp_path / "graph.ttl")
    official |= set(map(str, graph.subjects(rdflib.SKOS.inScheme)))
    namespaces = tuple(PREFIXES[prefix] for prefix in ("bot", "beo", "crm", "geo", "prov", "skos", "hbim"))
    used = {
        term
        for triple in graph
        for term in triple
        if isinstance(term, rdflib.URIRef) and str(term).startswith(namespaces)
    }
    assert len(used) > 50
    assert set(map(str, used)) - official == set()


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a uniclass:EF_25", "Door 1,Wall 1,Wall 2,Wall 3,Wall 4,Window 1,Window 2"),
        ("a rw-mapcd:Pillar", "Column 1"),  # Its Uniclass class, EF_20_10, could not tell.
        ("a uniclass:Ss_20_30_75", "Column 1"),
        ("a arch:door_window", "Door 1,Window 1,Window 2"),
        ("a taoping:Wall", ""),
        ("crm:P2_has_type taoping:Ground", "Ground 1"),
        ("a beo:Slab-FLOOR", "Floor 1"),
    ],
)
def test_any_taxonomys_terms_need_no_reasoner(site, tmp_path, pattern, names):
    graph = written(site, tmp_path / "graph.ttl")
    assert ",".join(column(graph, f"SELECT ?n {{ ?e {pattern} ; rdfs:label ?n }}")) == names


def test_the_footprint_is_in_the_survey_and_follows_its_axes(site, tmp_path):
    def corner(site):
        sparql = 'SELECT ?w { ?e rdfs:label "Furniture 1" ; geo:hasGeometry/geo:asWKT ?w }'
        crs, _, wkt = str(column(written(site, tmp_path / "graph.ttl"), sparql)[0]).partition(" ")
        return crs.rpartition("/")[2], shapely.from_wkt(wkt).bounds[:2]

    assert corner(site) == ("27700>", (400_003, 300_001))
    north_first = Frame((500_000.0, 6_500_000.0, 0.0), CRS("EPSG:3006").to_wkt())
    assert corner(replace(site, frame=north_first)) == ("3006>", (6_500_001, 500_003))


def test_relations_of_the_house(tmp_path):
    write_graph(house(turn_deg=27), tmp_path / "house.graphml")
    graph = nx.read_graphml(tmp_path / "house.graphml")

    def related(name, relation):
        edges = ((graph.nodes[a]["name"], graph.nodes[b]["name"], r) for a, b, r in graph.edges(data="relation"))
        return ",".join(sorted(b for a, b, r in edges if (a, r) == (name, relation)))

    assert related("Wall 1", "hosts") == "Door 1,Window 1"
    assert related("Wall 3", "adjacent") == "Floor 1,Vault 1,Wall 1,Wall 2"
    assert related("Floor 1", "supports") == "Column 1,Furniture 1,Wall 1,Wall 2,Wall 3,Wall 4"
    assert related("Wall 1", "supports") == "Vault 1"
    assert related("Vault 1", "supports") == related("Furniture 1", "supports") == ""
    assert related("House", "contains") == "Ground 1,Ground floor,House"


@given(st.integers(0, 2**32))
def test_contacts_of_boxes_match_their_gaps(seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 3, (10, 3))
    high = low + rng.uniform(0.3, 2, (10, 3))
    meshes = [
        mesh_of([Extrusion(Placement((0, 0, a[2])), rectangle(*a[:2], *b[:2]), b[2] - a[2])]) for a, b in zip(low, high)
    ]
    found = {pair[:2] for pair in contacts([Body(concept_named("wall"), *box) for box in zip(meshes, low, high)])}
    for a, b in zip(*np.triu_indices(10, 1)):
        gap = np.linalg.norm(np.maximum(np.maximum(low[a] - high[b], low[b] - high[a]), 0))
        nested = any((low[i] > low[j]).all() and (high[i] < high[j]).all() for i, j in ((a, b), (b, a)))
        if gap > REACH_M + 1e-4:
            assert (a, b) not in found
        elif gap < 0.05 and not nested:
            assert (a, b) in found


@pytest.mark.parametrize("suffix", [".ttl", ".jsonld", ".graphml"])
def test_a_users_text_stays_text(tmp_path, suffix):
    text = 'Dør "7" \\ .\n<a> <b> <c> . 斗拱'
    rows = [{"id": 1, "name": "rib vault"}, {"id": 7, "name": "door/window"}, {"id": 8, "name": "rib_vault"}]
    site = replace(house(), taxonomy=Taxonomy.from_data({"name": "my classes", "classes": rows}).to_data())
    site = changed(site, "Door 1", name=text, attributes={"last repaired?": text})
    if suffix == ".graphml":
        write_graph(site, tmp_path / "graph.graphml")
        assert text in dict(nx.read_graphml(tmp_path / "graph.graphml").nodes(data="user:last repaired?")).values()
        return
    graph = written(site, tmp_path / f"graph{suffix}")
    assert column(graph, "SELECT ?v { ?e a hbim:Door ; rdfs:label ?v ; user:last_repaired%3F ?v }") == [text]
    own = "SELECT ?n { ?c skos:inScheme <urn:hbim:user-taxonomy:my%20classes> ; skos:prefLabel ?n }"
    assert column(graph, own) == ["door/window", "rib vault", "rib_vault"]


def test_a_site_with_no_elements_has_its_zones():
    assert len(element_graph(replace(house(), elements=()))) == 4


@pytest.mark.parametrize("schema", ["IFC4", "IFC2X3"])
def test_both_parts_of_the_crs_reach_the_graph_of_a_site_and_of_its_model(site, tmp_path, schema):
    site = replace(site, frame=replace(site.frame, crs_wkt=CRS("EPSG:27700+5701").to_wkt()))
    write_graph(site, tmp_path / "graph.ttl")
    write_ifc(site, tmp_path / "ours.ifc", schema)
    (tmp_path / "theirs.ifc").write_text((tmp_path / "ours.ifc").read_text().replace("hbim_", "other_"))
    for name in ("graph.ttl", "ours.ifc", "theirs.ifc"):
        found = query(tmp_path / name, "SELECT ?h ?v { ?site hbim:crs ?h ; hbim:verticalCrs ?v }").records()
        assert found == [{"h": "EPSG:27700", "v": "EPSG:5701"}], name
