"""Where a few minutes of labelling would teach a model most."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks
from hbim.geometry.groups import spread

_SAMPLES, _CANDIDATES = 6000, 600
_KINDS, _COMPONENTS = 128, 24
_HALF_TAUGHT_CELLS = 8  # A patch with this many cells of a kind teaches half of what any one patch can about it.
_MOST_TAUGHT = 0.8
_MOST_MEMBERS = 1000


def unsure_places(
    centres_m: Floats,
    probabilities: Floats,
    features_of: Callable[[Ints], Floats],
    taken_m: Floats,
    radius_m: float,
    count: int,
) -> list[Floats]:
    """The centres of up to `count` patches, clear of one another and of those `taken_m`.

    The doubtful cells are sorted into kinds by their features, and each patch holds the most of the kinds that earlier
    ones lack. The most doubtful places of all are mostly clutter, which teaches nothing that holds elsewhere.
    """
    ranked, rng = np.sort(probabilities, axis=1), np.random.default_rng(len(taken_m))
    doubt = 1.05 - ranked[:, -1] + ranked[:, -2]  # A model is also wrong where it is sure.
    # A class that is seldom predicted has most to gain, so doubt counts for more there.
    weights = doubt * (probabilities @ (probabilities.sum(axis=0, dtype=np.float64) + 0.002 * len(doubt)) ** -0.5)
    sample = rng.choice(len(doubt), _SAMPLES, p=weights / weights.sum())
    if len(taken_m):
        weights[KDTree(taken_m).query(centres_m)[0] < 2 * radius_m] = 0
    if not weights.any():
        return []
    places_m = centres_m[np.unique(rng.choice(len(doubt), _CANDIDATES, p=weights / weights.sum()))]
    members = KDTree(centres_m, balanced_tree=False).query_ball_point(np.vstack([places_m, taken_m]), radius_m)
    members = [spread(np.array(each, int), _MOST_MEMBERS) for each in members]
    cells, of_member = np.unique(np.concatenate(members), return_inverse=True)
    of_sample, of_cell = _kinds(features_of, probabilities, sample, cells)
    held = np.zeros((len(members), _KINDS))
    np.add.at(held, (np.repeat(np.arange(len(members)), [len(each) for each in members]), of_cell[of_member]), 1)
    taught = _MOST_TAUGHT * held / (held + _HALF_TAUGHT_CELLS)
    left = np.bincount(of_sample, minlength=_KINDS) * (1 - taught[len(places_m) :]).prod(axis=0)
    chosen_m, is_free = list[Floats](), np.ones(len(places_m), bool)
    while len(chosen_m) < count and is_free.any():
        best = np.where(is_free, taught[: len(places_m)] @ left, -1).argmax()
        chosen_m.append(places_m[best])
        left *= 1 - taught[best]
        is_free &= np.linalg.norm(places_m - places_m[best], axis=1) >= 2 * radius_m
    return chosen_m


def _kinds(
    features_of: Callable[[Ints], Floats], probabilities: Floats, sample: Ints, cells: Ints
) -> tuple[Ints, Ints]:
    """Cluster the sample, with features and probabilities weighing alike. Returns its kinds and those of `cells`."""
    matrix = features_of(sample)
    low, high = np.quantile(matrix, (0.02, 0.98), axis=0).astype(np.float32)
    matrix = matrix.clip(low, high)
    mean, deviation = matrix.mean(axis=0), matrix.std(axis=0) + 1e-6
    standard = (matrix - mean) / deviation
    variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
    axes = axes[:, -_COMPONENTS:] / deviation[:, None] / np.sqrt(variances[-_COMPONENTS:].sum() + 1e-6)
    scale = np.sqrt(np.sqrt(probabilities[sample]).var(axis=0).sum() + 1e-6)

    def described(rows: Ints) -> Floats:
        return np.hstack([(features_of(rows).clip(low, high) - mean) @ axes, np.sqrt(probabilities[rows]) / scale])

    rows = described(sample)
    kinds = min(_KINDS, len(np.unique(rows.round(2), axis=0)))
    # A random start gives kinds of like size, where the usual one spends them on outliers.
    clusters = KMeans(kinds, init="random", n_init=1, max_iter=10, random_state=0).fit(rows)
    return clusters.labels_, np.concatenate([clusters.predict(described(cells[b])) for b in row_blocks(len(cells))])
