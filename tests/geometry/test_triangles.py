import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from hbim.geometry.triangles import TriangleTree


@given(st.integers(0, 10_000))
def test_distances_agree_with_trimesh(seed):
    rng = np.random.default_rng(seed)
    corners = rng.normal(size=(40, 1, 3)) * 2 + rng.normal(size=(40, 3, 3))
    points = rng.normal(size=(20, 3)) * 3
    hits = TriangleTree(corners.reshape(-1, 3), np.arange(120).reshape(-1, 3)).nearest(points)
    for point, distance, face in zip(points, hits.distance_m, hits.face):
        each = np.linalg.norm(trimesh.triangles.closest_point(corners, np.tile(point, (40, 1))) - point, axis=1)
        assert distance == pytest.approx(each.min()) == each[face]


def test_rays_from_inside_a_box_stop_at_its_sides():
    box = trimesh.creation.box((2, 4, 6)).subdivide().subdivide()
    directions = np.vstack([trimesh.unitize(np.random.default_rng(0).normal(size=(500, 3))), [[0, 0, 1]]])
    hits = TriangleTree(box.vertices, box.faces).cast(np.zeros(3), directions)
    assert hits.distance_m == pytest.approx(1 / np.abs(directions / (1, 2, 3)).max(axis=1))


def test_nothing_in_reach_is_no_hit():
    box = trimesh.creation.box()
    far = np.array([[5.0, 0, 0]])
    for hits in (
        TriangleTree(box.vertices, box.faces).nearest(far, reach_m=1),
        TriangleTree(box.vertices, box.faces).cast(far, np.array([[1.0, 0, 0]])),
        TriangleTree(np.empty((0, 3)), np.empty((0, 3), int)).nearest(far),
    ):
        assert (hits.distance_m[0], hits.face[0]) == (np.inf, -1)
