"""The main job, through the real command line."""

import hashlib
import json
import subprocess
import sys

import ifcopenshell
import ifcopenshell.validate
import laspy
import numpy as np
import pyproj
import pytest

from hbim import pipeline
from hbim.core.errors import HbimError
from hbim.synthetic.scenes import buildings
from hbim.taxonomy import concept, load_taxonomy, map_ids

OUTPUTS = {"labelled.laz", "model.ifc", "graph.ttl", "site.json", "report.html", "run.json"}
OWN_IDS = {"wall": 2, "roof": 73, "ground": 100}


def write_laz(path, xyz_m, colour, **fields):
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.scales, header.offsets = [0.001] * 3, [500_000, 5_600_000, 0]
    header.add_crs(pyproj.CRS("EPSG:25832"))
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in fields.items()])
    las = laspy.LasData(header)
    las.xyz = np.add(xyz_m, (500_000, 5_600_000, 300))
    las.red, las.green, las.blue = colour.T.astype("u2") * 257
    las.gps_time = np.arange(len(xyz_m))
    for name, values in fields.items():
        las[name] = values
    las.write(path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """scan.laz, with hub ids in `label`, Uniclass ids in `ef`, and a user's sparse ids of own.csv in `own`."""
    folder, scene = tmp_path_factory.mktemp("job"), buildings(5, 0.07)
    own = np.array([OWN_IDS.get(concept(each).key, 0) if each else 0 for each in range(16)], "u1")[scene.concept_ids]
    uniclass = map_ids(scene.concept_ids, "heritage", "uniclass", warn=False)
    write_laz(folder / "scan.laz", scene.xyz_m, scene.colour, label=scene.concept_ids, own=own, ef=uniclass)
    (folder / "own.csv").write_text("id,name\n" + "".join(f"{each},{name}\n" for name, each in OWN_IDS.items()))
    return folder


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_imports_no_numerical_library():
    program = "import sys, hbim.cli\ntry: hbim.cli.app(['--help'])\nexcept SystemExit: print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split())
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "sklearn", "laspy", "ifcopenshell", "shapely", "pyproj", "pyarrow"}


def test_a_raw_scan_becomes_points_a_valid_ifc_and_a_graph_of_the_same_walls(folder, cli):
    before = hashlib.sha256((folder / "scan.laz").read_bytes()).digest()
    done = cli("run", "scan.laz", "-o", "raw", cwd=folder)
    assert "report.html" in succeeds(done) and "Classifying" in done.stderr
    assert {path.name for path in (folder / "raw").iterdir()} == OUTPUTS
    assert hashlib.sha256((folder / "scan.laz").read_bytes()).digest() == before

    scan, labelled = laspy.read(folder / "scan.laz"), laspy.read(folder / "raw" / "labelled.laz")
    assert all(np.array_equal(scan[name], labelled[name]) for name in scan.point_format.dimension_names)
    assert np.array_equal(scan.xyz, labelled.xyz) and labelled.header.parse_crs().to_epsg() == 25832
    assert np.mean(labelled.class_id == scan.label) > 0.85

    model, log = ifcopenshell.open(folder / "raw" / "model.ifc"), ifcopenshell.validate.json_logger()
    ifcopenshell.validate.validate(model, log, express_rules=True)
    assert log.statements == []
    sparql = "SELECT (COUNT(?wall) AS ?n) WHERE { ?wall a beo:Wall }"
    answer = json.loads(succeeds(cli("query", folder / "raw", sparql, "--format", "json")))
    assert int(answer["results"]["bindings"][0]["n"]["value"]) == len(model.by_type("IfcWall")) >= 4


def test_a_users_csv_goes_through_train_segment_evaluate_and_run(folder, cli):
    train = ("train", "scan.laz", "--taxonomy", "own.csv", "--label-field", "own", "--preset", "fast")
    succeeds(cli(*train, "-o", "own.hbim", cwd=folder))
    succeeds(cli("segment", "scan.laz", "--model", "own.hbim", "--classification", "-o", "own.laz", cwd=folder))
    labelled = laspy.read(folder / "own.laz")
    assert set(labelled.class_id) == {2, 73, 100} and 0 <= labelled.confidence.min() <= labelled.confidence.max() <= 1
    assert set(zip(labelled.class_id, labelled.classification)) == {(2, 6), (73, 6), (100, 2)}
    scores = json.loads(
        succeeds(cli("evaluate", "own.laz", "--truth", "scan.laz", "--label-field", "own", "--json", cwd=folder))
    )
    assert scores["oa"] == pytest.approx(100 * np.mean((labelled.class_id == labelled.own)[labelled.own > 0]), abs=0.01)
    assert scores["miou"] > 95 and [each["name"] for each in scores["classes"]] == list(OWN_IDS)

    options, building = {"model": folder / "own.hbim", "taxonomy": "taoping"}, load_taxonomy("taoping").find("Building")
    mapped = pipeline.segment(folder / "scan.laz", **options)
    # Wall and roof pool their probability as Building, so it can only gain points from the ground.
    assert (mapped.class_ids[np.array(labelled.class_id) < 100] == building.id).all()
    assert np.mean(mapped.class_ids[np.array(labelled.class_id) == 100] == building.id) < 0.02
    elements = pipeline.run(folder / "scan.laz", folder / "taoping", **options).site.elements
    assert {concept(each.concept_id).key for each in elements if each.class_id == building.id} >= {"wall", "roof"}


def test_scans_under_different_taxonomies_train_one_model_that_is_scored_by_tier(folder, tmp_path):
    scan = laspy.read(folder / "scan.laz")
    scan.label = scan.ef
    scan.write(tmp_path / "other.laz")
    trained = pipeline.train(
        [folder / "scan.laz", tmp_path / "other.laz"],
        label_field="label",
        taxonomy="uniclass",
        label_taxonomies=["heritage", "uniclass"],
        preset="fast",
    )
    assert set(trained.model.class_ids) == set(scan.ef) - {0}
    pipeline.segment(folder / "scan.laz", tmp_path / "out.laz", model=trained.model)
    scores = pipeline.evaluate(
        tmp_path / "out.laz", folder / "scan.laz", label_field="ef", model=trained.model, plots=tmp_path / "plots"
    )
    assert len(scores.tiers) == 3
    assert scores.tiers[2].true_routing.oa > scores.tiers[2].predicted_routing.oa > 90
    assert {"tier3_true_routing.png", "importances.png", "scores.json"} < {
        p.name for p in (tmp_path / "plots").iterdir()
    }


def test_a_second_run_keeps_the_global_ids(folder):
    first, second = (pipeline.run(folder / "scan.laz", folder / "twice", label_field="label").site for _ in range(2))
    assert [each.global_id for each in first.elements] == [each.global_id for each in second.elements] != []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("absent.laz",), "does not exist"),
        (("empty.laz",), "empty"),
        (("cut.laz",), "truncated"),
        (("scan.laz", "--taxonomy", "uniclas"), "uniclas"),
        (("scan.laz", "--label-field", "klass"), "no field 'klass'"),
        (("scan.laz", "--label-field", "own", "--taxonomy", "taoping"), "73, 100"),
        (("scan.laz", "--model", "own.csv"), "not a whole hbim model"),
        (("scan.laz", "--tolerance", "5cm"), "metres"),
        (("scan.laz", "--label-field", "own", "--taxonomy", "own.csv", "--only", "spire"), "spire"),
        (("scan.laz", "--label-field", "user_data"), "No element"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(folder, cli, arguments, cause):
    (folder / "empty.laz").touch()
    (folder / "cut.laz").write_bytes((folder / "scan.laz").read_bytes()[:200_000])
    done = cli("run", *arguments, "-o", "failed", cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count("Error:")) == (1, "", 1)
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert not (folder / "failed").exists()


def test_no_command_writes_over_its_input(folder, tmp_path):
    (tmp_path / "labelled.laz").write_bytes((folder / "scan.laz").read_bytes())
    for job in (
        lambda: pipeline.run(tmp_path / "labelled.laz", tmp_path),
        lambda: pipeline.segment(folder / "scan.laz", folder / "scan.laz"),
        lambda: pipeline.train(folder / "scan.laz", tmp_path / "labelled.laz", label_field="label"),
        lambda: pipeline.train(folder / "scan.laz", folder / "own.csv", label_field="own", taxonomy=folder / "own.csv"),
    ):
        with pytest.raises(HbimError, match=r"also an input|named like a scan"):
            job()


def test_evaluate_refuses_other_points(folder, tmp_path):
    scan = laspy.read(folder / "scan.laz")
    scan.points = scan.points[::-1].copy()
    scan.write(tmp_path / "reversed.laz")
    with pytest.raises(HbimError, match="do not lie where"):
        pipeline.evaluate(tmp_path / "reversed.laz", folder / "scan.laz", label_field="label", predicted_field="label")


def test_the_demo_needs_nothing(cli, tmp_path):
    succeeds(cli("demo", cwd=tmp_path))
    assert {path.name for path in (tmp_path / "hbim-demo").iterdir()} == OUTPUTS | {"demo_scan.laz"}
    model = ifcopenshell.open(tmp_path / "hbim-demo" / "model.ifc")
    assert all(model.by_type(entity) for entity in ("IfcWall", "IfcSlab", "IfcDoor", "IfcWindow", "IfcBuildingStorey"))


def test_a_scan_unlike_any_known_is_pointed_to_the_labelling_loop(folder, tmp_path):
    rng = np.random.default_rng(0)
    facing = rng.normal(size=(400, 2, 3))
    shards = rng.uniform(0, 9, (400, 1, 3)) + rng.uniform(-0.4, 0.4, (400, 250, 2)) @ facing
    strange = write_laz(tmp_path / "shards.laz", shards.reshape(-1, 3), rng.integers(0, 255, (100_000, 3)))
    assert "label suggest" in pipeline.segment(strange).doubts[0]
    assert pipeline.segment(folder / "scan.laz").doubts == ()


def test_a_users_fields_of_the_same_names_are_kept(folder, tmp_path):
    scan = laspy.read(folder / "scan.laz")
    own = {"class_id": np.array(scan.own), "confidence": np.arange(len(scan.own), dtype="u4")}
    pipeline.segment(
        write_laz(tmp_path / "own.laz", scan.xyz - scan.xyz[0], np.c_[scan.own, scan.own, scan.own], **own),
        tmp_path / "out.laz",
    )
    labelled = laspy.read(tmp_path / "out.laz")
    assert all(np.array_equal(labelled[f"original_{name}"], values) for name, values in own.items())


def test_a_runs_concepts_count_until_its_classes_are_edited(folder, tmp_path):
    uniclass = load_taxonomy("uniclass")
    door, window = (uniclass.find(code).id for code in ("EF_25_30_25", "EF_25_30_97"))
    pipeline.run(folder / "scan.laz", tmp_path / "first", taxonomy=uniclass)
    edited = laspy.read(tmp_path / "first" / "labelled.laz")
    was_door = np.array(edited.class_id) == door
    edited.class_id = np.where(was_door, window, edited.class_id)
    edited.write(tmp_path / "edited.laz")
    expected = np.where(was_door, 8, edited.concept_id)
    assert was_door.any() and 6 in expected  # Doors are 7, windows 8 and beams 6, which Uniclass EF lacks.
    pipeline.map_scan(tmp_path / "edited.laz", None, "heritage", tmp_path / "mapped.laz")
    assert np.array_equal(laspy.read(tmp_path / "mapped.laz").class_id, expected)
    again = pipeline.run(tmp_path / "edited.laz", tmp_path / "second", label_field="class_id")
    assert np.array_equal(again.labels.concept_ids, expected)
    with pytest.raises(HbimError, match="this run was made from"):
        pipeline.query(tmp_path / "first", "walls", output=folder / "scan.laz")
