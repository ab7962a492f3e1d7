"""MK3DNet's networks, from tiny checkpoints with random weights, so that nothing is downloaded."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hbim import pipeline
from hbim.cli.summaries import evaluation_lines
from hbim.clouds import scan_from_arrays
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.segmentation.ensemble import average
from hbim.segmentation.model import load_model
from hbim.segmentation.segmenter import Example
from hbim.segmentation.settings import Settings
from tests.segmentation.test_views import box, joined

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

from hbim.segmentation.mk3dnet import training  # noqa: E402
from hbim.segmentation.mk3dnet.inputs import CHANNELS, SHOWN  # noqa: E402
from hbim.segmentation.mk3dnet.networks import pretrained_network  # noqa: E402
from hbim.segmentation.mk3dnet.segmenter import MK3DNet  # noqa: E402

LINEAGES = [(1,), (2,), (3,), (4,)]
SWIN = {"embed_dim": 8, "depths": [1, 1, 1, 1], "num_heads": [1, 1, 2, 2], "window_size": 4}


def room(seed):
    """Floor, walls and a table, which only their shape tells apart, and a door, which only its colour does."""
    rng = np.random.default_rng(seed)
    (length_m, width_m), (x_m, y_m, door_m) = rng.uniform(4, 5, 2), rng.uniform(0.5, 2, 3)
    shell = box((0, 0, 0), (length_m, width_m, 2.8), rng)
    xyz_m, labels = joined(shell[shell[:, 2] == 0], shell[(shell[:, 2] > 0) & (shell[:, 2] < 2.79)])
    labels[(xyz_m[:, 1] == 0) & (np.abs(xyz_m[:, 0] - door_m - 0.6) < 0.6) & (xyz_m[:, 2] < 2)] = 3
    table = box((x_m, y_m, 0.8), (x_m + 1.6, y_m + 1.2, 0.8), rng)
    xyz_m, labels = np.vstack([xyz_m, table]), np.r_[labels, np.full(len(table), 2)]
    colour = np.where(labels[:, None] == 3, (130, 60, 30), 170) + rng.integers(-15, 15, xyz_m.shape)
    return Example(Cloud(xyz_m, colour=colour.astype(np.uint8)), labels)


def scan_of(example):
    return scan_from_arrays(example.cloud.xyz_m, example.cloud.colour, fields={"label": example.labels + 1}, up="z")


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder, t = tmp_path_factory.mktemp("checkpoints"), transformers
    torch.manual_seed(0)
    resnet = t.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 8, 8], depths=[1, 1, 1, 1], layer_type="basic")
    t.ResNetForImageClassification(resnet).save_pretrained(folder / "resnet")
    t.SwinForImageClassification(t.SwinConfig(**SWIN)).save_pretrained(folder / "swin")
    head = dict.fromkeys(("feature_size", "mask_feature_size", "hidden_dim", "dim_feedforward"), 32)
    head |= {"encoder_feedforward_dim": 32, "encoder_layers": 1, "decoder_layers": 3, "num_queries": 8}
    swin = t.SwinConfig(**SWIN, out_indices=[1, 2, 3, 4])
    whole = t.Mask2FormerConfig(backbone_config=swin, num_attention_heads=2, num_labels=150, **head)
    t.Mask2FormerForUniversalSegmentation(whole).save_pretrained(folder / "mask2former")
    shutil.copytree(folder / "resnet", folder / "truncated")
    os.truncate(folder / "truncated/model.safetensors", 1000)
    t.BertConfig().save_pretrained(folder / "bert")
    (folder / "classes.csv").write_text("id,name\n1,floor\n2,wall\n3,furniture\n4,door\n")
    return folder


@pytest.fixture(scope="module")
def model_file(checkpoints):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(training.RECIPES, "light", training.Recipe(200, 6, 48, 1e-2, 1.0))
        options = {"label_field": "label", "taxonomy": checkpoints / "classes.csv", "method": "mk3dnet"}
        pipeline.train(scan_of(room(0)), checkpoints / "tiny.hbim", backbone=str(checkpoints / "resnet"), **options)
    return checkpoints / "tiny.hbim"


def test_a_tiny_model_labels_another_room_and_is_scored_in_2d_and_3d(model_file, tmp_path):
    scan = scan_of(room(1))
    pipeline.segment(scan, tmp_path / "labelled.laz", model=model_file)
    scores = pipeline.evaluate(tmp_path / "labelled.laz", scan, label_field="label", model=model_file)
    assert scores.miou > 85 and scores.images.miou > 75 and scores.images.points > len(scan)
    assert json.loads(json.dumps(scores.to_data()))["images"]["miou"] == scores.images.miou
    assert any("pixels" in line for line in evaluation_lines(scores))


def test_a_scan_without_colour_is_labelled_by_its_shape_with_a_warning(model_file, caplog):
    other = room(1)
    beliefs = load_model(model_file).segmenter.predict(replace(other.cloud, colour=None))
    is_right = beliefs.probabilities.argmax(axis=1)[beliefs.row_of_point] == other.labels
    assert all(is_right[other.labels == each].mean() > 0.8 for each in range(3)) and "no colour" in caplog.text


def test_a_saved_average_with_a_forest_of_fewer_classes_gives_the_mean_of_both(model_file, tmp_path):
    network, example = load_model(model_file), room(0)
    wall_less = scan_of(replace(example, labels=np.where(example.labels == 1, -1, example.labels)))
    forest = pipeline.train(wall_less, label_field="label", taxonomy=network.taxonomy, preset="fast").model
    average([forest, network]).save(tmp_path / "both.hbim")
    beliefs = (each.segmenter.predict(example.cloud) for each in (forest, network, load_model(tmp_path / "both.hbim")))
    first, second, both = (each.probabilities[each.row_of_point] for each in beliefs)
    assert np.allclose(both, (np.insert(first, 1, 0, axis=1) + second) / 2, atol=1e-5)
    with pytest.raises(HbimError, match="different taxonomies"):
        average([network, load_model("starter")])


def test_a_model_of_the_paper_preset_segments_the_papers_views(model_file):
    segmenter, cloud, shapes = replace(load_model(model_file).segmenter, preset="paper"), room(1).cloud, []
    beliefs = segmenter.predict_views(cloud, lambda maps, probabilities: shapes.append(probabilities.shape))
    assert shapes == [(512, 512, 4)] * 24 and np.allclose(beliefs.probabilities.sum(axis=1), 1, atol=1e-4)


def test_a_scan_too_sparse_or_small_to_picture_is_doubted(model_file):
    segmenter, cloud = load_model(model_file).segmenter, room(1).cloud
    assert "sparser" in segmenter.predict(cloud.take(slice(None, None, 30))).doubts[0]
    assert "too few points" in segmenter.predict(cloud.take(slice(1))).doubts[0]


@pytest.mark.parametrize("name", ["resnet", "swin", "mask2former"])
def test_a_network_starts_from_the_checkpoints_weights(checkpoints, name):
    from safetensors.torch import load_file

    own = {tensor.numpy().tobytes() for tensor in pretrained_network(str(checkpoints / name), 4).state_dict().values()}
    given = load_file(checkpoints / name / "model.safetensors")
    unused = ("classifier", "class_predictor", "criterion", "resnet.encoder.stages.3")
    lost = [
        key
        for key, each in given.items()
        if each.ndim > 1 and not key.startswith(unused) and each.numpy().tobytes() not in own
    ]
    assert len(lost) == 1 and given[lost[0]].shape[1] == 3  # The first layer, which was widened.


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_mask2former_takes_steps_and_is_restored_from_its_arrays_alone(checkpoints, preset):
    settings = Settings("mk3dnet", preset, steps=1, backbone=str(checkpoints / "mask2former"))
    trained, arrays = training.train_mk3dnet([room(0)], LINEAGES, settings), {}
    restored = MK3DNet.restore(json.loads(json.dumps(trained.store(arrays))), arrays, "cpu")
    pictures = torch.rand(1, CHANNELS, 64, 64)
    with torch.no_grad():
        found = restored.network.probabilities(pictures)
        assert found.numpy() == pytest.approx(trained.network.cpu().probabilities(pictures).numpy(), abs=1e-5)
    start = pretrained_network(settings.backbone, 4).model.model.state_dict()
    assert (
        sum(not torch.equal(each, start[key]) for key, each in restored.network.model.model.state_dict().items()) > 100
    )
    assert found.shape == (1, 64, 64, 4) and restored.inputs == (
        ("colour",) if preset == "paper" else tuple(training.CHANNELS_OF)
    )


def test_mask2former_learns_a_picture_of_which_half_is_unlabelled(checkpoints):
    torch.manual_seed(0)
    network, truth = pretrained_network(str(checkpoints / "mask2former"), 2), torch.zeros(1, 64, 64, dtype=torch.long)
    truth[:, 32:] = 1
    pictures, labels = torch.zeros(1, CHANNELS, 64, 64), truth.clone()
    pictures[:, 0], pictures[:, SHOWN], labels[..., 32:] = 2.0 * truth - 1, 1, -1
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(40):
        network.loss(pictures, labels, None).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert (network.eval().probabilities(pictures).argmax(dim=3) == truth).float().mean() > 0.9
    assert network.loss(pictures, torch.full_like(labels, -1), None) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backbone": "bert"}, "is a bert model"),
        ({"backbone": "absent"}, "cannot be loaded"),
        ({"backbone": "truncated"}, "cannot be loaded"),
        ({"without": ("colour", "depth", "normals", "edges")}, "nothing to see"),
        ({"preset": "paper"}, "have no colour"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_its_cause(checkpoints, options, cause):
    example = room(0)
    settings = Settings("mk3dnet", **options | {"backbone": str(checkpoints / options.get("backbone", "resnet"))})
    with pytest.raises(HbimError, match=cause):
        training.train_mk3dnet([replace(example, cloud=replace(example.cloud, colour=None))], LINEAGES, settings)
