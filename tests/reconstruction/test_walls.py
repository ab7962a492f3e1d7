import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbim.export.scene import scene_of
from hbim.geometry.solids import to_manifold
from hbim.reconstruction import Brief
from hbim.taxonomy import concept_named
from tests.reconstruction.scenes import Scan, X, Y, Z, distances_m, is_faceted, named, room, sizes


def on_ground(scan):
    return scan.face("ground", (-1, -2, 0), 9 * X, 1.95 * Y).face("ground", (-1, 1, 0), 9 * X, 2 * Y)


@settings(max_examples=8)
@given(st.floats(0, 180), st.floats(0.12, 0.9))
def test_a_wall_at_any_angle_has_the_thickness_between_its_faces(degrees, thickness_m):
    [wall] = named(on_ground(Scan().wall((0, 0, 0), 6 * X, thickness_m * Y, 3)).turned(degrees).fit().site, "wall")
    assert wall.dimensions["thickness_m"].measured and not is_faceted(wall)
    assert sizes(wall, "thickness_m") == pytest.approx([thickness_m], abs=0.01)
    assert sizes(wall, "length_m", "height_m") == pytest.approx([6, 3], abs=0.08)
    run_m = wall.axis_m[1] - wall.axis_m[0]
    assert np.sin(np.arctan2(run_m[1], run_m[0]) - np.radians(degrees)) == pytest.approx(0, abs=0.002)


def test_a_room_seen_from_inside_gets_walls_outside_it_that_close_at_the_corners():
    site = room().fit().site
    walls = named(site, "wall")
    assert len(walls) == 4 and not any(wall.dimensions["thickness_m"].measured for wall in walls)
    solids = [to_manifold(mesh) for element, mesh in zip(site.elements, scene_of(site).meshes) if element in walls]
    ring_m2 = 6.6 * 4.6 - 6 * 4
    # Equal sums show that the corners are neither empty nor filled twice.
    assert sum(solid.slice(2.6).area() for solid in solids) == pytest.approx(ring_m2, abs=0.04)
    assert sum(solids[1:], solids[0]).slice(2.6).area() == pytest.approx(ring_m2, abs=0.04)
    assert "assumed" in site.notes[0]


def test_a_wall_off_square_stays_off_square():
    skew = np.array([np.sin(np.radians(5)), np.cos(np.radians(5)), 0])
    scan = Scan().face("floor", (0, 0, 0), 6 * X, 4 * skew).face("wall", (0, 0, 0), 6 * X, 3 * Z)
    walls = named(scan.face("wall", (0, 0, 0), 4 * skew, 3 * Z).turned(27).fit().site, "wall")
    a, b = ((wall.axis_m[1] - wall.axis_m[0]) / np.linalg.norm(wall.axis_m[1] - wall.axis_m[0]) for wall in walls)
    assert np.degrees(np.arccos(abs(a @ b))) == pytest.approx(85, abs=0.1)


def test_a_battered_wall_keeps_its_lean_and_both_faces():
    scan = Scan().face("wall", (0, 0, 0), 7 * X, 3 * Z + 0.15 * Y).face("wall", (0, 0.8, 0), 6 * X, 3 * Z)
    site = on_ground(scan).fit().site
    [wall] = named(site, "wall")
    assert wall.survey.lean_deg == pytest.approx(np.degrees(np.arctan(0.05)), abs=0.1) and not is_faceted(wall)
    assert distances_m(site, [(3, 0.8, 0.3), (3, 0.8, 2.8), (3, 0.14, 2.8)]).max() < 0.01


@pytest.mark.parametrize(("tolerance_m", "faceted"), [(0.02, True), (0.12, False)])
def test_the_tolerance_decides_whether_a_bulge_is_followed(tolerance_m, faceted):
    scan = Scan()
    u, z = scan.grid(5, 3)
    bulged_m = np.c_[u, -0.09 * np.exp(-((u - 2.5) ** 2 + (z - 1.5) ** 2)), z]
    site = on_ground(scan.add("wall", bulged_m)).fit(brief=Brief(tolerance_m)).site
    [wall] = named(site, "wall")
    assert is_faceted(wall) == faceted
    assert np.quantile(distances_m(site, bulged_m), 0.95) < tolerance_m
    assert wall.survey.p95_m == pytest.approx(np.quantile(distances_m(site, bulged_m), 0.95), abs=0.008)


def test_a_round_tower_is_one_wall_that_follows_its_curve():
    scan = Scan(0.05).tube("wall", np.zeros(3), 3.0, 4).tube("wall", np.zeros(3), 2.5, 4)
    site = scan.face("floor", (-1.7, -1.7, 0), 3.4 * X, 3.4 * Y).fit().site
    assert np.mean(distances_m(site, scan.xyz_m) < 0.05) > 0.95
    walls = named(site, "wall")
    assert len(walls) == 1
    assert sizes(walls[0], "volume_m3") == pytest.approx([np.pi * (9 - 6.25) * 4], rel=0.1)


def test_a_wall_rises_to_its_gable():
    scan = Scan()
    u, z = scan.grid(6, 5)
    site = on_ground(scan.add("wall", np.c_[u, 0 * u, z][z < 5 - np.abs(u - 3) * 2 / 3])).fit().site
    assert sizes(named(site, "wall")[0], "area_m2") == pytest.approx([6 * 3 + 6], rel=0.03)


def test_labelled_doors_and_windows_are_hosted_and_cut_their_walls():
    site = room().fit().site
    [door], [window] = named(site, "door"), named(site, "window")
    assert sizes(door, "width_m", "height_m") == pytest.approx([0.9, 2.1], abs=0.04)
    assert sizes(window, "width_m", "height_m") == pytest.approx([1.2, 1.0], abs=0.04)
    host = next(wall for wall in named(site, "wall") if wall.global_id == window.host)
    length_m, height_m, area_m2, volume_m3 = sizes(host, "length_m", "height_m", "area_m2", "volume_m3")
    assert area_m2 == pytest.approx(length_m * height_m - 1.2, rel=0.02)
    assert volume_m3 == pytest.approx(0.3 * area_m2, rel=0.02)
    assert door.host not in (None, window.host)


def test_bare_holes_become_a_door_and_windows_of_one_component():
    holes = [(0.6, 0, 1.6, 2.1), (2.4, 1, 3.4, 2.2), (4.4, 1, 5.4, 2.2)]
    site = on_ground(Scan().wall((0, 0, 0), 6 * X, 0.5 * Y, 3, holes)).turned(20).fit().site
    [door], windows = named(site, "door"), named(site, "window")
    assert sizes(door, "width_m") == pytest.approx([1.0], abs=0.03)
    assert [window.component for window in windows] == ["Window 1000 x 1200"] * 2


def test_an_arched_door_is_arched():
    scan = Scan(0.03)
    u, z = scan.grid(5, 3.5)
    is_door = (np.abs(u - 2.5) < 0.7) & ((z < 1.8) | (np.hypot(u - 2.5, z - 1.8) < 0.7))
    scan.add("wall", np.c_[u, 0 * u, z][~is_door]).add("door", np.c_[u, 0 * u + 0.1, z][is_door])
    [door] = named(on_ground(scan).fit().site, "door")
    assert door.attributes["form"] == "arched"
    assert sizes(door, "area_m2") == pytest.approx([1.4 * 1.8 + np.pi * 0.49 / 2], rel=0.05)


@pytest.mark.parametrize(("has_cupboard", "windows"), [(True, 1), (False, 2)])
def test_the_shadow_of_a_cupboard_is_not_a_window(has_cupboard, windows):
    scan = room()
    x, y, z = scan.xyz_m.T
    is_seen = ~((x < 0.02) & (np.abs(y - 2) < 0.5) & (np.abs(z - 1.6) < 0.5))
    scan.xyz_m, scan.ids = scan.xyz_m[is_seen], scan.ids[is_seen]
    if has_cupboard:
        scan.face("furniture", (0.35, 1.5, 1.1), Y, Z)
    site = scan.fit().site
    assert len(named(site, "window")) == windows
    assert (distances_m(site, (0, 2, 1.6))[0] < 0.01) == has_cupboard


def test_windows_whose_predicted_labels_run_together_each_have_their_own_points():
    holes = [(1, 1, 2.2, 2.2), (2.6, 1, 3.8, 2.2)]
    scan = Scan(0.02).face("floor", (0, -2, 0), 5 * X, 4 * Y).wall((0, 0, 0), 5 * X, 0.3 * Y, 3, holes)
    is_frame = (np.abs(scan.xyz_m - (2.4, 0.15, 1.6)) < (1.42, 0.14, 0.62)).all(axis=1)
    scan.ids[is_frame] = concept_named("window").id
    scan.face("window", (2.2, 0.15, 1), 0.4 * X, 0.08 * Z)
    left, right = named(scan.fit(is_predicted=True).site, "window")
    assert left.survey.points == pytest.approx(right.survey.points, rel=0.2)
    assert max(left.survey.p95_m, right.survey.p95_m) < 0.15  # Half the wall, where the other window is a metre off.
