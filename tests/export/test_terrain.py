from dataclasses import replace

import numpy as np
import pytest

from hbim.core.shapes import Mesh
from hbim.core.site import Settlement
from hbim.export.terrain import contours
from tests.export.sites import house


def test_a_terrain_of_nine_square_kilometres_has_contours():
    corners_m = np.array([(0, 0, 5), (3000, 0, 35), (3000, 3000, 35), (0, 3000, 5)], float)
    site = replace(house(), settlement=Settlement(Mesh(corners_m, np.array([(0, 1, 2), (0, 2, 3)]))))
    east_m = {level: np.concatenate(lines_m)[:, 0].mean() for level, lines_m in contours(site, 10)}
    assert east_m == pytest.approx({10: 500, 20: 1500, 30: 2500}, abs=0.1)
