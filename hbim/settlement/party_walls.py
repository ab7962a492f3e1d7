"""Rows of houses cut apart along straight lines.

From an aircraft a roof has too few points for a crease to be followed cell by cell. But houses stand side by side
along a front, and their party walls run straight back from it. So each block is taken apart into wings, the longest
front first, and the evidence along every line back from a front is pooled.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.geometry.rasters import Raster, from_nearest, grown, opened
from hbim.settlement.grids import windows

_LEAST_FRONT_M = 7.0
_DEEPEST_M = 16.0
_LEAST_HOUSE_M2 = 16.0
_BLUR_M = 0.45
_BEND_PER_M = 0.4  # The upward curvature of a clear valley.
_LEAN_TO_M = 4.2
_SKEWS_DEG = (0, *range(-36, 37, 4))
_NARROWEST_M, _USUAL_M = 3.2, 5.0
_WALL_COST = 0.2
_WIDTH_WEIGHT = 0.5
_PLAIN = 0.15  # A roof with dormers, chimneys and valleys on less of it than this may be one building's, however long.


@dataclass(frozen=True, slots=True)
class _Wing:
    """The cells behind a front, each one's strip, and for each strip how much it looks like a party wall."""

    rows: Ints
    strip: Ints
    evidence: Floats
    strip_m: float


def cut_rows(raster: Raster, top_m: Floats, ground_m: Floats, is_roofed: Mask) -> Ints:
    """Number the houses from 1."""
    blur = _BLUR_M / raster.cell_m
    bends = np.stack([ndimage.gaussian_filter(top_m, blur, order=order) for order in ((2, 0), (1, 1), (0, 2))], -1)
    bends /= raster.cell_m**2 * _BEND_PER_M
    # The rim's heights are not the roof's own, and lean-tos cross party walls.
    weight = np.where(grown(~is_roofed, 2), 0.05, np.where(top_m - ground_m < _LEAN_TO_M, 0.25, 1.0))
    block, _ = ndimage.label(is_roofed)
    house, count = np.zeros(raster.shape, np.int32), 0
    for number, part, window in windows(raster, block):
        mask = block[window] == number
        found = _houses(part, mask, bends[window], weight[window])
        house[window][mask] = count + found[mask]
        count += int(found.max())
    return house


def _houses(raster: Raster, block: Mask, bends: Floats, weight: Floats) -> Ints:
    house, left = np.zeros(raster.shape, np.int32), block.copy()
    least = _LEAST_HOUSE_M2 / raster.cell_m**2
    for start, side in _fronts(raster, block):
        is_free = raster.at(left, _xy(start + side * (np.linspace(0, 1, 50) + 1.5j / abs(side))))
        if is_free.mean() * abs(side) < _LEAST_FRONT_M:
            continue
        first, last = np.flatnonzero(is_free)[[0, -1]] / 49
        cells = np.flatnonzero(left)
        local = (raster.centres_m(left) @ (1, 1j) - start - first * side) / (side / abs(side))
        is_near = (
            (local.imag > -1.5) & (local.imag < _DEEPEST_M) & (np.abs(local.real - abs(side) / 2) < abs(side) + 15)
        )
        cells, local = cells[is_near], local[is_near]
        wings = [
            _wing(
                local,
                (last - first) * abs(side),
                np.angle(side),
                skew,
                bends.reshape(-1, 3)[cells],
                weight.ravel()[cells],
                raster.cell_m,
            )
            for skew in np.radians(_SKEWS_DEG)
        ]
        contrasts = np.array([wing.evidence.std() for wing in wings])
        contrasts[0] = 1.25 * contrasts[0] + 0.03  # Party walls are square to the front unless they clearly are not.
        wing = wings[contrasts.argmax()]
        house.flat[cells[wing.rows]] = house.max() + 1 + np.searchsorted(_party_walls(wing), wing.strip)
        left.flat[cells[wing.rows]] = False
    rest, _ = ndimage.label(opened(left, raster.cells(1.0)))
    house = np.where(rest > 0, house.max() + rest, house)
    is_solid = ndimage.minimum_filter(house, 3) == ndimage.maximum_filter(house, 3)
    core, _ = ndimage.label(is_solid & (house > 0))
    house, is_kept = core, (core > 0) & (np.bincount(core.ravel()) >= 0.7 * least)[core]
    return from_nearest(house, is_kept) if is_kept.any() else np.ones_like(house)


def _xy(points: Array) -> Floats:
    return np.column_stack([points.real, points.imag])


def _fronts(raster: Raster, block: Mask) -> list[tuple[complex, complex]]:
    """The start and the run of each long straight side, longest first, with the block on its left."""
    shell, *holes = raster.rings_m(block)[0]
    outline = shapely.orient_polygons(shapely.simplify(shapely.Polygon(shell, holes), 1.2))
    rings = [shapely.get_coordinates(ring) @ (1, 1j) for ring in shapely.get_rings(outline)]
    sides = [side for ring in rings for side in zip(ring, np.diff(ring)) if abs(side[1]) >= _LEAST_FRONT_M]
    return sorted(sides, key=lambda side: -abs(side[1]))


def _wing(
    local: Floats, length_m: float, bearing: float, skew: float, bends: Floats, weight: Floats, cell_m: float
) -> _Wing:
    """`local` holds each cell as its distance along the front plus i times that behind it."""
    strip = np.floor((local.real + local.imag * np.tan(skew) + cell_m) / cell_m).astype(int)
    layer = np.maximum(local.imag / (5 * cell_m), 0).astype(int)
    count = int(length_m / cell_m) + 2
    rows = np.flatnonzero((strip >= 0) & (strip < count))
    is_held = np.zeros((count, layer.max(initial=0) + 4), bool)
    is_held[strip[rows], layer[rows]] = is_held[:, :2] = True
    rows = rows[layer[rows] < is_held.argmin(axis=1)[strip[rows]]]  # A house ends at the first open air.
    east, north = np.cos(bearing + skew), np.sin(bearing + skew)
    bend = np.tanh(bends[rows] @ (east**2, 2 * east * north, north**2))
    # A step that runs along the row is ragged, and would pass for many short creases across it.
    weight = weight[rows] / (1 + (bends[rows] @ (north**2, -2 * east * north, east**2) / 2) ** 2)
    total = np.bincount(strip[rows], weight, count)
    evidence = np.bincount(strip[rows], bend * weight, count) / (total + 0.5 / cell_m)
    return _Wing(rows, strip[rows], evidence, cell_m * np.cos(skew))


def _party_walls(wing: _Wing) -> list[int]:
    """The strips that best combine evidence with houses of a usual width."""
    count = len(wing.evidence)
    widths_m = np.arange(count + 1) * wing.strip_m
    unusual = _WIDTH_WEIGHT * np.log(np.maximum(widths_m, 0.1) / _USUAL_M) ** 2
    cost = np.where(widths_m < _NARROWEST_M, np.inf, unusual)
    relief = np.r_[0.0, np.cumsum(np.abs(wing.evidence))]
    gain = np.append(wing.evidence - _WALL_COST, 0.0)
    best, before = np.zeros(count + 1), np.zeros(count + 1, int)
    for end in range(1, count + 1):
        is_plain = (relief[end] - relief[:end] < _PLAIN * np.arange(end, 0, -1)) & (widths_m[end:0:-1] > _USUAL_M)
        options = best[:end] - np.where(is_plain, np.minimum(cost[end:0:-1], _WALL_COST), cost[end:0:-1])
        before[end], best[end] = options.argmax(), options.max() + gain[end]
    walls = [int(before[count])]
    while walls[-1]:
        walls.append(int(before[walls[-1]]))
    return walls[-2::-1]
