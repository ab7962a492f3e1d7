from collections import Counter

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from hbim.checking.limits import LEAST_GAP_M, LEAST_HEIGHT_M
from hbim.core.errors import HbimError
from hbim.geometry.solids import mesh_of
from hbim.reconstruction import Brief
from hbim.taxonomy import concept, concept_named, concepts
from tests.reconstruction.scenes import Scan, X, Y, Z, distances_m, is_faceted, named, room

ROOM = {"wall": 4, "floor": 1, "ceiling": 1, "door": 1, "window": 1}
ONE_OF_EACH_SHAPE = sorted({what.shape: what.key for what in concepts().values()}.values())


def census(site):
    return Counter(concept(element.concept_id).key for element in site.elements)


def ids(site):
    return {element.global_id for element in site.elements}


def assert_sound(site):
    assert len(ids(site)) == len(site.elements)
    for element in site.elements:
        assert element.host in (None, *ids(site))
        for shape in element.shapes:
            mesh = mesh_of([shape])
            solid = trimesh.Trimesh(mesh.vertices_m, mesh.faces, process=False)
            assert solid.is_volume
            if is_faceted(element):
                assert solid.edges_unique_length.min() > LEAST_GAP_M
                assert (
                    2 * solid.area_faces / solid.edges_unique_length[solid.faces_unique_edges].max(axis=1)
                ).min() > LEAST_HEIGHT_M


def test_every_point_of_a_clean_room_belongs_to_an_element_of_its_class():
    scan = room()
    result = scan.fit()
    assert census(result.site) == ROOM
    owned = result.element_of_point >= 0
    assert owned.mean() > 0.995
    assert (
        np.array([element.class_id for element in result.site.elements])[result.element_of_point[owned]]
        == scan.ids[owned]
    ).all()
    assert sum(result.site.unmodelled_points.values()) == (~owned).sum()
    floor = named(result.site, "floor")[0].survey
    assert floor.rms_m == pytest.approx(0.002, abs=0.0005)
    assert floor.coverage == pytest.approx(24 / (2 * 24 + 20 * 0.2), abs=0.08)  # Its top, of a slab 0.2 m thick.


def test_ids_outlive_a_second_run_and_a_local_correction():
    scan = room().tube("column", np.array([3, 2, 0]), 0.2, 3)
    before = scan.fit().site
    assert ids(scan.fit().site) == ids(before)
    scan.ids[scan.ids == concept_named("column").id] = concept_named("furniture").id
    assert ids(before) - ids(scan.fit().site) == {named(before, "column")[0].global_id}


def test_ids_follow_survey_coordinates_and_not_the_local_origin():
    scan = room()
    here = scan.fit(origin_m=(500_000.0, 5_600_000.0, 300.0)).site
    assert ids(here).isdisjoint(ids(scan.fit().site))
    scan.xyz_m += (10, -20, 0)
    assert ids(scan.fit(origin_m=(499_990.0, 5_600_020.0, 300.0)).site) == ids(here)


def test_duplicates_strays_and_unlabelled_clutter_change_nothing():
    scan = room()
    scan.xyz_m, scan.ids = np.tile(scan.xyz_m, (2, 1)), np.tile(scan.ids, 2)
    scan.add("wall", np.array([[2e7, 0, 0], [0, -2e7, 5], [3, 2, 9]])).add(None, scan.rng.uniform(1, 2, (500, 3)))
    scan.xyz_m, scan.ids = np.r_[scan.xyz_m, np.ones((1000, 3))], np.r_[scan.ids, np.full(1000, 11, np.uint16)]
    result = scan.fit()
    assert census(result.site) == ROOM
    assert (result.element_of_point[-1503:] == -1).all()


def test_predicted_speckle_and_a_wrong_patch_make_no_scraps_holes_or_doors():
    scan = room()
    is_speck = scan.rng.random(len(scan.ids)) < 0.1
    scan.ids[is_speck] = scan.rng.integers(1, 16, is_speck.sum())
    scan.ids[np.linalg.norm((scan.xyz_m - (0, 2, 0.9)) * (20, 1.3, 1), axis=1) < 0.9] = concept_named("door").id
    scan.ids[np.linalg.norm((scan.xyz_m - (6, 2, 2)) * (20, 1, 1), axis=1) < 0.7] = concept_named("vegetation").id
    site = scan.fit(is_predicted=True).site
    assert census(site) == ROOM
    assert distances_m(site, [(0, 2, 0.9), (6, 2, 2)]).max() < 0.01
    assert named(site, "wall")[0].survey.confidence == pytest.approx(0.8)


def test_predicted_labels_are_corrected_but_a_user_s_corrections_and_given_labels_stand():
    scan = room()
    true, is_patch = scan.ids.copy(), np.linalg.norm((scan.xyz_m - (6, 2, 2)) * (20, 1, 1), axis=1) < 0.5
    scan.ids[is_patch] = concept_named("plaque").id
    assert (scan.fit().concept_ids == scan.ids).all()
    result = scan.fit(is_predicted=True)
    assert (result.class_ids[is_patch] == true[is_patch]).all() and (result.concept_ids == true).mean() > 0.98
    assert result.site.points == dict(zip(*np.unique(result.class_ids, return_counts=True)))
    kept = scan.fit(is_predicted=True, is_certain=is_patch)
    assert (kept.concept_ids[is_patch] == scan.ids[is_patch]).all() and len(named(kept.site, "plaque")) == 1


def test_a_flush_door_that_was_taken_for_wall_is_known_by_its_architrave():
    scan = room(Scan(0.025))
    x, y, z = scan.xyz_m.T
    is_door, is_leaf = (x < 0.02) & (np.abs(y - 2) < 0.53) & (z < 2.13), (np.abs(y - 2) < 0.45) & (z < 2.05)
    scan.xyz_m[is_door & ~is_leaf & (scan.ids == concept_named("wall").id), 0] += 0.025
    doors = named(scan.fit(is_predicted=True).site, "door")
    assert len(doors) == 2
    found = min(doors, key=lambda door: abs(door.placement.x_axis[0]))
    assert [found.dimensions[name].value for name in ("width_m", "height_m")] == pytest.approx([1.0, 2.1], abs=0.16)


def test_the_brief_chooses_classes_and_an_unwanted_door_still_leaves_its_hole():
    site = room().fit(brief=Brief(classes=("wall", "window"))).site
    assert census(site) == {"wall": 4, "window": 1}
    assert distances_m(site, (1.45, 0, 1))[0] > 0.4


def test_a_class_can_have_its_own_tolerance():
    scan = Scan()
    x, y = scan.grid(6, 5)
    scan.add("floor", np.c_[x, y, -0.05 * np.sin(x * np.pi / 6) * np.sin(y * np.pi / 5)])
    assert not is_faceted(scan.fit().site.elements[0])
    [sagging] = scan.fit(brief=Brief(class_tolerances_m={"floor": 0.01})).site.elements
    assert is_faceted(sagging) and sagging.survey.p95_m < sagging.survey.tolerance_m == 0.01


def test_a_brief_that_cannot_be_meant_is_refused():
    with pytest.raises(HbimError, match="in metres"):
        Brief(tolerance_m=5)
    with pytest.raises(HbimError, match="wal"):
        room().fit(brief=Brief(classes=("wal",)))


@pytest.mark.parametrize("key", ONE_OF_EACH_SHAPE)
def test_each_fitter_survives_degenerate_points(key):
    line_m = np.outer(np.linspace(0, 4, 300), X)
    for xyz_m in (np.empty((0, 3)), np.ones((1, 3)), np.ones((50, 3)), np.eye(3), line_m, line_m[:, ::-1]):
        scan = Scan().add(key, xyz_m)
        scan.xyz_m = xyz_m
        result = scan.fit()
        assert len(result.element_of_point) == len(xyz_m)
        assert_sound(result.site)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_any_heap_of_labelled_things_gives_closed_solids_without_slivers(seed, is_predicted):
    rng = np.random.default_rng(seed)
    scan = Scan(rng.choice([0.04, 0.07, 0.2]), seed)
    for key in rng.choice([*ONE_OF_EACH_SHAPE, "wall", "wall", "wall", "floor"], 7):
        corner_m, (a, b, c), form = rng.uniform(0, 3, 3), rng.uniform(0.05, 3, 3), rng.integers(4)
        if form == 0:
            scan.box(key, corner_m, a * X, b * Y / 3, c * Z)
        elif form == 1:
            scan.face(key, corner_m, rng.normal(0, 2, 3), rng.choice([Z, X]) * c)
        elif form == 2:
            scan.tube(key, corner_m, a / 2, c, arc=2 * b)
        else:
            scan.add(key, rng.normal(corner_m, a / 6, (800, 3)))
        scan.turned(rng.uniform(0, 90))
    assert_sound(scan.fit(is_predicted=is_predicted).site)
