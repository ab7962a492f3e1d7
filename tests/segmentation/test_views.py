"""MK3DNet's geometry: cameras, maps, view planning, lifting and filling."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.neighbors import KNeighborsClassifier

from hbim.core.cloud import Cloud
from hbim.geometry.rendering import Camera, draw_points, draw_splats, view_axes
from hbim.geometry.voxels import voxelise
from hbim.segmentation.mk3dnet.inputs import CHANNELS_OF, SHOWN, picture_of
from hbim.segmentation.mk3dnet.lifting import VOTERS, Votes, fill
from hbim.segmentation.mk3dnet.maps import render
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.segmentation.mk3dnet.views import View, centred_camera, covering_views, paper_views, plan_views

SEEDS = st.integers(0, 2**32 - 1)


def box(low_m, high_m, rng, spacing_m=0.05):
    """Random points on the faces of a box. One without thickness is a single face."""
    sides_m, faces = np.subtract(high_m, low_m), []
    for axis in range(3):
        for at_m in {low_m[axis], high_m[axis]}:
            faces.append(rng.uniform(low_m, high_m, (int(np.delete(sides_m, axis).prod() / spacing_m**2), 3)))
            faces[-1][:, axis] = at_m
    return np.concatenate(faces).astype(np.float32)


def joined(*parts):
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


def lifted(surface, views, labels):
    votes = Votes(surface, labels.max() + 1)
    for view in views:
        maps = render(surface, view)
        votes.add_labels(maps.grain, maps.of_points(labels, -1))
    shares, is_seen = votes.filled()
    return shares.argmax(axis=1)[surface.grain_of_point], is_seen[surface.grain_of_point]


@settings(max_examples=8)
@given(SEEDS)
def test_a_paper_view_is_equations_2_to_8(seed):
    rng = np.random.default_rng(seed)
    xyz_m, angles_deg = (rng.normal(size=(20_000, 3)) * (3, 2, 1) + 40).astype("f4"), rng.uniform(-180, 180, 3)
    colour = rng.integers(0, 256, xyz_m.shape, np.uint8)
    surface = Surface(Cloud(xyz_m, colour=colour), pixel_m=0.001)  # So fine that no points merge.
    maps = render(surface, paper_views(surface, np.arange(len(surface)), [angles_deg])[0])

    centred = xyz_m - xyz_m.mean(axis=0, dtype=float)
    rotation = Rotation.from_euler("XYZ", angles_deg, degrees=True)  # Intrinsic, which is Rx Ry Rz.
    x, y, z = rotation.apply(centred / (1.0001 * np.linalg.norm(centred, axis=1).max())).T
    u, v = np.ceil((x + 1) / 2 * 512).astype(int), np.ceil((y + 1) / 2 * 512).astype(int)
    d = np.ceil(((z + 1) / 2 + 0.3) / 1.3 * 110).astype(int)
    depth, index = np.zeros((512, 512), int), np.full((512, 512), -1)
    np.maximum.at(depth, (512 - v, u - 1), d)
    for point in np.argsort(z):
        index[512 - v[point], u[point] - 1] = point

    # Only a point within float32's rounding of a pixel's or a layer's edge may differ.
    assert (maps.depth() != depth).sum() < 60 and (maps.point_index() != index).sum() < 60
    shown = maps.point_index()
    assert (shown >= 0).sum() > 5000 and (maps.colour()[shown >= 0] == colour[shown[shown >= 0]]).all()
    assert (maps.of_points(np.arange(len(xyz_m)), -1) == shown).all() and not maps.colour()[shown < 0].any()


def test_the_paper_preset_has_24_different_views_of_each_scene():
    surface = Surface(Cloud(box((0, 0, 0), (4, 3, 3), np.random.default_rng(0))))
    cameras = [view.camera for view in plan_views(surface, "paper")]
    assert len(cameras) % 24 == 0 and {(camera.width, camera.height) for camera in cameras} == {(512, 512)}
    assert len({tuple(camera.axes[2].round(3)) for camera in cameras}) == 24
    assert all(camera.axes[1, 2] > 0 for camera in cameras)  # Upright.


@given(SEEDS, st.integers(1, 4))
def test_points_are_drawn_as_by_painting_from_far_to_near(seed, size):
    xyz_m = np.random.default_rng(seed).integers(-160, 480, (2500, 3)) / 16 + 1 / 32  # Exact in float32.
    xyz_m[:, 2] = np.random.default_rng(seed).permutation(2500) - 1250
    expected = np.full((40, 50), -1)
    for point in np.argsort(xyz_m[:, 2]):
        left, top = (int(np.floor(each - (size - 1) / 2)) + 15 for each in (xyz_m[point, 0], 10 - xyz_m[point, 1]))
        if -900 <= xyz_m[point, 2] <= 700:
            expected[max(top, 0) : max(top + size, 0), max(left, 0) : max(left + size, 0)] = point
    seen = draw_points(Camera(np.eye(3), (0, 10), 1.0, 20, 10, 700, -900), xyz_m, size)
    assert (seen.index == expected[15:25, 15:35]).all()
    assert (seen.nearness_m == np.where(seen.index >= 0, xyz_m[seen.index, 2], -np.inf)).all()


@given(SEEDS, st.floats(0.8, 3))
def test_a_flat_surface_is_shared_out_to_the_closest_splats(seed, radius_m):
    xyz_m = np.random.default_rng(seed).uniform((-4, -4, 0), (24, 24, 0), (200, 3)).astype("f4")
    seen = draw_splats(Camera(np.eye(3), (0, 20), 1.0, 20, 20, 1, -1), xyz_m, np.full(200, radius_m))
    rows, columns = np.indices((20, 20)) + 0.5
    distances_m = np.hypot(columns[..., None] - xyz_m[:, 0], 20 - rows[..., None] - xyz_m[:, 1])
    assert (seen.index == np.where(distances_m.min(axis=2) <= radius_m, distances_m.argmin(axis=2), -1)).all()


def test_a_near_wall_hides_a_far_one_except_through_its_window_or_when_cut_away():
    rng = np.random.default_rng(0)
    near = box((-3, 0, -3), (3, 0, 3), rng)
    xyz_m, wall = joined(near[np.abs(near).max(axis=1) > 0.5], box((-3, 2, -3), (3, 2, 3), rng))
    surface, camera = Surface(Cloud(xyz_m), 0.05), centred_camera(view_axes(0, 0), np.zeros(3), 0.05, 100, 5, 5)
    is_solid = np.ones((100, 100), bool)
    is_solid[38:62, 38:62] = False

    walls = render(surface, View(camera)).of_points(wall, -1)
    assert (walls[is_solid] == 0).mean() > 0.99 and (walls[43:57, 43:57] == 1).mean() > 0.97
    assert (render(surface, View(camera, np.arange(len(surface)))).of_points(wall, -1)[is_solid] == 1).mean() > 0.15
    cut = render(surface, View(centred_camera(view_axes(0, 0), np.zeros(3), 0.05, 100, -1, 5)))
    assert 0 not in cut.of_points(wall, -1) and cut.nearness_m[cut.grain >= 0] == pytest.approx(-2)


def test_geometry_inputs_are_those_of_a_known_room():
    surface = Surface(Cloud(box((0, 0, 10), (6, 4, 13), np.random.default_rng(0))), 0.05)
    maps = render(surface, View(centred_camera(view_axes(30, 0), np.array([3, 4, 11.0]), 0.05, 32, 2, 2)))
    picture = picture_of(maps, CHANNELS_OF)
    # The north wall, 1 m above the floor and 2 m below the ceiling, from 30 degrees to the left.
    assert maps.normals()[16, 16] == pytest.approx([0.5, 0, 0.866], abs=0.01)
    assert (picture[15:17, 16, 6:10].mean(axis=0) + 1) ** 2 == pytest.approx([1, 2, 1, 2], abs=0.1)
    assert picture[16, 16, 10:13] == pytest.approx([1, 0, 0], abs=0.02)
    assert not picture[..., CHANNELS_OF["colour"]].any()
    assert np.flatnonzero(picture_of(maps, ["normals"]).any(axis=(0, 1)))[:2].tolist() == [SHOWN, 10]


def test_default_views_enter_a_closed_room_and_outside_views_do_not():
    rng = np.random.default_rng(0)
    shell, lining = box((-0.4, -0.4, -0.4), (8.4, 5.4, 3.4), rng, 0.02), box((0, 0, 0), (8, 5, 3), rng)
    xyz_m, labels = joined(shell, lining, box((2, 2, 0.2), (3, 3, 1), rng), box((6, 1, 2), (6.3, 4, 2.3), rng))
    surface = Surface(Cloud(xyz_m), 0.05)
    found, is_seen = lifted(surface, covering_views(surface), labels)
    assert (found == labels).mean() > 0.999 and all(is_seen[labels == each].mean() > 0.7 for each in (1, 2, 3))
    outside = [
        View(centred_camera(view_axes(turn, 30), np.array([4, 2.5, 1.5]), 0.05, 256, 9, 9)) for turn in (20, 200)
    ]
    assert lifted(surface, outside, labels)[1][labels >= 2].mean() < 0.01


def test_a_crop_has_the_same_views_away_from_its_edge():
    rng = np.random.default_rng(0)
    xyz_m = np.concatenate([box((x, 0.2, 0.2), (x + 3, 3, 3), rng) for x in range(0, 32, 4)])

    def views_near_origin(xyz_m):
        cameras = [view.camera for view in covering_views(Surface(Cloud(xyz_m), 0.05))]
        frames = [(*each.corner_m, each.front_m, (each.back_m + 5.12)) for each in cameras]
        return [
            frame
            for each, frame in zip(cameras, frames)
            if each.axes.T[0] @ [frame[0] + 4.8, frame[1] - 4.8, frame[3]] < 12
        ]

    assert views_near_origin(xyz_m[xyz_m[:, 0] < 21]) == views_near_origin(xyz_m) != []


def test_votes_are_summed_over_views_and_never_averaged_as_numbers():
    surface = Surface(Cloud(np.array([[0, 0, 0], [0.1, 0, 0], [0.2, 0, 0]], "f4")), 0.05)
    first, middle, last = surface.grain_of_point
    votes = Votes(surface, 3)
    votes.add(np.array([[first, -1]]), np.array([[[0.4, 0, 0.6], [0, 1, 0]]], "f4"))
    votes.add(np.array([[first, last]]), np.array([[[1, 0, 0], [0, 0, 1]]], "f4"))
    shares, is_seen = votes.filled()
    assert shares[first] == pytest.approx([0.7, 0, 0.3]) and is_seen.sum() == 2
    assert shares[middle] == pytest.approx([0.35, 0, 0.65])  # Between classes 0 and 2, and nothing of class 1.


@settings(max_examples=10)
@given(SEEDS)
def test_filling_is_the_vote_of_the_nearest_seen_points(seed):
    rng = np.random.default_rng(seed)
    xyz_m, labels, is_seen = (
        rng.uniform(-1, 1, (3000, 3)).astype("f4"),
        rng.integers(0, 4, 3000),
        rng.random(3000) < 0.7,
    )
    shares = np.eye(4, dtype="f4")[labels] * is_seen[:, None]
    fill(xyz_m, shares, is_seen, voxelise(xyz_m, 0.5))
    voters = KNeighborsClassifier(VOTERS, weights=lambda distance_m: (distance_m**2 + 0.05**2) ** -2)
    expected = voters.fit(xyz_m[is_seen], labels[is_seen]).predict_proba(xyz_m[~is_seen])
    assert shares[~is_seen] == pytest.approx(expected, abs=1e-4)


def test_points_far_from_any_view_take_the_class_of_the_closer_surface():
    rng = np.random.default_rng(0)
    parts = [box((x, 0, 0), (x + 1, 1, 1), rng) for x in (0, 40, 5, 36)]
    xyz_m, part = joined(*parts, np.array([[2e7, 0, 0]], "f4"))
    surface = Surface(Cloud(xyz_m), 0.05)
    votes = Votes(surface, 2)
    votes.add_labels(surface.grain_of_point[part < 2], part[part < 2])
    shares = votes.filled()[0][surface.grain_of_point]
    assert (shares.argmax(axis=1) == part % 2)[part < 4].all() and shares.sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("count", [1, 2, 1000])
def test_one_place_gives_no_views_and_even_chances(count):
    surface = Surface(Cloud(np.ones((count, 3), "f4")))
    assert covering_views(surface) == [] and (Votes(surface, 4).filled()[0] == 0.25).all()


def test_views_need_no_torch():
    modules = ", ".join(f"hbim.segmentation.mk3dnet.{name}" for name in ("maps", "lifting", "scoring"))
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)
