"""Where a few minutes of labelling would teach a model most."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from hbim.core.arrays import Floats, Ints

_CANDIDATES = 1500


def unsure_places(
    centres_m: Floats, probabilities: Floats, taken_m: Floats, radius_m: float, count: int
) -> list[Floats]:
    """The centres of up to `count` patches, clear of one another and of those `taken_m`.

    Each is typical of one kind of doubt. The most doubtful places of all are mostly clutter, which teaches nothing
    that holds elsewhere.
    """
    ranked = np.sort(probabilities, axis=1)
    doubt = 1 - ranked[:, -1] + ranked[:, -2] + 1e-3
    # A class that is seldom predicted has most to gain, so doubt counts for more there.
    weights = doubt * (probabilities @ (probabilities.sum(axis=0, dtype=np.float64) + 0.002 * len(doubt)) ** -0.5)
    if len(taken_m):
        weights[KDTree(taken_m).query(centres_m)[0] < 2 * radius_m] = 0
    if not weights.any():
        return []
    cells: Ints = np.random.default_rng(len(taken_m)).choice(len(doubt), _CANDIDATES, p=weights / weights.sum())
    cells, draws = np.unique(cells, return_counts=True)
    members = KDTree(centres_m, balanced_tree=False).query_ball_point(np.vstack([centres_m[cells], taken_m]), radius_m)
    mixes = np.sqrt([probabilities[each].sum(axis=0) / max(len(each), 1) for each in members])
    kinds = mixes[: len(cells)]
    # Later rounds tell more kinds apart, and take those that no earlier patch resembles.
    groups = min(count + len(taken_m), len(np.unique(kinds, axis=0)))
    clusters = KMeans(groups, n_init=1, random_state=0).fit(kinds, sample_weight=draws)
    visits = np.bincount(clusters.predict(mixes)[len(cells) :], minlength=groups)
    shares = np.bincount(clusters.labels_, draws, groups) / 4.0**visits
    places_m, distances = [], clusters.transform(kinds)
    for group in np.argsort(-shares)[:count]:
        if np.isfinite(distances[:, group].min()):
            places_m.append(centres_m[cells[distances[:, group].argmin()]])
            distances[np.linalg.norm(centres_m[cells] - places_m[-1], axis=1) < 2 * radius_m] = np.inf
    return places_m
