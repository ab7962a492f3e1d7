import numpy as np
import pytest
import shapely
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from hbim.core.shapes import Extrusion, Placement
from hbim.geometry.deviation import coverage
from hbim.geometry.lattice import Lattice
from hbim.geometry.outlines import outline_of, rectangle_m
from hbim.geometry.rasters import Raster, closed, grown
from hbim.geometry.sheets import between, triangulated
from hbim.geometry.solids import fused, mesh_of, volume_m3
from hbim.geometry.wraps import wrapped

seeds = st.integers(0, 10**6)
SQUARE_M = rectangle_m(np.zeros(2), np.full(2, 2.0))


@given(seeds)
def test_a_box_query_agrees_with_testing_every_point(seed):
    rng = np.random.default_rng(seed)
    xyz_m, axes = rng.uniform(-5, 5, (3000, 3)).astype(np.float32), Rotation.random(rng=rng).as_matrix()
    origin_m, (low_m, high_m) = rng.uniform(-3, 3, 3), np.sort(rng.uniform(-4, 4, (2, 3)), axis=0)
    rows, local_m = Lattice(xyz_m, 0.1).within(origin_m, axes, low_m, high_m)
    every_m = (xyz_m - origin_m) @ axes.T
    assert sorted(rows) == list(np.flatnonzero(((every_m >= low_m) & (every_m <= high_m)).all(axis=1)))
    assert local_m == pytest.approx(every_m[rows])


@given(st.floats(-0.9, 0.9), st.floats(-0.9, 0.9))
def test_a_ray_meets_a_plane_where_trigonometry_says(dx, dy):
    plane_m = np.c_[(np.indices((60, 60)).reshape(2, -1).T - 29.5) * 0.1, np.full(3600, 2.05)]
    lattice, group = Lattice(np.r_[[[0.05, 0.05, 0.05]], plane_m], 0.1), np.r_[0, np.ones(3600)].astype(np.int32)
    rays = np.array([[dx, dy, 1], [dx, dy, -1]]) / np.linalg.norm([dx, dy, 1])
    up, down = lattice.first_hits(np.zeros(2, int), rays, 5.0, group)
    assert down == -1 and plane_m[up - 1, :2] == pytest.approx([0.05 + 2 * dx, 0.05 + 2 * dy], abs=0.11)


@given(seeds, st.integers(1, 6))
def test_growing_agrees_with_scipy(seed, cells):
    mask = np.random.default_rng(seed).random((23, 31)) < 0.02
    assert (grown(mask, cells) == ndimage.maximum_filter(mask, 2 * cells + 1, mode="constant")).all()


@given(seeds)
def test_an_outline_takes_its_edges_from_the_lines_that_it_follows(seed):
    rng = np.random.default_rng(seed)
    true = shapely.affinity.rotate(shapely.box(0, 0, 6, 4) - shapely.box(3, 2, 7, 5), rng.uniform(0, 360))
    uv_m = rng.uniform(-3, 9, (90_000, 2))
    uv_m, ring_m = uv_m[shapely.contains_xy(true, *uv_m.T)], shapely.get_coordinates(true)
    raster = Raster.around(uv_m, 0.1)
    found = outline_of(raster, closed(raster.mask(uv_m)), np.stack([ring_m[:-1], ring_m[1:]], axis=1))
    # Closing may fill a few cells of the inner corner. Without the lines, every edge is off by half a cell.
    assert (true - found).area < 0.01 and (found - true).area < 0.1


@given(seeds)
def test_a_sheet_over_a_polygon_with_a_hole_has_its_volume(seed):
    rng = np.random.default_rng(seed)
    polygon = shapely.Point(3, 3).buffer(rng.uniform(2, 3), quad_segs=3) - shapely.box(2.5, 2.5, 3.5, 3.7)
    raster = Raster.around(shapely.get_coordinates(polygon), 0.05)
    heights_m = np.sin(np.indices(raster.shape)[0] * 0.05 * rng.uniform(0.5, 2))
    uv_m, faces = triangulated(polygon, raster, [heights_m], 0.02)
    lower_m = np.c_[uv_m, raster.between(heights_m, uv_m)]
    mesh = between(lower_m, lower_m + np.array([0, 0, 0.3]), faces)
    solid = trimesh.Trimesh(mesh.vertices_m, mesh.faces, process=False)
    assert solid.is_volume and solid.volume == pytest.approx(0.3 * polygon.area, rel=0.01)


def test_a_wrapped_sphere_has_the_volume_of_one():
    directions = np.random.default_rng(0).normal(size=(20_000, 3))
    mesh = wrapped(directions / np.linalg.norm(directions, axis=1, keepdims=True), 0.1, 0.01)
    assert volume_m3(mesh) == pytest.approx(4 / 3 * np.pi, rel=0.08)


def test_clips_voids_and_overlaps_give_the_volumes_of_solid_geometry():
    wedge = Extrusion(Placement(), SQUARE_M, 2.0, clips=(Placement((0, 0, 0), (0, 1, 0), (-(0.5**0.5), 0, 0.5**0.5)),))
    cube, shifted = Extrusion(Placement(), SQUARE_M, 2.0), Extrusion(Placement((1, 1, 1)), SQUARE_M, 2.0)
    assert volume_m3(mesh_of([wedge])) == pytest.approx(4)
    assert volume_m3(mesh_of([cube], [shifted])) == pytest.approx(7)
    assert volume_m3(fused([cube, shifted])) == pytest.approx(15)


def test_one_face_of_a_cube_covers_a_sixth_of_it():
    face_m = np.c_[np.indices((100, 100)).reshape(2, -1).T * 0.02, np.zeros(10_000)]
    assert coverage(mesh_of([Extrusion(Placement(), SQUARE_M, 2.0)]), face_m, 0.02) == pytest.approx(1 / 6, abs=0.02)
