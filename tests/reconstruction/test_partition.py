from itertools import combinations

import ifcopenshell
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hbim import pipeline
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.export.site_file import read_site, write_site
from hbim.geometry.frames import turn
from hbim.geometry.solids import to_site
from hbim.reconstruction.partition import partition
from hbim.reconstruction.partition.grid import ColumnGrid, find_columns
from hbim.reconstruction.partition.layouts import layouts_of
from hbim.reconstruction.partition.scenes import areas_in, wall_angle
from tests.reconstruction.scenes import Scan, X, Y, Z, room
from tests.reconstruction.temple import COLUMNS, SCENES, temple


@pytest.fixture(scope="module")
def scan():
    return temple()


def overlap(plan, edges_m):
    return (plan & shapely.box(*edges_m)).area / (plan | shapely.box(*edges_m)).area


def assert_the_temples(plans):
    """`plans` are pairs of a kind and a polygon. Parts of one scene count together."""
    assert all(any(kind == own and overlap(plan, edges_m) > 0.25 for own, edges_m in SCENES) for kind, plan in plans)
    for kind, edges_m in SCENES:
        parts = [plan for own, plan in plans if own == kind and overlap(plan, edges_m) > 0.25]
        assert overlap(shapely.union_all(parts), edges_m) > 0.7, (kind, edges_m)


def held(scenes, xyz_m):
    return np.bincount(np.concatenate([scene.rows(xyz_m) for scene in scenes]), minlength=len(xyz_m))


@pytest.mark.parametrize("is_labelled", [False, True])
def test_the_columns_are_found(scan, is_labelled):
    found_m = find_columns(next(layouts_of(scan.xyz_m, scan.ids if is_labelled else None, 0.1)))
    assert len(found_m) == len(COLUMNS)
    assert np.linalg.norm(found_m[:, None] - COLUMNS, axis=2).min(axis=0).max() < 0.1


@settings(max_examples=8)
@given(st.floats(-180, 180), st.booleans())
def test_a_temple_has_its_six_kinds_of_scene_however_it_is_turned(scan, degrees, is_labelled):
    axes = turn(np.radians(degrees))
    xyz_m = (scan.xyz_m @ axes.T + (40, -70, 300)).astype(np.float32)
    areas = areas_in(xyz_m, scan.ids if is_labelled else None, wall_angle(xyz_m), 0.12)
    assert_the_temples([(a.kind, shapely.transform(a.plan, lambda m: (m - (40, -70)) @ axes[:2, :2])) for a in areas])
    assert [area.floor_m for area in areas] == pytest.approx([300] * len(areas), abs=0.1)


@given(st.floats(-44, 44), st.integers(0, 99))
def test_the_grid_runs_through_uneven_bays_and_leaves_out_a_stray_post(degrees, seed):
    columns_m = np.array([(x, y) for x in (0, 2.7, 6.5, 9.2) for y in (0, 1.8, 5.1)] + [(4.6, 3.45)])
    columns_m = (columns_m + np.random.default_rng(seed).normal(0, 0.03, (13, 2))) @ turn(np.radians(degrees))[:2, :2].T
    grid = ColumnGrid.through(columns_m)
    assert (np.degrees(grid.angle), len(grid.columns_m)) == (pytest.approx(degrees, abs=0.7), 12)


def test_scenes_overlap_and_hold_every_point_but_a_stray(scan):
    xyz_m = np.vstack([scan.xyz_m, (9e5, 0, 0)]).astype(np.float32)
    scenes = partition(xyz_m)
    counts = held(scenes, xyz_m)
    assert counts[:-1].min() == 1 and counts[-1] == 0 and counts.mean() < 2
    assert len({scene.name for scene in scenes}) == len(scenes)
    # A column on the line between two scenes is whole in both.
    assert counts[np.hypot(*(xyz_m[:, :2] - (13, 3.2)).T) < 0.2].min() >= 2


def test_without_columns_walls_divide_each_storey():
    scan = room(room(), 3.25)
    scan.wall((3.9, 0, 0), 4 * Y, 0.2 * X, 3, [(1, 0, 1.9, 2.1)])
    scenes = partition(scan.xyz_m.astype(np.float32))
    assert sorted((scene.kind, round(scene.floor_m)) for scene in scenes) == [("room", 0), ("room", 0), ("room", 3)]
    for place_m in ((1, 2, 1.5), (5.5, 2, 1.5), (3, 2, 5)):
        assert held(scenes, np.array([place_m], np.float32)) == [1]


def test_a_flat_roof_is_no_courtyard_and_bare_ground_is_a_plain_grid():
    scan = (
        Scan(0.1).face("ground", (0, 0, 0), 50 * X, 30 * Y, [(10, 10, 18, 18)]).face("roof", (10, 10, 4), 8 * X, 8 * Y)
    )
    for corner_m, run_m in (((10, 10, 0), X), ((10, 18, 0), X), ((10, 10, 0), Y), ((18, 10, 0), Y)):
        scan.face("wall", corner_m, 8 * run_m, 4.8 * Z)
    scenes = partition(scan.xyz_m)
    assert [scene.kind for scene in scenes] == ["outside"] * 6 and held(scenes, scan.xyz_m).all()


@given(st.integers(1, 400), st.tuples(*[st.sampled_from([0, 0.01, 3, 60])] * 3), st.integers(0, 9))
def test_any_few_points_are_held(count, sizes_m, seed):
    xyz_m = (np.random.default_rng(seed).random((count, 3)) * sizes_m).astype(np.float32)
    assert held(partition(xyz_m), xyz_m).all()


def test_scenes_are_spaces_of_the_site_the_ifc_and_the_graph(scan, tmp_path):
    write_site(scan.fit().site, tmp_path / "site.json")
    site = read_site(tmp_path)
    spaces = [space for building in site.buildings for storey in building.storeys for space in storey.spaces]
    plans = [
        shapely.Polygon(to_site(space.shape.placement, np.pad(space.shape.outline_m, ((0, 0), (0, 1))))[:, :2])
        for space in spaces
    ]
    assert_the_temples([(space.kind, plan) for space, plan in zip(spaces, plans)])
    assert max((one & other).area for one, other in combinations(plans, 2)) < 0.05
    [lobby] = [space for space in spaces if space.kind == "lobby"]
    assert sum(lobby.global_id in each.spaces and each.name.startswith("Column") for each in site.elements) == 6
    expected = sorted((space.kind, space.kind == "courtyard") for space in spaces)
    for schema in ("IFC2X3", "IFC4", "IFC4X3"):
        write_ifc(site, tmp_path / "model.ifc", schema)
        model = ifcopenshell.open(tmp_path / "model.ifc")
        assert sorted((space.ObjectType, space[9] == "EXTERNAL") for space in model.by_type("IfcSpace")) == expected
    write_graph(site, tmp_path / "graph.ttl")
    for source in ("graph.ttl", "model.ifc"):
        found = pipeline.query(tmp_path / source, "SELECT ?kind ?out { ?s hbim:scene ?kind ; hbim:isExternal ?out }")
        assert sorted((kind.value, out.value == "true") for kind, out in found.rows) == expected
