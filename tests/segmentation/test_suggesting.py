import numpy as np

from hbim.segmentation.suggesting import unsure_places

# A strip of 100 m. The model doubts it all alike, but by their features four short stretches are each a kind apart.
CENTRES_M = np.random.default_rng(0).uniform(0, (100, 2, 0.01), (20_000, 3))
KIND = np.select([np.abs(CENTRES_M[:, 0] - x_m) < 3 for x_m in (15, 40, 60, 85)], [1, 2, 3, 4])
DOUBTS, FEATURES = np.full((len(KIND), 2), 0.5, np.float32), np.eye(5, dtype=np.float32)[KIND]


def kinds_at(places_m, radius_m=0.5):
    return set(KIND[(np.linalg.norm(CENTRES_M[:, None] - places_m, axis=2) < radius_m).any(axis=1)])


def test_patches_cover_every_kind_and_later_rounds_take_those_left():
    first_m = np.array(unsure_places(CENTRES_M, DOUBTS, FEATURES.__getitem__, np.empty((0, 3)), 0.5, 2))
    later_m = np.array(unsure_places(CENTRES_M, DOUBTS, FEATURES.__getitem__, first_m, 0.5, 2))
    assert len(kinds_at(first_m)) < 5
    assert kinds_at(np.vstack([first_m, later_m])) == {0, 1, 2, 3, 4}


def test_the_first_patch_goes_where_the_model_doubts():
    probabilities = np.where((KIND == 2)[:, None], DOUBTS, np.eye(2, dtype=np.float32)[np.arange(len(KIND)) % 2])
    assert 2 in kinds_at(unsure_places(CENTRES_M, probabilities, FEATURES.__getitem__, np.empty((0, 3)), 0.5, 1))
