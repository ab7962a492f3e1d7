import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbim.core.shapes import Cylinder, Extrusion
from tests.reconstruction.scenes import Scan, X, Y, Z, distances_m, is_faceted, named, room, sizes


@settings(max_examples=10)
@given(st.floats(0.1, 0.5), st.floats(2.2, 2 * np.pi), st.floats(0, 0.04))
def test_a_round_column_is_found_from_part_of_its_girth(radius_m, arc, lean):
    [column] = Scan(0.03).tube("column", np.array([2, 1, 0]), radius_m, 3, arc, lean).fit().site.elements
    assert isinstance(column.shapes[0], Cylinder)
    assert sizes(column, "radius_m") == pytest.approx([radius_m], abs=0.005)
    assert column.axis_m[0] == pytest.approx([2, 1, 0], abs=0.03)
    assert column.survey.lean_deg == pytest.approx(np.degrees(np.arctan(lean)), abs=0.15)
    assert column.survey.coverage < arc / (2 * np.pi) + 0.25


def test_equal_square_columns_share_a_component_and_a_stouter_one_does_not():
    scan = Scan(0.03)
    for x, side_m in ((0, 0.4), (2, 0.4), (4, 0.55)):
        scan.box("column", (x, 0, 0), side_m * X, 0.3 * Y, 3 * Z)
    columns = sorted(scan.turned(33).fit().site.elements, key=lambda column: column.axis_m[0, 0])
    assert sizes(columns[0], "width_m", "depth_m", "height_m") == pytest.approx([0.4, 0.3, 3], abs=0.015)
    assert columns[0].component == columns[1].component is not None and columns[2].component is None


@pytest.mark.parametrize("slope_deg", [0, 35])
def test_rafters_are_told_from_the_purlin_that_they_cross(slope_deg):
    slope, scan = np.radians(slope_deg), Scan(0.025)
    up_slope, normal = np.array([0, np.cos(slope), np.sin(slope)]), np.array([0, -np.sin(slope), np.cos(slope)])
    for x in np.arange(0.3, 4, 0.7):
        scan.box("beam", (x, 0, 0), 0.1 * X, 4 * up_slope, 0.15 * normal)
    beams = scan.box("beam", 2 * up_slope - 0.2 * Z, 4.4 * X, 0.15 * Y, 0.2 * Z).turned(50).fit().site.elements
    *rafters, purlin = sorted(beams, key=lambda beam: sizes(beam, "length_m"))
    assert len(rafters) == 6 and sizes(purlin, "length_m") == pytest.approx([4.4], abs=0.05)
    for rafter in rafters:
        assert sizes(rafter, "length_m", "width_m", "height_m") == pytest.approx([4, 0.1, 0.15], abs=0.03)
        assert sizes(rafter, "slope_deg") == pytest.approx([slope_deg], abs=0.3)


def test_a_flight_has_its_risers_and_goings():
    scan = Scan(0.025)
    for k in range(10):
        scan.face("stair", (0.28 * k, 0, 0.17 * k), 1.1 * Y, 0.17 * Z)
        scan.face("stair", (0.28 * k, 0, 0.17 * (k + 1)), 0.28 * X, 1.1 * Y)
    [stair] = scan.turned(70).fit().site.elements
    assert sizes(stair, "risers", "riser_m", "going_m") == pytest.approx([10, 0.17, 0.28], abs=0.015)
    assert not is_faceted(stair) and stair.survey.p95_m < 0.05


def test_a_railing_is_made_of_its_posts_and_rails():
    scan = Scan(0.015).box("railing", (0, 0, 1), 3.05 * X, 0.05 * Y, 0.05 * Z)
    for x in np.arange(0, 3.1, 0.5):
        scan.box("railing", (x, 0, 0), 0.05 * X, 0.05 * Y, Z)
    [railing] = scan.fit().site.elements
    assert len(railing.shapes) == 8 and not is_faceted(railing)


def test_a_barrel_vault_is_its_section_extruded():
    scan = Scan()
    arc_m, y = scan.grid(2 * np.pi, 6)
    [vault] = scan.add("vault", np.c_[2 * np.cos(arc_m / 2), y, 2 * np.sin(arc_m / 2)]).turned(15).fit().site.elements
    assert isinstance(vault.shapes[0], Extrusion) and vault.survey.p95_m < 0.02
    assert sizes(vault, "span_m", "rise_m", "length_m") == pytest.approx([4, 2, 6], abs=0.1)


@pytest.mark.parametrize("form", ["dome", "groin"])
def test_domes_and_groin_vaults_are_followed_by_light_shells(form):
    scan = Scan(0.03)
    arc_m, y = scan.grid(2 * np.pi, 4)
    x, y, z = 2 * np.cos(arc_m / 2), y - 2, 2 * np.sin(arc_m / 2)
    if form == "groin":
        xyz_m = np.r_[np.c_[x, y, z], np.c_[y, x, z]][np.tile(np.abs(y) > np.abs(x), 2)]
    else:  # Archimedes: a cylinder projects onto its sphere without changing areas.
        xyz_m = np.c_[x, y, z] * np.c_[np.sqrt(1 - y**2 / 4), np.ones(len(y)), np.sqrt(1 - y**2 / 4)]
    site = scan.add("vault", xyz_m).turned(40).fit().site
    [vault] = site.elements
    assert is_faceted(vault) and sum(len(shape.faces) for shape in vault.shapes) < 5000
    assert np.mean(distances_m(site, scan.xyz_m) < 0.05) > 0.95


def test_an_arch_is_its_ring_extruded():
    scan = Scan(0.025)
    x, z = scan.grid(3.6, 1.8)
    ring_m = np.c_[x - 1.8, 0 * x, z][np.abs(np.hypot(x - 1.8, z) - 1.65) < 0.15]
    arc_m, y = scan.grid(1.5 * np.pi, 0.5)
    scan.add("arch", np.r_[ring_m, ring_m + 0.5 * Y, np.c_[1.5 * np.cos(arc_m / 1.5), y, 1.5 * np.sin(arc_m / 1.5)]])
    [arch] = scan.turned(60).fit().site.elements
    assert not is_faceted(arch)
    assert sizes(arch, "volume_m3") == pytest.approx([np.pi / 2 * (1.8**2 - 1.5**2) * 0.5], rel=0.12)


def test_a_pitched_roof_is_two_slabs_and_a_curved_one_a_sheet():
    pitched = Scan().face("roof", (0, 0, 3), 8 * X, 3 * Y + 3 * Z).face("roof", (0, 6, 3), 8 * X, 3 * Z - 3 * Y)
    slopes = pitched.fit().site.elements
    assert [sizes(slope, "slope_deg")[0] for slope in slopes] == pytest.approx([45, 45], abs=0.1)
    assert not any(map(is_faceted, slopes))
    scan = Scan()
    x, y = scan.grid(8, 6)
    [roof] = scan.add("roof", np.c_[x, y, 0.2 * (3 - np.abs(y - 3)) ** 2 + 0.03 * (x - 4) ** 2]).fit().site.elements
    assert is_faceted(roof) and roof.survey.p95_m < 0.05


def test_storeys_rooms_and_the_stair_well():
    scan = room(room(), 3.25, well=[(3.5, 0.6, 5.5, 1.6)])
    is_seen = ~((np.abs(scan.xyz_m - (4.5, 1.1, 3)) < (1, 0.5, 0.05)).all(axis=1))
    scan.xyz_m, scan.ids = scan.xyz_m[is_seen], scan.ids[is_seen]
    site = scan.fit().site
    [building] = site.buildings
    assert [storey.elevation_m for storey in building.storeys] == pytest.approx([0, 3.25], abs=0.005)
    for storey in building.storeys:
        [space] = storey.spaces
        assert (space.area_m2, space.shape.depth_m) == pytest.approx((24, 3), rel=0.01)
        assert (
            sum(door.storey == storey.global_id and space.global_id in door.spaces for door in named(site, "door")) == 1
        )
    upper = next(floor for floor in named(site, "floor") if floor.storey == building.storeys[1].global_id)
    assert upper.dimensions["thickness_m"].measured and sizes(upper, "thickness_m") == pytest.approx([0.25], abs=0.005)
    assert sizes(upper, "area_m2") == pytest.approx([22], rel=0.02)


def test_a_split_level_is_a_storey():
    scan = Scan(0.06).face("floor", (0, 0, 0), 5 * X, 4 * Y).face("floor", (5, 0, 1.3), 4 * X, 4 * Y)
    assert [storey.elevation_m for storey in scan.fit().site.buildings[0].storeys] == pytest.approx([0, 1.3], abs=0.01)


def test_stools_side_by_side_are_each_an_object_and_a_chest_is_a_box():
    scan = Scan(0.025).box("furniture", (0, 2, 0), 1.2 * X, 0.6 * Y, 0.7 * Z)
    for k in range(3):
        scan.tube("stool", np.array([0.55 * k, 0, 0]), 0.2, 0.45)
    site = scan.turned(25).fit().site
    assert len(named(site, "stool")) == 3 and all(map(is_faceted, named(site, "stool")))
    assert sizes(named(site, "furniture")[0], "volume_m3") == pytest.approx([1.2 * 0.6 * 0.7], rel=0.06)


def test_airborne_roofs_become_a_mass_that_stands_on_the_terrain():
    scan = Scan(0.3).face("ground", (0, 0, 0), 40 * X, 40 * Y, [(10, 10, 22, 18)])
    site = scan.face("building", (10, 10, 7), 12 * X, 8 * Y).fit().site
    assert sizes(named(site, "building")[0], "volume_m3") == pytest.approx([12 * 8 * 7], rel=0.1)
    [ground] = named(site, "ground")
    assert ground.storey is None and ground.survey.p95_m < 0.05


def test_the_ground_runs_on_under_a_wide_thicket_that_it_encloses_but_not_under_one_at_its_edge():
    scan = Scan(0.15).face("ground", (0, 0, 0), 30 * X, 30 * Y, [(4, 4, 14, 14), (20, 18, 30, 30)])
    scan.face("vegetation", (4, 4, 0.5), 10 * X, 10 * Y).face("vegetation", (20, 18, 0.5), 10 * X, 12 * Y)
    [ground] = named(scan.fit().site, "ground")
    assert ground.dimensions["area_m2"].value == pytest.approx(900 - 120, abs=25)
