import csv
import io
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import ifcopenshell
import ifcopenshell.validate
import laspy
import pytest
import rdflib
from pyoxigraph import Store

from hbim.checking.parts import read_parts
from hbim.checking.reading import physical_elements
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.site import Survey
from hbim.export.rdf import write_graph
from hbim.geometry.solids import volume_m3
from hbim.pipeline.querying import query
from hbim.query.catalogue import named_queries, query_text
from hbim.query.syntax import may_match
from hbim.taxonomy import load_taxonomy
from hbim.taxonomy.turtle import PREFIXES
from tests.export.sites import changed

WALLS = "SELECT (COUNT(?e) AS ?n) { ?e a beo:Wall }"


def test_select_ask_and_construct(run):
    assert query(run, WALLS).records() == [{"n": len(ifcopenshell.open(run / "model.ifc").by_type("IfcWall"))}]
    assert json.loads(query(run, "ASK { ?e a hbim:Dome }").as_text("json")) == {"head": {}, "boolean": False}
    built = query(run / "graph.ttl", "CONSTRUCT { ?d <urn:in> ?w } { ?w hbim:hosts ?d }")
    assert len(rdflib.Graph().parse(data=built.as_text("turtle"))) == 3


def test_json_is_the_w3c_format(run):
    sparql = 'SELECT ?e ?h ?t ?none { ?e rdfs:label "Door 1" ; hbim:height_m ?h ; hbim:concept/skos:prefLabel ?t }'
    [row] = rdflib.query.Result.parse(io.StringIO(query(run, sparql).as_text("json")), format="json")
    assert (type(row.e), float(row.h.toPython()), row.t, row.none) == (
        rdflib.URIRef,
        2.1,
        rdflib.Literal("door", "en"),
        None,
    )


def test_formulas_stay_text_in_a_spreadsheet(run):
    text = query(run, 'SELECT ?v { VALUES ?v { "=1+1" "@SUM(A1)" "-cmd" -3.5 } }').as_text("csv")
    assert [row[0] for row in csv.reader(io.StringIO(text))] == ["v", "'=1+1", "'@SUM(A1)", "'-cmd", "-3.5"]


def test_every_named_query_finds_something_and_agrees_with_rdflib(site, tmp_path):
    wall = site.elements[0]
    sizes = {
        name: replace(size, measured=True, value=0.2 if name == "thickness_m" else size.value)
        for name, size in wall.dimensions.items()
    }
    survey = replace(wall.survey, lean_deg=2.5, p95_m=0.08, confidence=0.4)
    site = changed(
        site, "Wall 1", survey=survey, dimensions=sizes, attributes={"condition": "poor", "material": "tufa"}
    )
    site = changed(
        site,
        "Furniture 1",
        concept_id=6,
        shapes=tuple(replace(s, vertices_m=s.vertices_m + 9) for s in site.elements[10].shapes),
    )
    write_graph(site, tmp_path / "graph.ttl")
    graph = rdflib.Graph().parse(tmp_path / "graph.ttl")
    assert len(named_queries()) >= 12
    for name in [name for name, asks in named_queries().items() if not asks.startswith("A settlement's")]:
        ours = query(tmp_path / "graph.ttl", name).records()
        assert len(ours) == len(graph.query(query_text(name), initNs=PREFIXES)) > 0, name
    for name in ("leaning", "slender-walls", "deviations", "doubtful", "condition"):
        assert [row["name"] for row in query(tmp_path / "graph.ttl", name).records()] == ["Wall 1"]
    assert [row["name"] for row in query(tmp_path / "graph.ttl", "unsupported").records()] == ["Furniture 1"]


@pytest.mark.parametrize(
    ("sparql", "message"),
    [
        ("SELECT ?e {\n  ?e a hbim:Wall\n  FILTR(?e)\n}", "line 3, column 3, FILTR is not valid"),
        ("SELEKT * {}", "line 1, column 1,"),
        ("SELECT ?e { ?e a hbim:Wall", "line 1, column 27, it ends too soon"),
        ("SELECT ?e { ?e a rwmapcd:Wall }", "column 18, the prefix rwmapcd is unknown.*rw-mapcd"),
        ("SELECT ?e (COUNT(?x) AS ?n) { ?e a ?x }", "variable that is unbound"),
        ("SELECT ?e { ?e a hbim:wall }", "nearest are: hbim:Wall"),
        ("SELECT ?e { ?e a uniclass:Walls }", "nearest are: uniclass:EF_25_10"),
        ("SELECT ?e { ?e a beo:Wal }", "nearest are: beo:Wall"),
        ("SELECT ?e { ?e a beo:chimney }", "nearest are: beo:Chimney"),
        ("SELECT ?e { ?e a beo:Wall-PARAPIT }", "nearest are: beo:Wall-PARAPET"),
        ("SELECT ?e { ?e hbim:heigth_m ?h }", "nearest are: hbim:height_m"),
        ("DELETE WHERE { ?s ?p ?o }", "cannot change or load"),
        ("leening", "nearest names are: leaning"),
        ("missing.rq", "does not exist"),
    ],
)
def test_a_bad_query_gets_its_place_and_cause(run, sparql, message):
    with pytest.raises(HbimError, match=message):
        query(run, sparql)


@pytest.mark.parametrize("name", ["Chimney", "Stair-SPIRAL_STAIR", "TransportElement"])
def test_a_beo_class_that_the_run_lacks_matches_nothing(run, name):
    assert query(run, f"ASK {{ ?e a beo:{name} }}").boolean is False


@pytest.fixture
def server():
    """A mock on the loopback interface that notes every request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{mock.server_port}/", requests
        mock.shutdown()


def test_no_query_fetches(run, server):
    url, requests = server
    for sparql in (
        f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}",
        f"SELECT * {{ service silent<{url}>{{ ?s ?p ?o }} }}",
        f"SELECT * {{ SERVICESILENT<{url}>{{ ?s ?p ?o }} }}",
        f"SELECT * {{ FILTER(1<2)SERVICE#>\n<{url}> {{ ?s ?p ?o }} }}",
        f"PREFIX : <{url}> SELECT * {{ SERVICE:x {{ ?s ?p ?o }} }}",
        f"SELECT * {{ \\u0053ERVIC\\u0045 <{url}> {{ ?s ?p ?o }} }}",
        f"SELECT * {{ BIND(<{url}> AS ?u) SERVICE ?u {{ ?s ?p ?o }} }}",
        f"SELECT * FROM <{url}> {{ ?s ?p ?o }}",
        f"SELECT * FROM NAMED <{url}> {{ ?s ?p ?o }}",
        f"LOAD <{url}>",
    ):
        with pytest.raises(HbimError, match="Cannot run the query: at line"):
            query(run, sparql)
    assert query(run, 'SELECT ?service ?from { VALUES (?service ?from) { ("SERVICE" "from") } } # service').rows
    assert query(run, "ASK { ?e a hbim:Service }").boolean is False
    assert requests == []
    # The engine alone would have fetched, so the mock would have noticed.
    with pytest.raises((OSError, RuntimeError)):
        list(Store().query(f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}"))
    assert len(requests) == 1


def test_no_file_fetches(tmp_path, server, caplog):
    url, requests = server
    (tmp_path / "a.ttl").write_text(
        f"@prefix owl: <{PREFIXES['owl']}> . <urn:a> owl:imports <{url}> . <urn:a#Wall> a owl:Class ."
    )
    assert load_taxonomy(tmp_path / "a.ttl").meaning(1) == ("wall", "exact")
    assert "fetches nothing" in caplog.text
    assert query(tmp_path / "a.ttl", "ASK { ?s owl:imports ?o }").boolean
    for context in (url, [url], {"@import": url}):
        (tmp_path / "a.jsonld").write_text(json.dumps({"@context": context, "@id": "urn:a", "name": "a"}))
        for read in (load_taxonomy, lambda path: query(path, "ASK {}")):
            with pytest.raises(HbimError, match="remote JSON-LD context"):
                read(tmp_path / "a.jsonld")
    assert requests == []


@pytest.mark.parametrize("name", ["inventory", "walls", "openings", "load-paths", "storeys", "rooms", "assumed"])
def test_a_runs_model_answers_as_its_graph_does(run, name):
    from_graph, from_model = query(run, name).records(), query(run / "model.ifc", name).records()
    assert from_graph
    assert from_model == [pytest.approx(row) for row in from_graph]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("?e a hbim:Wall ; rdfs:label ?n . OPTIONAL { ?e hbim:height_m ?h } FILTER (?h > 2)", False),
        ("?a hbim:supports ?b", True),
        ("?s ?p ?o", True),
        ("?s a ?t ; ?p [] ", True),
        ("?s ?p <urn:x>", True),
        ('?s?p"x"', True),
        ("?s !rdf:type ?o", True),
    ],
)
def test_bodies_are_spared_only_when_a_query_cannot_reach_them(pattern, expected):
    assert may_match(f"SELECT * {{ {pattern} }}", "supports") == expected


@pytest.mark.parametrize("name", ["AC20-FZK-Haus", "Duplex_A", "masonry_aggregate"])
def test_anyones_ifc(shared, tmp_path, name):
    path = shared / f"data/ifc/{name}.ifc"
    model = ifcopenshell.open(path)
    sparql = "SELECT DISTINCT ?id { ?e a ?t ; hbim:globalId ?id VALUES ?t { beo:Wall rw-mapcd:Door } }"
    found = query(path, sparql, output=tmp_path / "subset.ifc")
    expected = sorted(each.GlobalId for each in model.by_type("IfcWall") + model.by_type("IfcDoor"))
    assert sorted(row["id"] for row in found.records()) == expected
    subset = ifcopenshell.open(tmp_path / "subset.ifc")
    assert sorted(each.GlobalId for each in physical_elements(subset)) == expected


def test_an_ifc_subset_is_valid_and_keeps_its_holes(run, tmp_path):
    query(run, 'SELECT ?e { ?e rdfs:label ?n FILTER (?n IN ("Wall 1", "Window 2")) }', output=tmp_path / "part.ifc")
    subset, log = ifcopenshell.open(tmp_path / "part.ifc"), ifcopenshell.validate.json_logger()
    ifcopenshell.validate.validate(subset, log)
    assert log.statements == []
    volumes = {part.entity.Name: volume_m3(part.mesh) for part in read_parts(subset)}
    assert volumes == pytest.approx({"Wall 1": (6.6 * 3 - 0.9 * 2.1 - 1.2) * 0.3, "Window 2": 1.2 * 0.05})
    assert all(subset.by_type(kind) for kind in ("IfcMapConversion", "IfcStyledItem", "IfcClassificationReference"))


def test_a_laz_subset_has_the_elements_points(run, tmp_path):
    query(run, "SELECT ?id { ?e a hbim:Window ; hbim:globalId ?id }", output=tmp_path / "windows.laz")
    whole, part = laspy.read(run / "labelled.laz"), laspy.read(tmp_path / "windows.laz")
    assert part.xyz.tolist() == whole.xyz[whole.concept_id == 8].tolist() != []


@pytest.mark.parametrize(
    ("output", "message"), [("run/model.ifc", "never changed"), ("a.ifc", "names no element"), ("a.xyz", "use one of")]
)
def test_outputs_that_make_no_sense_are_refused(run, output, message):
    with pytest.raises(HbimError, match=message):
        query(run, WALLS, output=run.parent / output)
    assert [path.name for path in run.parent.iterdir()] == ["run"]


def test_the_command(cli, run):
    (run / "walls.rq").write_text(WALLS)
    assert cli("query", run, "--file", run / "walls.rq", "--format", "csv").stdout.split() == ["n", "4"]
    assert "leaning" in cli("query", "--list").stdout


def test_deviations_holds_each_element_to_its_own_tolerance_and_lists_those_with_none_last(site, tmp_path):
    cases_m = {"strict": (0.02, 0.01), "lax": (0.08, 0.1), "scrub": (0.5, None), "lawn": (0.04, None)}
    elements = [
        replace(
            site.elements[0],
            global_id=global_id(name),
            name=name,
            spaces=(),
            survey=Survey(9, p95_m=p95_m, tolerance_m=held_m),
        )
        for name, (p95_m, held_m) in cases_m.items()
    ]
    write_graph(replace(site, elements=tuple(elements)), tmp_path / "graph.ttl")
    assert [row["name"] for row in query(tmp_path / "graph.ttl", "deviations").records()] == ["strict", "scrub"]
