"""The roofscape cut into volumes, and the volumes gathered into buildings.

One roof bends only downwards, at ridges and hips. Two meet in a valley or at the foot of a step, where the surface
bends upwards. So the roofs are cut into many basins between such creases, and basins are joined where most of their
border is not creased, which closes the gaps that any single crease has.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.clusters import components
from hbim.geometry.rasters import closed, from_nearest, grown
from hbim.settlement.grids import neighbours, patches, without_specks
from hbim.settlement.joining import Border, Region, Regions
from hbim.settlement.party_walls import cut_rows
from hbim.settlement.plan import Plan
from hbim.settlement.roles import GROUND, Role
from hbim.settlement.rules import BUILDING

_CREASE_M = 0.3  # How far a crease lies under the line between the cells two to each side of it.
_PARAPET_M, _PARAPET_HEIGHT_M = 0.6, 1.05
_LOWEST_EAVES_M = 0.5
_CREASED_SHARE = 0.5
_LEVEL_M = 0.12
_LEAST_VOLUME_M2 = 4.0
_ANNEX_M2 = 14.0
_ANNEX_DEPTH_M = 2.4
_EMBRACED_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Roofscape:
    """For each cell: the roof's height without parapets and chimneys, and its volume and building from 1, or 0."""

    roof_m: Floats
    volume: Ints
    building: Ints


def split_roofs(plan: Plan) -> Roofscape:
    """Find the buildings."""
    top_m, is_roofed = _roofs(plan)
    roof_m = _without_parapets(top_m, is_roofed, plan)
    label = np.zeros(plan.raster.shape, np.int32)
    if not is_roofed.any():
        return Roofscape(top_m, label, label)
    is_crease = _creases(roof_m, is_roofed)
    cells, near = neighbours(is_roofed, diagonal=True)
    if plan.is_sparse:
        house = cut_rows(plan.raster, top_m, plan.ground_m, is_roofed).ravel()[cells]
        near = np.where(house[near] == house[:, None], near, -1)
    heights_m = roof_m.ravel()[cells]
    basin = _spread(_basins(is_roofed & ~is_crease, cells, near, plan), near[:, :4], heights_m)
    regions = Regions(basin, near[:, :4], is_crease.ravel()[cells], heights_m, plan.cell_m)
    regions.join(lambda a, b, border: border.creased / border.length_m - _CREASED_SHARE)
    regions.join(_level_together)
    regions.join(_parapet_of)
    least_m2 = _LEAST_VOLUME_M2 * (3 if plan.is_sparse else 1)
    regions.join(lambda a, b, border: -border.length_m / a.outline_m if a.area_m2 < least_m2 else 1.0)
    volume, building = label.copy(), label.copy()
    volume.flat[cells] = regions.numbers()[basin]
    regions.join((lambda *_: -1.0) if plan.is_sparse else _belonging)
    building.flat[cells] = regions.numbers()[basin]
    # What took the parapets off has also blunted the ridges.
    return Roofscape(np.where(top_m - roof_m < 1.5 * plan.cell_m, top_m, roof_m), volume, building)


def _roofs(plan: Plan) -> tuple[Floats, Mask]:
    is_built = plan.having(Role.BUILT)
    top_m = plan.top_m(is_built)
    is_seen, is_raised = top_m - plan.ground_m > BUILDING.least_height_m, top_m - plan.ground_m > _LOWEST_EAVES_M
    # On a hillside a roof comes down to the ground, so low cells count if they carry on from high ones.
    patch = patches(top_m, is_raised, 1.5 * plan.cell_m)[is_raised]
    is_seen[is_raised] |= (np.bincount(patch, is_seen[is_raised]) > 0.4 * np.bincount(patch))[patch]
    if plan.is_predicted:  # Stray labels in a crown or over a roof are outvoted by the points about them.
        is_high = plan.above_m > _LOWEST_EAVES_M
        built, plants = (
            ndimage.uniform_filter(plan.count(points & is_high).astype(np.float32), 5)
            for points in (is_built, plan.having(Role.PLANT))
        )
        is_seen &= built > 0.25 * plants
    # A gap in the roofs is a yard or an alley if the ground was seen in it, and otherwise only hidden.
    is_open = (plan.count(plan.having(*GROUND)) > 0) & ~is_seen
    is_roofed = closed(is_seen, 2 if plan.is_sparse else 1) & from_nearest(is_seen, is_seen | is_open)
    gap, _ = ndimage.label(~is_roofed)
    sizes = np.bincount(gap.ravel())
    is_hidden = np.bincount(gap.ravel(), is_open.ravel()) < 0.1 * sizes
    is_roofed |= ((sizes < plan.cells_of(1.5)) | (is_hidden & (sizes < plan.cells_of(25.0))))[gap]
    is_roofed = without_specks(ndimage.binary_opening(is_roofed, iterations=2), plan.cells_of(BUILDING.least_area_m2))
    if plan.is_predicted:  # A strip that is nowhere as wide as a room is a ledge of rock or a wall.
        block, _ = ndimage.label(is_roofed)
        cores = ndimage.binary_erosion(is_roofed, iterations=plan.raster.cells(1.1))
        # So is one that can be stepped onto from most sides.
        rim, about_m = is_roofed & grown(~is_roofed), plan.top_m(plan.role != Role.PLANT)
        outside_m = ndimage.maximum_filter(np.where(grown(is_roofed), -np.inf, about_m), 5)
        steps = np.bincount(block[rim], outside_m[rim] > about_m[rim] - 0.6, block.max() + 1)
        is_ledge = steps > 0.5 * np.bincount(block[rim], minlength=len(steps))
        is_roofed &= ((np.bincount(block.ravel(), cores.ravel()) > 0) & ~is_ledge)[block]
    if not (is_seen & is_roofed).any():
        return plan.ground_m, np.zeros_like(is_roofed)
    if not plan.is_sparse:
        return from_nearest(top_m, is_seen), is_roofed
    # The rim's cells may hold only a part of the wall, so the roof is carried out over them.
    is_inner = is_seen & ~grown(~is_roofed)
    return ndimage.median_filter(from_nearest(top_m, is_inner if is_inner.any() else is_seen), 3), is_roofed


def _without_parapets(top_m: Floats, is_roofed: Mask, plan: Plan) -> Floats:
    width = 2 * int(_PARAPET_M / plan.cell_m / 2 + 0.51) + 1
    lowest_m = ndimage.minimum_filter(np.where(is_roofed, top_m, np.inf), width)
    roof_m = ndimage.maximum_filter(np.where(is_roofed, lowest_m, -np.inf), width)
    return np.where(is_roofed, roof_m, plan.ground_m)


def _creases(roof_m: Floats, is_roofed: Mask) -> Mask:
    heights_m = np.where(is_roofed, roof_m, np.nan)
    is_crease = np.zeros_like(is_roofed)
    for u, v in ((2, 0), (0, 2), (2, 2), (2, -2)):
        sag_m = np.roll(heights_m, (u, v), (0, 1)) + np.roll(heights_m, (-u, -v), (0, 1)) - 2 * heights_m
        is_crease |= sag_m > _CREASE_M * np.hypot(u, v) / 2
    return is_crease


def _basins(is_clear: Mask, cells: Ints, near: Ints, plan: Plan) -> Ints:
    """Each clear cell climbs to the nearest summit of the distance from creases and eaves. The others get -1."""
    is_clear = without_specks(is_clear, plan.cells_of(1.0))
    room = ndimage.gaussian_filter(ndimage.distance_transform_cdt(is_clear).astype(np.float32), 1.0).ravel()[cells]
    is_clear = is_clear.ravel()[cells]
    about = np.where(is_clear[:, None] & is_clear[near] & (near >= 0), room[near], -1.0)
    best = near[np.arange(len(cells)), about.argmax(axis=1)]
    return np.where(is_clear, components(np.where(about.max(axis=1) >= room, best, -1)[:, None]), -1)


def _spread(basin: Ints, near: Ints, heights_m: Floats) -> Ints:
    """Give the creases to the basins beside them, over the smallest steps first."""
    waiting = np.flatnonzero(basin < 0)
    for step_m in (0.1, 0.25, 0.5, 1.0, 2.0, 1e6):
        for _ in range(4 if 0.1 < step_m < 1e6 else len(basin)):
            found = _basin_beside(waiting, basin, near, heights_m, step_m)
            if (found < 0).all():
                break
            basin[waiting], waiting = found, waiting[found < 0]
    if len(waiting):  # A small roof may be creased all over.
        basin[waiting] = basin.max() + 1 + components(np.where(basin[:, None] < 0, near, -1))[waiting]
    return (np.cumsum(np.bincount(basin) > 0) - 1)[basin]


@numba.njit(cache=True, nogil=True)
def _basin_beside(cells: Ints, basin: Ints, near: Ints, heights_m: Floats, step_m: float) -> Ints:
    """For each cell, the basin over its smallest step, or -1 if that is higher than `step_m`."""
    found = np.full(len(cells), -1)
    for row, cell in enumerate(cells):
        least_m = np.inf
        for other in near[cell]:
            rise_m = abs(heights_m[other] - heights_m[cell])
            if other >= 0 and basin[other] >= 0 and rise_m <= step_m and rise_m < least_m:
                found[row], least_m = basin[other], rise_m
    return found


def _level_together(a: Region, b: Region, _: Border) -> float:
    """Negative for two parts of one flat roof: a narrow terrace is all crease, so its border tells nothing."""
    return max(a.spread_m, b.spread_m, abs(a.height_m - b.height_m)) - _LEVEL_M


def _parapet_of(part: Region, other: Region, _: Border) -> float:
    """Negative for a strip just above a roof: where a terrace is narrow, its parapet is all that shows."""
    rise_m = part.height_m - other.height_m
    is_strip = 2 * part.area_m2 / part.outline_m < 2 * _PARAPET_M and part.area_m2 < 2 * other.area_m2
    return abs(rise_m) - _PARAPET_HEIGHT_M if is_strip and rise_m > -2 * _LEVEL_M else 1.0


def _belonging(part: Region, other: Region, border: Border) -> float:
    """Negative where a volume is part of its neighbour: a storey set back on it, a terrace along it, or a lean-to."""
    share = border.length_m / part.outline_m
    is_lower = part.height_m < other.height_m
    is_slight = part.area_m2 < _ANNEX_M2 or 2.5 * part.area_m2 / part.outline_m < _ANNEX_DEPTH_M / 2
    is_annex = is_slight and part.area_m2 < other.area_m2 and share > (0.12 if is_lower else 0.2)
    return -share if share > _EMBRACED_SHARE or is_annex else 1.0
