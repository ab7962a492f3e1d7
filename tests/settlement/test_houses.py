from dataclasses import replace

import numpy as np
import pytest
import shapely

from hbim.core.cloud import Cloud, Frame
from hbim.settlement import houses
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.settlement.splitting import split_roofs


def gatehouse():
    """A flat roof of 12 x 8 m at 6 m, on walls, with a lane 3 m wide through its middle."""
    x, y = np.mgrid[-4:16:0.1, -4:12:0.1].reshape(2, -1)
    is_roofed, is_lane = (np.abs(x - 6) < 6) & (np.abs(y - 4) < 4), np.abs(x - 6) < 1.5
    is_wall = is_roofed & ~is_lane & ((np.abs(np.abs(x - 6) - 3.75) > 2.1) | (np.abs(y - 4) > 3.85))
    ground_m = np.c_[x, y, 0 * x][~is_roofed | is_lane]
    walls_m = [np.c_[x, y, 0 * x + z][is_wall] for z in np.arange(0.1, 6, 0.1)]
    xyz_m = np.concatenate([ground_m, np.c_[x, y, 0 * x + 6][is_roofed], *walls_m]).astype(np.float32)
    roles = np.where(np.arange(len(xyz_m)) < len(ground_m), Role.LAND, Role.BUILT).astype(np.uint8)
    plan = Plan(Cloud(xyz_m, Frame((0.0, 0.0, 0.0))), roles, is_predicted=False)
    [house] = houses.find_houses(plan, split_roofs(plan), np.zeros(len(roles), bool))
    return house


def test_a_lane_under_a_roof_is_a_passage():
    house = gatehouse()
    assert house.facts["type"] == "street_crossing"
    assert house.passage.centroid.coords[0] == pytest.approx((6, 4), abs=0.2)


def test_a_lane_under_none_of_the_volumes_is_no_passage(monkeypatch):
    whole, wing = houses._volumes, shapely.box(0, 0, 3, 8)
    monkeypatch.setattr(houses, "_volumes", lambda *given: [replace(each, outline=wing) for each in whole(*given)])
    assert gatehouse().passage is None
