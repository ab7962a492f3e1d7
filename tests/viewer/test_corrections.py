"""Corrections outlast the viewer, and outrank a new run's labels."""

import logging
import shutil
import subprocess
import sys

import laspy
import numpy as np
import pytest

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.pipeline.correcting import Correction, Ledger
from hbim.segmentation.model import STARTER
from hbim.synthetic.scenes import buildings
from hbim.taxonomy import concept_named, hub, load_taxonomy
from tests.viewer.facts import CLASSES, PLACE_M, POST_M

FURNITURE, COLUMN = CLASSES.index("furniture") + 1, CLASSES.index("column") + 1


def correction(xyz_m, label, taxonomy="heritage"):
    known = load_taxonomy(taxonomy)
    return Correction(known, known.find(label).id, (xyz_m - PLACE_M).astype(np.float32), tuple(PLACE_M))


def post_of(run):
    scan = laspy.read(run.parent / "room.laz")
    return scan.xyz[scan.label == FURNITURE]


def test_a_correction_outlasts_a_crash_and_a_new_run_of_a_shuffled_copy(run):
    script = f"""if True:
        import os, time
        from hbim.viewer.edition import Edition
        from hbim.viewer.subject import open_run, Path
        edition = Edition(open_run(Path({str(run)!r})), None, Path({str(run.parent)!r}))
        while not edition.status()["sorted"]:
            time.sleep(0.02)
        class_ids = [each.class_id for each in edition.subject.site.elements]
        edition.select_element(class_ids.index({FURNITURE}) + 1, "replace")
        edition.correct(0, {COLUMN})
        os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    scan = laspy.read(run.parent / "room.laz")
    order = np.random.default_rng(0).permutation(len(scan))
    np.savetxt(run.parent / "copy.txt", scan.xyz[order], "%.3f")  # Rounded to millimetres, and without its labels.
    done = pipeline.run(run.parent / "copy.txt", run, taxonomy="rw-mapcd")
    is_post = scan.label[order] == FURNITURE
    assert set(done.labels.class_ids[is_post]) == {load_taxonomy("rw-mapcd").find("Pillar").id}
    assert np.array_equal(done.labels.confidence == 1, is_post)
    assert f"Points whose class was corrected in the viewer: {is_post.sum():,}." in done.site.notes


def test_the_later_correction_stands_and_undo_outlasts_a_restart(run):
    post_m = post_of(run)
    is_high = post_m[:, 2] > PLACE_M[2] + 2
    Ledger(run).add(correction(post_m, "column"))
    Ledger(run).add(Correction(hub(), 0, (post_m[is_high] - PLACE_M).astype(np.float32), tuple(PLACE_M)))
    Ledger(run).undo()
    assert len(Ledger(run).corrections) == 1
    Ledger(run).redo()
    done = pipeline.refit(run)
    (column,) = [each for each in done.site.elements if each.class_id == COLUMN]
    assert column.dimensions["height_m"].value == pytest.approx(2, abs=0.1)
    assert np.sum(done.labels.class_ids == 0) == is_high.sum()
    Ledger(run).undo(), Ledger(run).undo()
    assert np.sum(pipeline.refit(run).labels.class_ids == FURNITURE) == len(post_m)
    Ledger(run).add(correction(post_m, "wall"))
    with pytest.raises(HbimError, match="no correction to redo"):
        Ledger(run).redo()


def test_what_stops_a_refit_is_named(run, pristine, caplog):
    Ledger(run).add(correction(PLACE_M[None] + POST_M + 50, "column"))
    with pytest.raises(HbimError, match="no model to retrain"):
        pipeline.refit(run, retrain=True)
    alone = shutil.move(run, run.parent.parent / "alone")  # Its scan is then found where it first was.
    with caplog.at_level(logging.WARNING):
        pipeline.refit(alone)
    assert "1 of the 1 corrections" in caplog.text
    (alone / "run.json").write_text((alone / "run.json").read_text().replace("room.laz", "lost.laz"))
    with pytest.raises(HbimError, match=r"lost\.laz, which is gone"):
        pipeline.refit(alone)
    (saved,) = (alone / "corrections").iterdir()
    saved.write_bytes(saved.read_bytes()[:100])
    with pytest.raises(HbimError, match=f"{saved.name}.*Restore it, or delete it"):
        pipeline.run(pristine / "room.laz", alone)


def test_retraining_carries_a_correction_to_like_places_and_undo_unlearns_it(tmp_path):
    scene, run = buildings(4, 0.16), tmp_path / "run"
    write_scan(scan_from_arrays(scene.xyz_m + PLACE_M, scene.colour), tmp_path / "scan.laz")
    # To this user the ground is a road. They say so of its western half.
    is_ground, road = scene.concept_ids == concept_named("ground").id, concept_named("road").id
    is_west = scene.xyz_m[:, 0] < np.median(scene.xyz_m[is_ground, 0])

    def road_share(done):
        return np.mean(done.labels.concept_ids[is_ground & ~is_west] == road)

    first = pipeline.run(tmp_path / "scan.laz", run, taxonomy="uniclass", kind="building")
    Ledger(run).add(correction(scene.xyz_m[is_ground & is_west] + PLACE_M, "road"))
    assert road_share(first) < 0.2 < 0.7 < road_share(pipeline.refit(run, retrain=True))
    Ledger(run).undo()
    assert np.array_equal(pipeline.refit(run, retrain=True).labels.concept_ids, first.labels.concept_ids)


def test_one_corrected_window_becomes_a_door_and_retraining_spares_the_rest(tmp_path):
    scene, run, door = buildings(4, 0.1), tmp_path / "run", concept_named("door").id
    write_scan(scan_from_arrays(scene.xyz_m + PLACE_M, scene.colour), tmp_path / "scan.laz")
    first = pipeline.run(tmp_path / "scan.laz", run, kind="building")
    windows = [each for each in first.site.elements if each.concept_id == concept_named("window").id]
    largest = max(windows, key=lambda each: each.survey.points)
    row = [each.global_id for each in first.site.elements].index(largest.global_id)
    is_chosen = laspy.read(run / "labelled.laz").element_id == row + 1
    Ledger(run).add(correction(scene.xyz_m[is_chosen] + PLACE_M, "door"))

    elements = pipeline.refit(run).site.elements
    assert elements[np.bincount(laspy.read(run / "labelled.laz").element_id[is_chosen]).argmax() - 1].concept_id == door
    assert (pipeline.refit(run, retrain=True).labels.concept_ids == first.labels.concept_ids).mean() > 0.85


def test_a_run_of_two_models_is_refitted_and_its_recipe_hides_the_home_folder(tmp_path, monkeypatch):
    home, scene = tmp_path / "marguerite", buildings(4, 0.25)
    monkeypatch.setenv("HOME", str(home))
    write_scan(scan_from_arrays(scene.xyz_m + PLACE_M, scene.colour), home / "scan.laz")
    shutil.copy(STARTER, home / "own.hbim")
    first = pipeline.run(home / "scan.laz", tmp_path / "run", model=[home / "own.hbim", "starter"], kind="building")
    assert "marguerite" not in (first.folder / "run.json").read_text()
    again = pipeline.refit(first.folder)
    assert again.site.provenance.model == "own.hbim + starter"
    assert np.array_equal(again.labels.class_ids, first.labels.class_ids)
