"""Where a few minutes of labelling would teach a model most."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from hbim.core.arrays import Floats, Ints

_CANDIDATES = 3000


def unsure_places(centres_m: Floats, probabilities: Floats, taken_m: Floats, radius_m: float) -> Iterator[Floats]:
    """Centres of patches, best first: doubtful, unlike one another and those `taken_m`, and clear of them."""
    ranked = np.sort(probabilities, axis=1)
    doubt = 1 - ranked[:, -1] + ranked[:, -2] + 1e-6
    # A class that is seldom predicted has most to gain, so doubt counts for more there.
    rarity = probabilities @ (1 / np.sqrt(probabilities.sum(axis=0, dtype=np.float64) + 0.002 * len(probabilities)))
    weights = doubt**2 * rarity
    cells: Ints = np.random.default_rng(len(taken_m)).choice(
        len(doubt), min(_CANDIDATES, len(doubt)), replace=False, p=weights / weights.sum()
    )
    places_m = np.vstack([taken_m, centres_m[cells]])
    members = KDTree(centres_m, balanced_tree=False).query_ball_point(places_m, radius_m)
    sizes = np.array([len(each) for each in members])
    # A few stray cells make a poor patch, however doubtful.
    worth = np.array([(doubt[each] * np.sqrt(rarity[each])).sum() for each in members]) / np.maximum(
        sizes, np.median(sizes)
    )
    kinds = np.sqrt([probabilities[each].sum(axis=0) / max(len(each), 1) for each in members])
    novelty = np.ones(len(places_m))

    def take(place: int) -> None:
        np.minimum(novelty, np.linalg.norm(kinds - kinds[place], axis=1) + 0.05, out=novelty)
        novelty[np.linalg.norm(places_m - places_m[place], axis=1) < 2 * radius_m] = 0

    for place in range(len(taken_m)):
        take(place)
    while (worth * novelty).max() > 0:
        place = int((worth * novelty).argmax())
        take(place)
        yield places_m[place]
