"""Whether the labels' own paving is followed, or ways are inferred from open ground."""

import numpy as np
import pytest

from hbim.core.cloud import Cloud
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.settlement.ways import find_ways


@pytest.mark.parametrize("is_a_lane", [False, True])
def test_scattered_doorsteps_do_not_stand_for_the_paths_as_a_lane_does(is_a_lane):
    xyz_m = np.random.default_rng(0).random((60_000, 3), np.float32) * np.float32([60, 20, 0.01])
    is_paved = np.abs(xyz_m[:, 1] - 10) < 1.5 if is_a_lane else (xyz_m[:, :2] % 6 < 1.2).all(axis=1)
    assert 1200 * is_paved.mean() > 40  # Twice the least area of a way.
    plan = Plan(Cloud(xyz_m), np.where(is_paved, Role.PAVING, Role.LAND).astype(np.uint8), is_predicted=False)
    ways = find_ways(plan, [])
    assert ways.is_inferred != is_a_lane
    assert sum(each.area for each in ways.polygons) == pytest.approx(180 if is_a_lane else 1200, rel=0.2)
