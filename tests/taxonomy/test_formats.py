import json
import shutil

import owlready2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim.core.errors import HbimError
from hbim.pipeline.cataloguing import check_taxonomy, export_taxonomy, import_taxonomy, show_taxonomy
from hbim.pipeline.mapping import map_label
from hbim.taxonomy import Taxonomy, built_in_names, concept, load_taxonomy, map_class

CLEAN = "id,name,parent,match\n1,wall,,\n2,rubble,wall,\n73,Dør,,door\n100,terrace,,taoping:Wall\n"


def from_text(tmp_path, text, name="own.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    return load_taxonomy(tmp_path / name)


def meanings(taxonomy):
    return {each.name: concept(taxonomy.concept_id(each.id)).key for each in taxonomy.classes}


def test_a_csv_is_matched_by_name_parent_or_match(tmp_path, caplog):
    own = from_text(tmp_path, CLEAN + "101,gargoil,,\n102,EF_25_10_40,,\n")
    assert list(meanings(own).values()) == ["wall", "wall", "door", "retaining_wall", "other", "wall"]
    assert "exported as proxies: gargoil." in caplog.text
    assert own.catch_all is None
    assert map_label(102, own, "uniclass").matches[0].target.code == "EF_25_10_40"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Classes of the mill, 2024\n\n" + CLEAN.replace("\n2", "\n,,,\n2"),
        CLEAN.replace("id,name,parent,match", "ID,Name,Parent,MATCH").replace("73,", "73.0,"),
        CLEAN + "0,unlabelled,,\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    assert from_text(tmp_path, text) == from_text(tmp_path, CLEAN)


def test_zero_may_be_a_class(tmp_path):
    assert from_text(tmp_path, "id,name\n0,arch\n1,column\n").unlabelled_id == 65535


def test_the_shared_tables_work_as_they_are(shared, caplog):
    tables = {path.parent.name: load_taxonomy(path) for path in (shared / "data").rglob("classes.csv")}
    assert not caplog.text
    assert all(name == key for table in ("data", "delft") for name, key in meanings(tables[table]).items())
    assert meanings(tables["village"]) == meanings(load_taxonomy("taoping"))
    assert meanings(tables["courtyard"]) == meanings(load_taxonomy("rw-mapcd"))


def test_check_finds_every_fault_at_once(tmp_path):
    rows = "1,wall,,\n1,roof,,\n2,a,b,\n3,b,a,\n4,door,wal,\n5,colum,,\n6,sill,,taoping:Wal\nx,floor,,\n"
    (tmp_path / "bad.csv").write_text(f"id,name,parent,match\n{rows}")
    found = check_taxonomy(tmp_path / "bad.csv")
    text = "\n".join(found.faults)
    assert "duplicate id 1: 'wall', 'roof'" in text
    assert "cycle of parents: a -> b -> a" in text
    assert "line 6: door is an orphan: no class is 'wal'; the nearest are wall" in text
    assert "line 8: taoping has no class 'Wal'. The nearest are: Wall" in text
    assert "line 9: the id 'x'" in text
    assert any("'colum' (id 5): the nearest are column" in line for line in found.unmatched)
    with pytest.raises(HbimError, match="duplicate id 1"):
        load_taxonomy(tmp_path / "bad.csv")


@pytest.mark.parametrize("name", built_in_names())
def test_the_built_in_taxonomies_pass_check(name):
    found = check_taxonomy(name)
    assert found.faults + found.unmatched + found.notes == ()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "1,wall\n", "no header row"),
        ("a.csv", "id,name\n", "has no classes"),
        ("a.csv", "id,name\n70000,wall\n", "from 0 to 65535"),
        ("a.csv", "id,name\n1,wall, thick\n", "line 2: 'thick' has no heading"),
        ("a.json", '{"classes": [{"id": 1, "name": "wall"}', "not valid JSON"),
        ("a.json", '{"classes": [{"id": 1, "name": "wall", "parent": 2}]}', "unknown field 'parent'"),
        ("a.json", '{"classes": [{"id": 1, "name": "a", "exact": ["wal"]}]}', "nearest are wall"),
        ("a.json", '{"classes": [{"id": 1, "name": "a"}], "withdrawn": 3}', "withdrawn"),
        ("a.json", '{"version": 2, "classes": []}', "Upgrade hbim"),
        ("a.ttl", "<a> <b>", "not valid RDF"),
        ("a.xlsx", "id,name", "as an Excel workbook"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, text, message):
    with pytest.raises(HbimError, match=message):
        from_text(tmp_path, text, name)


def test_an_unknown_taxonomy_gets_the_nearest():
    with pytest.raises(HbimError, match="Did you mean uniclass"):
        load_taxonomy("uniclas2015")


def test_json_without_links_is_matched_by_name(tmp_path):
    own = from_text(tmp_path, json.dumps([{"id": 4, "name": "Pillars"}, {"id": 5, "name": "gargoil"}]), "own.json")
    assert meanings(own) == {"Pillars": "column", "gargoil": "other"}


@pytest.mark.parametrize("suffix", [".json", ".ttl", ".owl", ".jsonld"])
@pytest.mark.parametrize("name", built_in_names())
def test_export_loses_nothing(tmp_path, name, suffix):
    assert load_taxonomy(export_taxonomy(name, tmp_path / f"out{suffix}")) == load_taxonomy(name)


@pytest.mark.parametrize("name", built_in_names())
def test_an_exported_csv_maps_exactly_onto_its_source(tmp_path, name):
    source, table = load_taxonomy(name), load_taxonomy(export_taxonomy(name, tmp_path / "out.csv"))
    answers = [map_class(each.id, table, source) for each in table.classes]
    assert [(answer.class_id, answer.relation) for answer in answers] == [(each.id, "exact") for each in source.classes]


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=5), st.sampled_from([".ttl", ".json"]))
def test_any_names_survive(tmp_path_factory, names, suffix):
    names += ["rib vault", "rib_vault", "door/window", "a.", "-a"]
    rows = [{"id": i, "name": name, "parent_id": i // 2 or None} for i, name in enumerate(names, 1)]
    own = Taxonomy.from_data({"name": names[0], "classes": rows})
    assert load_taxonomy(export_taxonomy(own, tmp_path_factory.mktemp("names") / f"out{suffix}")) == own


def test_show_draws_the_tree(tmp_path):
    lines = show_taxonomy(from_text(tmp_path, CLEAN)).splitlines()
    assert lines[1:4] == ["├── 1 wall  (= wall)", "│   └── 2 rubble  (< wall)", "├── 73 Dør  (= door)"]


@pytest.mark.parametrize(
    ("table", "count"), [("EF_v1_12", 198), ("EF_v1_15", 230), ("Ss_v1_34", 2677), ("Pr_v1_34", 8309)]
)
def test_nbs_workbooks(shared, tmp_path, table, count):
    imported = import_taxonomy(shared / f"standards/data/Uniclass2015_{table}.xlsx", tmp_path / "table.json")
    assert len(imported.classes) == count
    assert load_taxonomy(tmp_path / "table.json") == imported
    label, code, relation = {
        "EF": ("Pillar", "EF_20_10", "broader"),
        "Ss": ("Pillar", "Ss_20_30_75", "exact"),
        "Pr": ("Stool", "Pr_40_50_12_85", "exact"),
    }[table[:2]]
    best = map_label(label, "rw-mapcd", imported).matches[0]
    assert (best.target.code, best.relation) == (code, relation)
    assert imported.lineage(best.target.id)[0].code == code[:5]
    if table.startswith("EF"):
        assert imported.find("EF_25_10").id == load_taxonomy("uniclass").find("Walls").id
        with pytest.raises(HbimError, match=r"withdrawn\. It is replaced by: Ss_20_30_75 Structural column systems"):
            imported.find("EF_20_30")


def test_the_built_in_uniclass_knows_withdrawn_codes():
    with pytest.raises(HbimError, match="replaced by: Ss_20_20_75"):
        load_taxonomy("uniclass").find("EF_20_20")


def test_anyones_ontology(shared):
    beo = load_taxonomy(shared / "standards/data/beo.ttl")
    assert [each.name for each in beo.lineage(beo.find("Lintel").id)][-2:] == ["Beam", "Lintel"]
    assert map_label("Lintel", beo, "rw-mapcd").matches[0].target.name == "Beam"


def unsatisfiable(taxonomy, tmp_path):
    world = owlready2.World()
    world.get_ontology(export_taxonomy(taxonomy, tmp_path / "out.owl").as_uri()).load()
    assert len(list(world.classes())) > len(taxonomy.classes)
    owlready2.sync_reasoner_hermit(world, debug=0)
    return {each.iri.partition("#")[2] for each in world.inconsistent_classes()} - {"Nothing"}


needs_java = pytest.mark.skipif(not shutil.which("java"), reason="HermiT needs Java")


@needs_java
@pytest.mark.parametrize("name", built_in_names()[1:])  # Each holds the hub as well.
def test_hermit_finds_the_ontology_consistent(tmp_path, name):
    assert unsatisfiable(load_taxonomy(name), tmp_path) == set()


@needs_java
@pytest.mark.parametrize(
    ("name", "label", "wrong"), [("uniclass", "EF_25_30_25", "roof"), ("rw-mapcd", "Door", "wall")]
)
def test_hermit_finds_a_wrong_mapping(tmp_path, name, label, wrong):
    data = load_taxonomy(name).to_data()
    next(row for row in data["classes"] if label in (row.get("code"), row["name"]))["exact"] = [wrong]
    assert label in unsatisfiable(Taxonomy.from_data(data), tmp_path)


def test_a_class_that_only_groups_matched_ones_is_no_fault(tmp_path, caplog):
    rows = "id,name,parent,match\n1,Involucro,,\n2,Aperture,1,\n3,Porta,2,door\n4,Finestra,2,window\n"
    from_text(tmp_path, rows)
    assert check_taxonomy(tmp_path / "own.csv").unmatched == () and not caplog.text
    from_text(tmp_path, rows + "5,Zoccolo,1,\n")
    assert "exported as proxies: Involucro, Zoccolo." in caplog.text
