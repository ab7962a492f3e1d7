import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim.geometry.rendering import Camera, draw_points, draw_triangles, framing, view_axes
from hbim.geometry.triangles import TriangleTree


def test_looking_north_has_east_on_the_right_and_a_plan_has_north_up():
    assert view_axes(0, 0) == pytest.approx(np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]))
    assert view_axes(0, 90) == pytest.approx(np.eye(3))


def test_the_nearest_point_behind_the_cut_is_seen():
    xyz_m = np.array([[2.5, 8.5, 1], [2.5, 8.5, 2], [2.5, 8.5, 9], [1e9, 0, 0], [np.nan, 0, 0]])
    seen = draw_points(Camera(np.eye(3), (0, 10), 1.0, 10, 10, front_m=5), xyz_m, size=3)
    assert (seen.index[0:3, 1:4] == 1).all() and (seen.index >= 0).sum() == 9 and seen.nearness_m[1, 2] == 2


@given(st.integers(0, 2**32 - 1), st.floats(0, 360), st.floats(-90, 90))
def test_each_pixel_sees_the_triangle_that_its_ray_hits(seed, bearing_deg, dip_deg):
    vertices_m, faces = np.random.default_rng(seed).uniform(-5, 5, (30, 3)), np.arange(30).reshape(-1, 3)
    camera = framing(vertices_m * 0.7, view_axes(bearing_deg, dip_deg), 40, 30, front_m=2.0)
    seen = draw_triangles(camera, vertices_m, faces)
    rows, columns = (np.indices((30, 40)).reshape(2, -1) + 0.5) * camera.pixel_m
    starts_m = np.c_[camera.corner_m[0] + columns, camera.corner_m[1] - rows, np.full(1200, 2.0)] @ camera.axes
    hits = TriangleTree(vertices_m, faces).cast(starts_m, np.tile(-camera.axes[2], (1200, 1)))
    assert (seen.index.ravel() == hits.face).all()
    assert seen.nearness_m.ravel() == pytest.approx(2 - hits.distance_m, abs=1e-4)
