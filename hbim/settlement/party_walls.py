"""Rows of houses cut apart along straight lines.

From an aircraft a roof has too few points for a crease to be followed cell by cell. But houses stand side by side
along a front, and their party walls run straight back from it. So each block is taken apart into wings, the longest
front first, and the evidence along every line back from a front is pooled.
"""

from dataclasses import dataclass

import numba
import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.threads import thread_map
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
    bends = np.stack(
        thread_map(lambda order: ndimage.gaussian_filter(top_m, blur, order), ((2, 0), (1, 1), (0, 2))), -1
    )
    bends /= raster.cell_m**2 * _BEND_PER_M
    # The rim's heights are not the roof's own, and lean-tos cross party walls.
    weight = np.where(grown(~is_roofed, 2), 0.05, np.where(top_m - ground_m < _LEAN_TO_M, 0.25, 1.0))
    block, _ = ndimage.label(is_roofed)
    house, count = np.zeros(raster.shape, np.int32), 0
    parts = [(part, window, block[window] == number) for number, part, window in windows(raster, block)]
    cut = thread_map(lambda each: _houses(each[0], each[2], bends[each[1]], weight[each[1]]), parts)
    for (_, window, mask), found in zip(parts, cut):
        house[window][mask] = count + found[mask]
        count += int(found.max())
    return house


def _houses(raster: Raster, block: Mask, bends: Floats, weight: Floats) -> Ints:
    house, left = np.zeros(raster.shape, np.int32), block.copy()
    bends, weight = bends.reshape(-1, 3), weight.ravel()
    block_cells, places = np.flatnonzero(block), raster.centres_m(block) @ (1, 1j)
    least = _LEAST_HOUSE_M2 / raster.cell_m**2
    for start, side in _fronts(raster, block):
        is_free = raster.at(left, _xy(start + side * (np.linspace(0, 1, 50) + 1.5j / abs(side))))
        if is_free.mean() * abs(side) < _LEAST_FRONT_M:
            continue
        first, last = np.flatnonzero(is_free)[[0, -1]] / 49
        is_left = left.ravel()[block_cells]
        cells = block_cells[is_left]
        local = (places[is_left] - start - first * side) / (side / abs(side))
        is_near = (
            (local.imag > -1.5) & (local.imag < _DEEPEST_M) & (np.abs(local.real - abs(side) / 2) < abs(side) + 15)
        )
        cells, local = cells[is_near], local[is_near]
        front = local, (last - first) * abs(side), np.angle(side), bends[cells], weight[cells]
        wings = [_Wing(*_wing(*front, skew, raster.cell_m)) for skew in np.radians(_SKEWS_DEG)]
        contrasts = np.array([wing.evidence.std() for wing in wings])
        contrasts[0] = 1.25 * contrasts[0] + 0.03  # Party walls are square to the front unless they clearly are not.
        wing = wings[contrasts.argmax()]
        house.flat[cells[wing.rows]] = (
            house.max() + 1 + np.searchsorted(_party_walls(wing.evidence, wing.strip_m), wing.strip)
        )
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


@numba.njit(cache=True, nogil=True)
def _wing(
    local: Array, length_m: float, bearing: float, bends: Floats, weight: Floats, skew: float, cell_m: float
) -> tuple[Ints, Ints, Floats, float]:
    """The fields of a `_Wing`. `local` holds each cell as its distance along the front plus i times that behind it."""
    count, shear, east, north = int(length_m / cell_m) + 2, np.tan(skew), np.cos(bearing + skew), np.sin(bearing + skew)
    strip, layer = np.empty(len(local), np.int64), np.empty(len(local), np.int64)
    is_held = np.zeros((count, int(_DEEPEST_M / (5 * cell_m)) + 4), np.bool_)
    for row, place in enumerate(local):
        strip[row] = np.floor((place.real + place.imag * shear + cell_m) / cell_m)
        layer[row] = max(place.imag / (5 * cell_m), 0)
        if 0 <= strip[row] < count:
            is_held[strip[row], layer[row]] = True
    depth = np.full(count, 2)
    for column in range(count):
        while is_held[column, depth[column]]:  # A house ends at the first open air.
            depth[column] += 1
    rows, held, pooled, total = np.empty(len(local), np.int64), 0, np.zeros(count), np.zeros(count)
    for row, own in enumerate(strip):
        if 0 <= own < count and layer[row] < depth[own]:
            uu, uv, vv = bends[row, 0], 2 * east * north * bends[row, 1], bends[row, 2]
            # A step that runs along the row is ragged, and would pass for many short creases across it.
            share = weight[row] / (1 + ((uu * north**2 - uv + vv * east**2) / 2) ** 2)
            pooled[own] += share * (1 - 2 / (np.exp(2 * (uu * east**2 + uv + vv * north**2)) + 1))  # A quick tanh.
            total[own] += share
            rows[held], strip[held], held = row, own, held + 1
    return rows[:held], strip[:held], pooled / (total + 0.5 / cell_m), cell_m * np.cos(skew)


@numba.njit(cache=True, nogil=True)
def _party_walls(evidence: Floats, strip_m: float) -> Ints:
    """The strips that best combine evidence with houses of a usual width."""
    count = len(evidence)
    best, before = np.full(count + 1, -np.inf), np.zeros(count + 1, np.int64)
    best[0] = 0.0
    for end in range(1, count + 1):
        relief = 0.0
        for start in range(end - 1, -1, -1):
            relief, width_m = relief + abs(evidence[start]), (end - start) * strip_m
            cost = np.inf if width_m < _NARROWEST_M else _WIDTH_WEIGHT * np.log(width_m / _USUAL_M) ** 2
            if relief < _PLAIN * (end - start) and width_m > _USUAL_M:
                cost = min(cost, _WALL_COST)
            if best[start] - cost >= best[end]:
                before[end], best[end] = start, best[start] - cost
        best[end] += evidence[end] - _WALL_COST if end < count else 0.0
    is_wall, wall = np.zeros(count, np.bool_), before[count]
    while wall:
        is_wall[wall], wall = True, before[wall]
    return np.nonzero(is_wall)[0]
