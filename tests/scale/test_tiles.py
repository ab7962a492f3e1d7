"""Each command tile by tile, against the same command on the whole scan and against the truth."""

import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import laspy
import numpy as np
import pytest
from PIL import Image

from hbim import pipeline
from hbim.clouds import read_scan, scan_from_arrays
from hbim.segmentation.forest.cascade import Forest
from hbim.segmentation.model import load_model
from tests.scale import small
from tests.scale.conftest import COLUMN, FLOOR, GROUND, HUTS, WALL
from tests.scale.small import limits
from tests.settlement import village


def truth(site):
    return read_scan(site).field("label")


def test_tiles_label_every_point_in_order_as_the_whole_scan_does(site, model, tmp_path):
    whole = pipeline.segment(site, model=model)
    with limits():
        pipeline.segment(site, tmp_path / "out.laz", model=model)
    out = laspy.read(tmp_path / "out.laz")
    assert np.array_equal(out.xyz, laspy.read(site).xyz)
    assert (out["class_id"] == whole.class_ids).mean() > 0.995
    assert (out["class_id"] == truth(site)).mean() > 0.97
    assert [path.name for path in tmp_path.iterdir()] == ["out.laz"]


def test_a_killed_command_resumes_from_its_finished_tiles(site, model, tmp_path):
    def segment(name, tiles=-1):
        command = [sys.executable, small.__file__, str(tiles), "segment", site, "--model", model, "-o", tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr.split().count("tile")

    code, tiles = segment("unbroken.laz")
    assert code == 0 and tiles > 3
    assert segment("out.laz", 3) == (-signal.SIGKILL, 3) and not (tmp_path / "out.laz").exists()
    assert segment("out.laz") == (0, tiles - 3)
    assert (tmp_path / "out.laz").read_bytes() == (tmp_path / "unbroken.laz").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.laz", "unbroken.laz"]


def test_a_change_invalidates_only_the_tiles_that_depend_on_it(site, model, tmp_path, monkeypatch):
    calls, predict, loaded, scan = [], Forest.predict, load_model(model), read_scan(site)

    def interrupt(*_):
        raise KeyboardInterrupt

    def tiles_classified(scan, **options):
        calls.clear()
        with limits(), pytest.raises(KeyboardInterrupt):
            pipeline.segment(scan, tmp_path / "out.laz", **{"model": loaded} | options)
        return len(calls)

    monkeypatch.setattr(Forest, "predict", lambda *arguments: (calls.append(1), predict(*arguments))[1])
    monkeypatch.setattr("hbim.pipeline.segmenting.write_labelled", interrupt)
    tiles = tiles_classified(scan)
    assert tiles_classified(scan, classification=True) == 0
    assert tiles_classified(scan, min_confidence=0.9) == tiles
    cascade = loaded.segmenter.cascades[0]
    other = replace(loaded, segmenter=Forest((replace(cascade, stages={"first": cascade.stages["first"]}),)))
    assert tiles_classified(scan, model=other) == tiles
    scan.parts[0].axes[2][np.argmin(scan.parts[0].axes[0])] += 1
    assert tiles_classified(scan) > 0


@pytest.mark.parametrize("tile_points", [60_000, 166_000])
def test_no_element_is_cut_or_doubled_and_every_point_is_counted(site, tmp_path, tile_points):
    with limits(tile_points):
        done = pipeline.run(site, tmp_path / "run", label_field="label", kind="building")
    elements, labels, out = done.site.elements, truth(site), laspy.read(tmp_path / "run" / "labelled.laz")
    assert len(labels) > tile_points
    assert Counter(each.class_id for each in elements) == {WALL: 4 * HUTS, FLOOR: HUTS, COLUMN: HUTS, GROUND: 1}
    assert len({each.global_id for each in elements}) == len(elements) and len(done.site.buildings) == HUTS
    assert np.array_equal(out["class_id"], labels) and done.site.points == Counter(labels.tolist())
    assert [each.survey.points for each in elements] == np.bincount(out["element_id"])[1:].tolist()
    modelled = np.array([0, *(each.class_id for each in elements)])[out["element_id"]]
    assert (modelled == labels).mean() > 0.95
    lengths_m = sorted(round(each.dimensions["length_m"].value) for each in elements if each.class_id == WALL)
    assert set(lengths_m) <= {4, 5, 6}
    floors_m = [each.survey.p95_m for each in elements if each.class_id == FLOOR]
    assert floors_m == pytest.approx([1.96 * 0.002] * HUTS, rel=0.2)  # The scan's noise, which grains average away.
    assert [path.name for path in tmp_path.iterdir()] == ["run"]

    options = {"label_field": "label", "express_rules": False}
    whole = pipeline.check(tmp_path / "run", site, **options)
    with limits():
        tiled = pipeline.check(tmp_path / "run", site, output=tmp_path / "deviation.laz", **options)
    assert whole.passed and tiled.comparison.within_tolerance == whole.comparison.within_tolerance > 0.95
    assert np.allclose(tiled.comparison.matches.deviation_m, whole.comparison.matches.deviation_m, 0, 1e-5, True)
    for one, other in zip(tiled.elements, whole.elements):
        assert one.p95_m == pytest.approx(other.p95_m, rel=0.2, abs=0.001)


def test_a_settlement_is_the_same_from_a_reduced_cloud(tmp_path):
    xyz_m, labels = village.scan(spacing_m=0.12)
    scan, options = scan_from_arrays(xyz_m, fields={"label": labels}), {"taxonomy": "taoping", "label_field": "label"}
    whole = pipeline.run(scan, tmp_path / "whole", **options).site
    with limits(len(scan) // 2):
        reduced = pipeline.run(scan, tmp_path / "reduced", **options).site
    assert [each.facts["type"] for each in reduced.buildings] == [each.facts["type"] for each in whole.buildings]
    assert reduced.points == whole.points and reduced.settlement.sections


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_training_on_tiles_learns_every_class(site, model, preset):
    with limits(100_000):
        trained = pipeline.train(site.with_name("train.laz"), label_field="label", preset=preset).model
    whole = pipeline.train(site.with_name("train.laz"), label_field="label", preset=preset).model
    assert trained.class_ids == (WALL, FLOOR, COLUMN, GROUND)
    tiled, expected = (
        (pipeline.segment(site, model=each).class_ids == truth(site)).mean() for each in (trained, whole)
    )
    assert tiled > expected - 0.05


def test_preparing_in_tiles_keeps_the_same_points(site, tmp_path):
    options = {"box": (400_002, 0, 400_070, 1e6), "outlier_sigmas": 3, "voxel_m": 0.1, "centre": True, "align": True}
    whole = pipeline.prepare(site, tmp_path / "whole.laz", **options)
    with limits():
        tiled = pipeline.prepare(site, tmp_path / "tiled.laz", **options)
    assert tiled.removed == whole.removed and all(whole.removed.values())
    assert np.abs(laspy.read(tiled.output).xyz - laspy.read(whole.output).xyz).max() < 2e-4


def test_describing_scoring_and_mapping_in_blocks_give_the_same(site, model, tmp_path):
    pipeline.segment(site, labelled := tmp_path / "labelled.laz", model=model)

    def results(name):
        mapped = pipeline.map_scan(labelled, None, "uniclass", tmp_path / name)
        return pipeline.info(labelled), pipeline.evaluate(labelled, site, label_field="label").miou, mapped.read_bytes()

    with limits():
        blockwise = results("blocks.laz")
    assert blockwise == results("whole.laz")


def test_patches_of_a_large_scan_teach_a_model(site, model, tmp_path):
    with limits():
        patches = pipeline.suggest_patches(site, tmp_path / "patches", model=model, patches=2)
        las = laspy.read(patches[0])
        las["class_id"] = np.full(len(las), 11)
        las.write(patches[0])
        tuned = pipeline.train(tmp_path / "patches", start_from=model).model
        assert (pipeline.segment(site, model=tuned).class_ids == 11).sum() >= len(las)


def test_views_of_a_thinned_scan_return_its_labels_to_every_point(site, tmp_path, caplog):
    with limits(80_000):
        dataset = pipeline.export_views(site, tmp_path / "views", taxonomy="heritage", drawings=False, size=128)
        labels = pipeline.import_views(dataset.folder, dataset.folder / "ann_dir")
    assert "thinned" in caplog.text and (labels.class_ids == truth(site)).mean() > 0.95
    name, split = next(iter(dataset.views.items()))
    index, numbers = (
        dataset.point_index(name),
        np.asarray(Image.open(dataset.folder / "ann_dir" / split / f"{name}.png")),
    )
    ids = np.array([each.id for each in dataset.taxonomy.classes])
    assert np.array_equal(ids[numbers[index >= 0]], truth(site)[index[index >= 0]])
