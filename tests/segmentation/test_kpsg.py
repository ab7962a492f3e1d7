"""A tiny KP-SG, trained on one generated hamlet and tested on blocks that it has no labels for."""

import json
from dataclasses import replace

import numpy as np
import pytest

from hbim.clouds import read_scan
from hbim.clouds.whole import whole_of
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.geometry.frames import turn
from hbim.segmentation.deciding import decide
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.deep.validation import confusion, mean_iou
from hbim.segmentation.learning import examples_of
from hbim.segmentation.model import Model, lineages_of, load_model
from hbim.segmentation.segmenter import Example
from hbim.segmentation.settings import Settings
from hbim.synthetic.scenes import hamlet
from hbim.taxonomy import hub

pytest.importorskip("torch")

from hbim.segmentation.deep.weights import weights_of
from hbim.segmentation.kpsg.recipe import PRESETS
from hbim.segmentation.kpsg.sampling import Sampler
from hbim.segmentation.kpsg.survey import Standard, Survey
from hbim.segmentation.kpsg.training import train_kpsg

TINY = replace(PRESETS["default"], radius=12, widths=(32, 64, 128), depths=(1, 1, 1), steps=190, batch_points=5000)


@pytest.fixture(scope="module")
def site():
    scan = hamlet(3, 0.25)
    is_unseen = np.floor(scan.xyz_m[:, :2] / 5).sum(axis=1) % 3 == 0
    return Cloud(scan.xyz_m.astype("f4"), colour=scan.colour), scan.concept_ids, is_unseen


@pytest.fixture(scope="module")
def model(site):
    cloud, truth, is_unseen = site
    examples, class_ids = examples_of([(cloud, np.where(is_unseen, 0, truth))], hub())
    segmenter = train_kpsg(examples, lineages_of(hub(), class_ids), Settings("kpsg"), recipe=TINY)
    return Model("test", segmenter, hub(), class_ids, {})


def labels_of(model, cloud):
    return decide(model.segmenter.predict(cloud), model, hub())


@pytest.fixture(scope="module")
def labels(site, model):
    return labels_of(model, site[0])


def floor_and_post(count=4000):
    xyz_m = np.random.default_rng(0).uniform(0, (12, 12, 0.01), (count, 3))
    xyz_m[:40] = np.linspace((6, 6, 0.2), (6, 6, 3), 40)
    return Cloud(xyz_m.astype("f4")), (np.arange(count) < 40).astype(np.int16)


def test_unseen_blocks_are_labelled_well(site, model, labels):
    _, truth, is_unseen = site
    is_right = (labels.class_ids == truth)[is_unseen]
    common = np.flatnonzero(np.bincount(truth[is_unseen]) > 200)
    counts = confusion(truth[is_unseen].astype(int), labels.class_ids[is_unseen], 1000)[np.ix_(common, common)]
    assert len(common) >= 4 and is_right.mean() > 0.93 and mean_iou(counts) > 85
    assert labels.confidence[is_unseen].mean() == pytest.approx(is_right.mean(), abs=0.04)
    losses = model.segmenter.curve.losses
    assert np.mean(losses[-20:]) < np.mean(losses[:20]) / 2


def test_a_scan_without_colour_is_still_labelled_and_the_user_is_told(site, model, caplog):
    cloud, truth, _ = site
    assert np.mean(labels_of(model, replace(cloud, colour=None)).class_ids == truth) > 0.7
    assert "no colour" in caplog.text


def test_a_turned_and_moved_scan_with_strays_keeps_its_labels(site, model, labels):
    cloud = site[0]
    moved_m = np.vstack([cloud.xyz_m @ turn(0.47) + (31.7, -12.2, 300), [(0, 0, -5000), (2e7, 0, 0)]]).astype("f4")
    found = labels_of(model, Cloud(moved_m, colour=np.vstack([cloud.colour, cloud.colour[:2]])))
    assert np.mean(found.class_ids[:-2] == labels.class_ids) > 0.98 and np.isfinite(found.confidence).all()


def test_a_tile_with_its_halo_gets_the_labels_of_the_whole(site, model, labels):
    cloud, segmenter = site[0], model.segmenter
    scales, x_m = segmenter.scales(segmenter.spacing_m), site[0].xyz_m[:, 0]
    is_core = x_m < np.quantile(x_m, 0.3)
    is_kept = x_m < x_m[is_core].max() + scales.reach_m
    tile = replace(cloud.take(is_kept), whole=whole_of(cloud, segmenter.spacing_m, scales.grain_m))
    assert is_kept.mean() < 0.8
    assert np.mean(labels_of(model, tile).class_ids[is_core[is_kept]] == labels.class_ids[is_core]) > 0.995


def test_a_sparser_scan_is_doubted_and_a_lone_point_is_labelled(site, model, labels):
    assert not any("sparser" in doubt for doubt in labels.doubts)
    assert any("sparser" in doubt for doubt in labels_of(model, site[0].take(slice(None, None, 12))).doubts)
    assert labels_of(model, site[0].take(slice(1))).class_ids[0] in model.class_ids


def test_the_file_gives_the_same_labels_and_a_damaged_one_is_refused(site, model, labels, tmp_path):
    model.save(tmp_path / "m.hbim")
    loaded = load_model(tmp_path / "m.hbim")
    assert loaded.segmenter.curve == model.segmenter.curve
    np.testing.assert_array_equal(labels_of(loaded, site[0]).class_ids, labels.class_ids)
    with np.load(tmp_path / "m.hbim") as arrays:
        np.savez(tmp_path / "bad.npz", **dict(arrays) | {"kpsg/weights/classifier.bias": np.zeros(1)})
    with pytest.raises(HbimError, match="not a whole hbim model"):
        load_model(tmp_path / "bad.npz")


def test_a_small_class_is_in_many_spheres():
    cloud, labels = floor_and_post()
    survey, rng = Survey(cloud, 0.1, 0, has_context=False), np.random.default_rng(0)
    own = (survey.xyz[:, 2] > survey.xyz[:, 2].min() + 1).astype(np.int16)
    shares = []
    for balance in (1, 0):
        sampler = Sampler([survey], [own], Standard.of([survey]), replace(TINY, balance=balance))
        shares.append(np.mean([own[sampler.draw(rng).rows].any() for _ in range(200)]))
    assert labels.mean() == 0.01 and shares[0] < 0.1 and 0.4 < shares[1] < 0.65


def test_a_killed_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def weights(checkpoint=None):
        settings = Settings("kpsg", steps=6, device="cpu")
        trained = train_kpsg([Example(*floor_and_post())], [(1,), (2,)], settings, checkpoint=checkpoint, recipe=TINY)
        return weights_of(trained.voter.network)

    def save_and_die(self, data, arrays, save=Checkpoint.save):
        save(self, data, arrays)
        if len(data["curve"]["losses"]) == 3:
            raise KeyboardInterrupt

    checkpoint = Checkpoint(tmp_path / "checkpoint", "key", every_s=0)
    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        weights(checkpoint)
    np.testing.assert_equal(weights(checkpoint), weights())


def test_the_commands_with_the_papers_preset(cli, tmp_path):
    cloud, labels = floor_and_post(1500)
    np.savetxt(tmp_path / "s.csv", np.c_[cloud.xyz_m, 2 + 71 * labels], "%g", ",", header="x,y,z,label", comments="")
    (tmp_path / "t.csv").write_text("id,name\n2,floor\n73,column\n")
    options = "--method kpsg --preset paper --steps 1 --without GFA --plots plots --json -o m.hbim"
    done = cli("train", "s.csv", "--taxonomy", "t.csv", "--label-field", "label", *options.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["curve"]["losses"]) == 1 and (tmp_path / "plots/loss.png").stat().st_size
    assert not (tmp_path / "m.hbim.checkpoint").exists()
    segmenter = load_model(tmp_path / "m.hbim").segmenter
    recipe = segmenter.voter.recipe
    assert (segmenter.grid_m, recipe.radius * segmenter.grid_m, recipe.neighbours, recipe.rate) == (0.08, 3, 32, 0.01)
    assert recipe.sfe and not recipe.gfa
    assert cli("segment", "s.csv", "--model", "m.hbim", "-o", "out.laz", cwd=tmp_path).returncode == 0
    assert set(read_scan(tmp_path / "out.laz").labels("class_id", load_model(tmp_path / "m.hbim").taxonomy)) <= {2, 73}
