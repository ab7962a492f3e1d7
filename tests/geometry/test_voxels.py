import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import spacing_m, strays
from hbim.geometry.eigen import CENTRE, DIRECTION, NORMAL, SPREAD, moments_by, planes_of
from hbim.geometry.voxels import MAXIMUM, MINIMUM, OFFSETS, voxelise

seeds = st.integers(0, 10_000)


def scatter(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(0, rng.uniform(0.2, 3), (rng.integers(1, 300), 3))


@given(seeds)
def test_voxels_and_neighbours_agree_with_a_dictionary_of_cells(seed):
    xyz = scatter(seed)
    voxels = voxelise(xyz, 0.5)
    cells = np.floor(xyz / 0.5).astype(int)
    voxel_at = {tuple(cells[point]): voxel for voxel, point in enumerate(voxels.first)}
    assert len(voxel_at) == len(voxels) == len(np.unique(cells, axis=0))
    assert voxels.of_member.tolist() == [voxel_at[tuple(cell)] for cell in cells]
    expected = [[voxel_at.get(tuple(cells[point] + offset), -1) for offset in OFFSETS] for point in voxels.first]
    assert voxels.neighbours.tolist() == voxels.neighbours_of(np.arange(len(voxels))).tolist() == expected


@given(seeds)
def test_reductions_and_pooling_agree_with_masks(seed):
    xyz = scatter(seed)
    voxels, cells = voxelise(xyz, 0.5), np.floor(xyz / 0.5)
    means, lowest = voxels.means(xyz), voxels.reduce(xyz[:, 2], MINIMUM)
    block_sum, block_top = voxels.pool(voxels.reduce(xyz)), voxels.pool(voxels.reduce(xyz, MAXIMUM), MAXIMUM)
    for voxel, point in enumerate(voxels.first):
        steps = np.abs(cells - cells[point]).max(axis=1)
        assert means[voxel] == pytest.approx(xyz[steps == 0].mean(axis=0))
        assert lowest[voxel] == xyz[steps == 0, 2].min()
        assert block_sum[voxel] == pytest.approx(xyz[steps <= 1].sum(axis=0))
        assert (block_top[voxel] == xyz[steps <= 1].max(axis=0)).all()


@given(seeds)
def test_clusters_are_the_components_of_touching_cells(seed):
    xyz = scatter(seed)
    cells = np.floor(xyz / 0.5)
    count, expected = connected_components(cdist(cells, cells, "chebyshev") <= 1)
    found = connected_clusters(xyz, 0.5)
    assert found.max() + 1 == count == len(set(zip(found, expected)))


def test_no_points_give_no_voxels():
    assert len(connected_clusters(np.empty((0, 3)), 1.0)) == 0
    assert voxelise(np.empty((0, 3)), 1.0).means(np.empty((0, 3))).shape == (0, 3)


@given(seeds)
def test_planes_agree_with_lapack(seed):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(50, 3)) * (2, 0.5, 0.02) @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + rng.normal(0, 100, 3)
    values, vectors = np.linalg.eigh(np.cov(xyz.T, bias=True))
    plane = planes_of(moments_by(xyz, np.zeros(50, np.int32), 1))[0]
    assert plane[CENTRE] == pytest.approx(xyz.mean(axis=0), abs=1e-4)
    assert plane[SPREAD] == pytest.approx(np.sqrt(values[::-1]), rel=1e-4)
    assert abs(plane[NORMAL] @ vectors[:, 0]) == pytest.approx(1, abs=1e-5)
    assert abs(plane[DIRECTION] @ vectors[:, 2]) == pytest.approx(1, abs=1e-5)


def test_planes_of_nothing_a_point_and_a_line_are_finite():
    xyz = np.array([[1.0, 2, 3], [0, 0, 0], [0, 0, 1], [0, 0, 2]])
    assert np.isfinite(planes_of(moments_by(xyz, np.array([1, 2, 2, 2], np.int32), 3))).all()


@pytest.mark.parametrize("step_m", [0.005, 0.04, 0.7])
def test_spacing_of_a_grid_survives_duplicates_and_strays(step_m):
    grid = np.mgrid[:300, :300, :1].reshape(3, -1).T * step_m
    assert spacing_m(grid) == pytest.approx(step_m, rel=0.08)
    messy = np.vstack([grid, grid, [[2e7, 0, 0], [0, -5e5, 9]]])
    assert spacing_m(messy) == pytest.approx(step_m, rel=0.08)
    assert np.flatnonzero(strays(messy)).tolist() == [len(messy) - 2, len(messy) - 1]
