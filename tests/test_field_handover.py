"""What a whole run must carry from an awkward survey into its outputs."""

import json
import time
import tracemalloc
from collections import Counter
from urllib.parse import unquote

import ifcopenshell
import laspy
import numpy as np
import pyproj
import pytest
import rdflib

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.clouds.labels import taxonomy_of
from hbim.core.errors import HbimError
from hbim.export.rdf import write_graph
from hbim.export.site_file import read_site
from hbim.reconstruction import Brief
from hbim.segmentation.forest.trees import Trees
from hbim.taxonomy import concept, concept_named, hub, load_taxonomy, map_ids
from hbim.taxonomy.turtle import PREFIXES
from tests.clouds import samples
from tests.export.sites import changed, house

MAP = np.array([500_000.0, 5_600_000.0, 300.0])
ROOM, COLOUR, LABEL = samples.room(0.04)
WALL = 1
TABLE = "id,name,match\n1,Mur,wall\n2,Sol/dallage,floor\n3,rib vault,ceiling\n4,Dør,door\n5,Cloison,wall\n"


def elements_in(graph):
    """The IRI of each element, by its GlobalId."""
    rows = rdflib.Graph().parse(graph).query("SELECT ?id ?e { ?e a bot:Element ; hbim:globalId ?id }", initNs=PREFIXES)
    return {str(global_id): str(iri) for global_id, iri in rows}


def church(folder, name, east_wall_id=WALL):
    """The room with a door leaf, as an E57 with a compound CRS under a user's own classes."""
    across_m, up_m = np.mgrid[1.07:1.95:0.04, 0.02:2.1:0.04].reshape(2, -1)
    xyz = np.vstack([ROOM, np.c_[across_m, 0 * up_m - 0.08, up_m]])
    label = np.r_[np.where((ROOM[:, 0] > 5.99) & (LABEL == WALL), east_wall_id, LABEL), np.full(len(up_m), 4)]
    write_scan(scan_from_arrays(xyz + MAP, None, {"label": label}, "EPSG:25832+7837"), folder / "Kirche Süd.e57")
    (folder / "own.csv").write_text(TABLE, encoding="utf-8")
    return pipeline.run(folder / "Kirche Süd.e57", folder / name, taxonomy=folder / "own.csv", label_field="label")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return church(tmp_path_factory.mktemp("church"), "Résultat")


def test_both_parts_of_the_crs_reach_the_points_the_site_and_the_model(done):
    written = json.loads((done.folder / "site.json").read_bytes())["frame"]["crs_wkt"]
    for crs in (laspy.read(done.folder / "labelled.laz").header.parse_crs(), pyproj.CRS(written)):
        assert [part.to_epsg() for part in crs.sub_crs_list] == [25832, 7837]
    [named] = ifcopenshell.open(done.folder / "model.ifc").by_type("IfcProjectedCRS")
    assert (named.Name, named.VerticalDatum) == ("EPSG:25832", "EPSG:7837")


def test_the_names_of_the_scan_and_the_classes_survive_in_ifc_and_rdf(done):
    model = ifcopenshell.open(pipeline.export(done.folder, done.folder.parent / "Modèle.ifc"))
    assert model.by_type("IfcSite")[0].Name == "Kirche Süd"
    assert {"Dør", "Sol/dallage", "rib vault"} <= {each.Name for each in model.by_type("IfcClassificationReference")}
    graph = rdflib.Graph().parse(done.folder / "graph.ttl")
    names = graph.query("SELECT ?n { ?e a bot:Element ; hbim:className ?n }", initNs=PREFIXES)
    assert {str(name) for (name,) in names} >= {"Dør", "Sol/dallage", "rib vault"}


def test_relabelling_one_wall_leaves_the_others_their_global_ids_and_iris(done, tmp_path):
    again = church(tmp_path, "again", east_wall_id=5)
    before, after = (elements_in(each.folder / "graph.ttl") for each in (done, again))
    unchanged = [element.global_id for element in again.site.elements if element.class_id != 5]
    assert len(unchanged) == len(done.site.elements) - 1 >= 6
    assert [after[each] for each in unchanged] == [before.get(each) for each in unchanged]


def test_global_ids_with_dollars_give_distinct_iris(tmp_path):
    ids = {"Wall 3": "0$" + "a" * 19 + "$", "Wall 4": "0_" + "a" * 19 + "_"}
    site = house()
    for name, global_id in ids.items():
        site = changed(site, name, global_id=global_id)
    write_graph(site, tmp_path / "graph.ttl")
    iris = elements_in(tmp_path / "graph.ttl")
    assert len(set(iris.values())) == len(site.elements)
    assert all(unquote(iris[global_id]).endswith(global_id) for global_id in ids.values())


def test_a_survey_in_degrees_is_modelled_in_metres_or_stopped(tmp_path):
    east, north = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(*(ROOM + MAP).T[:2])
    xyz, scale = np.c_[east, north, ROOM[:, 2]], (1e-9, 1e-9, 1e-3)
    known = samples.las(tmp_path / "known.laz", xyz, crs="EPSG:4326", scale=scale, label=LABEL)
    site = pipeline.run(known, tmp_path / "out", label_field="label").site
    [room] = site.buildings[0].storeys[0].spaces
    assert room.area_m2 == pytest.approx(24, rel=0.03)
    assert np.abs(laspy.read(tmp_path / "out/labelled.laz").xyz - xyz)[:, :2].max() < 1e-8
    with pytest.raises(HbimError, match="look like degrees"):
        pipeline.run(samples.las(tmp_path / "unknown.laz", xyz, scale=scale), tmp_path / "refused")


def test_far_strays_cost_no_time_or_memory(tmp_path):
    def cost(strays):
        scan = scan_from_arrays(np.vstack([ROOM + MAP, *strays]), np.resize(COLOUR, (len(ROOM) + len(strays), 3)))
        tracemalloc.start()
        start_s = time.process_time()
        notes = pipeline.run(scan, tmp_path / "out").site.notes
        seconds, peak_bytes = time.process_time() - start_s, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak_bytes, notes

    pipeline.run(scan_from_arrays(ROOM + MAP, COLOUR), tmp_path / "out")  # Loading the libraries is not to be counted.
    clean_s, clean_bytes, _ = cost([])
    seconds, peak_bytes, notes = cost([(0, 0, 0), MAP + np.array([2e7, 0, 0]), MAP - np.array([0, 2e7, 0])])
    assert seconds < 2 * clean_s + 1
    assert peak_bytes < 1.3 * clean_bytes
    assert any("3 " in note and "stray" in note for note in notes)


def test_isolated_points_send_no_nan_to_the_trees(monkeypatch):
    predict, finite = Trees.predict, []

    def watched(trees, matrix, *arguments):
        finite.append(np.isfinite(matrix).all())
        return predict(trees, matrix, *arguments)

    monkeypatch.setattr(Trees, "predict", watched)
    lone = [(3 + 7 * np.cos(turn), 2 + 7 * np.sin(turn), 1) for turn in np.arange(10) * 0.62]
    labels = pipeline.segment(scan_from_arrays(np.vstack([ROOM, lone]), np.resize(COLOUR, (len(ROOM) + 10, 3))))
    assert finite and all(finite)
    assert np.isfinite(labels.confidence).all() and len(labels.class_ids) == len(ROOM) + 10


def test_a_taxonomy_unlike_the_models_is_told_class_by_class(tmp_path, caplog):
    (tmp_path / "own.csv").write_text("id,name\n7,wall\n")
    labels = pipeline.segment(scan_from_arrays(ROOM, COLOUR), taxonomy=tmp_path / "own.csv")
    assert set(labels.class_ids) == {0, 7}
    assert "floor -> unlabelled" in caplog.text


def test_a_furnished_room_seen_from_inside_has_assumed_walls_and_counts_what_is_unmodelled(tmp_path):
    cupboard = samples.room(0.04, (1.2, 0.5, 1.9), openings=False)[0] + (2.5, 0.02, 0)
    clutter = np.random.default_rng(0).uniform((1, 1, 1), (5, 3, 2), (40, 3))
    xyz = np.vstack([ROOM, cupboard[cupboard[:, 1] > 0.05], clutter])
    ran = pipeline.run(scan_from_arrays(xyz), tmp_path / "out")
    walls = [element for element in ran.site.elements if concept(element.concept_id).key == "wall"]
    assert len(walls) == 4 and not any(wall.dimensions["thickness_m"].measured for wall in walls)
    out = laspy.read(ran.folder / "labelled.laz")
    assert ran.site.unmodelled_points == Counter(out.class_id[out.element_id == 0].tolist()) != {}


def test_concepts_can_be_given_tolerances_under_uniclass_and_a_mapped_run_counts_its_own_points(tmp_path, caplog):
    brief = Brief(0.03, class_tolerances_m={"EF_20_10": 0.04, "beam": 0.02, "statue": 0.01})
    beam = samples.room(0.04, (5.9, 0.2, 0.25), openings=False)[0] + (0.05, 2, 2.7)
    concept_ids = np.r_[LABEL, np.full(len(beam), concept_named("beam").id)]
    fields = {"class_id": map_ids(concept_ids, hub(), "uniclass"), "concept_id": concept_ids}
    scan = scan_from_arrays(np.vstack([ROOM, beam]), fields=fields)
    write_scan(scan, tmp_path / "scan.laz", taxonomy=load_taxonomy("uniclass"))
    ran = pipeline.run(tmp_path / "scan.laz", tmp_path / "out", label_field="class_id", brief=brief)
    held_m = {concept(each.concept_id).key: each.survey.tolerance_m for each in ran.site.elements}
    assert (held_m["beam"], held_m["wall"]) == (0.02, 0.03) and "No element is of statue," in caplog.text
    mapped = read_site(pipeline.map_run(ran.folder, "heritage", tmp_path / "mapped"))
    assert mapped.points == Counter(laspy.read(tmp_path / "mapped/labelled.laz").class_id.tolist())
    assert concept_named("beam").id in mapped.points
    assert [mapped.provenance.settings[key] for key in ("fitted_under", "taxonomy")] == ["uniclass", "heritage"]


@pytest.mark.parametrize(("field", "assumed"), [("label", "heritage"), ("classification", "asprs")])
def test_labels_of_no_stated_taxonomy_are_read_by_their_field_s_custom_and_the_user_is_told(field, assumed, caplog):
    assert taxonomy_of(scan_from_arrays(ROOM, fields={field: LABEL}), field).name == assumed
    assert f"read as {assumed}" in caplog.text


def test_a_class_is_matched_whatever_its_accents(tmp_path):
    (tmp_path / "own.csv").write_text("id,name\n1,Végétation\n", encoding="utf-8")
    assert load_taxonomy(tmp_path / "own.csv").concept_id(1) == concept_named("vegetation").id
