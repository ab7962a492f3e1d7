"""Where people can walk, and at what height."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Mask
from hbim.geometry.outlines import offset, polygons_in
from hbim.geometry.rasters import Raster, closed, from_nearest, grown, opened
from hbim.reconstruction.runs import run_lengths
from hbim.settlement.footprints import regular_outline
from hbim.settlement.grids import cells_in, window_about, without_specks
from hbim.settlement.houses import House
from hbim.settlement.plan import Plan
from hbim.settlement.roles import GROUND, Role
from hbim.settlement.rules import PATH

_LEAST_WAY_M2 = 20.0
_LEAST_STREET_M = 45.0  # Open ground among houses that runs less far is a yard.
_ISLAND_M2 = 12.0
_STRIP_M, _VERGE_M, _FLAGGED_SHARE = 2.5, 1.2, 0.15
_SHADE = 70  # In deeper shade everything looks grey.


@dataclass(frozen=True, slots=True)
class Ways:
    """`walk_m` is the terrain with the decks of bridges. Ways are inferred where the labels have no paving."""

    polygons: list[shapely.Polygon]
    walk_m: Floats
    is_way: Mask
    is_road: Mask
    is_bridge: Mask
    is_inferred: bool


def find_ways(plan: Plan, houses: list[House]) -> Ways:
    """Paving, roads, bridges and passages. Hidden ground is taken to be like the nearest that was seen."""
    raster = plan.raster
    is_housed, is_passage = np.zeros((2, *raster.shape), bool)
    for house in houses:
        part, window = window_about(raster, house.outline)
        if house.passage:
            is_passage[window] |= cells_in(part, house.passage)
        if not house.is_open_sided:
            is_housed[window] |= cells_in(part, house.footprint)
    deck_m = plan.top_m(plan.having(Role.BRIDGE))
    is_bridge = without_specks(closed(np.isfinite(deck_m), 2), plan.cells_of(4.0))
    walk_m = plan.ground_m
    if is_bridge.any():  # Opening takes the railings off.
        deck_m = ndimage.grey_opening(from_nearest(deck_m, np.isfinite(deck_m)), raster.cells(1.2) | 1)
        walk_m = np.where(is_bridge, np.maximum(deck_m, walk_m), walk_m)
    ground, road, paving = (plan.count(plan.having(*roles)) for roles in (GROUND, [Role.ROAD], [Role.PAVING]))
    is_seen, is_inferred = ground > 0, not _has_paving(plan, paving + road > 0)
    share = _likely_paving(plan, ground) if is_inferred else (paving + road) / np.maximum(ground, 1)
    is_known = closed(is_seen | is_bridge, raster.cells(1.2))
    share = np.where(
        is_known & ~is_housed & ~plan.is_pond, from_nearest(share, is_seen) if is_seen.any() else 0, 0
    ).astype(np.float32)
    share[is_passage | is_bridge] = 1
    is_way = ndimage.gaussian_filter(share, (0.6 if is_inferred else 0.3) / plan.cell_m) > 0.5
    if is_inferred:
        is_way &= _streets(plan, is_way, grown(is_bridge | is_passage, raster.cells(1.5)))
    is_way |= ~without_specks(~is_way, plan.cells_of(_ISLAND_M2)) & ~is_housed
    is_way |= grown(is_bridge, raster.cells(1.0)) & closed(is_way, raster.cells(0.6))
    is_way = without_specks(is_way, plan.cells_of(_LEAST_WAY_M2 * (4 if is_inferred else 1)))
    if is_inferred and plan.is_grey is not None and not plan.is_sparse:
        is_wall = without_specks(plan.count(plan.having(Role.FENCE)) > 0, plan.cells_of(2.0))
        is_way |= _footpaths(raster, share * ~grown(is_wall, raster.cells(1.0))) & ~is_housed
    half_m = PATH.least_width_m / 2
    outline = regular_outline(raster, is_way)
    polygons = polygons_in(offset(offset(outline, -half_m), half_m).intersection(outline), _LEAST_WAY_M2)
    return Ways(polygons, walk_m, is_way, closed(road > paving, 2), is_bridge, bool(is_inferred))


def _has_paving(plan: Plan, is_paved: Mask) -> bool:
    """Doorsteps and stray labels add up over a large site, so some of the paving must also be in one piece."""
    least = plan.cells_of(_LEAST_WAY_M2)
    return bool(
        np.count_nonzero(is_paved) >= least and without_specks(closed(is_paved, plan.raster.cells(1.2)), least).any()
    )


def _likely_paving(plan: Plan, ground: Floats) -> Floats:
    """Bare ground that is even, not steep and, if the scan has colour, grey."""
    width = plan.raster.cells(1.0) | 1
    smooth_m = ndimage.uniform_filter(plan.ground_m, width)
    is_even = ndimage.uniform_filter(np.abs(plan.ground_m - smooth_m), width) < 0.04
    is_even &= np.hypot(*np.gradient(smooth_m, plan.cell_m)) < 0.4
    points = np.flatnonzero(plan.having(Role.LAND))
    if plan.is_grey is not None and plan.cloud.colour is not None:
        points = points[plan.is_grey[points]]
        points = points[plan.cloud.colour[points].max(axis=1) > _SHADE]
    return plan.count(points) / np.maximum(ground, 1) * is_even


def _footpaths(raster: Raster, share: Floats) -> Mask:
    """Flagstones in grass are too few to make paving, but line up: a strip has more grey than both its verges."""
    share = ndimage.gaussian_filter(share, 0.2 / raster.cell_m)
    places_m = raster.centres_m((share > _FLAGGED_SHARE) & ~opened(share > 0.5, raster.cells(_VERGE_M)))
    along_m, turns = np.arange(-_STRIP_M, _STRIP_M, 0.7 * raster.cell_m), np.exp(1j * np.arange(24) * np.pi / 24)
    steps_m = np.linspace(-_STRIP_M, _STRIP_M, 11)

    def grey(turn: complex, side_m: float) -> Floats:
        shifts_m = turn * (steps_m + 1j * side_m)
        return np.mean([raster.at(share, places_m + np.array([to.real, to.imag])) for to in shifts_m], axis=0)

    contrasts = np.array([grey(turn, 0) - np.maximum(grey(turn, -_VERGE_M), grey(turn, _VERGE_M)) for turn in turns])
    is_lined = contrasts.max(axis=0) > _FLAGGED_SHARE
    # Each stone speaks for the strip through it, which closes gaps along the path without widening it.
    strips_m = (places_m[is_lined] @ (1, 1j))[:, None] + turns[contrasts.argmax(axis=0)[is_lined], None] * along_m
    cells = raster.index(np.column_stack([strips_m.real.ravel(), strips_m.imag.ravel()]))
    votes = np.bincount(cells, minlength=share.size).reshape(share.shape) / len(along_m)
    votes = ndimage.gaussian_filter(votes, 0.3 / raster.cell_m)
    is_path = votes > np.maximum(0.5 * ndimage.maximum_filter(votes, raster.cells(_VERGE_M) | 1), 0.04)
    return grown(run_lengths(is_path) > _LEAST_STREET_M / raster.cell_m)


def _streets(plan: Plan, is_open: Mask, is_sure: Mask) -> Mask:
    """Gardens are open ground too, but fences and hedges part them from the long runs that streets make."""
    is_low = (plan.above_m > 0.4) & (plan.above_m < 2.5)
    is_blocked = closed(
        plan.count(plan.having(Role.PLANT, Role.FENCE, Role.THING) & is_low) > 0, plan.raster.cells(0.5)
    )
    is_clear = ndimage.binary_erosion(is_open & ~is_blocked, iterations=plan.raster.cells(0.5)) | is_sure
    is_street = run_lengths(is_clear) > _LEAST_STREET_M / plan.cell_m
    # Parked cars and street trees are given back.
    return grown(closed(is_street, plan.raster.cells(1.5)), plan.raster.cells(0.75))
