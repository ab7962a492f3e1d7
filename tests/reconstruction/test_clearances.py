import numpy as np
import pytest

from hbim.core.shapes import Extrusion, Placement
from hbim.reconstruction.clearances import cleared

UPRIGHT = Placement(z_axis=(0, -1, 0))
GABLED = np.array([(1, -0.1), (2, -0.1), (2, 1.5), (1.5, 2), (1, 1.5)], float)


@pytest.mark.parametrize(("hole_foot_m", "grows"), [(2.0, True), (2.1, False)])
def test_an_opening_grows_only_when_its_apex_touches_a_hole_in_the_wall(hole_foot_m, grows):
    hole = np.array([(1, hole_foot_m), (1, 2.5), (2, 2.5), (2, hole_foot_m)], float)
    wall = Extrusion(UPRIGHT, np.array([(0, 0), (4, 0), (4, 3), (0, 3)], float), 0.4, (hole,))
    outline_m = cleared(Extrusion(UPRIGHT, GABLED, 0.4), [wall]).outline_m
    assert len(outline_m) == 5
    assert outline_m[:, 1].max() == pytest.approx(2 + grows * 0.003 * np.sqrt(2))
