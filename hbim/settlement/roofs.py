"""A volume's roof as the lowest of a few planes, which covers flat, shed, gabled, hipped and pointed roofs."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Mask
from hbim.geometry.groups import median, spread
from hbim.geometry.rasters import Raster, from_nearest
from hbim.settlement.rules import BUILDING

_MOST_PLANES = 6
_STEEPEST = np.tan(np.radians(62))
_LEVEL = np.tan(np.radians(2))


@dataclass(frozen=True, slots=True)
class Roof:
    """Each row of `planes` gives z as (a, b, c) @ (x, y, 1)."""

    planes: Floats

    def heights_m(self, xy_m: Floats) -> Floats:
        return (xy_m @ self.planes[:, :2].T + self.planes[:, 2]).min(axis=1)

    @property
    def pitch_deg(self) -> float:
        return float(np.degrees(np.arctan(np.hypot(*self.planes[:, :2].T).max())))

    def facets(self, outline: shapely.Polygon) -> list[shapely.Geometry]:
        """The part of the outline under each plane."""
        facets, centre = [outline] * len(self.planes), np.array(outline.centroid.coords[0])
        for one, other in combinations(range(len(self.planes)), 2):
            *slope, rise_m = self.planes[other] - self.planes[one]
            steepness = max(float(np.hypot(*slope)), 1e-6)
            across = np.array(slope) / steepness
            along, ridge = across[::-1] * (-1, 1), centre - across * (centre @ slope + rise_m) / steepness
            reach_m = outline.length + np.linalg.norm(ridge - centre)
            for row, sign in ((one, 1), (other, -1)):
                side = ridge + reach_m * np.array([-along, along, along + sign * across, sign * across - along])
                facets[row] = facets[row].intersection(shapely.Polygon(side))
        return facets

    def form(self, outline: shapely.Polygon) -> str:
        slopes = self.planes[:, :2] @ (1, 1j)
        slopes = slopes[np.degrees(np.arctan(np.abs(slopes))) >= BUILDING.flat_roof_deg]
        if len(slopes) < 3:
            is_opposed = len(slopes) == 2 and abs(np.angle(-slopes[0] / slopes[1])) < np.radians(45)
            return "gabled" if is_opposed else ("flat", "shed", "hipped")[len(slopes)]
        corners_m = np.concatenate([shapely.get_coordinates(facet) for facet in self.facets(outline)])
        heights_m = self.heights_m(corners_m)
        ridge_m = np.ptp(corners_m[heights_m > heights_m.max() - 0.15], axis=0)
        return "pyramid" if np.hypot(*ridge_m) < 0.25 * np.sqrt(outline.area) else "hipped"


def fit_roof(raster: Raster, mask: Mask, roof_m: Floats, outline: shapely.Polygon, reach_m: float) -> Roof:
    """Take planes one at a time, each the one that holds most cells and leaves few above it."""
    slopes = np.gradient(ndimage.uniform_filter(from_nearest(roof_m, mask), 3), raster.cell_m)
    cells = spread(np.column_stack([raster.centres_m(mask), roof_m[mask], slopes[0][mask], slopes[1][mask]]), 600)
    design, z_m = np.column_stack([cells[:, :2], np.ones(len(cells))]), cells[:, 2]
    tried = spread(cells[np.hypot(*cells[:, 3:].T) < _STEEPEST], 60)
    tried = np.column_stack([tried[:, 3:], tried[:, 2] - (tried[:, :2] * tried[:, 3:]).sum(axis=1)])
    level = np.array([[0.0, 0.0, median(z_m)]])
    tried = np.vstack([tried, level])
    for _ in range(2):
        is_held = np.abs(tried @ design.T - z_m) < reach_m
        normal = (is_held[:, None] * design.T) @ design + 1e-6 * np.eye(3)
        tried = np.linalg.solve(normal, ((is_held * z_m) @ design + 1e-6 * tried)[..., None])[..., 0]
    under_m = tried @ design.T - z_m
    is_usable = ((under_m < -3 * reach_m).mean(axis=1) < 0.2) & (np.hypot(*tried[:, :2].T) < _STEEPEST)
    chosen, roof_under_m, error_m = [], np.full(len(z_m), np.inf), np.inf
    for _ in range(_MOST_PLANES if is_usable.any() else 0):
        errors_m = np.minimum(np.abs(np.minimum(under_m, roof_under_m)), 2 * reach_m).mean(axis=1)
        best = int(np.where(is_usable, errors_m, np.inf).argmin())
        if errors_m[best] > error_m - 0.1 * reach_m:
            break
        chosen.append(best)
        roof_under_m, error_m = np.minimum(roof_under_m, under_m[best]), errors_m[best]
    roof = Roof(tried[chosen] if chosen else level)
    if roof.pitch_deg < np.degrees(np.arctan(_LEVEL)):
        return Roof(np.array([[0.0, 0.0, median(roof.heights_m(cells[:, :2]))]]))
    if roof.heights_m(shapely.get_coordinates(outline)).min() < np.quantile(z_m, 0.05) - 2.5:
        return Roof(level)  # The planes hold only a part of it, and would dive under the rest.
    # A cell's highest point lies on its uphill side.
    return Roof(roof.planes - np.outer(0.4 * raster.cell_m * np.hypot(*roof.planes[:, :2].T), (0, 0, 1)))
