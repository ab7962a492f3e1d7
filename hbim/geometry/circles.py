"""Round shafts, from points that may show only a part of their girth."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats
from hbim.geometry.groups import median

_OUTLIER_M = 0.03


@dataclass(frozen=True, slots=True)
class Tube:
    """`miss_m` is the points' mean distance from it, with outliers counted as 3 cm."""

    centre_m: Floats
    direction: Floats
    radius_m: float
    miss_m: float


def fit_tube(xyz_m: Floats) -> Tube | None:
    """The tube that runs about along z; None where the points show too little of a curve to fix one."""
    mean_m = xyz_m.mean(axis=0)
    x, y, z = (xyz_m - mean_m).T
    ones = np.ones(len(x))
    # An algebraic circle starts the geometric fit, which alone is unbiased on a short arc.
    a, b, c = np.linalg.lstsq(np.column_stack([2 * x, 2 * y, ones]), x * x + y * y)[0]
    state = np.array([a, b, np.sqrt(max(c + a * a + b * b, 1e-6)), 0.0, 0.0])  # Centre, radius and two slopes.
    for _ in range(10):
        dx, dy = x - state[0] - state[3] * z, y - state[1] - state[4] * z
        radii_m = np.maximum(np.hypot(dx, dy), 1e-6)
        misses_m, dx, dy = radii_m - state[2], dx / radii_m, dy / radii_m
        weights = 1 / (1 + (misses_m / max(3 * median(np.abs(misses_m)), 0.003)) ** 2)
        slopes = np.column_stack([dx, dy, ones, dx * z, dy * z])
        change = np.linalg.solve(
            (slopes.T * weights) @ slopes + np.diag([1e-3, 1e-3, 1e-3, 1, 1]), slopes.T @ (weights * misses_m)
        )
        state += change
        if np.abs(change).max() < 2e-4:
            break
    if not 0.015 < state[2] < 1.2 * np.hypot(np.ptp(x), np.ptp(y)) or np.hypot(*state[3:]) > 0.3:
        return None
    lean = state[3:] if np.hypot(*state[3:]) * np.ptp(z) > 0.006 else (0.0, 0.0)
    direction = np.array([*lean, 1.0])
    miss_m = float(np.minimum(np.abs(misses_m), _OUTLIER_M).mean())
    return Tube(mean_m + np.array([*state[:2], 0.0]), direction / np.linalg.norm(direction), float(state[2]), miss_m)
