import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from hbim.geometry.frames import own_grid, turn
from hbim.geometry.nearest import nearest_neighbours
from hbim.geometry.occupancy import Occupancy
from hbim.geometry.voxels import voxelise


@given(st.integers(0, 10_000), st.integers(1, 16))
def test_neighbours_are_those_of_a_kd_tree(seed, k):
    rng = np.random.default_rng(seed)
    sheet = rng.uniform(-3, 3, (rng.integers(16, 1500), 3)) * (1, 1, rng.choice([0, 0.01, 1]))
    xyz = np.vstack([sheet, np.repeat(sheet[:1], rng.choice([0, 300]), axis=0), rng.normal(0, 80, (3, 3))]).astype("f4")
    distances = np.linalg.norm(xyz[nearest_neighbours(xyz, k)] - xyz[:, None], axis=2)
    assert distances == pytest.approx(KDTree(xyz).query(xyz, range(1, k + 1))[0], rel=1e-4, abs=1e-6)


def box_faces(size_m, step_m=0.05):
    grid = np.stack(np.meshgrid(*(np.arange(0, side + 1e-6, step_m) for side in size_m)), axis=-1).reshape(-1, 3)
    return grid[((grid < 1e-6) | (grid > np.array(size_m) - 1e-6)).any(axis=1)]


@pytest.mark.parametrize("degrees", [0, 27, 140])
def test_the_own_grid_runs_along_the_walls(degrees):
    turned = box_faces((6, 4, 3)) @ turn(np.radians(degrees)) + (100, -40, 7)
    placed = own_grid(turned.astype("f4"), 0.05).place(turned.astype("f4"))
    assert sorted(np.ptp(placed, axis=0)) == pytest.approx([3, 4, 6], abs=0.06)
    assert placed.mean(axis=0) == pytest.approx(0, abs=1e-3)


def test_a_ray_from_the_floor_measures_the_room_and_escapes_below():
    xyz = box_faces((6, 4, 3)) - 2.03
    voxels = voxelise(xyz, 0.2)
    centres = voxels.means(xyz)
    occupancy = Occupancy(centres, 0.2, len(voxels.coarser.coarser))
    floor = np.flatnonzero((np.abs(centres + 2.03 - (3, 2, 0)) < (2, 1, 0.01)).all(axis=1))
    up = np.tile([0, 0, 1.0], (len(floor), 1))
    distance, hit = occupancy.cast(floor, up, up, 40)
    assert len(floor) > 100
    assert 0.2 * distance == pytest.approx(3, abs=1e-3)
    assert centres[hit, 2] == pytest.approx(3 - 2.03)
    assert (occupancy.cast(floor, -up, -up, 40)[1] == -1).all()
