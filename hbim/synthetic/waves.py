"""Smooth random fields, for hills, bumps and stains."""

import numpy as np

from hbim.core.arrays import Floats


class Waves:
    """A sum of plane waves with a standard deviation of one and features about one unit across."""

    def __init__(self, rng: np.random.Generator, count: int = 10) -> None:
        self._numbers = (rng.normal(0, 3.5, (3, count))).astype(np.float32)
        self._phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)

    def __call__(self, xyz: Floats) -> Floats:
        waves = np.sin(xyz.astype(np.float32) @ self._numbers + self._phases)
        return waves @ np.full(len(self._phases), np.sqrt(2 / len(self._phases)), np.float32)
