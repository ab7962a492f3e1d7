"""Teach a model from a few labels. What it thought of the scan is cached, so that a further round takes seconds."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from hbim import __version__
from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.files import staged_file
from hbim.core.progress import step
from hbim.geometry.density import sample_rows
from hbim.segmentation.forest.columns import Columns, gather
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.rows import Table, sample_by_class
from hbim.segmentation.forest.tuned import Opinion, Tuned, consult
from hbim.segmentation.forest.views import commonest
from hbim.segmentation.segmenter import Example, Segmenter

_RECIPE = Recipe(leaf_rows=1, grain_spacings=0.7)
_TREES = 32
_BORROWED_ROWS = 10_000
_COMPARED_EVERY = 40  # Points, to tell what the tuning changes.
_SURE, _SUSPECT = 0.6, 0.5
_LEAST_UPHELD, _WIDELY = 0.1, 0.25


@dataclass(frozen=True, slots=True)
class Consultant:
    """A base segmenter, and the grain and channels at which its opinion is taken."""

    base: Segmenter
    grain_m: float
    channels: int

    @staticmethod
    def for_clouds(base: Segmenter, clouds: Sequence[Cloud]) -> Consultant:
        return Consultant(base, *_RECIPE.scale_for(clouds))

    def opinion(self, cloud: Cloud, cache: Path | None) -> Opinion:
        """From the file `cache` if that was made from the same points, model and release."""
        key = self._key(cloud) if cache else ""
        if cache:
            with suppress(OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile), np.load(cache) as kept:
                if kept["key"] == key:
                    parts = range(len(kept["families"]))
                    columns = [
                        Columns(str(kept["families"][i]), kept[f"names{i}"].tolist(), kept[f"table{i}"],
                                kept.get(f"through{i}"), int(kept["channels"][i]))
                        for i in parts
                    ]  # fmt: skip
                    return Opinion(columns, kept["probabilities"], kept["cell_of_point"])
        with step(f"Classifying {len(cloud):,} points"):
            opinion = consult(self.base, cloud, self.grain_m, self.channels)[0]
        if cache:
            arrays = {"key": key, "probabilities": opinion.probabilities, "cell_of_point": opinion.cell_of_point}
            arrays |= {
                "families": [p.family for p in opinion.columns],
                "channels": [p.channel for p in opinion.columns],
            }
            for i, part in enumerate(opinion.columns):
                arrays |= {f"names{i}": part.names, f"table{i}": part.table}
                arrays |= {} if part.through is None else {f"through{i}": part.through}
            with staged_file(cache) as scratch:
                np.savez(scratch, **arrays)  # type: ignore[arg-type]
        return opinion

    def _key(self, cloud: Cloud) -> str:
        arrays: dict[str, Array] = {}
        digest = hashlib.sha256(repr((__version__, self.base.store(arrays), self.grain_m, self.channels)).encode())
        for values in (*arrays.values(), cloud.xyz_m, cloud.colour, cloud.intensity, cloud.returns):
            digest.update(b"none" if values is None else np.ascontiguousarray(values).data)
        return digest.hexdigest()


def tune(
    examples: Sequence[Example],
    caches: Sequence[Path | None],
    base: Segmenter,
    inherited: Floats,
    seed: int,
    deadline: Deadline,
) -> Tuned:
    """`inherited[b, c]` is 1 where class b of the base is class c of the examples."""
    consultant, rng = Consultant.for_clouds(base, [each.cloud for each in examples]), np.random.default_rng(seed)
    opinions, classes = [consultant.opinion(e.cloud, cache) for e, cache in zip(examples, caches)], inherited.shape[1]
    given = [commonest(o.cell_of_point, e.labels, len(o.probabilities)) for o, e in zip(opinions, examples)]
    priors = [opinion.probabilities @ inherited for opinion in opinions]
    guessed = [prior.argmax(axis=1) for prior in priors]
    sure = [np.where((own < 0) & (p.max(axis=1) > _SURE), guess, -1) for own, p, guess in zip(given, priors, guessed)]

    def rows_of(labels: Sequence[Ints], count: int) -> tuple[Floats, Ints, Ints]:
        rows = sample_by_class(labels, classes, count, _RECIPE.balance, rng)
        matrix = np.vstack([gather(opinion.columns, cells) for opinion, cells in zip(opinions, rows)])
        own, guess = (np.concatenate([each[cells] for each, cells in zip(kind, rows)]) for kind in (labels, guessed))
        return matrix, own, guess

    with step("Learning from the labels"):
        matrix, labels, guesses = rows_of(given, _RECIPE.rows)
        borrowed, borrowed_labels, _ = rows_of(sure, _BORROWED_ROWS)
        # Where the base is sure it stands in for labels, except in cells like those where the user overruled it.
        if len(borrowed):
            # The base cannot have doubted in favour of a class that it lacks, so those corrections count double.
            verdicts = (labels != guesses) * np.where(inherited.sum(axis=0)[labels] > 0, 1, 2)
            is_judged, every_guess = np.concatenate(given) >= 0, np.concatenate(guessed)
            shares = np.bincount(every_guess, is_judged) / np.maximum(np.bincount(every_guess), 1)
            is_kept = ~_are_suspect(borrowed, borrowed_labels, matrix, guesses, verdicts, shares, seed)
            matrix, labels = np.vstack([matrix, borrowed[is_kept]]), np.concatenate([labels, borrowed_labels[is_kept]])
        table = Table(opinions[0].columns, matrix, labels, classes, _RECIPE)
        stage = table.grow(np.ones(len(labels)), _TREES, rng, deadline)
    tuned = Tuned(base, inherited, consultant.grain_m, consultant.channels, stage)
    changes = np.zeros((classes, classes))
    for opinion, guess in zip(opinions, guessed):
        cells = sample_rows(opinion.cell_of_point, len(opinion.cell_of_point) // _COMPARED_EVERY + 1)
        np.add.at(changes, (guess[cells], tuned.of_cells(opinion, cells).argmax(axis=1)), 1)
    return replace(tuned, changes=changes / max(changes.sum(), 1))


def _are_suspect(
    rows: Floats, row_guesses: Ints, judged: Floats, guesses: Ints, verdicts: Ints, shares: Floats, seed: int
) -> Mask:
    """Which rows are like the `judged` ones where the user overruled the base.

    Both come with the base's guesses. `shares` say how much of what it gave to each class has been judged.
    """
    rng, overruled = np.random.default_rng(seed), np.unique(guesses[verdicts > 0])
    # Someone who marks a few mistakes upholds nothing, and all would seem mistaken. Typical rows stand for the rest.
    typical = [
        rng.permutation(np.flatnonzero(row_guesses == guess))[: np.count_nonzero(guesses == guess)]
        for guess in overruled
        if np.mean(verdicts[guesses == guess] == 0) < _LEAST_UPHELD and shares[guess] < _WIDELY
    ]
    upheld = rows[np.concatenate([np.empty(0, np.intp), *typical])]
    critic = ExtraTreesClassifier(24, max_features=0.2, min_samples_leaf=2, random_state=seed)
    critic.fit(np.vstack([judged, upheld]), np.pad(verdicts, (0, len(upheld))))
    return (critic.predict_proba(rows) @ critic.classes_ >= _SUSPECT) & np.isin(row_guesses, overruled)
