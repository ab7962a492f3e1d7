"""A centre line measured every half metre: its height, its slope, and what stands beside and over it."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.rasters import closed
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.settlement.rules import BUILDING, PATH
from hbim.settlement.ways import Ways

STEP_M = 0.5
ENCLOSURES = ("open", "single_sided", "double_sided", "enclosed")


@dataclass(frozen=True, slots=True)
class Stations:
    """`circle_m` is the widest circle that fits. `gaps_m` run from the left and the right edge to what closes them."""

    xyz_m: Floats
    circle_m: Floats
    slope_percent: Floats
    gaps_m: Floats
    is_covered: Mask

    def __len__(self) -> int:
        return len(self.xyz_m)

    @property
    def length_m(self) -> float:
        return float(np.hypot(*np.diff(self.xyz_m[:, :2], axis=0).T).sum())

    @property
    def enclosure(self) -> Ints:
        """Each station's row in ENCLOSURES."""
        sides = np.isfinite(self.gaps_m).sum(axis=1)
        return sides + ((sides == 2) & self.is_covered)

    def part(self, rows: slice) -> Stations:
        return Stations(*(getattr(self, each.name)[rows] for each in fields(self)))

    def reversed(self) -> Stations:
        back = self.part(slice(None, None, -1))
        return Stations(back.xyz_m, back.circle_m, -back.slope_percent, back.gaps_m[:, ::-1], back.is_covered)


class Gauge:
    """Measures lines against the plan."""

    def __init__(self, plan: Plan, ways: Ways, roofed: Mask) -> None:
        self.raster, self._walk_m = plan.raster, ways.walk_m
        top_m = plan.top_m(plan.having(Role.BUILT, Role.FENCE))
        # A crown leaves a lane open; a hedge is as dense at the eye as a wall.
        is_hedge = ndimage.binary_opening(closed(plan.count(plan.having(Role.PLANT) & plan.at_eye) > 0), iterations=2)
        self._top_m = np.where(is_hedge, np.maximum(top_m, plan.top_m(plan.having(Role.PLANT))), top_m)
        self._is_roofed = roofed & (top_m > ways.walk_m + BUILDING.headroom_m)

    def stations(self, xy_m: Floats, radius_m: Floats) -> Stations:
        """Even steps along a line, whose ends stay exactly where they are."""
        along_m = np.r_[0, np.cumsum(np.hypot(*np.diff(xy_m, axis=0).T))]
        at_m = np.linspace(0, along_m[-1], max(round(along_m[-1] / STEP_M), 1) + 1)
        x_m, y_m, radius_m = (np.interp(at_m, along_m, values) for values in (*xy_m.T, radius_m))
        line_m = np.column_stack([x_m, y_m])
        line_m[1:-1] = (line_m[:-2] + 2 * line_m[1:-1] + line_m[2:]) / 4
        line_m[[0, -1]] = xy_m[[0, -1]]
        z_m = self.raster.between(self._walk_m, line_m)
        here = np.arange(len(z_m))
        before, after = np.maximum(here - 2, 0), np.minimum(here + 2, len(z_m) - 1)
        run_m = np.maximum(at_m[after] - at_m[before], 1e-3)
        left = ((line_m[after] - line_m[before]) / run_m[:, None])[:, ::-1] * (-1, 1)
        past_m = np.arange(0.0, PATH.side_reach_m, self.raster.cell_m / 2)
        gaps_m = []
        for sign in (1, -1):
            rays_m = line_m[:, None] + sign * left[:, None] * (radius_m[:, None] + past_m)[..., None]
            tops_m = self.raster.at(self._top_m, rays_m.reshape(-1, 2)).reshape(len(z_m), -1)
            gaps_m.append(np.where(tops_m > z_m[:, None] + PATH.side_height_m, past_m, np.inf).min(axis=1))
        slope_percent = 100 * (z_m[after] - z_m[before]) / run_m
        is_covered = self.raster.at(self._is_roofed, line_m)
        return Stations(
            np.column_stack([line_m, z_m]), 2 * radius_m, slope_percent, np.column_stack(gaps_m), is_covered
        )
