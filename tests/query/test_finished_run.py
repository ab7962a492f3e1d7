"""What is done to a run after it has finished: joining the user's knowledge, and mapping it."""

from dataclasses import replace

import ifcopenshell
import laspy
import pytest
from ifcopenshell.util.element import get_psets

from hbim.core.errors import HbimError
from hbim.export.attributes import with_attributes
from hbim.export.run_files import INHERITED
from hbim.export.site_file import read_site, write_site
from hbim.pipeline.annotating import annotate
from hbim.pipeline.exporting import export
from hbim.pipeline.mapping import map_run
from hbim.pipeline.querying import query
from tests.export.sites import changed


def known(site):
    return {element.name: dict(element.attributes) for element in site.elements if element.attributes}


def annotated(run, text):
    (run.parent / "survey.csv").write_text(text, encoding="utf-8")
    return annotate(run, run.parent / "survey.csv")


def test_a_table_joins_the_model_and_the_graph_and_outlives_an_export(run, site, tmp_path):
    door = site.elements[4].global_id
    annotated(
        run, f"Condition survey\nGlobalId;Name;Material;Date;Notes\n{door};;chêne;1780;=see log\n;wall 2;tufa;;\n"
    )
    rows = query(run, "SELECT ?m ?notes { ?e a hbim:Door ; user:material ?m ; user:notes ?notes }").records()
    assert rows == [{"m": "chêne", "notes": "=see log"}]
    assert ",'=see log" in (run / "attributes.csv").read_text(encoding="utf-8")
    for path in (run / "model.ifc", export(run, tmp_path / "again.ifc", schema="IFC2X3")):
        model = ifcopenshell.open(path)
        values = get_psets(model.by_guid(door))["hbim_Attributes"]
        assert (values["material"], values["date"], values["notes"]) == ("chêne", "1780", "=see log")


def test_a_second_table_adds_to_the_first(run):
    annotated(run, "name,material,condition\nWall 1,tufa,fair\nWall 2,brick,\n")
    site = annotated(run, "name,Condition,material,Phase\nWall 1,poor,,II\n")
    assert known(site) == {
        "Wall 1": {"material": "tufa", "condition": "poor", "Phase": "II"},
        "Wall 2": {"material": "brick"},
    }


def test_knowledge_follows_the_global_id_into_a_new_run(run, site, caplog):
    annotated(run, "name,material\nWall 1,tufa\nWall 2,brick\n")
    renumbered = changed(changed(site, "Wall 2", global_id="0" * 22), "Wall 1", name="Wall 9")
    assert known(with_attributes(renumbered, run)) == {"Wall 9": {"material": "tufa"}}
    assert "does not have: Wall 2" in caplog.text


def test_a_building_and_a_room_are_described(run, site):
    building = site.buildings[0]
    room = building.storeys[0].spaces[0]
    annotated(run, f"name,date\n{building.name},1650\n{room.name},1780\n")
    for source in (run, run / "model.ifc"):
        rows = query(source, "SELECT ?name ?date { ?x user:date ?date ; rdfs:label ?name }").records()
        assert {row["name"]: row["date"] for row in rows} == {building.name: "1650", room.name: "1780"}


def test_what_the_fitters_found_is_not_taken_for_the_users(run, site, cli):
    bare = replace(site, elements=tuple(replace(each, attributes={}) for each in site.elements))
    write_site(changed(bare, "Wall 1", attributes={"form": "arched"}), run / "site.json")
    assert "Nothing has attributes yet" in cli("attributes", run).stdout
    assert "arched" not in (run / "attributes.csv").read_text(encoding="utf-8")
    described = annotated(run, "name,form\nWall 1,pointed\n")
    assert known(described) == {"Wall 1": {"form": "arched", "your_form": "pointed"}}
    assert "with attributes: 1 of" in cli("attributes", run).stdout


def test_stray_rows_are_named_and_kept(run, caplog):
    assert known(annotated(run, "name,material\nWall 1,tufa\nWal 2,brick\n")) == {"Wall 1": {"material": "tufa"}}
    assert "line 3: no element is called 'Wal 2'; the nearest are Wall 2" in caplog.text
    annotate(run)
    assert ",Wal 2,brick" in (run / "attributes.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,material\nTower,tufa\n", "No row of"),
        ("name,material\nWall 1,tufa\nwall 1,brick\n", "line 3: Wall 1 has the material 'tufa' above"),
        ("wall,material\n1,tufa\n", "no header row"),
    ],
)
def test_a_table_that_cannot_be_joined_changes_nothing(run, text, message):
    before = {path: path.read_bytes() for path in run.iterdir()}
    with pytest.raises(HbimError, match=message):
        annotated(run, text)
    assert {path: path.read_bytes() for path in run.iterdir()} == before


def test_a_run_is_mapped_by_its_concepts(run, tmp_path):
    annotated(run, "name,material\nColumn 1,oak\n")
    mapped = map_run(run, "rw-mapcd", tmp_path / "mapped")
    sparql = 'SELECT ?id ?class { ?e user:material "oak" ; hbim:globalId ?id ; hbim:className ?class }'
    [before], [after] = query(run, sparql).records(), query(mapped, sparql).records()
    assert (before["class"], after) == ("Superstructure", {"id": before["id"], "class": "Pillar"})
    points = laspy.read(mapped / "labelled.laz")
    assert set(points.class_id[points.concept_id == 5]) == {8}
    assert {path.name for path in mapped.iterdir()} == {path.name for path in run.iterdir()} | {
        "report.html",
        INHERITED,
    }
    with pytest.raises(HbimError, match="never changed"):
        map_run(run, "rw-mapcd", run)


def test_mapping_again_takes_over_the_run_s_changes_and_keeps_the_copy_s_own(run, tmp_path):
    annotated(run, "name,condition,material\nWall 1,good,tufa\nWall 2,good,\n")
    mapped = map_run(run, "rw-mapcd", tmp_path / "mapped")
    annotated(mapped, "name,condition,notes\nWall 2,damp,see log\n")
    annotated(run, "name,condition\nWall 1,collapsed\n")
    assert known(read_site(map_run(run, "rw-mapcd", mapped))) == {
        "Wall 1": {"condition": "collapsed", "material": "tufa"},
        "Wall 2": {"condition": "damp", "notes": "see log"},
    }
    annotated(run, "name,condition\nWall 2,cracked\n")
    with pytest.raises(HbimError, match=r"condition of Wall 2 .* 'cracked' in the run and to 'damp'"):
        map_run(run, "rw-mapcd", mapped)


def test_attributes_are_found_and_counted_whatever_their_letter_case(run):
    annotated(run, "name,material,Phase\nWall 1,Tufa,II\nWall 2,tufa,\n")
    assert [(row["material"], row["count"]) for row in query(run, "materials").records()] == [("Tufa", 2)]
    for typed, meant in (("phase", "Phase"), ("materail", "material")):
        with pytest.raises(HbimError, match=f"nearest is user:{meant}"):
            query(run, f"SELECT ?m {{ ?e user:{typed} ?m }}")
    assert query(run, "SELECT ?m { ?e user:mason ?m }").records() == []
