import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from hbim.core.errors import HbimError
from hbim.geometry.octree import build_octree, open_octree

DTYPE = np.dtype([("xyz_m", "f4", (3,)), ("row", "u4"), ("tag", "u1")], align=True)


def records(xyz_m):
    points = np.zeros(len(xyz_m), DTYPE)
    points["xyz_m"], points["row"], points["tag"] = xyz_m, np.arange(len(xyz_m)), np.arange(len(xyz_m)) % 251
    return points


@given(st.integers(0, 999), st.integers(1, 6000), st.integers(1, 7), st.sampled_from([0.0, 0.01, 3.0, 900.0]))
def test_every_point_is_in_one_node_and_inside_all_its_ancestors(seed, count, chunks, size_m):
    xyz_m = np.random.default_rng(seed).normal(0, size_m, (count, 3))
    xyz_m[: seed % 3] = 2e7  # Strays.
    points = records(xyz_m)
    with tempfile.TemporaryDirectory() as folder:
        build_octree(np.array_split(points, chunks), Path(folder), node_points=200, held_points=900)
        tree = open_octree(Path(folder))
        for node in tree.root.walk():
            inside_m = np.concatenate([tree.read(each)["xyz_m"] for each in node.walk()])
            assert node.count > 0
            assert np.array_equal(node.box_m, [inside_m.min(axis=0), inside_m.max(axis=0)])
            assert all(child.spacing_m < node.spacing_m for child in node.children)
        found = np.concatenate([tree.read(node) for node in tree.root.walk()])
    assert np.array_equal(np.sort(found, order="row"), points)


def test_a_level_leaves_no_gap_wider_than_its_spacing_however_uneven_the_scan(tmp_path):
    random = np.random.default_rng(0)
    radius_m, angle = 40 * random.random(300_000) ** 3, random.uniform(0, 2 * np.pi, 300_000)
    points = records(np.column_stack([radius_m * np.cos(angle), radius_m * np.sin(angle), np.zeros(300_000)]))
    tree = build_octree(np.array_split(points, 5), tmp_path, node_points=10_000, held_points=50_000)
    assert tree.root.count < 10_000
    for budget in (0, 60_000):
        chosen = tree.select(budget)
        assert sum(node.count for node in chosen) <= max(budget, tree.root.count)
        spacing_m = max(node.spacing_m for node in chosen if not set(node.children) <= set(chosen))
        shown_m = np.concatenate([tree.read(node)["xyz_m"] for node in chosen])
        assert KDTree(shown_m).query(points["xyz_m"][::20])[0].max() <= 2**0.5 * spacing_m
    assert spacing_m < tree.root.spacing_m / 2


def test_a_half_written_tree_is_not_opened(tmp_path):
    assert open_octree(tmp_path) is None
    build_octree([records(np.eye(3))], tmp_path)
    assert open_octree(tmp_path).root.count == 3
    (tmp_path / "points.bin").write_bytes(b"short")
    assert open_octree(tmp_path) is None
    with pytest.raises(HbimError, match="no points"):
        build_octree([], tmp_path)
