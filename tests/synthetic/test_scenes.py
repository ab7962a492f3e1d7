import numpy as np
import pytest
import shapely

from hbim.synthetic.finishes import finish
from hbim.synthetic.scanning import Instruments, scan
from hbim.synthetic.scenes import buildings, hamlet, town
from hbim.synthetic.sketch import Sketch, box
from hbim.taxonomy import concept_named


def ids(*keys):
    return [concept_named(key).id for key in keys]


@pytest.mark.parametrize(("generator", "spacing_m"), [(buildings, 0.2), (hamlet, 0.3), (town, 1.0)])
def test_a_seed_fixes_the_scene(generator, spacing_m):
    first, again, other = (generator(seed, spacing_m) for seed in (0, 0, 1))
    assert np.array_equal(first.xyz_m, again.xyz_m) and np.array_equal(first.colour, again.colour)
    assert len(first.xyz_m) != len(other.xyz_m)
    wall, roof, ground = (
        np.median(first.xyz_m[first.concept_ids == each, 2]) for each in ids("wall", "roof", "ground")
    )
    assert ground < wall < roof


@pytest.mark.parametrize("has_tripod", [False, True])
def test_a_shut_room_is_seen_inside_only_from_a_tripod_in_it(has_tripod):
    sketch = Sketch(0)
    look = finish(sketch.rng, "plaster")
    sketch.add(box((-9, 9), (-9, 9), (-1, 0)), "ground", look)
    sketch.add(box((-3, 3), (-3, 3), (0, 3)) - box((-2.5, 2.5), (-2.5, 2.5), (-1, 4)), "wall", look)
    sketch.add(box((-3, 3), (-3, 3), (3, 3.3)), "roof", look, underside="ceiling")
    if has_tripod:
        sketch.station(0, 0, 1.5)
    found = scan(sketch, shapely.box(-8, -8, 8, 8), Instruments(0.1, 0.0, 6, 50, 30, 0))
    z_m = {key: found.xyz_m[found.concept_ids == ids(key)[0], 2] for key in ("ceiling", "ground")}
    assert len(z_m["ceiling"]) * 0.1**2 == pytest.approx(25 * 0.75 * has_tripod, rel=0.15)
    assert z_m["ceiling"] == pytest.approx(3, abs=1e-4) and z_m["ground"] == pytest.approx(0, abs=1e-4)
