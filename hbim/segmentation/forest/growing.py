"""Grow trees with scikit-learn, on all cores and against the clock."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbim.core.arrays import Ints
from hbim.core.progress import step
from hbim.core.threads import thread_map
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.forest.trees import Trees

_FEWEST_TREES = 2

Fitted = tuple[Any, Ints, Ints]  # A scikit-learn tree, the columns that it was given and the classes that it saw.


@dataclass(frozen=True, slots=True)
class Deadline:
    """A moment on the monotonic clock."""

    at_s: float = math.inf

    @staticmethod
    def after(minutes: float | None) -> Deadline:
        return Deadline(math.inf if minutes is None else time.monotonic() + 60 * minutes)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self.at_s

    def part(self, share: float) -> Deadline:
        """The moment when this share of the time that is left now has gone."""
        now_s = time.monotonic()
        return Deadline(now_s + share * (self.at_s - now_s))


NEVER = Deadline()


def grow_stage(
    names: Sequence[str], classes: int, fit: Callable[[int], Fitted], trees: int, deadline: Deadline
) -> Stage:
    """A stage of `fit(0)`, `fit(1)` ... for as many of `trees` as there is time for."""
    with step("Growing trees", trees) as advance:

        def fit_in_time(number: int) -> Fitted | None:
            fitted = None if number >= _FEWEST_TREES and deadline.has_passed else fit(number)
            advance()
            return fitted

        grown = [fitted for fitted in thread_map(fit_in_time, range(trees)) if fitted]
    importances = np.zeros(len(names))
    for tree, columns, _ in grown:
        importances[columns] += tree.feature_importances_ / len(grown)
    return Stage(tuple(names), tuple(importances.round(6).tolist()), Trees.flatten(grown, classes))
