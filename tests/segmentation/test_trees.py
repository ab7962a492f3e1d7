from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from hbim.segmentation.forest.trees import Trees


def fitted(seed, classes=5):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(700, 6)).astype("f4")
    labels = (np.abs(matrix[:, 0] * 2 + matrix[:, 1]).astype(int) + (rng.random(700) < 0.1)) % classes
    forest = RandomForestClassifier(7, min_samples_leaf=3, random_state=seed).fit(matrix, labels)
    return matrix, forest, Trees.flatten([(tree, np.arange(6), forest.classes_) for tree in forest], classes)


@given(st.integers(0, 1000))
def test_flat_trees_vote_as_scikit_learn_does(seed):
    matrix, forest, trees = fitted(seed)
    assert trees.predict(matrix)[:, forest.classes_] == pytest.approx(forest.predict_proba(matrix), abs=0.005)


def test_stopping_early_changes_only_rows_that_were_agreed_on():
    matrix, _, trees = fitted(0)
    hasty, full = trees.predict(matrix, patience=3), trees.predict(matrix)
    changed = (hasty != full).any(axis=1)
    assert changed.any() and (hasty[changed].max(axis=1) > 0.93).all()


def test_trees_that_need_a_missing_feature_sit_out():
    matrix = np.array([[0, 0], [1, 1]], "f4")
    on_first, on_second = (DecisionTreeClassifier().fit(matrix[:, :1], labels) for labels in ([0, 1], [1, 0]))
    trees = Trees.flatten([(on_first, np.array([0]), [0, 1]), (on_second, np.array([1]), [0, 1])], 2)
    assert trees.predict(matrix).tolist() == [[0.5, 0.5]] * 2
    assert trees.reading(np.array([-1, 0])).predict(matrix[:, 1:].copy()).tolist() == [[0, 1], [1, 0]]


def test_a_tree_of_one_leaf_votes():
    matrix = np.zeros((3, 1), "f4")
    trees = Trees.flatten([(DecisionTreeClassifier().fit(matrix, [1, 1, 1]), np.array([0]), [1])], 2)
    assert trees.predict(matrix).tolist() == [[0, 1]] * 3


@pytest.mark.parametrize("field", ["roots", "feature", "leaves"])
def test_arrays_that_would_lead_out_of_bounds_are_refused(field):
    trees = fitted(1)[2]
    assert len(Trees.from_arrays(trees.to_arrays("t"), "t", 6)) == 7
    broken = getattr(trees, field).copy()
    broken[1] += 9000
    with pytest.raises(ValueError):
        Trees.from_arrays(replace(trees, **{field: broken}).to_arrays("t"), "t", 6)
