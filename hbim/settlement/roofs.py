"""A volume's roof as the lowest of a few planes, which covers flat, shed, gabled, hipped and pointed roofs."""

from dataclasses import dataclass

import numba
import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.groups import median, quantile, spread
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
        """The part of the outline under each plane: its box is cut down to where that plane is the lowest."""
        if len(self.planes) == 1:
            return [outline]
        west, south, east, north = np.add(outline.bounds, (-1, -1, 1, 1)).tolist()
        regions = []
        for row, own in enumerate(self.planes):
            corners = [(west, south), (east, south), (east, north), (west, north)]
            for a, b, c in (np.delete(self.planes, row, axis=0) - own).tolist():
                corners = _where_positive(corners, [a * x + b * y + c for x, y in corners])
            regions.append(shapely.polygons(corners) if len(corners) >= 3 else shapely.Polygon())
        return list(shapely.intersection(outline, regions))

    def form(self, outline: shapely.Polygon, facets: list[shapely.Geometry]) -> str:
        slopes = self.planes[:, :2] @ (1, 1j)
        slopes = slopes[np.degrees(np.arctan(np.abs(slopes))) >= BUILDING.flat_roof_deg]
        if len(slopes) < 3:
            is_opposed = len(slopes) == 2 and abs(np.angle(-slopes[0] / slopes[1])) < np.radians(45)
            return "gabled" if is_opposed else ("flat", "shed", "hipped")[len(slopes)]
        corners_m = shapely.get_coordinates(facets)
        heights_m = self.heights_m(corners_m)
        ridge_m = np.ptp(corners_m[heights_m > heights_m.max() - 0.15], axis=0)
        return "pyramid" if np.hypot(*ridge_m) < 0.25 * np.sqrt(outline.area) else "hipped"


def _where_positive(corners: list[tuple[float, float]], values: list[float]) -> list[tuple[float, float]]:
    """The part of a convex ring where a linear function, which has `values` at the corners, is above zero."""
    kept = []
    for k, ((x, y), value) in enumerate(zip(corners, values)):
        (last_x, last_y), last = corners[k - 1], values[k - 1]
        if (value > 0) != (last > 0):
            share = last / (last - value)
            kept.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
        if value > 0:
            kept.append((x, y))
    return kept


def fit_roof(raster: Raster, mask: Mask, roof_m: Floats, outline: shapely.Polygon, reach_m: float) -> Roof:
    """Take planes one at a time, each the one that holds most cells and leaves few above it."""
    slopes = np.gradient(ndimage.uniform_filter(from_nearest(roof_m, mask), 3), raster.cell_m)
    cells = spread(np.column_stack([raster.centres_m(mask), roof_m[mask], slopes[0][mask], slopes[1][mask]]), 600)
    design, z_m = np.column_stack([cells[:, :2], np.ones(len(cells))]), cells[:, 2]
    tried = spread(cells[np.hypot(*cells[:, 3:].T) < _STEEPEST], 60)
    tried = np.column_stack([tried[:, 3:], tried[:, 2] - (tried[:, :2] * tried[:, 3:]).sum(axis=1)])
    level = np.array([[0.0, 0.0, median(z_m)]])
    tried = np.vstack([tried, level])
    products = (design[:, :, None] * np.column_stack([design, z_m])[:, None]).reshape(-1, 12)
    design, z_m = np.ascontiguousarray(design.T), np.ascontiguousarray(z_m)
    for _ in range(2):
        sums = ((np.abs(tried @ design - z_m) < reach_m) @ products).reshape(-1, 3, 4)
        tried = np.linalg.solve(sums[..., :3] + 1e-6 * np.eye(3), sums[..., 3:] + 1e-6 * tried[..., None])[..., 0]
    gentle = np.flatnonzero(np.hypot(*tried[:, :2].T) < _STEEPEST)
    chosen = gentle[_lowest_of(tried[gentle] @ design - z_m, reach_m)]
    roof = Roof(tried[chosen] if len(chosen) else level)
    if roof.pitch_deg < np.degrees(np.arctan(_LEVEL)):
        return Roof(np.array([[0.0, 0.0, median(roof.heights_m(cells[:, :2]))]]))
    if roof.heights_m(shapely.get_coordinates(outline)).min() < quantile(z_m, 0.05)[0] - 2.5:
        return Roof(level)  # The planes hold only a part of it, and would dive under the rest.
    # A cell's highest point lies on its uphill side.
    return Roof(roof.planes - np.outer(0.4 * raster.cell_m * np.hypot(*roof.planes[:, :2].T), (0, 0, 1)))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _lowest_of(under_m: Floats, reach_m: float) -> Ints:
    """The planes whose lowest fits best, given how far each cell lies under each."""
    planes, cells = under_m.shape
    chosen, roof_under_m, error_m = np.empty(_MOST_PLANES, np.int64), np.full(cells, 1e9), 1e9
    for count in range(_MOST_PLANES):
        best, least_m = -1, error_m - 0.1 * reach_m
        for plane in range(planes):
            total_m, above = 0.0, 0
            for cell in range(cells):
                total_m += min(abs(min(under_m[plane, cell], roof_under_m[cell])), 2 * reach_m)
                above += under_m[plane, cell] < -3 * reach_m
            if above < 0.2 * cells and total_m / cells < least_m:
                best, least_m = plane, total_m / cells
        if best < 0:
            return chosen[:count]
        chosen[count], error_m, roof_under_m = best, least_m, np.minimum(roof_under_m, under_m[best])
    return chosen
