"""Each floor of a scan as plans in cells: what is walked on, what is overhead and what stands in the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.rasters import Raster, closed, from_nearest, grown, opened, without_holes
from hbim.reconstruction.runs import wall_lengths
from hbim.taxonomy import concepts

HEADROOM_M = 1.9
_WIDEST_SHADOW_M = 3.0  # Whatever stands on a floor, or hides it, is narrower than this.
_WIDEST_DOOR_M = 2.0
_COARSEST_CELL_M = 0.35  # In larger cells a tree cannot be told from a room.
_SMALLEST_FLOOR_M2 = 6.0
_UNKNOWN, _LOOSE, _DOOR, _WALL, _COLUMN = range(5)
_ROLES = {"plant": _LOOSE, "object": _LOOSE, "none": _LOOSE, "door": _DOOR, "window": _WALL, "wall": _WALL}


@dataclass(frozen=True, slots=True)
class Layout:
    """Arrays over the raster. `headroom_m` is infinite under the sky. `own` is where no lower floor is this one.

    `walls` divide the floor and run over its doorways, where `barriers`, which stop a walker, have gaps.
    `shafts` are the cells that belong to columns if `knows_columns`, from labels, and otherwise those that may.
    """

    raster: Raster
    floor_m: Floats
    headroom_m: Floats
    extent: Mask
    own: Mask
    is_seen: Mask
    walls: Mask
    barriers: Mask
    shafts: Mask
    knows_columns: bool
    is_ground: bool


@dataclass(frozen=True, slots=True)
class _Runs:
    """Unbroken upright stacks of voxels, by cell and then from the lowest up."""

    raster: Raster
    cell: Ints
    low_m: Floats
    high_m: Floats

    @classmethod
    def of(cls, raster: Raster, xyz_m: Floats) -> _Runs:
        if len(xyz_m) == 0:
            return cls(raster, np.empty(0, np.intp), np.empty(0), np.empty(0))
        base_m = float(xyz_m[:, 2].min())
        layer = ((xyz_m[:, 2] - base_m) / raster.cell_m).astype(np.int64)
        layers = int(layer.max()) + 3
        keys = np.sort(raster.index(xyz_m) * layers + layer)
        breaks = np.flatnonzero(np.diff(keys) > 2)  # One empty voxel is only a thin patch of the scan.
        (cell, low), high = np.divmod(keys[np.append(0, breaks + 1)], layers), keys[np.append(breaks, -1)] % layers
        return cls(raster, cell, base_m + low * raster.cell_m, base_m + (high + 1) * raster.cell_m)

    def mask(self, chosen: Mask) -> Mask:
        mask = np.zeros(self.raster.shape, bool)
        mask.flat[self.cell[chosen]] = True
        return mask

    def lowest(self, values_m: Floats, chosen: Mask | slice = slice(None)) -> Floats:
        lowest_m = np.full(self.raster.shape, np.inf)
        lowest_m.flat[self.cell[chosen][::-1]] = values_m[chosen][::-1]
        return lowest_m

    def filling(self, floor_m: Floats, bottom_m: float, top_m: float, least_m: float) -> Mask:
        """The cells where one run fills `least_m` of a band of heights over the floor."""
        at_m = floor_m.ravel()[self.cell]
        filled_m = np.minimum(self.high_m - at_m, top_m) - np.maximum(self.low_m - at_m, bottom_m)
        return self.mask(filled_m >= min(max(least_m, 2.5 * self.raster.cell_m), top_m - bottom_m) - 1e-6)


@cache
def _role_of_concept() -> Ints:
    roles = np.full(max(each.id for each in concepts().values()) + 1, _UNKNOWN, np.uint8)
    for each in concepts().values():
        roles[each.id] = _COLUMN if each.shape == "column" else _ROLES.get(each.shape, _UNKNOWN)
    return roles


def layouts_of(xyz_m: Floats, concept_ids: Ints | None, cell_m: float) -> Iterator[Layout]:
    """The ground and then each upper floor. Labels, where there are any, clear the view and close the doorways."""
    roles = np.zeros(len(xyz_m), np.uint8) if concept_ids is None else _role_of_concept()[concept_ids]
    raster = Raster.around(xyz_m, cell_m)
    if raster.cell_m > _COARSEST_CELL_M:
        return
    fabric = _Runs.of(raster, xyz_m[(roles != _LOOSE) & (roles != _DOOR)] if roles.any() else xyz_m)
    if len(fabric.cell) == 0:
        return
    named_walls, doors, named_columns = (_Runs.of(raster, xyz_m[roles == role]) for role in (_WALL, _DOOR, _COLUMN))

    def layout(floor_m: Floats, extent: Mask, own: Mask, is_ground: bool) -> Layout:
        at_m = floor_m.ravel()[fabric.cell]
        headroom_m = fabric.lowest(fabric.low_m - at_m, fabric.high_m > at_m + (HEADROOM_M if is_ground else 0.6))
        is_seen = fabric.mask(np.abs(fabric.high_m - at_m) < 0.3 + raster.cell_m)
        walls = fabric.filling(floor_m, 1.4, 2.7, 0.6) | named_walls.filling(floor_m, 1.2, 3.5, 0.3)
        lintels = fabric.filling(floor_m, 1.9, 4.5, 0.4)
        walls = _without_specks(walls | (doors.filling(floor_m, 0.5, 2.0, 0.5) & grown(lintels)), raster)
        walls |= _gaps_in_line(walls, raster) & lintels
        barriers = fabric.filling(floor_m, 0.4, 1.7, 0.3)
        knows_columns = len(named_columns.cell) > 0
        shafts = (named_columns if knows_columns else fabric).filling(floor_m, 0.5, 2.3, 1.4)
        return Layout(
            raster, floor_m, headroom_m, extent, own, is_seen, walls, barriers, shafts, knows_columns, is_ground
        )

    lowest_m = fabric.lowest(fabric.low_m + raster.cell_m / 2)
    ground_m = _without_islands(lowest_m, raster)
    scanned = without_holes(closed(np.isfinite(lowest_m), raster.cells(0.5)))
    yield layout(ground_m, scanned, scanned, True)
    for level_m, extent, own in _upper_floors(fabric, ground_m):
        yield layout(np.full(raster.shape, level_m), extent, own, False)


def _without_specks(walls: Mask, raster: Raster) -> Mask:
    """Walls with their small gaps closed, and without the columns and lamps that stand alone."""
    return wall_lengths(walls) * raster.cell_m > 1.0


def _gaps_in_line(walls: Mask, raster: Raster) -> Mask:
    """The walls with the doorways between those that are in line, but not the passages between parallel ones."""
    gaps = np.zeros_like(walls)
    for axis in (0, 1):
        lengthwise = grown(walls).view(np.uint8)
        for size_m, first, then in (
            (0.8, ndimage.minimum_filter1d, ndimage.maximum_filter1d),
            (_WIDEST_DOOR_M, ndimage.maximum_filter1d, ndimage.minimum_filter1d),
        ):
            size = raster.cells(size_m) | 1
            lengthwise = then(first(lengthwise, size, axis, mode="constant"), size, axis, mode="constant")
        gaps |= lengthwise.view(bool)
    return closed(walls | (gaps & ~grown(walls)))


def _without_islands(lowest_m: Floats, raster: Raster) -> Floats:
    """The lowest surface, without the wall tops, roofs and furniture that show where no floor was seen."""
    floor_m = from_nearest(lowest_m, np.isfinite(lowest_m)).astype(np.float32)
    opened_m = ndimage.grey_opening(floor_m, raster.cells(_WIDEST_SHADOW_M) | 1)
    return ndimage.grey_closing(opened_m, raster.cells(0.9) | 1)  # Echoes under the floor make narrow pits.


def _upper_floors(runs: _Runs, ground_m: Floats) -> Iterator[tuple[float, Mask, Mask]]:
    """Broad level surfaces well above the ground, with room to stand and something overhead."""
    raster = runs.raster
    clear_m = np.where(runs.cell[1:] == runs.cell[:-1], runs.low_m[1:] - runs.high_m[:-1], 0)
    is_high = runs.high_m > ground_m.ravel()[runs.cell] + HEADROOM_M
    is_standing = is_high & np.append(clear_m >= HEADROOM_M, False)
    heights_m = np.sort(runs.high_m[is_standing])
    while len(heights_m):
        counts = np.searchsorted(heights_m, heights_m + 1.5 * raster.cell_m) - np.arange(len(heights_m))
        best = int(counts.argmax())
        if counts[best] * raster.cell_m**2 < _SMALLEST_FLOOR_M2:
            return
        level_m = float(heights_m[best + counts[best] // 2])
        is_level = np.abs(runs.high_m - level_m) < 1.5 * raster.cell_m
        broad = opened(closed(runs.mask(is_standing & is_level)), raster.cells(0.6))
        is_floor = broad.sum() * raster.cell_m**2 >= _SMALLEST_FLOOR_M2
        if is_floor:
            patch, _ = ndimage.label(closed(runs.mask(is_level), raster.cells(0.6)))
            extent = without_holes(np.isin(patch, patch[broad]))
            yield level_m - raster.cell_m / 2, grown(extent), runs.mask(is_high & is_level)
        heights_m = heights_m[np.abs(heights_m - level_m) > (1.0 if is_floor else 2 * raster.cell_m)]
