"""Random, distorted spheres to learn from, drawn so that small classes are seen often."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.frames import turn
from hbim.geometry.groups import rows_by
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.spheres import Sphere, cut
from hbim.segmentation.kpsg.survey import Standard, Survey

_OFF_CENTRE = 0.2  # Of the radius, as a standard deviation: a small class must not always be in the middle.
_STRETCH = 0.15
_TILT = 0.02
_JITTER = 0.08
_TINT = 0.25
_HIDING = 0.12
_CONTEXT_NOISE = 0.2


class Sampler:
    """`labels` has each survey's classes, -1 where a point is not to be learnt from."""

    def __init__(self, surveys: Sequence[Survey], labels: Sequence[Ints], standard: Standard, recipe: Recipe) -> None:
        self.surveys, self.standard, self.radius = surveys, standard, recipe.radius
        self.labels, self.starts = np.concatenate(labels), np.cumsum([0, *map(len, labels)])
        self.of_class = rows_by(self.labels)
        shares = np.array([len(rows) ** recipe.balance if len(rows) else 0 for rows in self.of_class])
        self.shares = shares / shares.sum()

    def draw(self, rng: np.random.Generator) -> Sphere:
        """A sphere that holds a random point of a random class. Its rows are those of `self.labels`."""
        of_class = self.of_class[rng.choice(len(self.shares), p=self.shares)]
        row = of_class[rng.integers(len(of_class))]
        number = int(np.searchsorted(self.starts, row, "right")) - 1
        survey, start = self.surveys[number], self.starts[number]
        centre = survey.xyz[row - start] + self.radius * _OFF_CENTRE * rng.normal(size=3).clip(-2, 2)
        hidden = sum(channel for channel in survey.columns if rng.random() < _HIDING)
        scale = np.exp(rng.uniform(-_STRETCH, _STRETCH))
        sphere = cut(survey, self.standard, centre, self.radius / scale, turn(rng.uniform(0, 2 * np.pi)), hidden)
        distortion = scale * (np.diag([rng.choice((-1, 1)), 1, 1]) + _TILT * rng.normal(size=(3, 3)))
        xyz = sphere.xyz @ distortion.astype(np.float32) + _JITTER * rng.standard_normal(sphere.xyz.shape, np.float32)
        for channel, columns in survey.columns.items():
            if not channel & hidden:
                _vary(sphere.looks[:, columns.start : columns.stop - 1], _TINT, rng)
        _vary(sphere.context, _CONTEXT_NOISE, rng)
        return replace(sphere, rows=sphere.rows + start, xyz=xyz)


def _vary(table: Floats, spread: float, rng: np.random.Generator) -> None:
    """In place: a gain and an offset for each column, as another light or another building would give."""
    table *= 1 + spread / 2 * rng.standard_normal(table.shape[1], np.float32)
    table += spread * rng.standard_normal(table.shape[1], np.float32)
