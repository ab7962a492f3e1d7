import itertools
import json

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim.core.errors import HbimError
from hbim.pipeline.mapping import map_label, map_scan, map_table
from hbim.taxonomy import built_in_names, hub, load_taxonomy, map_class, map_ids, to_concepts
from hbim.taxonomy.mapping import RELATIONS


def answer_to(label, source, target, **options):
    answer = map_label(label, source, target, **options)
    found = [
        (match.relation, match.target.code if target == "uniclass" else match.target.name) for match in answer.matches
    ]
    return found, load_taxonomy(target).name_of(answer.class_id).split(" ")[0]


@pytest.mark.parametrize(("source", "target"), list(itertools.product(built_in_names(), repeat=2)))
def test_every_class_gets_an_answer_and_exact_ones_come_back(source, target):
    source, target = load_taxonomy(source), load_taxonomy(target)
    for each in source.classes:
        answer = map_class(each.id, source, target)
        ranks = [RELATIONS.index(match.relation) for match in answer.matches]
        assert ranks == sorted(ranks)
        if answer.relation == "none":
            assert answer.class_id == target.catch_all.id
        elif answer.relation == "exact":
            assert map_class(answer.class_id, target, source).matches[0].target == each
            assert map_class(answer.class_id, target, source).relation == "exact"
        elif answer.relation == "narrower":  # Never one of the narrower classes: a parent of them all, or nothing.
            above = [{c.id for c in target.lineage(match.target.id)[:-1]} for match in answer.matches]
            assert answer.class_id in {target.unlabelled_id, *set.intersection(*above)}
        else:
            assert target.get(answer.class_id)


@pytest.mark.parametrize(
    ("label", "source", "target", "matches", "becomes"),
    [
        ("Wall", "rw-mapcd", "taoping", [("part of", "Building")], "Building"),
        ("rf", "rw-mapcd", "taoping", [("part of", "Building")], "Building"),
        (8, "rw-mapcd", "taoping", [("part of", "Building")], "Building"),
        ("Wall", "taoping", "heritage", [("exact", "retaining wall")], "retaining"),
        ("Wall", "taoping", "asprs", [], "Unclassified"),
        ("Pillar", "rw-mapcd", "uniclass", [("broader", "EF_20_10")], "EF_20_10"),
        ("beam", "heritage", "uniclass", [("broader", "EF_20_10")], "EF_20_10"),
        ("Ground", "taoping", "uniclass", [("exact", "EF_30_60_60")], "EF_30_60_60"),
        ("ground", "heritage", "taoping", [("close", "Ground"), ("narrower", "Traffic road")], "Ground"),
        ("Door", "rw-mapcd", "arch", [("broader", "door_window")], "door_window"),
        ("window", "s3dis", "arch", [("broader", "door_window")], "door_window"),
        ("door_window", "arch", "rw-mapcd", [("narrower", "Door"), ("narrower", "Window")], "unlabelled"),
        ("door_window", "arch", "uniclass",
         [("broader", "EF_25_30"), ("narrower", "EF_25_30_25"), ("narrower", "EF_25_30_97")], "EF_25_30"),
        ("EF_20_10", "uniclass", "rw-mapcd", [("narrower", "Beam"), ("narrower", "Pillar")], "unlabelled"),
        ("ef_25_10_40", "uniclass", "s3dis", [("broader", "wall")], "wall"),
        ("EF_30_10_23", "uniclass", "rw-mapcd", [("broader", "Roof")], "Roof"),
        ("Doorframe", "rw-mapcd", "s3dis", [("part of", "door")], "door"),
        ("ceiling", "heritage", "rw-mapcd", [], "Other"),
        ("Vegetation", "taoping", "s3dis", [], "clutter"),
        ("column", "rw-mapcd", "arch", [("exact", "column")], "column"),
    ],
)  # fmt: skip
def test_meaning_not_spelling(label, source, target, matches, becomes):
    assert answer_to(label, source, target) == (matches, becomes)


def test_tiers_roll_up():
    assert answer_to("Door", "rw-mapcd", "uniclass", tier=1) == ([("broader", "EF_25")], "EF_25")
    assert answer_to("EF_25_30_97", "uniclass", "uniclass", tier=2) == ([("broader", "EF_25_30")], "EF_25_30")
    assert answer_to("Wall", "rw-mapcd", "uniclass", tier=3) == ([("exact", "EF_25_10")], "EF_25_10")


def test_several_classes_on_one_concept_stay_apart_and_go_to_their_parent(tmp_path):
    path = tmp_path / "own.csv"
    path.write_text("id,name,parent,match\n5,masonry,,\n6,brick wall,masonry,wall\n7,stone wall,5,wall\n9,Dør,,door\n")
    own = load_taxonomy(path)
    ids = np.array([6, 7, 9, 0])
    assert map_ids(ids, own, load_taxonomy(path)).tolist() == [6, 7, 9, 0]
    assert to_concepts(ids, own).tolist() == [1, 1, 7, 0]
    assert map_ids(np.array([1, 7, 4]), hub(), own).tolist() == [5, 9, 0]


@given(st.sampled_from(built_in_names()), st.sampled_from(built_in_names()), st.integers(0, 2**32))
def test_points_map_as_their_classes_do(source, target, seed):
    source, target = load_taxonomy(source), load_taxonomy(target)
    ids = np.random.default_rng(seed).choice([source.unlabelled_id, *(each.id for each in source.classes)], 40)
    expected = [map_class(i, source, target).class_id if source.get(i) else target.unlabelled_id for i in ids]
    mapped = map_ids(ids, source, target, warn=False)
    assert (mapped.tolist(), mapped.dtype) == (expected, np.uint16)


def test_lost_detail_is_counted(caplog):
    map_ids(np.repeat([4, 5, 9, 65535], [1200, 50, 30, 7]), "arch", "s3dis")
    assert "1,200 of 1,280 labelled points lose detail" in caplog.text
    assert "door_window -> unlabelled (could be window or door): 1,200" in caplog.text


@pytest.mark.parametrize("stray", [99, -1, 70000])
def test_unknown_ids_are_named(stray):
    with pytest.raises(HbimError, match=f"lacks: {stray}"):
        map_ids(np.array([1, stray]), "taoping", "heritage")


@pytest.mark.parametrize(("source", "target"), [("arch", "uniclass"), ("taoping", "rw-mapcd"), ("heritage", "asprs")])
@pytest.mark.parametrize("suffix", [".tsv", ".csv"])
def test_sssom_reads_back_as_the_same_mapping(tmp_path, source, target, suffix):
    path = tmp_path / f"table{suffix}"
    ours = map_table(source, target, path)
    assert map_table(source, target, overrides=path) == ours
    text = path.read_text(encoding="utf-8-sig")
    assert "#mapping_set_id: " in text and "#license: " in text
    assert ("sssom:NoTermFound" in text) == any(answer.relation == "none" for answer in ours)


def test_a_users_table_outranks_ours(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("From;To;Relation\nceiling;Roof;close\n4;;\nrailing;wl;\n")
    assert answer_to("ceiling", "heritage", "rw-mapcd", overrides=path) == ([("close", "Roof")], "Roof")
    assert answer_to("roof", "heritage", "rw-mapcd", overrides=path) == ([], "Other")
    assert answer_to("railing", "heritage", "rw-mapcd", overrides=path) == ([("exact", "Wall")], "Wall")
    assert answer_to("door", "heritage", "rw-mapcd", overrides=path) == ([("exact", "Door")], "Door")
    path.write_text("from,to\nceiling,Rooof\n")
    with pytest.raises(HbimError, match=r"line 2: .*nearest are: Roof"):
        map_label("door", "heritage", "rw-mapcd", overrides=path)


def test_a_table_for_the_other_direction_is_refused(tmp_path):
    map_table("taoping", "rw-mapcd", tmp_path / "table.tsv")
    with pytest.raises(HbimError, match="runs from --from to --to"):
        map_table("rw-mapcd", "taoping", overrides=tmp_path / "table.tsv")


def test_a_scan_keeps_its_points_and_gains_class_id(tmp_path):
    las = laspy.LasData(laspy.LasHeader(point_format=3, version="1.2"))
    las.x, las.y, las.z = np.random.default_rng(0).uniform(0, 9, (3, 4))
    las.add_extra_dim(laspy.ExtraBytesParams("label", "u1"))
    las.label, las.classification = [16, 3, 0, 8], [2, 6, 9, 1]
    las.write(tmp_path / "in.laz")
    mapped = laspy.read(map_scan(tmp_path / "in.laz", "rw-mapcd", "arch", tmp_path / "arch.laz"))
    assert (mapped.class_id.tolist(), mapped.label.tolist()) == ([5, 4, 65535, 1], [16, 3, 0, 8])
    assert np.allclose(mapped.xyz, las.xyz)
    assert laspy.read(map_scan(tmp_path / "arch.laz", None, "s3dis", tmp_path / "b.laz")).class_id.tolist() == [
        2,
        65535,
        65535,
        4,
    ]
    assert laspy.read(map_scan(tmp_path / "arch.laz", "asprs", "taoping", tmp_path / "c.laz")).class_id[
        1:
    ].tolist() == [1, 11, 9]
    with pytest.raises(HbimError, match="never changed"):
        map_scan(tmp_path / "in.laz", "rw-mapcd", "arch", tmp_path / "in.laz")


def test_the_command_answers_in_json_and_names_the_nearest(cli):
    done = cli("map", "Pillar", "--from", "rw-mapcd", "--to", "uniclass", "--json")
    [match] = json.loads(done.stdout)["matches"]
    assert (match["code"], match["name"], match["relation"]) == ("EF_20_10", "Superstructure", "broader")
    failed = cli("map", "Pilar", "--from", "rw-mapcd", "--to", "uniclass")
    assert failed.returncode == 1 and "nearest are: Pillar" in failed.stderr and "Traceback" not in failed.stderr
