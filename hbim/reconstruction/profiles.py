"""The outline of an opening: square-headed, arched or round."""

from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.geometry.outlines import rectangle_m

_ARC_EDGES = 12


@dataclass(frozen=True, slots=True)
class Profile:
    """The box from `low_m` to `high_m` in a wall's plane. An arch takes up `rise_m` of its height."""

    low_m: Floats
    high_m: Floats
    form: str = "square"
    rise_m: float = 0.0

    @property
    def ring_m(self) -> Floats:
        """The outline, anticlockwise."""
        if self.form == "square":
            return rectangle_m(self.low_m, self.high_m)
        middle_m, half_m = (self.low_m + self.high_m) / 2, (self.high_m - self.low_m) / 2
        if self.form == "round":
            angles = np.linspace(0, 2 * np.pi, 2 * _ARC_EDGES, endpoint=False)
            return middle_m + half_m * np.column_stack([np.cos(angles), np.sin(angles)])
        radius_m = (half_m[0] ** 2 + self.rise_m**2) / (2 * self.rise_m)
        angles = np.linspace(1, -1, _ARC_EDGES + 1) * np.arcsin(min(half_m[0] / radius_m, 1.0))
        arc_m = (middle_m[0], self.high_m[1] - radius_m) + radius_m * np.column_stack([np.sin(angles), np.cos(angles)])
        return np.concatenate([[self.low_m, (self.high_m[0], self.low_m[1])], arc_m])

    @property
    def polygon(self) -> shapely.Polygon:
        """The outline's area."""
        return shapely.Polygon(self.ring_m)


def profile_of(hull: shapely.Geometry, low_m: Floats, high_m: Floats) -> Profile:
    """The form within the box that agrees best with a convex hull. A square head is preferred when in doubt."""
    square, (width_m, height_m) = Profile(low_m, high_m), high_m - low_m
    hull = hull & square.polygon
    if hull.area > 0.97 * width_m * height_m or min(width_m, height_m) < 0.3:
        return square
    rises_m = [rise_m for rise_m in np.linspace(0.2, 0.5, 7) * width_m if 0.1 < rise_m < height_m - 0.05]
    forms = [square, Profile(low_m, high_m, "round"), *(Profile(low_m, high_m, "arched", rise_m) for rise_m in rises_m)]
    misses_m2 = shapely.area(shapely.symmetric_difference([form.polygon for form in forms], hull))
    return forms[misses_m2.argmin()] if misses_m2.min() < 0.55 * misses_m2[0] else square
