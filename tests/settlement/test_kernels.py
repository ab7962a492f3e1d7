import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from hbim.core.shapes import Extrusion, Placement
from hbim.geometry.deviation import coverage, spots_on
from hbim.geometry.rasters import from_nearest
from hbim.geometry.solids import mesh_of
from hbim.settlement.footprints import sturdy
from hbim.settlement.roofs import Roof

ELL = shapely.box(0, 0, 9, 7) - shapely.box(5, 4, 9, 7)


@pytest.mark.parametrize("seed", range(5))
def test_facets_share_out_the_outline_by_the_lowest_plane(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(0, 0.5, (2 + seed, 2))
    planes = np.column_stack([slopes, -(slopes * rng.uniform(2, 5, slopes.shape)).sum(axis=1)])
    facets, xy_m = Roof(planes).facets(ELL), rng.uniform(0, (9, 4), (200, 2))
    assert shapely.area(facets).sum() == pytest.approx(ELL.area)
    assert shapely.contains_xy(np.array(facets)[(xy_m @ slopes.T + planes[:, 2]).argmin(axis=1)], *xy_m.T).all()


@pytest.mark.parametrize("reach_m", [0.05, 0.4, 1.5, 30])
def test_coverage_is_that_of_all_distances(reach_m):
    mesh = mesh_of([Extrusion(Placement(), shapely.get_coordinates(ELL)[:-1], 3.0)])
    xyz_m = np.random.default_rng(0).uniform(-2, 6, (2000, 3))
    assert coverage(mesh, xyz_m, reach_m) == (cdist(spots_on(mesh), xyz_m).min(axis=1) < reach_m).mean()


def test_cells_take_the_value_of_a_nearest_known_one():
    is_known = np.random.default_rng(0).random((23, 31)) < 0.02
    cells = np.argwhere(np.ones_like(is_known))
    source = from_nearest(np.arange(is_known.size).reshape(is_known.shape), is_known).ravel()
    assert is_known.ravel()[source].all()
    assert (np.abs(cells - cells[source]).sum(axis=1) == cdist(cells, np.argwhere(is_known), "cityblock").min(1)).all()


def test_a_sturdy_shape_is_kept_and_a_sliver_is_taken_off():
    assert sturdy(ELL, 0.3)[0].equals(ELL)
    assert sturdy(ELL | shapely.box(9, 1, 14, 1.1), 0.3)[0].hausdorff_distance(ELL) < 0.01
