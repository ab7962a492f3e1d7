import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from hbim.segmentation.deciding import decide
from hbim.segmentation.folds import balanced_folds, octree_blocks
from hbim.segmentation.model import Model
from hbim.segmentation.routing import routed_labels
from hbim.segmentation.scoring import count_pairs, score, score_tiers
from hbim.segmentation.segmenter import Beliefs
from hbim.taxonomy import concept_named, hub, load_taxonomy

UNICLASS = load_taxonomy("uniclass")
BARRIER, WALL, OPENING, DOOR, WINDOW, FLOOR = (
    UNICLASS.find(code).id for code in ("EF_25", "EF_25_10", "EF_25_30", "EF_25_30_25", "EF_25_30_97", "EF_30_20")
)


def pairs_of(truth, predicted, taxonomy):
    return count_pairs(np.array(truth, "u2"), np.array(predicted, "u2"), taxonomy)


@given(st.integers(0, 1000))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, 2, 7], 300)
    predicted = np.where(rng.random(300) < 0.6, truth, rng.choice([0, 1, 2, 7, 9], 300))
    scores = score(pairs_of(truth, predicted, hub()), hub())
    both, by_id = (truth[truth > 0], predicted[truth > 0]), {each.id: each for each in scores.classes}
    for name, function in {"iou": "jaccard", "f1": "f1", "precision": "precision", "recall": "recall"}.items():
        expected = 100 * getattr(metrics, f"{function}_score")(*both, labels=[1, 2, 7], average=None)
        assert [getattr(by_id[each], name) for each in (1, 2, 7)] == pytest.approx(expected, abs=0.01)
    assert scores.miou == pytest.approx(100 * metrics.jaccard_score(*both, labels=[1, 2, 7], average="macro"), abs=0.02)
    assert scores.oa == pytest.approx(100 * metrics.accuracy_score(*both), abs=0.01)
    assert np.array_equal(scores.confusion, metrics.confusion_matrix(*both))
    assert (by_id[9].name, by_id[9].iou, by_id[9].recall) == ("stair", None, None)


def test_tiers_forgive_mistakes_within_a_parent_and_true_routing_those_above():
    pairs = pairs_of([DOOR, DOOR, WINDOW, WALL], [DOOR, WINDOW, FLOOR, WALL], UNICLASS)
    tiers = score_tiers(pairs, UNICLASS)
    assert [tier.predicted_routing.oa for tier in tiers] == [75, 75, 50]
    assert (tiers[1].true_routing.points, tiers[1].true_routing.oa) == (3, 100)


def test_a_prediction_finer_than_the_truth_is_right_and_a_coarser_one_is_not():
    assert score(pairs_of([OPENING], [DOOR], UNICLASS), UNICLASS).oa == 100
    assert score(pairs_of([DOOR], [OPENING], UNICLASS), UNICLASS).oa == 0


def model_of(taxonomy, *class_ids):
    return Model("test", None, taxonomy, class_ids, {})


def test_an_unsure_point_stops_at_the_parent_that_is_sure():
    shares = [[0.9, 0.05, 0.05, 0], [0.5, 0.4, 0.1, 0], [0.3, 0.25, 0.4, 0.05], [0.2, 0.1, 0.2, 0.5]]
    beliefs, model = Beliefs(np.array(shares, "f4"), np.arange(4)), model_of(UNICLASS, DOOR, WINDOW, WALL, FLOOR)
    assert decide(beliefs, model, UNICLASS).class_ids.tolist() == [DOOR, DOOR, WALL, FLOOR]
    labels = decide(beliefs, model, UNICLASS, min_confidence=0.8)
    assert labels.class_ids.tolist() == [DOOR, OPENING, BARRIER, 0]
    assert labels.confidence[:3] == pytest.approx([0.9, 0.9, 0.95], abs=1e-3)
    assert labels.concept_ids[[0, 1, 3]].tolist() == [concept_named("door").id, concept_named("opening").id, 0]


def test_classes_that_merge_in_the_target_pool_their_probability_and_keep_their_concept():
    column, beam, wall = (concept_named(key).id for key in ("column", "beam", "wall"))
    beliefs = Beliefs(np.array([[0.25, 0.35, 0.4]], "f4"), np.zeros(2, int))
    labels = decide(beliefs, model_of(hub(), column, beam, wall), UNICLASS)
    assert labels.class_ids.tolist() == [UNICLASS.find("EF_20_10").id] * 2
    assert labels.concept_ids.tolist() == [beam] * 2
    assert labels.confidence == pytest.approx(0.6, abs=1e-3)


def test_true_routing_chooses_among_the_true_parents_children():
    beliefs = Beliefs(np.array([[0.1, 0.2, 0.25, 0.45]], "f4"), np.zeros(2, int))
    tiers = routed_labels(model_of(UNICLASS, DOOR, WINDOW, WALL, FLOOR), [0, 0], np.array([DOOR, WALL], "u2"), beliefs)
    assert [tier.tolist() for tier in tiers] == [[BARRIER] * 2, [OPENING] * 2, [WINDOW, OPENING]]


def test_folds_keep_blocks_whole_and_share_out_a_rare_class():
    xyz = np.random.default_rng(0).uniform(0, 40, (40_000, 3)) * (1, 1, 0)
    labels = ((xyz[:, 0] < 24) & (xyz[:, 1] < 3)).astype(int)
    blocks = octree_blocks(xyz, labels, 40)
    folds = balanced_folds(blocks, labels, 5)
    assert len(set(zip(blocks, folds))) == len(set(blocks)) >= 40
    assert np.bincount(folds[labels == 1]).min() > 0.12 * labels.sum()
    assert np.bincount(folds) == pytest.approx(8000, rel=0.1)
