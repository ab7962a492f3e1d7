"""The Uniclass study's preset."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.segmentation.deciding import decide
from hbim.segmentation.forest.features.study import NAMES, study_columns
from hbim.segmentation.forest.growing import NEVER
from hbim.segmentation.forest.tiers import ROOT, subsample
from hbim.segmentation.learning import Settings, cross_validate, learn
from hbim.segmentation.model import load_model
from hbim.taxonomy import load_taxonomy

UNICLASS = load_taxonomy("uniclass")


def ids(*codes):
    return [UNICLASS.find(code).id for code in codes]


def test_features_agree_with_their_definitions():
    xyz = (np.random.default_rng(0).normal(size=(400, 3)) * (1, 0.7, 0.3)).astype("f4")
    found = dict(zip(NAMES, study_columns(Cloud(xyz))[0].table.T))
    distances, near = KDTree(xyz).query(xyz, 12)
    values, vectors = np.linalg.eigh([np.cov(xyz[rows].T, bias=True) for rows in near])
    (c, b, a), shares = values.T, values / values.sum(axis=1, keepdims=True)
    unary = np.einsum("nak,nk->na", np.abs(vectors), values)
    expected = {
        "normal_z": np.abs(vectors[:, 2, 0]),
        "curvature": shares[:, 0],
        "verticality": 1 - np.abs(vectors[:, 2, 0]),
        "linearity": (a - b) / a,
        "planarity": (b - c) / a,
        "sphericity": c / a,
        "anisotropy": (a - c) / a,
        "demantke_verticality": unary[:, 2] / np.linalg.norm(unary, axis=1),
        "density": 12 / (4 / 3 * np.pi * distances[:, -1] ** 3),
        "eigenentropy": -(shares * np.log(shares)).sum(axis=1),
        "omnivariance": np.cbrt(shares.prod(axis=1)),
        "scattering": np.sqrt(c / a),
        "eigenvalue_sum": a + b + c,
        "surface_variation": shares[:, 0],
    }
    assert len(found) == 14 and found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=1e-3, abs=1e-4), name


@pytest.mark.parametrize(("tier", "size_m"), [(0, 0.05), (1, 0.02), (2, 0.005)])
def test_each_tier_keeps_the_point_nearest_its_voxels_centroid(tier, size_m):
    xyz = np.random.default_rng(tier).uniform(0, 3 * size_m, (500, 3)).astype("f4")
    kept, voxel_of_point = subsample(Cloud(xyz), tier)
    assert len(kept) == 27
    for voxel, point in enumerate(kept):
        members = np.flatnonzero(voxel_of_point == voxel)
        assert point == members[np.linalg.norm(xyz[members] - xyz[members].mean(axis=0), axis=1).argmin()]


@pytest.fixture(scope="module")
def facade():
    """A floor, and a wall with a red door and a blue window; a fifth of the openings is labelled only as such."""
    rng = np.random.default_rng(0)
    u, v = rng.uniform(0, 1, (2, 6000)) * [[3], [1]]
    kind = np.where(np.arange(6000) < 2000, 0, 1 + (u > 1) + (u > 2))
    xyz = np.where(kind[:, None] == 0, np.c_[u, v + 0.3, 0 * v], np.c_[u, 0 * v, v + 0.3]).astype("f4")
    colour = np.array([(120, 120, 120), (120, 120, 120), (200, 0, 0), (0, 0, 200)], "u1")[kind]
    truth = np.array(ids("EF_30_20", "EF_25_10", "EF_25_30_25", "EF_25_30_97"), "u2")[kind]
    given = np.where((kind > 1) & (rng.random(6000) < 0.2), ids("EF_25_30")[0], truth).astype("u2")
    return Cloud(xyz, colour=colour), truth, given


@pytest.mark.parametrize("resampling", ["under", "enn"])
def test_one_forest_for_each_parent_with_several_children(facade, resampling, tmp_path):
    cloud, truth, given = facade
    learn([(cloud, given)], UNICLASS, Settings(preset="paper", resampling=resampling), NEVER).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert set(model.segmenter.stages) == {ROOT, *ids("EF_25", "EF_25_30")}
    assert [(len(stage.trees), len(stage.names)) for stage in model.segmenter.stages.values()] == [(200, 17)] * 3
    assert (decide(model.segmenter.predict(cloud), model, UNICLASS).class_ids == truth).mean() > 0.97
    with pytest.raises(HbimError, match="colour"):
        model.segmenter.predict(Cloud(cloud.xyz_m))


def test_cross_validation_scores_every_point_once_and_flags_a_class_in_one_block(facade):
    cloud, truth, _ = facade
    truth = truth.copy()
    truth[np.linalg.norm(cloud.xyz_m - (0.12, 0.62, 0), axis=1) < 0.1] = ids("EF_35_10")[0]
    evaluation = cross_validate([(cloud, truth)], UNICLASS, Settings(preset="paper"), 2, NEVER)
    assert sum(fold.points for fold in evaluation.folds) == evaluation.overall.points == len(cloud)
    assert evaluation.untrained == ("EF_35_10 Stairs",)
    stairs = [next(each.iou for each in fold.classes if each.name == "EF_35_10 Stairs") for fold in evaluation.folds]
    assert set(stairs) == {None, 0}
    assert [tier.true_routing.points for tier in evaluation.tiers] == [len(cloud)] * 3
    assert evaluation.tiers[2].true_routing.oa >= evaluation.tiers[2].predicted_routing.oa > 90
