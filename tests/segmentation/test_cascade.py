"""The default forest, trained on one generated hamlet and tested on a part that it has no labels for."""

import time
from dataclasses import replace

import numpy as np
import pytest

from hbim.core import spill
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.resources import current, within
from hbim.geometry.frames import turn
from hbim.segmentation.deciding import decide
from hbim.segmentation.forest import stage
from hbim.segmentation.forest.cascade import Forest
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.training import train_cascade
from hbim.segmentation.learning import examples_of
from hbim.segmentation.model import Model, load_model
from hbim.synthetic.scenes import hamlet
from hbim.taxonomy import hub

SMALL = Recipe(rows=15_000, views=4)


@pytest.fixture(scope="module")
def site():
    scan = hamlet(3, 0.15)
    is_unseen = np.floor(scan.xyz_m[:, :2] / 5).sum(axis=1) % 3 == 0
    return Cloud(scan.xyz_m.astype("f4"), colour=scan.colour), scan.concept_ids, is_unseen


def trained(site, **options):
    cloud, truth, is_unseen = site
    examples, class_ids = examples_of([(cloud, np.where(is_unseen, 0, truth))], hub())
    return Model("test", Forest((train_cascade(examples, len(class_ids), SMALL, **options),)), hub(), class_ids, {})


@pytest.fixture(scope="module")
def model(site):
    return trained(site)


def labels_of(model, cloud):
    return decide(model.segmenter.predict(cloud), model, hub())


def test_unseen_blocks_are_labelled_well_and_confidence_tells_how_well(site, model):
    cloud, truth, is_unseen = site
    labels = labels_of(model, cloud)
    is_right, confidence = (labels.class_ids == truth)[is_unseen], labels.confidence[is_unseen]
    assert is_right.mean() > 0.93
    assert confidence.mean() == pytest.approx(is_right.mean(), abs=0.03)
    assert is_right[confidence < 0.7].mean() < 0.8 and is_right[confidence > 0.95].mean() > 0.97


def test_a_scan_without_colour_is_still_labelled_and_the_user_is_told(site, model, caplog):
    cloud, truth, is_unseen = site
    assert (labels_of(model, replace(cloud, colour=None)).class_ids == truth)[is_unseen].mean() > 0.88
    assert "no colour" in caplog.text


def test_tile_borders_change_nothing(site, model, monkeypatch):
    whole = labels_of(model, site[0])
    monkeypatch.setattr(stage, "_TILE_ROWS", 333)
    tiled = labels_of(model, site[0])
    assert np.array_equal(whole.class_ids, tiled.class_ids) and np.array_equal(whole.confidence, tiled.confidence)


@pytest.mark.parametrize("degrees", [0, 27, 90, 200])
def test_moving_and_turning_the_scan_changes_few_labels(site, model, degrees):
    cloud = site[0]
    moved = replace(cloud, xyz_m=(cloud.xyz_m @ turn(np.radians(degrees)) + (311.3, -77.7, 300)).round(3).astype("f4"))
    assert (labels_of(model, moved).class_ids != labels_of(model, cloud).class_ids).mean() < 0.03


def test_strays_duplicates_and_lone_points_get_labels_and_spoil_nothing(site, model):
    cloud = site[0]
    extra = np.vstack([[[2e7, 0, 0], [0, -2e7, 5e6]], np.repeat(cloud.xyz_m[:1], 1000, axis=0), [[0, 0, 30]]])
    messy = Cloud(np.vstack([cloud.xyz_m, extra]).astype("f4"), colour=np.resize(cloud.colour, (len(cloud) + 1003, 3)))
    labels = labels_of(model, messy)
    assert np.isin(labels.class_ids, model.class_ids).all() and np.isfinite(labels.confidence).all()
    assert (labels.class_ids[: len(cloud)] == site[1]).mean() > 0.94


@pytest.mark.parametrize("count", [1, 2, 20])
def test_a_handful_of_points_is_labelled(site, model, count):
    assert np.isin(labels_of(model, site[0].take(slice(count))).class_ids, model.class_ids).sum() == count


def test_a_saved_model_and_one_trained_again_give_the_same_labels(site, model, tmp_path):
    model.save(tmp_path / "m.hbim")
    for same in (load_model(tmp_path / "m.hbim"), trained(site)):
        assert np.array_equal(labels_of(same, site[0]).confidence, labels_of(model, site[0]).confidence)


def test_a_deadline_that_has_passed_still_gives_a_working_model(site):
    hurried = trained(site, deadline=Deadline(time.monotonic()))
    assert [len(each.trees) for each in hurried.segmenter.cascades[0].stages.values()] == [2, 2, 2]
    assert (labels_of(hurried, replace(site[0], colour=None)).class_ids == site[1]).mean() > 0.7


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"text", lambda b: b[:200] + b"x" * 99 + b[299:]]
)
def test_a_damaged_model_file_is_named(model, tmp_path, damage):
    model.save(tmp_path / "m.hbim")
    (tmp_path / "m.hbim").write_bytes(damage((tmp_path / "m.hbim").read_bytes()))
    with pytest.raises(HbimError, match="not a whole hbim model"):
        load_model(tmp_path / "m.hbim")


def test_views_kept_on_disk_teach_the_same_trees(site, model, monkeypatch):
    rooms, file_room, ours, theirs = [], spill._file_room, {}, {}
    monkeypatch.setattr(spill, "_file_room", lambda size: (rooms.append(size), file_room(size))[1])
    with within(replace(current(), memory_bytes=10**7)):
        trained(site).segmenter.store(ours)
    model.segmenter.store(theirs)
    assert sum(rooms) > 10**7 and all(np.array_equal(ours[key], theirs[key]) for key in theirs)
